//! A store that fails: no call runs unrecorded, and no result is lost.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolwright::store::{Entry, Recorder, RunState, Store, StoreError};
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{Agent, CancelToken};

use crate::background::export_tool;
use crate::fleet::Fleet;
use crate::stores::on_every_store;
use crate::support::*;

#[derive(Clone, Copy)]
enum Failure {
    BeforeWriting,
    AfterWriting,
}

/// A store whose appends with the `failing` numbers report a failure.
struct Unreliable<S> {
    inner: S,
    appends: AtomicUsize,
    failing: Mutex<Range<usize>>,
    failure: Failure,
    /// Where each read began.
    reads: Mutex<Vec<u64>>,
}

impl<S> Unreliable<S> {
    fn new(inner: S, failing: Range<usize>, failure: Failure) -> Arc<Self> {
        Arc::new(Self { inner, appends: 0.into(), failing: failing.into(), failure, reads: Mutex::default() })
    }

    fn working(inner: S) -> Arc<Self> {
        Self::new(inner, 0..0, Failure::BeforeWriting)
    }

    fn go_down(&self) {
        *self.failing.lock().unwrap() = 0..usize::MAX;
    }

    fn come_back(&self) {
        *self.failing.lock().unwrap() = 0..0;
    }
}

impl<S: Store> Store for Unreliable<S> {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        let number = self.appends.fetch_add(1, Ordering::Relaxed);
        if !self.failing.lock().unwrap().contains(&number) {
            return self.inner.append(conversation, position, entries).await;
        }
        if let Failure::AfterWriting = self.failure {
            self.inner.append(conversation, position, entries).await?;
        }
        Err(StoreError::unavailable("the connection was lost"))
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        self.reads.lock().unwrap().push(position);
        self.inner.read(conversation, position).await
    }
}

on_every_store! {
    whichever_write_fails_resuming_ends_with_a_true_history_that_is_stored,
}

async fn whichever_write_fails_resuming_ends_with_a_true_history_that_is_stored(store: impl Store + Clone) {
    for failure in [Failure::BeforeWriting, Failure::AfterWriting] {
        // The prompt, the reply, two starts, two results, the step's end and the answer.
        for fails_at in 0..8 {
            let fleet = Fleet::on(store.clone());
            let unreliable = Unreliable::new(store.clone(), fails_at..fails_at + 1, failure);
            let mut conversation = fleet.replica_on(unreliable).conversation();

            let error = conversation.prompt("call write write").await.unwrap_err();
            assert_has(&error.to_string(), &["the connection was lost"]);
            let run = conversation.resume().await.unwrap();

            assert_eq!(run.answer(), Some("Done."));
            assert_eq!(fleet.trace.started(), call_ids(run.results().filter(|result| !result.is_error())));
            assert_eq!(Recorder::new(store.clone()).load(run.conversation_id()).await.unwrap(), Some(run));
        }
    }
}

/// A conversation whose store went down in its first call, and is down still.
async fn failed_in_mid_call() -> (Fleet<MemoryStore>, Arc<Unreliable<MemoryStore>>, toolwright::Conversation) {
    let fleet = Fleet::on(MemoryStore::new());
    let store = Unreliable::working(fleet.store.clone());
    let mut conversation = fleet.replica_on(store.clone()).conversation_with_id("c");
    fleet.during(conversation.prompt("call slow"), async { store.go_down() }).await.0.unwrap_err();
    (fleet, store, conversation)
}

#[tokio::test(start_paused = true)]
async fn a_result_is_stored_once_the_store_is_back_though_its_conversation_was_dropped() {
    let (fleet, store, conversation) = failed_in_mid_call().await;
    drop(conversation);
    pass(600).await;
    store.come_back();
    pass(2).await;
    assert_eq!(fleet.state().await, RunState::Failed);
    assert_eq!(texts(fleet.load().await.run().results()), ["slow and sure"]);
}

#[tokio::test(start_paused = true)]
async fn a_late_write_does_not_undo_what_was_recorded_since() {
    let (fleet, store, mut conversation) = failed_in_mid_call().await;
    store.come_back();
    conversation.run_mut().abandon();
    conversation.record().await.unwrap();
    pass(2).await;
    assert_eq!(fleet.state().await, RunState::Stopped);
}

#[tokio::test(start_paused = true)]
async fn a_late_write_is_given_up_after_an_hour() {
    let _failed = failed_in_mid_call().await;
    pass(3_602).await;
    assert_eq!(alive_tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_prompt_that_could_not_be_stored_does_not_turn_up_later() {
    let fleet = Fleet::on(MemoryStore::new());
    let first = fleet.begin().prompt("One.").await.unwrap();
    let store = Unreliable::working(fleet.store.clone());
    store.go_down();
    fleet.replica_on(store.clone()).load("c").await.unwrap().unwrap().prompt("Two.").await.unwrap_err();
    store.come_back();
    pass(10).await;
    assert_eq!(fleet.load().await.run(), &first);
}

#[tokio::test(start_paused = true)]
async fn a_background_result_is_stored_once_the_store_is_back() {
    let store = Unreliable::working(MemoryStore::new());
    let model = ScriptedModel::new().reply(reply_of(calls(&["export"]))).text("Started.");
    let agent = Agent::builder(model).tools(registry_of([export_tool()])).store(store.clone()).build().unwrap();
    let mut conversation = agent.conversation_with_id("c");
    conversation.prompt("Export.").await.unwrap();
    store.go_down();
    pass(60).await;
    store.come_back();
    pass(2).await;
    assert_eq!(texts(agent.load("c").await.unwrap().unwrap().run().waiting_results()), ["{}"]);
}

#[tokio::test]
async fn reloading_reads_only_from_the_last_entry_that_it_knows() {
    let store = Unreliable::working(MemoryStore::new());
    let mut conversation = Fleet::on(store.clone()).begin();
    conversation.prompt("call write").await.unwrap();
    store.reads.lock().unwrap().clear();
    conversation.reload().await.unwrap().unwrap();
    let length = store.inner.read("c", 0).await.unwrap().len() as u64;
    assert_eq!(*store.reads.lock().unwrap(), [length - 1]);
}

/// Its appends never end once it has gone down.
struct Hanging(Arc<Unreliable<MemoryStore>>);

impl Store for Hanging {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        match self.0.append(conversation, position, entries).await {
            Ok(()) => Ok(()),
            Err(_) => std::future::pending().await,
        }
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        self.0.read(conversation, position).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_turn_does_not_wait_behind_a_late_write_that_hangs() {
    let (fleet, store) = (Fleet::on(MemoryStore::new()), Unreliable::working(MemoryStore::new()));
    let mut conversation = fleet.replica_on(Hanging(store.clone())).conversation();
    let cancel = CancelToken::new();
    let go_down_and_cancel = async {
        store.go_down();
        cancel.cancel();
    };
    fleet.during(conversation.prompt("call slow").cancel_on(cancel.clone()), go_down_and_cancel).await.0.unwrap_err();
    pass(1).await;

    let next_turn = conversation.prompt("Hello?").cancel_on(cancel).into_future();
    assert!(tokio::time::timeout(Duration::from_secs(2), next_turn).await.unwrap().is_err());
}
