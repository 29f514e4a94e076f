//! Chat Completions requests.

use super::{FORMAT, OpenAiChat};
use crate::call::{Attachment, ToolResult};
use crate::json::{Json, object};
use crate::model::{Effort, ModelError, ModelErrorKind, Reply, Request};
use crate::providers::media::{AttachmentPolicy, IMAGES, url};
use crate::providers::wire::{self, HistoryItem};
use crate::schema::Dialect;

const REASONING: &str = "reasoning_content";

pub(super) fn body<'a>(options: OpenAiChat, model: &'a str, request: &Request<'a>) -> Result<Json<'a>, ModelError> {
    let mut body = object! {"model": model, "messages": messages(model, request)?};
    let dialect = if options.strict { Dialect::OpenAiChatStrict } else { Dialect::OpenAiChat };
    let mut effort = request.effort();
    if let Some(tools) = wire::declarations(request, dialect) {
        body.set("tools", tools);
        let named = |name| object! {"type": "function", "function": object! {"name": name}};
        let allowed =
            |mode, tools| object! {"type": "allowed_tools", "allowed_tools": object! {"mode": mode, "tools": tools}};
        body.set_some(
            "tool_choice",
            wire::openai_tool_choice(request, dialect.family(), named, options.allowed_tools.then_some(allowed)),
        );
        body.set_some("parallel_tool_calls", request.parallel_calls());
        if cannot_reason_with_tools(model) {
            if effort.is_some_and(|effort| effort != Effort::None) {
                let message = format!("{model} cannot reason and call tools on Chat Completions; use openai:{model}");
                return Err(ModelError::new(ModelErrorKind::Unsupported, message));
            }
            effort = Some(Effort::None);
        }
    }
    body.set_some("max_completion_tokens", request.max_output_tokens());
    body.set_some("reasoning_effort", effort.map(|effort| effort.word("xhigh")));
    body.set_some("temperature", request.temperature());
    body.set_some("top_p", request.top_p());
    if let Some((schema, strict)) = request.answer_schema(Dialect::OpenAiChatStrict) {
        let format = object! {"name": "answer", "schema": schema.0.clone(), "strict": strict};
        body.set("response_format", object! {"type": "json_schema", "json_schema": format});
    }
    if request.is_streaming() {
        body.set("stream", true);
        body.set("stream_options", object! {"include_usage": true});
    }
    Ok(body)
}

fn cannot_reason_with_tools(model: &str) -> bool {
    model.starts_with("gpt-") && !model.contains("oss") && wire::version(model) >= Some((5, 4))
}

fn messages<'a>(model: &str, request: &Request<'a>) -> Result<Vec<Json<'a>>, ModelError> {
    let mut messages = Vec::new();
    if let Some(text) = request.instructions() {
        messages.push(object! {"role": "system", "content": text});
    }
    for (item, _) in wire::history_items(request) {
        match item {
            HistoryItem::User(prompt, policy) => {
                messages.push(user_message(prompt.text(), prompt.attachments().iter(), policy)?)
            }
            HistoryItem::Assistant(reply, results, policy) => push_reply(reply, results, policy, &mut messages)?,
        }
    }
    // A server that wants its reasoning back wants the field on every reply, also on one that it did not write.
    if model.contains("deepseek") || messages.iter().any(|message| message.has(REASONING)) {
        for message in &mut messages {
            if message.at("role").is("assistant") && message.at(REASONING).is_null() {
                message.set(REASONING, "");
            }
        }
    }
    Ok(messages)
}

fn user_message<'a>(
    text: &'a str,
    attachments: impl Iterator<Item = &'a Attachment>,
    policy: AttachmentPolicy,
) -> Result<Json<'a>, ModelError> {
    let mut parts = attachments.map(|attachment| attachment_part(attachment, policy)).collect::<Result<Vec<_>, _>>()?;
    if parts.is_empty() {
        return Ok(object! {"role": "user", "content": text});
    }
    if !text.is_empty() {
        parts.insert(0, object! {"type": "text", "text": text});
    }
    Ok(object! {"role": "user", "content": parts})
}

fn attachment_part(attachment: &Attachment, policy: AttachmentPolicy) -> Result<Json<'_>, ModelError> {
    let audio = |format, data| object! {"type": "input_audio", "input_audio": object! {"data": data, "format": format}};
    Ok(match (policy.accepted_type(attachment), attachment.bytes()) {
        (kind, _) if IMAGES.contains(&kind) => {
            object! {"type": "image_url", "image_url": object! {"url": url(attachment)}}
        }
        ("audio/wav" | "audio/x-wav", Some(_)) => audio("wav", attachment.base64().unwrap_or_default()),
        ("audio/mpeg" | "audio/mp3", Some(_)) => audio("mp3", attachment.base64().unwrap_or_default()),
        ("application/pdf", Some(_)) => {
            let file = object! {"filename": attachment.name().unwrap_or("file.pdf"), "file_data": url(attachment)};
            object! {"type": "file", "file": file}
        }
        _ => object! {"type": "text", "text": policy.text_instead(attachment)?},
    })
}

fn push_reply<'a>(
    reply: &'a Reply,
    results: &'a [ToolResult],
    policy: AttachmentPolicy,
    messages: &mut Vec<Json<'a>>,
) -> Result<(), ModelError> {
    let native = wire::native_reply(reply, FORMAT, |message| message.at("tool_calls").items().len());
    let mut message = native.unwrap_or_else(|| object! {"role": "assistant", "content": reply.text()});
    let mut calls = message.remove("tool_calls").unwrap_or_default().into_items();
    calls.resize(reply.calls().len(), object! {});
    let mut answers = Vec::new();
    for ((json, call), result) in calls.iter_mut().zip(reply.calls()).zip(results) {
        let id = wire::call_id(call, json.text("id"), 40);
        json.set("id", id.clone());
        json.set("type", "function");
        json.set("function", object! {"name": wire::call_name(call), "arguments": call.arguments()});
        answers.push(object! {"role": "tool", "tool_call_id": id, "content": wire::result_text(result)});
    }
    if calls.is_empty() && reply.text().is_empty() {
        message.set("content", "");
    }
    message.set_filled("tool_calls", calls);
    messages.push(message);
    messages.extend(answers);
    // A tool message takes only text.
    let mut attachments = results.iter().flat_map(ToolResult::attachments).peekable();
    if attachments.peek().is_some() {
        messages.push(user_message("The attachments of the tool results above:", attachments, policy)?);
    }
    Ok(())
}
