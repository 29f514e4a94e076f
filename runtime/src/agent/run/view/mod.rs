//! What is sent of a long history. It is described by positions, so that it is small to save and the same after loading.

mod compacting;
mod sent;
mod size;

use std::ops::Range;
use std::sync::Arc;

pub(super) use sent::Sent;
use serde::{Deserialize, Serialize};

use crate::call::{ToolResult, cut};
use crate::model::{Message, Prompt};

const RESULT_LEFT_OUT: &str = "[This old result is left out to save room.]";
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
    /// The results before this position are left out, and their calls stay.
    results_from: usize,
    /// The position of the prompt that was being answered. It is always sent, and whole.
    prompt: usize,
    clip: Option<Clip>,
    summarizing: Option<Summarizing>,
}

/// Prompts and results before a position are cut to so many tokens a message.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Clip {
    before: usize,
    tokens: u64,
}

/// The messages up to a position are still to be summarised, so many tokens of them in each request.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Summarizing {
    until: usize,
    tokens: u64,
}

impl View {
    pub(super) fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    /// Whether its positions are places at which `history` can be cut.
    pub(super) fn fits(&self, history: &[Message]) -> bool {
        let is_boundary =
            |position: usize| position <= history.len() && !matches!(history.get(position), Some(Message::Results(_)));
        is_boundary(self.start) && self.summarizing.is_none_or(|due| due.until > self.start && is_boundary(due.until))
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

    fn messages(&self, history: &[Message], positions: Range<usize>) -> Vec<Message> {
        positions.map(|position| self.message(history, position)).collect()
    }

    fn message(&self, history: &[Message], position: usize) -> Message {
        let most = match self.clip {
            Some(clip) if position < clip.before && position != self.prompt => clip.tokens,
            _ => u64::MAX,
        };
        match &history[position] {
            Message::Results(results) if position < self.results_from => {
                Message::Results(results.iter().map(left_out).collect())
            }
            message if size::of_message(message) <= most => message.clone(),
            Message::Results(results) => {
                let share = most / results.len().max(1) as u64;
                Message::Results(results.iter().map(|result| clipped_result(result, share)).collect())
            }
            Message::User(prompt) => {
                Message::User(Prompt::new(clipped_text(prompt.text(), prompt.attachments().len(), most)))
            }
            // A reply may be signed, and its calls must stay valid.
            reply @ Message::Assistant(_) => reply.clone(),
        }
    }
}

fn left_out(result: &ToolResult) -> ToolResult {
    let is_short = result.text().len() <= RESULT_LEFT_OUT.len() && result.attachments().is_empty();
    // That a call may have had its effect must not be forgotten.
    if is_short || result.is_outcome_unknown() { result.clone() } else { result.saying(RESULT_LEFT_OUT.to_owned()) }
}

fn clipped_result(result: &ToolResult, tokens: u64) -> ToolResult {
    if size::of_result(result) <= tokens {
        return result.clone();
    }
    result.saying(clipped_text(result.text(), result.attachments().len(), tokens))
}

fn clipped_text(text: &str, attachments: usize, tokens: u64) -> String {
    let bytes = size::in_bytes(tokens);
    let mut clipped = if text.len() > bytes { cut(text, bytes) } else { text.to_owned() };
    if attachments > 0 {
        clipped += "\n[The attachments are left out to save room.]";
    }
    clipped
}

/// Where the prompt or the step that ends at `end` begins. A reply and its results are one step.
fn step_before(history: &[Message], end: usize) -> usize {
    if let Message::Results(_) = history[end - 1] { end - 2 } else { end - 1 }
}

/// Where the prompt or the step that begins at `start` ends.
fn step_after(history: &[Message], start: usize) -> usize {
    if let Some(Message::Results(_)) = history.get(start + 1) { start + 2 } else { start + 1 }
}
