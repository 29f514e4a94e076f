//! Tools as `tools/list` gives them.

use rmcp::model::{CacheScope, ListToolsResult};

use super::revision::Revision;
use crate::registry::{Registry, declare};
use crate::schema::Dialect;
use crate::tool::Tool;

pub(super) fn page(registry: &Registry, revision: Revision) -> ListToolsResult {
    let tools = registry.tools().iter().filter_map(|tool| describe(tool, revision)).collect();
    let page = ListToolsResult::with_all_items(tools);
    match revision {
        // Tools can be added at any time, and nothing announces that.
        Revision::Stateless => page.with_ttl_ms(0).with_cache_scope(CacheScope::Private),
        Revision::Stateful => page,
    }
}

pub(super) fn describe(tool: &Tool, revision: Revision) -> Option<rmcp::model::Tool> {
    if tool.is_hosted() {
        return None;
    }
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
