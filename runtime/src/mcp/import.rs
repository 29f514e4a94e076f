//! A server's tool as a [`Tool`].

use std::collections::HashSet;
use std::sync::Arc;

use rmcp::model::JsonObject;
use serde_json::Value;

use super::connection::Connection;
use super::content::from_mcp;
use crate::call::portable;
use crate::tool::Tool;

/// A tool that cannot be used is left out, so that it does not take the server's others with it.
pub(super) fn tools(connection: &Arc<Connection>, listed: Vec<rmcp::model::Tool>) -> Vec<Tool> {
    let mut names = HashSet::new();
    let is_usable = |tool: &Tool| {
        let flaw = tool.flaw().or_else(|| (!names.insert(tool.name().to_owned())).then_some("another has its name"));
        flaw.inspect(|flaw| {
            tracing::warn!(server = connection.options.name, tool = tool.name(), flaw, "leaving out an MCP tool")
        })
        .is_none()
    };
    listed.into_iter().map(|listed| tool(connection, listed)).filter(is_usable).collect()
}

fn tool(connection: &Arc<Connection>, listed: rmcp::model::Tool) -> Tool {
    let client = &connection.options;
    let room = if client.prefix.is_empty() { 63 } else { 63_usize.saturating_sub(client.prefix.len()) };
    let mut name = portable(&listed.name, room).into_owned();
    if client.prefix.is_empty() && !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        name.insert(0, '_');
    }
    // The closure keeps the server's own name, which is how the mapping is reversed.
    let (connection, own_name, has_schema) =
        (connection.clone(), Arc::<str>::from(&*listed.name), listed.output_schema.is_some());
    let call = move |arguments: JsonObject, context| {
        let (connection, own_name) = (connection.clone(), own_name.clone());
        async move { from_mcp(connection.call(&own_name, arguments, context).await?, has_schema) }
    };
    let hints = listed.annotations.unwrap_or_default();
    let mut tool = Tool::from_fn(name, call)
        .with_title(listed.title.or(hints.title).unwrap_or_else(|| listed.name.to_string()))
        .with_description(listed.description.unwrap_or_default())
        .with_raw_schema(Value::Object((*listed.input_schema).clone()));
    if let Some(schema) = listed.output_schema {
        tool = tool.with_output_schema(Value::Object((*schema).clone()));
    }
    let says = |hint: Option<bool>, value: bool| client.trusts_hints && hint == Some(value);
    if says(hints.idempotent_hint, true) {
        tool = tool.idempotent();
    }
    match (says(hints.read_only_hint, true), says(hints.destructive_hint, false)) {
        (true, _) => tool.read_only(),
        (_, true) => tool,
        _ => tool.destructive(),
    }
}
