//! Conversations that outlive their process, in a database of your choice.
//!
//! A conversation is a sequence of [`Entry`] values. A [`Store`] only appends and reads them. Replaying them, and
//! judging which of two writers wins, is done here, by a [`Recorder`]. Give a store to an
//! [agent](crate::AgentBuilder::store), which records every run in it.

mod changes;
mod conflicts;
mod entry;
mod error;
mod patience;
mod recorder;
mod replay;

use std::sync::Arc;

pub(crate) use changes::entries_of;
pub use entry::Entry;
pub(crate) use entry::{Change, Status};
pub use error::{StoreError, StoreErrorKind};
pub use recorder::Recorder;
pub(crate) use replay::Replay;

/// Where conversations are kept: for each id, a list of entries that only grows.
///
/// The `sqlite` feature has one, `log::RunLog`. The `testing` feature has one in memory, and `testing::check_store`,
/// which tests yours. Both methods are always awaited, and need do nothing until they are polled.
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
}
