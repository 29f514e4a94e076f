//! Results as MCP's content blocks.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::json;

use crate::call::{Attachment, ToolResult};
use crate::mcp::revision::Revision;
use crate::name::portable;

pub(super) fn to_mcp(result: &ToolResult, revision: Revision) -> CallToolResult {
    let mut content = Vec::new();
    if !result.text().is_empty() || result.attachments().is_empty() {
        content.push(ContentBlock::text(result.text()));
    }
    content.extend(result.attachments().iter().filter_map(attachment_block));
    if result.is_error() {
        return CallToolResult::error(content);
    }
    let mut answer = CallToolResult::success(content);
    // Before 2026-07-28 structured content had to be an object.
    if let Some(data) = result.data()
        && (revision == Revision::Stateless || data.trim_start().starts_with('{'))
    {
        answer.structured_content = serde_json::from_str(data).ok();
    }
    answer
}

fn attachment_block(attachment: &Attachment) -> Option<ContentBlock> {
    let media_type = attachment.media_type();
    let name = attachment.name().unwrap_or("attachment");
    let name_parts: Vec<_> = name.split('.').map(|part| portable(part, 100)).collect();
    let uri = format!("attachment:///{}", name_parts.join("."));
    let block = if let Some(url) = attachment.url() {
        json!({"type": "resource_link", "uri": url, "name": name, "mimeType": media_type})
    } else if attachment.is("image") {
        json!({"type": "image", "data": attachment.base64(), "mimeType": media_type})
    } else if attachment.is("audio") {
        json!({"type": "audio", "data": attachment.base64(), "mimeType": media_type})
    } else if let Some(text) = attachment.as_text() {
        json!({"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "text": text}})
    } else {
        json!({"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "blob": attachment.base64()}})
    };
    serde_json::from_value(block).ok()
}
