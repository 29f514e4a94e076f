//! Reaching a run from outside.

use std::fmt;
use std::time::Duration;

use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError, WorkflowUpdateError,
};
use temporalio_client::{
    Client, NamespacedClient, QueryRejectCondition, WorkflowCancelOptions, WorkflowExecuteUpdateOptions,
    WorkflowExecutionInfo, WorkflowExecutionStatus, WorkflowGetResultOptions, WorkflowHandle, WorkflowQueryOptions,
};
use toolwright::model::Usage;
use toolwright::{Stop, ToolError, ToolOutput};

use crate::decision::{Decision, Verdict};
use crate::error::{Error, ErrorKind};
use crate::report::{Outcome, Pending};
use crate::workflow::AgentWorkflow;

/// A run on Temporal, from [`Queue::start`](crate::Queue::start) or [`Queue::handle`](crate::Queue::handle).
///
/// Each decision returns once it is in the store, and is final. Dropping this does nothing to the run.
#[derive(Clone)]
pub struct RunHandle {
    client: Client,
    conversation: String,
    /// Temporal's id of the workflow's first execution. None for whichever run is the latest.
    first_execution: Option<String>,
}

pub(crate) fn workflow_id(conversation: &str) -> String {
    format!("toolwright:{conversation}")
}

impl RunHandle {
    pub(crate) fn new(client: &Client, conversation: &str, first_execution: Option<&str>) -> Self {
        Self {
            client: client.clone(),
            conversation: conversation.to_owned(),
            first_execution: first_execution.map(str::to_owned),
        }
    }

    /// Its id in Temporal's own tools.
    pub fn workflow_id(&self) -> String {
        workflow_id(&self.conversation)
    }

    /// The calls that wait for a decision now: the first 32, if there are more.
    pub async fn pending(&self) -> Result<Vec<Pending>, Error> {
        Ok(self.pending_unless_ended().await?.unwrap_or_default())
    }

    /// Waits until calls are pending, and gives them; or until the run has ended, and gives none.
    pub async fn wait_for_pending(&self) -> Result<Vec<Pending>, Error> {
        let mut pause = Duration::from_millis(50);
        while let Some(pending) = self.pending_unless_ended().await? {
            if !pending.is_empty() {
                return Ok(pending);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
        Ok(Vec::new())
    }

    /// As [`Run::approve`](toolwright::Run::approve).
    pub async fn approve(&self, call: &str) -> Result<(), Error> {
        self.decide(call, Verdict::Approve).await
    }

    /// As [`Run::approve_edited`](toolwright::Run::approve_edited).
    pub async fn approve_edited(&self, call: &str, arguments: impl Into<String>) -> Result<(), Error> {
        self.decide(call, Verdict::ApproveEdited(arguments.into())).await
    }

    /// As [`Run::deny`](toolwright::Run::deny).
    pub async fn deny(&self, call: &str, reason: &str) -> Result<(), Error> {
        self.decide(call, Verdict::Deny(reason.to_owned())).await
    }

    /// As [`Run::answer_call`](toolwright::Run::answer_call). The result enters Temporal's history as it is.
    pub async fn answer_call(&self, call: &str, outcome: Result<ToolOutput, ToolError>) -> Result<(), Error> {
        self.decide(call, Verdict::Answer(outcome)).await
    }

    /// Asks the run to stop, with a valid history. Its [outcome](Self::outcome) says when it has.
    pub async fn cancel(&self) -> Result<(), Error> {
        match self.execution(None).cancel(WorkflowCancelOptions::default()).await {
            Ok(()) => Ok(()),
            Err(WorkflowInteractionError::NotFound(_)) => Err(self.not_found()),
            Err(error) => Err(Error::temporal(error)),
        }
    }

    /// Waits for the run's end.
    pub async fn outcome(&self) -> Result<Outcome, Error> {
        match self.execution(self.first_execution.clone()).get_result(WorkflowGetResultOptions::default()).await {
            Ok(outcome) => Ok(outcome),
            Err(WorkflowGetResultError::Cancelled { details }) => {
                let never_began = Outcome { stop: Stop::Cancelled, answer: None, usage: Usage::default() };
                Ok(details.deserialize().unwrap_or(never_began))
            }
            Err(WorkflowGetResultError::Failed(error)) => {
                Err(Error::new(ErrorKind::Failed, error.failure().message.clone()))
            }
            Err(WorkflowGetResultError::Terminated { .. } | WorkflowGetResultError::TimedOut) => {
                Err(Error::new(ErrorKind::Failed, "the run's workflow was terminated, or timed out"))
            }
            Err(WorkflowGetResultError::NotFound(_)) => Err(self.not_found()),
            Err(error) => Err(Error::temporal(error)),
        }
    }

    async fn pending_unless_ended(&self) -> Result<Option<Vec<Pending>>, Error> {
        loop {
            let options = WorkflowQueryOptions::builder().reject_condition(QueryRejectCondition::NotOpen).build();
            return match self.execution(None).query(AgentWorkflow::pending, (), options).await {
                Ok(latest) if self.first_execution.as_ref().is_some_and(|own| *own != latest.workflow) => Ok(None),
                Ok(own) => Ok(Some(own.calls)),
                Err(WorkflowQueryError::Rejected { status: Some(WorkflowExecutionStatus::ContinuedAsNew) }) => continue,
                Err(WorkflowQueryError::Rejected { .. }) => Ok(None),
                Err(WorkflowQueryError::NotFound(_)) => Err(self.not_found()),
                Err(error) => Err(Error::temporal(error)),
            };
        }
    }

    async fn decide(&self, call: &str, verdict: Verdict) -> Result<(), Error> {
        let decision = Decision { workflow: self.first_execution.clone(), call: call.to_owned(), verdict };
        decision.check_size().map_err(|refusal| Error::new(ErrorKind::Rejected, refusal))?;
        let options = WorkflowExecuteUpdateOptions::default();
        match self.execution(None).execute_update(AgentWorkflow::decide, decision, options).await {
            Ok(()) => Ok(()),
            Err(WorkflowUpdateError::Failed(failure)) => Err(Error::new(ErrorKind::Rejected, failure.message)),
            Err(WorkflowUpdateError::NotFound(_)) => Err(self.not_found()),
            Err(error) => Err(Error::temporal(error)),
        }
    }

    /// With no id, the execution that the workflow has last continued as.
    fn execution(&self, id: Option<String>) -> WorkflowHandle<Client, AgentWorkflow> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.client.namespace())
            .workflow_id(self.workflow_id())
            .maybe_run_id(id)
            .maybe_first_execution_run_id(self.first_execution.clone())
            .build();
        WorkflowHandle::new(self.client.clone(), info)
    }

    fn not_found(&self) -> Error {
        Error::new(ErrorKind::NotFound, format!("conversation {:?} has no such run under way", self.conversation))
    }
}

impl fmt::Debug for RunHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunHandle").field("conversation", &self.conversation).finish_non_exhaustive()
    }
}
