//! Prompts, replies and results as content blocks.

use super::{FORMAT, is_call};
use crate::arguments::Repair;
use crate::call::{Attachment, ToolCall, ToolResult};
use crate::json::{Json, object};
use crate::model::{Finish, Prompt, Reply};
use crate::providers::history::{Part, PartKind, Writer, Written};
use crate::providers::loaded::Loaded;
use crate::providers::media::{IMAGES, LargeImages, Media, MediaRules, PDF, Shown};
use crate::providers::recipient::Recipient;
use crate::providers::wire;
use crate::schema::stand_in_name;

pub(super) const MEDIA: MediaRules = MediaRules {
    takes: |file| IMAGES.contains(&file.media_type) || file.media_type == PDF,
    image_bytes: 5 << 20,
    image_side: 8_000,
    files: 100,
    total_bytes: 28_000_000,
    large_images: Some(LargeImages { side: 2_000, files: 20 }),
};

pub(super) struct Blocks<'r> {
    pub(super) recipient: &'r Recipient,
    pub(super) media: Media,
    pub(super) loaded: &'r Loaded<'r>,
}

impl Writer for Blocks<'_> {
    const FORMAT: &'static str = FORMAT;

    fn prompt(&self, prompt: &Prompt) -> String {
        object! {"role": "user", "content": self.content(wire::prompt_text(prompt), prompt.attachments())}.to_text()
    }

    fn step(&self, reply: &Reply, results: &[ToolResult]) -> Written {
        if must_be_discarded(reply) {
            return Written::default();
        }
        let mut blocks = self.reply_blocks(reply);
        let mut answers = Vec::new();
        for ((block, call), result) in blocks.iter_mut().filter(|block| is_call(block)).zip(reply.calls()).zip(results)
        {
            let id = wire::call_id(call, block.text("id"), 128);
            block.set("id", id.clone());
            block.set("name", wire::call_name(call));
            block.set("input", input(call));
            let content = self.result_content(result);
            let mut answer = object! {"type": "tool_result", "tool_use_id": id, "content": content};
            answer.set_some("is_error", result.is_error().then_some(true));
            answers.push(answer);
        }
        let parts = blocks.iter().map(|block| Part::new(kind_of(block), block)).collect();
        let mut written = Written { reply: Some(parts), ..Written::default() };
        if !answers.is_empty() {
            written.results.push(object! {"role": "user", "content": answers}.to_text());
        }
        written
    }

    fn can_take_up(&self, reply: &Reply) -> bool {
        self.recipient.native(reply, FORMAT).is_some()
    }

    fn loaded(&self) -> Option<&Loaded<'_>> {
        Some(self.loaded)
    }
}

impl Blocks<'_> {
    /// The provider's own, or else new ones whose calls are still blank.
    fn reply_blocks<'a>(&self, reply: &'a Reply) -> Vec<Json<'a>> {
        let count_calls = |blocks: &Json<'_>| blocks.items().iter().filter(|block| is_call(block)).count();
        if let Some(native) = self.recipient.native_json(reply, FORMAT, count_calls) {
            return native.into_items();
        }
        let mut blocks = vec![object! {"type": "text", "text": reply.text()}];
        blocks.extend(reply.calls().iter().map(|_| object! {"type": "tool_use"}));
        blocks
    }

    /// A reference is what loads a deferred tool, and is not to be mixed with text.
    fn result_content<'a>(&self, result: &'a ToolResult) -> Json<'a> {
        let mut references = Vec::new();
        for name in result.found_tools().iter().filter(|name| self.loaded.contains(name)) {
            references.push(object! {"type": "tool_reference", "tool_name": name.as_str()});
        }
        if references.is_empty() {
            self.content(wire::result_text(result), result.attachments())
        } else {
            references.into()
        }
    }

    fn content<'a>(&self, text: &'a str, attachments: &'a [Attachment]) -> Json<'a> {
        if attachments.is_empty() {
            return text.into();
        }
        let mut blocks = Vec::new();
        if !text.trim().is_empty() {
            blocks.push(object! {"type": "text", "text": text});
        }
        blocks.extend(attachments.iter().map(|attachment| attachment_block(self.media.show(attachment))));
        blocks.into()
    }
}

fn must_be_discarded(reply: &Reply) -> bool {
    matches!(reply.finish(), Finish::Failed(why) if why == "schema_enforcement_failed")
}

fn kind_of(block: &Json<'_>) -> PartKind {
    match block.text("type") {
        "text" if block.text("text").trim().is_empty() => PartKind::Blank,
        "text" => PartKind::Text,
        "thinking" | "redacted_thinking" => PartKind::Reasoning,
        "tool_use" => PartKind::Call,
        "server_tool_use" | "mcp_tool_use" => PartKind::HostedCall(block.text("id").to_owned()),
        _ if block.has("tool_use_id") => PartKind::HostedResult(block.text("tool_use_id").to_owned()),
        _ => PartKind::Other,
    }
}

/// The arguments, under the names that the provider was told.
fn input(call: &ToolCall) -> Json<'_> {
    if call.repairs().contains(&Repair::Alias)
        && let Ok(mut arguments) = Json::parse(call.arguments())
    {
        for (name, _) in arguments.entries_mut() {
            if let Some(stand_in) = stand_in_name(name) {
                *name = stand_in.into();
            }
        }
        return arguments;
    }
    Json::Raw(call.arguments().into())
}

fn attachment_block(shown: Shown<'_>) -> Json<'_> {
    let file = match shown {
        Shown::File(file) => file,
        Shown::Words(text) => return object! {"type": "text", "text": text},
    };
    let source = match file.attachment.url() {
        Some(url) => object! {"type": "url", "url": url},
        None => object! {"type": "base64", "media_type": file.media_type, "data": file.base64()},
    };
    let block_type = if IMAGES.contains(&file.media_type) { "image" } else { "document" };
    object! {"type": block_type, "source": source}
}
