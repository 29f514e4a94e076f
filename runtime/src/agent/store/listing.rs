//! What a store says of its conversations without loading them.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Change, Entry, RunState, Standing};
use crate::executor::PendingCall;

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
    pub fn from_entries(conversation: &str, entries: &[Entry]) -> Option<Self> {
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
