//! Stores: the contract, conflicts between processes, and failures.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use toolwright::log::RunLog;
use toolwright::model::{Echo, ModelError, ModelErrorKind, Settings};
use toolwright::store::{Entry, Recorder, Store, StoreError, StoreErrorKind};
use toolwright::testing::{MemoryStore, ScriptedModel, check_store};
use toolwright::{Agent, AgentBuilder, AgentError, AgentErrorKind, Conversation, Run, Stop, Tool};

use crate::background::export_tool;
use crate::support::*;

// The contract

#[tokio::test]
async fn the_sqlite_log_keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    check_store(RunLog::open(folder.path().join("log.sqlite")).unwrap()).await;
}

#[tokio::test]
async fn the_memory_store_keeps_the_contract() {
    check_store(MemoryStore::new()).await;
}

enum Flaw {
    IgnoresPosition,
    ReadsFromTheStart,
    IgnoresCase,
    /// Every append that starts before another has ended succeeds.
    ChecksTooEarly,
}

struct Flawed(MemoryStore, Flaw);

impl Flawed {
    fn key(&self, conversation: &str) -> String {
        if let Flaw::IgnoresCase = self.1 { conversation.to_lowercase() } else { conversation.to_owned() }
    }

    async fn end(&self, key: &str) -> u64 {
        self.0.read(key, 0).await.unwrap().len() as u64
    }
}

impl Store for Flawed {
    async fn append(&self, conversation: &str, mut position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        let key = self.key(conversation);
        match self.1 {
            Flaw::IgnoresPosition => position = self.end(&key).await,
            Flaw::ChecksTooEarly if position == self.end(&key).await => {
                tokio::task::yield_now().await;
                position = self.end(&key).await;
            }
            _ => {}
        }
        self.0.append(&key, position, entries).await
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        self.0.read(&self.key(conversation), if let Flaw::ReadsFromTheStart = self.1 { 0 } else { position }).await
    }
}

#[tokio::test]
async fn the_test_kit_names_the_rule_that_a_store_breaks() {
    let cases = [
        (Flaw::IgnoresPosition, "must be a conflict"),
        (Flaw::ReadsFromTheStart, "from its position on"),
        (Flaw::IgnoresCase, "kept apart"),
        (Flaw::ChecksTooEarly, "exactly one must succeed"),
    ];
    for (flaw, rule) in cases {
        let panic = tokio::spawn(check_store(Flawed(MemoryStore::new(), flaw))).await.unwrap_err();
        assert_has(&panic.to_string(), &[rule]);
    }
}

// Several processes

pub fn builder(model: ScriptedModel, trace: &Trace) -> AgentBuilder {
    let tools = [trace.tool("write", 0), trace.tool("pay", 1).needs_approval(), Tool::declared("ask", "{}").external()];
    Agent::builder(model).tools(registry_of(tools)).pause_for_approval()
}

/// Another process with the same tools and the same store.
fn replica(store: &MemoryStore, trace: &Trace) -> Agent {
    builder(ScriptedModel::new().text("Done."), trace).store(store.clone()).build().unwrap()
}

/// A store with the conversation `c`, paused on a call of this tool.
async fn paused_on(name: &str) -> (MemoryStore, Run) {
    let store = MemoryStore::new();
    let model = ScriptedModel::new().reply(reply_of(calls(&[name])));
    let agent = builder(model, &Trace::default()).store(store.clone()).build().unwrap();
    (store, agent.conversation_with_id("c").prompt("Go.").await.unwrap())
}

async fn loaded_and_approved(agent: &Agent) -> Conversation {
    let mut conversation = agent.load("c").await.unwrap().unwrap();
    conversation.run_mut().approve("0").unwrap();
    conversation
}

#[track_caller]
pub fn assert_conflict(outcome: Result<Run, AgentError>) {
    assert_eq!(outcome.unwrap_err().store_error().map(StoreError::kind), Some(StoreErrorKind::Conflict));
}

#[tokio::test(start_paused = true)]
async fn another_process_loads_a_paused_run_and_resumes_it() {
    let (store, _) = paused_on("pay").await;
    let trace = Trace::default();
    let run = loaded_and_approved(&replica(&store, &trace)).await.resume().await.unwrap();
    assert_eq!(run.answer(), Some("Done."));
    assert_eq!(trace.finished(), ["0"]);
}

#[tokio::test(start_paused = true)]
async fn of_two_processes_that_approve_at_once_one_runs_the_call_and_the_other_gets_a_conflict() {
    let (store, _) = paused_on("pay").await;
    let trace = Trace::default();
    let mut first = loaded_and_approved(&replica(&store, &trace)).await;
    let mut second = loaded_and_approved(&replica(&store, &trace)).await;
    let (won, lost) = tokio::join!(biased; first.resume(), second.resume());
    assert_eq!(won.unwrap().answer(), Some("Done."));
    assert_conflict(lost);
    assert_eq!(trace.started(), ["0"]);
}

#[tokio::test(start_paused = true)]
async fn a_saved_copy_cannot_approve_a_call_that_a_new_prompt_has_cancelled() {
    let (store, mut copy) = paused_on("pay").await;
    let trace = Trace::default();
    replica(&store, &trace).load("c").await.unwrap().unwrap().prompt("Never mind.").await.unwrap();
    copy.approve("0").unwrap();
    assert_conflict(replica(&store, &trace).resume(copy).await);
    assert_eq!(trace.started(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_saved_copy_cannot_approve_a_call_whose_denial_is_stored() {
    let (store, mut copy) = paused_on("pay").await;
    let mut denied = copy.clone();
    denied.deny("0", "no").unwrap();
    Recorder::new(store.clone()).record(&denied).await.unwrap();
    copy.approve("0").unwrap();
    assert_conflict(replica(&store, &Trace::default()).resume(copy).await);
}

#[tokio::test(start_paused = true)]
async fn a_saved_copy_cannot_say_that_a_call_in_flight_did_not_run() {
    let (store, copy) = paused_on("pay").await;
    let trace = Trace::default();
    let mut running = loaded_and_approved(&replica(&store, &trace)).await;
    let mut stale = replica(&store, &trace).restore(copy);
    let (won, lost) = tokio::join!(biased; running.resume(), stale.prompt("Never mind."));
    assert_conflict(lost);
    assert_eq!(won.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn a_driver_of_ones_own_cannot_claim_a_call_that_another_has_claimed() {
    let (store, mut run) = paused_on("pay").await;
    run.approve("0").unwrap();
    run.start("0").unwrap();
    Recorder::new(store.clone()).record(&run).await.unwrap();
    assert_eq!(Recorder::new(store).record(&run).await.unwrap_err().kind(), StoreErrorKind::Conflict);
}

#[tokio::test]
async fn a_call_that_was_handed_out_can_be_answered_by_another_process() {
    let (store, mut copy) = paused_on("ask").await;
    copy.answer_call("0", Ok("Blue.".into())).unwrap();
    assert_eq!(texts(replica(&store, &Trace::default()).resume(copy).await.unwrap().results()), ["Blue."]);
}

#[tokio::test]
async fn resuming_an_abandoned_run_tells_the_store() {
    let (store, mut run) = paused_on("pay").await;
    let agent = replica(&store, &Trace::default());
    run.abandon();
    agent.resume(run).await.unwrap();
    assert_eq!(agent.load("c").await.unwrap().unwrap().run().stop(), Some(&Stop::Cancelled));
}

#[tokio::test]
async fn starting_a_conversation_under_an_id_that_is_taken_is_a_conflict() {
    let (store, _) = paused_on("pay").await;
    assert_conflict(replica(&store, &Trace::default()).conversation_with_id("c").prompt("Go.").await);
}

#[tokio::test]
async fn loading_an_unknown_conversation_gives_none() {
    assert!(replica(&MemoryStore::new(), &Trace::default()).load("other").await.unwrap().is_none());
}

#[tokio::test]
async fn loading_without_a_store_is_an_error() {
    assert_eq!(Agent::builder(Echo).build().unwrap().load("c").await.unwrap_err().kind(), AgentErrorKind::Settings);
}

#[tokio::test(start_paused = true)]
async fn a_background_result_between_turns_reaches_a_store_that_writes_only_when_awaited() {
    let model = ScriptedModel::new().reply(reply_of(calls(&["export"]))).text("Started.");
    let agent = Agent::builder(model).tools(registry_of([export_tool()])).store(MemoryStore::new()).build().unwrap();
    let mut conversation = agent.conversation_with_id("c");
    conversation.prompt("Export.").await.unwrap();
    pass(60).await;
    let loaded = agent.load("c").await.unwrap().unwrap();
    assert_eq!(call_ids(loaded.run().waiting_results()), ["0_final"]);
    assert_eq!(texts(loaded.run().waiting_results()), ["{}"]);
}

/// Process A, whose background call still runs, and B's copy of the conversation, loaded meanwhile.
async fn loaded_during_a_background_call(store: &MemoryStore) -> (Conversation, Conversation) {
    let model = ScriptedModel::new().reply(reply_of(calls(&["export"]))).text("Started.").text("It is done.");
    let agent = Agent::builder(model).tools(registry_of([export_tool()])).store(store.clone()).build().unwrap();
    let mut a = agent.conversation_with_id("c");
    a.prompt("Export.").await.unwrap();
    (a, agent.load("c").await.unwrap().unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_background_result_reaches_a_process_that_had_loaded_the_conversation_before_it_came() {
    let (_a, mut b) = loaded_during_a_background_call(&MemoryStore::new()).await;
    pass(60).await;
    let run = b.prompt("Well?").await.unwrap();
    assert_eq!(results_in(run.history()).last().unwrap().text(), "{}");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_has_given_up_on_a_call_cannot_be_recorded_over_its_stored_result() {
    let store = MemoryStore::new();
    let (_a, b) = loaded_during_a_background_call(&store).await;
    pass(60).await;
    assert_eq!(Recorder::new(store).record(b.run()).await.unwrap_err().kind(), StoreErrorKind::Conflict);
}

#[tokio::test]
async fn an_answer_that_is_a_cancellation_is_no_conflict() {
    let (store, mut copy) = paused_on("ask").await;
    copy.answer_call("0", Err(toolwright::ToolError::cancelled("the user closed the dialog"))).unwrap();
    assert_eq!(replica(&store, &Trace::default()).resume(copy).await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn asking_for_a_typed_answer_on_resuming_leaves_the_stored_prompt_alone() {
    let agent = Agent::builder(ScriptedModel::new().error(ModelError::new(ModelErrorKind::Timeout, "slow")).text("7"));
    let mut conversation = agent.store(MemoryStore::new()).build().unwrap().conversation();
    conversation.prompt("Count.").await.unwrap_err();
    assert_eq!(conversation.resume().expect_answer::<u8>().await.unwrap().answer(), Some("7"));
}

#[tokio::test]
async fn a_run_that_was_cut_off_in_its_last_step_loads_as_stopped() {
    let mut run = Run::new("Go.", Settings::new().max_steps(1)).unwrap();
    run.request(&registry_of([multiply_tool().ends_run()])).unwrap();
    run.receive(reply_of(calls(&["multiply"]))).unwrap();
    run.start("0").unwrap();
    let recorder = Recorder::new(MemoryStore::new());
    recorder.record(&run).await.unwrap();
    assert_eq!(recorder.load(run.conversation_id()).await.unwrap().unwrap().stop(), Some(&Stop::MaxSteps));
}

// Failures

#[derive(Clone, Copy)]
enum Failure {
    BeforeWriting,
    AfterWriting,
}

/// A store whose append number `fails_at` reports a failure.
struct Unreliable {
    inner: MemoryStore,
    appends: AtomicUsize,
    fails_at: usize,
    failure: Failure,
}

impl Store for Unreliable {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        if self.appends.fetch_add(1, Ordering::Relaxed) != self.fails_at {
            return self.inner.append(conversation, position, entries).await;
        }
        if let Failure::AfterWriting = self.failure {
            self.inner.append(conversation, position, entries).await?;
        }
        Err(StoreError::unavailable("the connection was lost"))
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        self.inner.read(conversation, position).await
    }
}

#[tokio::test]
async fn whichever_write_fails_resuming_ends_with_a_true_history_that_is_stored() {
    for failure in [Failure::BeforeWriting, Failure::AfterWriting] {
        // The prompt, the reply, two starts, two results, the step's end and the answer.
        for fails_at in 0..8 {
            let (inner, trace) = (MemoryStore::new(), Trace::default());
            let store = Unreliable { inner: inner.clone(), appends: AtomicUsize::new(0), fails_at, failure };
            let model = ScriptedModel::new().reply(reply_of(calls(&["write", "write"]))).text("Done.");
            let mut conversation =
                builder(model, &trace).store(Arc::new(store)).build().unwrap().conversation_with_id("c");

            let error = conversation.prompt("Go.").await.unwrap_err();
            assert_has(&error.to_string(), &["the connection was lost"]);
            let run = conversation.resume().await.unwrap();

            assert_eq!(run.answer(), Some("Done."));
            assert_eq!(trace.started(), call_ids(run.results().filter(|result| !result.is_error())));
            assert_eq!(Recorder::new(inner).load("c").await.unwrap(), Some(run));
        }
    }
}

#[tokio::test]
async fn a_turn_on_a_loaded_conversation_writes_only_what_is_new() {
    let store = MemoryStore::new();
    let agent = Agent::builder(Echo).tools(registry_of([multiply_tool()])).store(store.clone()).build().unwrap();
    agent.conversation_with_id("c").prompt("An early prompt.").await.unwrap();
    let before = store.read("c", 0).await.unwrap().len();
    agent.load("c").await.unwrap().unwrap().prompt("A later one.").await.unwrap();
    let written = format!("{:?}", store.read("c", before as u64).await.unwrap());
    assert!(!written.contains("early"), "{written}");
    assert!(!written.contains("multiply"), "{written}");
}
