//! Prompts, replies and results as `contents`.

use super::FORMAT;
use crate::call::ToolResult;
use crate::json::{Json, object};
use crate::model::{Prompt, Reply};
use crate::providers::facts::Quirk;
use crate::providers::history::{Part, PartKind, Writer, Written};
use crate::providers::media::{File, Media, MediaRules, PDF, Shown};
use crate::providers::recipient::Recipient;
use crate::providers::wire;

/// Stands for the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// How the media types that the provider takes begin.
const FILES: [&str; 8] = ["image/png", "image/jpeg", "image/webp", "image/hei", "audio/", "video/", PDF, "text/"];
const FILES_IN_A_RESPONSE: [&str; 5] = ["image/png", "image/jpeg", "image/webp", PDF, "text/plain"];

pub(super) const MEDIA: MediaRules = MediaRules {
    takes: |file| FILES.iter().any(|start| file.media_type.starts_with(start)),
    image_bytes: 20_000_000,
    image_side: usize::MAX,
    files: 3_000,
    total_bytes: 95_000_000,
    large_images: None,
};

pub(super) struct Parts<'r> {
    pub(super) recipient: &'r Recipient,
    pub(super) media: Media,
}

impl Writer for Parts<'_> {
    const FORMAT: &'static str = FORMAT;

    fn prompt(&self, prompt: &Prompt) -> String {
        let mut parts = Vec::new();
        let text = wire::prompt_text(prompt);
        if !text.is_empty() {
            parts.push(object! {"text": text});
        }
        parts.extend(prompt.attachments().iter().map(|attachment| attachment_part(self.media.show(attachment))));
        user_turn(parts)
    }

    fn step(&self, reply: &Reply, results: &[ToolResult]) -> Written {
        let mut parts = self.reply_parts(reply);
        let mut answers = Vec::new();
        let mut separate_attachments = Vec::new();
        let function_calls = parts.iter_mut().filter_map(|part| part.get_mut("functionCall"));
        for ((json, call), result) in function_calls.zip(reply.calls()).zip(results) {
            json.set("name", wire::call_name(call));
            json.set("args", Json::Raw(call.arguments().into()));
            // Always a string: a `$ref` key in an object would be read as a reference to media.
            let mut response = object! {};
            response.set(if result.is_error() { "error" } else { "output" }, wire::result_text(result));
            let mut answer = object! {"name": wire::call_name(call), "response": response};
            if !json.text("id").is_empty() {
                json.set("id", call.id());
                answer.set("id", call.id());
            }
            let mut inner_attachments = Vec::new();
            for attachment in result.attachments() {
                match self.media.show(attachment) {
                    Shown::File(file) if self.fits_in_a_response(&file) => inner_attachments.push(data_part(&file)),
                    shown => separate_attachments.push(attachment_part(shown)),
                }
            }
            answer.set_filled("parts", inner_attachments);
            answers.push(object! {"functionResponse": answer});
        }
        Written {
            reply: Some(parts.iter().map(|part| Part::new(kind_of(part), part)).collect()),
            results: if answers.is_empty() { Vec::new() } else { vec![user_turn(answers)] },
            user: (!separate_attachments.is_empty()).then(|| user_turn(separate_attachments)),
        }
    }

    fn can_take_up(&self, reply: &Reply) -> bool {
        continuation_token(self.recipient, reply).is_some()
    }
}

impl Parts<'_> {
    /// The provider's own, or else new ones whose calls are still blank.
    fn reply_parts<'a>(&self, reply: &'a Reply) -> Vec<Json<'a>> {
        let count_calls = |parts: &Json<'_>| parts.items().iter().filter(|part| part.has("functionCall")).count();
        let mut parts = match self.recipient.native_json(reply, FORMAT, count_calls) {
            Some(native) => native.into_items(),
            None => {
                let mut parts = vec![object! {"text": reply.text()}];
                parts.extend(reply.calls().iter().map(|_| object! {"functionCall": object! {}}));
                parts
            }
        };
        if !self.recipient.facts.has(Quirk::BeforeGemini3)
            && let Some(first_call) = parts.iter_mut().find(|part| part.has("functionCall"))
            && !first_call.has("thoughtSignature")
        {
            first_call.set("thoughtSignature", NO_SIGNATURE);
        }
        parts
    }

    fn fits_in_a_response(&self, file: &File<'_>) -> bool {
        !self.recipient.facts.has(Quirk::BeforeGemini3)
            && file.attachment.url().is_none()
            && FILES_IN_A_RESPONSE.contains(&file.media_type)
    }
}

/// What lets the model go on with a reply of its own that broke off.
pub(super) fn continuation_token<'a>(recipient: &Recipient, reply: &'a Reply) -> Option<&'a str> {
    if recipient.is_author_of(reply) { recipient.native(reply, FORMAT)?.resume_with.as_deref() } else { None }
}

fn user_turn(parts: Vec<Json<'_>>) -> String {
    object! {"role": "user", "parts": parts}.to_text()
}

fn kind_of(part: &Json<'_>) -> PartKind {
    if part.has("functionCall") {
        PartKind::Call
    } else if *part.at("thought") == Json::Bool(true) {
        PartKind::Reasoning
    } else if !part.text("text").is_empty() {
        PartKind::Text
    } else if part.entries().iter().all(|(key, _)| key == "text" || key == "thought") {
        PartKind::Blank
    } else if part.entries().iter().all(|(key, _)| key == "text" || key == "thoughtSignature") {
        PartKind::Reasoning
    } else {
        PartKind::Other
    }
}

fn attachment_part(shown: Shown<'_>) -> Json<'_> {
    match shown {
        Shown::File(file) => data_part(&file),
        Shown::Words(text) => object! {"text": text},
    }
}

fn data_part<'a>(file: &File<'a>) -> Json<'a> {
    match file.attachment.url() {
        Some(url) => object! {"fileData": object! {"mimeType": file.media_type, "fileUri": url}},
        None => object! {"inlineData": object! {"mimeType": file.media_type, "data": file.base64()}},
    }
}
