//! Driving a run through its public methods.

mod determinism;

use std::time::Duration;

use proptest::prelude::*;
use serde_json::json;
use toolwright::model::{Echo, Message, Prompt, Reply, Settings, Usage};
use toolwright::store::Recorder;
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{
    Agent, AgentErrorKind, BeforeCall, ErrorKind, Executor, Need, Next, Run, Stop, Tool, ToolCall, ToolError,
    ToolResult, WithoutHandler,
};

use crate::background::export_tool;
use crate::support::*;

fn executor(trace: &Trace) -> Executor {
    let ask = Tool::declared("ask", json!({"type": "object"})).external();
    Executor::new(registry_of([trace.tool("write", 0), trace.tool("pay", 0).needs_approval(), ask]))
}

/// A run whose first reply makes these calls.
fn replied(executor: &Executor, names: &[&str]) -> Run {
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    run.request(executor.registry()).unwrap();
    run.receive(reply_of(calls(names))).unwrap();
    run
}

/// Runs the calls that are due, until the run needs something else.
async fn run_calls(run: &mut Run, executor: &Executor) {
    while let Next::Call(calls) = run.next() {
        let batch = executor.run(calls).scope(run.scope()).until_paused(WithoutHandler::Pause).await;
        for result in batch.results {
            run.settle(result).unwrap();
        }
        for pending in batch.pending {
            run.pause(pending, executor).unwrap();
        }
    }
}

async fn paused(executor: &Executor, names: &[&str]) -> Run {
    let mut run = replied(executor, names);
    run_calls(&mut run, executor).await;
    reloaded(&run)
}

fn due(run: &mut Run) -> Vec<ToolCall> {
    match run.next() {
        Next::Call(calls) => calls,
        other => panic!("no calls are due: {other:?}"),
    }
}

#[tokio::test]
async fn a_driver_can_pause_at_a_barrier() {
    let trace = Trace::default();
    let mut run = paused(&executor(&trace), &["write", "pay", "write"]).await;
    assert_eq!(run.next(), Next::Wait);
    assert_eq!(run.stop(), Some(&Stop::Paused));
    assert_eq!(trace.started(), ["0"]);
}

#[tokio::test]
async fn a_driver_can_approve_and_resume() {
    let trace = Trace::default();
    let mut run = paused(&executor(&trace), &["write", "pay", "write"]).await;
    run.approve("1").unwrap();
    run.reattach(&executor(&trace)).unwrap();
    run_calls(&mut run, &executor(&trace)).await;
    assert_eq!(trace.started(), ["0", "1", "2"]);
    assert_eq!(run.next(), Next::Ask);
}

#[tokio::test]
async fn a_driver_can_deny_instead_of_pausing() {
    let batch = executor(&Trace::default()).run(calls(&["pay", "ask"])).until_paused(WithoutHandler::Deny).await;
    assert_eq!(kinds(&batch.results), [Some(ErrorKind::Denied)]);
    assert_eq!(batch.pending[0].need, Need::Answer);
}

#[tokio::test]
async fn a_driver_can_narrow_a_step() {
    let executor = executor(&Trace::default());
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    run.plan_request(&executor, &run.scope().narrowed(|name| name == "ask")).unwrap();
    assert_eq!(run.planned_request().callable().unwrap(), ["ask"]);
    run.receive(reply_of(calls(&["write"]))).unwrap();
    run_calls(&mut run, &executor).await;
    assert_eq!(kinds(run.results()), [Some(ErrorKind::Policy)]);
}

#[tokio::test]
async fn the_history_keeps_the_models_arguments_for_a_call_that_a_hook_rewrote_and_a_person_approved() {
    let tools = executor(&Trace::default()).registry().clone();
    let executor = Executor::builder(tools).before_call(|_, _| BeforeCall::Arguments(r#"{"n":1}"#.into())).build();
    let mut run = paused(&executor, &["pay"]).await;
    run.approve("0").unwrap();
    run_calls(&mut run, &executor).await;
    assert_eq!(texts(run.results()), [r#"{"n":1}"#]);
    assert_eq!(run.results().next().unwrap().call().arguments(), "{}");
}

// An approval belongs to one call

async fn approved_call(executor: &Executor) -> ToolCall {
    let mut run = paused(executor, &["pay"]).await;
    run.approve("0").unwrap();
    due(&mut run).remove(0)
}

#[tokio::test]
async fn an_approval_does_not_pass_through_json() {
    let executor = executor(&Trace::default());
    let sent = serde_json::to_string(&approved_call(&executor).await).unwrap();
    assert_eq!(kind(&executor.call(&serde_json::from_str(&sent).unwrap()).await), Some(ErrorKind::Denied));
}

#[tokio::test]
async fn an_approval_does_not_pass_to_another_id() {
    let executor = executor(&Trace::default());
    assert_eq!(kind(&executor.call(&approved_call(&executor).await.with_id("other")).await), Some(ErrorKind::Denied));
}

#[tokio::test]
async fn the_call_in_a_result_carries_no_approval() {
    let executor = executor(&Trace::default());
    let result = executor.call(&approved_call(&executor).await).await;
    assert_eq!(kind(&executor.call(result.call()).await), Some(ErrorKind::Denied));
}

#[tokio::test]
async fn a_reply_cannot_bring_an_approval_with_it() {
    let executor = executor(&Trace::default());
    let model = ScriptedModel::new().reply(reply_of([approved_call(&executor).await])).text("No.");
    let run = Agent::builder(model).tools(executor).build().unwrap().run("Go.").await.unwrap();
    assert_eq!(kinds(run.results()), [Some(ErrorKind::Denied)]);
}

#[tokio::test]
async fn a_dispatcher_of_ones_own_cannot_run_a_denied_call_or_replace_its_denial() {
    let trace = Trace::default();
    let mut run = paused(&executor(&trace), &["pay"]).await;
    run.deny("0", "no").unwrap();
    let ungated = registry_of([trace.tool("pay", 0)]);
    for call in due(&mut run) {
        assert!(call.is_answered());
        run.settle(ungated.call(&call).await).unwrap();
    }
    run.next();
    assert_eq!(trace.started(), NOTHING);
    assert_eq!(texts(run.results()), ["Error: the call was denied: no"]);
}

// Starting calls

#[tokio::test]
async fn a_call_whose_start_cannot_be_recorded_does_not_run() {
    let trace = Trace::default();
    let executor = executor(&trace);
    let results = executor.run(calls(&["write"])).on_start(async |_| Err(ToolError::failed("disk full"))).await;
    assert_eq!(texts(&results), ["Error: disk full"]);
    assert_eq!(trace.started(), NOTHING);
}

#[tokio::test]
async fn a_batch_reports_each_result_before_the_next_call_starts() {
    let trace = Trace::default();
    let executor = Executor::new(registry_of([multiply_tool().with_name("a"), trace.tool("b", 0)]));
    let record = async |result: ToolResult| trace.push(format!("result {}", result.call().id()));
    executor.run(calls(&["a", "b"])).on_result(record).await;
    assert_eq!(trace.entries(), ["result 0", "start 1", "end 1", "result 1"]);
}

#[tokio::test]
async fn a_call_that_had_started_when_its_run_was_saved_is_not_run_again() {
    let trace = Trace::default();
    let mut run = replied(&executor(&trace), &["write"]);
    run.start_call("0").unwrap();
    let run = Agent::builder(Echo).tools(executor(&trace)).build().unwrap().resume(reloaded(&run)).await.unwrap();
    assert_outcome_unknown(run.results().next().unwrap());
    assert_eq!(trace.started(), NOTHING);
}

#[test]
fn a_call_starts_only_once() {
    let mut run = replied(&executor(&Trace::default()), &["write"]);
    run.start_call("0").unwrap();
    assert_eq!(run.start_call("0").unwrap_err().kind(), AgentErrorKind::NotPending);
}

#[test]
fn a_driver_adds_up_the_time_that_a_run_has_taken() {
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    run.add_duration(Duration::from_secs(2));
    run.add_duration(Duration::from_secs(3));
    assert_eq!(reloaded(&run).duration(), Duration::from_secs(5));
}

#[test]
fn settings_that_are_replaced_hold_for_the_next_request() {
    let mut run = Run::new("Go.", Settings::new().instructions("Be long.")).unwrap();
    run.set_settings(Settings::new().instructions("Be brief.")).unwrap();
    let registry = registry_of([multiply_tool()]);
    assert_eq!(run.request(&registry).unwrap().instructions(), Some("Be brief."));
}

#[test]
fn settings_with_a_cost_budget_and_no_prices_are_refused() {
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    assert_eq!(run.set_settings(Settings::new().max_cost(1.0)).unwrap_err().kind(), AgentErrorKind::Settings);
    assert_eq!(run.settings(), &Settings::new());
}

#[tokio::test]
async fn a_run_in_which_the_model_speaks_first_does_not_run_a_tool_that_is_ignored_on_enter() {
    let trace = Trace::default();
    let executor = Executor::new(registry_of([trace.tool("leave", 0).ignore_on_enter(), trace.tool("write", 0)]));
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    run.open(Settings::new()).unwrap();
    run.request(executor.registry()).unwrap();
    run.receive(reply_of(calls(&["leave", "write"]))).unwrap();
    run_calls(&mut run, &executor).await;
    assert_eq!(trace.started(), ["1"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_has_stopped_holds_background_results_for_the_next_request() {
    let executor = Executor::new(registry_of([export_tool()]));
    let mut run = replied(&executor, &["export"]);
    run_calls(&mut run, &executor).await;
    run.receive(Reply::new("Started.")).unwrap();

    run.hold(executor.jobs().drain().await);
    assert_eq!(call_ids(run.waiting_results()), ["0_update_1", "0_final"]);

    run.begin("Well?", Settings::new()).unwrap();
    let request = run.request(executor.registry()).unwrap();
    assert_eq!(call_ids(results_in(request.history())), ["0", "0_update_1", "0_final"]);
}

#[tokio::test]
async fn a_refresh_makes_the_next_request_declare_todays_tools() {
    let mut run = paused(&executor(&Trace::default()), &["write"]).await;
    let today = registry_of([multiply_tool()]);
    run.refresh_tools();
    let request = run.request(&today).unwrap();
    assert_eq!(request.tools().iter().map(Tool::name).collect::<Vec<_>>(), ["multiply"]);
}

#[tokio::test]
async fn a_driver_can_know_the_id_that_a_call_with_a_taken_one_will_get() {
    let mut run = paused(&executor(&Trace::default()), &["write"]).await;
    let foreseen = run.next_call_id("0", &[]);
    run.receive(reply_of(calls(&["write"]))).unwrap();
    assert_ne!(foreseen, "0");
    assert_eq!(due(&mut run)[0].id(), foreseen);
}

// From a history

fn one_step() -> Vec<Message> {
    let call = call("multiply", "1", TWO_AND_THREE);
    let results = [ToolResult::new(&call, Ok("6".into()))];
    vec![Message::User(Prompt::new("Go.")), Message::Assistant(reply_of([call])), Message::Results(results.into())]
}

#[tokio::test]
async fn a_run_from_a_history_that_awaits_a_reply_goes_on_with_it() {
    let run = Agent::builder(Echo).build().unwrap().resume(Run::from_history(one_step()).unwrap()).await.unwrap();
    assert_eq!(run.answer(), Some("6"));
}

#[tokio::test]
async fn a_run_from_a_finished_history_takes_the_next_prompt() {
    let run = Run::from_history([one_step(), vec![Message::Assistant(Reply::new("Six."))]].concat()).unwrap();
    assert_eq!(run.answer(), Some("Six."));
    let run = Agent::builder(Echo).build().unwrap().restore(run).prompt("More.").await.unwrap();
    assert_eq!(run.history().len(), 6);
}

#[test]
fn a_history_that_a_provider_would_refuse_is_an_error_that_says_why() {
    let not_an_object = Message::Assistant(reply_of([call("multiply", "1", "[2, 3]")]));
    let cases = [
        (one_step()[..2].to_vec(), "the calls of message 1 do not match their results"),
        (one_step()[2..].to_vec(), "message 0 answers no call"),
        ([one_step(), one_step()].concat(), "two calls have one id"),
        (vec![not_an_object], "not a JSON object"),
    ];
    for (history, reason) in cases {
        let error = Run::from_history(history).unwrap_err();
        assert_eq!(error.kind(), AgentErrorKind::State);
        assert_has(&error.to_string(), &[reason]);
    }
}

// With a registry alone

fn run_that_waits_for_a_result() -> Run {
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    run.request(&registry_of([multiply_tool()])).unwrap();
    run.receive(reply_of([call("multiply", "1", TWO_AND_THREE)])).unwrap();
    run
}

async fn execute_the_next_call(run: &mut Run) -> ToolResult {
    let Next::Call(calls) = run.next() else { panic!("no call is next") };
    Executor::new(registry_of([multiply_tool()])).run(calls).await.remove(0)
}

#[tokio::test]
async fn the_state_machine_can_be_driven_by_hand() {
    let tools = registry_of([multiply_tool()]);
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    assert_eq!(run.next(), Next::Ask);
    assert_eq!(run.request(&tools).unwrap().tools().len(), 1);

    run.receive(reply_of([call("multiply", "1", TWO_AND_THREE)])).unwrap();
    let result = execute_the_next_call(&mut run).await;
    run.settle(result).unwrap();
    assert_eq!(run.next(), Next::Ask);
    assert_eq!(run.request(&tools).unwrap().history().len(), 3);

    run.receive(Reply::new("Six.")).unwrap();
    assert_eq!(run.next(), Next::Done);
    assert_eq!(run.answer(), Some("Six."));
}

/// The run, whose one call is settled, asks the model with just the prompt, the call and its result, and can end.
#[track_caller]
fn assert_goes_on_unharmed(mut run: Run) {
    assert_eq!(run.next(), Next::Ask);
    assert_eq!(run.request(&registry_of([multiply_tool()])).unwrap().history().len(), 3);
    run.receive(Reply::new("Six.")).unwrap();
    assert_eq!(run.answer(), Some("Six."));
}

#[tokio::test]
async fn a_reply_is_refused_while_a_call_has_no_result() {
    let mut run = run_that_waits_for_a_result();
    assert!(run.receive(Reply::new("Too soon.")).is_err());

    let result = execute_the_next_call(&mut run).await;
    run.settle(result).unwrap();
    assert_goes_on_unharmed(run);
}

#[tokio::test]
async fn a_second_result_for_one_call_is_refused() {
    let mut run = run_that_waits_for_a_result();
    let result = execute_the_next_call(&mut run).await;
    run.settle(result.clone()).unwrap();
    assert!(run.settle(result).is_err());
    assert_goes_on_unharmed(run);
}
