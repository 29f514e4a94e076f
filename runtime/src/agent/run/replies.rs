//! Taking in a reply, and deciding whether the run goes on.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Phase, Run, Slot, Step, Stop};
use crate::agent::{AgentError, AgentErrorKind};
use crate::call::{ErrorKind, ToolCall, ToolError, fresh_id};
use crate::model::{Finish, Message, Prompt, Reply};

impl Run {
    /// Takes the reply to the last [`request`](Self::request). Missing or repeated call ids are made unique.
    pub fn receive(&mut self, reply: Reply) -> Result<(), AgentError> {
        if !matches!(self.phase, Phase::Ask) {
            return Err(AgentError::new(AgentErrorKind::NotPending, "the run is not waiting for a reply"));
        }
        let calls = reply.calls().iter().map(|call| self.with_unique_id(call)).collect();
        let reply = reply.with_calls(calls);
        self.usage = self.usage + reply.usage().unwrap_or_default();
        self.steps.push(Step { reply: reply.clone(), results: [].into() });
        if reply.calls().is_empty() {
            self.push(Message::Assistant(reply.clone()));
        } else {
            self.phase = Phase::Calls(reply.clone(), reply.calls().iter().map(|call| self.first_slot(call)).collect());
        }
        if !reply.is_sound() {
            self.halt(Stop::Unfinished(reply.finish().clone()));
        } else if reply.calls().is_empty() && *reply.finish() == Finish::Complete {
            self.take_answer(reply.text());
        } else if !reply.calls().iter().any(|call| self.ends_run(call)) {
            // A call that ends the run needs no further request, so it may run even at a limit.
            self.halt_at_limit();
        }
        Ok(())
    }

    fn first_slot(&self, call: &ToolCall) -> Slot {
        match self.declared.get(call.name()).filter(|_| !self.is_callable(call.name())) {
            Some(tool) => {
                let message = format!("tool \"{}\" is not available at this step", call.name());
                Slot::Given(tool.refuse(call, ToolError::new(ErrorKind::Policy, message)))
            }
            None => Slot::Due,
        }
    }

    pub(super) fn ends_run(&self, call: &ToolCall) -> bool {
        self.declared.get(call.name()).is_some_and(|tool| tool.attributes().ends_run)
    }

    fn take_answer(&mut self, text: &str) {
        match self.format.as_ref().map_or_else(|| Ok(text.to_owned()), |format| format.read(text)) {
            Ok(answer) => {
                self.answer = Some(answer);
                self.phase = Phase::Stopped(Stop::Answer);
            }
            Err(faults) if self.wrong_answers >= self.settings.answer_retries.unwrap_or(2) => {
                self.phase = Phase::Stopped(Stop::WrongAnswer(faults));
            }
            Err(faults) => {
                self.wrong_answers += 1;
                self.halt_at_limit();
                if matches!(self.phase, Phase::Ask) {
                    self.push(Message::User(Prompt::new(format!(
                        "Your answer was not accepted:{faults}\nReply with only the corrected JSON."
                    ))));
                }
            }
        }
    }

    pub(super) fn halt_at_limit(&mut self) {
        let settings = &self.settings;
        let has_budget = settings.max_tokens.is_some() || settings.max_cost.is_some();
        let stop = if settings.max_tokens.is_some_and(|most| self.usage.total() >= most) {
            Stop::TokenBudget
        } else if settings.max_cost.zip(self.cost()).is_some_and(|(most, cost)| cost >= most) {
            Stop::CostBudget
        } else if has_budget && self.steps.last().is_some_and(|step| step.reply.usage().is_none()) {
            Stop::UsageUnknown
        } else if self.steps.len() >= self.max_steps() {
            Stop::MaxSteps
        } else {
            return;
        };
        self.halt(stop);
    }

    pub(super) fn with_unique_id(&mut self, call: &ToolCall) -> ToolCall {
        if self.ids.insert(id_hash(call.id())) {
            return call.clone();
        }
        self.with_unique_id(&call.clone().with_id(fresh_id("tc_")))
    }
}

/// A collision only costs a call the id that its provider gave it.
pub(super) fn id_hash(id: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    hasher.finish()
}
