//! Asking a model to summarise old messages, a piece at a time.

use super::{Cap, FEWEST_TOKENS, MESSAGES_LEFT_OUT, Sent, Summarizing, View, size, step_after};
use crate::agent::run::declarations::NOTHING;
use crate::agent::run::{Run, Stop};
use crate::json::clip;
use crate::model::{Finish, Message, Prompt, Reply, Request, Settings, ToolChoice};

impl Run {
    pub(in crate::agent::run) fn is_summary_due(&self) -> bool {
        self.view.summarizing.is_some()
    }

    /// The summary so far, the next old messages, and the question.
    pub(super) fn ask_for_summary(&self, due: Summarizing) -> Sent {
        let mut messages = Vec::from_iter(self.view.head(&self.history));
        messages.extend(self.next_to_summarize(due));
        let words = due.summary_tokens / 2;
        messages.push(Message::User(Prompt::new(format!(
            "[The messages above are about to be removed. Write a summary that lets you carry on without them: what \
             the user wants and has said, what has been done and must not be done again, the facts, names and ids that \
             are still needed, and what is left to do. Keep what still matters of any earlier summary. Call no tool. \
             Reply with the summary alone, in at most {words} words.]"
        ))));
        // The run's sampling and limits are for its own model and its own answers.
        let settings = Settings { instructions: self.header.settings.instructions.clone(), ..Settings::new() };
        Sent::for_summary(messages, settings)
    }

    /// Turns the request for a step into that for a summary, if one is due.
    pub(in crate::agent::run) fn or_summary_request<'r>(&'r self, step: Request<'r>) -> Request<'r> {
        let (Some(due), Some(settings)) = (self.view.summarizing, &self.sent.summary_settings) else { return step };
        let request = Request { settings, tool_choice: &ToolChoice::None, answer: None, is_summary: true, ..step };
        if due.bad_replies == 0 {
            return request;
        }
        // Some servers ignore a tool choice, so their models must see no tools.
        Request { offer: &NOTHING, additions: &[], callable: None, ..request }
    }

    /// At least one step, and then as many as fit.
    fn next_to_summarize(&self, due: Summarizing) -> Vec<Message> {
        let mut view = View { prompt: self.view.prompt, ..View::default() };
        if due.has_overflowed {
            view.overflowed = Some(Cap { before: due.until, tokens: due.request_tokens });
        }
        let mut messages = Vec::new();
        let mut tokens = 0;
        while self.view.start + messages.len() < due.until {
            let position = self.view.start + messages.len();
            let step = view.messages(&self.history, position..step_after(&self.history, position));
            tokens += size::of_all(&step);
            if tokens > due.request_tokens && !messages.is_empty() {
                break;
            }
            messages.extend(step);
        }
        messages
    }

    pub(in crate::agent::run) fn receive_summary(&mut self, reply: &Reply) {
        let Some(due) = self.view.summarizing else { return };
        let end = self.view.start + self.next_to_summarize(due).len();
        if self.is_a_summary(reply) {
            self.view.summary = Some(clip(reply.text().trim(), size::in_bytes(due.summary_tokens)).into());
            self.move_start_to(end);
        } else if due.bad_replies < self.call_retries() {
            self.view.summarizing = Some(Summarizing { bad_replies: due.bad_replies + 1, ..due });
        } else {
            self.leave_out_unsummarized(end);
        }
        self.update_sent();

        let usage = reply.usage().unwrap_or_default();
        self.tally.summary_usage = Some(self.tally.summary_usage.unwrap_or_default() + usage);
        self.usage = self.usage + usage;
        if let Some(limit) = self.limit_reached() {
            self.halt(limit);
        } else if self.has_budget() && reply.usage().is_none() {
            self.halt(Stop::UsageUnknown);
        }
    }

    fn is_a_summary(&self, reply: &Reply) -> bool {
        matches!(reply.finish(), Finish::Complete | Finish::Cut)
            && !reply.text().trim().is_empty()
            && reply.calls().is_empty()
            && self.leak_in(reply.text()).is_none()
    }

    pub(super) fn summarize_less_at_once(&mut self, due: Summarizing) {
        let refused = size::of_all(&self.next_to_summarize(due)).min(due.request_tokens);
        if refused / 2 >= FEWEST_TOKENS {
            self.view.summarizing = Some(Summarizing { request_tokens: refused / 2, has_overflowed: true, ..due });
        } else {
            self.leave_out_unsummarized(due.until);
        }
    }

    /// The conversation goes on with a gap, which the model is told of, rather than not at all.
    fn leave_out_unsummarized(&mut self, end: usize) {
        tracing::warn!(messages = end - self.view.start, "old messages could not be summarised, and are left out");
        if let Some(summary) = &mut self.view.summary
            && !summary.ends_with(MESSAGES_LEFT_OUT)
        {
            *summary = format!("{summary}\n{MESSAGES_LEFT_OUT}").into();
        }
        self.move_start_to(end);
    }

    fn move_start_to(&mut self, position: usize) {
        self.view.start = position;
        self.view.summarizing = match self.view.summarizing {
            Some(due) if position < due.until => Some(Summarizing { bad_replies: 0, ..due }),
            _ => None,
        };
    }
}
