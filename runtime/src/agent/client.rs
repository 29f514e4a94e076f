//! A run's events in a form that is safe to forward to a browser.

use std::collections::HashMap;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize};

use super::{AgentError, AgentErrorKind, Run, RunEvent, RunStream, Stop};
use crate::call::{ErrorKind, Need, Origin, Progress, ToolError};
use crate::executor::{CallEvent, CallStatus, PendingCall};
use crate::model::Delta;

/// An event for the person who is talking to the agent: no provider's JSON, no reasoning, and of errors only the kind.
///
/// It serialises as one flat object, such as `{"conversation": .., "run": .., "type": "text", "text": ..}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClientEvent {
    /// The conversation and run, and for a nested call its parent.
    #[serde(flatten)]
    pub origin: Origin,
    /// What happened.
    #[serde(flatten)]
    pub kind: ClientEventKind,
}

/// What a [`ClientEvent`] says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClientEventKind {
    /// More of the model's text.
    #[non_exhaustive]
    Text {
        /// The next piece.
        text: String,
    },
    /// More of a call's arguments.
    #[non_exhaustive]
    Arguments {
        /// The call's id. None only from a model of your own that does not emit [`Delta::Call`].
        id: Option<String>,
        /// The tool's name.
        name: String,
        /// The next piece of the argument text.
        fragment: String,
    },
    /// A call has passed its gates, or is about to end because it did not.
    #[non_exhaustive]
    CallStarted {
        /// The call's id.
        id: String,
        /// The tool's name.
        name: String,
        /// The arguments, as JSON text.
        arguments: String,
    },
    /// A tool reported progress.
    #[non_exhaustive]
    CallProgressed {
        /// The call's id.
        id: String,
        /// How far it has come.
        progress: Progress,
    },
    /// A tool sent an update.
    #[non_exhaustive]
    CallUpdated {
        /// The call's id.
        id: String,
        /// What it said.
        message: String,
    },
    /// A call is over.
    #[non_exhaustive]
    CallEnded {
        /// The call's id.
        id: String,
        /// How it ended.
        status: CallStatus,
        /// What the model read, if the call succeeded.
        text: Option<String>,
        /// The kind of its error, if it did not.
        error: Option<ErrorKind>,
    },
    /// A reply and all its results are in.
    #[non_exhaustive]
    StepEnded {},
    /// The run waits for decisions.
    #[non_exhaustive]
    Paused {
        /// The calls that it waits on.
        pending: Vec<ClientPending>,
    },
    /// The run has stopped for good.
    #[non_exhaustive]
    Finished {
        /// The name of its [`Stop`] in snake case, such as `answer` or `max_steps`.
        stop: String,
        /// Its answer.
        answer: Option<String>,
    },
    /// The run could not go on.
    #[non_exhaustive]
    Failed {
        /// The kind of the error.
        error: AgentErrorKind,
    },
}

/// A call that waits for a decision, as a [`ClientEvent`] shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClientPending {
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments that would run, as JSON text, with secrets masked.
    pub arguments: String,
    /// What it waits for.
    pub need: Need,
    /// For a nested call, the id of the call whose tool made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

/// A run as [`ClientEvent`]s, from [`RunStream::for_client`]. It is also a `futures` `Stream`.
#[derive(Debug)]
#[must_use = "a stream does nothing until it is read"]
pub struct ClientStream<'c> {
    events: RunStream<'c>,
    /// By position, for the reply that is streaming in.
    call_ids: HashMap<usize, String>,
}

impl<'c> RunStream<'c> {
    /// The same run, as events that are safe to forward to a browser.
    pub fn for_client(self) -> ClientStream<'c> {
        ClientStream { events: self, call_ids: HashMap::new() }
    }
}

impl ClientStream<'_> {
    /// The next event; `None` after the one that says how the run ended.
    pub async fn next(&mut self) -> Option<ClientEvent> {
        StreamExt::next(self).await
    }

    /// Skips any events that are left, and gives the outcome.
    pub async fn finish(self) -> Result<Run, AgentError> {
        self.events.finish().await
    }

    fn translate(&mut self, event: RunEvent) -> Option<ClientEventKind> {
        Some(match event {
            RunEvent::Delta(Delta::Text(text)) => ClientEventKind::Text { text },
            RunEvent::Delta(Delta::Reasoning(_)) => return None,
            RunEvent::Delta(Delta::Call { index, id, .. }) => {
                self.call_ids.insert(index, id);
                return None;
            }
            RunEvent::Delta(Delta::Arguments { index, name, fragment }) => {
                ClientEventKind::Arguments { id: self.call_ids.get(&index).cloned(), name, fragment }
            }
            RunEvent::Call(event) => translate_call(event),
            RunEvent::StepEnded(_) => {
                self.call_ids.clear();
                ClientEventKind::StepEnded {}
            }
            RunEvent::Paused { pending, .. } => {
                ClientEventKind::Paused { pending: pending.into_iter().map(translate_pending).collect() }
            }
            RunEvent::Finished { stop, answer, .. } => {
                ClientEventKind::Finished { stop: name_of(&stop).to_owned(), answer }
            }
            RunEvent::Failed { kind, .. } => ClientEventKind::Failed { error: kind },
        })
    }
}

fn translate_call(event: CallEvent) -> ClientEventKind {
    match event {
        CallEvent::Started { call, .. } => ClientEventKind::CallStarted {
            id: call.id().to_owned(),
            name: call.name().to_owned(),
            arguments: call.arguments().to_owned(),
        },
        CallEvent::Progressed { id, progress, .. } => ClientEventKind::CallProgressed { id, progress },
        CallEvent::Updated { id, message, .. } => ClientEventKind::CallUpdated { id, message },
        CallEvent::Ended { id, status, result, .. } => {
            let error = result.error().map(ToolError::kind);
            let text = if error.is_none() { Some(result.text().to_owned()) } else { None };
            ClientEventKind::CallEnded { id, status, text, error }
        }
    }
}

fn translate_pending(PendingCall { call, need, parent }: PendingCall) -> ClientPending {
    ClientPending {
        id: call.id().to_owned(),
        name: call.name().to_owned(),
        arguments: call.arguments().to_owned(),
        need,
        parent,
    }
}

/// Without the provider's own words, which some stops hold.
fn name_of(stop: &Stop) -> &'static str {
    match stop {
        Stop::Answer => "answer",
        Stop::Tool => "tool",
        Stop::Paused => "paused",
        Stop::MaxSteps => "max_steps",
        Stop::Condition => "condition",
        Stop::TokenBudget => "token_budget",
        Stop::CostBudget => "cost_budget",
        Stop::UsageUnknown => "usage_unknown",
        Stop::Cancelled => "cancelled",
        Stop::Repeating => "repeating",
        Stop::Unfinished(_) => "unfinished",
        Stop::WrongAnswer(_) => "wrong_answer",
    }
}

impl Stream for ClientStream<'_> {
    type Item = ClientEvent;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<ClientEvent>> {
        while let Some(event) = ready!(self.events.poll_next_unpin(context)) {
            let parent = if let RunEvent::Call(event) = &event { event.origin().parent.clone() } else { None };
            if let Some(kind) = self.translate(event) {
                let origin = Origin { parent, ..self.events.origin().clone() };
                return Poll::Ready(Some(ClientEvent { origin, kind }));
            }
        }
        Poll::Ready(None)
    }
}
