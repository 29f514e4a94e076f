//! Writes that go on after their turn, so that a result is not lost with the request that made it.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::recorder::Changes;
use super::{Change, Recorder, Replay, RunState, Standing, StoreErrorKind};
use crate::agent::run::Run;
use crate::call::ToolResult;

const PAUSE: Duration = Duration::from_secs(1);
const GIVE_UP_AFTER: Duration = Duration::from_secs(60 * 60);

impl Recorder {
    /// Records the final result of a background call, which may come when no turn is running.
    pub(crate) async fn record_arrival(&self, result: ToolResult) {
        let arrival = move |_: &Replay| Ok(vec![Change::Arrived(result.clone())]);
        if self.amend(&arrival).await.is_err() {
            self.keep_trying(arrival);
        }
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

    /// A turn that the store never heard of is left out, since its caller was told that it failed.
    fn end_turn_later(&self, changes: impl Changes + Send + Sync + 'static) {
        let (recorder, records_so_far) = (self.clone(), self.records());
        self.keep_trying(move |stored| {
            let is_outdated = recorder.records() != records_so_far;
            if is_outdated || stored.running_writer() != Some(&*recorder.writer) {
                return Ok(Vec::new());
            }
            changes(stored)
        });
    }

    fn keep_trying(&self, changes: impl Changes + Send + Sync + 'static) {
        let Ok(runtime) = Handle::try_current() else { return };
        let recorder = self.clone();
        runtime.spawn(async move {
            let started = Instant::now();
            while let Err(error) = recorder.amend(&changes).await {
                if error.kind() != StoreErrorKind::Unavailable || started.elapsed() > GIVE_UP_AFTER {
                    tracing::warn!(%error, "the end of a turn or of a background call could not be stored");
                    return;
                }
                sleep(PAUSE).await;
            }
        });
    }
}
