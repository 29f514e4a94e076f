//! The list of tools, and its changes.

use serde_json::{Value, json};
use toolwright::mcp::McpServer;
use toolwright::{ErrorText, Registry, Tool, Toolset};

use super::{NEW, OLD, Wire, request, served};
use crate::support::*;

async fn listing_of_multiply(version: &'static str) -> Value {
    let mut response = Wire::plain(version).await.ask("tools/list", json!({})).await;
    response["result"]["tools"][0].take()
}

#[tokio::test]
async fn a_prepare_hooks_error_is_kept_from_the_client_when_error_text_is_hidden() {
    let failing = async || Err::<Vec<Tool>, _>(std::io::Error::other("postgres://admin:hunter2@db").into());
    let orders = Toolset::builder("orders").prepare(failing).build();
    let registry = Registry::builder().error_text(ErrorText::Hidden).with(orders).build().unwrap();
    let mut wire = Wire::open(McpServer::new(registry), NEW, json!({})).await;
    let response = wire.ask("tools/list", json!({})).await.to_string();
    assert_has(&response, &["orders", "could not be prepared"]);
    assert!(!response.contains("hunter2"), "{response}");
}

#[tokio::test]
async fn a_listed_tool_has_its_title() {
    for version in [OLD, NEW] {
        assert_eq!(listing_of_multiply(version).await["title"], "Multiply", "{version}");
    }
}

#[tokio::test]
async fn a_listed_tool_has_its_hints() {
    for version in [OLD, NEW] {
        assert_eq!(listing_of_multiply(version).await["annotations"], json!({"readOnlyHint": true}), "{version}");
    }
}

#[tokio::test]
async fn only_the_new_revision_lists_the_output_schema_of_a_number() {
    assert!(listing_of_multiply(NEW).await["outputSchema"].is_object());
    assert!(!listing_of_multiply(OLD).await["outputSchema"].is_object());
}

#[tokio::test]
async fn a_listed_tool_has_its_icons_and_meta() {
    let server = McpServer::new(registry_of([crate::signatures::hinted_tool()]));
    let listed =
        Wire::open(server, OLD, json!({})).await.ask("tools/list", json!({})).await["result"]["tools"][0].take();
    assert_eq!(listed["icons"][0]["src"], "https://example.com/a.png");
    assert_eq!(listed["_meta"], json!({"ui": {"card": true}}));
}

#[tokio::test]
async fn an_external_tool_is_neither_listed_nor_run() {
    let trace = Trace::default();
    let server = McpServer::new(registry_of([trace.tool("ask_user", 0).external()]));
    let mut wire = Wire::open(server, NEW, json!({})).await;
    assert_eq!(wire.ask("tools/list", json!({})).await["result"]["tools"], json!([]));
    assert!(wire.call("ask_user", json!({})).await["error"].is_object());
    assert_eq!(trace.entries(), NOTHING);
}

#[tokio::test]
async fn an_old_client_on_a_stream_hears_of_a_new_tool() {
    let toolset = Toolset::builder("late").build();
    let mut wire = Wire::open(McpServer::new(registry_of([toolset.clone()])), OLD, json!({})).await;
    toolset.add(multiply_tool()).unwrap();
    assert_eq!(wire.next().await["method"], "notifications/tools/list_changed");
}

#[tokio::test(start_paused = true)]
async fn a_subscription_does_not_keep_a_server_whose_input_has_ended() {
    let listen = request(NEW, &json!({}), "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let input = std::io::Cursor::new(format!("{listen}\n"));
    let started = tokio::time::Instant::now();
    served(&Trace::default()).serve_on(input, tokio::io::sink()).await.unwrap();
    assert_eq!(started.elapsed().as_secs(), 0);
}
