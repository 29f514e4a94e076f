//! A run log in SQLite, from which a conversation can be taken up after a crash.

mod conversations;
mod entries;
mod file;
#[cfg(feature = "cli")]
mod for_cli;
mod nested;
mod report;
mod rows;
mod tables;
mod version_1;
mod worker;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

pub use report::LoggedRun;

use crate::agent::store::{
    DEFAULT_LEASE, Entry, Filter, Listing, Replay, Store, StoreError, StoreErrorKind, usable_lease,
};
use crate::agent::{AgentBuilder, Run};
use crate::json::quoted;
use worker::Worker;

/// A [`Store`] in a SQLite file, with tables of responses, tools, calls and results. Clones share their connections.
///
/// A call is recorded before it starts, and does not run if that fails. Several processes can write to one file.
/// Its own methods block; as a store it works on two threads of its own, so that a read never waits for a write.
///
/// ```no_run
/// use toolwright::log::RunLog;
/// # use toolwright::{Agent, model::Echo};
///
/// let log = RunLog::open("runs.sqlite")?;
/// let agent = Agent::builder(Echo).log(log.clone()).build()?;
/// let mut conversation = match log.latest()? {
///     Some(run) => agent.restore(run),
///     None => agent.conversation(),
/// };
/// conversation.prompt("Where were we?").blocking()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct RunLog(OpenLog);

#[derive(Clone)]
struct OpenLog {
    path: Arc<Path>,
    reader: Arc<Worker>,
    writer: Arc<Worker>,
    lease: Duration,
}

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

/// Why a [`RunLog`] could not be used. A file that is refused is left as it was.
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
}

/// A [`LogError`] that does not know its file yet.
struct LogFault(LogErrorKind, String);

type Result<T, E = LogFault> = std::result::Result<T, E>;

impl LogFault {
    fn damaged(why: impl fmt::Display) -> Self {
        Self(LogErrorKind::Damaged, format!("the log is damaged: {why}"))
    }

    fn no_conversation(id: &str) -> Self {
        Self(LogErrorKind::NotFound, format!("there is no conversation {}", quoted(id)))
    }

    fn of(self, path: &Path) -> LogError {
        LogError { kind: self.0, path: path.to_owned(), message: self.1 }
    }
}

impl From<rusqlite::Error> for LogFault {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
        match error.sqlite_error_code() {
            Some(NotADatabase) => Self(LogErrorKind::Foreign, "this is not a run log, nor any SQLite file".into()),
            Some(DatabaseCorrupt | Unknown) | None => Self::damaged(error),
            Some(_) => Self(LogErrorKind::Io, error.to_string()),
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
        Self(kind, error.to_string())
    }
}

impl From<serde_json::Error> for LogFault {
    fn from(error: serde_json::Error) -> Self {
        Self::damaged(error)
    }
}

impl RunLog {
    /// Opens the log, creating it or bringing its tables up to date as needed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LogError> {
        let path = path.as_ref();
        OpenLog::open(path).map(Self).map_err(|fault| fault.of(path))
    }

    /// Sets how long a run counts as live after its process was last heard from: from 0.1 s to a day, by default 15 s.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self(OpenLog { lease: usable_lease(lease), ..self.0 })
    }

    /// The conversation with this [id](Run::conversation_id), to [restore](crate::Agent::restore) or
    /// [resume](crate::Agent::resume).
    ///
    /// Its history is valid however the process ended, as [`Recorder::load`](crate::store::Recorder::load) describes.
    /// No call is run again.
    pub fn load(&self, conversation: &str) -> Result<Run, LogError> {
        self.read_here(|log| load(log, conversation))
    }

    /// The conversation that was written to last, as [`load`](Self::load) gives it.
    pub fn latest(&self) -> Result<Option<Run>, LogError> {
        self.read_here(|log| {
            let newest = "SELECT conversation_id FROM messages ORDER BY rowid DESC LIMIT 1";
            let id: Option<String> = log.query_row(newest, [], |row| row.get(0)).optional()?;
            id.map(|id| load(log, &id)).transpose()
        })
    }

    /// The last `most` runs, oldest first. With any `tools`, only the runs that called one of them.
    pub fn runs(&self, most: usize, tools: &[String]) -> Result<Vec<LoggedRun>, LogError> {
        self.read_here(|log| report::runs(log, None, most, tools))
    }

    fn read_here<T>(&self, work: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T, LogError> {
        self.0.reader.transact_here(work).map_err(|fault| fault.of(&self.0.path))
    }

    fn store_error(&self, fault: LogFault) -> StoreError {
        let kind = match fault.0 {
            LogErrorKind::Conflict => StoreErrorKind::Conflict,
            LogErrorKind::Newer => StoreErrorKind::Newer,
            LogErrorKind::Damaged | LogErrorKind::Foreign => StoreErrorKind::Damaged,
            LogErrorKind::NotFound => StoreErrorKind::Deleted,
            LogErrorKind::Io => StoreErrorKind::Unavailable,
        };
        StoreError::new(kind, fault.of(&self.0.path))
    }
}

impl OpenLog {
    fn open(path: &Path) -> Result<Self> {
        let writer = Worker::start(file::open(path)?, TransactionBehavior::Immediate)?;
        let reader = Worker::start(file::open_to_read(path)?, TransactionBehavior::Deferred)?;
        Ok(Self { path: path.into(), reader: reader.into(), writer: writer.into(), lease: DEFAULT_LEASE })
    }
}

fn load(log: &Connection, conversation: &str) -> Result<Run> {
    let run = Replay::of(entries::read(log, conversation, 0)?)?.load(conversation)?;
    run.ok_or_else(|| LogFault::no_conversation(conversation))
}

impl Store for RunLog {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        let (conversation, entries, lease) = (conversation.to_owned(), entries.to_vec(), self.0.lease);
        let appended = self.0.writer.transact(move |log| {
            entries::append(log, &conversation, position, &entries)?;
            conversations::renew(log, &conversation, lease)
        });
        appended.await.map_err(|fault| self.store_error(fault))
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        let conversation = conversation.to_owned();
        let entries = self.0.reader.transact(move |log| entries::read(log, &conversation, position)).await;
        entries.map_err(|fault| self.store_error(fault))
    }

    async fn list(&self, filter: &Filter) -> Result<Vec<Listing>, StoreError> {
        let filter = filter.clone();
        let listings = self.0.reader.transact(move |log| conversations::list(log, &filter)).await;
        listings.map_err(|fault| self.store_error(fault))
    }

    async fn delete(&self, conversation: &str) -> Result<bool, StoreError> {
        let conversation = conversation.to_owned();
        let deleted = self.0.writer.transact(move |log| conversations::delete(log, &conversation)).await;
        deleted.map_err(|fault| self.store_error(fault))
    }

    fn lease(&self) -> Option<Duration> {
        Some(self.0.lease)
    }

    async fn renew(&self, conversation: &str) -> Result<(), StoreError> {
        let (conversation, lease) = (conversation.to_owned(), self.0.lease);
        let renewed = self.0.writer.transact(move |log| conversations::renew(log, &conversation, lease)).await;
        renewed.map_err(|fault| self.store_error(fault))
    }
}

impl AgentBuilder {
    /// Records every run in `log`, which is then the agent's [store](Self::store).
    pub fn log(self, log: RunLog) -> Self {
        self.store(log)
    }
}

impl fmt::Debug for RunLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunLog").field(&self.0.path).finish()
    }
}
