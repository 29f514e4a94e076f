//! A script whose tools, a sub-agent among them, are those of another MCP server.

use serde_json::json;
use toolwright::mcp::{HttpOptions, McpClient, McpRequest, McpServer};
use toolwright::model::{Reply, Settings, Usage};
use toolwright::testing::ScriptedModel;
use toolwright::{CancelToken, Decision, Executor, Registry, Stop, Tool, ToolError, ToolOutput, ToolResult, tool};

use super::{calling, charging, clerk, hanging_charge, pausing_agent, scripts, wait_for};
use crate::mcp_client::prepared;
use crate::mcp_http::start;
use crate::shop::*;
use crate::support::*;

const ASK_REMOTE_CLERK: &str = "return await tools.remote_clerk({prompt: 'Bill Ada.'});";

/// The tool as a client of a server on loopback has it, with `remote_` before its name.
async fn mounted(tool: Tool) -> Registry {
    let url = start(McpServer::new(registry_of([tool])), HttpOptions::new().address(([127, 0, 0, 1], 0))).await;
    prepared(McpClient::http("remote", url)).await
}

#[tokio::test]
async fn a_script_pauses_before_a_remote_child_and_then_runs_it_once() {
    let shop = Shop::default();
    let remote = mounted(clerk(charging(), registry_of([shop.tool("charge")]))).await;
    let tools = Executor::builder(scripts([remote])).needs_approval_if(|call, _| call.name() == "remote_clerk");
    let agent = pausing(tools.build());
    let paused = agent.run(script_plan(ASK_REMOTE_CLERK)).await.unwrap();
    assert_eq!(shop.effects(), NOTHING);
    assert_eq!(agent.resume(approved(&paused)).await.unwrap().answer(), Some("Billed."));
    assert_eq!(shop.effects(), [CHARGED]);
}

#[tokio::test]
async fn our_handler_does_not_approve_a_remote_childs_call() {
    let shop = Shop::default();
    let tools = scripts([mounted(clerk(charging(), shop.tools())).await]);
    let executor = Executor::builder(tools).on_approval(async |_, _| Decision::Approve).build();
    assert_eq!(executor.call(&script_call(ASK_REMOTE_CLERK)).await.text(), "Billed.");
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_remote_childs_tokens_are_outside_our_budget() {
    let costly = ScriptedModel::new().reply(Reply::new("Billed.").with_usage(Usage::new(9_000, 0)));
    let agent = planner(scripts([mounted(clerk(costly, Registry::default())).await]));
    let agent = agent.settings(Settings::new().max_tokens(1_000)).build().unwrap();
    let run = agent.run(script_plan(ASK_REMOTE_CLERK)).await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::Answer));
    assert_eq!(run.usage().total(), 2 * REPLY_TOKENS);
}

#[tokio::test]
async fn cancelling_the_run_stops_a_remote_childs_tool() {
    let (trace, token) = (Trace::default(), CancelToken::new());
    let remote = mounted(clerk(charging(), registry_of([hanging_charge(&trace)]))).await;
    let agent = pausing_agent(calling(script_call(ASK_REMOTE_CLERK)), scripts([remote])).build().unwrap();
    let cancel = async {
        wait_for(&trace, "started").await;
        token.cancel();
    };
    let (run, ()) = tokio::join!(agent.run("Go.").cancel_on(token.clone()), cancel);
    assert_has(first_result(&run.unwrap()).text(), &["remote_clerk (1 of unknown outcome)"]);
    wait_for(&trace, "stopped").await;
}

async fn remote_failure(error: ToolError) -> ToolResult {
    let charge = Tool::from_fn("charge", move |(), _| std::future::ready(Err::<(), _>(error.clone())));
    mounted(charge).await.call(&call("remote_charge", "own", "{}")).await
}

#[tokio::test]
async fn an_outcome_that_is_unknown_to_the_server_is_unknown_to_its_client() {
    let result = remote_failure(ToolError::failed("no reply").outcome_unknown()).await;
    assert_outcome_unknown(&result);
    assert_eq!(result.text(), "Error: no reply; the call had started, and its outcome is unknown");
}

#[tokio::test]
async fn a_plain_failure_on_the_server_stays_plain() {
    assert!(!remote_failure(ToolError::failed("no funds")).await.error().unwrap().is_outcome_unknown());
}

#[tool]
fn new_id() -> u128 {
    1_180_591_620_717_411_303_425
}

#[tokio::test]
async fn an_integer_beyond_64_bits_reaches_a_script_exactly() {
    let code = "const id = await tools.remote_new_id({}); return `${typeof id} ${id}`;";
    assert_eq!(run_script(mounted(new_id_tool()).await, code).await.text(), "bigint 1180591620717411303425");
}

async fn served_result(output: ToolOutput) -> serde_json::Value {
    let tool = Tool::from_fn("ids", move |(), _| std::future::ready(Ok(output.clone())));
    McpServer::new(registry_of([tool])).call_tool(json!({"name": "ids"}), McpRequest::new()).await.unwrap()
}

#[derive(serde::Serialize)]
struct Ids<T> {
    ids: [T; 1],
}

#[tokio::test]
async fn an_output_with_an_integer_beyond_64_bits_is_served_as_text_alone() {
    let result = served_result(ToolOutput::json(&Ids { ids: [i128::from(i64::MIN) - 1] }).unwrap()).await;
    assert_eq!(result["content"][0]["text"], r#"{"ids":[-9223372036854775809]}"#);
    assert_eq!(result.get("structuredContent"), None);
}

#[tokio::test]
async fn the_largest_integer_of_64_bits_is_served_as_structured_content() {
    let result = served_result(ToolOutput::json(&Ids { ids: [u64::MAX] }).unwrap()).await;
    assert_eq!(result["structuredContent"], json!({"ids": [u64::MAX]}));
}
