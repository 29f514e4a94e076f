//! The tools that one caller sees, and changes to them.

use std::sync::{Arc, Mutex};

use rmcp::ErrorData;
use rmcp::model::{CacheScope, ListToolsResult};

use super::McpServer;
use crate::call::Scope;
use crate::json::quoted;
use crate::mcp::revision::Revision;
use crate::registry::{Catalog, declare, no_such_tool};
use crate::schema::Dialect;
use crate::sync::{catch, lock, race};
use crate::tool::Tool;
use crate::toolset::Toolset;

/// The server's list at one moment.
#[derive(Clone)]
pub(super) struct Snapshot {
    catalog: Arc<Catalog>,
    announcements: u64,
}

impl McpServer {
    pub(super) async fn list(&self, scope: &Scope, revision: Revision) -> Result<ListToolsResult, ErrorData> {
        self.prepare(scope).await?;
        let catalog = self.catalog();
        let tools = self.visible(&catalog, scope).into_iter().filter_map(|tool| describe(tool, revision)).collect();
        let page = ListToolsResult::with_all_items(tools);
        Ok(match revision {
            // The list can change at any time, and can differ between callers.
            Revision::Stateless => page.with_ttl_ms(0).with_cache_scope(CacheScope::Private),
            Revision::Stateful => page,
        })
    }

    /// The tool that a client calls by `name`. One that is hidden gets the same answer as one that does not exist.
    pub(super) async fn find(&self, name: &str, scope: &Scope) -> Result<Tool, ErrorData> {
        if let Some(tool) = self.get_visible(name, scope) {
            return Ok(tool);
        }
        // A prepare hook may yet add it.
        Box::pin(self.prepare(scope)).await?;
        if let Some(tool) = self.get_visible(name, scope) {
            return Ok(tool);
        }
        let catalog = self.catalog();
        let names = self.visible(&catalog, scope).into_iter().map(Tool::mcp_name);
        Err(ErrorData::invalid_params(no_such_tool(name, names), None))
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        Snapshot { catalog: self.catalog(), announcements: self.announcements.read(|count| *count) }
    }

    /// Waits until this caller should list the tools again. A change among those that it cannot see is no reason.
    pub(super) async fn next_change(&self, known: &mut Snapshot, scope: &Mutex<Scope>) {
        loop {
            let announced = self.announcements.until_true(|count| *count != known.announcements);
            race(announced, known.catalog.outdated()).await;
            let earlier = std::mem::replace(known, self.snapshot());
            let scope = &lock(scope).clone();
            let was_announced = earlier.announcements != known.announcements;
            if was_announced || self.visible(&earlier.catalog, scope) != self.visible(&known.catalog, scope) {
                return;
            }
        }
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.executor.user_registry().catalog()
    }

    /// A caller is not told of a failure in a toolset that is hidden from it.
    async fn prepare(&self, scope: &Scope) -> Result<(), ErrorData> {
        let Err(failure) = self.executor.prepare().await else { return Ok(()) };
        let catalog = self.catalog();
        let is_hidden = |toolset: &Toolset| self.hides_all_of(toolset, &catalog, scope);
        let is_the_failed_one = |toolset: &Toolset| toolset.name() == failure.toolset();
        if !catalog.toolsets().any(|toolset| is_the_failed_one(toolset) && is_hidden(toolset)) {
            return Err(ErrorData::internal_error(failure.message(catalog.error_text), None));
        }
        // Only the first failure is reported, and there may be others.
        for toolset in catalog.toolsets() {
            let has_failed = !toolset.is_prepared() || is_the_failed_one(toolset);
            if has_failed && !is_hidden(toolset) {
                let message = format!("{} could not be prepared", quoted(toolset.name()));
                return Err(ErrorData::internal_error(message, None));
            }
        }
        Ok(())
    }

    /// A toolset that has no tools yet may come to have any.
    fn hides_all_of(&self, toolset: &Toolset, catalog: &Catalog, scope: &Scope) -> bool {
        let own: Vec<_> = catalog.offer.tools().iter().filter(|tool| tool.is_inside(toolset)).collect();
        !own.is_empty() && !own.iter().any(|tool| self.is_visible(tool, scope))
    }

    pub(super) fn get_visible(&self, name: &str, scope: &Scope) -> Option<Tool> {
        let tool = self.executor.user_registry().with_catalog(|catalog| catalog.get_by_mcp_name(name).cloned())?;
        if self.is_visible(&tool, scope) { Some(tool) } else { None }
    }

    fn visible<'c>(&self, catalog: &'c Catalog, scope: &Scope) -> Vec<&'c Tool> {
        catalog.offer.tools().iter().filter(|tool| self.is_visible(tool, scope)).collect()
    }

    fn is_visible(&self, tool: &Tool, scope: &Scope) -> bool {
        // Both are run elsewhere, so there is nothing here to serve.
        if tool.is_hosted() || tool.is_external() {
            return false;
        }
        let passes = |rule: &super::Visibility| catch(|| rule(tool, &scope.for_tool(tool.inherited()))) == Ok(true);
        scope.allows(tool) && self.visibility.iter().all(passes)
    }

    /// The scope for a call of `tool`, in which it cannot call what is hidden from the caller either.
    pub(super) fn scope_for(&self, tool: &Tool, scope: Scope) -> Scope {
        if self.visibility.is_empty() || !tool.takes_control() {
            return scope;
        }
        let rules = self.visibility.clone();
        scope.narrowed_by_tool(|_| None, move |tool, scope| rules.iter().all(|is_visible| is_visible(tool, scope)))
    }
}

pub(super) fn describe(tool: &Tool, revision: Revision) -> Option<rmcp::model::Tool> {
    let mut json = declare(tool, Dialect::Mcp);
    if tool.attributes().raw_schema.is_some() {
        // MCP takes any JSON Schema, and its clients expect one that was written by hand to arrive as written.
        let mut schema = tool.schema().0.clone();
        schema.set("type", "object");
        json.set("inputSchema", schema);
    }
    if revision == Revision::Stateful && !json.at("outputSchema").at("type").is("object") {
        json.remove("outputSchema");
    }
    serde_json::from_value(json.to_value()).ok()
}
