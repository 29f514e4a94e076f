//! Making a run's view smaller: when, by how much, and asking for the summary.

use super::{Clip, MESSAGES_LEFT_OUT, Summarizing, View, size, step_after, step_before};
use crate::agent::run::Run;
use crate::json::clip;
use crate::model::{Compaction, Finish, Message, Prompt, Reply, Strategy};

/// Nothing is made smaller than this, since the notes in its place take room too.
const FEWEST_TOKENS: u64 = 128;
/// A summary is sent with every request, so it stays short however large the window is.
const MOST_SUMMARY_TOKENS: u64 = 8_000;

impl Run {
    /// The messages of the request that was last planned.
    pub(in crate::agent::run) fn sent_history(&self) -> &[Message] {
        if self.view.is_whole() { &self.history } else { self.sent.messages() }
    }

    pub(in crate::agent::run) fn is_summary_due(&self) -> bool {
        self.view.summarizing.is_some()
    }

    pub(in crate::agent::run) fn update_sent(&mut self) {
        if let Some(due) = self.view.summarizing {
            self.sent.replace(self.summary_request(due));
        } else if !self.view.is_whole() {
            self.sent.bring_up_to(&self.view, &self.history);
        }
    }

    pub(in crate::agent::run) fn compact_past_threshold(&mut self) {
        let Some(Compaction { strategy, threshold }) = self.header.settings.compaction else {
            // They were asked for under other settings.
            self.view.summarizing = None;
            return self.update_sent();
        };
        self.update_sent();
        // A provider goes on with an unfinished turn only from the same messages.
        let is_mid_turn = matches!(self.history.last(), Some(Message::Assistant(_)));
        if !self.is_summary_due() && !is_mid_turn && self.sent_tokens() > threshold {
            self.view = self.smaller(self.view.clone(), strategy, threshold / 2);
            self.update_sent();
        }
    }

    /// False if there is no way left to send less.
    pub(in crate::agent::run) fn compact_after_overflow(&mut self) -> bool {
        let Some(Compaction { strategy, .. }) = self.header.settings.compaction else { return false };
        self.sent.before_overflow.get_or_insert_with(|| self.view.clone());
        let can_go_on = match self.view.summarizing {
            Some(due) => {
                self.summarize_less_at_once(due);
                true
            }
            None => self.halve(strategy),
        };
        if !can_go_on && let Some(earlier) = self.sent.before_overflow.take() {
            self.view = earlier;
        }
        self.update_sent();
        can_go_on
    }

    fn halve(&mut self, strategy: Strategy) -> bool {
        let refused = self.sent_tokens();
        let target = refused / 2;
        if target < FEWEST_TOKENS {
            return false;
        }
        let clip = Clip { before: self.history.len(), tokens: target / 2 };
        self.view = self.smaller(View { clip: Some(clip), ..self.view.clone() }, strategy, target);
        self.update_sent();
        self.is_summary_due() || self.sent_tokens() < refused
    }

    /// Without the prompt that is being answered, which no view can make smaller.
    fn sent_tokens(&self) -> u64 {
        let prompt = self.history.get(self.header.first).map_or(0, size::of_message);
        size::of_all(self.sent_history()).saturating_sub(prompt)
    }

    /// A view of about `target` tokens: half for the newest steps, and half for what is left of those before them.
    fn smaller(&self, mut view: View, strategy: Strategy, target: u64) -> View {
        let length = self.history.len();
        if length <= view.start {
            return view;
        }
        view.prompt = self.header.first;
        let newest = step_before(&self.history, length);
        let recent = self.earliest_within(&view, length, target / 2).min(newest);
        match strategy {
            Strategy::DropResults => {
                view.results_from = view.results_from.max(recent);
                view.start = self.earliest_within(&view, recent, target / 2);
            }
            Strategy::Summarize if recent > view.start => {
                view.summarizing =
                    Some(Summarizing { until: recent, tokens: (target + target / 2).max(FEWEST_TOKENS) });
            }
            Strategy::Summarize => {}
        }
        view
    }

    /// The earliest position from which the view's messages up to `end` take no more than `tokens`.
    fn earliest_within(&self, view: &View, end: usize, mut tokens: u64) -> usize {
        let mut position = end;
        while position > view.start {
            let earlier = step_before(&self.history, position);
            if earlier != view.prompt {
                let step = size::of_all(&view.messages(&self.history, earlier..position));
                let Some(left) = tokens.checked_sub(step) else { break };
                tokens = left;
            }
            position = earlier;
        }
        position
    }

    /// The summary so far, the next messages as the model first saw them, and the question.
    fn summary_request(&self, due: Summarizing) -> Vec<Message> {
        let mut messages = Vec::from_iter(self.view.head(&self.history));
        messages.extend(self.next_to_summarize(due));
        let words = summary_tokens(due) / 2;
        messages.push(Message::User(Prompt::new(format!(
            "[The messages above are about to be removed. Write a summary that lets you carry on without them: what the \
             user wants and has said, what has been done and must not be done again, the facts, names and ids that \
             are still needed, and what is left to do. Keep what still matters of any earlier summary. Call no tool. \
             Reply with the summary alone, in at most {words} words.]"
        ))));
        messages
    }

    /// At least one step, and then as many as fit.
    fn next_to_summarize(&self, due: Summarizing) -> Vec<Message> {
        let view = View { clip: Some(Clip { before: due.until, tokens: due.tokens }), ..self.view.clone() };
        let mut messages = Vec::new();
        let mut tokens = 0;
        while view.start + messages.len() < due.until {
            let position = view.start + messages.len();
            let step = view.messages(&self.history, position..step_after(&self.history, position));
            tokens += size::of_all(&step);
            if tokens > due.tokens && !messages.is_empty() {
                break;
            }
            messages.extend(step);
        }
        messages
    }

    pub(in crate::agent::run) fn receive_summary(&mut self, reply: &Reply) {
        let Some(due) = self.view.summarizing else { return };
        let end = self.view.start + self.next_to_summarize(due).len();
        let text = reply.text().trim();
        if text.is_empty() || !matches!(reply.finish(), Finish::Complete | Finish::Cut) {
            self.leave_out_unsummarized(end);
        } else {
            self.view.summary = Some(clip(text, size::in_bytes(summary_tokens(due))).into());
            self.move_start_to(end);
        }
        self.update_sent();

        let usage = reply.usage().unwrap_or_default();
        self.tally.summary_usage = Some(self.tally.summary_usage.unwrap_or_default() + usage);
        self.usage = self.usage + usage;
        if let Some(limit) = self.limit_reached() {
            self.halt(limit);
        }
    }

    fn summarize_less_at_once(&mut self, due: Summarizing) {
        let refused = size::of_all(&self.next_to_summarize(due)).min(due.tokens);
        if refused / 2 >= FEWEST_TOKENS {
            self.view.summarizing = Some(Summarizing { tokens: refused / 2, ..due });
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
        self.view.summarizing.take_if(|due| due.until <= position);
    }
}

fn summary_tokens(due: Summarizing) -> u64 {
    (due.tokens / 3).clamp(FEWEST_TOKENS, MOST_SUMMARY_TOKENS)
}
