//! The tool with which a model finds the deferred ones.

use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Nest;
use super::control::no_executor;
use crate::call::ToolError;
use crate::json::clip;
use crate::registry::{Catalog, Registry};
use crate::tool::{Context, Tool};

/// The second is for a registry that has a tool of the first name.
const NAMES: [&str; 2] = ["search_tools", "search_deferred_tools"];
const DESCRIPTION: &str = "Find more tools. Many tools exist besides those that you see, and the ones that a search \
                           finds can be called from then on. Search before you conclude that something cannot be done.";
const DEFAULT_LIMIT: usize = 5;
const MAX_SUMMARY_BYTES: usize = 200;

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A few words on what the tool should do, or its exact name.
    query: String,
    /// The most tools to find. 5 by default.
    #[schemars(range(min = 1, max = 20))]
    limit: Option<usize>,
}

pub(super) fn tool_for(registry: &Registry) -> Tool {
    let name = if registry.contains(NAMES[0]) { NAMES[1] } else { NAMES[0] };
    Tool::from_fn(name, search).with_description(DESCRIPTION).read_only().set(|attributes| attributes.is_search = true)
}

async fn search(Search { query, limit }: Search, context: Context) -> Result<String, ToolError> {
    let nest = Nest::of(context.scope()).ok_or_else(no_executor)?;
    let executor = nest.executor();
    // A hook may add tools, and one that fails leaves the others to be found.
    _ = executor.prepare().await;
    let catalog = executor.user_registry().catalog();
    let scope = context.scope().clone().without_state::<Arc<Nest>>();
    let may_be_found = |tool: &Tool| tool.is_deferred() && executor.config.permits(tool, &scope);

    let ranked = match &executor.config.ranker {
        Some(ranker) => {
            let candidates = catalog.offer.tools().iter().filter(|tool| may_be_found(tool)).cloned().collect();
            ranker(query, candidates, scope.clone()).await?
        }
        None => rank_by_words(catalog.clone(), query).await?,
    };
    // A ranker is believed only about the order of names.
    let mut seen = HashSet::new();
    let known = ranked.iter().filter_map(|tool| catalog.get(tool.name())).filter(|tool| seen.insert(tool.name()));
    let found: Vec<_> = known.filter(|tool| may_be_found(tool)).take(limit.unwrap_or(DEFAULT_LIMIT)).collect();

    nest.load(found.iter().map(|tool| tool.name().to_owned()).collect());
    Ok(describe(&found))
}

/// On the blocking pool, since the first search builds the index.
async fn rank_by_words(catalog: Arc<Catalog>, query: String) -> Result<Vec<Tool>, ToolError> {
    tokio::task::spawn_blocking(move || catalog.search(&query).cloned().collect()).await.map_err(ToolError::internal)
}

fn describe(found: &[&Tool]) -> String {
    if found.is_empty() {
        return "No tool was found. Try other words.".to_owned();
    }
    let mut text = "These tools can be called now:".to_owned();
    for tool in found {
        text += &format!("\n- {}", tool.name());
        if let Some(summary) = tool.description().and_then(|description| description.lines().next()) {
            text += &format!(": {}", clip(summary, MAX_SUMMARY_BYTES));
        }
    }
    text
}
