//! Keeping a store up to date with one run.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::changes::changes;
use super::conflicts::goes_on_from;
use super::patience::Patience;
use super::{Change, Entry, Replay, Store, StoreError, StoreErrorKind};
use crate::agent::run::Run;
use crate::call::{CancelToken, ToolResult, fresh_id};
use crate::sync::BoxFuture;

/// Loads one conversation from a [`Store`], and writes what is new in it. An agent has one for each conversation.
///
/// Use one recorder for one copy of a run: to a store, two recorders are two processes. Clones are the same recorder.
///
/// ```
/// use toolwright::store::{Recorder, Store, StoreError};
///
/// async fn abandon(store: impl Store, conversation: &str) -> Result<(), StoreError> {
///     let recorder = Recorder::new(store);
///     if let Some(mut run) = recorder.load(conversation).await? {
///         run.abandon();
///         recorder.record(&run).await?;
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Recorder {
    store: Arc<dyn AnyStore>,
    /// None until it has loaded a conversation, or has found that a run goes on from one.
    cursor: Arc<Mutex<Option<Cursor>>>,
    patience: Patience,
}

/// What this recorder knows the store to hold.
struct Cursor {
    conversation: String,
    writer: String,
    stored: Replay,
}

impl Recorder {
    /// A recorder that has read and written nothing yet.
    pub fn new(store: impl Store) -> Self {
        Self { store: Arc::new(store), cursor: Arc::default(), patience: Patience::default() }
    }

    /// The conversation with this [id](Run::conversation_id), if the store has it.
    ///
    /// It is the run as it was last recorded, pending calls included. If a call was in flight, its step is closed: that
    /// call has an unknown outcome, and those that had not started did not run.
    pub async fn load(&self, conversation: &str) -> Result<Option<Run>, StoreError> {
        let mut cursor = self.cursor.lock().await;
        let fresh = self.read_whole(conversation).await?;
        let run = fresh.stored.load(conversation)?;
        *cursor = run.is_some().then_some(fresh);
        Ok(run)
    }

    /// Writes what is new in `run`, which may also have come from JSON or from another store.
    ///
    /// It fails with a conflict if the conversation has gone on elsewhere, or if `run` contradicts what is stored. Once
    /// it has succeeded for a call that has [started](Run::start), no other process can start that call.
    pub async fn record(&self, run: &Run) -> Result<(), StoreError> {
        self.patience.wait_for(self.record_run(run)).await
    }

    async fn record_run(&self, run: &Run) -> Result<(), StoreError> {
        let mut guard = self.cursor.lock().await;
        let cursor = match &mut *guard {
            Some(cursor) if cursor.conversation == run.conversation_id() => cursor,
            other => {
                let fresh = self.read_whole(run.conversation_id()).await?;
                if !goes_on_from(&fresh.stored, run) {
                    return Err(StoreError::conflict());
                }
                other.insert(fresh)
            }
        };
        self.append(cursor, |stored| changes(stored, run)).await
    }

    /// Records the final result of a background call, which may come when no turn is running.
    pub(crate) async fn record_arrival(&self, result: ToolResult) -> Result<(), StoreError> {
        self.record_change(Change::Arrived(result)).await
    }

    pub(crate) async fn record_failure(&self, message: String) -> Result<(), StoreError> {
        self.patience.wait_for(self.record_change(Change::Failed(message))).await
    }

    /// Replaces the waiting results that `run` gave up on with the true ones, where those have been stored since.
    pub(crate) async fn adopt_arrivals(&self, run: &mut Run) -> Result<(), StoreError> {
        if !run.inbox.iter().any(ToolResult::is_outcome_unknown) {
            return Ok(());
        }
        let arrived = self.patience.wait_for(self.read_whole(run.conversation_id())).await?.stored.inbox;
        for own in run.inbox.iter_mut().filter(|own| own.is_outcome_unknown()) {
            if let Some(stored) = arrived.iter().find(|stored| stored.call().id() == own.call().id()) {
                own.clone_from(stored);
            }
        }
        Ok(())
    }

    /// From now on, waits only a moment for the store once `turn` is cancelled. Earlier clones are as they were.
    pub(crate) fn begin_turn(&mut self, turn: CancelToken) {
        self.patience = Patience::until(turn);
    }

    /// Another recorder for the same store.
    pub(crate) fn fork(&self) -> Self {
        Self { store: self.store.clone(), cursor: Arc::default(), patience: Patience::default() }
    }

    pub(crate) fn store<S: Store>(&self) -> Option<&S> {
        (&*self.store as &dyn Any).downcast_ref()
    }

    async fn record_change(&self, change: Change) -> Result<(), StoreError> {
        match &mut *self.cursor.lock().await {
            Some(cursor) if cursor.stored.header.is_some() => self.append(cursor, |_| Ok(vec![change.clone()])).await,
            _ => Ok(()),
        }
    }

    async fn read_whole(&self, conversation: &str) -> Result<Cursor, StoreError> {
        let stored = Replay::of(AnyStore::read(&*self.store, conversation, 0).await?)?;
        Ok(Cursor { conversation: conversation.to_owned(), writer: fresh_id("w_"), stored })
    }

    async fn append(
        &self,
        cursor: &mut Cursor,
        changes: impl Fn(&Replay) -> Result<Vec<Change>, StoreError>,
    ) -> Result<(), StoreError> {
        loop {
            let entries: Vec<_> =
                changes(&cursor.stored)?.into_iter().map(|change| Entry::new(&cursor.writer, change)).collect();
            if entries.is_empty() {
                return Ok(());
            }
            match AnyStore::append(&*self.store, &cursor.conversation, cursor.stored.position, &entries).await {
                Ok(()) => return cursor.stored.extend(entries),
                Err(error) if error.kind() == StoreErrorKind::Conflict => self.catch_up(cursor).await?,
                Err(error) => return Err(error),
            }
        }
    }

    /// Takes in the entries that are in the way, unless they show that another process has gone on.
    ///
    /// They may be this recorder's own, from a write that was dropped or seemed to fail, or only background results.
    async fn catch_up(&self, cursor: &mut Cursor) -> Result<(), StoreError> {
        let unseen = AnyStore::read(&*self.store, &cursor.conversation, cursor.stored.position).await?;
        let is_harmless = |entry: &Entry| {
            entry.writer == cursor.writer || matches!(entry.change, Change::Arrived(_) | Change::Failed(_))
        };
        if unseen.is_empty() || !unseen.iter().all(is_harmless) {
            return Err(StoreError::conflict());
        }
        cursor.stored.extend(unseen)
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

/// A store of any type.
trait AnyStore: Any + Send + Sync {
    fn append<'a>(
        &'a self,
        conversation: &'a str,
        position: u64,
        entries: &'a [Entry],
    ) -> BoxFuture<'a, Result<(), StoreError>>;
    fn read<'a>(&'a self, conversation: &'a str, position: u64) -> BoxFuture<'a, Result<Vec<Entry>, StoreError>>;
}

impl<S: Store> AnyStore for S {
    fn append<'a>(
        &'a self,
        conversation: &'a str,
        position: u64,
        entries: &'a [Entry],
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(Store::append(self, conversation, position, entries))
    }

    fn read<'a>(&'a self, conversation: &'a str, position: u64) -> BoxFuture<'a, Result<Vec<Entry>, StoreError>> {
        Box::pin(Store::read(self, conversation, position))
    }
}
