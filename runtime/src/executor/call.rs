//! The life of one call: through the gates, to the tool, and out through the hooks.
//!
//! A future is as large as its largest branch, and is copied when it is made. So the branches that few calls take are boxed.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::background::FirstResult;
use super::emit::Ending;
use super::gates::{Admission, Admitted};
use super::hooks::withheld;
use super::supervise::GRACE;
use super::{Caller, Executor, Journal, Nest, NextCall, PendingCall, Suspension, limits, trace};
use crate::call::{Ruling, Scope, ToolCall, ToolError, ToolResult};
use crate::sync::{Raced, catching, race, race_interruption_first};
use crate::tool::{Checked, Locking, OnDuplicate, Tool};

/// What became of one call of a batch.
pub(crate) enum CallOutcome {
    Done(ToolResult),
    Pending(PendingCall),
    /// A call that its tool made is pending.
    Suspended(Arc<Suspension>),
    /// Not looked at, since it or an earlier call waits.
    Held,
}

impl CallOutcome {
    /// For a caller that cannot pause.
    #[inline]
    pub(crate) fn into_result(self, call: &ToolCall) -> ToolResult {
        match self {
            Self::Done(result) => result,
            Self::Pending(_) | Self::Suspended(_) | Self::Held => {
                ToolResult::new(call.original(), Err(ToolError::cancelled("it had to wait").not_run()))
            }
        }
    }
}

impl Executor {
    pub(crate) async fn settle(&self, call: &ToolCall, caller: &Caller<'_>) -> CallOutcome {
        let span = trace::span(call.original());
        let is_watched = !span.is_disabled() || !self.config.around.is_empty() || caller.on_result.is_some();
        // With no gate to pass, the arguments are decoded only once, and nothing is boxed or locked.
        if !is_watched
            && let Some(tool) = self.all_tools().ready(call)
            && !needs_supervisor(tool, caller)
            && self.has_no_gates(tool, call, caller)
        {
            let ending = Ending::start(self, caller, call);
            let mut result = self.run_in_place(tool, call, None, caller).await;
            if self.only_cuts_results(&caller.scope) {
                result.cut_to(self.config.max_output_bytes);
            } else {
                result = Box::pin(self.finish(result, &caller.scope.for_tool(tool.inherited()))).await;
            }
            ending.end(&result);
            return CallOutcome::Done(result);
        }
        Box::pin(self.settle_through_gates(call, caller)).instrument(span).await
    }

    async fn settle_through_gates(&self, call: &ToolCall, caller: &Caller<'_>) -> CallOutcome {
        let admission = match call.ruling() {
            Some(Ruling::Undecided(_)) => return CallOutcome::Held,
            Some(Ruling::Answered(original, outcome)) => {
                Admission::Refused(ToolResult::of(original.clone(), outcome.clone()))
            }
            Some(Ruling::Approved(_)) | None => {
                let admitting = pin!(self.admit(call, caller));
                match race_interruption_first(admitting, caller.cancelled()).await {
                    Raced::Finished(admission) => admission,
                    Raced::Interrupted(reason) => Admission::Refused(self.refuse(call.original(), reason.not_run())),
                }
            }
        };
        let resumed = call.suspension().map(|suspension: &Suspension| &suspension.journal);
        let announce = |call: &ToolCall| match resumed {
            Some(_) => Ending::resume(self, caller, call),
            None => Ending::start(self, caller, call),
        };
        let (first, scope, ending) = match admission {
            Admission::Pending(pending) => return CallOutcome::Pending(pending),
            Admission::Refused(mut result) => {
                let ending = announce(result.call());
                if let Some(journal) = resumed {
                    result = journal.account_for(result);
                }
                (FirstResult::last(result), self.scope_for(call.original(), caller), ending)
            }
            Admission::Admitted(mut admitted) => {
                let ending = announce(&admitted.checked.for_tool);
                trace::record_arguments(self, &admitted.checked.for_tool, &admitted.scope);
                let first = self.run_admitted(&mut admitted, resumed, caller).await;
                if let Some(suspension) = admitted.nest.and_then(|nest| nest.suspension()) {
                    ending.suspend();
                    return CallOutcome::Suspended(Arc::new(suspension));
                }
                (first, admitted.scope, ending)
            }
        };

        let (result, ending) = match first.background {
            Some(background) => (Box::pin(self.release(first.result, background, ending)).await, None),
            None => (self.finish(first.result, &scope).await, Some(ending)),
        };
        trace::record_result(self, &result);
        caller.report(&result).await;
        if let Some(ending) = ending {
            ending.end(&result);
        }
        CallOutcome::Done(result)
    }

    async fn run_admitted(
        &self,
        admitted: &mut Admitted,
        resumed: Option<&Journal>,
        caller: &Caller<'_>,
    ) -> FirstResult {
        if admitted.tool.takes_control() {
            Box::pin(self.run_in_a_nest(admitted, resumed, caller)).await
        } else {
            self.run_with_middleware(admitted, caller).await
        }
    }

    async fn run_in_a_nest(
        &self,
        admitted: &mut Admitted,
        resumed: Option<&Journal>,
        caller: &Caller<'_>,
    ) -> FirstResult {
        let nest = Arc::new(Nest::new(self, caller, &admitted.tool, &admitted.checked.for_tool, resumed));
        admitted.nest = Some(nest.clone());
        let mut first = nest.during(caller, Box::pin(self.run_with_middleware(admitted, caller))).await;
        if first.background.is_none() {
            // A middleware may have answered in the tool's place.
            first.result = nest.account_for(first.result);
        }
        first
    }

    async fn run_with_middleware(&self, admitted: &Admitted, caller: &Caller<'_>) -> FirstResult {
        if self.config.around.is_empty() {
            self.run_tool(admitted, caller).await
        } else {
            Box::pin(self.run_inside_middleware(admitted, caller)).await
        }
    }

    async fn run_inside_middleware(&self, admitted: &Admitted, caller: &Caller<'_>) -> FirstResult {
        let (next, requests) =
            NextCall::new(&self.config.around, admitted.checked.for_tool.clone(), admitted.scope.clone());
        let mut has_started = false;
        let mut background = None;
        let serve_until_cancelled = async {
            if let Raced::Finished(Ok(request)) = race_interruption_first(requests, caller.cancelled()).await {
                has_started = true;
                let mut first = self.run_tool(admitted, caller).await;
                background = first.background;
                // A middleware may cache what it sees.
                self.secrets(&admitted.scope).mask_result(&mut first.result);
                _ = request.send(first.result);
            }
            let reason = caller.cancelled().await;
            sleep(GRACE).await;
            reason
        };
        let answer = race(catching(Box::pin(next.run())), serve_until_cancelled).await;

        let answering = |outcome| ToolResult::of(admitted.checked.for_history.clone(), outcome);
        let mut result = match answer {
            Raced::Finished(Ok(result)) => result,
            Raced::Finished(Err(panic)) => answering(Err(withheld(panic))),
            Raced::Interrupted(reason) if has_started => answering(Err(reason.outcome_unknown())),
            Raced::Interrupted(reason) => answering(Err(reason.not_run())),
        };
        if !has_started {
            result.attempts = 0;
        }
        // Whatever a middleware returns, it answers this call, and is interim only if the tool really runs on.
        let own = answering(Ok(().into()));
        let own = if background.is_some() { own.interim() } else { own };
        FirstResult { result: result.in_place_of(&own), background }
    }

    async fn run_tool(&self, admitted: &Admitted, caller: &Caller<'_>) -> FirstResult {
        let Admitted { tool, checked, .. } = admitted;
        if needs_supervisor(tool, caller) {
            Box::pin(self.run_supervised(admitted, caller)).await
        } else {
            FirstResult::last(self.run_in_place(tool, &checked.for_history, Some(checked), caller).await)
        }
    }

    /// Runs a tool that can simply be dropped when its time is up. Without `checked`, it checks the call as it goes.
    async fn run_in_place(
        &self,
        tool: &Tool,
        call: &ToolCall,
        checked: Option<&Checked>,
        caller: &Caller<'_>,
    ) -> ToolResult {
        let started = Instant::now();
        let attempts = AtomicU32::new(0);
        let is_checking = AtomicBool::new(false);
        let timeout = tool.timeout().or(self.config.timeout);
        let attempt = || match checked {
            Some(checked) => tool.invoke_checked(checked, &caller.scope),
            None => tool.invoke(call, &caller.scope, &is_checking),
        };
        let deadline = || started.checked_add(timeout?);
        let work = self.config.retry.run(|| tool.is_safe_to_repeat(), deadline, &attempts, attempt);
        let interruption = async {
            match race(caller.cancelled(), limits::expiry(timeout)).await {
                Raced::Finished(cancellation) => cancellation,
                Raced::Interrupted(time_out) => time_out,
            }
        };
        let mut result = match race(work, interruption).await {
            Raced::Finished(result) => result,
            Raced::Interrupted(reason) if is_checking.load(Ordering::Relaxed) => tool.refuse(call, reason.not_run()),
            Raced::Interrupted(reason) => {
                let mut result = tool.refuse(call, reason.outcome_unknown());
                result.attempts = attempts.load(Ordering::Relaxed);
                result
            }
        };
        result.latency = started.elapsed();
        result
    }

    fn refuse(&self, call: &ToolCall, error: ToolError) -> ToolResult {
        match self.all_tools().get(call.name()) {
            Some(tool) => tool.refuse(call, error),
            None => ToolResult::new(call, Err(error)),
        }
    }

    fn scope_for(&self, call: &ToolCall, caller: &Caller<'_>) -> Scope {
        match self.all_tools().get(call.name()) {
            Some(tool) => caller.scope.for_tool(tool.inherited()),
            None => caller.scope.clone(),
        }
    }
}

#[inline]
fn needs_supervisor(tool: &Tool, caller: &Caller<'_>) -> bool {
    caller.kind.may_stall()
        || tool.is_blocking()
        // Only a supervisor can tell a call that ran from one that was still waiting for its lock or a limit.
        || tool.attributes().locking != Locking::None
        || !tool.attributes().limits.is_empty()
        || tool.duplicate_policy() != OnDuplicate::Allow
        || tool.is_cancellable()
        || tool.takes_control()
}
