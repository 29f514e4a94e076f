//! Messages requests.

use super::{Anthropic, FORMAT, always_thinks, binds_signatures, is_call};
use crate::call::{Attachment, ToolResult};
use crate::json::{Json, object};
use crate::model::{Addition, Effort, Finish, ModelError, ModelErrorKind, Reply, Request, ToolChoice};
use crate::providers::media::{AttachmentPolicy, IMAGES};
use crate::providers::wire::{self, HistoryItem};
use crate::schema::{Dialect, Family, StrictCost};

/// How tools that came after the first request are declared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LateTools {
    /// Like any other, since there are none or the model does not mind.
    Appended,
    /// Deferred and announced, so that the request's prefix stays as it was.
    Announced,
    /// Like any other, at the price of the reasoning that was signed under other tools, instructions or messages.
    Rebound,
}

impl LateTools {
    pub(super) fn of(model: &str, request: &Request<'_>) -> Self {
        let late = request.additions;
        let tools = request.tools();
        if !binds_signatures(model) {
            Self::Appended
        } else if request.has_changed_prefix {
            Self::Rebound
        } else if late.is_empty() {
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
    late_tools: LateTools,
) -> Result<Json<'a>, ModelError> {
    let may_pick_any_tool = matches!(request.tool_choice(), ToolChoice::Auto | ToolChoice::Required);
    if may_pick_any_tool && let Some(tool) = wire::hosted_tools(request, Family::Anthropic).withheld.first() {
        let message = format!("the hosted tool {:?} cannot be withheld from one step; use a profile", tool.name());
        return Err(ModelError::new(ModelErrorKind::Unsupported, message));
    }
    let announced = if late_tools == LateTools::Announced { request.additions } else { &[] };
    let mut body = object! {"model": model, "max_tokens": request.max_output_tokens().unwrap_or(16_000)};
    body.set_some("system", request.instructions());
    body.set("messages", messages(request, announced)?);
    let definitions = request.definitions(if options.strict { Dialect::AnthropicStrict } else { Dialect::Anthropic });
    if !definitions.is_empty() {
        body.set("tools", with_deferred(definitions.as_json(), announced, request));
        body.set_some("tool_choice", tool_choice(request));
    }
    let mut output = object! {};
    if request.effort() == Some(Effort::None) && !always_thinks(model) {
        body.set("thinking", object! {"type": "disabled"});
    } else {
        if let Some(effort) = request.effort() {
            // A model that always thinks gets the least effort instead of none.
            let effort = if effort == Effort::None { Effort::Low } else { effort };
            output.set("effort", effort.word("max"));
        }
        body.set_some("thinking", thinking(request, late_tools));
    }
    if let Some((schema, is_strict)) = request.answer_schema(Dialect::AnthropicStrict)
        && is_strict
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

/// The declarations, in which the announced tools are marked as deferred.
fn with_deferred<'a>(declarations: &'a str, announced: &[Addition], request: &Request<'_>) -> Json<'a> {
    if announced.is_empty() {
        return Json::Raw(declarations.into());
    }
    let mut tools = Json::parse(declarations).unwrap_or_default();
    for tool in tools.items_mut() {
        if announced.iter().any(|addition| request.tools()[addition.tool].name() == tool.text("name")) {
            tool.set("defer_loading", true);
        }
    }
    tools
}

/// `None` leaves thinking at the provider's default.
fn thinking<'a>(request: &Request<'a>, late_tools: LateTools) -> Option<Json<'a>> {
    let is_rebound = late_tools == LateTools::Rebound;
    if !request.shows_reasoning() && !is_rebound {
        return None;
    }
    let mut thinking = object! {"type": "adaptive"};
    if request.shows_reasoning() {
        thinking.set("display", "summarized");
    }
    if is_rebound {
        thinking.set("block_binding", object! {"prefix_mismatch_behavior": "drop_block"});
    }
    Some(thinking)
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

fn messages<'a>(request: &Request<'a>, announced: &[Addition]) -> Result<Vec<Json<'a>>, ModelError> {
    let mut messages = Vec::new();
    let mut announced = announced.iter().peekable();
    for (item, history_length) in wire::history_items(request) {
        match item {
            HistoryItem::User(prompt, policy) => {
                let text = if prompt.text().trim().is_empty() && prompt.attachments().is_empty() {
                    "(no text)"
                } else {
                    prompt.text()
                };
                messages.push(object! {"role": "user", "content": content(text, prompt.attachments(), policy)?});
            }
            HistoryItem::Assistant(reply, ..) if must_be_discarded(reply) => {}
            HistoryItem::Assistant(reply, results, policy) => push_reply(reply, results, policy, &mut messages)?,
        }
        // A tool is announced at the place in the history where it was added.
        let mut blocks = Vec::new();
        while let Some(addition) = announced.next_if(|addition| addition.after <= history_length) {
            let tool = object! {"type": "tool_reference", "name": request.tools()[addition.tool].name()};
            blocks.push(object! {"type": "tool_addition", "tool": tool});
        }
        if !blocks.is_empty() {
            messages.push(object! {"role": "system", "content": blocks});
        }
    }
    Ok(messages)
}

fn must_be_discarded(reply: &Reply) -> bool {
    matches!(reply.finish(), Finish::Failed(why) if why == "schema_enforcement_failed")
}

fn content<'a>(text: &'a str, attachments: &'a [Attachment], policy: AttachmentPolicy) -> Result<Json<'a>, ModelError> {
    if attachments.is_empty() {
        return Ok(text.into());
    }
    let mut blocks = Vec::new();
    if !text.trim().is_empty() {
        blocks.push(object! {"type": "text", "text": text});
    }
    for attachment in attachments {
        blocks.push(attachment_block(attachment, policy)?);
    }
    Ok(blocks.into())
}

fn attachment_block(attachment: &Attachment, policy: AttachmentPolicy) -> Result<Json<'_>, ModelError> {
    let block_type = match policy.accepted_type(attachment) {
        media_type if IMAGES.contains(&media_type) => "image",
        "application/pdf" => "document",
        _ => return Ok(object! {"type": "text", "text": policy.text_instead(attachment)?}),
    };
    let source = match attachment.url() {
        Some(url) => object! {"type": "url", "url": url},
        None => {
            let data = attachment.base64().unwrap_or_default();
            object! {"type": "base64", "media_type": attachment.media_type(), "data": data}
        }
    };
    Ok(object! {"type": block_type, "source": source})
}

/// The reply's content blocks: the provider's own, or else new ones whose calls are still blank.
fn reply_blocks(reply: &Reply) -> Vec<Json<'_>> {
    let count_calls = |blocks: &Json<'_>| blocks.items().iter().filter(|block| is_call(block)).count();
    if let Some(native) = wire::native_reply(reply, FORMAT, count_calls) {
        return native.into_items();
    }
    let mut blocks = vec![object! {"type": "text", "text": reply.text()}];
    blocks.extend(reply.calls().iter().map(|_| object! {"type": "tool_use"}));
    blocks
}

fn push_reply<'a>(
    reply: &'a Reply,
    results: &'a [ToolResult],
    policy: AttachmentPolicy,
    messages: &mut Vec<Json<'a>>,
) -> Result<(), ModelError> {
    let mut blocks = reply_blocks(reply);
    blocks.retain(|block| !(block.at("type").is("text") && block.text("text").trim().is_empty()));
    let mut answers = Vec::new();
    for ((block, call), result) in blocks.iter_mut().filter(|block| is_call(block)).zip(reply.calls()).zip(results) {
        let id = wire::call_id(call, block.text("id"), 128);
        block.set("id", id.clone());
        block.set("name", wire::call_name(call));
        block.set("input", Json::Raw(call.arguments().into()));
        let content = content(wire::result_text(result), result.attachments(), policy)?;
        let mut answer = object! {"type": "tool_result", "tool_use_id": id, "content": content};
        answer.set_some("is_error", result.is_error().then_some(true));
        answers.push(answer);
    }
    if !blocks.is_empty() {
        messages.push(object! {"role": "assistant", "content": blocks});
    }
    if !answers.is_empty() {
        messages.push(object! {"role": "user", "content": answers});
    }
    Ok(())
}
