//! The calls inside the open step's calls: their journals, and decisions on those that wait.

use super::calls::not_pending;
use super::{AgentError, CallState, Phase, Run, Stop};
use crate::call::{ToolCall, ToolError, ToolResult};
use crate::executor::{NestedCall, NestedRecords, RecordKind, Suspension};

/// How a suspended call ends when its run is abandoned.
pub(in crate::agent) struct Cancelled {
    pub(in crate::agent) result: ToolResult,
    /// The id of the call that made it.
    pub(in crate::agent) parent: Option<String>,
}

impl Run {
    /// Takes what has happened inside a call, from [`Batch::on_nested`](crate::Batch::on_nested).
    ///
    /// Record the run after this. If its process then ends, the call's result says which of its own calls had started.
    pub fn note_nested(&mut self, records: NestedRecords) -> Result<(), AgentError> {
        let NestedRecords { call, position, records } = records;
        let is_running = self.state_mut(&call).is_some_and(|state| state.result().is_none());
        let unexpected = || not_pending(&call, "is not waiting for these records");
        let Phase::Calls(step) = &mut self.phase else { return Err(unexpected()) };
        let known_records = step.journals.get(&call).map_or(0, |journal| journal.records().len());
        if !is_running || position != known_records {
            return Err(unexpected());
        }
        step.journals.entry(call).or_default().extend(&records);
        Ok(())
    }

    /// This is called once for each call that waits inside the suspended one, and keeps the longest journal.
    pub(super) fn suspend(&mut self, suspension: &Suspension) -> Result<(), AgentError> {
        let Suspension { call, journal } = suspension;
        match self.state_mut(call.id()) {
            Some(state) if state.result().is_none() => *state = CallState::Suspended { call: call.clone() },
            _ => return Err(not_pending(call.id(), "is not running, so it cannot be paused")),
        }
        if let Phase::Calls(step) = &mut self.phase {
            let own = step.journals.entry(call.id().to_owned()).or_default();
            if own.records().len() < journal.records().len() {
                own.clone_from(journal);
            }
        }
        Ok(())
    }

    /// The call with this id inside a suspended call, and the id of that one.
    pub(super) fn nested_call(&self, id: &str) -> Option<(&str, NestedCall<'_>)> {
        let step = self.open_step()?;
        for (outermost, state) in step.calls() {
            let Some(journal) = step.journal_to_replay(outermost, state) else { continue };
            let inside = journal.reachable_from(outermost.id());
            if let Some(nested) = inside.into_iter().find(|nested| nested.call.id() == id) {
                return Some((outermost.id(), nested));
            }
        }
        None
    }

    pub(super) fn decide_nested(&mut self, id: &str, decision: CallState) {
        let Some(outermost) = self.nested_call(id).map(|(outermost, _)| outermost.to_owned()) else { return };
        if let Phase::Calls(step) = &mut self.phase {
            step.journals.entry(outermost).or_default().push(id, RecordKind::State(decision));
        }
    }

    /// Each comes before the calls around it.
    pub(in crate::agent) fn suspended_calls_as_cancelled(&self) -> Vec<Cancelled> {
        let Some(step) = self.open_step() else { return Vec::new() };
        let mut cancelled = Vec::new();
        for (outermost, state) in step.calls() {
            let Some(journal) = step.journal_to_replay(outermost, state) else { continue };
            let result_of = |call: &ToolCall| {
                let error = ToolError::cancelled(Stop::Cancelled).outcome_unknown();
                journal.account_for(ToolResult::new(call, Err(error)))
            };
            for nested in journal.reachable_from(outermost.id()).into_iter().rev() {
                if let CallState::Suspended { .. } = nested.state {
                    cancelled
                        .push(Cancelled { result: result_of(nested.call), parent: Some(nested.parent.to_owned()) });
                }
            }
            cancelled.push(Cancelled { result: result_of(outermost), parent: None });
        }
        cancelled
    }

    /// For a sub-agent's run that is about to be saved. The journal around it knows how far those calls have come.
    pub(in crate::agent) fn make_started_calls_due(&mut self) {
        if let Phase::Calls(step) = &mut self.phase {
            for state in step.states.iter_mut().filter(|state| **state == CallState::Started) {
                *state = CallState::Due;
            }
        }
    }
}
