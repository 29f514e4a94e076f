//! A run log in SQLite, from which a conversation can be taken up after a crash.

mod file;
mod load;
mod report;
mod write;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

pub use report::LoggedRun;

use crate::agent::{AgentBuilder, Entry, Recorder, Run, Unrecorded};
use crate::sync::{BoxFuture, lock};

/// A SQLite file of conversations, responses, tools, calls and results. Clones share one connection.
///
/// A call is recorded before it starts, and does not run if that fails. Several processes can write to one file.
/// Its methods block; an agent writes from the blocking pool.
///
/// ```no_run
/// use toolwright::log::RunLog;
/// # use toolwright::{Agent, model::Echo};
///
/// let log = RunLog::open("runs.sqlite")?;
/// let agent = Agent::builder(Echo).log(log.clone()).build()?;
/// let mut conversation = log.latest()?.map_or_else(|| agent.conversation(), |run| agent.restore(run));
/// conversation.prompt("Where were we?").blocking()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct RunLog(Arc<Shared>);

struct Shared {
    path: PathBuf,
    connection: Mutex<Connection>,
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
struct Fault(LogErrorKind, String);

type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    fn damaged(why: impl fmt::Display) -> Self {
        Self(LogErrorKind::Damaged, format!("the log is damaged: {why}"))
    }

    fn of(self, path: &Path) -> LogError {
        LogError { kind: self.0, path: path.to_owned(), message: self.1 }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
        match error.sqlite_error_code() {
            Some(NotADatabase) => Self(LogErrorKind::Foreign, "this is not a run log, nor any SQLite file".into()),
            Some(DatabaseCorrupt | Unknown) | None => Self::damaged(error),
            Some(_) => Self(LogErrorKind::Io, error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::damaged(error)
    }
}

impl RunLog {
    /// Opens the log, creating it or bringing its tables up to date as needed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LogError> {
        let path = path.as_ref();
        let connection = file::open(path).map_err(|fault| fault.of(path))?;
        Ok(Self(Arc::new(Shared { path: path.to_owned(), connection: Mutex::new(connection) })))
    }

    /// The conversation with this [id](Run::conversation_id), to [restore](crate::Agent::restore) or
    /// [resume](crate::Agent::resume).
    ///
    /// Its history is valid however the process ended. Finished calls keep their results, a call that was in flight
    /// has an unknown outcome, and one that had not started, or was pending, did not run. None is run again.
    pub fn load(&self, conversation: &str) -> Result<Run, LogError> {
        self.transact(TransactionBehavior::Deferred, |log| load::conversation(log, conversation))
    }

    /// The conversation that was written to last, as [`load`](Self::load) gives it.
    pub fn latest(&self) -> Result<Option<Run>, LogError> {
        self.transact(TransactionBehavior::Deferred, |log| {
            let newest = "SELECT conversation_id FROM messages ORDER BY rowid DESC LIMIT 1";
            let id: Option<String> = log.query_row(newest, [], |row| row.get(0)).optional()?;
            id.map(|id| load::conversation(log, &id)).transpose()
        })
    }

    /// The last `most` runs, oldest first. With any `tools`, only the runs that called one of them.
    pub fn runs(&self, most: usize, tools: &[String]) -> Result<Vec<LoggedRun>, LogError> {
        self.transact(TransactionBehavior::Deferred, |log| report::runs(log, most, tools))
    }

    fn transact<T>(
        &self,
        behaviour: TransactionBehavior,
        work: impl FnOnce(&Transaction<'_>) -> Result<T>,
    ) -> Result<T, LogError> {
        let attempt = |connection: &mut Connection| {
            let transaction = connection.transaction_with_behavior(behaviour)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        attempt(&mut lock(&self.0.connection)).map_err(|fault: Fault| fault.of(&self.0.path))
    }
}

impl Recorder for RunLog {
    fn record(&self, conversation: &str, entry: Entry) -> BoxFuture<'static, Result<(), Unrecorded>> {
        let (log, conversation) = (self.clone(), conversation.to_owned());
        let write =
            move || log.transact(TransactionBehavior::Immediate, |log| write::entry(log, &conversation, &entry));
        let task = tokio::task::spawn_blocking(write);
        Box::pin(async {
            let written = task.await.map_err(|error| Unrecorded { message: error.to_string(), is_conflict: false })?;
            written.map_err(|error| Unrecorded {
                message: error.to_string(),
                is_conflict: error.kind == LogErrorKind::Conflict,
            })
        })
    }
}

impl AgentBuilder {
    /// Records every run in `log`.
    pub fn log(self, log: RunLog) -> Self {
        self.recorder(Some(Arc::new(log)))
    }
}

impl fmt::Debug for RunLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunLog").field(&self.0.path).finish()
    }
}
