//! What a run's stream carries.

use serde::{Deserialize, Serialize};

use super::{AgentErrorKind, Step, Stop};
use crate::call::Origin;
use crate::executor::{CallEvent, PendingCall};
use crate::model::{Delta, Usage};

/// Something that happened in a run. The last is always `Paused`, `Finished` or `Failed`.
///
/// These hold reasoning, providers' JSON and errors' messages. To forward a run to a browser, use
/// [`RunStream::for_client`](super::RunStream::for_client).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunEvent {
    /// A piece of the model's reply: text, reasoning or arguments.
    Delta(Delta),
    /// A call started, progressed, sent an update or ended.
    Call(CallEvent),
    /// A reply and all its results are in.
    StepEnded(Step),
    /// The run waits for decisions.
    #[non_exhaustive]
    Paused {
        /// The calls that it waits on.
        pending: Vec<PendingCall>,
        /// The conversation and run.
        origin: Origin,
    },
    /// The run has stopped for good.
    #[non_exhaustive]
    Finished {
        /// Why.
        stop: Stop,
        /// Its [answer](super::Run::answer).
        answer: Option<String>,
        /// The tokens that it used.
        usage: Usage,
        /// The conversation and run.
        origin: Origin,
    },
    /// The run could not go on. [`RunStream::finish`](super::RunStream::finish) gives the whole error.
    #[non_exhaustive]
    Failed {
        /// The error's kind.
        kind: AgentErrorKind,
        /// The error's message.
        message: String,
        /// The conversation and run.
        origin: Origin,
    },
}

impl RunEvent {
    /// Whether it may be dropped when the reader is far behind.
    pub(super) fn is_droppable(&self) -> bool {
        matches!(self, Self::Call(CallEvent::Progressed { .. } | CallEvent::Updated { .. }))
    }
}
