//! Messages requests.

use super::{Anthropic, FORMAT, always_thinks, is_call, is_current};
use crate::call::{Attachment, ToolResult};
use crate::json::{Json, object};
use crate::model::{Addition, Effort, Finish, ModelError, ModelErrorKind, Reply, Request, ToolChoice};
use crate::providers::media::{IMAGES, Media};
use crate::providers::wire::{self, Turn};
use crate::schema::{Dialect, Family, StrictCost};

/// How tools that came after the first request are declared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Late {
    /// Like any other, since there are none or the model does not mind.
    Appended,
    /// Deferred and announced, so that the request's prefix stays as it was.
    Announced,
    /// Like any other, at the price of the reasoning that was signed under the old list.
    Rebound,
}

impl Late {
    pub(super) fn of(model: &str, request: &Request<'_>) -> Self {
        let (late, tools) = (request.additions, request.tools());
        if late.is_empty() || !is_current(model) {
            Self::Appended
        } else if late.len() == tools.len() || late.iter().any(|addition| tools[addition.tool].is_hosted()) {
            // The provider refuses a list in which every tool is deferred, and only functions can be announced.
            Self::Rebound
        } else {
            Self::Announced
        }
    }

    pub(super) fn beta(self) -> Option<&'static str> {
        match self {
            Self::Appended => None,
            Self::Announced => Some("mid-conversation-tool-changes-2026-07-01"),
            Self::Rebound => Some("thinking-binding-controls-2026-08-01"),
        }
    }
}

pub(super) fn body<'a>(
    options: &Anthropic,
    model: &'a str,
    request: &Request<'a>,
    policy: Late,
) -> Result<Json<'a>, ModelError> {
    let is_open = matches!(request.tool_choice(), ToolChoice::Auto | ToolChoice::Required);
    if let Some(tool) = wire::hosted(request, Family::Anthropic).1.first().filter(|_| is_open) {
        let message = format!("the hosted tool {:?} cannot be withheld from one step; use a profile", tool.name());
        return Err(ModelError::new(ModelErrorKind::Unsupported, message));
    }
    let late = if policy == Late::Announced { request.additions } else { &[] };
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
        Some(Effort::None) if !always_thinks(model) => body.set("thinking", object! {"type": "disabled"}),
        effort => {
            let effort = effort.map(|effort| if effort == Effort::None { Effort::Low } else { effort });
            output.set_some("effort", effort.map(|effort| effort.word("max")));
            body.set_some("thinking", thinking(request, policy));
        }
    }
    if let Some((schema, true)) = request.answer_schema(Dialect::AnthropicStrict)
        && StrictCost::default().admit(&schema.0)
    {
        output.set("format", object! {"type": "json_schema", "schema": schema.0.clone()});
    }
    body.set_filled("output_config", output);
    body.set_some("temperature", request.temperature());
    body.set_some("top_p", request.top_p());
    body.set_some("stream", request.is_streaming().then_some(true));
    Ok(body)
}

fn thinking<'a>(request: &Request<'a>, late: Late) -> Option<Json<'a>> {
    let mut thinking = object! {"type": "adaptive"};
    thinking.set_some("display", request.shows_reasoning().then_some("summarized"));
    thinking
        .set_some("block_binding", (late == Late::Rebound).then(|| object! {"prefix_mismatch_behavior": "drop_block"}));
    (thinking.entries().len() > 1).then_some(thinking)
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
            Turn::User(prompt, media) => {
                let text = if prompt.text().trim().is_empty() && prompt.attachments().is_empty() {
                    "(no text)"
                } else {
                    prompt.text()
                };
                messages.push(object! {"role": "user", "content": content(text, prompt.attachments(), media)?});
            }
            Turn::Assistant(reply, ..) if must_be_discarded(reply) => {}
            Turn::Assistant(reply, results, media) => step(reply, results, media, &mut messages)?,
        }
        let due;
        (due, late) = late.split_at(late.iter().take_while(|addition| addition.after <= length).count());
        let announce = |addition: &Addition| {
            let tool = object! {"type": "tool_reference", "name": request.tools()[addition.tool].name()};
            object! {"type": "tool_addition", "tool": tool}
        };
        let blocks: Vec<_> = due.iter().map(announce).collect();
        messages.extend((!blocks.is_empty()).then(|| object! {"role": "system", "content": blocks}));
    }
    Ok(messages)
}

fn must_be_discarded(reply: &Reply) -> bool {
    matches!(reply.finish(), Finish::Failed(why) if why == "schema_enforcement_failed")
}

fn content<'a>(text: &'a str, attachments: &'a [Attachment], media: Media) -> Result<Json<'a>, ModelError> {
    if attachments.is_empty() {
        return Ok(text.into());
    }
    let block = |attachment: &'a Attachment| {
        let kind = match media.kind(attachment) {
            kind if IMAGES.contains(&kind) => "image",
            "application/pdf" => "document",
            _ => return Ok(object! {"type": "text", "text": media.as_words(attachment)?}),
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

fn step<'a>(
    reply: &'a Reply,
    results: &'a [ToolResult],
    media: Media,
    messages: &mut Vec<Json<'a>>,
) -> Result<(), ModelError> {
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
        let mut answer = object! {"type": "tool_result", "tool_use_id": id, "content": content(wire::result_text(result), result.attachments(), media)?};
        answer.set_some("is_error", result.is_error().then_some(true));
        answers.push(answer);
    }
    messages.extend((!blocks.is_empty()).then(|| object! {"role": "assistant", "content": blocks}));
    messages.extend((!answers.is_empty()).then(|| object! {"role": "user", "content": answers}));
    Ok(())
}
