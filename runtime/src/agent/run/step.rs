//! One reply with the results of its calls, while they come in and once they have.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::call::{CallState, ToolCall, ToolError, ToolResult};
use crate::executor::{Journal, PendingCall};
use crate::model::Reply;

/// One reply of the model, and the results of its calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub(super) reply: Reply,
    pub(super) results: Arc<[ToolResult]>,
}

impl Step {
    /// The reply, with its text, calls and usage.
    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    /// One result for each call. Empty until all of them are in.
    pub fn results(&self) -> &[ToolResult] {
        &self.results
    }
}

/// The newest reply, while some of its calls have no result. It is not in the history yet.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenStep {
    pub(crate) reply: Reply,
    /// One for each of the reply's calls.
    #[serde(rename = "slots")]
    pub(crate) states: Vec<CallState>,
    /// Whether it paused under `after_call` hooks or secrets, so that answers from outside must pass an executor.
    #[serde(rename = "has_after_hooks", default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) must_check_answers: bool,
    /// By id, for the calls without a result whose tools have made calls.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) journals: BTreeMap<String, Journal>,
    /// By id, how often a call was made due again after the process that had started it died.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) repeats: BTreeMap<String, u32>,
}

impl OpenStep {
    pub(crate) fn new(reply: Reply) -> Self {
        let states = vec![CallState::Due; reply.calls().len()];
        Self::with_states(reply, states)
    }

    pub(crate) fn with_states(reply: Reply, states: Vec<CallState>) -> Self {
        Self { reply, states, must_check_answers: false, journals: BTreeMap::new(), repeats: BTreeMap::new() }
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = (&ToolCall, &CallState)> {
        self.reply.calls().iter().zip(&self.states)
    }

    pub(super) fn calls_mut(&mut self) -> impl Iterator<Item = (&ToolCall, &mut CallState)> {
        self.reply.calls().iter().zip(&mut self.states)
    }

    /// The call as an executor is to get it. None if there is nothing left for one to do.
    pub(super) fn for_executor(&self, call: &ToolCall, state: &CallState) -> Option<ToolCall> {
        let decided = state.for_executor(call)?;
        match self.journal_to_replay(call, state) {
            Some(journal) => Some(journal.resume(decided)),
            None => Some(decided),
        }
    }

    /// The call itself if it waits, or else those that wait inside it.
    pub(super) fn pending_at(&self, call: &ToolCall, state: &CallState) -> Vec<PendingCall> {
        match (state, self.journal_to_replay(call, state)) {
            (CallState::Waiting { call, need }, _) => vec![PendingCall::new(call.clone(), *need)],
            (_, Some(journal)) => PendingCall::inside(call.id(), journal),
            (_, None) => Vec::new(),
        }
    }

    /// Whether the call waits for a decision, or one inside it does.
    pub(super) fn waits_at(&self, call: &ToolCall, state: &CallState) -> bool {
        match self.journal_to_replay(call, state) {
            Some(journal) => journal.has_pending(call.id()),
            None => matches!(state, CallState::Waiting { .. }),
        }
    }

    pub(super) fn journal_to_replay(&self, call: &ToolCall, state: &CallState) -> Option<&Journal> {
        if let CallState::Suspended { .. } = state { self.journals.get(call.id()) } else { None }
    }

    /// A call that was cut off once may have had its effect, however it ends the next time without running.
    pub(super) fn doubt_repeated_calls_that_did_not_run(&mut self) {
        for (call, state) in self.reply.calls().iter().zip(&mut self.states) {
            if let CallState::Done(result) = state
                && self.repeats.contains_key(call.id())
                && !result.may_have_run()
            {
                let error = ToolError::cancelled("its process ended, and it was not started again");
                *result = ToolResult::of(result.call().clone(), Err(error.outcome_unknown()));
            }
        }
    }

    pub(super) fn drop_journals_of_done_calls(&mut self) {
        for (call, state) in self.reply.calls().iter().zip(&self.states) {
            if let CallState::Done(_) = state {
                self.journals.remove(call.id());
            }
        }
    }

    /// Puts `call` in the place of the reply's call with its id.
    pub(crate) fn replace_call(&mut self, call: &ToolCall) {
        let calls = self.reply.calls().iter().map(|own| if own.id() == call.id() { call } else { own });
        self.reply = self.reply.clone().with_calls(calls.cloned().collect());
    }

    /// The whole step, once every call is done. Its reply then has the calls as they were mended.
    pub(crate) fn closed(&self) -> Option<Step> {
        let mut results = Vec::new();
        for state in &self.states {
            let CallState::Done(result) = state else { return None };
            results.push(result.clone());
        }
        let calls = results.iter().map(|result| result.call().clone()).collect();
        Some(Step { reply: self.reply.clone().with_calls(calls), results: results.into() })
    }

    pub(super) fn is_well_formed(&self) -> bool {
        self.reply.is_sound()
            && !self.states.is_empty()
            && self.states.len() == self.reply.calls().len()
            && self.calls().all(|(call, state)| state.belongs_to(call) && self.has_right_journal(call, state))
    }

    /// Without its journal, a suspended call would make all its calls again.
    fn has_right_journal(&self, call: &ToolCall, state: &CallState) -> bool {
        let id = call.id();
        let is_suspended = matches!(state, CallState::Suspended { .. });
        let Some(journal) = self.journals.get(id) else { return !is_suspended };
        let shows_why = journal.has_decision(id) || journal.has_pending(id);
        journal.is_well_formed(id) && (shows_why || !is_suspended)
    }
}
