//! Time-outs and retries.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::call::{ErrorKind, ToolError, ToolResult};
use crate::sync::{Raced, back_off, if_any, race};

/// How an executor retries. By default 3 more tries, waiting 100 ms and doubling up to 10 s, less up to a quarter.
///
/// Only [retryable](ToolError::retryable) errors of `read_only` and `idempotent` tools are retried. An error's
/// [`retry_after`](ToolError::retry_after) replaces the wait, unless it would outlast the call's time-out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Retry {
    retries: u32,
    first: Duration,
    longest: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self::new(3)
    }
}

impl Retry {
    /// At most this many further tries; 0 turns retries off.
    pub fn new(retries: u32) -> Self {
        Self { retries, first: Duration::from_millis(100), longest: Duration::from_secs(10) }
    }

    /// Sets the first wait, and the longest that doubling reaches.
    pub fn waits(self, first: Duration, longest: Duration) -> Self {
        Self { first, longest, ..self }
    }

    /// Runs `attempt` until it succeeds or must not be tried again, counting the tries as they start.
    pub(super) async fn run<F: Future<Output = ToolResult>>(
        &self,
        is_safe_to_repeat: impl Fn() -> bool,
        deadline: impl Fn() -> Option<Instant>,
        attempts: &AtomicU32,
        attempt: impl Fn() -> F,
    ) -> ToolResult {
        let mut retry = 0;
        let mut last_failure: Option<Box<ToolResult>> = None;
        loop {
            attempts.store(retry + 1, Ordering::Relaxed);
            let mut result = attempt().await;
            if result.attempts == 0 {
                // This try was refused, and that must not hide that an earlier one ran.
                return match last_failure {
                    Some(failure) => *failure,
                    None => result,
                };
            }
            result.attempts += retry;
            let Some(error) = result.error() else { return result };
            if !error.is_retryable() || !is_safe_to_repeat() || retry >= self.retries {
                return result;
            }
            let wait = error.retry_after().unwrap_or_else(|| back_off(self.first, self.longest, retry));
            if let Some(deadline) = deadline()
                && wait >= deadline.saturating_duration_since(Instant::now())
            {
                return result;
            }
            last_failure = Some(Box::new(result));
            Box::pin(sleep(wait)).await;
            retry += 1;
        }
    }
}

/// Ends with the time-out's error, or never.
pub(super) async fn expiry(timeout: Option<Duration>) -> ToolError {
    // Boxed, and made only when the work has not finished at its first poll.
    if_any(timeout.map(|timeout| Box::pin(sleep(timeout)))).await;
    ToolError::new(ErrorKind::Timeout, format_args!("timed out after {:?}", timeout.unwrap_or_default()))
}

pub(super) async fn within<F: Future>(timeout: Option<Duration>, work: F) -> Result<F::Output, ToolError> {
    match race(work, expiry(timeout)).await {
        Raced::Finished(output) => Ok(output),
        Raced::Interrupted(timeout) => Err(timeout),
    }
}
