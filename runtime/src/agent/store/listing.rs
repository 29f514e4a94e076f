//! What a store says of its conversations without loading them.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Change, Entry, StoreError};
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

/// One conversation in a [list](crate::Agent::list).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listing {
    /// Its id, to [load](crate::Agent::load) it by.
    pub conversation: String,
    /// The key of its [owner](crate::Conversation::with_owner).
    pub owner: Option<String>,
    /// How its last run stands.
    pub state: RunState,
    /// The calls that wait for a decision.
    pub pending: Vec<PendingCall>,
    /// When any of the above last changed.
    pub updated_at: SystemTime,
}

impl Listing {
    /// For a store of your own: the conversation's listing once `entries` are appended, if they change it.
    pub fn after(conversation: &str, entries: &[Entry]) -> Option<Self> {
        for entry in entries.iter().rev() {
            if let Change::Standing(standing) = &entry.change {
                let Standing { owner, state, pending } = standing.clone();
                let conversation = conversation.to_owned();
                return Some(Self { conversation, owner, state, pending, updated_at: SystemTime::now() });
            }
        }
        None
    }
}

/// Which conversations to [list](crate::Agent::list). They come newest first, 100 at most unless you set a limit.
///
/// ```
/// use toolwright::store::{Filter, RunState};
///
/// let waiting_for_ada = Filter::new().owner("ada").state(RunState::Paused).limit(20);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Filter {
    /// Only the one with this id.
    pub conversation: Option<String>,
    /// Only this owner's.
    pub owner: Option<String>,
    /// Only those in this state.
    pub state: Option<RunState>,
    /// Only those that come after this one: by descending `updated_at`, and then by descending id.
    pub after: Option<Listing>,
    /// At most this many.
    pub limit: u32,
}

impl Filter {
    /// Any conversation, of any owner.
    pub fn new() -> Self {
        Self { conversation: None, owner: None, state: None, after: None, limit: 100 }
    }

    /// Only the conversation with this id.
    pub fn conversation(self, id: impl Into<String>) -> Self {
        Self { conversation: Some(id.into()), ..self }
    }

    /// Only the conversations of the owner with this key.
    pub fn owner(self, key: impl Into<String>) -> Self {
        Self { owner: Some(key.into()), ..self }
    }

    /// Only the conversations in this state.
    pub fn state(self, state: RunState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// The page that follows the one which ended with `last`.
    pub fn after(self, last: Listing) -> Self {
        Self { after: Some(last), ..self }
    }

    /// At most this many conversations.
    pub fn limit(self, limit: u32) -> Self {
        Self { limit, ..self }
    }
}

impl Default for Filter {
    fn default() -> Self {
        Self::new()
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
