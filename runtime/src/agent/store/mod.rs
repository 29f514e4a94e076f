//! Conversations that outlive their process, in a database of your choice.
//!
//! A conversation is a sequence of [`Entry`] values. A [`Store`] appends and reads them. Replaying them, and
//! judging which of two writers wins, is done here, by a [`Recorder`]. Give a store to an
//! [agent](crate::AgentBuilder::store), which records every run in it.

mod changes;
mod conflicts;
mod entry;
mod erased;
mod error;
mod late;
mod lease;
mod listing;
mod patience;
mod recorder;
mod repeats;
mod replay;
mod standing;

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use changes::entries_of;
pub use entry::Entry;
pub(crate) use entry::{Change, Status};
pub use error::{StoreError, StoreErrorKind};
pub(crate) use lease::{DEFAULT_LEASE, usable_lease};
pub use listing::{Filter, Listing, PageCursor};
pub use recorder::Recorder;
pub(crate) use replay::StoredConversation;
pub use standing::RunState;
use standing::Standing;

/// Where conversations are kept: for each id, a list of entries that only grows.
///
/// The `sqlite` feature has one, `log::RunLog`, and the `postgres` feature another, `postgres::PostgresStore`. The
/// `testing` feature has one in memory, and `testing::check_store`, which tests yours. Only `append` and `read` are
/// required. The methods are always awaited, and need do nothing until they are polled.
pub trait Store: Send + Sync + 'static {
    /// Appends all of `entries` or none, and only if the conversation has exactly `position` entries so far.
    ///
    /// Otherwise it fails with [`StoreError::conflict`]. Of two appends at one position, only one may ever succeed,
    /// since that is how a process claims a call. It returns once the entries would survive a crash.
    fn append(
        &self,
        conversation: &str,
        position: u64,
        entries: &[Entry],
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// The conversation's entries from `position` on, in order. An unknown conversation has none.
    fn read(&self, conversation: &str, position: u64) -> impl Future<Output = Result<Vec<Entry>, StoreError>> + Send;

    /// The conversations that pass `filter`, as [`Listing::from_entries`] last described each.
    ///
    /// One that is running and whose [lease](Self::lease) has run out is [interrupted](RunState::Interrupted).
    fn list(&self, filter: &Filter) -> impl Future<Output = Result<Vec<Listing>, StoreError>> + Send {
        _ = filter;
        ready(Err(StoreError::rejected("the store cannot list conversations")))
    }

    /// Removes all of a conversation but its id, and says whether there was one.
    ///
    /// Later appends under that id fail with [`StoreError::deleted`], so that no old copy can run its calls again.
    fn delete(&self, conversation: &str) -> impl Future<Output = Result<bool, StoreError>> + Send {
        _ = conversation;
        ready(Err(StoreError::rejected("the store cannot delete conversations")))
    }

    /// How long a run counts as live after each append or [renewal](Self::renew). None if the store cannot tell.
    ///
    /// A store with a lease must also [list](Self::list), since that is how an agent asks whether one has run out.
    fn lease(&self) -> Option<Duration> {
        None
    }

    /// Starts the conversation's lease anew, by the store's own clock. An agent does so three times in each lease.
    fn renew(&self, conversation: &str) -> impl Future<Output = Result<(), StoreError>> + Send {
        _ = conversation;
        ready(Ok(()))
    }
}

impl<S: Store> Store for Arc<S> {
    fn append(
        &self,
        conversation: &str,
        position: u64,
        entries: &[Entry],
    ) -> impl Future<Output = Result<(), StoreError>> + Send {
        S::append(self, conversation, position, entries)
    }

    fn read(&self, conversation: &str, position: u64) -> impl Future<Output = Result<Vec<Entry>, StoreError>> + Send {
        S::read(self, conversation, position)
    }

    fn list(&self, filter: &Filter) -> impl Future<Output = Result<Vec<Listing>, StoreError>> + Send {
        S::list(self, filter)
    }

    fn delete(&self, conversation: &str) -> impl Future<Output = Result<bool, StoreError>> + Send {
        S::delete(self, conversation)
    }

    fn lease(&self) -> Option<Duration> {
        S::lease(self)
    }

    fn renew(&self, conversation: &str) -> impl Future<Output = Result<(), StoreError>> + Send {
        S::renew(self, conversation)
    }
}
