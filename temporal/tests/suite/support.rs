//! A queue with a worker in the test's own process, on a store in memory.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, Url, WorkflowFetchHistoryOptions};
use temporalio_common::UntypedWorkflow;
use tokio::sync::Semaphore;
use toolwright::model::{Echo, Model};
use toolwright::testing::MemoryStore;
use toolwright::{Agent, AgentBuilder, Context, Registry, Run, Tool};
use toolwright_temporal::{AgentWorker, Job, Queue, RunHandle};

pub const NOTHING: [&str; 0] = [];
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Desk {
    pub client: Client,
    pub queue: Queue,
    pub store: MemoryStore,
    /// Of its one conversation, and of its queue.
    pub id: String,
    /// Each call that ran, such as `pay {"cents":60}`.
    effects: Arc<Mutex<Vec<String>>>,
    /// A permit for each call of `slow` that has started, and for each that may end.
    pub started: Arc<Semaphore>,
    pub released: Arc<Semaphore>,
}

#[derive(serde::Deserialize, toolwright::schemars::JsonSchema)]
#[schemars(crate = "toolwright::schemars")]
struct Payment {
    cents: u32,
}

impl Desk {
    pub async fn new() -> Self {
        let url = Url::parse(&std::env::var("TOOLWRIGHT_TEMPORAL").expect("scripts/check-fleet sets this")).unwrap();
        let connection = Connection::connect(ConnectionOptions::new(url).build()).await.unwrap();
        let client = Client::new(connection, ClientOptions::new("default").build()).unwrap();
        let id = format!("test-{:016x}", fastrand::u64(..));
        Self {
            queue: Queue::new(client.clone(), &id),
            client,
            store: MemoryStore::new(),
            id,
            effects: Arc::default(),
            started: Semaphore::new(0).into(),
            released: Semaphore::new(0).into(),
        }
    }

    pub fn effects(&self) -> Vec<String> {
        self.effects.lock().unwrap().clone()
    }

    /// `write` gives back its arguments, `pay` needs approval, `ask` is external, and `slow` waits to be released.
    pub fn tools(&self) -> Registry {
        let effects = self.effects.clone();
        let write = Tool::from_fn("write", move |arguments: Map<String, Value>, context: Context| {
            effects.lock().unwrap().push(format!("{} {}", context.call().name(), json!(arguments)));
            std::future::ready(Ok(arguments))
        });
        let effects = self.effects.clone();
        let pay = Tool::from_fn("pay", move |Payment { cents }, _| {
            effects.lock().unwrap().push(format!("pay {cents}"));
            std::future::ready(Ok(format!("paid {cents}")))
        });
        let (started, released) = (self.started.clone(), self.released.clone());
        let slow = Tool::from_fn("slow", move |_: Map<String, Value>, context: Context| {
            let (started, released) = (started.clone(), released.clone());
            async move {
                context.progress((1, 2));
                started.add_permits(1);
                released.acquire().await.unwrap().forget();
                Ok("slow and sure")
            }
        });
        let guarded = write.clone().with_name("publish").needs_approval();
        let tools = [write, guarded, pay.needs_approval(), Tool::declared("ask", "{}").external(), slow];
        Registry::builder().with_all(tools).build().unwrap()
    }

    pub fn builder(&self, model: impl Model) -> AgentBuilder {
        Agent::builder(model).tools(self.tools()).pause_for_approval().store(self.store.clone())
    }

    pub fn agent(&self) -> Agent {
        self.builder(Echo).build().unwrap()
    }

    /// A job whose model makes this call, and then answers with its result.
    pub fn job(&self, tool: &str, arguments: Value) -> Job {
        Job::prompt(&self.id, json!({"tool_calls": [{"id": "c1", "name": tool, "arguments": arguments}]}).to_string())
    }

    /// Runs `test` beside the usual worker.
    pub async fn with_worker<T>(&self, test: impl Future<Output = T>) -> T {
        beside(self.queue.worker(self.agent()), test).await
    }

    /// Starts a payment of 60 cents, and waits until its call `c1` is pending. It needs a worker.
    pub async fn paused(&self) -> RunHandle {
        let run = self.queue.start(self.job("pay", json!({"cents": 60}))).await.unwrap();
        assert_eq!(run.wait_for_pending().await.unwrap()[0].id, "c1");
        run
    }

    pub async fn stored(&self) -> Run {
        self.agent().load(&self.id).await.unwrap().unwrap().run().clone()
    }

    /// Whether `text` is anywhere in the run's history, in a payload or outside one.
    pub async fn history_has(&self, run: &RunHandle, text: &str) -> bool {
        let workflow = self.client.get_workflow_handle::<UntypedWorkflow>(run.workflow_id());
        let history = workflow.fetch_history(WorkflowFetchHistoryOptions::default()).to_json().await.unwrap();
        let history = String::from_utf8(history).unwrap();
        // Payloads are strings of base64.
        let mut payloads = history.split('"').filter_map(|string| BASE64_STANDARD.decode(string).ok());
        history.contains(text) || payloads.any(|payload| String::from_utf8_lossy(&payload).contains(text))
    }
}

/// Runs `test` while `worker` works, and then shuts the worker down.
pub async fn beside<T>(worker: AgentWorker, test: impl Future<Output = T>) -> T {
    let mut outcome = None;
    let test = async { outcome = Some(tokio::time::timeout(PATIENCE, test).await.expect("the test hangs")) };
    worker.run_until(test).await.unwrap();
    outcome.unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
