//! The calls of the newest reply, from due to done.

use super::{AgentError, AgentErrorKind, CallState, Phase, Run, Stop};
use crate::budget;
use crate::call::{ErrorKind, ToolCall, ToolError, ToolResult};
use crate::json::quoted;
use crate::model::{Message, Reply};

impl Run {
    /// Every call of the newest reply that has neither started nor a result, pending ones included.
    ///
    /// [`next`](Self::next) stops at the first pending call. Give these to [`Batch::until_paused`](crate::Batch::until_paused)
    /// instead, and calls that may overlap with a pending one run too. A pending call names no tool here, so that
    /// nothing can run it.
    pub fn open_calls(&self) -> Vec<ToolCall> {
        let Some(step) = self.open_step() else { return Vec::new() };
        step.calls().filter_map(|(call, state)| step.for_executor(call, state)).collect()
    }

    /// Notes that a call's tool is about to start. Record the run after this, and only then start the tool.
    ///
    /// If the run is abandoned or its process ends, that call has an unknown outcome instead of not having run.
    pub fn start_call(&mut self, id: &str) -> Result<(), AgentError> {
        match self.state_mut(id) {
            Some(state @ (CallState::Due | CallState::Approved { .. } | CallState::Suspended { .. })) => {
                *state = CallState::Started;
                Ok(())
            }
            _ => Err(not_pending(id, "is not due to start")),
        }
    }

    /// Takes the result of a call that [`next`](Self::next) asked for.
    pub fn settle(&mut self, result: ToolResult) -> Result<(), AgentError> {
        let id = result.call().id().to_owned();
        let must_check_answers = self.open_step().is_some_and(|step| step.must_check_answers);
        let state = match self.state_mut(&id) {
            None | Some(CallState::Done(_) | CallState::Waiting { .. }) => {
                return Err(not_pending(&id, "is not waiting for its result"));
            }
            Some(state) => state,
        };
        *state = match &*state {
            // Something other than an executor has tried to run the stand-in for an answer. The answer stands.
            CallState::Answered(answer) if answer.call().name() != result.call().name() => {
                if must_check_answers {
                    return Err(not_pending(
                        &id,
                        "has an answer that must pass its executor's `after_call` hooks and masks",
                    ));
                }
                CallState::Done(answer.clone())
            }
            _ => CallState::Done(result),
        };
        if let Phase::Calls(step) = &mut self.phase {
            step.drop_journals_of_done_calls();
            step.doubt_repeated_calls_that_did_not_run();
        }
        Ok(())
    }

    /// The calls up to the first that waits or runs, and any answers.
    pub(super) fn due_calls(&self) -> Vec<ToolCall> {
        let Some(step) = self.open_step() else { return Vec::new() };
        let mut due = Vec::new();
        let mut is_held = false;
        for (call, state) in step.calls() {
            if *state == CallState::Started || step.waits_at(call, state) {
                is_held = true;
            } else if !is_held || matches!(state, CallState::Answered(_)) {
                due.extend(step.for_executor(call, state));
            }
        }
        due
    }

    pub(super) fn state_mut(&mut self, id: &str) -> Option<&mut CallState> {
        let Phase::Calls(step) = &mut self.phase else { return None };
        step.calls_mut().find(|(call, _)| call.id() == id).map(|(_, state)| state)
    }

    /// A call that is not run, with arguments that a history can hold.
    pub(super) fn for_history(&self, reply: &Reply, call: &ToolCall) -> ToolCall {
        // Mending the arguments of a cut reply would make up what the model meant.
        if reply.is_sound()
            && let Some(declared) = self.declarations.get(call.name())
            // The checker reads its schema anew for each call, which must be quick too.
            && let Ok(mended) = budget::within(budget::QUICK, || declared.checker().mend_for_history(call))
        {
            return mended;
        }
        call.presentable()
    }

    /// Once every call is done, moves the step into the history, and stops the run if that ends it.
    pub(super) fn end_step_if_done(&mut self) {
        if self.push_step_if_done() {
            self.stop_if_last_step_ends_run();
        }
    }

    /// Closes the open step of a run whose process ended in mid-call.
    pub(in crate::agent) fn end_interrupted_step(&mut self) {
        self.close_open_step("the process ended");
        self.stop_if_last_step_ends_run();
    }

    fn stop_if_last_step_ends_run(&mut self) {
        let results = self.steps.last().map(|step| step.results.clone()).unwrap_or_default();
        let ending = results.iter().find(|result| {
            !result.is_error() && !result.is_interim() && self.declarations.ends_run(result.call().name())
        });
        if let Some(result) = ending {
            self.tally.answer = Some(result.full_text().to_owned());
            self.phase = Phase::Stopped(Stop::Tool);
        } else if let Some(limit) = self.limit_reached() {
            self.halt(limit);
        } else {
            self.check_for_repeats();
        }
    }

    /// Answers each open call with the reason why it gets no other result, and moves the step into the history.
    pub(super) fn close_open_step(&mut self, reason: &str) {
        let Some(mut step) = self.open_step().cloned() else { return };
        let (reply, must_check_answers) = (step.reply.clone(), step.must_check_answers);
        let journals = std::mem::take(&mut step.journals);
        for (call, state) in step.calls_mut() {
            let cancelled = ToolError::cancelled(reason);
            let error = match &*state {
                CallState::Done(_) => continue,
                CallState::Answered(answer) if !must_check_answers || is_refusal(answer) => {
                    *state = CallState::Done(answer.clone());
                    continue;
                }
                CallState::Answered(_) => {
                    ToolError::cancelled(format_args!("{reason} before its answer was checked")).outcome_unknown()
                }
                state if state.may_have_started() => cancelled.outcome_unknown(),
                _ => cancelled.not_run(),
            };
            let result = ToolResult::of(self.for_history(&reply, call), Err(error));
            *state = CallState::Done(match journals.get(call.id()) {
                Some(journal) => journal.account_for(result),
                None => result,
            });
        }
        step.doubt_repeated_calls_that_did_not_run();
        self.phase = Phase::Calls(step);
        self.push_step_if_done();
    }

    fn push_step_if_done(&mut self) -> bool {
        let Some(step) = self.open_step().and_then(|step| step.closed()) else { return false };
        self.push(Message::Assistant(step.reply.clone()));
        self.push(Message::Results(step.results.clone()));
        if let Some(last) = self.steps.last_mut() {
            *last = step;
        }
        self.phase = Phase::Ask;
        true
    }
}

/// Whether the result says only why a call did not run, and so holds nothing from outside.
fn is_refusal(result: &ToolResult) -> bool {
    result
        .error()
        .is_some_and(|error| matches!(error.kind(), ErrorKind::Denied | ErrorKind::Policy | ErrorKind::Cancelled))
}

pub(super) fn not_pending(id: &str, why: &str) -> AgentError {
    AgentError::new(AgentErrorKind::NotPending, format!("call {} {why}", quoted(id)))
}
