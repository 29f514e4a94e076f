//! Responses requests.

use super::{FORMAT, OpenAi, is_call};
use crate::call::{Attachment, ToolResult};
use crate::json::{Json, object};
use crate::model::{ModelError, Reply, Request};
use crate::providers::media::{AttachmentPolicy, IMAGES, url};
use crate::providers::wire::{self, HistoryItem};
use crate::schema::Dialect;

/// How the media types of the files that the provider reads begin.
const DOCUMENTS: [&str; 7] = [
    "application/pdf",
    "application/rtf",
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
    "application/vnd.openxmlformats",
    "application/vnd.oasis.opendocument",
];

pub(super) fn body<'a>(options: OpenAi, model: &'a str, request: &Request<'a>) -> Result<Json<'a>, ModelError> {
    let mut input = Vec::new();
    for (item, _) in wire::history_items(request) {
        match item {
            HistoryItem::User(prompt, policy) => {
                input.push(object! {"role": "user", "content": content(prompt.text(), prompt.attachments(), policy)?});
            }
            HistoryItem::Assistant(reply, results, policy) => push_reply(reply, results, policy, &mut input)?,
        }
    }
    let include = vec![Json::from("reasoning.encrypted_content")];
    let mut body = object! {"model": model, "input": input, "store": false, "include": include};
    body.set_some("instructions", request.instructions());
    let dialect = if options.strict { Dialect::OpenAiResponsesStrict } else { Dialect::OpenAiResponses };
    if let Some(tools) = wire::declarations(request, dialect) {
        body.set("tools", tools);
        let named = |name| object! {"type": "function", "name": name};
        let allowed = |mode, tools| object! {"type": "allowed_tools", "mode": mode, "tools": tools};
        body.set_some(
            "tool_choice",
            wire::openai_tool_choice(request, dialect.family(), named, options.allowed_tools.then_some(allowed)),
        );
        body.set_some("parallel_tool_calls", request.parallel_calls());
    }
    body.set_some("max_output_tokens", request.max_output_tokens());
    let mut reasoning = object! {};
    reasoning.set_some("effort", request.effort().map(|effort| effort.word("xhigh")));
    reasoning.set_some("summary", request.shows_reasoning().then_some("auto"));
    body.set_filled("reasoning", reasoning);
    body.set_some("temperature", request.temperature());
    body.set_some("top_p", request.top_p());
    if let Some((schema, strict)) = request.answer_schema(Dialect::OpenAiResponsesStrict) {
        let format = object! {"type": "json_schema", "name": "answer", "schema": schema.0.clone(), "strict": strict};
        body.set("text", object! {"format": format});
    }
    body.set_some("stream", request.is_streaming().then_some(true));
    Ok(body)
}

fn content<'a>(text: &'a str, attachments: &'a [Attachment], policy: AttachmentPolicy) -> Result<Json<'a>, ModelError> {
    if attachments.is_empty() {
        return Ok(text.into());
    }
    let mut parts = Vec::new();
    if !text.is_empty() {
        parts.push(object! {"type": "input_text", "text": text});
    }
    for attachment in attachments {
        parts.push(attachment_part(attachment, policy)?);
    }
    Ok(parts.into())
}

fn attachment_part(attachment: &Attachment, policy: AttachmentPolicy) -> Result<Json<'_>, ModelError> {
    let media_type = policy.accepted_type(attachment);
    if IMAGES.contains(&media_type) {
        return Ok(object! {"type": "input_image", "image_url": url(attachment), "detail": "auto"});
    }
    let is_document = DOCUMENTS.iter().any(|start| media_type.starts_with(start));
    Ok(match attachment.url() {
        Some(url) if is_document || media_type.starts_with("text/") => object! {"type": "input_file", "file_url": url},
        None if media_type == "application/pdf" || (is_document && attachment.name().is_some()) => {
            let filename = attachment.name().unwrap_or("file.pdf");
            object! {"type": "input_file", "filename": filename, "file_data": url(attachment)}
        }
        _ => object! {"type": "input_text", "text": policy.text_instead(attachment)?},
    })
}

/// The reply's output items: the provider's own, or else new ones whose calls are still blank.
fn reply_items(reply: &Reply) -> Vec<Json<'_>> {
    let count_calls = |items: &Json<'_>| items.items().iter().filter(|item| is_call(item)).count();
    if let Some(native) = wire::native_reply(reply, FORMAT, count_calls) {
        return native.into_items();
    }
    let mut items = Vec::new();
    if !reply.text().is_empty() {
        items.push(object! {"role": "assistant", "content": reply.text()});
    }
    items.extend(reply.calls().iter().map(|_| object! {"type": "function_call"}));
    items
}

fn push_reply<'a>(
    reply: &'a Reply,
    results: &'a [ToolResult],
    policy: AttachmentPolicy,
    input: &mut Vec<Json<'a>>,
) -> Result<(), ModelError> {
    let mut items = reply_items(reply);
    let mut answers = Vec::new();
    for ((item, call), result) in items.iter_mut().filter(|item| is_call(item)).zip(reply.calls()).zip(results) {
        let id = wire::call_id(call, item.text("call_id"), 64);
        item.set("call_id", id.clone());
        item.set("name", wire::call_name(call));
        item.set("arguments", call.arguments());
        let output = content(wire::result_text(result), result.attachments(), policy)?;
        answers.push(object! {"type": "function_call_output", "call_id": id, "output": output});
    }
    input.extend(items);
    input.extend(answers);
    Ok(())
}
