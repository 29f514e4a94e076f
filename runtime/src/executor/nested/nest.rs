//! A running call, as the parent of the calls that its tool makes.

use std::sync::{Arc, Mutex};

use super::checkpoint::Checkpoint;
use super::replay::Replay;
use super::shared::{Place, SharedJournal};
use super::{Allowance, Journal, RecordKind, Suspension};
use crate::call::{Scope, Spending, ToolCall, ToolError, ToolResult};
use crate::executor::{CallEvent, Caller, CallerKind, Executor};
use crate::sync::lock;
use crate::tool::{Context, Tool};

/// It travels in the tool's scope, so any batch or turn that is given that scope is nested.
pub(crate) struct Nest {
    /// With the arguments that its tool runs with.
    pub(super) call: ToolCall,
    pub(super) scope: Scope,
    /// Whether the call was suspended, and goes on after a pause.
    pub(in crate::executor) is_resumed: bool,
    /// The one that runs the call, with the gates of those around it.
    pub(super) executor: Executor,
    // The rest is for the calls that it makes.
    pub(super) kind: CallerKind,
    pub(super) listener: Option<Arc<dyn Fn(CallEvent) + Send + Sync>>,
    pub(super) place: Place,
    pub(super) activity: Mutex<Activity>,
}

#[derive(Default)]
pub(super) struct Activity {
    pub(super) replay: Replay,
    /// Whether the journal has anything about this call.
    pub(super) is_used: bool,
    /// Whether the tool has made a call that a retry must not make again.
    pub(super) is_past_retrying: bool,
    pub(super) halt: Option<Halt>,
    /// The deferred tools that its result loads.
    found: Vec<String>,
}

/// Why a tool can make no more calls.
#[derive(Clone)]
pub(super) enum Halt {
    Paused,
    Diverged(ToolError),
}

impl Halt {
    pub(super) fn error(&self) -> ToolError {
        match self {
            Self::Paused => ToolError::cancelled("it waits for a decision on a call"),
            Self::Diverged(error) => error.clone(),
        }
    }
}

impl Nest {
    /// `resumed` is the journal that a suspended call came back with.
    pub(in crate::executor) fn new(
        executor: &Executor,
        caller: &Caller<'_>,
        tool: &Tool,
        call: &ToolCall,
        resumed: Option<&Journal>,
    ) -> Self {
        let place = match (&caller.place, resumed) {
            (Some(outer), _) => Place { journal: outer.journal.clone(), depth: outer.depth + 1 },
            (None, Some(journal)) => Place { journal: Arc::new(SharedJournal::of(journal.clone())), depth: 1 },
            (None, None) => Place { journal: Arc::default(), depth: 1 },
        };
        let activity = match resumed {
            Some(journal) => Activity { replay: Replay::of(journal, call.id()), is_used: true, ..Activity::default() },
            None => Activity::default(),
        };
        Self {
            call: call.clone(),
            scope: caller.scope.for_tool(tool.inherited()),
            is_resumed: resumed.is_some(),
            executor: executor.borrowed(),
            kind: caller.kind.inside(tool),
            listener: caller.listener.clone(),
            place,
            activity: Mutex::new(activity),
        }
    }

    /// The nest of the running call whose tool passed this scope on.
    pub(crate) fn of(scope: &Scope) -> Option<&Arc<Self>> {
        scope.state()
    }

    pub(crate) fn executor(&self) -> &Executor {
        &self.executor
    }

    /// Runs the call. The outermost one meanwhile hands its journal to a caller that asks for it.
    pub(in crate::executor) async fn during<T>(&self, caller: &Caller<'_>, work: impl Future<Output = T>) -> T {
        match &caller.on_nested {
            Some(hook) => self.place.journal.record_during(self.call.id(), hook, work).await,
            None => work.await,
        }
    }

    /// Fails once the tool must return, since a call of its waits, its replay has diverged, or the store has failed.
    pub(crate) fn check_halt(&self) -> Result<(), ToolError> {
        match &lock(&self.activity).halt {
            Some(halt) => Err(halt.error()),
            None => self.place.journal.check_recording(),
        }
    }

    pub(in crate::executor) fn allows_retry(&self) -> bool {
        !self.is_resumed && !lock(&self.activity).is_past_retrying
    }

    /// What the tool saved when it was last suspended.
    pub(crate) fn checkpoint(&self) -> Option<String> {
        let saved = lock(&self.activity).replay.checkpoint.clone();
        if saved.is_empty() { None } else { Some(saved) }
    }

    /// Saves what the tool will go on from. It must then make again only the calls that have no result yet.
    pub(crate) fn save_checkpoint(&self, state: String) {
        let before = std::mem::replace(&mut lock(&self.activity).replay.checkpoint, state.clone());
        self.write(RecordKind::Checkpoint(Checkpoint::new(&before, &state)));
    }

    /// Makes the call's result load these deferred tools.
    pub(in crate::executor) fn load(&self, names: Vec<String>) {
        lock(&self.activity).found = names;
    }

    /// Counts a model's reply toward every run around the call.
    pub(crate) fn spend(&self, spending: Spending) {
        self.write(RecordKind::Spent(spending));
        for allowance in self.allowances() {
            allowance.spend(spending);
        }
    }

    /// Whether a run around the call has no budget left.
    pub(crate) fn is_over_budget(&self) -> bool {
        self.allowances().any(Allowance::is_spent)
    }

    pub(super) fn allowances(&self) -> impl Iterator<Item = &Allowance> {
        self.scope.all_state()
    }

    fn write(&self, kind: RecordKind) {
        lock(&self.activity).is_used = true;
        self.place.journal.write(self.call.id(), kind);
    }

    /// The tool's last result, with its account. If the tool was halted, the halt takes the place of what it returned.
    pub(in crate::executor) fn conclude(&self, mut result: ToolResult, context: &Context) -> ToolResult {
        let mut activity = lock(&self.activity);
        if activity.halt.is_none()
            && !result.is_error()
            && let Err(error) = activity.replay.check_end()
        {
            activity.halt = Some(Halt::Diverged(error));
        }
        if context.is_cancelled() && result.is_outcome_unknown() {
            // The tool was cut off, and may not have saved what it would go on from.
            activity.halt = None;
        }
        match &activity.halt {
            Some(halt @ Halt::Paused) => return result.with_outcome(Err(halt.error())).suspended(),
            Some(halt) => result = result.with_outcome(Err(halt.error())),
            None => {}
        }
        drop(activity);
        self.account_for(result)
    }

    /// Adds what was found and used inside the call to its result.
    ///
    /// This is done when the tool ends, which may be in the background, and again after the middleware, which may have
    /// answered in its place. The second time adds no notes to a result that has them.
    pub(in crate::executor) fn account_for(&self, result: ToolResult) -> ToolResult {
        let activity = lock(&self.activity);
        let is_used = activity.is_used;
        let result = result.with_found(&activity.found);
        drop(activity);
        // A result from a middleware's cache may bring the totals of another call.
        if is_used { self.place.journal.snapshot().account_for(result) } else { result.with_nested(None) }
    }

    /// None unless the tool has ended because a call of its waits.
    pub(in crate::executor) fn suspension(&self) -> Option<Suspension> {
        let is_paused = matches!(lock(&self.activity).halt, Some(Halt::Paused));
        if is_paused {
            Some(Suspension { call: self.call.clone(), journal: self.place.journal.snapshot() })
        } else {
            None
        }
    }
}
