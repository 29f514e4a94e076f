//! Tools that have another name for MCP clients.

use serde_json::json;
use toolwright::mcp::McpServer;
use toolwright::{Executor, Policy, Registry, tool};

use super::{NEW, Wire};
use crate::support::*;

/// Add a note.
#[tool(mcp_name = "notes.add")]
fn add_note() -> &'static str {
    "added"
}

#[tokio::test]
async fn a_tool_is_listed_by_its_mcp_name() {
    let mut wire = Wire::open(McpServer::new(registry_of([add_note_tool()])), NEW, json!({})).await;
    assert_eq!(wire.ask("tools/list", json!({})).await["result"]["tools"][0]["name"], "notes.add");
}

#[tokio::test]
async fn a_tool_is_called_by_its_mcp_name_alone() {
    let mut wire = Wire::open(McpServer::new(registry_of([add_note_tool()])), NEW, json!({})).await;
    assert_eq!(wire.call("notes.add", json!({})).await["result"]["content"][0]["text"], "added");
    assert!(wire.call("add_note", json!({})).await["error"].is_object());
}

#[tokio::test]
async fn a_policy_goes_by_the_tools_own_name() {
    let executor = Executor::builder(registry_of([add_note_tool()])).policy(Policy::new().deny_names(["add_note"]));
    let mut wire = Wire::open(McpServer::new(executor.build()), NEW, json!({})).await;
    assert_eq!(wire.call("notes.add", json!({})).await["result"]["isError"], true);
}

#[test]
fn two_tools_cannot_share_an_mcp_name() {
    let twins = Registry::builder().with(add_note_tool()).with(multiply_tool().with_mcp_name("notes.add"));
    assert_has(&twins.build().unwrap_err().to_string(), &["notes.add"]);
}
