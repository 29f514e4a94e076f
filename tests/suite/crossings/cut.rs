//! What is left of a result's notes when it is cut to size.

use toolwright::model::{Compaction, ModelError, ModelErrorKind, Settings};
use toolwright::testing::ScriptedModel;
use toolwright::{Executor, ExecutorBuilder, Registry, Tool, ToolError, ToolResult};

use super::{pausing_agent, saying, scripts};
use crate::shop::*;
use crate::support::*;

const LONG_FAILURE: &str = "await tools.ship({}); console.log('x'.repeat(20000)); throw new Error('oops');";
const SHIPPED_NOTE: &str = "\nIt had made these calls: ship (1 succeeded).";

fn cutting(tools: Registry) -> ExecutorBuilder {
    Executor::builder(tools).max_output_bytes(500)
}

#[track_caller]
fn assert_cut_before(text: &str, ending: &str) {
    assert!(text.ends_with(&format!("bytes are missing]{ending}")), "{text}");
}

#[tokio::test]
async fn an_error_still_says_which_calls_ran() {
    let result = cutting(Shop::default().code()).build().call(&script_call(LONG_FAILURE)).await;
    assert_cut_before(result.text(), SHIPPED_NOTE);
}

#[tokio::test]
async fn the_notes_take_their_room_from_the_rest() {
    let result = cutting(Shop::default().code()).build().call(&script_call(LONG_FAILURE)).await;
    assert_eq!(result.text().find("\n[cut: "), Some(500 - SHIPPED_NOTE.len()));
}

#[tokio::test]
async fn the_notes_outlast_a_hook_that_rewrites_the_rest() {
    let redact = |result: ToolResult| ToolResult::new(result.call(), Ok(result.text().replace("oops", "-").into()));
    let result = cutting(Shop::default().code()).after_call(redact).build().call(&script_call(LONG_FAILURE)).await;
    assert_cut_before(result.text(), SHIPPED_NOTE);
}

#[tokio::test]
async fn a_result_still_says_that_a_person_edited_a_call() {
    let agent = pausing(cutting(Shop::default().code()).build());
    let mut run = agent.run(script_plan("await tools.charge({cents: 60}); return 'x'.repeat(5000);")).await.unwrap();
    run.approve_edited("c0/1", r#"{"cents":5}"#).unwrap();
    let run = agent.resume(run).await.unwrap();
    assert_cut_before(first_result(&run).text(), "\nA person changed a call of charge, to {\"cents\":5}.");
}

#[tokio::test]
async fn an_error_still_says_that_the_outcome_is_unknown() {
    let fails = async |(), _| Err::<(), _>(ToolError::failed("x".repeat(5_000)).outcome_unknown());
    let result = cutting(registry_of([Tool::from_fn("pay", fails)])).build().call(&call("pay", "own", "{}")).await;
    assert_cut_before(result.text(), "\nThe call had started, and its outcome is unknown.");
}

#[tokio::test]
async fn an_error_that_is_shortened_after_an_overflow_still_says_which_calls_ran() {
    let model = ScriptedModel::new()
        .reply(reply_of([script_call(LONG_FAILURE)]))
        .error(ModelError::new(ModelErrorKind::ContextOverflow, "too long"))
        .text("Done.");
    let agent = pausing_agent(model.clone(), scripts([saying("ship", "ok")]));
    let settings = Settings::new().compaction(Compaction::drop_results_past(100_000));
    agent.settings(settings).build().unwrap().run("Go.").await.unwrap();
    let sent = model.requests().pop().unwrap().history;
    assert_cut_before(results_in(&sent)[0].text(), SHIPPED_NOTE);
}
