//! Running a tool on a task or thread of its own, and deciding when to stop waiting for it.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::{Instrument, Span};

use super::duplicates::Ticket;
use super::jobs::Job;
use super::{Retry, limits};
use crate::call::{ErrorKind, ToolCall, ToolError, ToolOutput, ToolResult};
use crate::sync::{park_on, unless};

/// How long a tool that was told to stop may take to do so, before its outcome is called unknown.
const GRACE: Duration = Duration::from_millis(100);

pub(super) struct Supervision {
    pub(super) ticket: Arc<Ticket>,
    pub(super) replaced: Vec<Arc<Job>>,
    /// The call as history keeps it.
    pub(super) shown: ToolCall,
    pub(super) retry: Retry,
    /// The time-out that bounds the waits between retries.
    pub(super) timeout: Option<Duration>,
}

impl Supervision {
    /// The call's last result.
    pub(super) async fn run(self) -> ToolResult {
        let (job, started, attempts) = (&self.ticket.0, Instant::now(), AtomicU32::new(0));
        let attempt = || async {
            let mut result = ToolResult::of(self.shown.clone(), attempt(self.ticket.clone()).await);
            result.attempts = 1;
            result
        };
        let work = async {
            self.outlast_replaced().await;
            self.retry.run(&job.tool, || started.checked_add(self.timeout?), &attempts, attempt).await
        };
        let mut result = unless(work, watch(job)).await.unwrap_or_else(|stop| {
            let mut result = ToolResult::of(self.shown.clone(), Err(job.context.interrupted(stop)));
            result.attempts = attempts.load(Ordering::Relaxed);
            result
        });
        result.latency = started.elapsed();
        result.with_updates(job.context.end())
    }

    async fn outlast_replaced(&self) {
        let Some(table) = self.ticket.0.owner.upgrade().filter(|_| !self.replaced.is_empty()) else { return };
        let is_replaced = |job: &Arc<Job>| self.replaced.iter().any(|other| Arc::ptr_eq(job, other));
        table.until(|contents| (!contents.running.iter().any(is_replaced)).then_some(())).await;
    }
}

/// Ends, with the reason, once the tool should have stopped and has not.
async fn watch(job: &Job) -> ToolError {
    let own_timeout = async {
        job.context.stop(limits::expiry(job.tool.timeout()).await);
    };
    _ = unless(job.context.interruptible(), unless(own_timeout, job.overdue.cancelled())).await;
    sleep(GRACE).await;
    job.context.stopped().await
}

async fn attempt(ticket: Arc<Ticket>) -> Result<ToolOutput, ToolError> {
    let (is_blocking, span) = (ticket.0.tool.attributes().blocking, Span::current());
    let work = work(ticket).instrument(span);
    let task = if is_blocking { tokio::task::spawn_blocking(|| park_on(work)) } else { tokio::spawn(work) };
    task.await.unwrap_or_else(|error| Err(ToolError::internal(error)))
}

async fn work(ticket: Arc<Ticket>) -> Result<ToolOutput, ToolError> {
    let (job, context) = (&ticket.0, &ticket.0.context);
    // A method begins once it has its lock.
    if job.tool.attributes().locking == crate::tool::Locking::None {
        context.begin()?;
    }
    let mut run = pin!(job.tool.run(context));
    let outcome = loop {
        if let Ok(outcome) = unless(run.as_mut(), unless(context.interruptible(), job.killed.cancelled())).await {
            break outcome;
        }
        // One more poll lets the tool see the cancellation, and then return or enter a critical stretch.
        match unless(run.as_mut(), async {}).await {
            Ok(outcome) => break outcome,
            Err(()) if context.is_critical() && !job.killed.is_cancelled() => {}
            Err(()) => return Err(context.interrupted(context.stopped().await)),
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
