//! `generateContent` requests.

use super::{FORMAT, Gemini};
use crate::json::{Json, object};
use crate::model::{Effort, Reply, Request, ToolChoice};
use crate::providers::wire::{self, Turn};
use crate::schema::{Dialect, Family};
use crate::tool::{Attachment, ToolResult};

/// Stands for the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body<'a>(options: Gemini, is_old: bool, request: &Request<'a>) -> Json<'a> {
    let mut contents = Vec::new();
    for (turn, _) in wire::turns(request) {
        match turn {
            Turn::User(prompt, _) => {
                let text = (!prompt.text().is_empty() || prompt.attachments().is_empty())
                    .then(|| object! {"text": prompt.text()});
                contents
                    .push(content("user", text.into_iter().chain(prompt.attachments().iter().map(media)).collect()));
            }
            Turn::Assistant(reply, results) => step(reply, results, is_old, &mut contents),
        }
    }
    let mut body = object! {"contents": contents};
    body.set_some(
        "systemInstruction",
        request.instructions().map(|text| object! {"parts": vec![object! {"text": text}]}),
    );
    let functions = request.definitions(Dialect::Gemini);
    let declared =
        (!functions.is_empty()).then(|| object! {"functionDeclarations": Json::Raw(functions.as_json().into())});
    let hosted =
        request.tools().iter().filter_map(|tool| tool.hosted_by().filter(|(family, _)| *family == Family::Gemini));
    let tools: Vec<_> =
        declared.into_iter().chain(hosted.filter_map(|(_, declaration)| declaration.0.clone().ok())).collect();
    body.set_some("tools", (!tools.is_empty()).then_some(tools));
    let calling = calling(options, request).filter(|_| !functions.is_empty());
    body.set_some("toolConfig", calling.map(|calling| object! {"functionCallingConfig": calling}));
    let config = generation(is_old, request);
    body.set_some("generationConfig", (!config.entries().is_empty()).then_some(config));
    body
}

fn calling<'a>(options: Gemini, request: &Request<'a>) -> Option<Json<'a>> {
    let (mode, names) = match request.tool_choice() {
        ToolChoice::None => ("NONE", None),
        ToolChoice::Required => ("ANY", request.callable()),
        ToolChoice::Tool(name) => ("ANY", Some(std::slice::from_ref(name))),
        ToolChoice::Auto if options.strict || request.callable().is_some() => ("VALIDATED", request.callable()),
        ToolChoice::Auto => return None,
    };
    let is_function = |name: &&String| !request.tools().iter().any(|tool| tool.is_hosted() && tool.name() == *name);
    let mut calling = object! {"mode": mode};
    calling.set_some(
        "allowedFunctionNames",
        names.map(|names| names.iter().filter(is_function).map(|name| name.as_str().into()).collect::<Json<'_>>()),
    );
    Some(calling)
}

fn generation<'a>(is_old: bool, request: &Request<'a>) -> Json<'a> {
    let mut config = object! {};
    config.set_some("maxOutputTokens", request.max_output_tokens());
    config.set_some("temperature", request.temperature());
    config.set_some("topP", request.top_p());
    let thinking = |effort| {
        let (level, budget) = match effort {
            Effort::None => ("MINIMAL", 0_u64),
            Effort::Low => ("LOW", 2_048),
            Effort::Medium => ("MEDIUM", 8_192),
            Effort::High | Effort::Max => ("HIGH", 24_576),
        };
        if is_old {
            object! {"thinkingBudget": budget}
        } else {
            object! {"thinkingLevel": level}
        }
    };
    config.set_some("thinkingConfig", request.effort().map(thinking));
    if let Some((schema, _)) = request.answer_schema(Dialect::Gemini) {
        config.set("responseMimeType", "application/json");
        config.set("responseJsonSchema", schema.0.clone());
    }
    config
}

fn content<'a>(role: &'static str, parts: Vec<Json<'a>>) -> Json<'a> {
    object! {"role": role, "parts": parts}
}

fn media(attachment: &Attachment) -> Json<'_> {
    match attachment.url() {
        Some(url) => object! {"fileData": object! {"mimeType": attachment.media_type(), "fileUri": url}},
        None => {
            object! {"inlineData": object! {"mimeType": attachment.media_type(), "data": attachment.base64().unwrap_or_default()}}
        }
    }
}

fn step<'a>(reply: &'a Reply, results: &'a [ToolResult], is_old: bool, contents: &mut Vec<Json<'a>>) {
    let native =
        wire::native(reply, FORMAT, |parts| parts.items().iter().filter(|part| part.has("functionCall")).count());
    let mut parts = native.map(Json::into_items).unwrap_or_else(|| {
        let text = (!reply.text().is_empty()).then(|| object! {"text": reply.text()});
        text.into_iter().chain(reply.calls().iter().map(|_| object! {"functionCall": object! {}})).collect()
    });
    if let Some(first) =
        parts.iter_mut().find(|part| part.has("functionCall")).filter(|part| !is_old && !part.has("thoughtSignature"))
    {
        first.set("thoughtSignature", NO_SIGNATURE);
    }
    let (mut answers, mut loose) = (Vec::new(), Vec::new());
    for ((json, call), result) in
        parts.iter_mut().filter_map(|part| part.get_mut("functionCall")).zip(reply.calls()).zip(results)
    {
        json.set("name", wire::name(call));
        json.set("args", Json::Raw(call.arguments().into()));
        // Always a string: a `$ref` key in an object would be read as a reference to media.
        let response = Json::Object(vec![(
            (if result.is_error() { "error" } else { "output" }).into(),
            wire::result_text(result).into(),
        )]);
        let mut answer = object! {"name": wire::name(call), "response": response};
        if !json.text("id").is_empty() {
            json.set("id", call.id());
            answer.set("id", call.id());
        }
        let fits_inside = |attachment: &&Attachment| {
            let kinds = ["image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain"];
            !is_old && attachment.url().is_none() && kinds.contains(&attachment.media_type())
        };
        let (inside, outside): (Vec<_>, Vec<_>) = result.attachments().iter().partition(fits_inside);
        answer.set_some("parts", (!inside.is_empty()).then(|| inside.into_iter().map(media).collect::<Json<'_>>()));
        loose.extend(outside.into_iter().map(media));
        answers.push(object! {"functionResponse": answer});
    }
    // A call must follow a user's turn, so two turns of the model become one.
    match contents.last_mut().filter(|last| last.at("role").is("model")).and_then(|last| last.get_mut("parts")) {
        Some(Json::Array(earlier)) => earlier.extend(parts),
        _ => contents.extend((!parts.is_empty()).then(|| content("model", parts))),
    }
    contents.extend([answers, loose].into_iter().filter(|parts| !parts.is_empty()).map(|parts| content("user", parts)));
}
