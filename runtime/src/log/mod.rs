//! A run log in SQLite, from which a conversation can be taken up after a crash.

mod conversations;
mod entries;
mod error;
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
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

pub use error::{LogError, LogErrorKind};
pub use report::LoggedRun;

use crate::agent::store::{DEFAULT_LEASE, Entry, Filter, Listing, Store, StoreError, StoredConversation, usable_lease};
use crate::agent::{AgentBuilder, Run};
use error::{LogFault, Result};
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
            match id {
                Some(id) => Ok(Some(load(log, &id)?)),
                None => Ok(None),
            }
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
        fault.of(&self.0.path).into_store_error()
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
    let run = StoredConversation::of(entries::read(log, conversation, 0)?)?.load(conversation)?;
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
