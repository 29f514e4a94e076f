//! Taking in a reply, and deciding whether the run goes on.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{AgentError, OpenStep, Phase, Run, Step, Stop};
use crate::call::{ToolCall, derived_id};
use crate::executor::looks_nested;
use crate::json::{Json, clip};
use crate::model::{Finish, Message, ModelError, ModelErrorKind, Reply, Usage};

impl Run {
    /// Takes the reply to the last [`request`](Self::request). Repeated call ids are made [unique](Self::next_call_id), and
    /// a garbled name is mended where exactly one callable tool fits.
    pub fn receive(&mut self, reply: Reply) -> Result<(), AgentError> {
        self.expect_to_ask()?;
        if self.is_summary_due() {
            self.receive_summary(&reply);
        } else {
            self.receive_step(reply);
        }
        Ok(())
    }

    /// Takes the error of the last [`request`](Self::request), and says whether to go on with [`next`](Self::next).
    ///
    /// A run recovers from an overflow if it has a [`Compaction`](crate::model::Compaction) and can still send less,
    /// and from a failed call as often as its [`call_retries`](crate::model::Settings::call_retries) allow.
    pub fn recover(&mut self, error: &ModelError) -> bool {
        if self.phase != Phase::Ask {
            return false;
        }
        match error.kind() {
            ModelErrorKind::ContextOverflow => self.compact_after_overflow(),
            ModelErrorKind::FailedCall
                if self.is_summary_due() || self.failed_calls_in_a_row() < self.call_retries() =>
            {
                let why = format!("the provider said {}", Json::String(clip(error.message(), 500)).to_text());
                // A refused request reports no usage, which must not stop a run that has a budget.
                let reply = Reply::default().with_usage(Usage::default()).with_failed_call("failed_call", why);
                self.receive(reply).is_ok()
            }
            _ => false,
        }
    }

    fn receive_step(&mut self, reply: Reply) {
        self.view.keep();
        let reply = self.with_leak_handled(reply);
        let mut calls = Vec::new();
        for call in reply.calls() {
            let call = self.with_unique_id(call);
            calls.push(self.with_mended_name(call));
        }
        let reply = reply.with_calls(calls);
        if reply.calls().is_empty() {
            self.push(Message::Assistant(reply.clone()));
        } else {
            let states = self.first_states(&reply);
            self.phase = Phase::Calls(OpenStep::with_states(reply.clone(), states));
        }
        self.usage = self.usage + reply.usage().unwrap_or_default();
        self.steps.push(Step { reply: reply.clone(), results: [].into() });

        if let Some(why) = reply.failed_call() {
            self.ask_for_the_call_again(reply.finish().clone(), why);
        } else if !reply.is_sound() {
            self.halt(Stop::Unfinished(reply.finish().clone()));
        } else if reply.calls().is_empty() && *reply.finish() == Finish::Complete {
            self.take_answer(&reply);
        } else if let Some(limit) = self.limit_reached() {
            self.let_only_ending_calls_run(limit);
        }
    }

    /// The id that [`receive`](Self::receive) will give a call: the model's own, unless that is taken.
    ///
    /// `earlier` has the ids that this gave to the calls before it in the same reply. It serves to name a call while
    /// its reply is still streaming in.
    pub fn next_call_id(&self, from_model: &str, earlier: &[String]) -> String {
        let mut id = from_model.to_owned();
        let mut attempt = 0_u64;
        while self.call_ids.contains(&id_hash(&id)) || earlier.contains(&id) || looks_nested(&id) {
            id = derived_id("tc_", &format!("{} {} {from_model} {attempt}", self.header.id, self.history.len()));
            attempt += 1;
        }
        id
    }

    pub(super) fn with_unique_id(&mut self, call: &ToolCall) -> ToolCall {
        // A model is not to be believed if it hands back a call that was approved before.
        let call = call.without_ruling();
        if !looks_nested(call.id()) && self.call_ids.insert(id_hash(call.id())) {
            return call;
        }
        let id = self.next_call_id(call.id(), &[]);
        self.call_ids.insert(id_hash(&id));
        call.with_id(id)
    }
}

/// A collision only costs a call the id that its provider gave it.
pub(super) fn id_hash(id: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    hasher.finish()
}
