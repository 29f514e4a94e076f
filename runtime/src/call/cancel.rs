//! A switch that stops a run or a batch from elsewhere.

use std::fmt;
use std::sync::Arc;

use crate::sync::Watched;

/// Stops the runs and batches that it was given to. Clones share one state, which never resets.
#[derive(Clone, Default)]
pub struct CancelToken(Arc<Watched<bool>>);

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels, from any thread.
    pub fn cancel(&self) {
        self.0.update(|cancelled| *cancelled = true);
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.read(|cancelled| *cancelled)
    }

    /// Waits for [`cancel`](Self::cancel).
    pub async fn cancelled(&self) {
        self.0.until(|cancelled| cancelled.then_some(())).await;
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CancelToken").field(&self.is_cancelled()).finish()
    }
}
