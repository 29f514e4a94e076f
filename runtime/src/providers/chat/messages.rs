//! Prompts, replies and results as Chat Completions messages. A reply's parts are the fields of its message.

use std::borrow::Cow;

use super::FORMAT;
use crate::call::{Attachment, ToolCall, ToolResult};
use crate::json::{Json, object};
use crate::model::{Prompt, Reply};
use crate::name::digest;
use crate::providers::facts::Quirk;
use crate::providers::history::{Part, PartKind, Writer, Written};
use crate::providers::media::{File, IMAGES, Media, MediaRules, PDF, Shown};
use crate::providers::recipient::Recipient;
use crate::providers::wire;

pub(super) const MEDIA: MediaRules = MediaRules::openai(takes);

/// The fields in which servers want their reasoning back. Many refuse any other, even one that they sent.
const REASONING_FIELDS: [&str; 4] = ["reasoning_content", "reasoning", "reasoning_details", "extra_content"];

pub(super) struct Messages<'r> {
    pub(super) recipient: &'r Recipient,
    pub(super) media: Media,
}

impl Writer for Messages<'_> {
    const FORMAT: &'static str = FORMAT;

    fn prompt(&self, prompt: &Prompt) -> String {
        self.user_message(prompt.text(), prompt.attachments().iter())
    }

    fn step(&self, reply: &Reply, results: &[ToolResult]) -> Written {
        let count_calls = |message: &Json<'_>| message.at("tool_calls").items().len();
        let native = self.recipient.native_json(reply, FORMAT, count_calls).unwrap_or_default();
        let is_own = self.recipient.is_author_of(reply);
        let gets_reasoning = is_own && !self.recipient.facts.has(Quirk::RefusesReasoningBack);

        let kind = if reply.text().trim().is_empty() { PartKind::Blank } else { PartKind::Text };
        let content = match native.at("content") {
            // Mistral's reasoning is among the parts of its content.
            parts @ Json::Array(_) if is_own => parts.clone(),
            Json::Null if native.is_object() && reply.text().is_empty() => Json::Null,
            _ => reply.text().into(),
        };
        let mut parts = vec![field(kind, "content", &content)];
        for name in REASONING_FIELDS {
            if gets_reasoning && !native.at(name).is_null() {
                let kind = if name == "reasoning_content" { PartKind::Reasoning } else { PartKind::Other };
                parts.push(field(kind, name, native.at(name)));
            }
        }

        let mut calls = Vec::new();
        let mut answers = Vec::new();
        for (index, (call, result)) in reply.calls().iter().zip(results).enumerate() {
            let as_sent = native.at("tool_calls").items().get(index).unwrap_or(&Json::Null);
            let id = self.call_id(call, as_sent.text("id"));
            let function = object! {"name": wire::call_name(call), "arguments": call.arguments()};
            let mut json = object! {"id": id.clone(), "type": "function", "function": function};
            if gets_reasoning {
                json.set_filled("extra_content", as_sent.at("extra_content").clone());
            }
            calls.push(json);
            answers.push(object! {"role": "tool", "tool_call_id": id, "content": wire::result_text(result)}.to_text());
        }
        if !calls.is_empty() {
            parts.push(field(PartKind::Call, "tool_calls", &calls.into()));
        }

        // A tool message takes only text.
        let attachments: Vec<_> = results.iter().flat_map(ToolResult::attachments).collect();
        let user = (!attachments.is_empty())
            .then(|| self.user_message("The attachments of the tool results above:", attachments));
        Written { reply: Some(parts), results: answers, user }
    }
}

impl Messages<'_> {
    fn call_id<'c>(&self, call: &'c ToolCall, as_sent: &str) -> Cow<'c, str> {
        let id = call.id();
        if !self.recipient.facts.has(Quirk::MistralTemplate) {
            wire::call_id(call, as_sent, 40)
        } else if id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            id.into()
        } else {
            format!("{:09x}", digest(id) % (1 << 36)).into()
        }
    }

    fn user_message<'a>(&self, text: &'a str, attachments: impl IntoIterator<Item = &'a Attachment>) -> String {
        let mut parts: Vec<_> = attachments.into_iter().map(|attachment| part(self.media.show(attachment))).collect();
        if parts.is_empty() {
            return object! {"role": "user", "content": text}.to_text();
        }
        if !text.is_empty() {
            parts.insert(0, object! {"type": "text", "text": text});
        }
        object! {"role": "user", "content": parts}.to_text()
    }
}

pub(super) fn field(kind: PartKind, name: &str, value: &Json<'_>) -> Part {
    Part { kind, json: format!("\"{name}\":{}", value.to_text()) }
}

fn takes(file: &File<'_>) -> bool {
    let is_document_or_sound = file.media_type == PDF || audio_format(file).is_some();
    IMAGES.contains(&file.media_type) || (is_document_or_sound && file.attachment.bytes().is_some())
}

fn audio_format(file: &File<'_>) -> Option<&'static str> {
    match file.media_type {
        "audio/wav" | "audio/x-wav" => Some("wav"),
        "audio/mpeg" | "audio/mp3" => Some("mp3"),
        _ => None,
    }
}

fn part(shown: Shown<'_>) -> Json<'_> {
    let file = match shown {
        Shown::File(file) => file,
        Shown::Words(text) => return object! {"type": "text", "text": text},
    };
    if IMAGES.contains(&file.media_type) {
        object! {"type": "image_url", "image_url": object! {"url": file.url()}}
    } else if let Some(format) = audio_format(&file) {
        object! {"type": "input_audio", "input_audio": object! {"data": file.base64(), "format": format}}
    } else {
        let filename = file.attachment.name().unwrap_or("file.pdf");
        object! {"type": "file", "file": object! {"filename": filename, "file_data": file.url()}}
    }
}
