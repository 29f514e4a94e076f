//! Pausing on a call, a person's decision on it, and taking the run up again.

use super::calls::not_pending;
use super::{AgentError, AgentErrorKind, CallState, Phase, Run};
use crate::call::{ErrorKind, Need, Scope, ToolCall, ToolError, ToolOutput, ToolResult};
use crate::executor::{Executor, PendingCall, tool_has_changed};
use crate::registry::Catalog;
use crate::tool::{Contract, Tool};

/// A pending call of the open step.
struct Waiting {
    /// As the model made it.
    original: ToolCall,
    pending: PendingCall,
    /// For a nested call, what its tool was at the pause.
    contract: Option<Contract>,
}

/// How a tool differs from what the run last saw of it.
enum Difference {
    Missing,
    Changed,
}

impl Run {
    /// The calls that wait for a decision. Decide on any of them, in any order, and then resume the run.
    ///
    /// Those that a script, a sub-agent or another tool made are among them, under their own names.
    pub fn pending(&self) -> Vec<PendingCall> {
        let Some(step) = self.open_step() else { return Vec::new() };
        step.calls().flat_map(|(call, state)| step.pending_at(call, state)).collect()
    }

    /// Makes a call wait for a decision, as `executor` [said](crate::Batch::until_paused) that it must.
    ///
    /// The run notes the call's tool as it is now, for [`reattach`](Self::reattach) to compare.
    pub fn pause(&mut self, pending: PendingCall, executor: &Executor) -> Result<(), AgentError> {
        let call = match pending.call.suspension() {
            Some(suspension) => {
                self.suspend(suspension)?;
                &suspension.call
            }
            None => {
                self.make_wait(&pending)?;
                &pending.call
            }
        };
        self.look_at(executor);
        // An earlier call of this reply may have added the tool. It is announced after the open step's two messages.
        if !self.declarations.contains(call.name())
            && let Some(tool) = executor.all_tools().get(call.name())
        {
            self.declarations.declare(&[&tool], self.history.len() + 2);
        }
        Ok(())
    }

    fn make_wait(&mut self, PendingCall { call, need, .. }: &PendingCall) -> Result<(), AgentError> {
        match self.state_mut(call.id()) {
            Some(state @ (CallState::Due | CallState::Approved { .. })) => {
                *state = CallState::Waiting { call: call.clone(), need: *need };
                Ok(())
            }
            _ => Err(not_pending(call.id(), "is not due, so it cannot be paused")),
        }
    }

    /// Checks that a run which was saved, or has waited, can go on with this executor's tools.
    ///
    /// It is an error of kind `ToolChanged` if the tool of a pending or approved call is missing, or has another schema
    /// or version than at the pause. Wording does not count. A call that is only held behind those is refused if its
    /// tool has changed, so that the model can make it again.
    pub fn reattach(&mut self, executor: &Executor) -> Result<(), AgentError> {
        let Some(mut step) = self.open_step().cloned() else { return Ok(()) };
        let catalog = executor.all_tools().catalog();
        let (reply, journals) = (step.reply.clone(), step.journals.clone());
        for (call, state) in step.calls_mut() {
            let Some(difference) = self.difference(call.name(), &catalog) else { continue };
            let failing_with = |error| ToolResult::of(self.for_history(&reply, call), Err(error));
            match (&*state, journals.get(call.id())) {
                // Nothing inside it is left to run, so it can end here.
                (CallState::Suspended { .. }, Some(journal)) if !journal.reaches(call.id(), is_pending_or_approved) => {
                    let error = ToolError::new(ErrorKind::Policy, "its tool has changed during the pause");
                    *state = CallState::Done(journal.account_for(failing_with(error).tried_once()));
                }
                (CallState::Waiting { .. } | CallState::Approved { .. } | CallState::Suspended { .. }, _) => {
                    return Err(cannot_resume(call, &difference));
                }
                (CallState::Due, _) if matches!(difference, Difference::Changed) => {
                    *state = CallState::Answered(failing_with(tool_has_changed()));
                }
                _ => {}
            }
        }
        step.drop_journals_of_done_calls();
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
        let Waiting { original, pending, contract } = self.waiting_for_approval(id)?;
        let edited = pending.call.with_arguments(arguments.into());
        let checker = if pending.parent.is_some() {
            contract.map(|contract| Tool::restored(edited.name(), &contract.schema, None))
        } else {
            self.checker_for(edited.name())
        };
        if let Some(tool) = checker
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

    /// The tool itself knows more than its schema does, but a run that was loaded has only the schema.
    fn checker_for(&self, name: &str) -> Option<Tool> {
        match self.declarations.live(name) {
            Some(live) => Some(live.clone()),
            None => Some(self.declarations.get(name)?.checker()),
        }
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
            let call = match waiting.pending.parent {
                Some(_) => waiting.original.presentable(),
                None => self.for_history(&step.reply, &waiting.original),
            };
            self.decide(id, CallState::Answered(ToolResult::of(call, outcome)));
        }
        Ok(())
    }

    fn decide(&mut self, id: &str, decision: CallState) {
        match self.state_mut(id) {
            Some(state) => *state = decision,
            None => self.decide_nested(id, decision),
        }
    }

    fn waiting(&self, id: &str) -> Result<Waiting, AgentError> {
        let own = self.open_step().and_then(|step| step.calls().find(|(call, _)| call.id() == id));
        if let Some((original, state)) = own {
            return Ok(Waiting { original: original.clone(), pending: as_pending(id, state)?, contract: None });
        }
        let Some((_, nested)) = self.nested_call(id) else {
            return Err(not_pending(id, "is not among the run's open calls"));
        };
        let pending = PendingCall { parent: Some(nested.parent.to_owned()), ..as_pending(id, nested.state)? };
        Ok(Waiting {
            original: nested.call.clone(),
            pending,
            contract: nested.contract.map(|contract| Contract::clone(contract)),
        })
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
            step.must_check_answers = executor.has_after_hooks() || !executor.secrets(&Scope::new()).is_empty();
        }
    }

    fn difference(&self, name: &str, catalog: &Catalog) -> Option<Difference> {
        let Some(current) = catalog.get(name) else { return Some(Difference::Missing) };
        let last_seen = self.declarations.get(name)?.last_contract();
        if last_seen.takes_same_calls(&Contract::of(current)) { None } else { Some(Difference::Changed) }
    }
}

/// Fails, with the reason, unless the call `id` in this state waits for a decision.
fn as_pending(id: &str, state: &CallState) -> Result<PendingCall, AgentError> {
    match state {
        CallState::Waiting { call, need } => Ok(PendingCall::new(call.clone(), *need)),
        CallState::Due | CallState::Started | CallState::Suspended { .. } => {
            Err(not_pending(id, "is not waiting for a decision"))
        }
        CallState::Approved { .. } | CallState::Answered(_) | CallState::Done(_) => {
            Err(not_pending(id, "is settled already; a decision, once made, is final"))
        }
    }
}

fn is_pending_or_approved(state: &CallState) -> bool {
    matches!(state, CallState::Waiting { .. } | CallState::Approved { .. })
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
