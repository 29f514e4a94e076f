//! What a run has used, with the calls and agents inside its calls.

use super::{CallState, Run};
use crate::call::{Spending, ToolResult, Totals};
use crate::executor::{Allowance, Budget};
use crate::model::Usage;

impl Run {
    /// The tokens that this run used: for its steps, for any summaries, and in the [agents](crate::Agent::as_tool)
    /// that it called.
    pub fn usage(&self) -> Usage {
        self.spending().usage
    }

    /// What this run cost, if [prices](crate::model::Settings::prices) were given.
    ///
    /// An agent that it called counts at its own prices, if it has any.
    pub fn cost(&self) -> Option<f64> {
        self.header.settings.prices.map(|prices| self.spending().cost(prices))
    }

    pub(super) fn spending(&self) -> Spending {
        let mut spending = self.totals.spending;
        spending.add(self.own_spending());
        spending.add(self.inside_open_step().spending);
        spending
    }

    fn own_spending(&self) -> Spending {
        Spending::of(Some(self.usage), None)
    }

    pub(super) fn budget(&self) -> Budget {
        let settings = &self.header.settings;
        Budget { max_tokens: settings.max_tokens, max_cost: settings.max_cost, prices: settings.prices }
    }

    /// What the open step's calls may still use.
    pub(super) fn allowance(&self) -> Allowance {
        let mut used = self.totals.clone();
        used.add(&self.inside_open_step());
        used.spending.add(self.own_spending());
        for (call, state) in self.open_step().iter().flat_map(|step| step.calls()) {
            if state.result().is_none_or(ToolResult::may_have_run) {
                used.add_calls(call.name(), 1);
            }
        }
        Allowance::new(self.budget(), used)
    }

    fn inside_open_step(&self) -> Totals {
        let mut totals = Totals::default();
        let Some(step) = self.open_step() else { return totals };
        for (id, journal) in &step.journals {
            totals.add(&journal.totals(id));
        }
        for nested in step.states.iter().filter_map(CallState::result).filter_map(ToolResult::nested) {
            totals.add(nested);
        }
        totals
    }
}

/// Counts results that enter the history.
pub(super) fn count(results: &[ToolResult], totals: &mut Totals) {
    for result in results {
        if result.may_have_run() && result.follows().is_none() {
            totals.add_calls(result.call().name(), 1);
        }
        if let Some(nested) = result.nested() {
            totals.add(nested);
        }
    }
}
