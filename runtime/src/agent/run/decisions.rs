//! Pausing on a call, a person's decision on it, and taking the run up again.

use super::calls::not_pending;
use super::{AgentError, AgentErrorKind, CallState, Phase, Run};
use crate::call::{ErrorKind, ToolCall, ToolError, ToolOutput, ToolResult};
use crate::executor::{Executor, Need, PendingCall};
use crate::model::Contract;
use crate::registry::Catalog;

/// A pending call of the open step.
struct Waiting {
    /// As the model made it.
    original: ToolCall,
    pending: PendingCall,
}

/// How a tool differs from what the run last saw of it.
enum Difference {
    Missing,
    Changed,
}

impl Run {
    /// The calls that wait for a decision. Decide on any of them, in any order, and then resume the run.
    pub fn pending(&self) -> Vec<PendingCall> {
        let mut pending = Vec::new();
        for state in self.open_step().iter().flat_map(|step| &step.states) {
            if let CallState::Waiting { call, need } = state {
                pending.push(PendingCall { call: call.clone(), need: *need });
            }
        }
        pending
    }

    /// Makes a call wait for a decision, as `executor` [said](crate::Batch::until_paused) that it must.
    ///
    /// The run notes the call's tool as it is now, for [`reattach`](Self::reattach) to compare.
    pub fn pause(&mut self, pending: PendingCall, executor: &Executor) -> Result<(), AgentError> {
        let PendingCall { call, need } = pending;
        match self.state_mut(call.id()) {
            Some(state @ (CallState::Due | CallState::Approved { .. })) => {
                *state = CallState::Waiting { call: call.clone(), need }
            }
            _ => return Err(not_pending(call.id(), "is not due, so it cannot be paused")),
        }
        self.look_at(executor);
        // An earlier call of this reply may have added the tool. It is announced after the open step's two messages.
        if !self.declarations.contains(call.name())
            && let Some(tool) = executor.all_tools().get(call.name())
        {
            self.declarations.declare(&[&tool], self.history.len() + 2);
        }
        Ok(())
    }

    /// Checks that a run which was saved, or has waited, can go on with this executor's tools.
    ///
    /// It is an error of kind `ToolChanged` if the tool of a pending or approved call is missing, or has another schema
    /// or version than at the pause. Wording does not count. A call that is only held behind those is refused if its
    /// tool has changed, so that the model can make it again.
    pub fn reattach(&mut self, executor: &Executor) -> Result<(), AgentError> {
        let Some(mut step) = self.open_step().cloned() else { return Ok(()) };
        let catalog = executor.all_tools().catalog();
        let reply = step.reply.clone();
        for (call, state) in step.calls_mut() {
            match (&*state, self.difference(call.name(), &catalog)) {
                (CallState::Waiting { .. } | CallState::Approved { .. }, Some(difference)) => {
                    return Err(cannot_resume(call, &difference));
                }
                (CallState::Due, Some(Difference::Changed)) => {
                    let error =
                        ToolError::new(ErrorKind::Policy, "its tool has changed since the call was made").not_run();
                    *state = CallState::Answered(ToolResult::of(self.for_history(&reply, call), Err(error)));
                }
                _ => {}
            }
        }
        self.phase = Phase::Calls(step);
        self.look_at(executor);
        Ok(())
    }

    /// Approves a pending call. Like every decision, this is final.
    pub fn approve(&mut self, id: &str) -> Result<(), AgentError> {
        let waiting = self.waiting_for_approval(id)?;
        self.decide(id, CallState::Approved { call: waiting.pending.call, edited: false });
        Ok(())
    }

    /// Approves a pending call with this JSON text as its arguments. If they break the schema, it stays pending.
    ///
    /// The history shows the edited arguments, so that the model knows what ran.
    pub fn approve_edited(&mut self, id: &str, arguments: impl Into<String>) -> Result<(), AgentError> {
        let Waiting { original, pending } = self.waiting_for_approval(id)?;
        let edited = pending.call.with_arguments(arguments.into());
        // The tool itself knows more than its schema does, but a run that was loaded has only the schema.
        let live = self.declarations.live(edited.name()).cloned();
        if let Some(tool) = live.or_else(|| Some(self.declarations.get(edited.name())?.checker()))
            && let Err(rejected) = tool.check(&edited)
        {
            return Err(AgentError::new(AgentErrorKind::InvalidArguments, rejected.error.message()));
        }
        if let Phase::Calls(step) = &mut self.phase {
            step.replace_call(&original.mended(edited.arguments().to_owned(), &[]));
        }
        self.decide(id, CallState::Approved { call: edited, edited: true });
        Ok(())
    }

    /// Denies a pending call. The model reads the reason.
    pub fn deny(&mut self, id: &str, reason: &str) -> Result<(), AgentError> {
        self.answer_call(id, Err(ToolError::denied(reason)))
    }

    /// Gives a pending call its result, instead of running it. That works for one that waits for approval too.
    ///
    /// The result enters the history once it has passed the executor's `after_call` hooks.
    pub fn answer_call(&mut self, id: &str, outcome: Result<ToolOutput, ToolError>) -> Result<(), AgentError> {
        let waiting = self.waiting(id)?;
        if let Some(step) = self.open_step() {
            let call = self.for_history(&step.reply, &waiting.original);
            self.decide(id, CallState::Answered(ToolResult::of(call, outcome)));
        }
        Ok(())
    }

    fn decide(&mut self, id: &str, decision: CallState) {
        if let Some(state) = self.state_mut(id) {
            *state = decision;
        }
    }

    fn waiting(&self, id: &str) -> Result<Waiting, AgentError> {
        let found = self.open_step().and_then(|step| step.calls().find(|(call, _)| call.id() == id));
        let why_not = match found {
            Some((original, CallState::Waiting { call, need })) => {
                return Ok(Waiting {
                    original: original.clone(),
                    pending: PendingCall { call: call.clone(), need: *need },
                });
            }
            Some((_, CallState::Due | CallState::Started)) => "is not waiting for a decision",
            Some(_) => "is settled already; a decision, once made, is final",
            None => "is not among the run's open calls",
        };
        Err(not_pending(id, why_not))
    }

    fn waiting_for_approval(&self, id: &str) -> Result<Waiting, AgentError> {
        let waiting = self.waiting(id)?;
        match waiting.pending.need {
            Need::Approval => Ok(waiting),
            Need::Answer => Err(not_pending(id, "waits for its result, not for approval; use `answer_call` or `deny`")),
        }
    }

    fn look_at(&mut self, executor: &Executor) {
        self.declarations.look_at(&executor.all_tools().catalog());
        if let Phase::Calls(step) = &mut self.phase {
            step.has_after_hooks = executor.has_after_hooks();
        }
    }

    fn difference(&self, name: &str, catalog: &Catalog) -> Option<Difference> {
        let Some(current) = catalog.get(name) else { return Some(Difference::Missing) };
        let last_seen = self.declarations.get(name)?.last_contract();
        if last_seen.takes_same_calls(&Contract::of(current)) { None } else { Some(Difference::Changed) }
    }
}

fn cannot_resume(call: &ToolCall, difference: &Difference) -> AgentError {
    let fault = match difference {
        Difference::Missing => "is missing",
        Difference::Changed => "has another schema or version now",
    };
    let message = format!(
        "the run cannot be resumed: its tool {:?} {fault}; restore the tool, deny the pending call, or abandon the run",
        call.name()
    );
    AgentError::new(AgentErrorKind::ToolChanged, message)
}
