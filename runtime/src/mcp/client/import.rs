//! A server's tool as a [`Tool`].

use std::collections::HashSet;
use std::sync::Arc;

use rmcp::model::JsonObject;
use serde_json::Value;

use super::connection::Connection;
use super::content::{PreferredContent, from_mcp};
use crate::budget;
use crate::name::portable;
use crate::schema::STEPS_PER_BYTE;
use crate::tool::Tool;

/// The steps that reading a server's schemas may take in all, besides those that each tool has of its own.
const SHARED_STEPS: usize = 256_000_000;
const STEPS_PER_TOOL: usize = 25_000;

/// A tool that cannot be used is left out, so that it does not take the server's others with it.
pub(super) fn tools(connection: &Arc<Connection>, listed: Vec<rmcp::model::Tool>) -> Vec<Tool> {
    let mut names = HashSet::new();
    let mut usable = Vec::new();
    let mut shared_steps = SHARED_STEPS;
    for listed in listed {
        let steps = shared_steps + STEPS_PER_TOOL + STEPS_PER_BYTE * length(&listed);
        let tool = import(connection, listed).with_argument_rules(connection.options.rules);
        // A spent budget shows as the tool's flaw.
        _ = budget::within(steps, || {
            tool.flaw();
            shared_steps = shared_steps.min(budget::left());
        });
        let flaw = match tool.flaw() {
            Some(flaw) => flaw,
            None if names.contains(tool.name()) => "another has its name",
            None => {
                names.insert(tool.name().to_owned());
                usable.push(tool);
                continue;
            }
        };
        tracing::warn!(server = connection.options.name, tool = tool.name(), flaw, "leaving out an MCP tool");
    }
    usable
}

/// The bytes of its JSON.
pub(super) fn length(listed: &rmcp::model::Tool) -> usize {
    serde_json::to_string(listed).map_or(0, |text| text.len())
}

/// A name that every provider takes, once the prefix stands before it.
fn local_name(remote_name: &str, prefix: &str) -> String {
    // Providers take 64 characters, and one is kept for an underscore.
    let room = 63_usize.saturating_sub(prefix.len());
    let mut name = portable(remote_name, room).into_owned();
    if prefix.is_empty() && !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        name.insert(0, '_');
    }
    name
}

fn import(connection: &Arc<Connection>, listed: rmcp::model::Tool) -> Tool {
    let options = &connection.options;
    let name = local_name(&listed.name, &options.prefix);
    // The closure keeps the server's own name, which is how the mapping is reversed.
    let remote_name = Arc::<str>::from(&*listed.name);
    let preferred = if listed.output_schema.is_some() { PreferredContent::Structured } else { PreferredContent::Text };
    let connection = connection.clone();
    let call = move |arguments: JsonObject, context| {
        let connection = connection.clone();
        let remote_name = remote_name.clone();
        async move { from_mcp(connection.call(&remote_name, arguments, context).await?, preferred) }
    };
    let hints = listed.annotations.unwrap_or_default();
    let mut tool = Tool::from_fn(name, call)
        .with_title(listed.title.or(hints.title).unwrap_or_else(|| listed.name.to_string()))
        .with_description(listed.description.unwrap_or_default())
        .with_raw_schema(Value::Object((*listed.input_schema).clone()));
    if let Some(schema) = listed.output_schema {
        tool = tool.with_output_schema(Value::Object((*schema).clone()));
    }
    if !options.trusts_hints {
        return tool.destructive();
    }
    // An absent hint has the default that MCP gives it.
    if hints.idempotent_hint.unwrap_or(false) {
        tool = tool.idempotent();
    }
    if hints.read_only_hint.unwrap_or(false) {
        tool.read_only()
    } else if hints.destructive_hint.unwrap_or(true) {
        tool.destructive()
    } else {
        tool
    }
}
