//! Shorter forms of a prompt, or of a reply and its results.

use super::size;
use crate::call::{ToolCall, ToolResult, cut};
use crate::json::Json;
use crate::model::{Message, Prompt, Reply};

const RESULT_LEFT_OUT: &str = "[This old result is left out to save room.]";

pub(super) fn without_results(step: &[Message]) -> Vec<Message> {
    match step {
        [reply, Message::Results(results)] => {
            vec![reply.clone(), Message::Results(results.iter().map(left_out).collect())]
        }
        _ => step.to_vec(),
    }
}

fn left_out(result: &ToolResult) -> ToolResult {
    let is_short = result.text().len() <= RESULT_LEFT_OUT.len() && result.attachments().is_empty();
    // That a call may have had its effect must not be forgotten.
    if is_short || result.is_outcome_unknown() { result.clone() } else { result.saying(RESULT_LEFT_OUT.to_owned()) }
}

/// Cuts each message that is longer than `tokens` to about that.
pub(super) fn to_tokens(step: &[Message], tokens: u64) -> Vec<Message> {
    let mut step = step.to_vec();
    let is_long = size::of_message(&step[0]) > tokens;
    match &mut step[..] {
        [Message::User(prompt)] if is_long => {
            *prompt = Prompt::new(short_text(prompt.text(), prompt.attachments().len(), tokens));
        }
        [Message::Assistant(reply)] if is_long => *reply = short_reply(reply, tokens),
        [Message::Assistant(reply), Message::Results(results)] => {
            if is_long {
                *reply = short_reply(reply, tokens);
            }
            let fits = results.iter().map(size::of_result).sum::<u64>() <= tokens;
            let share = if fits { tokens } else { tokens / results.len().max(1) as u64 };
            *results =
                results.iter().zip(reply.calls()).map(|(result, call)| short_result(result, call, share)).collect();
        }
        _ => {}
    }
    step
}

/// Without the provider's own JSON, which is signed and cannot be edited.
fn short_reply(reply: &Reply, tokens: u64) -> Reply {
    let share = tokens / (1 + reply.calls().len() as u64);
    let calls = reply.calls().iter().map(|call| short_call(call, share)).collect();
    Reply::new(short_text(reply.text(), 0, share)).with_calls(calls).with_finish(reply.finish().clone())
}

/// The short arguments stay, since they tend to say what the call was about.
fn short_call(call: &ToolCall, tokens: u64) -> ToolCall {
    const LONGEST_KEPT: usize = 200;
    if size::of_bytes(call.arguments().len()) <= tokens {
        return call.clone();
    }
    let Ok(mut arguments) = Json::parse(call.arguments()) else { return call.clone() };
    for (_, value) in arguments.entries_mut() {
        let bytes = value.to_text().len();
        if bytes > LONGEST_KEPT {
            *value = format!("[{bytes} bytes are left out here to save room]").into();
        }
    }
    call.with_arguments(arguments.to_text())
}

fn short_result(result: &ToolResult, call: &ToolCall, tokens: u64) -> ToolResult {
    let mut short = if size::of_result(result) <= tokens {
        result.clone()
    } else {
        let text = if is_worth_cutting(result.text(), tokens) {
            result.text_cut_to(size::in_bytes(tokens))
        } else {
            result.text().to_owned()
        };
        result.saying(without_attachments(text, result.attachments().len()))
    };
    short.call = call.clone();
    short
}

fn short_text(text: &str, attachments: usize, tokens: u64) -> String {
    let short = if is_worth_cutting(text, tokens) { cut(text, size::in_bytes(tokens)) } else { text.to_owned() };
    without_attachments(short, attachments)
}

fn is_worth_cutting(text: &str, tokens: u64) -> bool {
    // Below this, the note of the cut would be longer than what it saves.
    const SHORTEST_CUT: usize = 64;
    text.len() > size::in_bytes(tokens).max(SHORTEST_CUT)
}

fn without_attachments(mut text: String, attachments: usize) -> String {
    if attachments > 0 {
        text += "\n[The attachments are left out to save room.]";
    }
    text
}
