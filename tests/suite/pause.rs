//! Pausing on calls, and resuming from saved state.

use serde_json::json;
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, AgentErrorKind, BeforeCall, ErrorKind, Executor, Need, Policy, Registry, Run, Stop, Tool};

use crate::support::*;

/// `guarded` and `guarded_read` need approval, and `ask` is answered from outside.
fn tools(trace: &Trace) -> Registry {
    let schema = json!({"properties": {"n": {"type": "integer"}}});
    let guarded = trace.tool("guarded", 0).with_raw_schema(schema).needs_approval();
    registry_of([
        trace.tool("write", 0),
        trace.tool("read", 0).read_only(),
        guarded.clone(),
        guarded.with_name("guarded_read").read_only(),
        Tool::declared("ask", json!({"type": "object"})).external(),
    ])
}

fn agent(tools: impl Into<Executor>, model: ScriptedModel) -> Agent {
    Agent::builder(model).tools(tools).pause_for_approval().build().unwrap()
}

/// A run that paused on a reply which calls `names`.
async fn paused(tools: impl Into<Executor>, names: &[&str]) -> Run {
    let model = ScriptedModel::new().reply(reply_of(calls(names)));
    let run = agent(tools, model).run("Go.").await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::Paused));
    run
}

/// Resumes as another process would, and checks that the history is valid.
async fn resumed(tools: impl Into<Executor>, run: &Run) -> Run {
    let model = ScriptedModel::new().text("Done.");
    let run = agent(tools, model).resume(reloaded(run)).await.unwrap();
    assert_valid(run.history());
    run
}

fn pending_ids(run: &Run) -> Vec<String> {
    run.pending().iter().map(|pending| pending.call.id().to_owned()).collect()
}

// One batch, decided out of order. Each stage builds on the one before it.

/// Calls 1, 3 and 5 need approval, and call 4 needs an answer.
async fn undecided(trace: &Trace) -> Run {
    paused(tools(trace), &["write", "guarded", "write", "guarded", "ask", "guarded"]).await
}

/// Resumed with call 3 edited and approved and call 5 denied, but call 1 undecided.
async fn later_calls_decided(trace: &Trace) -> Run {
    let mut run = undecided(trace).await;
    run.approve_edited("3", "{n: '7'}").unwrap();
    run.deny("5", "never").unwrap();
    resumed(tools(trace), &run).await
}

/// Resumed again with call 1 approved, so that only call 4 is left.
async fn all_approvals_decided(trace: &Trace) -> Run {
    let mut run = later_calls_decided(trace).await;
    run.approve("1").unwrap();
    resumed(tools(trace), &run).await
}

/// Resumed again with call 4 answered.
async fn all_decided(trace: &Trace) -> Run {
    let mut run = all_approvals_decided(trace).await;
    run.answer_call("4", Ok("Blue.".into())).unwrap();
    resumed(tools(trace), &run).await
}

#[tokio::test]
async fn every_call_that_needs_approval_is_pending_at_once() {
    let run = undecided(&Trace::default()).await;
    assert_eq!(pending_ids(&run), ["1", "3", "5"]);
}

#[tokio::test]
async fn an_undecided_call_holds_back_the_approved_calls_behind_it() {
    let trace = Trace::default();
    let run = later_calls_decided(&trace).await;
    assert_eq!(trace.entries(), ["start 0", "end 0"]);
    assert_eq!(pending_ids(&run), ["1"]);
    assert_eq!(run.pending()[0].need, Need::Approval);
}

#[tokio::test]
async fn an_approved_call_cannot_be_denied() {
    let mut run = later_calls_decided(&Trace::default()).await;
    assert!(run.deny("3", "changed my mind").is_err());
}

#[tokio::test]
async fn a_denied_call_cannot_be_approved() {
    let mut run = later_calls_decided(&Trace::default()).await;
    assert!(run.approve("5").is_err());
}

#[tokio::test]
async fn a_call_that_is_not_pending_yet_cannot_be_approved() {
    let mut run = later_calls_decided(&Trace::default()).await;
    assert!(run.approve("4").is_err());
}

#[tokio::test]
async fn a_call_that_has_run_cannot_be_approved() {
    let mut run = later_calls_decided(&Trace::default()).await;
    assert!(run.approve("0").is_err());
}

#[tokio::test]
async fn an_external_call_is_pending_once_the_calls_before_it_have_run() {
    let run = all_approvals_decided(&Trace::default()).await;
    assert_eq!(pending_ids(&run), ["4"]);
    assert_eq!(run.pending()[0].need, Need::Answer);
}

#[tokio::test]
async fn approving_an_external_call_is_an_error_that_says_what_to_do() {
    let mut run = all_approvals_decided(&Trace::default()).await;
    let error = run.approve("4").unwrap_err();
    assert_has(&error.to_string(), &["use `answer_call`"]);
}

#[tokio::test]
async fn a_refused_decision_changes_nothing() {
    let trace = Trace::default();
    let mut run = later_calls_decided(&trace).await;
    let before = json(&run.to_json());
    run.deny("3", "changed my mind").unwrap_err();
    for id in ["5", "4", "0"] {
        run.approve(id).unwrap_err();
    }
    assert_eq!(json(&run.to_json()), before);

    let mut run = all_approvals_decided(&trace).await;
    let before = json(&run.to_json());
    run.approve("4").unwrap_err();
    assert_eq!(json(&run.to_json()), before);
}

#[tokio::test]
async fn each_result_follows_the_decision_on_its_call() {
    let run = all_decided(&Trace::default()).await;
    assert_eq!(texts(run.results()), ["{}", "{}", "{}", r#"{"n":7}"#, "Blue.", "Error: the call was denied: never"]);
}

#[tokio::test]
async fn calls_run_once_and_in_order_whatever_the_order_of_the_decisions() {
    let trace = Trace::default();
    all_decided(&trace).await;
    assert_eq!(trace.entries(), ["start 0", "end 0", "start 1", "end 1", "start 2", "end 2", "start 3", "end 3"]);
}

#[tokio::test]
async fn the_run_goes_on_to_its_answer_once_all_is_decided() {
    let run = all_decided(&Trace::default()).await;
    assert_eq!(run.answer(), Some("Done."));
}

#[tokio::test]
async fn the_reply_holds_the_edited_arguments() {
    let run = all_decided(&Trace::default()).await;
    let edited = &run.steps()[0].reply().calls()[3];
    assert_eq!(edited.arguments(), r#"{"n":7}"#);
}

#[tokio::test]
async fn resuming_a_finished_run_adds_no_step() {
    let trace = Trace::default();
    let finished = all_decided(&trace).await;
    let run = resumed(tools(&trace), &finished).await;
    assert_eq!(run.steps().len(), 2);
}

// Neighbours, and leaving a pause

#[tokio::test]
async fn a_neighbour_that_may_overlap_does_not_wait_for_a_pending_call() {
    let trace = Trace::default();
    paused(tools(&trace), &["guarded_read", "read", "write"]).await;
    assert_eq!(trace.entries(), ["start 1", "end 1"]);
}

#[tokio::test]
async fn abandoning_a_paused_run_cancels_the_calls_that_have_not_run() {
    let trace = Trace::default();
    let mut run = paused(tools(&trace), &["guarded_read", "read", "write"]).await;
    run.abandon();
    assert_valid(run.history());
    assert_eq!(kinds(run.results()), [Some(ErrorKind::Cancelled), None, Some(ErrorKind::Cancelled)]);
    assert_eq!(trace.started(), ["1"]);
}

#[tokio::test]
async fn an_answer_from_outside_passes_the_hooks_even_when_the_user_moves_on() {
    let tools = tools(&Trace::default());
    let mut run = paused(tools.clone(), &["ask"]).await;
    run.answer_call("0", Ok("secret".into())).unwrap();

    let redacting = Executor::builder(tools).after_call(|result| result.with_outcome(Ok("redacted".into()))).build();
    let mut conversation = agent(redacting, ScriptedModel::new().text("Fine.")).restore(run);
    let run = conversation.prompt("Never mind.").await.unwrap();
    assert_eq!(texts(results_in(run.history())), ["redacted"]);
}

// Gates on resume

/// Has a before hook that adds one to the argument `n`, so that `n` shows how often the hook ran.
fn bumping(trace: &Trace) -> Executor {
    Executor::builder(tools(trace))
        .before_call(|call, _| {
            let n = json(call.arguments())["n"].as_i64().unwrap_or(0);
            BeforeCall::Arguments(json!({"n": n + 1}).to_string())
        })
        .build()
}

async fn paused_after_one_bump(trace: &Trace) -> Run {
    paused(bumping(trace), &["guarded"]).await
}

#[tokio::test]
async fn a_pending_call_shows_the_arguments_as_the_hooks_left_them() {
    let run = paused_after_one_bump(&Trace::default()).await;
    assert_eq!(run.pending()[0].call.arguments(), r#"{"n":1}"#);
}

#[tokio::test]
async fn an_approved_call_runs_with_exactly_the_arguments_that_were_approved() {
    let trace = Trace::default();
    let mut run = paused_after_one_bump(&trace).await;
    run.approve("0").unwrap();
    let run = resumed(bumping(&trace), &run).await;
    assert_eq!(texts(run.results()), [r#"{"n":1}"#]);
}

#[tokio::test]
async fn a_policy_refuses_even_an_approved_call_on_resume() {
    let trace = Trace::default();
    let mut run = paused_after_one_bump(&trace).await;
    run.approve("0").unwrap();
    let forbidding = Executor::builder(tools(&trace)).policy(Policy::new().deny_names(["guarded"])).build();
    let run = resumed(forbidding, &run).await;
    assert_eq!(kinds(run.results()), [Some(ErrorKind::Policy)]);
    assert_eq!(trace.entries(), NOTHING);
}

#[track_caller]
fn assert_refuses_an_invalid_edit(mut run: Run) {
    let error = run.approve_edited("0", r#"{"n": []}"#).unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::InvalidArguments);
    assert_has(&error.to_string(), &["n: "]);
    assert_eq!(run.pending()[0].call.arguments(), r#"{"n":1}"#, "the call is pending as before");
}

#[tokio::test]
async fn an_invalid_edit_is_refused() {
    let run = paused_after_one_bump(&Trace::default()).await;
    assert_refuses_an_invalid_edit(run);
}

#[tokio::test]
async fn an_invalid_edit_is_refused_in_another_process_too() {
    let run = paused_after_one_bump(&Trace::default()).await;
    assert_refuses_an_invalid_edit(reloaded(&run));
}

#[tokio::test]
async fn an_edit_that_a_hook_changes_needs_approval_again() {
    let trace = Trace::default();
    let mut run = paused_after_one_bump(&trace).await;
    run.approve_edited("0", r#"{"n": 5}"#).unwrap();
    let run = resumed(bumping(&trace), &run).await;
    assert_eq!(run.pending()[0].call.arguments(), r#"{"n":6}"#);
    assert_eq!(trace.entries(), NOTHING);
}

// Tools that changed during the pause

/// Pauses on a call of `guarded`, and checks that resuming with the `changed` tools fails and names it.
async fn assert_cannot_resume_with(changed: Registry) {
    let run = paused(tools(&Trace::default()), &["guarded"]).await;
    let error = agent(changed, ScriptedModel::new()).resume(reloaded(&run)).await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::ToolChanged);
    assert_has(&error.to_string(), &["\"guarded\""]);
}

#[tokio::test]
async fn resuming_without_the_pending_tool_is_a_clear_error() {
    assert_cannot_resume_with(tools(&Trace::default()).hide(["guarded"])).await;
}

#[tokio::test]
async fn resuming_with_another_version_of_the_tool_is_a_clear_error() {
    let mut tools = tools(&Trace::default());
    let changed = tools.get("guarded").unwrap().with_version("2");
    tools.replace(changed).unwrap();
    assert_cannot_resume_with(tools).await;
}

#[tokio::test]
async fn resuming_with_another_schema_for_the_tool_is_a_clear_error() {
    let mut tools = tools(&Trace::default());
    let changed = tools.get("guarded").unwrap().with_raw_schema("{}");
    tools.replace(changed).unwrap();
    assert_cannot_resume_with(tools).await;
}

// Saved state

async fn saved_state() -> String {
    paused(tools(&Trace::default()), &["write", "guarded"]).await.to_json()
}

#[track_caller]
fn assert_refused(state: &str, words: &str) {
    let error = Run::from_json(state).unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::State);
    assert_has(&error.to_string(), &[words]);
}

#[tokio::test]
async fn truncated_state_is_refused_as_damaged() {
    let saved = saved_state().await;
    assert_refused(&saved[..saved.len() / 2], "damaged");
}

#[test]
fn other_json_is_refused_as_not_a_saved_run() {
    assert_refused("[]", "not a saved run");
}

#[test]
fn state_of_a_newer_version_is_refused_with_advice_to_upgrade() {
    assert_refused(r#"{"format": "toolwright.run", "version": 2}"#, "upgrade");
}

#[tokio::test]
async fn state_whose_ids_do_not_match_is_refused() {
    let tampered = saved_state().await.replacen(r#""id":"1""#, r#""id":"9""#, 1);
    assert_refused(&tampered, "do not match");
}

/// Written by version 1 of the format. It must open, whole, for good, so never write it again.
const RUN_V1: &str = include_str!("fixtures/state/run-v1.json");

#[test]
fn a_run_saved_in_version_1_still_loads_whole() {
    let run = Run::from_json(RUN_V1).unwrap();
    assert_eq!(json(&run.to_json()), json(RUN_V1));
}

#[tokio::test]
async fn a_run_saved_in_version_1_still_resumes() {
    let mut run = Run::from_json(RUN_V1).unwrap();
    run.approve("b").unwrap();
    let run = resumed(crate::log::stored_tools(), &run).await;
    assert_eq!(texts(run.results()), ["6", "{}", "Done."]);
    assert_eq!(run.answer(), Some("Done."));
}
