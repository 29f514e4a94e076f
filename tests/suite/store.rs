//! Stores: the contract, and what is loaded.

use std::time::Duration;

use toolwright::model::{Echo, ModelError, ModelErrorKind, Settings};
use toolwright::store::{Entry, Filter, Listing, Recorder, RunState, Store, StoreError, StoreErrorKind};
use toolwright::testing::{MemoryStore, ScriptedModel, check_store};
use toolwright::{Agent, AgentBuilder, AgentError, AgentErrorKind, Conversation, Run, Stop, Tool};

use crate::background::export_tool;
use crate::fleet::Fleet;
use crate::stores::on_every_store;
use crate::support::*;

// The contract

on_every_store! {
    it_keeps_the_contract,
}

async fn it_keeps_the_contract(store: impl Store) {
    check_store(store).await;
}

enum Flaw {
    IgnoresPosition,
    ReadsFromTheStart,
    IgnoresCase,
    /// Every append that starts before another has ended succeeds.
    ChecksTooEarly,
    CannotList,
    ListsEveryOwner,
    IgnoresTheCursor,
    ListsNothingAsRunning,
    DeletesNothing,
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

    async fn list(&self, filter: &Filter) -> Result<Vec<Listing>, StoreError> {
        let mut filter = filter.clone();
        match self.1 {
            Flaw::CannotList => return Err(StoreError::new(StoreErrorKind::Rejected, "it cannot list")),
            Flaw::ListsEveryOwner => filter.owner = None,
            Flaw::IgnoresTheCursor => filter.after = None,
            Flaw::ListsNothingAsRunning if filter.state == Some(RunState::Running) => return Ok(Vec::new()),
            _ => {}
        }
        self.0.list(&filter).await
    }

    async fn delete(&self, conversation: &str) -> Result<bool, StoreError> {
        if let Flaw::DeletesNothing = self.1 { Ok(true) } else { self.0.delete(conversation).await }
    }

    fn lease(&self) -> Option<Duration> {
        self.0.lease()
    }
}

#[tokio::test]
async fn the_test_kit_names_the_rule_that_a_store_breaks() {
    let cases = [
        (Flaw::IgnoresPosition, "must be a conflict"),
        (Flaw::ReadsFromTheStart, "from its position on"),
        (Flaw::IgnoresCase, "kept apart"),
        (Flaw::ChecksTooEarly, "exactly one must succeed"),
        (Flaw::CannotList, "with a lease must list"),
        (Flaw::ListsEveryOwner, "and no others"),
        (Flaw::IgnoresTheCursor, "each conversation once"),
        (Flaw::ListsNothingAsRunning, "within its lease"),
        (Flaw::DeletesNothing, "a deleted conversation must have no entries"),
    ];
    for (flaw, rule) in cases {
        let panic = tokio::spawn(check_store(Flawed(MemoryStore::new(), flaw))).await.unwrap_err();
        assert_has(&panic.to_string(), &[rule]);
    }
}

// Loading

pub fn builder(model: ScriptedModel, trace: &Trace) -> AgentBuilder {
    let tools = [trace.tool("write", 0), trace.tool("pay", 1).needs_approval(), Tool::declared("ask", "{}").external()];
    Agent::builder(model).tools(registry_of(tools)).pause_for_approval()
}

#[track_caller]
pub fn assert_conflict<T: std::fmt::Debug>(outcome: Result<T, AgentError>) {
    assert_eq!(outcome.unwrap_err().store_error().map(StoreError::kind), Some(StoreErrorKind::Conflict));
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
async fn a_background_result_follows_after_another_process_has_told_the_model_that_it_is_unknown() {
    let (_a, mut b) = loaded_during_a_background_call(&MemoryStore::new()).await;
    assert_outcome_unknown(results_in(b.prompt("Any news?").await.unwrap().history()).last().unwrap());
    pass(60).await;
    let later = b.reload().await.unwrap().unwrap();
    assert_eq!(texts(later.run().waiting_results()), ["{}"]);
}

#[tokio::test(start_paused = true)]
async fn a_background_result_that_came_late_enters_the_history_once() {
    let store = MemoryStore::new();
    let (_a, mut b) = loaded_during_a_background_call(&store).await;
    b.record().await.unwrap();
    pass(60).await;
    let mut later = b.reload().await.unwrap().unwrap();
    assert_eq!(
        call_ids(results_in(later.prompt("Any news?").await.unwrap().history())),
        ["0", "0_final", "0_final_late"]
    );
    assert_eq!(later.reload().await.unwrap().unwrap().run().waiting_results(), []);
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
    let fleet = Fleet::on(MemoryStore::new());
    let mut copy = fleet.paused_on("ask").await;
    copy.answer_call("0", Err(toolwright::ToolError::cancelled("the user closed the dialog"))).unwrap();
    assert_eq!(fleet.replica().resume(copy).await.unwrap().answer(), Some("Done."));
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
    run.start_call("0").unwrap();
    let recorder = Recorder::new(MemoryStore::new());
    recorder.record(&run).await.unwrap();
    assert_eq!(recorder.load(run.conversation_id()).await.unwrap().unwrap().stop(), Some(&Stop::MaxSteps));
}
