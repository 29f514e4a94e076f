//! `generateContent` requests.

use super::{FORMAT, Gemini, Generation};
use crate::call::{Attachment, ToolResult};
use crate::json::{Json, object};
use crate::model::{Effort, ModelError, Prompt, Reply, Request, ToolChoice};
use crate::providers::media::AttachmentPolicy;
use crate::providers::wire::{self, HistoryItem};
use crate::schema::{Dialect, Family};

/// Stands for the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body<'a>(options: Gemini, generation: Generation, request: &Request<'a>) -> Result<Json<'a>, ModelError> {
    let mut contents = Vec::new();
    for (item, _) in wire::history_items(request) {
        match item {
            HistoryItem::User(prompt, policy) => contents.push(content("user", prompt_parts(prompt, policy)?)),
            HistoryItem::Assistant(reply, results, policy) => {
                push_reply(reply, results, policy, generation, &mut contents)?
            }
        }
    }
    let mut body = object! {"contents": contents};
    if let Some(text) = request.instructions() {
        body.set("systemInstruction", object! {"parts": vec![object! {"text": text}]});
    }
    let functions = request.definitions(Dialect::Gemini);
    let mut tools = Vec::new();
    if !functions.is_empty() {
        tools.push(object! {"functionDeclarations": Json::Raw(functions.as_json().into())});
    }
    for tool in wire::hosted_tools(request, Family::Gemini).allowed {
        if let Some((_, declaration)) = tool.hosted_by()
            && let Ok(json) = &declaration.0
        {
            tools.push(json.clone());
        }
    }
    body.set_filled("tools", tools);
    if !functions.is_empty()
        && let Some(config) = function_calling_config(options, request)
    {
        body.set("toolConfig", object! {"functionCallingConfig": config});
    }
    body.set_filled("generationConfig", generation_config(generation, request));
    Ok(body)
}

fn function_calling_config<'a>(options: Gemini, request: &Request<'a>) -> Option<Json<'a>> {
    let callable = wire::callable_functions(request);
    if callable.as_ref().is_some_and(Vec::is_empty) {
        return Some(object! {"mode": "NONE"});
    }
    let (mode, names) = match request.tool_choice() {
        ToolChoice::None => ("NONE", None),
        ToolChoice::Required => ("ANY", callable),
        ToolChoice::Tool(name) => ("ANY", Some(vec![name.as_str()])),
        ToolChoice::Auto if options.strict || callable.is_some() => ("VALIDATED", callable),
        ToolChoice::Auto => return None,
    };
    let mut config = object! {"mode": mode};
    if let Some(names) = names {
        config.set("allowedFunctionNames", names.into_iter().map(Json::from).collect::<Json<'_>>());
    }
    Some(config)
}

fn generation_config<'a>(generation: Generation, request: &Request<'a>) -> Json<'a> {
    let mut config = object! {};
    config.set_some("maxOutputTokens", request.max_output_tokens());
    config.set_some("temperature", request.temperature());
    config.set_some("topP", request.top_p());
    let mut thinking = object! {};
    if let Some(effort) = request.effort() {
        let (level, budget) = match effort {
            Effort::None => ("MINIMAL", 0_u64),
            Effort::Low => ("LOW", 2_048),
            Effort::Medium => ("MEDIUM", 8_192),
            Effort::High | Effort::Max => ("HIGH", 24_576),
        };
        match generation {
            Generation::Before3 => thinking.set("thinkingBudget", budget),
            Generation::Since3 => thinking.set("thinkingLevel", level),
        }
    }
    thinking.set_some("includeThoughts", request.shows_reasoning().then_some(true));
    config.set_filled("thinkingConfig", thinking);
    if let Some((schema, _)) = request.answer_schema(Dialect::Gemini) {
        config.set("responseMimeType", "application/json");
        config.set("responseJsonSchema", schema.0.clone());
    }
    config
}

fn content<'a>(role: &'static str, parts: Vec<Json<'a>>) -> Json<'a> {
    object! {"role": role, "parts": parts}
}

fn prompt_parts(prompt: &Prompt, policy: AttachmentPolicy) -> Result<Vec<Json<'_>>, ModelError> {
    let mut parts = Vec::new();
    if !prompt.text().is_empty() || prompt.attachments().is_empty() {
        parts.push(object! {"text": prompt.text()});
    }
    for attachment in prompt.attachments() {
        parts.push(attachment_part(attachment, policy)?);
    }
    Ok(parts)
}

fn attachment_part(attachment: &Attachment, policy: AttachmentPolicy) -> Result<Json<'_>, ModelError> {
    let kinds = ["image/png", "image/jpeg", "image/webp", "image/hei", "audio/", "video/", "application/pdf", "text/"];
    if kinds.iter().any(|start| policy.accepted_type(attachment).starts_with(start)) {
        return Ok(data_part(attachment));
    }
    Ok(object! {"text": policy.text_instead(attachment)?})
}

fn data_part(attachment: &Attachment) -> Json<'_> {
    match attachment.url() {
        Some(url) => object! {"fileData": object! {"mimeType": attachment.media_type(), "fileUri": url}},
        None => {
            let data = attachment.base64().unwrap_or_default();
            object! {"inlineData": object! {"mimeType": attachment.media_type(), "data": data}}
        }
    }
}

/// The reply's parts: the provider's own, or else new ones whose calls are still blank.
fn reply_parts(reply: &Reply) -> Vec<Json<'_>> {
    let count_calls = |parts: &Json<'_>| parts.items().iter().filter(|part| part.has("functionCall")).count();
    if let Some(native) = wire::native_reply(reply, FORMAT, count_calls) {
        return native.into_items();
    }
    let mut parts = Vec::new();
    if !reply.text().is_empty() {
        parts.push(object! {"text": reply.text()});
    }
    parts.extend(reply.calls().iter().map(|_| object! {"functionCall": object! {}}));
    parts
}

fn fits_in_function_response(attachment: &Attachment, policy: AttachmentPolicy, generation: Generation) -> bool {
    let media_types = ["image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain"];
    generation == Generation::Since3
        && attachment.url().is_none()
        && media_types.contains(&policy.accepted_type(attachment))
}

fn push_reply<'a>(
    reply: &'a Reply,
    results: &'a [ToolResult],
    policy: AttachmentPolicy,
    generation: Generation,
    contents: &mut Vec<Json<'a>>,
) -> Result<(), ModelError> {
    let mut parts = reply_parts(reply);
    if generation == Generation::Since3
        && let Some(first_call) = parts.iter_mut().find(|part| part.has("functionCall"))
        && !first_call.has("thoughtSignature")
    {
        first_call.set("thoughtSignature", NO_SIGNATURE);
    }
    let mut answers = Vec::new();
    let mut separate_attachments = Vec::new();
    let function_calls = parts.iter_mut().filter_map(|part| part.get_mut("functionCall"));
    for ((json, call), result) in function_calls.zip(reply.calls()).zip(results) {
        json.set("name", wire::call_name(call));
        json.set("args", Json::Raw(call.arguments().into()));
        // Always a string: a `$ref` key in an object would be read as a reference to media.
        let text = wire::result_text(result);
        let response = if result.is_error() {
            object! {"error": text}
        } else {
            object! {"output": text}
        };
        let mut answer = object! {"name": wire::call_name(call), "response": response};
        if !json.text("id").is_empty() {
            json.set("id", call.id());
            answer.set("id", call.id());
        }
        let mut inner_attachments = Vec::new();
        for attachment in result.attachments() {
            if fits_in_function_response(attachment, policy, generation) {
                inner_attachments.push(data_part(attachment));
            } else {
                separate_attachments.push(attachment_part(attachment, policy)?);
            }
        }
        answer.set_filled("parts", inner_attachments);
        answers.push(object! {"functionResponse": answer});
    }
    // A call must follow a user's turn, so two turns of the model become one.
    if let Some(last) = contents.last_mut()
        && last.at("role").is("model")
        && let Some(Json::Array(earlier)) = last.get_mut("parts")
    {
        earlier.extend(parts);
    } else if !parts.is_empty() {
        contents.push(content("model", parts));
    }
    if !answers.is_empty() {
        contents.push(content("user", answers));
    }
    if !separate_attachments.is_empty() {
        contents.push(content("user", separate_attachments));
    }
    Ok(())
}
