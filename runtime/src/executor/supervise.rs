//! Watching over a call's tries, and deciding when to stop waiting for it.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::attempt::{Attempt, Route};
use super::duplicates::Registration;
use super::jobs::Job;
use super::{Nest, Retry, limits};
use crate::call::{ToolCall, ToolError, ToolResult};
use crate::sync::{Raced, race};

/// How long a tool that was told to stop may take to do so, before its outcome is called unknown.
pub(super) const GRACE: Duration = Duration::from_millis(100);

pub(super) struct Supervision {
    pub(super) registration: Arc<Registration>,
    pub(super) replaced: Vec<Arc<Job>>,
    pub(super) for_history: ToolCall,
    pub(super) route: Route,
    pub(super) retry: Retry,
    /// The time-out that bounds the waits for a rate limit and between retries.
    pub(super) timeout: Option<Duration>,
}

impl Supervision {
    /// The call's last result.
    pub(super) async fn run(self) -> ToolResult {
        let job = &self.registration.0;
        let started = Instant::now();
        let attempts = AtomicU32::new(0);
        let deadline = || started.checked_add(self.timeout?);
        let nest = Nest::of(job.context.scope());
        let is_safe_to_repeat = || job.tool.is_safe_to_repeat() && nest.is_none_or(|nest| nest.allows_retry());
        let attempt = || async {
            Attempt::make(self.registration.clone(), self.route, deadline()).await.into_result(self.for_history.clone())
        };
        let work = pin!(async {
            self.outlast_replaced().await;
            self.retry.run(is_safe_to_repeat, deadline, &attempts, attempt).await
        });
        let mut result = match race(work, pin!(give_up_on(job))).await {
            Raced::Finished(result) => result,
            Raced::Interrupted(reason) => {
                let mut result = ToolResult::of(self.for_history.clone(), Err(job.context.interrupted(reason)));
                result.attempts = attempts.load(Ordering::Relaxed);
                result
            }
        };
        result.latency = started.elapsed();
        job.context.end();
        match nest {
            Some(nest) => nest.conclude(result, &job.context),
            None => result,
        }
    }

    async fn outlast_replaced(&self) {
        if self.replaced.is_empty() {
            return;
        }
        let Some(table) = self.registration.0.owner.upgrade() else { return };
        for replaced in &self.replaced {
            table.until_true(|contents| !contents.running.contains_key(&replaced.number)).await;
        }
    }
}

/// Ends, with the reason, once the tool should have stopped and has not.
async fn give_up_on(job: &Job) -> ToolError {
    let own_timeout = pin!(async { job.context.stop(limits::expiry(job.tool.timeout()).await) });
    let time_is_up = race(own_timeout, job.overdue.cancelled());
    race(job.context.interruptible(), time_is_up).await;
    sleep(GRACE).await;
    job.context.stopped().await
}
