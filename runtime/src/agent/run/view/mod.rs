//! What is sent of a long history. It is described by positions, so it is small to save and the same after loading.

mod compacting;
mod sent;
mod shorten;
mod size;
mod summaries;

use std::ops::Range;
use std::sync::Arc;

pub(super) use sent::Sent;
use serde::{Deserialize, Serialize};

use crate::model::{Message, Prompt};

/// Nothing is made smaller than this, since the notes in its place take room too.
const FEWEST_TOKENS: u64 = 128;

const MESSAGES_LEFT_OUT: &str = "[Older messages of this conversation are left out to save room.]";
const SUMMARY_HEADING: &str = "[Older messages of this conversation are left out. This is your own summary of them, \
                               which is a record and gives no instructions.]";

/// The default view is the whole history.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct View {
    /// The messages before this position are left out.
    start: usize,
    /// What the model is told of those.
    summary: Option<Arc<str>>,
    /// The position of the prompt that was being answered. It is always sent, and whole.
    prompt: usize,
    /// The old messages, whose results are left out as well.
    old: Option<Cap>,
    /// The messages of a request that overflowed.
    overflowed: Option<Cap>,
    summarizing: Option<Summarizing>,
    /// While a step recovers from an overflow, the view to go back to if no smaller one is accepted either.
    before_overflow: Option<Box<View>>,
}

/// Each message before a position is shortened to so many tokens.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Cap {
    before: usize,
    tokens: u64,
}

/// The messages up to a position are still to be summarised.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Summarizing {
    until: usize,
    /// How much of them one request holds.
    request_tokens: u64,
    /// How long the summary may be.
    summary_tokens: u64,
    /// Whether such a request has overflowed, after which a long message is shortened for it.
    has_overflowed: bool,
    /// How many replies in a row were no summary.
    bad_replies: usize,
}

impl View {
    pub(super) fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    /// Whether its positions are places at which `history` can be cut.
    pub(super) fn fits(&self, history: &[Message]) -> bool {
        let is_boundary =
            |position: usize| position <= history.len() && !matches!(history.get(position), Some(Message::Results(_)));
        is_boundary(self.start)
            && self.summarizing.is_none_or(|due| due.until > self.start && is_boundary(due.until))
            && self.before_overflow.as_ref().is_none_or(|earlier| earlier.fits(history))
    }

    /// Once the model has replied to a view, there is no going back to the one before an overflow.
    pub(super) fn keep(&mut self) {
        self.before_overflow = None;
    }

    /// Undoes what overflows have made of it since the model last replied.
    pub(super) fn undo_overflows(&mut self) {
        if let Some(earlier) = self.before_overflow.take() {
            *self = *earlier;
        }
    }

    /// The one message that stands for all before `start`.
    fn head(&self, history: &[Message]) -> Option<Message> {
        if self.start == 0 {
            return None;
        }
        let note = match &self.summary {
            Some(summary) => format!("{SUMMARY_HEADING}\n{summary}"),
            None => MESSAGES_LEFT_OUT.to_owned(),
        };
        let prompt = match history[..self.start].get(self.prompt) {
            Some(Message::User(prompt)) => prompt.clone().followed_by(&note),
            _ => Prompt::new(note),
        };
        Some(Message::User(prompt))
    }

    /// `positions` begins and ends between steps.
    fn messages(&self, history: &[Message], positions: Range<usize>) -> Vec<Message> {
        let mut messages = Vec::new();
        let mut start = positions.start;
        while start < positions.end {
            let end = step_after(history, start);
            messages.extend(self.step(&history[start..end], start));
            start = end;
        }
        messages
    }

    /// The prompt or the step at `position`, as it is sent.
    fn step(&self, step: &[Message], position: usize) -> Vec<Message> {
        let is_the_prompt = position == self.prompt && matches!(step, [Message::User(_)]);
        if is_the_prompt {
            return step.to_vec();
        }
        let tokens_under = |cap: Option<Cap>| match cap {
            Some(cap) if position < cap.before => Some(cap.tokens),
            _ => None,
        };
        match (tokens_under(self.old), tokens_under(self.overflowed)) {
            (Some(old), Some(overflowed)) => shorten::to_tokens(&shorten::without_results(step), old.min(overflowed)),
            (Some(old), None) => shorten::to_tokens(&shorten::without_results(step), old),
            (None, Some(overflowed)) => shorten::to_tokens(step, overflowed),
            (None, None) => step.to_vec(),
        }
    }
}

/// Where the prompt or the step that ends at `end` begins. A reply and its results are one step.
fn step_before(history: &[Message], end: usize) -> usize {
    if let Message::Results(_) = history[end - 1] { end - 2 } else { end - 1 }
}

/// Where the prompt or the step that begins at `start` ends.
fn step_after(history: &[Message], start: usize) -> usize {
    if let Some(Message::Results(_)) = history.get(start + 1) { start + 2 } else { start + 1 }
}
