//! Keeping a store up to date with one run.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Mutex;

use super::changes::changes;
use super::conflicts::agrees_with_store;
use super::erased::AnyStore;
use super::patience::Patience;
use super::{Change, Entry, RunState, Standing, Store, StoreError, StoreErrorKind, StoredConversation};
use crate::agent::run::Run;
use crate::call::{CancelToken, ToolResult, fresh_id};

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
    pub(in crate::agent) store: Arc<dyn AnyStore>,
    /// In each entry that it writes.
    pub(super) writer: Arc<str>,
    /// None until it has loaded a conversation, or has found that a run agrees with one.
    cursor: Arc<Mutex<Option<Cursor>>>,
    /// How often it was asked to record a run. A late write gives way to any later one.
    times_asked: Arc<AtomicU64>,
    pub(super) patience: Patience,
    /// How this clone lists a run that could go on: as running inside a turn, and otherwise as ready.
    unfinished: RunState,
}

/// What this recorder knows the store to hold.
#[derive(Clone)]
struct Cursor {
    conversation: String,
    stored: StoredConversation,
}

impl Recorder {
    /// A recorder that has read and written nothing yet.
    pub fn new(store: impl Store) -> Self {
        Self::of(Arc::new(store))
    }

    fn of(store: Arc<dyn AnyStore>) -> Self {
        Self {
            store,
            writer: fresh_id("w_").into(),
            cursor: Arc::default(),
            times_asked: Arc::default(),
            patience: Patience::default(),
            unfinished: RunState::Ready,
        }
    }

    /// The conversation with this [id](Run::conversation_id), if the store has it.
    ///
    /// It is the run as it was last recorded, pending calls included. If a call was in flight, its step is closed: that
    /// call has an unknown outcome, and those that had not started did not run.
    pub async fn load(&self, conversation: &str) -> Result<Option<Run>, StoreError> {
        let mut cursor = self.cursor.lock().await;
        let fresh = match cursor.take() {
            Some(known) if known.conversation == conversation => self.read_newer(known).await?,
            _ => self.read_whole(conversation).await?,
        };
        let run = fresh.stored.load(conversation)?;
        if run.is_some() {
            *cursor = Some(fresh);
        }
        Ok(run)
    }

    /// Writes what is new in `run`, which may also have come from JSON or from another store.
    ///
    /// It fails with a conflict if the conversation has gone on elsewhere, or if `run` contradicts what is stored. Once
    /// it has succeeded for a call that has [started](Run::start_call), no other process can start that call.
    pub async fn record(&self, run: &Run) -> Result<(), StoreError> {
        self.record_with(run, |stored| self.listed_changes(stored, run, self.unfinished)).await
    }

    /// Like [`record`](Self::record), for a run whose turn has failed.
    pub(crate) async fn record_failure(&self, run: &Run, message: &str) -> Result<(), StoreError> {
        self.record_with(run, |stored| self.failure_changes(stored, run, message)).await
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

    /// The answers that are stored for the conversation's open calls.
    pub(crate) async fn stored_answers(&self, conversation: &str) -> Result<Vec<ToolResult>, StoreError> {
        match self.patience.wait_for(self.read_whole(conversation)).await?.stored.open {
            Some(step) => Ok(step.answers().into_iter().cloned().collect()),
            None => Ok(Vec::new()),
        }
    }

    /// From now on, waits only a moment for the store once `turn` is cancelled. Earlier clones are as they were.
    pub(crate) fn begin_turn(&mut self, turn: CancelToken) {
        self.patience = Patience::until(turn);
    }

    /// A clone for use between turns, whatever became of the last one.
    pub(crate) fn with_full_patience(&self) -> Self {
        Self { patience: Patience::default(), ..self.clone() }
    }

    /// A clone that lists the run as running.
    pub(crate) fn for_driver(&self) -> Self {
        Self { unfinished: RunState::Running, ..self.clone() }
    }

    /// Another recorder for the same store.
    pub(crate) fn fork(&self) -> Self {
        Self::of(self.store.clone())
    }

    /// Another recorder, which need not read again what this one knows.
    pub(crate) async fn fork_with_cursor(&self) -> Self {
        let cursor = self.cursor.lock().await.clone();
        Self { cursor: Arc::new(Mutex::new(cursor)), ..self.fork() }
    }

    pub(crate) fn store<S: Store>(&self) -> Option<&S> {
        (&*self.store as &dyn Any).downcast_ref()
    }

    pub(super) fn times_asked(&self) -> u64 {
        self.times_asked.load(Ordering::SeqCst)
    }

    /// Whether the conversation that it has loaded or written has had a run with this id.
    pub(crate) async fn has_seen_run_id(&self, id: &str) -> Result<bool, StoreError> {
        self.last_seen(|stored| stored.run_ids.contains(id)).await
    }

    /// Looks at what it last saw stored. It reads nothing from the store, but may have to wait for a write.
    pub(super) async fn last_seen<T>(&self, look: impl FnOnce(&StoredConversation) -> T) -> Result<T, StoreError> {
        let looking = async {
            match &*self.cursor.lock().await {
                Some(cursor) => Ok(look(&cursor.stored)),
                None => Ok(look(&StoredConversation::default())),
            }
        };
        self.patience.wait_for(looking).await
    }

    /// Adds to the conversation that this recorder has, if it has one.
    pub(super) async fn amend(&self, changes: impl NewChanges) -> Result<(), StoreError> {
        match &mut *self.cursor.lock().await {
            Some(cursor) if cursor.stored.header.is_some() => self.append(cursor, changes).await,
            _ => Ok(()),
        }
    }

    /// Like [`amend`](Self::amend), whatever others have written. This recorder still sees that as a conflict.
    pub(super) async fn amend_at_the_end(&self, changes: impl NewChanges) -> Result<(), StoreError> {
        let Some(known) = self.cursor.lock().await.clone() else { return Ok(()) };
        let mut latest = self.read_newer(known).await?;
        if latest.stored.header.is_none() {
            return Ok(());
        }
        self.append(&mut latest, changes).await
    }

    pub(super) fn failure_changes(
        &self,
        stored: &StoredConversation,
        run: &Run,
        message: &str,
    ) -> Result<Vec<Change>, StoreError> {
        let mut list = self.listed_changes(stored, run, RunState::Failed)?;
        list.push(Change::Failed(message.to_owned()));
        Ok(list)
    }

    fn listed_changes(
        &self,
        stored: &StoredConversation,
        run: &Run,
        unfinished: RunState,
    ) -> Result<Vec<Change>, StoreError> {
        let mut list = changes(stored, run)?;
        let standing = Standing::of(run, unfinished);
        if stored.standing.as_ref() != Some(&standing) || stored.is_running_elsewhere(&self.writer) {
            list.push(Change::Standing(standing));
        }
        Ok(list)
    }

    async fn record_with(&self, run: &Run, changes: impl NewChanges) -> Result<(), StoreError> {
        self.times_asked.fetch_add(1, Ordering::SeqCst);
        let write = async {
            let mut guard = self.cursor.lock().await;
            let cursor = match &mut *guard {
                Some(cursor) if cursor.conversation == run.conversation_id() => cursor,
                other => {
                    let fresh = self.read_whole(run.conversation_id()).await?;
                    if !agrees_with_store(&fresh.stored, run) {
                        return Err(StoreError::conflict());
                    }
                    other.insert(fresh)
                }
            };
            self.append(cursor, changes).await
        };
        self.patience.wait_for(write).await
    }

    async fn read_whole(&self, conversation: &str) -> Result<Cursor, StoreError> {
        let stored = StoredConversation::of(self.store.read(conversation, 0).await?)?;
        Ok(Cursor { conversation: conversation.to_owned(), stored })
    }

    async fn read_newer(&self, mut known: Cursor) -> Result<Cursor, StoreError> {
        // The last known entry is read again, since a conversation that was deleted has nothing new either.
        let Some(last) = known.stored.position.checked_sub(1) else {
            return self.read_whole(&known.conversation).await;
        };
        let mut entries = self.store.read(&known.conversation, last).await?;
        if entries.is_empty() {
            known.stored = StoredConversation::default();
        } else {
            known.stored.extend(entries.split_off(1))?;
        }
        Ok(known)
    }

    async fn append(&self, cursor: &mut Cursor, changes: impl NewChanges) -> Result<(), StoreError> {
        loop {
            let entries: Vec<_> =
                changes(&cursor.stored)?.into_iter().map(|change| Entry::new(&self.writer, change)).collect();
            if entries.is_empty() {
                return Ok(());
            }
            match self.store.append(&cursor.conversation, cursor.stored.position, &entries).await {
                Ok(()) => return cursor.stored.extend(entries),
                Err(error) if error.kind() == StoreErrorKind::Conflict => self.catch_up(cursor).await?,
                Err(error) => return Err(error),
            }
        }
    }

    /// Takes in the entries that made an append fail, unless they show that another process has gone on.
    ///
    /// They may be this recorder's own, from a write that was dropped or seemed to fail, or only background results.
    async fn catch_up(&self, cursor: &mut Cursor) -> Result<(), StoreError> {
        let unseen = self.store.read(&cursor.conversation, cursor.stored.position).await?;
        let is_harmless = |entry: &Entry| match &entry.change {
            _ if entry.writer == *self.writer => true,
            Change::Arrived(_) | Change::Failed(_) => true,
            Change::Standing(standing) => standing.state == RunState::Interrupted,
            _ => false,
        };
        if unseen.is_empty() || !unseen.iter().all(is_harmless) {
            return Err(StoreError::conflict());
        }
        cursor.stored.extend(unseen)
    }
}

/// What to append to a conversation. It is asked again if the store turns out to hold more.
pub(super) trait NewChanges: Fn(&StoredConversation) -> Result<Vec<Change>, StoreError> {}

impl<F: Fn(&StoredConversation) -> Result<Vec<Change>, StoreError>> NewChanges for F {}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}
