//! What a call is answered with, and cancelling one.

use serde_json::{Value, json};
use toolwright::mcp::McpServer;

use super::{NEW, OLD, Wire, request, served};
use crate::support::*;

#[tokio::test]
async fn a_summary_is_the_text_and_its_data_the_structured_content() {
    let server = McpServer::new(registry_of([crate::outputs::find_tool()]));
    let result = Wire::open(server, OLD, json!({})).await.call("find", json!({"count": 1})).await["result"].take();
    assert_eq!(result["content"][0]["text"], "Found some.");
    assert_eq!(result["structuredContent"], json!({"ids": [0]}));
}

async fn six_times_seven(version: &'static str) -> Value {
    let mut response = Wire::plain(version).await.call("multiply", json!({"a": "6", "b": 7})).await;
    response["result"].take()
}

#[tokio::test]
async fn a_call_is_mended_and_answered_in_text() {
    for version in [OLD, NEW] {
        assert_eq!(six_times_seven(version).await["content"][0]["text"], "42", "{version}");
    }
}

#[tokio::test]
async fn only_the_new_revision_gets_a_number_as_structured_content() {
    assert_eq!(six_times_seven(NEW).await["structuredContent"], 42);
    assert_ne!(six_times_seven(OLD).await["structuredContent"], 42);
}

/// In both revisions, a call without arguments must give an error result, without the text of the panic in `served`
/// and without running a traced tool.
async fn assert_error_result(name: &str) {
    for version in [OLD, NEW] {
        let trace = Trace::default();
        let response = Wire::open(served(&trace), version, json!({})).await.call(name, json!({})).await;
        assert_eq!(response["result"]["isError"], true, "{version}: {response}");
        assert!(!response.to_string().contains("secret"), "{version}: {response}");
        assert_eq!(trace.entries().len(), 0, "{version}: a tool ran");
    }
}

#[tokio::test]
async fn invalid_arguments_give_an_error_result() {
    assert_error_result("multiply").await;
}

#[tokio::test]
async fn a_panic_gives_an_error_result_without_its_message() {
    assert_error_result("panics").await;
}

#[tokio::test]
async fn a_guarded_tool_does_not_run_for_a_client_that_cannot_be_asked() {
    assert_error_result("guarded").await;
}

#[tokio::test]
async fn a_tool_that_the_policy_denies_does_not_run() {
    assert_error_result("forbidden").await;
}

#[tokio::test]
async fn an_unknown_tool_is_a_protocol_error() {
    const INVALID_PARAMS: i64 = -32602;
    for version in [OLD, NEW] {
        let trace = Trace::default();
        let response = Wire::open(served(&trace), version, json!({})).await.call("nope", json!({})).await;
        assert_eq!(response["error"]["code"], INVALID_PARAMS, "{version}");
        assert_eq!(trace.entries().len(), 0, "{version}: a tool ran");
    }
}

#[tokio::test]
async fn a_connection_goes_on_after_calls_that_fail() {
    for version in [OLD, NEW] {
        let mut wire = Wire::plain(version).await;
        for name in ["multiply", "panics", "guarded", "forbidden", "nope"] {
            wire.call(name, json!({})).await;
        }
        let response = wire.call("multiply", json!({"a": 6, "b": 7})).await;
        assert_eq!(response["result"]["content"][0]["text"], "42", "{version}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_request_stops_its_tool() {
    let trace = Trace::default();
    let mut wire = Wire::open(served(&trace), OLD, json!({})).await;
    let call = request(OLD, &json!({}), "tools/call", json!({"name": "slow"}));
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": call["id"]}});
    wire.send(call).await;
    pass(1).await;
    assert_eq!(trace.entries().len(), 1, "the tool should have started");
    wire.send(cancel).await;
    pass(200).await;
    assert_eq!(trace.entries().len(), 1, "the tool should not have finished");
}
