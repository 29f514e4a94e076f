//! How a run stands, as an entry records it for listing.

use serde::{Deserialize, Serialize};

use super::StoreError;
use crate::agent::run::{CallState, Run, Stop};
use crate::executor::PendingCall;

/// How a conversation's last run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    /// A process is at work on it, and holds its [lease](super::Store::lease).
    Running,
    /// Its process died, or dropped the turn. It can be resumed.
    Interrupted,
    /// It was left between two steps, or with all its decisions made, and waits to be resumed.
    Ready,
    /// It waits for decisions on its pending calls.
    Paused,
    /// Its turn ended with an error. It can be resumed.
    Failed,
    /// It has [stopped](Run::stop) for good, and the conversation can take another prompt.
    Stopped,
}

impl RunState {
    /// Its name in JSON and in the stores' tables, such as `paused`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Interrupted => "interrupted",
            Self::Ready => "ready",
            Self::Paused => "paused",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }

    pub(crate) fn named(name: &str) -> Result<Self, StoreError> {
        serde_json::from_value(name.into()).map_err(StoreError::damaged)
    }
}

/// The part of a listing that follows from a run.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(super) owner: Option<String>,
    pub(super) state: RunState,
    pub(super) pending: Vec<PendingCall>,
}

impl Standing {
    /// `unfinished` is the state of a run that could go on, which only its process knows.
    pub(super) fn of(run: &Run, unfinished: RunState) -> Self {
        let is_in_a_call = run.open_step().is_some_and(|step| step.states.contains(&CallState::Started));
        let state = match run.stop() {
            _ if is_in_a_call => RunState::Running,
            None => unfinished,
            Some(Stop::Paused) => RunState::Paused,
            Some(_) => RunState::Stopped,
        };
        Self { owner: run.owner().map(str::to_owned), state, pending: run.pending() }
    }
}
