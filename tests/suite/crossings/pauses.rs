//! Limits and events across the pause of a script or a sub-agent.

use std::time::Duration;

use serde_json::json;
use toolwright::{CallEvent, CallStatus, ErrorKind, Executor, Limit, NestingLimits, Registry, Run, RunEvent, Tool};

use super::{ASK_CLERK, charging, clerk, events_of, saying, scripts};
use crate::shop::*;
use crate::support::*;

const HOUR: Duration = Duration::from_secs(3_600);

fn hourly_clerk(shop: &Shop) -> Registry {
    registry_of([clerk(charging(), shop.tools()).with_limits([Limit::rate(1, HOUR)])])
}

#[tokio::test]
async fn a_child_that_is_resumed_takes_no_second_turn_of_its_rate() {
    let shop = Shop::default();
    let agent = pausing(hourly_clerk(&shop));
    let paused = agent.run(clerk_plan("Bill Ada.")).await.unwrap();
    assert_eq!(agent.resume(approved(&paused)).await.unwrap().answer(), Some("Billed."));
    assert_eq!(shop.effects(), [CHARGED]);
}

#[tokio::test]
async fn a_child_that_has_paused_keeps_its_turn_of_its_rate() {
    let agent = pausing(hourly_clerk(&Shop::default()));
    agent.run(clerk_plan("Bill Ada.")).await.unwrap();
    let second = agent.run(clerk_plan("Bill Bob.")).await.unwrap();
    assert_eq!(kind(first_result(&second)), Some(ErrorKind::RateLimited));
}

#[tokio::test]
async fn a_replayed_call_takes_no_second_turn_of_its_rate() {
    let shop = Shop::default();
    let agent = pausing(scripts([shop.tool("ship").with_limits([Limit::rate(2, HOUR)]), shop.charge()]));
    let code = "await tools.ship({}); await tools.charge({cents: 60}); await tools.ship({});";
    agent.resume(approved(&agent.run(script_plan(code)).await.unwrap())).await.unwrap();
    assert_eq!(shop.effects(), [SHIPPED, CHARGED, SHIPPED]);
}

const THREE_CHARGES: &str = "await Promise.all([1, 2, 3].map(() => tools.charge({})));";

fn charge_for(product: &str) -> Tool {
    let schema = json!({"type": "object", "properties": {"product": {"enum": [product]}}});
    saying("charge", "ok").with_raw_schema(schema).needs_approval()
}

async fn three_waiting_charges() -> Run {
    let run = pausing(scripts([charge_for("oolong")])).run(script_plan(THREE_CHARGES)).await.unwrap();
    assert_eq!(pending_names(&run), ["charge"; 3]);
    reloaded(&run)
}

#[tokio::test]
async fn calls_of_one_tool_that_wait_together_save_its_schema_once() {
    let saved = json(&three_waiting_charges().await.to_json());
    assert_eq!(saved["phase"].to_string().matches("oolong").count(), 1);
}

#[tokio::test]
async fn an_edit_of_the_last_of_them_is_checked_by_that_schema() {
    let error = three_waiting_charges().await.approve_edited("c0/3", r#"{"product": "sencha"}"#).unwrap_err();
    assert_has(&error.to_string(), &["oolong"]);
}

#[tokio::test]
async fn each_of_them_runs_if_the_tool_is_as_it_was() {
    let run = approved(&three_waiting_charges().await);
    let run = pausing(scripts([charge_for("oolong")])).resume(run).await.unwrap();
    assert_eq!(kind(first_result(&run)), None);
}

#[tokio::test]
async fn a_saved_schema_counts_toward_the_limit_on_bytes() {
    let tools = Executor::builder(scripts([charge_for(&"x".repeat(2_000))]));
    let agent = pausing(tools.nesting_limits(NestingLimits::new().max_bytes(1_000)).build());
    let paused = agent.run(script_plan("await tools.charge({});")).await.unwrap();
    assert_has(first_result(&agent.resume(approved(&paused)).await.unwrap()).text(), &["limited to 1000 bytes"]);
}

#[tokio::test]
async fn suspended_calls_end_in_the_events_when_a_new_prompt_cancels_them() {
    let mut conversation = pausing(scripts([clerk(charging(), Shop::default().tools())])).conversation();
    conversation.prompt(script_plan(ASK_CLERK)).await.unwrap();
    let mut ended = Vec::new();
    for event in events_of(conversation.prompt("Never mind.")).await.0 {
        if let RunEvent::Call(CallEvent::Ended { id, status, origin, .. }) = event {
            ended.push((id, status, origin.parent));
        }
    }
    let clerk = ("c0/1".to_owned(), CallStatus::Cancelled, Some("c0".to_owned()));
    let script = ("c0".to_owned(), CallStatus::Cancelled, None);
    assert_eq!(ended, [clerk, script]);
}
