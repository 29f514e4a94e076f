//! The calls that a run refuses by itself, before any executor sees them.

use super::{CallState, Run};
use crate::call::{ErrorKind, ToolCall, ToolError, ToolResult};
use crate::executor::{not_callable, past_cap};
use crate::json::quoted;
use crate::model::Reply;

impl Run {
    /// Each call of a new reply is due, or else answered with its refusal.
    pub(super) fn first_states(&self, reply: &Reply) -> Vec<CallState> {
        let mut states = Vec::new();
        let mut due = Vec::new();
        for call in reply.calls() {
            match self.refusal(call, &due) {
                Some(refusal) => {
                    states.push(CallState::Answered(ToolResult::of(self.for_history(reply, call), Err(refusal))))
                }
                None => {
                    states.push(CallState::Due);
                    due.push(call);
                }
            }
        }
        states
    }

    /// `due` has the calls before it in its reply that are to run.
    fn refusal(&self, call: &ToolCall, due: &[&ToolCall]) -> Option<ToolError> {
        if !self.may_be_called(call) {
            return Some(not_callable(call.name()));
        }
        // The answer is the same for a deferred tool as for none, so that it gives nothing away.
        if !self.declarations.contains(call.name())
            && let Some(search) = self.declarations.search_tool()
        {
            let message =
                format!("no tool {} is loaded; find the tool that you need with {search}", quoted(call.name()));
            return Some(ToolError::new(ErrorKind::NotFound, message));
        }
        self.past_its_cap(call, due)
    }

    /// The refusal of a call that is past its tool's cap. `due` has the calls before it in its reply that are to run.
    fn past_its_cap(&self, call: &ToolCall, due: &[&ToolCall]) -> Option<ToolError> {
        let name = call.name();
        let most = self.declarations.max_calls_per_run(name)?;
        let made = self.totals.calls_of(name);
        let promised = due.iter().filter(|earlier| earlier.name() == name).count();
        if made.saturating_add(promised) < most {
            return None;
        }
        // An earlier call of this reply may yet be refused, and leave its place.
        let advice = if made < most { "the calls before this one take what is left" } else { "go on without it" };
        Some(past_cap(name, most, advice))
    }

    fn may_be_called(&self, call: &ToolCall) -> bool {
        // An earlier call may add a tool. The executor then judges it, except by these rules, which only the run knows.
        let allows_undeclared = !self.calls_are_off() && !self.header.is_opening;
        if allows_undeclared && self.callable.is_none() {
            return true;
        }
        if self.declarations.contains(call.name()) { self.is_callable(call.name()) } else { allows_undeclared }
    }
}
