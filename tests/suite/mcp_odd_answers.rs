//! Results and lists that few servers give.

use serde_json::{Value, json};
use toolwright::{ToolCall, ToolResult};

use crate::mcp_client::prepared;
use crate::mcp_mock::{Mock, Warnings, listed_tool, success, text_result};
use crate::server::Response;
use crate::support::*;

// Results

async fn call_once(mock: &Mock) -> ToolResult {
    registry_of([mock.client()]).call(&ToolCall::new("far_t", "{}")).await
}

async fn read_result(result: Value) -> ToolResult {
    call_once(&Mock::on_call(move |call| Response::json(200, success(call, result.clone()))).await).await
}

#[tokio::test]
async fn a_summary_and_its_structured_content_both_reach_the_model() {
    let mut result = text_result("Found one.");
    result["structuredContent"] = json!({"ids": [7]});
    let read = read_result(result).await;
    assert_eq!(read.text(), "Found one.\n{\"ids\":[7]}");
    assert_eq!(read.data(), Some(r#"{"ids":[7]}"#));
}

#[tokio::test]
async fn structured_content_that_repeats_the_text_is_said_once() {
    let mut result = text_result(r#"{"ids": [7]}"#);
    result["structuredContent"] = json!({"ids": [7]});
    assert_eq!(read_result(result).await.text(), r#"{"ids": [7]}"#);
}

#[tokio::test]
async fn a_block_of_an_unknown_kind_is_kept_as_text() {
    let result = json!({"content": [{"type": "text", "text": "Paid."}, {"data": "main", "type": "hologram"}]});
    assert_eq!(read_result(result).await.text(), "Paid.\n{\"data\":\"main\",\"type\":\"hologram\"}");
}

#[tokio::test]
async fn a_result_that_only_asks_for_a_repeat_gets_one_with_its_state() {
    let mock = Mock::on_call(|call| match call["params"]["requestState"].as_str() {
        None => Response::json(200, success(call, json!({"resultType": "input_required", "requestState": "half"}))),
        Some(state) => Response::json(200, success(call, text_result(state))),
    });
    assert_eq!(call_once(&mock.await).await.text(), "half");
}

#[tokio::test]
async fn repeats_end_after_ten() {
    let mock = Mock::on_call(|call| Response::json(200, success(call, json!({"resultType": "input_required"})))).await;
    assert!(call_once(&mock).await.error().unwrap().is_outcome_unknown());
    assert_eq!(mock.count("tools/call"), 11);
}

#[tokio::test]
async fn a_result_that_asks_for_input_is_an_error() {
    let result = json!({"resultType": "input_required", "inputRequests": {"name": {"method": "elicitation/create"}}});
    assert_has(read_result(result).await.text(), &["asked for input"]);
}

#[tokio::test]
async fn a_message_past_the_limit_leaves_the_outcome_unknown() {
    let read = read_result(text_result(&"x".repeat(17 << 20))).await;
    assert_has(read.text(), &["16 MiB"]);
    assert!(read.error().unwrap().is_outcome_unknown());
}

#[tokio::test]
async fn a_byte_order_mark_before_a_message_is_skipped() {
    let mock = Mock::on_call(|call| Response::new(200, format!("\u{feff}{}", success(call, text_result("read")))));
    assert_eq!(call_once(&mock.await).await.text(), "read");
}

// Lists

#[tokio::test]
async fn a_tool_without_a_schema_takes_any_object() {
    let mock = Mock::plain().await;
    mock.list([json!({"name": "t"})]);
    let registry = registry_of([mock.client()]);
    assert_eq!(registry.call(&ToolCall::new("far_t", r#"{"any": 1}"#)).await.text(), "done");
}

#[tokio::test]
async fn a_tool_that_requires_tasks_is_left_out_with_a_warning() {
    let (mock, warnings) = (Mock::plain().await, Warnings::default());
    mock.list([listed_tool("t"), json!({"name": "research", "execution": {"taskSupport": "required"}})]);
    assert_eq!(prepared(warnings.of(mock.client())).await.names(), ["far_t"]);
    assert_eq!(warnings.texts(), [r#""far": the tool "research" is left out: it can only be called as a task"#]);
}

#[tokio::test]
async fn a_cursor_that_never_advances_ends_the_list() {
    let page = json!({"tools": [listed_tool("t")], "nextCursor": "again"});
    let mock = Mock::with(move |_, message| {
        (message["method"] == "tools/list").then(|| Response::json(200, success(message, page.clone())))
    });
    assert_eq!(prepared(mock.await.client()).await.names(), ["far_t"]);
}
