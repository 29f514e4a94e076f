//! One reply with the results of its calls, while they come in and once they have.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::call::{Approved, ToolCall, ToolResult};
use crate::executor::Need;
use crate::model::{Reply, has_object};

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
    /// Whether it paused under an executor with `after_call` hooks, which answers from outside must then pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_after_hooks: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallState {
    Due,
    /// `call` has the final arguments.
    Waiting {
        call: ToolCall,
        need: Need,
    },
    Approved {
        call: ToolCall,
        edited: bool,
    },
    Started,
    /// Refused by the run, denied or answered, and not yet seen by an executor's hooks.
    #[serde(rename = "given")]
    Answered(ToolResult),
    Done(ToolResult),
}

impl CallState {
    pub(crate) fn result(&self) -> Option<&ToolResult> {
        match self {
            Self::Answered(result) | Self::Done(result) => Some(result),
            _ => None,
        }
    }

    /// Whether its effect may have begun. Whoever answers a call elsewhere may have acted on it already.
    pub(crate) fn may_have_started(&self) -> bool {
        matches!(self, Self::Started | Self::Waiting { need: Need::Answer, .. })
    }

    /// The call as an executor is to get it, with what was decided. None if there is nothing left for one to do.
    pub(super) fn for_executor(&self, original: &ToolCall) -> Option<ToolCall> {
        match self {
            Self::Due => Some(original.clone()),
            Self::Waiting { .. } => Some(original.undecided()),
            Self::Approved { call, edited } => {
                Some(call.approved(Approved { original: original.clone(), was_edited: *edited }))
            }
            Self::Answered(result) => Some(result.call().answered(result.outcome())),
            Self::Started | Self::Done(_) => None,
        }
    }

    fn belongs_to(&self, original: &ToolCall) -> bool {
        let is_same = |call: &ToolCall| call.id() == original.id() && call.name() == original.name();
        match self {
            Self::Due | Self::Started => true,
            Self::Waiting { call, .. } | Self::Approved { call, .. } => is_same(call),
            Self::Answered(result) | Self::Done(result) => is_same(result.call()) && has_object(result.call()),
        }
    }
}

impl OpenStep {
    pub(crate) fn new(reply: Reply) -> Self {
        Self { states: vec![CallState::Due; reply.calls().len()], reply, has_after_hooks: false }
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = (&ToolCall, &CallState)> {
        self.reply.calls().iter().zip(&self.states)
    }

    pub(super) fn calls_mut(&mut self) -> impl Iterator<Item = (&ToolCall, &mut CallState)> {
        self.reply.calls().iter().zip(&mut self.states)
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
            && self.calls().all(|(call, state)| state.belongs_to(call))
    }
}
