//! `generateContent` requests.

use super::parts::{MEDIA, Parts, continuation_token};
use super::{Gemini, rules};
use crate::json::{Json, object};
use crate::model::{Effort, Message, ModelError, Request, ToolChoice};
use crate::providers::entry_list::{Around, EntryList};
use crate::providers::facts::{ModelFacts, Quirk, Thinking, thinking_budget, word};
use crate::providers::history::{self, Writer};
use crate::providers::media::Media;
use crate::providers::recipient::Recipient;
use crate::providers::wire;
use crate::schema::{Dialect, Family};

const AROUND_REPLIES: Around = Around { open: r#"{"role":"model","parts":["#, close: "]}" };

pub(super) fn body(options: Gemini, recipient: &Recipient, request: &Request<'_>) -> Result<String, ModelError> {
    let writer = Parts { recipient, media: Media::of(request, &MEDIA)? };
    let mut messages = request.history();
    // A token goes with the request that first got one, and stands for all that was written since.
    while let [earlier @ .., Message::Assistant(reply)] = messages
        && writer.can_take_up(reply)
    {
        messages = earlier;
    }
    let placed = history::write(&writer, recipient, messages);
    let mut entries = history::entries(&placed);
    rules::apply(&mut entries);
    let contents = EntryList { entries: &entries, around_replies: AROUND_REPLIES };
    Ok(contents.written_into(fields(options, recipient, request), recipient))
}

/// The body, with a gap for the contents.
fn fields<'a>(options: Gemini, recipient: &Recipient, request: &Request<'a>) -> Json<'a> {
    let mut body = object! {"contents": Json::GAP};
    if let Some(Message::Assistant(reply)) = request.history().last() {
        body.set_some("continuationToken", continuation_token(recipient, reply));
    }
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
    let mut config = object! {};
    if !functions.is_empty() {
        config.set_some("functionCallingConfig", function_calling_config(options, request));
        if tools.len() > 1 && !recipient.facts.has(Quirk::BeforeGemini3) {
            config.set("includeServerSideToolInvocations", true);
        }
    }
    body.set_filled("tools", tools);
    body.set_filled("toolConfig", config);
    body.set_filled("generationConfig", generation_config(&recipient.facts, request));
    body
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

fn generation_config<'a>(facts: &ModelFacts, request: &Request<'a>) -> Json<'a> {
    let mut config = object! {};
    config.set_some("maxOutputTokens", request.max_output_tokens());
    config.set_some("temperature", request.temperature());
    config.set_some("topP", request.top_p());
    let mut thinking = object! {};
    match (facts.nearest_effort(request.effort()), facts.thinking) {
        (None, _) => {}
        (Some(effort), Thinking::Budget) | (Some(effort @ Effort::None), _) => {
            thinking.set("thinkingBudget", thinking_budget(effort));
        }
        (Some(effort), _) => thinking.set("thinkingLevel", word(effort).to_uppercase()),
    }
    if request.shows_reasoning() && !facts.efforts().is_empty() {
        thinking.set("includeThoughts", true);
    }
    config.set_filled("thinkingConfig", thinking);
    if let Some((schema, _)) = request.answer_schema(Dialect::Gemini) {
        config.set("responseMimeType", "application/json");
        config.set("responseJsonSchema", schema.0.clone());
    }
    config
}
