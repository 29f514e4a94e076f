//! What is stored and what a model reads stay true and whole, whoever else is at work and whatever is dropped.

use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::Notify;
use toolwright::log::RunLog;
use toolwright::model::{Echo, Settings};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, AgentError, Context, Executor, Next, Run, State, Stop, Tool, ToolResult, tool};

use crate::support::*;

fn new_log() -> (RunLog, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (RunLog::open(folder.path().join("log.sqlite")).unwrap(), folder)
}

/// Process A, in the first call of the reply `[first, pay]`.
struct InFirstCall {
    log: RunLog,
    trace: Trace,
    may_finish: Arc<Notify>,
    running: tokio::task::JoinHandle<Result<Run, AgentError>>,
    _folder: TempDir,
}

impl InFirstCall {
    async fn start() -> Self {
        let (log, folder) = new_log();
        let trace = Trace::default();
        let (has_started, may_finish) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let signals = (has_started.clone(), may_finish.clone());
        let first = Tool::from_fn("first", move |_: Value, _| {
            let (has_started, may_finish) = signals.clone();
            async move {
                has_started.notify_one();
                may_finish.notified().await;
                Ok("first is done")
            }
        });
        // A's second request fails, so that the store holds no message after the results.
        let model = ScriptedModel::new().reply(reply_of(calls(&["first", "pay"])));
        let agent = Agent::builder(model).tools(registry_of([first, trace.tool("pay", 0)])).log(log.clone());
        let running = tokio::spawn(agent.build().unwrap().run("Go.").into_future());
        has_started.notified().await;
        Self { log, trace, may_finish, running, _folder: folder }
    }

    async fn finish(&mut self) {
        self.may_finish.notify_one();
        (&mut self.running).await.unwrap().unwrap_err();
    }

    fn latest(&self) -> Run {
        self.log.latest().unwrap().unwrap()
    }

    fn process_b(&self, model: &ScriptedModel) -> Agent {
        Agent::builder(model.clone()).log(self.log.clone()).build().unwrap()
    }
}

#[tokio::test]
async fn a_model_is_never_told_that_a_call_did_not_run_once_it_has() {
    let mut a = InFirstCall::start().await;
    let loaded_by_b = a.latest();
    a.finish().await;
    assert_eq!(a.trace.finished(), ["1"]);

    let model = ScriptedModel::new().text("Hm.");
    let error = a.process_b(&model).restore(loaded_by_b).prompt("Did it pay?").await.unwrap_err();
    assert_has(&error.to_string(), &["gone on elsewhere"]);
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_call_never_runs_once_a_model_has_read_that_it_did_not() {
    let mut a = InFirstCall::start().await;
    let by_b = a.process_b(&ScriptedModel::new().text("No.")).restore(a.latest()).prompt("Paid?").await.unwrap();
    assert_has(results_in(by_b.history())[1].text(), &["did not run"]);
    a.finish().await;
    assert_eq!(a.trace.started(), NOTHING);
}

#[tokio::test]
async fn a_result_that_a_model_has_read_is_never_replaced_in_the_store() {
    let mut a = InFirstCall::start().await;
    let by_b = a.process_b(&ScriptedModel::new().text("No.")).restore(a.latest()).prompt("Paid?").await.unwrap();
    a.finish().await;
    assert_eq!(texts(results_in(a.latest().history())), texts(results_in(by_b.history())));
}

// Dropping a run

#[tool]
async fn charge(context: &Context, trace: State<Trace>) -> &'static str {
    let _guard = context.uninterruptible();
    trace.push("charged");
    pass(5).await;
    trace.push("booked");
    "receipt 7"
}

fn charging() -> Agent {
    let model = ScriptedModel::new().reply(reply_of(calls(&["charge"]))).text("It went through.");
    Agent::builder(model).tools(registry_of([charge_tool()])).build().unwrap()
}

async fn drop_after_a_second(work: impl IntoFuture) {
    tokio::select! {
        _ = work.into_future() => panic!("it ended before it could be dropped"),
        () = pass(1) => {}
    }
    pass(10).await;
}

#[tokio::test(start_paused = true)]
async fn dropping_a_runs_stream_lets_an_uninterruptible_tool_finish() {
    let trace = Trace::default();
    drop_after_a_second(charging().run("Go.").state(trace.clone()).stream().finish()).await;
    assert_eq!(trace.entries(), ["charged", "booked"]);
}

#[tokio::test(start_paused = true)]
async fn dropping_an_executor_lets_an_uninterruptible_tool_finish() {
    let trace = Trace::default();
    let batch =
        async { Executor::new(registry_of([charge_tool()])).run(calls(&["charge"])).state(trace.clone()).await };
    drop_after_a_second(batch).await;
    assert_eq!(trace.entries(), ["charged", "booked"]);
}

#[tokio::test(start_paused = true)]
async fn the_true_result_of_an_uninterruptible_tool_follows_a_dropped_turn() {
    let mut conversation = charging().conversation().with_state(Trace::default());
    drop_after_a_second(conversation.prompt("Go.").stream().finish()).await;
    conversation.wait_idle().await.unwrap();
    let results = results_in(conversation.history());
    assert_eq!(call_ids(results.clone()), ["0", "0_final"]);
    assert_eq!(results[1].text(), "receipt 7");
}

#[tokio::test(start_paused = true)]
async fn the_result_of_an_uninterruptible_tool_is_kept_when_its_reader_stalls_and_then_leaves() {
    let mut conversation = charging().conversation().with_state(Trace::default());
    let mut stream = conversation.prompt("Go.").stream();
    stream.next().await.unwrap();
    pass(10).await;
    drop(stream);
    conversation.wait_idle().await.unwrap();
    assert_eq!(results_in(conversation.history())[1].text(), "receipt 7");
}

// What the log keeps

#[tokio::test]
async fn the_log_keeps_the_answer_of_a_tool_that_ends_the_run() {
    let (log, _folder) = new_log();
    let model = ScriptedModel::new().call("multiply", TWO_AND_THREE);
    let agent = Agent::builder(model).tools(registry_of([multiply_tool().ends_run()])).log(log.clone());
    agent.build().unwrap().run("Go.").await.unwrap();
    assert_eq!(log.latest().unwrap().unwrap().answer(), Some("6"));
}

#[tokio::test]
async fn the_log_keeps_a_typed_answer() {
    let (log, _folder) = new_log();
    let agent = Agent::builder(ScriptedModel::new().text("{value: ['1']}")).log(log.clone()).build().unwrap();
    agent.run("List.").expect_answer::<Vec<u8>>().await.unwrap();
    assert_eq!(log.latest().unwrap().unwrap().answer_as::<Vec<u8>>().unwrap(), [1]);
}

#[tokio::test]
async fn the_log_keeps_a_turns_own_settings() {
    let (log, _folder) = new_log();
    let failing = Agent::builder(ScriptedModel::new()).log(log.clone()).build().unwrap();
    failing.run("Go.").settings(Settings::new().max_steps(1)).await.unwrap_err();
    let model = ScriptedModel::new().call("multiply", TWO_AND_THREE);
    let run = Agent::builder(model).build().unwrap().resume(log.latest().unwrap().unwrap()).await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::MaxSteps));
}

#[tokio::test]
async fn a_conversation_loaded_from_the_log_is_saved_like_the_original() {
    let (log, _folder) = new_log();
    let agent = Agent::builder(Echo).tools(registry_of([multiply_tool().needs_approval()])).pause_for_approval();
    let prompt = r#"{"tool_calls": [{"name": "multiply", "arguments": "{a: 2, b: 3}"}]}"#;
    let run = agent.log(log.clone()).build().unwrap().run(prompt).await.unwrap();
    assert_eq!(log.latest().unwrap().unwrap().to_json(), run.to_json());
}

#[test]
fn a_run_driven_by_hand_remembers_which_tool_ends_it_once_saved() {
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    run.request(&registry_of([multiply_tool().ends_run()])).unwrap();
    run.receive(reply_of([call("multiply", "1", TWO_AND_THREE)])).unwrap();
    let mut run = reloaded(&run);
    run.settle(ToolResult::new(&call("multiply", "1", TWO_AND_THREE), Ok("6".into()))).unwrap();
    assert_eq!(run.next(), Next::Done);
    assert_eq!(run.answer(), Some("6"));
}

#[tokio::test]
async fn an_approval_reaches_the_executor_of_a_run_driven_by_hand() {
    let trace = Trace::default();
    let model = ScriptedModel::new().reply(reply_of(calls(&["pay"])));
    let agent = Agent::builder(model).tools(registry_of([trace.tool("pay", 0).needs_approval()])).pause_for_approval();
    let agent = agent.build().unwrap();
    let mut run = agent.run("Go.").await.unwrap();
    run.approve("0").unwrap();
    let Next::Call(calls) = reloaded(&run).next() else { panic!("the approved call is not due") };
    agent.executor().run(calls).await;
    assert_eq!(trace.finished(), ["0"]);
}
