//! Several processes on one store, for the tests of replicas, leases and listing.

use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::sync::Semaphore;
use toolwright::model::{Message, Model, ModelError, Reply, Request};
use toolwright::store::{Filter, Recorder, RunState, Store};
use toolwright::{Agent, Context, Conversation, Run, Tool};

use crate::support::*;

/// Its conversation is `c`.
#[derive(Clone)]
pub struct Fleet<S> {
    pub store: S,
    pub trace: Trace,
    /// A permit for each call of `slow` that has started, and for each that may end.
    started: Arc<Semaphore>,
    released: Arc<Semaphore>,
}

/// Calls the tools that a prompt names after `call`, numbered from 0, and otherwise says `Done.`.
pub struct Caller;

impl Model for Caller {
    fn name(&self) -> &str {
        "caller"
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        if let Some(Message::User(prompt)) = request.history().last()
            && let Some(names) = prompt.text().strip_prefix("call ")
        {
            return Ok(reply_of(calls(&names.split(' ').collect::<Vec<_>>())));
        }
        Ok(Reply::new("Done."))
    }
}

impl<S: Store + Clone> Fleet<S> {
    pub fn on(store: S) -> Self {
        Self { store, trace: Trace::default(), started: Semaphore::new(0).into(), released: Semaphore::new(0).into() }
    }

    /// Another process. Its `slow` tools run until they are [released](Self::release).
    pub fn replica(&self) -> Agent {
        self.replica_on(self.store.clone())
    }

    pub fn replica_on(&self, store: impl Store) -> Agent {
        let tools = [
            self.trace.tool("write", 0),
            self.trace.tool("read", 0).read_only(),
            self.trace.tool("pay", 0).needs_approval(),
            self.trace.tool("set", 0).idempotent().needs_approval(),
            self.slow("slow"),
            self.slow("slow_read").read_only(),
            self.slow("slow_pay").needs_approval(),
            Tool::declared("ask", "{}").external(),
        ];
        Agent::builder(Caller).tools(registry_of(tools)).pause_for_approval().store(store).build().unwrap()
    }

    fn slow(&self, name: &str) -> Tool {
        let fleet = self.clone();
        Tool::from_fn(name, move |_: Map<String, Value>, context: Context| {
            let fleet = fleet.clone();
            async move {
                fleet.trace.start(context.call());
                fleet.started.add_permits(1);
                fleet.released.acquire().await.unwrap().forget();
                Ok("slow and sure")
            }
        })
    }

    pub async fn until_a_slow_call_starts(&self) {
        self.started.acquire().await.unwrap().forget();
    }

    pub fn release(&self) {
        self.released.add_permits(1);
    }

    /// Does `meanwhile` in the middle of the first slow call of `turn`.
    pub async fn during<T: IntoFuture, M: Future>(&self, turn: T, meanwhile: M) -> (T::Output, M::Output) {
        let interlude = async {
            self.until_a_slow_call_starts().await;
            let outcome = meanwhile.await;
            self.release();
            outcome
        };
        tokio::join!(turn.into_future(), interlude)
    }

    pub fn begin(&self) -> Conversation {
        self.replica().conversation_with_id("c")
    }

    pub async fn paused_on(&self, names: &str) -> Run {
        self.begin().prompt(format!("call {names}")).await.unwrap()
    }

    pub async fn load(&self) -> Conversation {
        self.replica().load("c").await.unwrap().unwrap()
    }

    pub async fn loaded_and_approved(&self) -> Conversation {
        let mut conversation = self.load().await;
        conversation.run_mut().approve("0").unwrap();
        conversation
    }

    /// Leaves the store as a process does that dies once it has claimed the open calls.
    pub async fn die_in_the_open_calls(&self) {
        let recorder = Recorder::new(self.store.clone());
        let mut run = recorder.load("c").await.unwrap().unwrap();
        for call in run.open_calls() {
            run.start_call(call.id()).unwrap();
        }
        recorder.record(&run).await.unwrap();
    }

    /// The same for a new conversation whose first reply has these calls.
    pub async fn die_in(&self, names: &[&str]) {
        let mut run = Run::new("Go.", Default::default()).unwrap();
        run.set_ids("c", "r");
        run.request(self.replica().executor().registry()).unwrap();
        run.receive(reply_of(calls(names))).unwrap();
        Recorder::new(self.store.clone()).record(&run).await.unwrap();
        self.die_in_the_open_calls().await;
    }

    pub async fn state(&self) -> RunState {
        self.store.list(&Filter::new().conversation("c")).await.unwrap()[0].state
    }

    /// For a change that another task, or a real clock, is about to make.
    pub async fn until_state(&self, state: RunState) {
        let poll = async {
            while self.state().await != state {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(60), poll).await.unwrap();
    }
}
