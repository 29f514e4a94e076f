//! Responses requests.

use super::{FORMAT, OpenAi, is_call};
use crate::call::{Attachment, ToolResult};
use crate::json::{Json, object};
use crate::model::{ModelError, Reply, Request};
use crate::providers::media::{IMAGES, Media, url};
use crate::providers::wire::{self, Turn};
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
    for (turn, _) in wire::turns(request) {
        match turn {
            Turn::User(prompt, media) => {
                input.push(object! {"role": "user", "content": content(prompt.text(), prompt.attachments(), media)?});
            }
            Turn::Assistant(reply, results, media) => step(reply, results, media, &mut input)?,
        }
    }
    let mut body = object! {"model": model, "input": input, "store": false, "include": vec![Json::from("reasoning.encrypted_content")]};
    body.set_some("instructions", request.instructions());
    let dialect = if options.strict { Dialect::OpenAiResponsesStrict } else { Dialect::OpenAiResponses };
    if let Some(tools) = wire::declarations(request, dialect) {
        body.set("tools", tools);
        let named = |name| object! {"type": "function", "name": name};
        let allowed = |mode, tools| object! {"type": "allowed_tools", "mode": mode, "tools": tools};
        body.set_some(
            "tool_choice",
            wire::openai_choice(request, dialect.family(), named, options.allowed_tools.then_some(allowed)),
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

fn content<'a>(text: &'a str, attachments: &'a [Attachment], media: Media) -> Result<Json<'a>, ModelError> {
    if attachments.is_empty() {
        return Ok(text.into());
    }
    let part = |attachment: &'a Attachment| {
        let kind = media.kind(attachment);
        let is_document = DOCUMENTS.iter().any(|start| kind.starts_with(start));
        Ok(match attachment.url() {
            _ if IMAGES.contains(&kind) => {
                object! {"type": "input_image", "image_url": url(attachment), "detail": "auto"}
            }
            Some(url) if is_document || kind.starts_with("text/") => object! {"type": "input_file", "file_url": url},
            None if kind == "application/pdf" || (is_document && attachment.name().is_some()) => {
                object! {"type": "input_file", "filename": attachment.name().unwrap_or("file.pdf"), "file_data": url(attachment)}
            }
            _ => object! {"type": "input_text", "text": media.as_words(attachment)?},
        })
    };
    let text = (!text.is_empty()).then(|| Ok(object! {"type": "input_text", "text": text}));
    text.into_iter().chain(attachments.iter().map(part)).collect()
}

fn step<'a>(
    reply: &'a Reply,
    results: &'a [ToolResult],
    media: Media,
    input: &mut Vec<Json<'a>>,
) -> Result<(), ModelError> {
    let native = wire::native(reply, FORMAT, |items| items.items().iter().filter(|item| is_call(item)).count());
    let mut items = native.map(Json::into_items).unwrap_or_else(|| {
        let text = (!reply.text().is_empty()).then(|| object! {"role": "assistant", "content": reply.text()});
        text.into_iter().chain(reply.calls().iter().map(|_| object! {"type": "function_call"})).collect()
    });
    let mut answers = Vec::new();
    for ((item, call), result) in items.iter_mut().filter(|item| is_call(item)).zip(reply.calls()).zip(results) {
        let id = wire::id(call, item.text("call_id"), 64);
        item.set("call_id", id.clone());
        item.set("name", wire::name(call));
        item.set("arguments", call.arguments());
        let output = content(wire::result_text(result), result.attachments(), media)?;
        answers.push(object! {"type": "function_call_output", "call_id": id, "output": output});
    }
    input.extend(items.into_iter().chain(answers));
    Ok(())
}
