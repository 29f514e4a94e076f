//! Why a log could not be used.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::agent::store::{StoreError, StoreErrorKind};
use crate::json::quoted;

/// The kind of a [`LogError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LogErrorKind {
    /// The file is not a run log.
    Foreign,
    /// The file is from a newer version.
    Newer,
    /// The file is damaged.
    Damaged,
    /// The log has no such conversation.
    NotFound,
    /// Another process has gone on with the conversation, or has started the call.
    Conflict,
    /// The file could not be opened, read or written.
    Io,
}

/// Why a [`RunLog`](super::RunLog) could not be used. A file that is refused is left as it was.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {message}", path.display())]
pub struct LogError {
    kind: LogErrorKind,
    path: PathBuf,
    message: String,
}

impl LogError {
    /// The kind.
    pub fn kind(&self) -> LogErrorKind {
        self.kind
    }

    pub(super) fn into_store_error(self) -> StoreError {
        let kind = match self.kind {
            LogErrorKind::Conflict => StoreErrorKind::Conflict,
            LogErrorKind::Newer => StoreErrorKind::Newer,
            LogErrorKind::Damaged | LogErrorKind::Foreign => StoreErrorKind::Damaged,
            LogErrorKind::NotFound => StoreErrorKind::Deleted,
            LogErrorKind::Io => StoreErrorKind::Unavailable,
        };
        StoreError::new(kind, self)
    }
}

/// A [`LogError`] that does not know its file yet.
pub(super) struct LogFault {
    pub(super) kind: LogErrorKind,
    message: String,
}

pub(super) type Result<T, E = LogFault> = std::result::Result<T, E>;

impl LogFault {
    pub(super) fn new(kind: LogErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(super) fn damaged(why: impl fmt::Display) -> Self {
        Self::new(LogErrorKind::Damaged, format!("the log is damaged: {why}"))
    }

    pub(super) fn no_conversation(id: &str) -> Self {
        Self::new(LogErrorKind::NotFound, format!("there is no conversation {}", quoted(id)))
    }

    pub(super) fn of(self, path: &Path) -> LogError {
        LogError { kind: self.kind, path: path.to_owned(), message: self.message }
    }
}

impl From<rusqlite::Error> for LogFault {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
        match error.sqlite_error_code() {
            Some(NotADatabase) => Self::new(LogErrorKind::Foreign, "this is not a run log, nor any SQLite file"),
            Some(DatabaseCorrupt | Unknown) | None => Self::damaged(error),
            Some(_) => Self::new(LogErrorKind::Io, error),
        }
    }
}

impl From<StoreError> for LogFault {
    fn from(error: StoreError) -> Self {
        let kind = match error.kind() {
            StoreErrorKind::Conflict => LogErrorKind::Conflict,
            StoreErrorKind::Unavailable | StoreErrorKind::Rejected => LogErrorKind::Io,
            StoreErrorKind::Damaged => LogErrorKind::Damaged,
            StoreErrorKind::Newer => LogErrorKind::Newer,
            StoreErrorKind::Deleted => LogErrorKind::NotFound,
        };
        Self::new(kind, error)
    }
}

impl From<serde_json::Error> for LogFault {
    fn from(error: serde_json::Error) -> Self {
        Self::damaged(error)
    }
}
