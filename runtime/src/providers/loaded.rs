//! Where the deferred tools that searches have loaded go in a request.

use std::collections::HashSet;

use super::facts::Quirk;
use super::recipient::Recipient;
use crate::call::ToolResult;
use crate::model::{Addition, Message, Request};
use crate::schema::Dialect;
use crate::tool::Tool;

/// The tools that a provider is given at their search, so that the start of the request stays the same.
///
/// Empty for a model without deferred loading. Any tool that is not here is declared as usual.
#[derive(Default, Hash)]
pub(super) struct Loaded<'r>(Vec<LoadedTool<'r>>);

#[derive(Hash)]
struct LoadedTool<'r> {
    name: &'r str,
    /// The id of the search that loaded it.
    search: &'r str,
}

impl<'r> Loaded<'r> {
    pub(super) fn of(recipient: &Recipient, request: &Request<'r>) -> Self {
        let mut loaded = Self::default();
        if !recipient.facts.has(Quirk::DeferredLoading) || request.additions.is_empty() {
            return loaded;
        }
        // Compaction may have left a search out.
        let sent: HashSet<_> = searches(request).map(|search| search.call().id()).collect();
        for addition in request.additions {
            if let Some(search) = addition.found_by.as_deref().filter(|search| sent.contains(search)) {
                loaded.0.push(LoadedTool { name: request.tools()[addition.tool].name(), search });
            }
        }
        loaded
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.0.retain(|tool| tool.name != name);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|tool| tool.name == name)
    }

    pub(super) fn is_loaded_by(&self, name: &str, result: &ToolResult) -> bool {
        self.0.iter().any(|tool| tool.name == name && tool.search == result.call().id())
    }
}

/// The loaded tools for which the provider's list has no room: those that were found longest ago.
pub(super) fn crowded_out<'r>(request: &Request<'r>, dialect: Dialect) -> Vec<&'r Tool> {
    let excess = request.tools().len().saturating_sub(dialect.max_tools().unwrap_or(usize::MAX));
    if excess == 0 {
        return Vec::new();
    }
    let tool_of = |addition: &Addition| &request.tools()[addition.tool];
    // A request that was serialised knows only the searches that compaction has left in it.
    let sent_finds: Vec<_> = searches(request).flat_map(ToolResult::found_tools).collect();
    let last_sent = |addition: &Addition| sent_finds.iter().rposition(|name| *name == tool_of(addition).name());

    let mut loaded: Vec<_> = request.additions.iter().filter(|addition| addition.found_by.is_some()).collect();
    loaded.sort_by_cached_key(|addition| addition.last_found.or_else(|| last_sent(addition)));
    loaded.into_iter().take(excess).map(tool_of).collect()
}

fn searches<'r>(request: &Request<'r>) -> impl Iterator<Item = &'r ToolResult> {
    let results = request.history().iter().flat_map(|message| match message {
        Message::Results(results) => &results[..],
        _ => &[],
    });
    results.filter(|result| !result.found_tools().is_empty())
}
