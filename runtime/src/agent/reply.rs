//! Telling the application what became of the reply that background results are owed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sync::catch;

/// What became of the reply that waiting background results are owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReplyStatus {
    /// Results are waiting, and share one reply. One of the other three follows.
    Scheduled,
    /// The model replied to them.
    Completed,
    /// The reply was cancelled, dropped or failed. The results are in the history.
    Interrupted,
    /// The user spoke first, so the results went along with that prompt; or the model replied with nothing.
    Skipped,
}

pub(super) type ReplyListener = Arc<dyn Fn(&[String], ReplyStatus) + Send + Sync>;

/// A reply that was announced as scheduled. When this is dropped, the listener hears how it ended.
pub(super) struct ScheduledReply {
    listener: ReplyListener,
    result_ids: Vec<String>,
    ending: ReplyStatus,
}

impl ScheduledReply {
    pub(super) fn announce(listener: ReplyListener, result_ids: Vec<String>) -> Self {
        let scheduled = Self { listener, result_ids, ending: ReplyStatus::Interrupted };
        scheduled.tell(ReplyStatus::Scheduled);
        scheduled
    }

    pub(super) fn end(mut self, status: ReplyStatus) {
        self.ending = status;
    }

    fn tell(&self, status: ReplyStatus) {
        _ = catch(|| (self.listener)(&self.result_ids, status));
    }
}

impl Drop for ScheduledReply {
    fn drop(&mut self) {
        self.tell(self.ending);
    }
}
