//! Writes that go on after their turn, so that a result is not lost with the request that made it.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::recorder::NewChanges;
use super::{Change, Recorder, RunState, Standing, StoreError, StoreErrorKind, StoredConversation};
use crate::agent::run::Run;
use crate::call::ToolResult;

const PAUSE: Duration = Duration::from_secs(1);
const GIVE_UP_AFTER: Duration = Duration::from_secs(60 * 60);

impl Recorder {
    /// Records the final result of a background call, which may come when no turn is running.
    pub(crate) async fn record_arrival(&self, result: ToolResult) {
        let arrival = move |stored: &StoredConversation| Ok(vec![Change::Arrived(stored.as_arrival(&result))]);
        if self.amend(&arrival).await.is_ok() {
            return;
        }
        // Others may have gone on with the conversation. They want this result too, so it goes after what they wrote.
        let recorder = self.clone();
        spawn(async move {
            let write = || recorder.amend_at_the_end(&arrival);
            keep_trying(write, &[StoreErrorKind::Unavailable, StoreErrorKind::Conflict]).await;
        });
    }

    /// For a turn whose last write failed.
    pub(crate) fn record_failure_later(&self, run: Run, message: String) {
        let recorder = self.clone();
        self.end_turn_later(move |stored| recorder.failure_changes(stored, &run, &message));
    }

    pub(super) fn record_interruption_later(&self) {
        self.end_turn_later(|stored| match stored.standing.clone() {
            Some(standing) => Ok(vec![Change::Standing(Standing { state: RunState::Interrupted, ..standing })]),
            None => Ok(Vec::new()),
        });
    }

    /// Writes nothing once the run has been recorded again, or unless the store still has this turn as running.
    ///
    /// So a turn that the store never heard of is left out: its caller was told that it failed.
    fn end_turn_later(&self, changes: impl NewChanges + Send + Sync + 'static) {
        let recorder = self.clone();
        let times_asked = self.times_asked();
        spawn(async move {
            let unless_outdated = |stored: &StoredConversation| {
                let is_current = recorder.times_asked() == times_asked;
                if is_current && stored.running_writer() == Some(&*recorder.writer) {
                    changes(stored)
                } else {
                    Ok(Vec::new())
                }
            };
            keep_trying(|| recorder.amend(&unless_outdated), &[StoreErrorKind::Unavailable]).await;
        });
    }
}

/// A turn can be dropped where there is no runtime.
fn spawn(work: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(work);
    }
}

async fn keep_trying<F: Future<Output = Result<(), StoreError>>>(write: impl Fn() -> F, retry_on: &[StoreErrorKind]) {
    let started = Instant::now();
    while let Err(error) = write().await {
        if !retry_on.contains(&error.kind()) || started.elapsed() > GIVE_UP_AFTER {
            tracing::warn!(%error, "the end of a turn or of a background call could not be stored");
            return;
        }
        sleep(PAUSE).await;
    }
}
