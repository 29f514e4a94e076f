//! A script and its sub-agent, both behind an MCP server.

use toolwright::mcp::McpServer;
use toolwright::model::{Settings, Usage};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Decision, Executor};

use super::{ASK_CLERK, SHORT, all_it_read, charging, clerk, hanging_charge, scripts, served_script};
use crate::shop::*;
use crate::support::*;

fn deciding_server(shop: &Shop, model: ScriptedModel, decision: Decision) -> McpServer {
    let tools = Executor::builder(scripts([clerk(model, shop.tools())]));
    McpServer::new(tools.on_approval(move |_, _| std::future::ready(decision.clone())).build())
}

#[tokio::test]
async fn the_servers_handler_approves_a_childs_call() {
    let shop = Shop::default();
    assert_eq!(served_script(deciding_server(&shop, charging(), Decision::Approve), ASK_CLERK).await, "Billed.");
    assert_eq!(shop.effects(), [CHARGED]);
}

#[tokio::test]
async fn a_childs_call_that_the_handler_puts_off_is_denied() {
    let (shop, model) = (Shop::default(), charging());
    served_script(deciding_server(&shop, model.clone(), Decision::Later), ASK_CLERK).await;
    assert_has(&all_it_read(&model), &["denied"]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_child_cannot_call_a_tool_that_is_hidden_from_the_client() {
    let shop = Shop::default();
    let server = McpServer::new(scripts([clerk(charging(), registry_of([shop.tool("charge")]))]));
    assert_eq!(served_script(server.visible_if(|tool, _| tool.name() != "charge"), ASK_CLERK).await, "Billed.");
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_childs_own_budget_holds() {
    let shop = Shop::default();
    let costly = ScriptedModel::new().reply(reply_of(calls(&["ship"])).with_usage(Usage::new(900, 200)));
    let child = Agent::builder(costly).tools(shop.tools()).settings(Settings::new().max_tokens(1000)).build().unwrap();
    let text = served_script(McpServer::new(scripts([child.as_tool("clerk", "Bills.")])), ASK_CLERK).await;
    assert_has(&text, &["budget"]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_script_that_times_out_says_what_its_child_had_started() {
    let tools = scripts([clerk(charging(), registry_of([hanging_charge(&Trace::default())]))]);
    let text = served_script(McpServer::new(Executor::builder(tools).timeout(SHORT).build()), ASK_CLERK).await;
    assert_has(&text, &["charge (1 of unknown outcome)"]);
}
