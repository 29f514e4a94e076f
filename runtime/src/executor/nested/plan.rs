//! Giving each call of a nested batch its place in the journal, and finding out whether it is still to run.

use super::journal::nested_id;
use super::nest::Halt;
use super::replay::{RecordedCall, Replay};
use super::shared::past_limit;
use super::{Allowance, Nest};
use crate::call::{CallState, Ruling, Scope, Secrets, ToolCall, ToolError, ToolResult};
use crate::executor::{Executor, past_cap, tool_has_changed};
use crate::sync::lock;
use crate::text::counted;
use crate::tool::{Contract, Tool};

/// What is to become of one call.
pub(super) enum CallPlan {
    /// It goes to the executor like this: under its nested id, and with what was decided.
    Run(ToolCall),
    Known(ToolResult),
    Held,
}

/// What the calls of one batch are planned with.
pub(super) struct Planner<'p> {
    pub(super) nest: &'p Nest,
    pub(super) executor: &'p Executor,
    /// As the tool gave it.
    pub(super) scope: &'p Scope,
    pub(super) secrets: &'p Secrets,
}

impl Planner<'_> {
    /// All under one lock, so that the calls of one batch stay together in the journal.
    pub(super) fn plan_all(&self, calls: &[ToolCall]) -> Vec<CallPlan> {
        let tools = self.executor.all_tools().catalog();
        let for_journal: Vec<_> = calls.iter().map(|call| self.secrets.masked_call(call.original())).collect();
        let mut activity = lock(&self.nest.activity);
        activity.is_used = true;
        if activity.halt.is_none()
            && let Err(error) = activity.replay.check(&for_journal)
        {
            activity.halt = Some(Halt::Diverged(error));
        }

        let mut plans = Vec::new();
        for (given, for_journal) in calls.iter().zip(for_journal) {
            let tool = tools.get(given.original().name());
            // The replay after a pause is one try, so the journal of a tool that can pause must hold only one.
            if self.nest.kind.waits_for_answers() || !tool.is_some_and(Tool::is_safe_to_repeat) {
                activity.is_past_retrying = true;
            }
            let refused = |error| CallPlan::Known(ToolResult::new(given.original(), Err(error)));
            plans.push(match activity.halt.clone() {
                Some(Halt::Paused) => CallPlan::Held,
                Some(Halt::Diverged(error)) => refused(error),
                None => match self.place_in_journal(for_journal, &mut activity.replay) {
                    Ok(recorded) => self.plan(given, &recorded, tool),
                    Err(past_limit) => refused(past_limit),
                },
            });
        }
        plans
    }

    /// The place that the call had before the pause, or else a new one.
    fn place_in_journal(&self, call: ToolCall, replay: &mut Replay) -> Result<RecordedCall, ToolError> {
        if let Some(recorded) = replay.next() {
            return Ok(recorded);
        }
        let Nest { place, call: parent, .. } = self.nest;
        let limits = self.executor.config.nesting;
        if place.depth > limits.depth {
            return Err(past_limit(&counted(limits.depth, "level")));
        }
        let call = call.with_id(nested_id(parent.id(), replay.made + 1));
        place.journal.write_call(parent.id(), &call, limits)?;
        replay.made += 1;
        Ok(RecordedCall { call, state: CallState::Due, contract: None })
    }

    fn plan(&self, given: &ToolCall, recorded: &RecordedCall, tool: Option<&Tool>) -> CallPlan {
        let call = given.original().clone().with_id(recorded.call.id());
        match &recorded.state {
            CallState::Done(result) => CallPlan::Known(result.clone()),
            CallState::Started => {
                let error = ToolError::cancelled("its caller did not wait for it").outcome_unknown();
                CallPlan::Known(ToolResult::new(&call, Err(error)))
            }
            state @ CallState::Suspended { .. } => self.resume(&call, state),
            state => match self.check_before_start(recorded, tool) {
                Ok(()) => match decided(call, state, given) {
                    Some(call) => CallPlan::Run(call),
                    None => CallPlan::Held,
                },
                Err(refusal) => CallPlan::Run(call.presentable().answered(Err(refusal))),
            },
        }
    }

    fn resume(&self, call: &ToolCall, state: &CallState) -> CallPlan {
        let journal = self.nest.place.journal.snapshot();
        // The run of a sub-agent has no journal of its own, and so does not know what this call has used so far.
        for allowance in self.scope.all_state::<Allowance>() {
            if !self.nest.allowances().any(|outer| outer.is(allowance)) {
                allowance.add(&journal.totals(call.id()));
            }
        }
        match state.for_executor(call) {
            Some(call) => CallPlan::Run(journal.resume(call)),
            None => CallPlan::Held,
        }
    }

    /// What a run would check of a call of its own.
    fn check_before_start(&self, recorded: &RecordedCall, tool: Option<&Tool>) -> Result<(), ToolError> {
        if let Some(tool) = tool
            && !recorded.state.may_have_run()
        {
            self.count_call(tool)?;
        }
        if let CallState::Due | CallState::Approved { .. } = recorded.state
            && let (Some(contract), Some(tool)) = (&recorded.contract, tool)
            && !contract.takes_same_calls(&Contract::of(tool))
        {
            return Err(tool_has_changed());
        }
        Ok(())
    }

    /// Takes one of the places that a tool's `max_calls_per_run` gives it in each run around.
    fn count_call(&self, tool: &Tool) -> Result<(), ToolError> {
        let Some(most) = tool.attributes().max_calls_per_run else { return Ok(()) };
        let mut highest = 0;
        for allowance in self.nest.allowances() {
            highest = highest.max(allowance.add_call(tool.name()));
        }
        if highest > most { Err(past_cap(tool.name(), most, "go on without it")) } else { Ok(()) }
    }
}

/// `call` with the decision on it. `given` is how the tool gave it.
fn decided(call: ToolCall, state: &CallState, given: &ToolCall) -> Option<ToolCall> {
    match (state, given.ruling()) {
        // A sub-agent's own run may answer a call, as when it refuses it. Only the journal can approve one.
        (CallState::Due, Some(Ruling::Answered(_, outcome))) => Some(call.presentable().answered(outcome.clone())),
        // Its result is to show what ran.
        (CallState::Approved { call: edited, edited: true }, _) => {
            state.for_executor(&call.mended(edited.arguments().to_owned(), &[]))
        }
        _ => state.for_executor(&call),
    }
}
