//! Replies in which the model tried to call a tool, and no call came through.

use super::leaks::{self, Leak};
use super::{Run, Stop};
use crate::call::{ToolCall, derived_id};
use crate::model::{Finish, LeakedCalls, Message, Prompt, Reply};

const WRITTEN_AS_TEXT: &str = "it was written as text";
const DEFAULT_CALL_RETRIES: u32 = 2;

impl Run {
    /// A reply with a call in its text becomes one whose call has failed, or else one that makes the call.
    pub(super) fn with_leak_handled(&self, reply: Reply) -> Reply {
        let policy = self.header.settings.leaked_calls.unwrap_or_default();
        let is_finished = *reply.finish() == Finish::Complete || reply.failed_call().is_some();
        if policy == LeakedCalls::Answer || !is_finished || !reply.calls().is_empty() {
            return reply;
        }
        let Some(leak) = self.leak_in(reply.text()) else { return reply };
        if self.is_the_typed_answer(reply.text()) {
            return reply;
        }
        let leaked = match leak.calls {
            Some(calls) if policy == LeakedCalls::Run => calls,
            _ => return reply.with_failed_call("call_in_text", WRITTEN_AS_TEXT),
        };
        let mut calls = Vec::new();
        for (index, call) in leaked.into_iter().enumerate() {
            let id = derived_id("tc_", &format!("{} {} leaked {index}", self.header.id, self.history.len()));
            calls.push(ToolCall::identified(id, call.name, call.arguments));
        }
        let text = leak.before.to_owned();
        reply.rewritten(text, calls)
    }

    pub(super) fn leak_in<'t>(&self, text: &'t str) -> Option<Leak<'t>> {
        if self.declarations.offer().tools().is_empty() {
            return None;
        }
        leaks::find(text, &|name| self.tool_meant_by(name).is_some())
    }

    fn is_the_typed_answer(&self, text: &str) -> bool {
        self.header.answer_format.as_ref().is_some_and(|format| format.read(text).is_ok())
    }

    /// Tells the model why its call failed, or stops the run if it has been told often enough.
    pub(super) fn ask_for_the_call_again(&mut self, finish: Finish, why: &str) {
        let unfinished = Stop::Unfinished(finish);
        if self.failed_calls_in_a_row() > self.call_retries() {
            return self.halt(unfinished);
        }
        self.close_open_step(&unfinished.to_string());
        if let Some(limit) = self.limit_reached() {
            return self.halt(limit);
        }
        let advice = if self.offers_no_calls() {
            "No tool can be called now, so give your answer in words."
        } else {
            "If you meant to call a tool, call it again, through the tool-calling interface. If you meant to show a \
             call, say so in words and put it between backticks."
        };
        self.push(Message::User(Prompt::new(format!("[Your tool call did not run: {why}. {advice}]"))));
    }

    pub(super) fn failed_calls_in_a_row(&self) -> usize {
        self.steps.iter().rev().take_while(|step| step.reply.failed_call().is_some()).count()
    }

    pub(super) fn call_retries(&self) -> usize {
        self.header.settings.call_retries.unwrap_or(DEFAULT_CALL_RETRIES) as usize
    }
}
