//! Telling a live run from one whose process died.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::runtime::Handle;

use super::erased::AnyStore;
use super::{Filter, Recorder, RunState, StoreError, StoreErrorKind};
use crate::sync::AbortOnDrop;

pub(crate) const DEFAULT_LEASE: Duration = Duration::from_secs(15);

/// A lease that renewals can keep up with, and that any clock can add.
///
/// The built-in stores apply this to what they write, and a recorder to whatever a user's own store says.
pub(crate) fn usable_lease(lease: Duration) -> Duration {
    lease.clamp(Duration::from_millis(100), Duration::from_secs(24 * 60 * 60))
}

/// Held for the length of a turn. If it is dropped instead of ended, the store is told that the run is interrupted.
pub(crate) struct Lease {
    /// None once the turn has ended.
    recorder: Option<Recorder>,
    _renewals: AbortOnDrop,
}

impl Lease {
    pub(crate) fn end(mut self) {
        self.recorder = None;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(recorder) = &self.recorder {
            recorder.record_interruption_later();
        }
    }
}

impl Recorder {
    /// Renews on a task of its own, since tools run on while nobody reads the turn's stream.
    pub(crate) fn hold_lease(&self, conversation: &str) -> Option<Lease> {
        let lease = usable_lease(self.store.lease()?);
        if Handle::try_current().is_err() {
            return None;
        }
        let renewals = keep_renewing(Arc::downgrade(&self.store), conversation.to_owned(), lease);
        Some(Lease { recorder: Some(self.clone()), _renewals: AbortOnDrop::spawn(renewals) })
    }

    /// Fails if the conversation was loaded in the middle of another process's turn, and that process still lives.
    pub(crate) async fn respect_lease(&self, conversation: &str) -> Result<(), StoreError> {
        if self.store.lease().is_none() {
            return Ok(());
        }
        let was_running_elsewhere = self.last_seen(|stored| stored.is_running_elsewhere(&self.writer)).await?;
        if !was_running_elsewhere {
            return Ok(());
        }
        // Only the store can tell whether that lease has run out.
        let filter = Filter::new().conversation(conversation).state(RunState::Running);
        if self.patience.wait_for(self.store.list(&filter)).await?.is_empty() {
            return Ok(());
        }
        let message = "the conversation is in the middle of a turn elsewhere; load it again once that has ended";
        Err(StoreError::new(StoreErrorKind::Conflict, message))
    }
}

/// The reference is weak so that a store closes with its last user, not when this task is next polled.
async fn keep_renewing(store: Weak<dyn AnyStore>, conversation: String, lease: Duration) {
    loop {
        tokio::time::sleep(lease / 3).await;
        let Some(store) = store.upgrade() else { return };
        // Two renewals in a row can fail before the lease runs out.
        if let Err(error) = store.renew(&conversation).await {
            tracing::warn!(conversation, %error, "the run's lease could not be renewed");
        }
    }
}
