//! A paused run, resumed by a program whose tools have changed.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, AgentError, AgentErrorKind, Registry, Run, Tool};

use crate::support::*;

fn refund(trace: &Trace, order_schema: Value) -> Tool {
    trace.tool("refund", 0).with_raw_schema(json!({"properties": {"order": order_schema}})).needs_approval()
}

fn first_refund(trace: &Trace) -> Tool {
    refund(trace, json!({"type": "integer", "description": "The order."}))
}

fn agent(model: ScriptedModel, tools: Registry) -> Agent {
    Agent::builder(model).tools(tools).pause_for_approval().build().unwrap()
}

/// A saved run whose first call waited for approval, and has got it.
async fn approved(tools: Registry, names: &[&str]) -> Run {
    let run = agent(ScriptedModel::new().reply(reply_of(calls(names))), tools).run("Go.").await.unwrap();
    let mut run = reloaded(&run);
    run.approve("0").unwrap();
    run
}

async fn resume(run: Run, tools: Registry) -> Result<Run, AgentError> {
    agent(ScriptedModel::new().text("Done."), tools).resume(run).await
}

#[tokio::test]
async fn removing_a_tool_that_was_never_called_does_not_strand_an_approval() {
    let trace = Trace::default();
    let run = approved(registry_of([first_refund(&trace), multiply_tool()]), &["refund"]).await;
    resume(run, registry_of([first_refund(&trace)])).await.unwrap();
    assert_eq!(trace.finished(), ["0"]);
}

#[tokio::test]
async fn changing_a_tool_that_was_never_called_does_not_strand_an_approval() {
    let trace = Trace::default();
    let run = approved(registry_of([first_refund(&trace), multiply_tool()]), &["refund"]).await;
    resume(run, registry_of([first_refund(&trace), multiply_tool().with_version("2")])).await.unwrap();
    assert_eq!(trace.finished(), ["0"]);
}

#[tokio::test]
async fn rewording_the_pending_tool_does_not_strand_an_approval() {
    let trace = Trace::default();
    let run = approved(registry_of([first_refund(&trace)]), &["refund"]).await;
    let reworded = refund(&trace, json!({"description": "Its number.", "examples": [7], "type": "integer"}));
    resume(run, registry_of([reworded.with_description("Pay back.")])).await.unwrap();
    assert_eq!(trace.finished(), ["0"]);
}

#[tokio::test]
async fn what_the_first_release_spelt_differently_does_not_strand_an_approval() {
    let trace = Trace::default();
    let spellings = [
        (json!({"format": "date", "default": "2000-01-01"}), json!({"format": "date"})),
        (json!({"uniqueItems": true, "default": [2, 10]}), json!({"uniqueItems": true, "default": [10, 2]})),
    ];
    for (first, today) in spellings {
        let run = approved(registry_of([refund(&trace, first)]), &["refund"]).await;
        resume(run, registry_of([refund(&trace, today)])).await.unwrap();
    }
    assert_eq!(trace.finished(), ["0", "0"]);
}

#[tokio::test]
async fn documenting_an_enums_variants_does_not_strand_an_approval() {
    #[derive(Deserialize, JsonSchema)]
    enum Bare {
        Card,
        Cash,
    }
    #[derive(Deserialize, JsonSchema)]
    enum Documented {
        /// To the card.
        Card,
        /// At the till.
        Cash,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Refund<Way> {
        way: Option<Way>,
    }
    let before = Tool::from_fn("refund", async |refund: Refund<Bare>, _| Ok(refund.way.is_some()));
    let after = Tool::from_fn("refund", async |refund: Refund<Documented>, _| Ok(refund.way.is_some()));
    let run = approved(registry_of([before.needs_approval()]), &["refund"]).await;
    let run = resume(run, registry_of([after.needs_approval()])).await.unwrap();
    assert_eq!(texts(run.results()), ["false"]);
}

#[tokio::test]
async fn a_property_named_description_is_not_wording() {
    let with_type = |kind: &str| json!({"type": "object", "properties": {"description": {"type": kind}}});
    let trace = Trace::default();
    let run = approved(registry_of([refund(&trace, with_type("string"))]), &["refund"]).await;
    let error = resume(run, registry_of([refund(&trace, with_type("integer"))])).await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::ToolChanged);
}

/// A conversation that began with an integer order, and paused on a refund once that had become a string.
async fn paused_after_a_schema_change(trace: &Trace) -> Run {
    let begun = agent(ScriptedModel::new().text("Hello."), registry_of([first_refund(trace)])).run("Hi.").await;
    let model = ScriptedModel::new().reply(reply_of(calls(&["refund"])));
    let later = agent(model, registry_of([refund(trace, json!({"type": "string"}))]));
    let mut run = reloaded(&later.restore(reloaded(&begun.unwrap())).prompt("Refund.").await.unwrap());
    run.approve("0").unwrap();
    run
}

#[tokio::test]
async fn a_conversation_older_than_a_schema_change_can_pause_and_resume() {
    let trace = Trace::default();
    let run = paused_after_a_schema_change(&trace).await;
    resume(run, registry_of([refund(&trace, json!({"type": "string"}))])).await.unwrap();
    assert_eq!(trace.finished(), ["0"]);
}

#[tokio::test]
async fn the_tool_is_compared_with_what_it_was_at_the_pause_and_not_at_the_start() {
    let trace = Trace::default();
    let run = paused_after_a_schema_change(&trace).await;
    let error = resume(run, registry_of([first_refund(&trace)])).await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::ToolChanged);
}

#[tokio::test]
async fn denying_a_call_whose_tool_is_gone_lets_the_run_go_on() {
    let model = ScriptedModel::new().reply(reply_of(calls(&["refund"])));
    let mut run = reloaded(&agent(model, registry_of([first_refund(&Trace::default())])).run("Go.").await.unwrap());
    run.deny("0", "it is no longer offered").unwrap();
    assert_eq!(resume(run, Registry::default()).await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn a_held_call_whose_tool_has_changed_is_refused_and_the_run_goes_on() {
    let trace = Trace::default();
    let tools = |version| registry_of([first_refund(&trace), trace.tool("notify", 0).with_version(version)]);
    let run = resume(approved(tools("1"), &["refund", "notify"]).await, tools("2")).await.unwrap();
    assert_eq!(trace.finished(), ["0"]);
    assert_has(texts(run.results())[1], &["has changed", "did not run"]);
}
