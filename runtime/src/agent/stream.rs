//! A run seen as events.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};

use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize};

use super::{AgentError, Run, Step};
use crate::executor::CallEvent;
use crate::model::Delta;
use crate::sync::{BoxFuture, lock};

/// How many events may wait before progress reports and updates are dropped. Nothing else ever is.
const BACKLOG: usize = 1_024;

/// Something that happened in a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunEvent {
    /// A piece of the model's reply: text, reasoning or arguments.
    Delta(Delta),
    /// A call started, progressed, sent an update or ended.
    Call(CallEvent),
    /// A reply and all its results are in.
    StepEnded(Step),
}

impl RunEvent {
    fn is_chatter(&self) -> bool {
        matches!(self, Self::Call(CallEvent::Progressed { .. } | CallEvent::Updated { .. }))
    }
}

#[derive(Default)]
struct Queue {
    events: VecDeque<RunEvent>,
    waker: Option<Waker>,
}

/// The sending end, which background calls may keep after the stream is gone.
#[derive(Clone)]
pub(super) struct Outlet {
    queue: Weak<Mutex<Queue>>,
    /// Whether the model is asked to stream.
    pub(super) wants_deltas: bool,
}

impl Outlet {
    pub(super) fn send(&self, event: RunEvent) {
        let Some(queue) = self.queue.upgrade() else { return };
        let mut queue = lock(&queue);
        if !event.is_chatter() || queue.events.len() < BACKLOG {
            queue.events.push_back(event);
        }
        let waker = queue.waker.take();
        drop(queue);
        waker.into_iter().for_each(Waker::wake);
    }
}

/// The events of a run, from [`Turn::stream`](super::Turn::stream). It is also a `futures` `Stream`.
///
/// The run goes forward as the events are read; tools that have started do not wait for the reader. Dropping the
/// stream cancels the run, and no call of a half-read reply runs.
#[must_use = "a stream does nothing until it is read"]
pub struct RunStream<'c> {
    queue: Arc<Mutex<Queue>>,
    state: State<'c>,
}

enum State<'c> {
    Running(BoxFuture<'c, Result<Run, AgentError>>),
    Ended(Box<Result<Run, AgentError>>),
}

impl<'c> RunStream<'c> {
    pub(super) fn new(
        wants_deltas: bool,
        start: impl FnOnce(Outlet) -> BoxFuture<'c, Result<Run, AgentError>>,
    ) -> Self {
        let queue = Arc::default();
        Self { state: State::Running(start(Outlet { queue: Arc::downgrade(&queue), wants_deltas })), queue }
    }

    /// The next event; `None` once the run has stopped or failed.
    pub async fn next(&mut self) -> Option<RunEvent> {
        StreamExt::next(self).await
    }

    /// Skips any events that are left, and gives the outcome.
    pub async fn finish(self) -> Result<Run, AgentError> {
        drop(self.queue);
        match self.state {
            State::Running(run) => run.await,
            State::Ended(outcome) => *outcome,
        }
    }
}

impl Stream for RunStream<'_> {
    type Item = RunEvent;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<RunEvent>> {
        // The run is polled even while progress reports wait, so that a chatty tool cannot hold back its own time-out.
        let is_backed_up = lock(&self.queue).events.front().is_some_and(|event| !event.is_chatter());
        if !is_backed_up
            && let State::Running(run) = &mut self.state
            && let Poll::Ready(outcome) = run.as_mut().poll(context)
        {
            self.state = State::Ended(Box::new(outcome));
            // Cuts off the background calls, which would otherwise keep the stream from ending.
            let last_events = std::mem::take(&mut *lock(&self.queue));
            self.queue = Arc::new(Mutex::new(last_events));
        }
        let mut queue = lock(&self.queue);
        match queue.events.pop_front() {
            None if matches!(self.state, State::Running(_)) => {
                queue.waker = Some(context.waker().clone());
                Poll::Pending
            }
            event => Poll::Ready(event),
        }
    }
}

impl fmt::Debug for RunStream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunStream").finish_non_exhaustive()
    }
}
