//! Messages requests.

use super::{Anthropic, FORMAT, is_call, is_current};
use crate::json::{Json, object};
use crate::model::{Addition, Effort, ModelError, Reply, Request, ToolChoice};
use crate::providers::wire::{self, Turn};
use crate::schema::Dialect;
use crate::tool::{Attachment, ToolResult};

/// The tools that must be deferred and announced, so that the request's prefix stays as it was.
pub(super) fn late_tools<'a>(model: &str, request: &Request<'a>) -> &'a [Addition] {
    // The provider refuses a list in which every tool is deferred.
    if is_current(model) && request.additions.len() < request.tools().len() { request.additions } else { &[] }
}

pub(super) fn body<'a>(
    options: &Anthropic,
    model: &'a str,
    request: &Request<'a>,
    late: &[Addition],
) -> Result<Json<'a>, ModelError> {
    let mut body = object! {"model": model, "max_tokens": request.max_output_tokens().unwrap_or(16_000)};
    body.set_some("system", request.instructions());
    body.set("messages", messages(request, late)?);
    let definitions = request.definitions(if options.strict { Dialect::AnthropicStrict } else { Dialect::Anthropic });
    if !definitions.is_empty() {
        let mut tools = Json::Raw(definitions.as_json().into());
        if !late.is_empty() {
            tools = Json::parse(definitions.as_json()).unwrap_or_default();
            let is_late = |tool: &&mut Json<'_>| {
                late.iter().any(|addition| request.tools()[addition.tool].name() == tool.text("name"))
            };
            tools.items_mut().iter_mut().filter(is_late).for_each(|tool| tool.set("defer_loading", true));
        }
        body.set("tools", tools);
        body.set_some("tool_choice", tool_choice(request));
    }
    let mut output = object! {};
    match request.effort() {
        Some(Effort::None) => body.set("thinking", object! {"type": "disabled"}),
        effort => output.set_some("effort", effort.map(|effort| effort.word("max"))),
    }
    if let Some((schema, true)) = request.answer_schema(Dialect::AnthropicStrict) {
        output.set("format", object! {"type": "json_schema", "schema": schema.0.clone()});
    }
    body.set_some("output_config", (!output.entries().is_empty()).then_some(output));
    body.set_some("temperature", request.temperature());
    body.set_some("top_p", request.top_p());
    body.set_some("stream", request.is_streaming().then_some(true));
    Ok(body)
}

fn tool_choice<'a>(request: &Request<'a>) -> Option<Json<'a>> {
    let is_serial = request.parallel_calls() == Some(false);
    let mut choice = match request.tool_choice() {
        ToolChoice::None => return Some(object! {"type": "none"}),
        ToolChoice::Auto if !is_serial => return None,
        ToolChoice::Auto => object! {"type": "auto"},
        ToolChoice::Required => object! {"type": "any"},
        ToolChoice::Tool(name) => object! {"type": "tool", "name": name.as_str()},
    };
    choice.set_some("disable_parallel_tool_use", is_serial.then_some(true));
    Some(choice)
}

fn messages<'a>(request: &Request<'a>, mut late: &[Addition]) -> Result<Vec<Json<'a>>, ModelError> {
    let mut messages = Vec::new();
    for (turn, length) in wire::turns(request) {
        match turn {
            Turn::User(prompt, is_newest) => {
                let text = if prompt.text().trim().is_empty() && prompt.attachments().is_empty() {
                    "(no text)"
                } else {
                    prompt.text()
                };
                messages.push(object! {"role": "user", "content": content(text, prompt.attachments(), is_newest)?});
            }
            Turn::Assistant(reply, results) => step(reply, results, &mut messages)?,
        }
        let due;
        (due, late) = late.split_at(late.iter().take_while(|addition| addition.after <= length).count());
        let announce = |addition: &Addition| {
            let tool = &request.tools()[addition.tool];
            (!tool.is_hosted()).then(
                || object! {"type": "tool_addition", "tool": object! {"type": "tool_reference", "name": tool.name()}},
            )
        };
        let blocks: Vec<_> = due.iter().filter_map(announce).collect();
        messages.extend((!blocks.is_empty()).then(|| object! {"role": "system", "content": blocks}));
    }
    Ok(messages)
}

fn content<'a>(text: &'a str, attachments: &'a [Attachment], is_newest: bool) -> Result<Json<'a>, ModelError> {
    if attachments.is_empty() {
        return Ok(text.into());
    }
    let block = |attachment: &'a Attachment| {
        let kind = match attachment.media_type() {
            "image/png" | "image/jpeg" | "image/gif" | "image/webp" => "image",
            "application/pdf" => "document",
            _ => return Ok(object! {"type": "text", "text": wire::as_words(attachment, is_newest)?}),
        };
        let source = match attachment.url() {
            Some(url) => object! {"type": "url", "url": url},
            None => {
                object! {"type": "base64", "media_type": attachment.media_type(), "data": attachment.base64().unwrap_or_default()}
            }
        };
        Ok(object! {"type": kind, "source": source})
    };
    let text = (!text.trim().is_empty()).then(|| Ok(object! {"type": "text", "text": text}));
    text.into_iter().chain(attachments.iter().map(block)).collect()
}

fn step<'a>(reply: &'a Reply, results: &'a [ToolResult], messages: &mut Vec<Json<'a>>) -> Result<(), ModelError> {
    let native = wire::native(reply, FORMAT, |blocks| blocks.items().iter().filter(|block| is_call(block)).count());
    let mut blocks = native.map(Json::into_items).unwrap_or_else(|| {
        let calls = reply.calls().iter().map(|_| object! {"type": "tool_use"});
        [object! {"type": "text", "text": reply.text()}].into_iter().chain(calls).collect()
    });
    blocks.retain(|block| !(block.at("type").is("text") && block.text("text").trim().is_empty()));
    let mut answers = Vec::new();
    for ((block, call), result) in blocks.iter_mut().filter(|block| is_call(block)).zip(reply.calls()).zip(results) {
        let id = wire::id(call, block.text("id"), 128);
        block.set("id", id.clone());
        block.set("name", wire::name(call));
        block.set("input", Json::Raw(call.arguments().into()));
        let mut answer = object! {"type": "tool_result", "tool_use_id": id, "content": content(wire::result_text(result), result.attachments(), false)?};
        answer.set_some("is_error", result.is_error().then_some(true));
        answers.push(answer);
    }
    messages.extend((!blocks.is_empty()).then(|| object! {"role": "assistant", "content": blocks}));
    messages.extend((!answers.is_empty()).then(|| object! {"role": "user", "content": answers}));
    Ok(())
}
