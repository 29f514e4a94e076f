//! A server's result as an output. Whatever is odd in it is kept as text, since the tool has run.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use crate::arguments::MAX_VALUES;
use crate::call::{Attachment, ToolError, ToolOutput};
use crate::json::{Json, MAX_DEPTH};
use crate::mcp::revision::OUTCOME_UNKNOWN_KEY;

pub(super) fn from_mcp(mut result: Json<'_>, has_output_schema: bool) -> Result<ToolOutput, ToolError> {
    let is_error = result.remove("isError") == Some(Json::Bool(true));
    let is_outcome_unknown = *result.at("_meta").at(OUTCOME_UNKNOWN_KEY) == Json::Bool(true);
    let (blocks, structure) = take_apart(result);
    let mut texts = Vec::new();
    let mut attachments = Vec::new();
    for block in blocks.one_or_many() {
        match read_block(block) {
            Block::Text(text) => texts.push(text),
            Block::Attachment(attachment) => attachments.push(attachment),
        }
    }

    let mut output = match structure {
        Json::Null => ToolOutput::new(texts.join("\n")),
        // Only the structure need fit an output schema.
        _ if (is_error || !has_output_schema) && says_all_of(&structure, &texts) => {
            ToolOutput::new(texts.join("\n")).with_data_text(structure.to_text())
        }
        _ => with_structure(texts, &structure),
    };
    if is_error {
        let error = ToolError::failed(output.text().strip_prefix("Error: ").unwrap_or(output.text()));
        return Err(if is_outcome_unknown { error.marked_as_unknown() } else { error });
    }
    for attachment in attachments {
        output = output.with_attachment(attachment);
    }
    Ok(output)
}

/// The content blocks and the structured content. A result that has neither is taken to be the tool's own value.
fn take_apart(mut result: Json<'_>) -> (Json<'_>, Json<'_>) {
    let no_blocks = Json::Array(Vec::new());
    result.remove("_meta");
    result.remove("resultType");
    let structure = result.remove("structuredContent").unwrap_or_default();
    match result.remove("content").unwrap_or_default() {
        Json::Null if structure.is_null() && result != Json::Object(Vec::new()) => (no_blocks, result),
        Json::Null => (no_blocks, structure),
        blocks => (blocks, structure),
    }
}

enum Block {
    Text(String),
    Attachment(Attachment),
}

fn read_block(block: &Json<'_>) -> Block {
    const KINDS: [&str; 6] = ["", "text", "image", "audio", "resource", "resource_link"];
    if !KINDS.contains(&block.text("type")) {
        return Block::Text(block.to_text());
    }
    let body = block.get("resource").unwrap_or(block);
    let field = |key| body.at(key).as_str();
    let media_type = field("mimeType").unwrap_or("application/octet-stream");
    if let Some(text) = field("text").or(block.as_str()) {
        Block::Text(text.to_owned())
    } else if let Some(data) = field("data").or(field("blob")) {
        match STANDARD_PAD_INDIFFERENT.decode(data.replace(['\r', '\n'], "")) {
            Ok(bytes) => Block::Attachment(Attachment::from_bytes(media_type, bytes)),
            Err(_) => Block::Text(format!("[an attachment of type {media_type} that is not base64]")),
        }
    } else if let Some(uri) = field("uri") {
        // As text: a provider would try to fetch an attachment, and most such links are the server's own.
        Block::Text(format!("[resource {}: {uri}]", field("name").unwrap_or(media_type)))
    } else {
        Block::Text(block.to_text())
    }
}

/// Whether one of the texts is the structure, or the only value in it: SDKs wrap what is not an object.
fn says_all_of(structure: &Json<'_>, texts: &[String]) -> bool {
    let mut forms = HashSet::from([structure.canonical()]);
    if let [(_, only)] = structure.entries() {
        forms.insert(only.canonical());
    }
    texts.iter().any(|text| is_among(text, &forms))
}

/// The structure as JSON, behind any text that is not just a copy of it or of a part.
fn with_structure(mut texts: Vec<String>, structure: &Json<'_>) -> ToolOutput {
    let mut parts = HashSet::from([structure.canonical()]);
    for value in structure.children() {
        parts.insert(value.canonical());
        parts.extend(value.items().iter().map(Json::canonical));
    }
    texts.retain(|text| !text.trim().is_empty() && !is_among(text, &parts));
    let json = structure.to_text();
    if texts.is_empty() {
        let mut output = ToolOutput::new(json);
        output.json = true;
        return output;
    }
    ToolOutput::new(format!("{}\n{json}", texts.join("\n"))).with_data_text(json)
}

/// Whether the text is one of these canonical values, as a string or as their JSON.
fn is_among(text: &str, values: &HashSet<String>) -> bool {
    if values.contains(&Json::from(text).canonical()) {
        return true;
    }
    Json::parse_up_to(text, MAX_DEPTH, MAX_VALUES).is_ok_and(|value| values.contains(&value.canonical()))
}
