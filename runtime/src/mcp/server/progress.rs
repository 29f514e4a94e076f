//! Telling a client how far its call has come.

use rmcp::RoleServer;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::service::RequestContext;
use tokio::sync::mpsc;

use crate::call::{CancelToken, Progress};
use crate::executor::CallEvent;
use crate::sync::{Raced, race, race_interruption_first};

/// How many progress reports wait for a slow client before newer ones are dropped.
const BACKLOG: usize = 256;

/// A listener for a call's events, and the reports that it makes of them.
pub(super) fn channel() -> (impl Fn(CallEvent) + Send + Sync, mpsc::Receiver<Progress>) {
    let (sender, reports) = mpsc::channel(BACKLOG);
    let listener = move |event| match event {
        CallEvent::Progressed { progress, .. } => _ = sender.try_send(progress),
        CallEvent::Updated { message, .. } => _ = sender.try_send(message.into()),
        _ => {}
    };
    (listener, reports)
}

/// Sends progress reports to the client, until the call has ended and none is waiting.
pub(super) async fn forward(
    mut reports: mpsc::Receiver<Progress>,
    token: ProgressToken,
    call_ended: &CancelToken,
    request: &RequestContext<RoleServer>,
) {
    let mut rising = RisingProgress::default();
    while let Raced::Finished(Some(progress)) = race(reports.recv(), call_ended.cancelled()).await {
        let mut report = ProgressNotificationParam::new(token.clone(), rising.advance(progress.done));
        report.total = progress.total.map(|total| total as f64);
        report.message = progress.message;
        race_interruption_first(request.peer.notify_progress(report), request.ct.cancelled()).await;
    }
}

/// MCP's progress must rise with each report, which a tool's need not.
#[derive(Default)]
struct RisingProgress {
    last: Option<f64>,
}

impl RisingProgress {
    fn advance(&mut self, done: Option<u64>) -> f64 {
        let least = match self.last {
            // Adding a little does not change a very large float.
            Some(last) => (last + 0.001).max(last.next_up()),
            None => 0.0,
        };
        let value = least.max(done.unwrap_or(0) as f64);
        self.last = Some(value);
        value
    }
}
