//! Responses requests.

use super::items::{Items, MEDIA};
use super::{OpenAi, rules};
use crate::json::{Json, object};
use crate::model::{ModelError, Request};
use crate::providers::facts::{Quirk, word};
use crate::providers::history::{self, Entry};
use crate::providers::media::Media;
use crate::providers::recipient::Recipient;
use crate::providers::wire;
use crate::schema::Dialect;

pub(super) fn body<'a>(
    options: OpenAi,
    recipient: &'a Recipient,
    request: &Request<'a>,
) -> Result<Json<'a>, ModelError> {
    let facts = &recipient.facts;
    let can_reason = !facts.efforts().is_empty();
    let (leading, instructions) = if facts.has(Quirk::UncachedInstructions) {
        (request.instructions(), None)
    } else {
        (None, request.instructions())
    };
    let input = input(recipient, request, leading)?;
    let mut body = object! {"model": recipient.model.as_str(), "input": input, "store": false};
    if can_reason {
        body.set("include", vec![Json::from("reasoning.encrypted_content")]);
    }
    body.set_some("instructions", instructions);
    let dialect = if options.strict { Dialect::OpenAiResponsesStrict } else { Dialect::OpenAiResponses };
    if let Some(tools) = wire::declarations(request, dialect) {
        body.set("tools", tools);
        let named = |name| object! {"type": "function", "name": name};
        let allowed = |mode, tools| object! {"type": "allowed_tools", "mode": mode, "tools": tools};
        body.set_some(
            "tool_choice",
            wire::openai_tool_choice(request, dialect.family(), named, options.allowed_tools.then_some(allowed)),
        );
        body.set_some("parallel_tool_calls", request.parallel_calls());
    }
    body.set_some("max_output_tokens", request.max_output_tokens());
    let mut reasoning = object! {};
    reasoning.set_some("effort", facts.nearest_effort(request.effort()).map(word));
    reasoning.set_some("summary", (can_reason && request.shows_reasoning()).then_some("auto"));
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

fn input(
    recipient: &Recipient,
    request: &Request<'_>,
    instructions: Option<&str>,
) -> Result<Json<'static>, ModelError> {
    let writer = Items { recipient, media: Media::of(request, &MEDIA)? };
    let placed = history::write(&writer, recipient, request.history());
    let system = instructions.map(|text| object! {"role": "developer", "content": text}.to_text());
    let mut entries = history::entries(&placed);
    rules::apply(&mut entries);
    entries.splice(..0, system.as_deref().map(Entry::System));
    Ok(history::to_json(&entries, "", ""))
}
