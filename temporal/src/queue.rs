//! A task queue, on which runs are started and workers work.

use std::time::Duration;

use serde::Serialize;
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::tonic::Code;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, Url, WorkflowStartOptions};
use toolwright::Agent;

use crate::error::{Error, ErrorKind};
use crate::handle::{RunHandle, workflow_id};
use crate::job::{Job, Target};
use crate::report::LARGEST_PAYLOAD;
use crate::worker::AgentWorker;
use crate::workflow::{AgentWorkflow, Assignment, VERSION};

/// A Temporal task queue for one agent: all its workers have that agent, and one store between them.
#[derive(Clone, Debug)]
pub struct Queue {
    client: Client,
    name: String,
    heartbeat_timeout: Duration,
}

impl Queue {
    /// Connects to the namespace `default` of a server without TLS, such as `http://localhost:7233`.
    pub async fn connect(url: &str, name: impl Into<String>) -> Result<Self, Error> {
        let url = Url::parse(url).map_err(|error| Error::temporal(format_args!("its URL is wrong: {error}")))?;
        let connection = Connection::connect(ConnectionOptions::new(url).build()).await.map_err(Error::temporal)?;
        let client = Client::new(connection, ClientOptions::new("default").build()).map_err(Error::temporal)?;
        Ok(Self::new(client, name))
    }

    /// Uses a client of your own: for TLS, an API key, another namespace or a payload codec.
    pub fn new(client: Client, name: impl Into<String>) -> Self {
        Self { client, name: name.into(), heartbeat_timeout: Duration::from_secs(15) }
    }

    /// Sets how long a worker may be silent before its step goes to another: at least 2 s, by default 15 s.
    ///
    /// It holds for the runs that are started from here. The store's lease must run out as well.
    #[must_use]
    pub fn with_heartbeat_timeout(self, timeout: Duration) -> Self {
        Self { heartbeat_timeout: timeout.clamp(Duration::from_secs(2), Duration::from_secs(24 * 60 * 60)), ..self }
    }

    /// A worker for this queue. The agent needs a [store](toolwright::AgentBuilder::store).
    pub fn worker(&self, agent: Agent) -> AgentWorker {
        AgentWorker::new(self.client.clone(), self.name.clone(), agent)
    }

    /// Starts a run. A conversation has one at a time.
    pub async fn start(&self, job: Job<impl Serialize>) -> Result<RunHandle, Error> {
        let Job { conversation, opening, key } = job;
        let key = serde_json::to_value(key)
            .map_err(|error| Error::new(ErrorKind::Rejected, format!("the job's key is not JSON: {error}")))?;
        let assignment = Assignment {
            version: VERSION,
            target: Target { conversation: conversation.clone(), run: None, key },
            opening: Some(opening),
            pending: Vec::new(),
            heartbeat_timeout: self.heartbeat_timeout,
        };
        check_payload(&assignment).map_err(|why| Error::new(ErrorKind::Rejected, why))?;

        let options = WorkflowStartOptions::new(&self.name, workflow_id(&conversation)).build();
        match self.client.start_workflow(AgentWorkflow::run, assignment, options).await {
            Ok(started) => Ok(RunHandle::new(&self.client, &conversation, started.run_id())),
            Err(WorkflowStartError::AlreadyStarted { .. }) => {
                let message = format!("conversation {conversation:?} has a run already; wait for it, or cancel it");
                Err(Error::new(ErrorKind::AlreadyRunning, message))
            }
            Err(WorkflowStartError::Rpc(status)) if status.code() == Code::InvalidArgument => {
                Err(Error::new(ErrorKind::Rejected, format!("Temporal refuses the job: {}", status.message())))
            }
            Err(error) => Err(Error::temporal(error)),
        }
    }

    /// The latest run of a conversation, wherever it was started.
    pub fn handle(&self, conversation: &str) -> RunHandle {
        RunHandle::new(&self.client, conversation, None)
    }
}

/// A workflow whose input no worker can take would never end.
fn check_payload(assignment: &Assignment) -> Result<(), String> {
    let json = serde_json::to_vec(assignment).map_err(|error| format!("the job is not JSON: {error}"))?;
    if json.len() > LARGEST_PAYLOAD {
        return Err(format!("the job is larger than {LARGEST_PAYLOAD} bytes; attach large files by URL"));
    }
    serde_json::from_slice::<Assignment>(&json).map_err(|error| format!("no worker could read the job: {error}"))?;
    Ok(())
}
