//! Prompts, replies and results as Responses items.

use super::{FORMAT, count_calls, is_call, kind_of};
use crate::call::{Attachment, ToolResult};
use crate::json::{Json, object};
use crate::model::{Prompt, Reply};
use crate::providers::history::{Part, PartKind, Writer, Written};
use crate::providers::loaded::Loaded;
use crate::providers::media::{File, IMAGES, Media, MediaRules, PDF, Shown};
use crate::providers::recipient::Recipient;
use crate::providers::wire;

pub(super) const MEDIA: MediaRules = MediaRules::openai(takes);

/// How the media types of the files that the provider reads begin.
const DOCUMENTS: [&str; 7] = [
    PDF,
    "application/rtf",
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
    "application/vnd.openxmlformats",
    "application/vnd.oasis.opendocument",
];

pub(super) struct Items<'r> {
    pub(super) recipient: &'r Recipient,
    pub(super) media: Media,
    pub(super) loaded: &'r Loaded<'r>,
    /// The declarations of the loaded tools.
    pub(super) loaded_tools: &'r [Json<'r>],
}

impl Writer for Items<'_> {
    const FORMAT: &'static str = FORMAT;

    fn prompt(&self, prompt: &Prompt) -> String {
        object! {"role": "user", "content": self.content(prompt.text(), prompt.attachments())}.to_text()
    }

    fn step(&self, reply: &Reply, results: &[ToolResult]) -> Written {
        let mut parts = Vec::new();
        let mut items = match self.recipient.native_json(reply, FORMAT, count_calls) {
            Some(native) => native.into_items(),
            None => {
                let kind = if reply.text().is_empty() { PartKind::Blank } else { PartKind::Text };
                // OpenAI needs no type here, but llama.cpp does.
                parts.push(Part::new(kind, &object! {"type": "message", "role": "assistant", "content": reply.text()}));
                vec![object! {"type": "function_call"}; reply.calls().len()]
            }
        };
        let mut answers = Vec::new();
        for ((item, call), result) in items.iter_mut().filter(|item| is_call(item)).zip(reply.calls()).zip(results) {
            let id = wire::call_id(call, item.text("call_id"), 64);
            item.set("call_id", id.clone());
            item.set("name", wire::call_name(call));
            item.set("arguments", call.arguments());
            self.set_namespace(item, call.name());
            let output = self.content(wire::result_text(result), result.attachments());
            answers.push(object! {"type": "function_call_output", "call_id": id, "output": output}.to_text());
        }
        parts.extend(items.iter().map(|item| Part::new(kind_of(item), item)));
        answers.extend(self.additional_tools(results));
        Written { reply: Some(parts), results: answers, user: None }
    }

    fn loaded(&self) -> Option<&Loaded<'_>> {
        Some(self.loaded)
    }
}

impl Items<'_> {
    /// A tool that an item added is a namespace of its own, and one in the request's list is in none.
    fn set_namespace<'a>(&self, call: &mut Json<'a>, name: &'a str) {
        if self.loaded.contains(name) && !call.has("namespace") {
            call.set("namespace", name);
        } else if !self.loaded.contains(name) && call.at("namespace").is(name) {
            call.remove("namespace");
        }
    }

    /// The item that adds the tools which these results have loaded.
    fn additional_tools(&self, results: &[ToolResult]) -> Option<String> {
        let is_new =
            |tool: &&Json<'_>| results.iter().any(|result| self.loaded.is_loaded_by(tool.text("name"), result));
        let tools: Vec<_> = self.loaded_tools.iter().filter(is_new).cloned().collect();
        if tools.is_empty() {
            return None;
        }
        Some(object! {"type": "additional_tools", "role": "developer", "tools": tools}.to_text())
    }

    fn content<'a>(&self, text: &'a str, attachments: &'a [Attachment]) -> Json<'a> {
        if attachments.is_empty() {
            return text.into();
        }
        let mut parts = Vec::new();
        if !text.is_empty() {
            parts.push(object! {"type": "input_text", "text": text});
        }
        parts.extend(attachments.iter().map(|attachment| part(self.media.show(attachment))));
        parts.into()
    }
}

fn takes(file: &File<'_>) -> bool {
    let File { attachment, media_type, .. } = file;
    let is_document = DOCUMENTS.iter().any(|start| media_type.starts_with(start));
    if IMAGES.contains(media_type) {
        true
    } else if attachment.url().is_some() {
        is_document || media_type.starts_with("text/")
    } else {
        *media_type == PDF || (is_document && attachment.name().is_some())
    }
}

fn part(shown: Shown<'_>) -> Json<'_> {
    let file = match shown {
        Shown::File(file) => file,
        Shown::Words(text) => return object! {"type": "input_text", "text": text},
    };
    if IMAGES.contains(&file.media_type) {
        object! {"type": "input_image", "image_url": file.url(), "detail": "auto"}
    } else if let Some(url) = file.attachment.url() {
        object! {"type": "input_file", "file_url": url}
    } else {
        let filename = file.attachment.name().unwrap_or("file.pdf");
        object! {"type": "input_file", "filename": filename, "file_data": file.url()}
    }
}
