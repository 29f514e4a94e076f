//! Estimating how many tokens a message takes.

use crate::call::{Attachment, ToolResult};
use crate::model::{Message, Reply};

const BYTES_PER_TOKEN: usize = 4;
/// Most of a PDF or a recording is not words.
const FILE_BYTES_PER_TOKEN: usize = 32;
/// For the role, ids and punctuation around each message, call and result.
const FRAME_TOKENS: u64 = 16;
/// Providers scale an image down, so its bytes say little.
const IMAGE_TOKENS: u64 = 1_600;

pub(super) fn of_all(messages: &[Message]) -> u64 {
    messages.iter().map(of_message).sum()
}

pub(super) fn of_message(message: &Message) -> u64 {
    match message {
        Message::User(prompt) => of_content(prompt.text(), prompt.attachments()),
        Message::Assistant(reply) => of_reply(reply),
        Message::Results(results) => results.iter().map(of_result).sum(),
    }
}

pub(super) fn of_result(result: &ToolResult) -> u64 {
    of_content(result.text(), result.attachments())
}

pub(super) fn of_bytes(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

pub(super) fn in_bytes(tokens: u64) -> usize {
    usize::try_from(tokens).unwrap_or(usize::MAX).saturating_mul(BYTES_PER_TOKEN)
}

fn of_content(text: &str, attachments: &[Attachment]) -> u64 {
    FRAME_TOKENS + of_bytes(text.len()) + attachments.iter().map(of_attachment).sum::<u64>()
}

fn of_attachment(attachment: &Attachment) -> u64 {
    match attachment.bytes() {
        Some(bytes) if attachment.as_text().is_some() => of_bytes(bytes.len()),
        Some(bytes) if !attachment.is("image") => IMAGE_TOKENS.max((bytes.len() / FILE_BYTES_PER_TOKEN) as u64),
        _ => IMAGE_TOKENS,
    }
}

/// The provider's own JSON also holds reasoning and the results of hosted tools.
fn of_reply(reply: &Reply) -> u64 {
    let calls: usize = reply.calls().iter().map(|call| call.name().len() + call.arguments().len()).sum();
    let native = reply.any_native().map_or(0, |native| native.json.len());
    FRAME_TOKENS * (1 + reply.calls().len() as u64) + of_bytes(native.max(reply.text().len() + calls))
}
