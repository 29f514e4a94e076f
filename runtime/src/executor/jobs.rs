//! The table of running calls, and the inbox for what they send.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::inbox::Inbox;
use crate::call::{CancelToken, ErrorKind, ToolCall, ToolError, ToolResult};
use crate::json::quoted;
use crate::sync::Watched;
use crate::tool::{Context, Tool};
use crate::toolset::ToolsetBuilder;

/// Running calls, and the updates and final results that they have sent.
///
/// Each executor and each conversation has its own. A toolset can [own](ToolsetBuilder::jobs) one too. When the last
/// clone is dropped, the calls that it owns are told to stop.
#[derive(Clone)]
pub struct Jobs(Handle);

#[derive(Clone)]
struct Handle {
    table: Arc<Table>,
    _owner: Option<Arc<Owner>>,
}

struct Owner(Arc<Table>);

impl Default for Jobs {
    fn default() -> Self {
        let table = Arc::<Table>::default();
        Self(Handle { _owner: Some(Arc::new(Owner(table.clone()))), table })
    }
}

pub(super) type Table = Watched<Contents>;

#[derive(Default)]
pub(super) struct Contents {
    /// By their numbers. Also holds the calls that were started here and that a toolset owns.
    pub(super) running: BTreeMap<u64, Arc<Job>>,
    /// For each tool's name, how many of the calls that are owned here run in the background.
    pub(super) in_background: HashMap<String, usize>,
    inbox: Inbox,
    is_closed: bool,
}

/// In a scope, it names one of several users who share an executor. Their calls are no duplicates of each other's.
#[derive(PartialEq)]
pub(crate) struct UserId(pub(crate) String);

pub(super) struct Job {
    /// Rises in the order in which jobs start.
    pub(super) number: u64,
    pub(super) tool: Tool,
    pub(super) context: Context,
    /// What duplicates are judged by, besides the name.
    pub(super) key: Option<String>,
    pub(super) user: Option<Arc<UserId>>,
    /// The table of the executor that started it.
    pub(super) origin: Weak<Table>,
    pub(super) owner: Weak<Table>,
    /// Set once its last result has been given. A tool that cannot be stopped may still be running.
    pub(super) settled: AtomicBool,
    /// Its time is up, critical stretch or not.
    pub(super) overdue: CancelToken,
}

/// The places that one tool's calls have in the background of the table that owns them.
#[derive(Clone)]
pub(super) struct Background {
    pub(super) owner: Weak<Table>,
    pub(super) tool: Tool,
    pub(super) places: usize,
}

/// One of those places, until this is dropped.
pub(super) struct BackgroundPlace(Background);

impl Background {
    pub(super) fn take_place(&self) -> Option<BackgroundPlace> {
        let owner = self.owner.upgrade()?;
        let is_taken = owner.update(|contents| {
            let taken = contents.in_background.entry(self.tool.name().to_owned()).or_default();
            if *taken >= self.places {
                return false;
            }
            *taken += 1;
            true
        });
        if is_taken { Some(BackgroundPlace(self.clone())) } else { None }
    }
}

impl Drop for BackgroundPlace {
    fn drop(&mut self) {
        let Some(owner) = self.0.owner.upgrade() else { return };
        owner.update(|contents| {
            if let Some(taken) = contents.in_background.get_mut(self.0.tool.name()) {
                *taken -= 1;
            }
        });
    }
}

impl Job {
    pub(super) fn next_number() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        NEXT.fetch_add(1, Ordering::Relaxed)
    }

    fn is_live(&self) -> bool {
        !self.settled.load(Ordering::Acquire)
    }

    fn is_owned_by(&self, table: &Arc<Table>) -> bool {
        std::ptr::eq(self.owner.as_ptr(), Arc::as_ptr(table))
    }

    /// Its origin and its owner, each once, as far as they still exist.
    pub(super) fn tables(&self) -> impl Iterator<Item = Arc<Table>> + use<> {
        let other_owner = if self.origin.ptr_eq(&self.owner) { None } else { self.owner.upgrade() };
        [self.origin.upgrade(), other_owner].into_iter().flatten()
    }

    /// To the conversation that started it, or once that is gone to the toolset that owns it.
    pub(super) fn post(&self, result: ToolResult) {
        let mut unposted = Some(result);
        for table in self.tables() {
            table.update(|contents| {
                if !contents.is_closed
                    && let Some(result) = unposted.take()
                {
                    contents.inbox.push(result);
                }
            });
        }
    }

    pub(super) fn settle(&self) {
        for table in self.tables() {
            // Set under the table's lock, which wakes those who wait for it.
            table.update(|_| self.settled.store(true, Ordering::Release));
        }
    }
}

impl Contents {
    fn live(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.running.values().filter(|job| job.is_live())
    }
}

impl Jobs {
    /// An empty table, for a toolset to own.
    pub fn new() -> Self {
        Self::default()
    }

    /// The calls that are running under supervision: background calls, and sync or cancellable ones that hold a turn.
    pub fn running(&self) -> Vec<ToolCall> {
        self.table().read(|contents| contents.live().map(|job| job.context.call().clone()).collect())
    }

    /// Cancels the call with this id, whose final result says so. False if it is not running, or not `cancellable`.
    pub fn cancel(&self, id: &str) -> bool {
        cancel(self.table(), id, "the application cancelled it").is_ok()
    }

    /// Takes the updates and final results that are waiting, oldest first.
    ///
    /// Each has a [call](ToolResult::call) of its own, with an id such as `ID_update_1` or `ID_final`. Append that
    /// call and its result to the history.
    pub fn take_updates(&self) -> Vec<ToolResult> {
        self.table().update(|contents| contents.inbox.take())
    }

    /// Waits until an update is waiting, and is true, or until nothing is running, and is false.
    pub async fn wait_for_update(&self) -> bool {
        let look = |contents: &Contents| {
            let has_update = !contents.inbox.is_empty();
            (has_update || contents.live().next().is_none()).then_some(has_update)
        };
        self.table().until(look).await
    }

    /// Cancels the cancellable calls that it owns, waits for the others, and takes all that is waiting.
    pub async fn drain(&self) -> Vec<ToolResult> {
        self.stop_cancellable();
        self.finish().await
    }

    pub(crate) fn stop_cancellable(&self) {
        self.stop_owned(|job| job.tool.is_cancellable(), "its work was drained");
    }

    /// Waits for the calls that it owns, and takes all that is waiting.
    pub(super) async fn finish(&self) -> Vec<ToolResult> {
        loop {
            let owned = self.owned();
            if owned.is_empty() {
                return self.take_updates();
            }
            for job in owned {
                self.table().until_true(|_| !job.is_live()).await;
            }
        }
    }

    /// Stops even the calls that are not cancellable, as the cancellation of a whole run does.
    pub(crate) fn stop_all(&self, reason: &str) {
        self.stop_owned(|_| true, reason);
    }

    fn stop_owned(&self, which: impl Fn(&Job) -> bool, reason: &str) {
        for job in self.owned().iter().filter(|job| which(job)) {
            job.context.stop(ToolError::cancelled(reason));
        }
    }

    /// Gives up on the calls that have no time-out of their own, uninterruptible ones too.
    pub(super) fn time_out(&self, timeout: &ToolError) {
        for job in self.owned().iter().filter(|job| job.tool.timeout().is_none()) {
            job.context.stop(timeout.clone());
            job.overdue.cancel();
        }
    }

    fn owned(&self) -> Vec<Arc<Job>> {
        self.table().read(|contents| contents.live().filter(|job| job.is_owned_by(self.table())).cloned().collect())
    }

    pub(crate) fn waiting_updates(&self) -> Vec<ToolResult> {
        self.table().read(|contents| contents.inbox.waiting())
    }

    pub(super) fn table(&self) -> &Arc<Table> {
        &self.0.table
    }

    /// A clone that is not counted among those whose dropping ends the calls.
    pub(super) fn borrowed(&self) -> Self {
        Self(Handle { table: self.table().clone(), _owner: None })
    }
}

pub(super) fn live_jobs(table: &Table) -> Vec<Arc<Job>> {
    table.read(|contents| contents.live().cloned().collect())
}

pub(super) fn cancel(table: &Table, id: &str, reason: &str) -> Result<(), ToolError> {
    let job = table.read(|contents| contents.live().find(|job| job.context.call().id() == id).cloned());
    let job =
        job.ok_or_else(|| ToolError::new(ErrorKind::NotFound, format_args!("no call {} is running", quoted(id))))?;
    if !job.tool.is_cancellable() {
        return Err(ToolError::new(ErrorKind::Denied, format_args!("call {} cannot be cancelled", quoted(id))));
    }
    job.context.stop(ToolError::cancelled(reason));
    Ok(())
}

impl Drop for Owner {
    fn drop(&mut self) {
        let (running, waiting) = self.0.update(|contents| {
            contents.is_closed = true;
            (std::mem::take(&mut contents.running), contents.inbox.take())
        });
        let mut outliving = HashMap::new();
        for job in running.values() {
            if job.is_owned_by(&self.0) {
                job.context.stop(ToolError::cancelled("its executor was dropped"));
            } else {
                outliving.insert(job.context.call().id(), job);
            }
        }
        // What a toolset's call has sent outlives the conversation, as the call does.
        for result in waiting {
            if let Some(job) = result.follows().and_then(|id| outliving.get(id)) {
                job.post(result);
            }
        }
    }
}

impl fmt::Debug for Jobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Jobs").field(&self.running()).finish()
    }
}

impl ToolsetBuilder {
    /// Makes `jobs` the owner of these tools' running calls, so that they outlive the run that started them.
    ///
    /// Updates go to the conversation that made the call for as long as it exists, and to `jobs` after that.
    /// Duplicates are judged across every conversation that uses the toolset.
    ///
    /// Keep `jobs`: dropping it ends those calls, and leaves later ones to their executor.
    pub fn jobs(self, jobs: &Jobs) -> Self {
        self.state(ToolsetJobs(Arc::downgrade(jobs.table())))
    }
}

/// The table that owns a toolset's calls. Weak, since a running call keeps its toolset.
pub(super) struct ToolsetJobs(pub(super) Weak<Table>);
