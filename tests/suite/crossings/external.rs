//! An `external` tool whose nested caller cannot wait for its answer.

use serde_json::json;
use toolwright::mcp::McpServer;
use toolwright::{Executor, Tool};

use super::{ASK_CLERK, all_it_read, charging, clerk, scripts, served_script};
use crate::nested::relay_tool;
use crate::shop::*;
use crate::support::*;

const CHARGE: &str = "await tools.charge({});";
const DENIED: &str = "the call was denied: it is answered elsewhere";

fn external_charge(shop: &Shop) -> Tool {
    shop.tool("charge").external()
}

#[tokio::test]
async fn it_is_denied_to_a_tool_that_cannot_pause() {
    let shop = Shop::default();
    let agent = pausing(registry_of([relay_tool(), external_charge(&shop)]));
    let run = agent.run(plan("relay", json!({"name": "charge"}))).await.unwrap();
    assert_has(first_result(&run).text(), &[DENIED]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn it_is_denied_to_a_script_that_is_served() {
    let shop = Shop::default();
    assert_has(&served_script(McpServer::new(scripts([external_charge(&shop)])), CHARGE).await, &[DENIED]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn it_is_denied_to_a_child_that_is_served() {
    let (shop, model) = (Shop::default(), charging());
    let tools = scripts([clerk(model.clone(), registry_of([external_charge(&shop)]))]);
    served_script(McpServer::new(tools), ASK_CLERK).await;
    assert_has(&all_it_read(&model), &[DENIED]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn it_is_denied_to_a_script_in_the_direct_call() {
    let shop = Shop::default();
    assert_has(scripts([external_charge(&shop)]).call(&script_call(CHARGE)).await.text(), &[DENIED]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn the_application_can_still_run_its_body() {
    let shop = Shop::default();
    Executor::new(registry_of([external_charge(&shop)])).call(&call("charge", "own", "{}")).await;
    assert_eq!(shop.effects(), ["charge {}"]);
}
