//! A script on its thread, as its call sees it.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::engine::{self, Setup};
use super::limits::ScriptLimits;
use super::messages::{Failure, Go, Report, ScriptState, Value};
use super::printed::Printed;
use super::threads::ThreadPlace;
use crate::call::{CancelToken, ToolError};
use crate::sync::lock;

/// How long past its deadline a script may take to notice it, before it is left behind.
const GRACE: Duration = Duration::from_millis(250);
/// For the engine's own frames, which lie around and beyond the stack that it counts.
const SPARE_STACK_BYTES: usize = 1 << 20;

/// Dropping it ends the script.
pub(super) struct Script {
    go: Sender<Go>,
    reports: Arc<Mutex<Receiver<Report>>>,
    stop: CancelToken,
    place: Arc<ThreadPlace>,
    time_left: Duration,
}

impl Script {
    /// Returns once the engine is ready, so that the script is not charged for that.
    pub(super) async fn start(
        code: String,
        seed: u32,
        limits: ScriptLimits,
        printed: Printed,
        place: ThreadPlace,
    ) -> Result<Self, ToolError> {
        let (go, go_receiver) = mpsc::channel();
        let (report_sender, reports) = mpsc::channel();
        let stop = CancelToken::new();
        let place = Arc::new(place);
        let setup = Setup { code, seed, limits, printed, stop: stop.clone(), go: go_receiver, reports: report_sender };
        let held = place.clone();
        let work = move || {
            engine::run(&setup);
            drop(held);
        };
        // Not on the blocking pool: the stack's size must be known, and a runtime must not wait for a runaway to end.
        let thread =
            std::thread::Builder::new().name("script".into()).stack_size(limits.stack_bytes + SPARE_STACK_BYTES);
        thread.spawn(work).map_err(ToolError::internal)?;

        let script = Self { go, reports: Arc::new(Mutex::new(reports)), stop, place, time_left: limits.time };
        match script.next_report(Duration::MAX).await?.state {
            ScriptState::Failed(failure) => Err(failure.into_error(&limits)),
            _ => Ok(script),
        }
    }

    /// Gives it the answers to its last calls, and lets it run until it needs more or ends.
    pub(super) async fn run_on(&mut self, answers: Vec<Result<Value, ToolError>>) -> Result<ScriptState, ToolError> {
        let started = Instant::now();
        _ = self.go.send(Go { answers, deadline: started.checked_add(self.time_left) });
        let report = self.next_report(self.time_left.saturating_add(GRACE)).await?;
        self.time_left = self.time_left.saturating_sub(report.stopped_at.saturating_duration_since(started));
        Ok(report.state)
    }

    /// It waits on a thread, and so by the real clock, which is the script's even where tokio's is paused.
    async fn next_report(&self, patience: Duration) -> Result<Report, ToolError> {
        let (reports, place) = (self.reports.clone(), self.place.clone());
        let wait = move || match lock(&reports).recv_timeout(patience) {
            Ok(report) => Ok(report),
            Err(RecvTimeoutError::Timeout) => {
                place.mark_as_runaway();
                Ok(Report::now(ScriptState::Failed(Failure::Time)))
            }
            Err(RecvTimeoutError::Disconnected) => Err(ToolError::internal("the script's thread ended")),
        };
        tokio::task::spawn_blocking(wait).await.map_err(ToolError::internal)?
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
