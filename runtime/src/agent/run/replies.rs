//! Taking in a reply, and deciding whether the run goes on.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{AgentError, CallState, OpenStep, Phase, Run, Step, Stop};
use crate::call::{ErrorKind, ToolCall, ToolError, ToolResult, derived_id};
use crate::executor::{looks_nested, not_callable, past_cap};
use crate::json::{Json, clip, quoted};
use crate::model::{Finish, Message, ModelError, ModelErrorKind, Prompt, Reply, Usage};

impl Run {
    /// Takes the reply to the last [`request`](Self::request). Repeated call ids are made [unique](Self::call_id), and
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

    /// The newest reply's text, after that of any replies which broke off before it.
    fn newest_text(&self) -> String {
        let Some((newest, earlier)) = self.steps.split_last() else { return String::new() };
        let partial = earlier.iter().rev().take_while(|step| step.reply.is_partial()).count();
        let mut text: String = earlier[earlier.len() - partial..].iter().map(|step| step.reply.text()).collect();
        text += newest.reply.text();
        text
    }

    /// The id that [`receive`](Self::receive) will give a call: the model's own, unless that is taken.
    ///
    /// `earlier` has the ids that this gave to the calls before it in the same reply. It serves to name a call while
    /// its reply is still streaming in.
    pub fn call_id(&self, from_model: &str, earlier: &[String]) -> String {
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
        let id = self.call_id(call.id(), &[]);
        self.call_ids.insert(id_hash(&id));
        call.with_id(id)
    }

    fn first_states(&self, reply: &Reply) -> Vec<CallState> {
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
        let is_unrestricted = self.callable.is_none() && !self.calls_are_off() && !self.header.is_opening;
        if is_unrestricted {
            true
        } else if self.declarations.contains(call.name()) {
            self.is_callable(call.name())
        } else {
            // An earlier call may add it. The executor then judges it, except by the rules that only the run knows.
            !self.calls_are_off() && !self.header.is_opening
        }
    }

    /// A call that ends the run needs no further request, so it may run even at a limit. Its neighbours may not.
    fn let_only_ending_calls_run(&mut self, limit: Stop) {
        let Some(mut step) = self.open_step().cloned() else { return self.halt(limit) };
        let ends_run =
            |call: &ToolCall, state: &CallState| *state == CallState::Due && self.declarations.ends_run(call.name());
        if !step.calls().any(|(call, state)| ends_run(call, state)) {
            return self.halt(limit);
        }
        let reply = step.reply.clone();
        for (call, state) in step.calls_mut() {
            if *state == CallState::Due && !ends_run(call, state) {
                let error = ToolError::cancelled(&limit).not_run();
                *state = CallState::Answered(ToolResult::of(self.for_history(&reply, call), Err(error)));
            }
        }
        self.phase = Phase::Calls(step);
    }

    fn take_answer(&mut self, reply: &Reply) {
        let text = self.newest_text();
        let read = match &self.header.answer_format {
            Some(format) => format.read(reply.text_after_preamble().unwrap_or(&text)),
            None => Ok(text),
        };
        match read {
            Ok(answer) => {
                self.tally.answer = Some(answer);
                self.phase = Phase::Stopped(Stop::Answer);
            }
            Err(faults) if self.tally.wrong_answers >= self.header.settings.answer_retries.unwrap_or(2) => {
                self.phase = Phase::Stopped(Stop::WrongAnswer(faults));
            }
            Err(faults) => {
                self.tally.wrong_answers += 1;
                if let Some(limit) = self.limit_reached() {
                    return self.halt(limit);
                }
                let correction = format!("Your answer was not accepted:{faults}\nReply with only the corrected JSON.");
                self.push(Message::User(Prompt::new(correction)));
            }
        }
    }

    pub(super) fn has_budget(&self) -> bool {
        self.budget().is_set()
    }

    pub(super) fn limit_reached(&self) -> Option<Stop> {
        let (budget, spending) = (self.budget(), self.spending());
        if budget.is_out_of_tokens(&spending) {
            return Some(Stop::TokenBudget);
        }
        if budget.is_out_of_money(&spending) {
            return Some(Stop::CostBudget);
        }
        let is_unknown = spending.is_incomplete || self.steps.last().is_some_and(|step| step.reply.usage().is_none());
        if budget.is_set() && is_unknown {
            return Some(Stop::UsageUnknown);
        }
        if self.steps.len() >= self.max_steps() { Some(Stop::MaxSteps) } else { None }
    }
}

/// A collision only costs a call the id that its provider gave it.
pub(super) fn id_hash(id: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    hasher.finish()
}
