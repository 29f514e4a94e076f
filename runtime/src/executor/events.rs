//! What listeners hear of calls.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use tokio::sync::broadcast::error::RecvError;

use crate::call::{ErrorKind, Origin, Progress, ToolCall, ToolError, ToolResult};

/// How many events a listener may fall behind before it misses the oldest.
const BACKLOG: usize = 1_024;

/// Something that happened to a call. Each call starts once and ends once, refused calls too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallEvent {
    /// The call has passed its gates, or is about to end because it did not.
    #[non_exhaustive]
    Started {
        /// The call.
        call: ToolCall,
        /// The conversation and run that it belongs to.
        #[serde(default)]
        origin: Origin,
    },
    /// The tool reported progress.
    #[non_exhaustive]
    Progressed {
        /// The call's id.
        id: String,
        /// How far it has come.
        progress: Progress,
        /// The conversation and run that it belongs to.
        #[serde(default)]
        origin: Origin,
    },
    /// The tool sent an update.
    #[non_exhaustive]
    Updated {
        /// The call's id.
        id: String,
        /// The id of the result that carries it to the model: the call's own for the first, and then `ID_update_1` and
        /// so on. None where updates are only [listed](ToolResult::updates).
        #[serde(default)]
        update_id: Option<String>,
        /// What it said. If an `after_call` hook changed that result, the result's new text.
        message: String,
        /// The conversation and run that it belongs to.
        #[serde(default)]
        origin: Origin,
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
        /// The conversation and run that it belongs to.
        #[serde(default)]
        origin: Origin,
    },
}

impl CallEvent {
    /// The id of the call that the event is about.
    pub fn id(&self) -> &str {
        match self {
            Self::Started { call, .. } => call.id(),
            Self::Progressed { id, .. } | Self::Updated { id, .. } | Self::Ended { id, .. } => id,
        }
    }

    /// The conversation and run that the call belongs to.
    pub fn origin(&self) -> &Origin {
        match self {
            Self::Started { origin, .. }
            | Self::Progressed { origin, .. }
            | Self::Updated { origin, .. }
            | Self::Ended { origin, .. } => origin,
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

impl CallStatus {
    pub(super) fn of(result: &ToolResult) -> Self {
        match result.error().map(ToolError::kind) {
            None => Self::Done,
            Some(ErrorKind::Cancelled) => Self::Cancelled,
            Some(_) => Self::Error,
        }
    }
}

/// A listener, from [`Executor::events`](super::Executor::events). It is also a `futures` `Stream`.
///
/// One that falls 1,024 events behind misses the oldest; no tool waits for it.
pub struct Events {
    receiving: Receiving,
    missed: u64,
}

type Receiver = broadcast::Receiver<CallEvent>;
/// A receiver can only be awaited, so a future owns it and hands it back with each event.
type Receiving = Pin<Box<dyn Future<Output = (Result<CallEvent, RecvError>, Receiver)> + Send + Sync>>;

fn receive(mut receiver: Receiver) -> Receiving {
    Box::pin(async move { (receiver.recv().await, receiver) })
}

impl Events {
    /// The next event; `None` once the executor and all its calls are gone.
    pub async fn next(&mut self) -> Option<CallEvent> {
        StreamExt::next(self).await
    }

    /// How many events it has missed by falling behind.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}

impl Stream for Events {
    type Item = CallEvent;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<CallEvent>> {
        loop {
            let (received, receiver) = ready!(self.receiving.as_mut().poll(context));
            self.receiving = receive(receiver);
            match received {
                Ok(event) => return Poll::Ready(Some(event)),
                Err(RecvError::Closed) => return Poll::Ready(None),
                Err(RecvError::Lagged(missed)) => self.missed += missed,
            }
        }
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").field("missed", &self.missed).finish_non_exhaustive()
    }
}

/// Made when the first listener comes.
type Sender = Arc<OnceLock<broadcast::Sender<CallEvent>>>;

#[derive(Clone, Default)]
pub(super) struct Channel {
    own: Sender,
    /// For nested calls, those of the executors around.
    outer: Vec<Sender>,
}

impl Channel {
    pub(super) fn subscribe(&self) -> Events {
        let receiver = self.own.get_or_init(|| broadcast::Sender::new(BACKLOG)).subscribe();
        Events { receiving: receive(receiver), missed: 0 }
    }

    pub(super) fn add_outer(&mut self, outer: &Self) {
        for sender in outer.senders() {
            if !self.senders().any(|known| Arc::ptr_eq(known, sender)) {
                self.outer.push(sender.clone());
            }
        }
    }

    #[inline]
    pub(super) fn may_have_listeners(&self) -> bool {
        self.own.get().is_some() || !self.outer.is_empty()
    }

    pub(super) fn send(&self, event: CallEvent) {
        for sender in self.outer.iter().filter_map(|sender| sender.get()) {
            _ = sender.send(event.clone());
        }
        if let Some(sender) = self.own.get() {
            _ = sender.send(event);
        }
    }

    fn senders(&self) -> impl Iterator<Item = &Sender> {
        std::iter::once(&self.own).chain(&self.outer)
    }
}
