//! Results as MCP's content blocks.

use rmcp::model::{CallToolResult, ContentBlock, MetaObject};
use serde_json::{Map, Value, json};

use crate::call::{Attachment, ToolResult};
use crate::json::Json;
use crate::mcp::revision::{OUTCOME_UNKNOWN_KEY, Revision};
use crate::name::portable;

/// As deep as serde_json reads.
const MAX_STRUCTURE_DEPTH: usize = 127;

pub(super) fn to_mcp(result: &ToolResult, revision: Revision) -> CallToolResult {
    let mut content = Vec::new();
    if !result.text().is_empty() || result.attachments().is_empty() {
        content.push(ContentBlock::text(result.text()));
    }
    content.extend(result.attachments().iter().filter_map(attachment_block));
    if result.is_error() {
        let mut answer = CallToolResult::error(content);
        if result.is_outcome_unknown() {
            answer.meta = Some(MetaObject(Map::from_iter([(OUTCOME_UNKNOWN_KEY.to_owned(), Value::Bool(true))])));
        }
        return answer;
    }
    let mut answer = CallToolResult::success(content);
    // Before 2026-07-28 structured content had to be an object.
    if let Some(data) = result.data()
        && (revision == Revision::Stateless || data.trim_start().starts_with('{'))
    {
        answer.structured_content = exact_value(data);
    }
    answer
}

/// None if a `Value` would hold another number than the text does.
fn exact_value(text: &str) -> Option<Value> {
    let json = Json::parse_to_depth(text, MAX_STRUCTURE_DEPTH).ok()?;
    if has_too_large_a_number(&json) { None } else { Some(json.to_value()) }
}

fn has_too_large_a_number(json: &Json<'_>) -> bool {
    let Json::Number(text) = json else { return json.children().any(has_too_large_a_number) };
    if text.contains(['.', 'e', 'E']) {
        !text.parse().is_ok_and(f64::is_finite)
    } else {
        text.parse::<u64>().is_err() && text.parse::<i64>().is_err()
    }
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
