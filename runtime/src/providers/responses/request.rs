//! Responses requests.

use super::items::{Items, MEDIA};
use super::{OpenAi, rules};
use crate::json::{Json, OwnedJson, object};
use crate::model::{ModelError, Request, ToolChoice};
use crate::providers::entry_list::{Around, EntryList};
use crate::providers::facts::{Quirk, word};
use crate::providers::history::{self, Entry};
use crate::providers::loaded::Loaded;
use crate::providers::media::Media;
use crate::providers::recipient::Recipient;
use crate::providers::wire;
use crate::schema::Dialect;

/// A reply's parts are items of the list itself.
const AROUND_REPLIES: Around = Around { open: "", close: "" };

pub(super) fn body(options: OpenAi, recipient: &Recipient, request: &Request<'_>) -> Result<String, ModelError> {
    let facts = &recipient.facts;
    let can_reason = !facts.efforts().is_empty();
    let (leading, instructions) = if facts.has(Quirk::UncachedInstructions) {
        (request.instructions(), None)
    } else {
        (None, request.instructions())
    };
    let dialect = if options.strict { Dialect::OpenAiResponsesStrict } else { Dialect::OpenAiResponses };
    let mut loaded = Loaded::of(recipient, request);
    // Not every model lets a tool choice name a tool that an item added.
    if let ToolChoice::Tool(forced) = request.tool_choice() {
        loaded.remove(forced);
    }
    let (tools, loaded_tools) = split_off(wire::declarations(request, dialect), &loaded);
    let writer = Items { recipient, media: Media::of(request, &MEDIA)?, loaded: &loaded, loaded_tools: &loaded_tools };
    let mut body = object! {"model": recipient.model.as_str(), "input": Json::GAP, "store": false};
    if can_reason {
        body.set("include", vec![Json::from("reasoning.encrypted_content")]);
    }
    body.set_some("instructions", instructions);
    if let Some(tools) = tools {
        body.set("tools", tools);
        let named = |name| object! {"type": "function", "name": name};
        let allowed = |mode, tools| object! {"type": "allowed_tools", "mode": mode, "tools": tools};
        // The same goes for the list of allowed tools. A call outside it is refused here in any case.
        let names_loaded_tool = request.callable().unwrap_or_default().iter().any(|name| loaded.contains(name));
        let lists_allowed = options.allowed_tools && !names_loaded_tool;
        body.set_some(
            "tool_choice",
            wire::openai_tool_choice(request, dialect.family(), named, lists_allowed.then_some(allowed)),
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
    Ok(with_input(body, &writer, request, leading))
}

/// The declarations for the request's list, and those of the loaded tools, which go into the history instead.
fn split_off<'a>(declarations: Option<Json<'a>>, loaded: &Loaded<'_>) -> (Option<Json<'a>>, Vec<OwnedJson>) {
    let text = match declarations {
        Some(all) if !loaded.is_empty() => all.to_text(),
        declarations => return (declarations, Vec::new()),
    };
    let all = Json::parse(&text).unwrap_or_default().into_owned().into_items();
    let (in_history, in_list): (Vec<_>, Vec<_>) = all.into_iter().partition(|tool| loaded.contains(tool.text("name")));
    (Some(in_list.into()), in_history)
}

fn with_input(body: Json<'_>, writer: &Items<'_>, request: &Request<'_>, instructions: Option<&str>) -> String {
    let placed = history::write(writer, writer.recipient, request.history());
    let system = instructions.map(|text| object! {"role": "developer", "content": text}.to_text());
    let mut entries = history::entries(&placed);
    rules::apply(&mut entries);
    entries.splice(..0, system.as_deref().map(Entry::System));
    let input = EntryList { entries: &entries, around_replies: AROUND_REPLIES };
    input.written_into(body, writer.recipient)
}
