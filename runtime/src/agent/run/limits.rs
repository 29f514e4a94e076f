//! A run's limit on steps and its budgets, and what happens when one is reached.

use super::{CallState, Phase, Run, Stop};
use crate::call::{ToolCall, ToolError, ToolResult};

const DEFAULT_MAX_STEPS: usize = 25;

impl Run {
    pub(super) fn max_steps(&self) -> usize {
        self.header.settings.max_steps.unwrap_or(DEFAULT_MAX_STEPS)
    }

    pub(super) fn has_budget(&self) -> bool {
        self.budget().is_set()
    }

    pub(super) fn limit_reached(&self) -> Option<Stop> {
        let (budget, spending) = (self.budget(), self.spending());
        if budget.is_out_of_tokens(&spending) {
            return Some(Stop::TokenBudget);
        }
        if budget.is_out_of_money(&spending) {
            return Some(Stop::CostBudget);
        }
        let is_unknown = spending.is_incomplete || self.steps.last().is_some_and(|step| step.reply.usage().is_none());
        if budget.is_set() && is_unknown {
            return Some(Stop::UsageUnknown);
        }
        if self.steps.len() >= self.max_steps() { Some(Stop::MaxSteps) } else { None }
    }

    /// A call that ends the run needs no further request, so it may run even at a limit. Its neighbours may not.
    pub(super) fn let_only_ending_calls_run(&mut self, limit: Stop) {
        let Some(mut step) = self.open_step().cloned() else { return self.halt(limit) };
        let ends_run =
            |call: &ToolCall, state: &CallState| *state == CallState::Due && self.declarations.ends_run(call.name());
        if !step.calls().any(|(call, state)| ends_run(call, state)) {
            return self.halt(limit);
        }
        let reply = step.reply.clone();
        for (call, state) in step.calls_mut() {
            if *state == CallState::Due && !ends_run(call, state) {
                let error = ToolError::cancelled(&limit).not_run();
                *state = CallState::Answered(ToolResult::of(self.for_history(&reply, call), Err(error)));
            }
        }
        self.phase = Phase::Calls(step);
    }
}
