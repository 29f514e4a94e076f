//! A journal while its outermost call runs: written from any task, and handed on to the caller that records it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::journal::RecordedContract;
use super::{Journal, NestingLimits, Record, RecordKind};
use crate::call::{ErrorKind, ToolCall, ToolError};
use crate::executor::hooks::run_check;
use crate::sync::{BoxFuture, Watched};
use crate::text::counted;
use crate::tool::{Contract, Tool};

/// What has happened inside a call, from [`Batch::on_nested`](crate::Batch::on_nested). Pass it to
/// [`Run::note_nested`](crate::Run::note_nested).
#[derive(Clone, Debug)]
pub struct NestedRecords {
    /// The id of the outermost call.
    pub(crate) call: String,
    /// How many records came before these.
    pub(crate) position: usize,
    pub(crate) records: Vec<Arc<Record>>,
}

pub(in crate::executor) type NestedHook<'c> =
    Box<dyn Fn(NestedRecords) -> BoxFuture<'c, Result<(), ToolError>> + Send + Sync + 'c>;

/// Where the calls of a nested batch stand.
#[derive(Clone)]
pub(in crate::executor) struct Place {
    pub(super) journal: Arc<SharedJournal>,
    /// 1 for the calls that an outermost call makes.
    pub(super) depth: usize,
}

#[derive(Default)]
pub(super) struct SharedJournal(Watched<Contents>);

#[derive(Default)]
struct Contents {
    journal: Journal,
    calls: usize,
    bytes: usize,
    /// The ids of the calls that have a contract.
    with_contract: HashSet<String>,
    /// Each contract, with the id of the call that recorded it in full.
    contracts: HashMap<Arc<Contract>, String>,
    /// How many records the caller has taken.
    recorded: usize,
    recording: Recording,
}

#[derive(Default)]
enum Recording {
    /// No one asked for it, or the outermost call has been answered.
    #[default]
    Off,
    On,
    /// The outermost call has ended, and the last records are on their way.
    Closing,
    Failed(ToolError),
}

impl Contents {
    /// Adds the records from `position` on to the counts that the limits are checked against.
    fn count_from(&mut self, position: usize) {
        for record in &self.journal.records()[position..] {
            match &record.kind {
                RecordKind::Made(_) => self.calls += 1,
                RecordKind::Contract(contract) => {
                    self.with_contract.insert(record.id.clone());
                    if contract.same_as.is_none() {
                        self.contracts.insert(contract.own.clone(), record.id.clone());
                    }
                }
                _ => {}
            }
            self.bytes += record.bytes();
        }
    }

    fn write(&mut self, id: &str, kind: RecordKind) {
        let position = self.journal.records().len();
        self.journal.push(id, kind);
        self.count_from(position);
    }
}

impl SharedJournal {
    pub(super) fn of(journal: Journal) -> Self {
        let shared = Self::default();
        shared.0.update(|contents| {
            contents.recorded = journal.records().len();
            contents.journal = journal;
            contents.count_from(0);
        });
        shared
    }

    pub(super) fn snapshot(&self) -> Journal {
        self.0.read(|contents| contents.journal.clone())
    }

    pub(super) fn write(&self, id: &str, kind: RecordKind) {
        self.0.update(|contents| contents.write(id, kind));
    }

    /// Writes what the tool of the call `id` is, unless an earlier pause has.
    pub(super) fn write_contract(&self, id: &str, tool: &Tool) {
        if self.0.read(|contents| contents.with_contract.contains(id)) {
            return;
        }
        let contract = Arc::new(Contract::of(tool));
        self.0.update(|contents| {
            let recorded = match contents.contracts.get(&contract) {
                Some(first) => RecordedContract { own: Arc::default(), same_as: Some(first.clone()) },
                None => RecordedContract { own: contract, same_as: None },
            };
            contents.write(id, RecordKind::Contract(recorded));
        });
    }

    /// Writes that `parent` makes `call`, unless that is past a limit.
    pub(super) fn write_call(&self, parent: &str, call: &ToolCall, limits: NestingLimits) -> Result<(), ToolError> {
        self.0.update(|contents| {
            if contents.calls >= limits.calls {
                return Err(past_limit(&counted(limits.calls, "call")));
            }
            if contents.bytes.saturating_add(call.arguments().len()) > limits.bytes {
                return Err(past_bytes(limits));
            }
            contents.write(parent, RecordKind::Made(call.clone()));
            Ok(())
        })
    }

    /// Asked again as a call starts, since the results of the calls before it in its batch count too.
    pub(super) fn check_size(&self, limits: NestingLimits) -> Result<(), ToolError> {
        if self.0.read(|contents| contents.bytes > limits.bytes) { Err(past_bytes(limits)) } else { Ok(()) }
    }

    pub(super) fn check_recording(&self) -> Result<(), ToolError> {
        self.0.read(|contents| match &contents.recording {
            Recording::Failed(error) => Err(error.clone()),
            _ => Ok(()),
        })
    }

    /// Waits until the caller has all that is written so far.
    pub(super) async fn until_recorded(&self) -> Result<(), ToolError> {
        let written = self.0.read(|contents| contents.journal.records().len());
        let look = |contents: &Contents| match &contents.recording {
            Recording::Failed(error) => Some(Err(error.clone())),
            Recording::On | Recording::Closing if contents.recorded < written => None,
            _ => Some(Ok(())),
        };
        self.0.until(look).await
    }

    /// Runs the outermost call, and meanwhile hands each new record to `hook`.
    pub(super) async fn record_during<T>(&self, id: &str, hook: &NestedHook<'_>, work: impl Future<Output = T>) -> T {
        self.0.update(|contents| contents.recording = Recording::On);
        let work = async {
            let output = work.await;
            self.0.update(|contents| {
                if let Recording::On = contents.recording {
                    contents.recording = Recording::Closing;
                }
            });
            output
        };
        let (output, ()) = futures_util::future::join(work, self.hand_over(id, hook)).await;
        output
    }

    async fn hand_over(&self, id: &str, hook: &NestedHook<'_>) {
        while let Some(news) = self.next_records(id).await {
            let end = news.position + news.records.len();
            if let Err(error) = run_check(async { hook(news).await }).await.flatten() {
                return self.0.update(|contents| contents.recording = Recording::Failed(error));
            }
            self.0.update(|contents| contents.recorded = end);
        }
        self.0.update(|contents| contents.recording = Recording::Off);
    }

    /// None once the outermost call has ended and nothing is left.
    async fn next_records(&self, id: &str) -> Option<NestedRecords> {
        let has_news = |contents: &Contents| contents.recorded < contents.journal.records().len();
        let has_ended = |contents: &Contents| !matches!(contents.recording, Recording::On);
        self.0.until_true(|contents| has_news(contents) || has_ended(contents)).await;

        self.0.read(|contents| {
            let records = contents.journal.records()[contents.recorded..].to_vec();
            if records.is_empty() {
                return None;
            }
            Some(NestedRecords { call: id.to_owned(), position: contents.recorded, records })
        })
    }
}

pub(super) fn past_limit(limit: &str) -> ToolError {
    ToolError::new(ErrorKind::Policy, format_args!("the calls inside one call are limited to {limit}")).not_run()
}

fn past_bytes(limits: NestingLimits) -> ToolError {
    past_limit(&format!("{} bytes of arguments and results", limits.bytes))
}
