//! What listeners hear of calls.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use super::{Executor, Terms};
use crate::call::{ErrorKind, Progress, ToolCall, ToolError, ToolResult};

/// How many events a listener may fall behind before it misses the oldest.
const BACKLOG: usize = 1_024;

/// Something that happened to a call. Each call starts once and ends once, refused calls too.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallEvent {
    /// The call has passed its gates, or is about to end because it did not.
    #[non_exhaustive]
    Started {
        /// The call.
        call: ToolCall,
    },
    /// The tool reported progress.
    #[non_exhaustive]
    Progressed {
        /// The call's id.
        id: String,
        /// How far it has come.
        progress: Progress,
    },
    /// The tool sent an update.
    #[non_exhaustive]
    Updated {
        /// The call's id.
        id: String,
        /// What it said.
        message: String,
    },
    /// The call is over. For a background call this comes with its final result.
    #[non_exhaustive]
    Ended {
        /// The call's id.
        id: String,
        /// How it ended.
        status: CallStatus,
        /// The result.
        result: ToolResult,
    },
}

impl CallEvent {
    /// The id of the call that the event is about.
    pub fn id(&self) -> &str {
        match self {
            Self::Started { call } => call.id(),
            Self::Progressed { id, .. } | Self::Updated { id, .. } | Self::Ended { id, .. } => id,
        }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallStatus {
    /// With a value.
    Done,
    /// With any error but a cancellation.
    Error,
    /// It was cancelled.
    Cancelled,
}

/// A listener, from [`Executor::events`]. One that falls 1,024 events behind misses the oldest; no tool waits for it.
#[derive(Debug)]
pub struct Events {
    receiver: broadcast::Receiver<CallEvent>,
    missed: u64,
}

impl Events {
    /// The next event; `None` once the executor and all its calls are gone.
    pub async fn next(&mut self) -> Option<CallEvent> {
        loop {
            match self.receiver.recv().await {
                Err(broadcast::error::RecvError::Lagged(missed)) => self.missed += missed,
                event => return event.ok(),
            }
        }
    }

    /// How many events it has missed by falling behind.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}

/// A caller's own listener. It must be quick, since tools call it.
pub(crate) type Sink = Arc<dyn Fn(CallEvent) + Send + Sync>;

/// Made when the first listener comes.
#[derive(Clone, Default)]
pub(super) struct Channel(Arc<OnceLock<broadcast::Sender<CallEvent>>>);

impl Channel {
    pub(super) fn subscribe(&self) -> Events {
        Events { receiver: self.0.get_or_init(|| broadcast::Sender::new(BACKLOG)).subscribe(), missed: 0 }
    }
}

#[derive(Clone)]
pub(super) struct Emitter {
    channel: Channel,
    sink: Option<Sink>,
}

impl Emitter {
    pub(super) fn new(executor: &Executor, terms: &Terms<'_>) -> Self {
        Self { channel: executor.config.events.clone(), sink: terms.sink.clone() }
    }

    pub(super) fn emit(&self, event: CallEvent) {
        if let Some(sink) = &self.sink {
            sink(event.clone());
        }
        if let Some(sender) = self.channel.0.get() {
            _ = sender.send(event);
        }
    }
}

/// Emits a call's end exactly once, even if the call is dropped.
pub(super) struct Ending(Option<(Emitter, ToolCall)>);

impl Ending {
    #[inline]
    pub(super) fn start(executor: &Executor, terms: &Terms<'_>, call: &ToolCall) -> Self {
        let is_heard = terms.sink.is_some() || executor.config.events.0.get().is_some();
        Self(is_heard.then(|| {
            let emitter = Emitter::new(executor, terms);
            emitter.emit(CallEvent::Started { call: call.clone() });
            (emitter, call.clone())
        }))
    }

    #[inline]
    pub(super) fn end(mut self, result: &ToolResult) {
        if let Some((emitter, call)) = self.0.take() {
            emitter.emit(ended(&call, result.clone()));
        }
    }
}

impl Drop for Ending {
    #[inline]
    fn drop(&mut self) {
        if let Some((emitter, call)) = self.0.take() {
            let error = ToolError::cancelled("its caller went away").outcome_unknown();
            emitter.emit(ended(&call, ToolResult::new(&call, Err(error))));
        }
    }
}

fn ended(call: &ToolCall, result: ToolResult) -> CallEvent {
    let status = match result.error().map(ToolError::kind) {
        None => CallStatus::Done,
        Some(ErrorKind::Cancelled) => CallStatus::Cancelled,
        Some(_) => CallStatus::Error,
    };
    CallEvent::Ended { id: call.id().to_owned(), status, result }
}
