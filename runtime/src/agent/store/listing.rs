//! What a store says of its conversations without loading them.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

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
    /// When any of the above last changed, in whole milliseconds. In JSON it is their number since 1970.
    #[serde(serialize_with = "serialize_time", deserialize_with = "deserialize_time")]
    pub updated_at: SystemTime,
}

impl Listing {
    /// For a store of your own: the conversation's listing once `entries` are appended, if they change it.
    pub fn from_entries(conversation: &str, entries: &[Entry]) -> Option<Self> {
        for entry in entries.iter().rev() {
            if let Change::Standing(standing) = &entry.change {
                let Standing { owner, state, pending } = standing.clone();
                let conversation = conversation.to_owned();
                let updated_at = in_whole_milliseconds(SystemTime::now());
                return Some(Self { conversation, owner, state, pending, updated_at });
            }
        }
        None
    }
}

/// Which conversations to [list](crate::Agent::list). They come newest first, 100 at most unless you set a limit.
///
/// A store of your own must apply every field that is here today. If a later release adds a criterion, the agent will
/// apply that itself, so your store may ignore it.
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
    /// Only those that come after this place: by descending `updated_at`, and then by descending id.
    pub after: Option<PageCursor>,
    /// At most this many.
    pub limit: u32,
}

/// Where the last page of a list ended, from [`Filter::after`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PageCursor {
    /// The time of its last listing, in whole milliseconds.
    pub updated_at: SystemTime,
    /// The id of that conversation.
    pub conversation: String,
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

    /// The page that follows the one whose last [`Listing`] had this time and id.
    pub fn after(self, updated_at: SystemTime, conversation: impl Into<String>) -> Self {
        let cursor = PageCursor { updated_at: in_whole_milliseconds(updated_at), conversation: conversation.into() };
        Self { after: Some(cursor), ..self }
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

/// The end of the year 9999. A cursor comes from a client, and a later time may be more than a database can take.
const LAST_MILLISECOND: u64 = 253_402_300_799_999;

/// A finer time would not come back from JSON as it was, and the next page would skip the rest of its millisecond.
fn in_whole_milliseconds(time: SystemTime) -> SystemTime {
    time_at(milliseconds_of(time))
}

fn milliseconds_of(time: SystemTime) -> u64 {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    u64::try_from(since_1970.as_millis()).unwrap_or(u64::MAX)
}

fn time_at(milliseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds.min(LAST_MILLISECOND))
}

fn serialize_time<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(milliseconds_of(*time))
}

fn deserialize_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SystemTime, D::Error> {
    u64::deserialize(deserializer).map(time_at)
}
