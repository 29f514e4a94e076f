//! What the result of a script or a sub-agent says when it, or a call inside it, was stopped.

use std::sync::Mutex;
use std::time::Duration;

use toolwright::code::CodeMode;
use toolwright::model::{Compaction, Model, ModelError, Reply, Request, Settings};
use toolwright::testing::ScriptedModel;
use toolwright::{
    Context, ErrorKind, Executor, NestedRecords, Registry, Run, Scope, Tool, ToolError, WithoutHandler, tool,
};

use super::{charging, clerk, clerk_call, hanging_charge, pausing_agent, saying, scripts};
use crate::shop::*;
use crate::support::*;

const CHARGE: &str = "await tools.charge({});";
const MOMENT: Duration = Duration::from_millis(50);

fn charge_that_times_out() -> Registry {
    registry_of([hanging_charge(&Trace::default()).with_timeout(MOMENT)])
}

#[tokio::test]
async fn a_script_that_fails_after_a_call_of_unknown_outcome_has_an_unknown_outcome() {
    assert_outcome_unknown(&run_script(charge_that_times_out(), CHARGE).await);
}

#[tokio::test]
async fn a_script_that_fails_after_a_plain_failure_has_a_known_outcome() {
    let charge = Tool::from_fn("charge", async |(), _| Err::<(), _>(ToolError::failed("no funds")));
    assert!(!run_script(registry_of([charge]), CHARGE).await.error().unwrap().is_outcome_unknown());
}

#[tokio::test]
async fn compaction_keeps_the_words_of_a_script_whose_call_has_an_unknown_outcome() {
    let tools = Registry::builder().with(CodeMode::new(charge_that_times_out()));
    let tools = tools.with(saying("read", "word ".repeat(400))).build().unwrap();
    let mut model = ScriptedModel::new().reply(reply_of([script_call(CHARGE)]));
    for _ in 0..4 {
        model = model.call("read", "{}");
    }
    let model = model.text("Done.");
    let settings = Settings::new().compaction(Compaction::drop_results_past(1_500));
    pausing_agent(model.clone(), tools).settings(settings).build().unwrap().run("Go.").await.unwrap();

    let sent = model.requests().pop().unwrap().history;
    assert_has(results_in(&sent)[0].text(), &["charge (1 of unknown outcome)"]);
    assert_has(results_in(&sent)[1].text(), &["left out"]);
}

struct Silent;

impl Model for Silent {
    fn name(&self) -> &str {
        "silent"
    }

    async fn respond(&self, _: Request<'_>) -> Result<Reply, ModelError> {
        std::future::pending().await
    }
}

#[tokio::test(start_paused = true)]
async fn a_child_that_times_out_while_it_waits_for_its_model_says_so() {
    let child = clerk(Silent, Registry::default()).with_timeout(MOMENT);
    let result = Executor::new(registry_of([child])).call(&clerk_call()).await;
    assert_eq!(kind(&result), Some(ErrorKind::Timeout));
    assert_eq!(result.text(), "Error: timed out after 50ms");
}

#[tokio::test(start_paused = true)]
async fn a_child_that_times_out_in_a_tool_has_an_unknown_outcome() {
    let child = clerk(charging(), registry_of([hanging_charge(&Trace::default())])).with_timeout(MOMENT);
    let result = Executor::new(registry_of([child])).call(&clerk_call()).await;
    assert_eq!(kind(&result), Some(ErrorKind::Timeout));
    assert_outcome_unknown(&result);
}

#[tool]
async fn gives_up(context: &Context) -> Result<(), ToolError> {
    context.cancelled().await;
    Err(ToolError::cancelled("it was told to stop").outcome_unknown())
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_gives_up_at_its_time_out_can_say_that_the_outcome_is_unknown() {
    let executor = Executor::new(registry_of([gives_up_tool().with_timeout(MOMENT)]));
    let result = executor.call(&call("gives_up", "own", "{}")).await;
    assert_eq!(kind(&result), Some(ErrorKind::Timeout));
    assert_outcome_unknown(&result);
}

#[tokio::test]
async fn giving_up_a_running_script_says_which_calls_had_run() {
    let executor = Executor::new(scripts([saying("charge", "ok")]));
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    run.plan_request(&executor, &Scope::new()).unwrap();
    run.receive(reply_of([script_call(CHARGE)])).unwrap();
    let batch = executor.run(run.open_calls()).scope(run.scope());
    run.start_call("script").unwrap();
    let run = Mutex::new(run);
    let note = |records: NestedRecords| {
        run.lock().unwrap().note_nested(records).unwrap();
        std::future::ready(Ok(()))
    };
    // The process ends before the script's own result is settled.
    batch.on_nested(note).until_paused(WithoutHandler::Pause).await;

    let mut loaded = reloaded(&run.lock().unwrap());
    loaded.give_up_running_calls();
    loaded.next();
    assert_has(first_result(&loaded).text(), &["charge (1 succeeded)"]);
}
