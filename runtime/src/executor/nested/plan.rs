//! Giving each call of a nested batch its place in the journal, and finding out whether it is still to run.

use super::book::past_limit;
use super::journal::nested_id;
use super::nest::Halt;
use super::replay::{Earlier, Replay};
use super::{Allowance, Nest};
use crate::call::{CallState, Ruling, Scope, Secrets, ToolCall, ToolError, ToolResult};
use crate::executor::{Executor, past_cap, tool_has_changed};
use crate::sync::lock;
use crate::text::counted;
use crate::tool::{Contract, Tool};

/// What is to become of one call.
pub(super) enum Plan {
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
    pub(super) fn plan_all(&self, calls: &[ToolCall]) -> Vec<Plan> {
        let tools = self.executor.all_tools().catalog();
        let for_journal: Vec<_> = calls.iter().map(|call| self.secrets.masked_call(call.original())).collect();
        let mut activity = lock(&self.nest.activity);
        activity.is_used = true;
        if activity.halt.is_none() {
            activity.halt = activity.replay.check(&for_journal).err().map(Halt::Diverged);
        }

        let mut plans = Vec::new();
        for (own, for_journal) in calls.iter().zip(for_journal) {
            let tool = tools.get(own.original().name());
            // The replay after a pause is one try, so the journal of a tool that can pause must hold only one.
            if self.nest.kind.waits_for_answers() || !tool.is_some_and(Tool::is_safe_to_repeat) {
                activity.is_past_retrying = true;
            }
            let place = match activity.halt.clone() {
                Some(Halt::Paused) => {
                    plans.push(Plan::Held);
                    continue;
                }
                Some(Halt::Diverged(error)) => Err(error),
                None => self.place_in_journal(for_journal, &mut activity.replay),
            };
            plans.push(match place {
                Ok(earlier) => self.plan(own, &earlier, tool),
                Err(refusal) => Plan::Known(ToolResult::new(own.original(), Err(refusal))),
            });
        }
        plans
    }

    /// The place that the call had before the pause, or else a new one.
    fn place_in_journal(&self, call: ToolCall, replay: &mut Replay) -> Result<Earlier, ToolError> {
        if let Some(earlier) = replay.next() {
            return Ok(earlier);
        }
        let Nest { place, call: parent, .. } = self.nest;
        let limits = self.executor.config.nesting;
        if place.depth > limits.depth {
            return Err(past_limit(&counted(limits.depth, "level")));
        }
        let call = call.with_id(nested_id(parent.id(), replay.made + 1));
        place.book.write_call(parent.id(), &call, limits)?;
        replay.made += 1;
        Ok(Earlier { call, state: CallState::Due, contract: None })
    }

    fn plan(&self, own: &ToolCall, earlier: &Earlier, tool: Option<&Tool>) -> Plan {
        let call = own.original().clone().with_id(earlier.call.id());
        match &earlier.state {
            CallState::Done(result) => Plan::Known(result.clone()),
            CallState::Started => {
                let error = ToolError::cancelled("its caller did not wait for it").outcome_unknown();
                Plan::Known(ToolResult::new(&call, Err(error)))
            }
            state @ CallState::Suspended { .. } => self.resume(&call, state),
            state => match self.check_before_start(earlier, tool) {
                Ok(()) => decided(call, state, own).map_or(Plan::Held, Plan::Run),
                Err(refusal) => Plan::Run(call.presentable().answered(Err(refusal))),
            },
        }
    }

    fn resume(&self, call: &ToolCall, state: &CallState) -> Plan {
        let journal = self.nest.place.book.journal();
        // The run of a sub-agent has no journal of its own, and so does not know what this call has used so far.
        for allowance in self.scope.all_state::<Allowance>() {
            if !self.nest.allowances().any(|outer| outer.is(allowance)) {
                allowance.add(&journal.totals(call.id()));
            }
        }
        state.for_executor(call).map_or(Plan::Held, |call| Plan::Run(journal.resume(call)))
    }

    /// What a run would check of a call of its own.
    fn check_before_start(&self, earlier: &Earlier, tool: Option<&Tool>) -> Result<(), ToolError> {
        if let Some(tool) = tool
            && !earlier.state.may_have_run()
        {
            self.count_call(tool)?;
        }
        if let CallState::Due | CallState::Approved { .. } = earlier.state
            && let (Some(contract), Some(tool)) = (&earlier.contract, tool)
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

/// `call` with the decision on it. `own` is how the tool gave it.
fn decided(call: ToolCall, state: &CallState, own: &ToolCall) -> Option<ToolCall> {
    match (state, own.ruling()) {
        // A sub-agent's own run has answered it. Its approvals, unlike that, are not to be believed here.
        (CallState::Due, Some(Ruling::Answered(_, outcome))) => Some(call.presentable().answered(outcome.clone())),
        // Its result is to show what ran.
        (CallState::Approved { call: edited, edited: true }, _) => {
            state.for_executor(&call.mended(edited.arguments().to_owned(), &[]))
        }
        _ => state.for_executor(&call),
    }
}
