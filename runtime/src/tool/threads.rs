//! A tool's share of the blocking pool, so that its hung calls and costly checks cannot take every thread.

use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::call::ToolError;
use crate::sync::{Raced, race_interruption_first};

/// An eighth of tokio's pool.
pub(super) const DEFAULT_MAX_THREADS: usize = 64;
/// A check only computes, so more at once would end no sooner.
const MAX_CHECKS: usize = 4;

/// Clones are the same share.
#[derive(Clone)]
pub(crate) struct Threads {
    for_calls: Arc<Semaphore>,
    for_checks: Arc<Semaphore>,
}

impl Threads {
    pub(super) fn new(most: usize) -> Self {
        let for_calls = Semaphore::new(most.clamp(1, Semaphore::MAX_PERMITS));
        Self { for_calls: Arc::new(for_calls), for_checks: Arc::new(Semaphore::new(MAX_CHECKS)) }
    }

    /// Waits for leave to run a call on a thread, which lasts until the permit is dropped.
    pub(crate) async fn for_a_call(&self) -> Result<OwnedSemaphorePermit, ToolError> {
        self.for_calls.clone().acquire_owned().await.map_err(ToolError::internal)
    }

    pub(crate) fn for_a_call_if_free(&self) -> Option<OwnedSemaphorePermit> {
        self.for_calls.clone().try_acquire_owned().ok()
    }

    /// Does a costly check on the blocking pool, or here if there is no runtime.
    pub(super) async fn aside<T: Send + 'static>(
        &self,
        check: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ToolError> {
        let Ok(runtime) = Handle::try_current() else { return Ok(check()) };
        let (mut sender, receiver) = oneshot::channel();
        let for_checks = self.for_checks.clone();
        // On a task of its own, since a caller that is slow to poll would sit on a permit.
        runtime.spawn(async move {
            if let Raced::Finished(permit) = race_interruption_first(for_checks.acquire_owned(), sender.closed()).await
            {
                tokio::task::spawn_blocking(move || {
                    _ = sender.send(check());
                    drop(permit);
                });
            }
        });
        receiver.await.map_err(|_| ToolError::internal("its check did not finish"))
    }
}
