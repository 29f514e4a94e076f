//! Telling Temporal that a step lives and how far it has come, and hearing of a cancellation.

use std::convert::Infallible;
use std::time::Duration;

use serde::Serialize;
use temporalio_client::{UntypedWorkflow, WorkflowDescribeOptions, WorkflowExecutionStatus};
use temporalio_sdk::activities::ActivityContext;
use tokio::sync::watch;
use toolwright::{CallEvent, CancelToken, Progress};

use crate::report::shortened;

pub(crate) const INTERVAL: Duration = Duration::from_millis(500);

/// What Temporal shows of a step under way: the call that started or reported progress last.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Beat {
    call: Option<String>,
    progress: Option<Progress>,
}

pub(crate) struct Heartbeat {
    context: ActivityContext,
    beat: watch::Sender<Beat>,
    cancel: CancelToken,
}

impl Heartbeat {
    pub(crate) fn new(context: ActivityContext) -> Self {
        Self { context, beat: watch::Sender::default(), cancel: CancelToken::new() }
    }

    /// Cancelled once the workflow is.
    pub(crate) fn cancel_token(&self) -> CancelToken {
        self.cancel.clone()
    }

    pub(crate) fn note(&self, event: &CallEvent) {
        let progress = match event {
            CallEvent::Started { .. } => None,
            CallEvent::Progressed { progress, .. } => {
                let mut progress = progress.clone();
                progress.message = progress.message.as_deref().map(shortened);
                Some(progress)
            }
            _ => return,
        };
        self.beat.send_replace(Beat { call: Some(shortened(event.id())), progress });
    }

    pub(crate) async fn beat_during<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            outcome = work => outcome,
            never = self.keep_beating() => match never {},
        }
    }

    async fn keep_beating(&self) -> Infallible {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let beat = self.beat.borrow().clone();
            // It fails only in a codec of the application's, and then the step times out.
            _ = self.context.record_heartbeat(beat).await;
            if self.context.is_cancelled() && !self.cancel.is_cancelled() && self.is_workflow_cancelled().await {
                self.cancel.cancel();
            }
        }
    }

    /// An activity is also cancelled when it times out or its worker shuts down, which must not end the run.
    async fn is_workflow_cancelled(&self) -> bool {
        let Some(workflow) = self.context.workflow_handle::<UntypedWorkflow>() else { return false };
        let Ok(description) = workflow.describe(WorkflowDescribeOptions::default()).await else { return false };
        let is_requested = description.raw().workflow_extended_info.as_ref().is_some_and(|info| info.cancel_requested);
        is_requested || description.status() == WorkflowExecutionStatus::Terminated
    }
}
