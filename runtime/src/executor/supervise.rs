//! Running a tool on a task or thread of its own, and deciding when to stop waiting for it.

use std::future::ready;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::{Instrument, Span};

use super::duplicates::Registration;
use super::jobs::Job;
use super::{Retry, limits};
use crate::call::{ErrorKind, ToolCall, ToolError, ToolOutput, ToolResult};
use crate::sync::{Raced, park_on, race};
use crate::tool::Locking;

/// How long a tool that was told to stop may take to do so, before its outcome is called unknown.
pub(super) const GRACE: Duration = Duration::from_millis(100);

pub(super) struct Supervision {
    pub(super) registration: Arc<Registration>,
    pub(super) replaced: Vec<Arc<Job>>,
    pub(super) for_history: ToolCall,
    pub(super) retry: Retry,
    /// The time-out that bounds the waits between retries.
    pub(super) timeout: Option<Duration>,
}

impl Supervision {
    /// The call's last result.
    pub(super) async fn run(self) -> ToolResult {
        let job = &self.registration.0;
        let started = Instant::now();
        let attempts = AtomicU32::new(0);
        let attempt = || async {
            ToolResult::of(self.for_history.clone(), spawn_attempt(self.registration.clone()).await).tried_once()
        };
        let work = async {
            self.outlast_replaced().await;
            self.retry.run(&job.tool, || started.checked_add(self.timeout?), &attempts, attempt).await
        };
        let mut result = match race(work, give_up_on(job)).await {
            Raced::Finished(result) => result,
            Raced::Interrupted(reason) => {
                let mut result = ToolResult::of(self.for_history.clone(), Err(job.context.interrupted(reason)));
                result.attempts = attempts.load(Ordering::Relaxed);
                result
            }
        };
        result.latency = started.elapsed();
        job.context.end();
        result
    }

    async fn outlast_replaced(&self) {
        if self.replaced.is_empty() {
            return;
        }
        let Some(table) = self.registration.0.owner.upgrade() else { return };
        let is_replaced = |job: &Arc<Job>| self.replaced.iter().any(|other| Arc::ptr_eq(job, other));
        table.until(|contents| (!contents.running.iter().any(is_replaced)).then_some(())).await;
    }
}

/// Ends, with the reason, once the tool should have stopped and has not.
async fn give_up_on(job: &Job) -> ToolError {
    let own_timeout = async { job.context.stop(limits::expiry(job.tool.timeout()).await) };
    let time_is_up = race(own_timeout, job.overdue.cancelled());
    race(job.context.interruptible(), time_is_up).await;
    sleep(GRACE).await;
    job.context.stopped().await
}

async fn spawn_attempt(registration: Arc<Registration>) -> Result<ToolOutput, ToolError> {
    let is_blocking = registration.0.tool.is_blocking();
    let work = attempt(registration).instrument(Span::current());
    let task = if is_blocking { tokio::task::spawn_blocking(|| park_on(work)) } else { tokio::spawn(work) };
    task.await.unwrap_or_else(|error| Err(ToolError::internal(error)))
}

async fn attempt(registration: Arc<Registration>) -> Result<ToolOutput, ToolError> {
    let Job { tool, context, .. } = &*registration.0;
    // A method begins once it has its lock.
    if tool.attributes().locking == Locking::None {
        context.begin()?;
    }
    let mut running = pin!(tool.run(context));
    let outcome = loop {
        let reason = match race(running.as_mut(), context.interruptible()).await {
            Raced::Finished(outcome) => break outcome,
            Raced::Interrupted(reason) => reason,
        };
        // One more poll lets the tool see the cancellation, and then return or become uninterruptible.
        if let Raced::Finished(outcome) = race(running.as_mut(), ready(())).await {
            break outcome;
        }
        if !context.is_critical() {
            return Err(context.interrupted(reason));
        }
    };
    match (outcome, context.stop_reason()) {
        // A tool that gives up when told to does not know that the reason was its time-out.
        (Err(error), Some(stop)) if error.kind() == ErrorKind::Cancelled && stop.kind() == ErrorKind::Timeout => {
            Err(stop)
        }
        (outcome, _) => outcome,
    }
}
