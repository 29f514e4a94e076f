//! A server's result as an output.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::CallToolResult;
use serde_json::Value;

use crate::call::{Attachment, ErrorKind, ToolError, ToolOutput};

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
