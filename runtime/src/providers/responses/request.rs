//! Responses requests.

use super::{FORMAT, OpenAi, is_call};
use crate::json::{Json, object};
use crate::model::{ModelError, Reply, Request};
use crate::providers::wire::{self, Turn};
use crate::schema::Dialect;
use crate::tool::{Attachment, ToolResult};

pub(super) fn body<'a>(options: OpenAi, model: &'a str, request: &Request<'a>) -> Result<Json<'a>, ModelError> {
    let mut input = Vec::new();
    for (turn, _) in wire::turns(request) {
        match turn {
            Turn::User(prompt, is_newest) => {
                input.push(
                    object! {"role": "user", "content": content(prompt.text(), prompt.attachments(), is_newest)?},
                );
            }
            Turn::Assistant(reply, results) => step(reply, results, &mut input)?,
        }
    }
    let mut body = object! {"model": model, "input": input, "store": false, "include": vec![Json::from("reasoning.encrypted_content")]};
    body.set_some("instructions", request.instructions());
    let tools =
        request.definitions(if options.strict { Dialect::OpenAiResponsesStrict } else { Dialect::OpenAiResponses });
    if !tools.is_empty() {
        body.set("tools", Json::Raw(tools.as_json().into()));
        let named = |name| object! {"type": "function", "name": name};
        let allowed = |mode, tools| object! {"type": "allowed_tools", "mode": mode, "tools": tools};
        body.set_some("tool_choice", wire::openai_choice(request, named, options.allowed_tools.then_some(allowed)));
        body.set_some("parallel_tool_calls", request.parallel_calls());
    }
    body.set_some("max_output_tokens", request.max_output_tokens());
    body.set_some("reasoning", request.effort().map(|effort| object! {"effort": effort.word("xhigh")}));
    body.set_some("temperature", request.temperature());
    body.set_some("top_p", request.top_p());
    if let Some((schema, strict)) = request.answer_schema(Dialect::OpenAiResponsesStrict) {
        let format = object! {"type": "json_schema", "name": "answer", "schema": schema.0.clone(), "strict": strict};
        body.set("text", object! {"format": format});
    }
    body.set_some("stream", request.is_streaming().then_some(true));
    Ok(body)
}

fn content<'a>(text: &'a str, attachments: &'a [Attachment], is_newest: bool) -> Result<Json<'a>, ModelError> {
    if attachments.is_empty() {
        return Ok(text.into());
    }
    let part = |attachment: &'a Attachment| {
        Ok(match attachment.url() {
            _ if attachment.is("image") => {
                object! {"type": "input_image", "image_url": wire::url(attachment), "detail": "auto"}
            }
            Some(url) if !attachment.is("audio") => object! {"type": "input_file", "file_url": url},
            None if attachment.media_type() == "application/pdf"
                || (attachment.is("application") && attachment.name().is_some()) =>
            {
                object! {"type": "input_file", "filename": attachment.name().unwrap_or("file.pdf"), "file_data": wire::url(attachment)}
            }
            _ => object! {"type": "input_text", "text": wire::as_words(attachment, is_newest)?},
        })
    };
    let text = (!text.is_empty()).then(|| Ok(object! {"type": "input_text", "text": text}));
    text.into_iter().chain(attachments.iter().map(part)).collect()
}

fn step<'a>(reply: &'a Reply, results: &'a [ToolResult], input: &mut Vec<Json<'a>>) -> Result<(), ModelError> {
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
        let output = content(wire::result_text(result), result.attachments(), false)?;
        answers.push(object! {"type": "function_call_output", "call_id": id, "output": output});
    }
    input.extend(items.into_iter().chain(answers));
    Ok(())
}
