//! `generateContent` requests.

use super::{FORMAT, Gemini};
use crate::call::{Attachment, ToolResult};
use crate::json::{Json, object};
use crate::model::{Effort, ModelError, Reply, Request, ToolChoice};
use crate::providers::media::Media;
use crate::providers::wire::{self, Turn};
use crate::schema::{Dialect, Family};
use crate::tool::Tool;

/// Stands for the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body<'a>(options: Gemini, is_old: bool, request: &Request<'a>) -> Result<Json<'a>, ModelError> {
    let mut contents = Vec::new();
    for (turn, _) in wire::turns(request) {
        match turn {
            Turn::User(prompt, media) => {
                let text = (!prompt.text().is_empty() || prompt.attachments().is_empty())
                    .then(|| Ok(object! {"text": prompt.text()}));
                let attachments = prompt.attachments().iter().map(|attachment| part(attachment, media));
                contents.push(content("user", text.into_iter().chain(attachments).collect::<Result<_, _>>()?));
            }
            Turn::Assistant(reply, results, media) => step(reply, results, media, is_old, &mut contents)?,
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
    let hosted = wire::hosted(request, Family::Gemini).0.into_iter().filter_map(Tool::hosted_by);
    let tools: Vec<_> =
        declared.into_iter().chain(hosted.filter_map(|(_, declaration)| declaration.0.clone().ok())).collect();
    body.set_filled("tools", tools);
    let calling = calling(options, request).filter(|_| !functions.is_empty());
    body.set_some("toolConfig", calling.map(|calling| object! {"functionCallingConfig": calling}));
    let config = generation(is_old, request);
    body.set_filled("generationConfig", config);
    Ok(body)
}

fn calling<'a>(options: Gemini, request: &Request<'a>) -> Option<Json<'a>> {
    let callable = wire::callable_functions(request);
    let (mode, names) = match request.tool_choice() {
        _ if callable.as_ref().is_some_and(Vec::is_empty) => ("NONE", None),
        ToolChoice::None => ("NONE", None),
        ToolChoice::Required => ("ANY", callable),
        ToolChoice::Tool(name) => ("ANY", Some(vec![name.as_str()])),
        ToolChoice::Auto if options.strict || callable.is_some() => ("VALIDATED", callable),
        ToolChoice::Auto => return None,
    };

    let mut calling = object! {"mode": mode};
    calling
        .set_some("allowedFunctionNames", names.map(|names| names.into_iter().map(Json::from).collect::<Json<'_>>()));
    Some(calling)
}

fn generation<'a>(is_old: bool, request: &Request<'a>) -> Json<'a> {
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
        if is_old {
            thinking.set("thinkingBudget", budget);
        } else {
            thinking.set("thinkingLevel", level);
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

fn part(attachment: &Attachment, media: Media) -> Result<Json<'_>, ModelError> {
    let kinds = ["image/png", "image/jpeg", "image/webp", "image/hei", "audio/", "video/", "application/pdf", "text/"];
    if kinds.iter().any(|start| media.kind(attachment).starts_with(start)) {
        return Ok(data(attachment));
    }
    Ok(object! {"text": media.as_words(attachment)?})
}

fn data(attachment: &Attachment) -> Json<'_> {
    match attachment.url() {
        Some(url) => object! {"fileData": object! {"mimeType": attachment.media_type(), "fileUri": url}},
        None => {
            object! {"inlineData": object! {"mimeType": attachment.media_type(), "data": attachment.base64().unwrap_or_default()}}
        }
    }
}

fn step<'a>(
    reply: &'a Reply,
    results: &'a [ToolResult],
    media: Media,
    is_old: bool,
    contents: &mut Vec<Json<'a>>,
) -> Result<(), ModelError> {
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
            !is_old && attachment.url().is_none() && kinds.contains(&media.kind(attachment))
        };
        let (inside, outside): (Vec<_>, Vec<_>) = result.attachments().iter().partition(fits_inside);
        answer.set_filled("parts", inside.into_iter().map(data).collect::<Json<'_>>());
        for attachment in outside {
            loose.push(part(attachment, media)?);
        }
        answers.push(object! {"functionResponse": answer});
    }
    // A call must follow a user's turn, so two turns of the model become one.
    match contents.last_mut().filter(|last| last.at("role").is("model")).and_then(|last| last.get_mut("parts")) {
        Some(Json::Array(earlier)) => earlier.extend(parts),
        _ => contents.extend((!parts.is_empty()).then(|| content("model", parts))),
    }
    contents.extend([answers, loose].into_iter().filter(|parts| !parts.is_empty()).map(|parts| content("user", parts)));
    Ok(())
}
