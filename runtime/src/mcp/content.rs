//! Results, to and from MCP's content blocks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use super::revision::Revision;
use crate::call::{Attachment, ErrorKind, ToolError, ToolOutput, ToolResult};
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

/// Which form of a successful result becomes the output, when the server sends both.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PreferredContent {
    Text,
    /// For a tool with an output schema, which only the structured content need fit.
    Structured,
}

pub(super) fn from_mcp(result: CallToolResult, preferred: PreferredContent) -> Result<ToolOutput, ToolError> {
    let mut texts = Vec::new();
    let mut attachments = Vec::new();
    for block in &result.content {
        let Ok(block) = serde_json::to_value(block) else { continue };
        let body = block.get("resource").unwrap_or(&block);
        let field = |key: &str| body.get(key).and_then(Value::as_str);
        let media_type = field("mimeType").unwrap_or("application/octet-stream");
        if let Some(text) = field("text") {
            texts.push(text.to_owned());
        } else if let Some(data) = field("data").or(field("blob")) {
            attachments.push(Attachment::from_bytes(media_type, decode_base64(data)?));
        } else if let Some(uri) = field("uri") {
            // As text: a provider would try to fetch an attachment, and most such links are the server's own.
            texts.push(format!("[resource {}: {uri}]", field("name").unwrap_or(media_type)));
        } else {
            texts.push(block.to_string());
        }
    }

    let is_error = result.is_error.unwrap_or(false);
    let wants_structure = texts.is_empty() || (preferred == PreferredContent::Structured && !is_error);
    let mut output = match result.structured_content {
        Some(structure) if wants_structure => ToolOutput::json(&structure)?,
        _ => ToolOutput::new(texts.join("\n")),
    };
    if is_error {
        return Err(ToolError::failed(output.text().strip_prefix("Error: ").unwrap_or(output.text())));
    }
    for attachment in attachments {
        output = output.with_attachment(attachment);
    }
    Ok(output)
}

fn decode_base64(data: &str) -> Result<Vec<u8>, ToolError> {
    STANDARD.decode(data).map_err(|_| {
        ToolError::new(ErrorKind::InvalidOutput, "the tool ran, but the server sent an attachment that is not base64")
    })
}
