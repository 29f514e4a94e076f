//! Tools as `tools/list` gives them.

use rmcp::model::{CacheScope, ListToolsResult};

use crate::registry::{Registry, declare};
use crate::schema::Dialect;
use crate::tool::Tool;

pub(super) fn page(registry: &Registry, is_stateless: bool) -> ListToolsResult {
    let page = ListToolsResult::with_all_items(
        registry.tools().iter().filter_map(|tool| describe(tool, is_stateless)).collect(),
    );
    // Tools can be added at any time, and nothing announces that.
    if is_stateless { page.with_ttl_ms(0).with_cache_scope(CacheScope::Private) } else { page }
}

pub(super) fn describe(tool: &Tool, is_stateless: bool) -> Option<rmcp::model::Tool> {
    let mut json = (!tool.is_hosted()).then(|| declare(tool, Dialect::Mcp))?;
    if tool.attributes().raw_schema.is_some() {
        // MCP takes any JSON Schema, and its clients expect one that was written by hand to arrive as written.
        let mut schema = tool.schema().0.clone();
        schema.set("type", "object");
        json.set("inputSchema", schema);
    }
    if !is_stateless && !json.at("outputSchema").at("type").is("object") {
        json.remove("outputSchema");
    }
    serde_json::from_value(json.to_value()).ok()
}
