//! A worker's settings, and running it.

use std::fmt;
use std::future::{pending, ready};
use std::pin::pin;

use futures::FutureExt;
use serde::de::DeserializeOwned;
use temporalio_client::{Client, WorkflowHistory};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use toolwright::{Agent, Scope};

use crate::activities::Activities;
use crate::error::{Error, ErrorKind};
use crate::heartbeat;
use crate::recent::Recent;
use crate::runner::Runner;
use crate::trouble::{Retry, Trouble};
use crate::workflow::AgentWorkflow;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Takes the steps of a queue's runs, from [`Queue::worker`](crate::Queue::worker).
#[must_use = "a worker does nothing until it is run"]
pub struct AgentWorker {
    client: Client,
    queue: String,
    runner: Runner,
}

impl AgentWorker {
    pub(crate) fn new(client: Client, queue: String, agent: Agent) -> Self {
        // A run must not go on without the state or the narrowing that its key stands for.
        let refuse_keys = |key: serde_json::Value| {
            if key.is_null() {
                return ready(Ok(Scope::new())).boxed();
            }
            ready(Err(Trouble::new(Retry::Never, "the job has a key, and the worker has no `scope` for it"))).boxed()
        };
        Self { client, queue, runner: Runner { agent, build_scope: Box::new(refuse_keys), recent: Recent::new(100) } }
    }

    /// Sets how a job's [key](crate::Job::scope_key) becomes the run's state, secrets and narrowing.
    ///
    /// It is asked for each step. After an error, or 30 s, the step is tried again a few times. The error's text enters
    /// Temporal's history.
    pub fn scope<K, F>(mut self, build: impl Fn(K) -> F + Send + Sync + 'static) -> Self
    where
        K: DeserializeOwned,
        F: Future<Output = Result<Scope, BoxError>> + Send + 'static,
    {
        self.runner.build_scope = Box::new(move |key| {
            let building = serde_json::from_value(key).map(&build);
            Box::pin(async move {
                match building {
                    Ok(building) => building.await.map_err(|error| {
                        Trouble::new(Retry::AFewTimes, format!("the scope could not be built: {error}"))
                    }),
                    Err(error) => Err(Trouble::new(Retry::Never, format!("the job's key does not fit: {error}"))),
                }
            })
        });
        self
    }

    /// Sets how many conversations it keeps in memory between their steps, by default 100. Others are read whole.
    pub fn max_cached_conversations(mut self, most: usize) -> Self {
        self.runner.recent = Recent::new(most);
        self
    }

    /// Works until the process ends. The future is not `Send`, so await it in `main`.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(pending::<()>()).await
    }

    /// Works until `shutdown` is ready, and then finishes the steps that it has begun.
    pub async fn run_until(self, shutdown: impl Future) -> Result<(), Error> {
        let client = self.client.clone();
        let mut options = WorkerOptions::new(&self.queue).max_heartbeat_throttle_interval(heartbeat::INTERVAL).build();
        self.register(&mut options)?;
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(Error::temporal)?;
        let mut worker = Worker::new(&runtime, client, options).map_err(Error::temporal)?;

        let begin_shutdown = worker.shutdown_handle();
        let mut working = pin!(worker.run());
        tokio::select! {
            outcome = &mut working => return outcome.map_err(Error::temporal),
            _ = shutdown => begin_shutdown(),
        }
        working.await.map_err(Error::temporal)
    }

    /// Adds its workflow and activities to a worker of your own, to tune that or to give it other work too.
    pub fn register(self, options: &mut WorkerOptions) -> Result<(), Error> {
        options.register_workflow::<AgentWorkflow>().map_err(Error::temporal)?;
        options.register_activities(Activities(self.runner));
        Ok(())
    }
}

/// Checks that this release can take over a workflow with this history. It needs no store, and runs no step.
pub async fn replay(history: WorkflowHistory) -> Result<(), Error> {
    let options = WorkflowReplayerOptions::new().register_workflow::<AgentWorkflow>().map_err(Error::temporal)?;
    let replayer = WorkflowReplayer::new(options.build()).map_err(Error::temporal)?;
    match replayer.replay_workflow(history).await {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::new(ErrorKind::Failed, format!("the history does not replay: {error}"))),
    }
}

impl fmt::Debug for AgentWorker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentWorker").field("queue", &self.queue).finish_non_exhaustive()
    }
}
