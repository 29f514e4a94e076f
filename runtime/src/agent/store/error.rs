//! Why a store could not be used.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

/// The kind of a [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// Another process has gone on with the conversation. Load it again.
    Conflict,
    /// The store could not be reached, read or written.
    Unavailable,
    /// What it holds cannot be read, or does not fit together.
    Damaged,
    /// It holds entries from a newer version.
    Newer,
    /// The conversation was deleted, and its id cannot be used again.
    Deleted,
    /// It cannot take this id, owner or setting, or cannot do this at all. Trying again will not help.
    Rejected,
}

/// Why a [`Store`](super::Store) could not be used.
#[derive(Clone, Debug)]
pub struct StoreError {
    kind: StoreErrorKind,
    cause: Arc<dyn Error + Send + Sync>,
}

impl StoreError {
    /// An error of any kind.
    pub fn new(kind: StoreErrorKind, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { kind, cause: cause.into().into() }
    }

    /// The error of an append at a position that is not the conversation's end.
    pub fn conflict() -> Self {
        Self::new(StoreErrorKind::Conflict, "the conversation has gone on elsewhere; load it again")
    }

    /// The error of an append to a conversation that was [deleted](super::Store::delete).
    pub fn deleted() -> Self {
        Self::new(StoreErrorKind::Deleted, "the conversation was deleted, and its id cannot be used again")
    }

    /// A failure of the database, or of the way to it.
    pub fn unavailable(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::new(StoreErrorKind::Unavailable, cause)
    }

    /// The kind.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }

    pub(crate) fn rejected(why: impl Into<String>) -> Self {
        Self::new(StoreErrorKind::Rejected, why.into())
    }

    pub(crate) fn damaged(why: impl fmt::Display) -> Self {
        Self::new(StoreErrorKind::Damaged, format!("the stored conversation is damaged: {why}"))
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind == StoreErrorKind::Unavailable {
            f.write_str("the store could not be used: ")?;
        }
        self.cause.fmt(f)
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.source()
    }
}
