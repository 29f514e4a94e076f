//! Results, to and from MCP's content blocks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use crate::call::{Attachment, ErrorKind, ToolError, ToolOutput, ToolResult, portable};

pub(super) fn to_mcp(result: &ToolResult, is_stateless: bool) -> CallToolResult {
    let has_text = !result.text().is_empty() || result.attachments().is_empty();
    let text = has_text.then(|| ContentBlock::text(result.text()));
    let content = text.into_iter().chain(result.attachments().iter().filter_map(block)).collect();
    if result.is_error() {
        return CallToolResult::error(content);
    }
    let mut answer = CallToolResult::success(content);
    // Before 2026-07-28 structured content had to be an object.
    if result.is_json() && (is_stateless || result.full_text().trim_start().starts_with('{')) {
        answer.structured_content = serde_json::from_str(result.full_text()).ok();
    }
    answer
}

fn block(attachment: &Attachment) -> Option<ContentBlock> {
    let (kind, name) = (attachment.media_type(), attachment.name().unwrap_or("attachment"));
    let uri =
        format!("attachment:///{}", name.split('.').map(|part| portable(part, 100)).collect::<Vec<_>>().join("."));
    let block = match (attachment.url(), attachment.as_text()) {
        (Some(url), _) => json!({"type": "resource_link", "uri": url, "name": name, "mimeType": kind}),
        _ if attachment.is("image") => json!({"type": "image", "data": attachment.base64(), "mimeType": kind}),
        _ if attachment.is("audio") => json!({"type": "audio", "data": attachment.base64(), "mimeType": kind}),
        (_, Some(text)) => json!({"type": "resource", "resource": {"uri": uri, "mimeType": kind, "text": text}}),
        _ => json!({"type": "resource", "resource": {"uri": uri, "mimeType": kind, "blob": attachment.base64()}}),
    };
    serde_json::from_value(block).ok()
}

/// `prefers_structure` says that the tool declares an output schema, which only the structured content need fit.
pub(super) fn from_mcp(result: CallToolResult, prefers_structure: bool) -> Result<ToolOutput, ToolError> {
    let (mut texts, mut attachments) = (Vec::new(), Vec::new());
    for block in result.content.iter().filter_map(|block| serde_json::to_value(block).ok()) {
        let body = block.get("resource").unwrap_or(&block);
        let field = |key: &str| body.get(key).and_then(Value::as_str);
        let kind = field("mimeType").unwrap_or("application/octet-stream");
        match (field("text"), field("data").or(field("blob")), field("uri")) {
            (Some(text), ..) => texts.push(text.to_owned()),
            (_, Some(data), _) => {
                let invalid = |_| {
                    ToolError::new(
                        ErrorKind::InvalidOutput,
                        "the tool ran, but the server sent an attachment that is not base64",
                    )
                };
                attachments.push(Attachment::from_bytes(kind, STANDARD.decode(data).map_err(invalid)?));
            }
            // As text: a provider would try to fetch an attachment, and most such links are the server's own.
            (_, _, Some(uri)) => texts.push(format!("[resource {}: {uri}]", field("name").unwrap_or(kind))),
            _ => texts.push(block.to_string()),
        }
    }
    let is_error = result.is_error == Some(true);
    let output = match result.structured_content.filter(|_| texts.is_empty() || (prefers_structure && !is_error)) {
        Some(structure) => ToolOutput::json(&structure)?,
        None => ToolOutput::new(texts.join("\n")),
    };
    if is_error {
        return Err(ToolError::failed(output.text().strip_prefix("Error: ").unwrap_or(output.text())));
    }
    Ok(attachments.into_iter().fold(output, ToolOutput::with_attachment))
}
