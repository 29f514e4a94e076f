//! Making a run's view smaller: when, and by how much.

use super::{Cap, FEWEST_TOKENS, Summarizing, View, size, step_before};
use crate::agent::run::Run;
use crate::model::{Compaction, Message, Strategy};

/// A summary is sent with every request, so it stays short however large the window is.
const MOST_SUMMARY_TOKENS: u64 = 8_000;
/// How far back the model's last reply is looked for. Between them come its results, background ones, and prompts.
const NEWEST_MESSAGES: usize = 8;

/// How a smaller view shares out its tokens.
struct Shares {
    /// For the newest steps, which are sent whole.
    recent: u64,
    /// For what is left of those before them: their calls, or a summary.
    older: u64,
    /// For one of the older messages.
    older_message: u64,
    /// For the messages in one request for a summary.
    summary_request: u64,
}

impl Shares {
    fn of(target: u64) -> Self {
        Self {
            recent: target / 2,
            older: target / 2,
            older_message: FEWEST_TOKENS.max(target / 8),
            summary_request: FEWEST_TOKENS.max(target + target / 2),
        }
    }
}

impl Run {
    /// The messages of the request that was last planned.
    pub(in crate::agent::run) fn sent_history(&self) -> &[Message] {
        if self.view.is_whole() { &self.history } else { &self.sent.messages }
    }

    pub(in crate::agent::run) fn update_sent(&mut self) {
        if let Some(due) = self.view.summarizing {
            self.sent = self.ask_for_summary(due);
        } else if !self.view.is_whole() {
            self.sent.bring_up_to(&self.view, &self.history);
        }
    }

    pub(in crate::agent::run) fn compact_past_threshold(&mut self) {
        let Some(Compaction { strategy, threshold }) = self.header.settings.compaction else {
            // A summary that is still due was asked for under other settings.
            self.view.summarizing = None;
            return self.update_sent();
        };
        self.update_sent();
        // A provider goes on with an unfinished turn only from the same messages.
        let is_mid_turn = matches!(self.history.last(), Some(Message::Assistant(_)));
        if !self.is_summary_due() && !is_mid_turn && self.sent_tokens() > threshold {
            self.view = self.smaller(self.view.clone(), strategy, &Shares::of(threshold / 2));
            self.update_sent();
        }
    }

    /// False if there is no way left to send less.
    pub(in crate::agent::run) fn compact_after_overflow(&mut self) -> bool {
        let Some(Compaction { strategy, .. }) = self.header.settings.compaction else { return false };
        if self.view.before_overflow.is_none() {
            self.view.before_overflow = Some(Box::new(self.view.clone()));
        }
        self.update_sent();
        let can_go_on = match self.view.summarizing {
            Some(due) => {
                self.summarize_less_at_once(due);
                true
            }
            None => self.halve(strategy),
        };
        if !can_go_on {
            self.view.undo_overflows();
        }
        self.update_sent();
        can_go_on
    }

    /// Aims at half of what was refused, and lower still if that makes too little difference.
    fn halve(&mut self, strategy: Strategy) -> bool {
        let refused = self.sent_tokens();
        let small_enough = refused - refused / 4;
        let mut target = refused / 2;
        while target >= FEWEST_TOKENS {
            let shares = Shares::of(target);
            let overflowed = Some(Cap { before: self.history.len(), tokens: shares.recent });
            self.view = self.smaller(View { overflowed, ..self.view.clone() }, strategy, &shares);
            self.update_sent();
            if self.is_summary_due() || self.sent_tokens() <= small_enough {
                return true;
            }
            target /= 2;
        }
        false
    }

    /// Without the prompt that is being answered, which no view can make smaller.
    fn sent_tokens(&self) -> u64 {
        let prompt = self.history.get(self.header.first).map_or(0, size::of_message);
        size::of_all(self.sent_history()).saturating_sub(prompt)
    }

    fn smaller(&self, mut view: View, strategy: Strategy, shares: &Shares) -> View {
        let length = self.history.len();
        if length <= view.start {
            return view;
        }
        view.prompt = self.header.first;
        // Where the steps that are sent whole begin. The model's last reply and all after it are always among them.
        let recent = self.earliest_within(&view, length, shares.recent).min(self.last_reply()).max(view.start);
        match strategy {
            Strategy::DropResults => {
                let before = recent.max(view.old.map_or(0, |old| old.before));
                view.old = Some(Cap { before, tokens: shares.older_message });
                view.start = self.earliest_within(&view, recent, shares.older);
            }
            Strategy::Summarize if recent > view.start => {
                view.summarizing = Some(Summarizing {
                    until: recent,
                    request_tokens: shares.summary_request,
                    summary_tokens: shares.older.clamp(FEWEST_TOKENS, MOST_SUMMARY_TOKENS),
                    has_overflowed: false,
                    bad_replies: 0,
                });
            }
            Strategy::Summarize => {}
        }
        view
    }

    /// The position of the model's last reply, or else of the newest step. The model has read nothing after that.
    fn last_reply(&self) -> usize {
        let is_reply = |message: &Message| matches!(message, Message::Assistant(reply) if !reply.is_background());
        let length = self.history.len();
        let mut newest = (length.saturating_sub(NEWEST_MESSAGES)..length).rev();
        newest.find(|position| is_reply(&self.history[*position])).unwrap_or(step_before(&self.history, length))
    }

    /// The earliest position from which the view's messages up to `end` take no more than `room` tokens.
    fn earliest_within(&self, view: &View, end: usize, mut room: u64) -> usize {
        let mut position = end;
        while position > view.start {
            let earlier = step_before(&self.history, position);
            if earlier != view.prompt {
                let step = size::of_all(&view.messages(&self.history, earlier..position));
                let Some(left) = room.checked_sub(step) else { break };
                room = left;
            }
            position = earlier;
        }
        position
    }
}
