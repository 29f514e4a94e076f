//! Chat Completions requests.

use super::messages::{MEDIA, Messages};
use super::{OpenAiChat, rules};
use crate::json::{Json, object};
use crate::model::{Effort, ModelError, ModelErrorKind, Request};
use crate::providers::entry_list::{Around, EntryList};
use crate::providers::facts::{Quirk, word};
use crate::providers::history::{self, Entry};
use crate::providers::loaded::crowded_out;
use crate::providers::media::Media;
use crate::providers::recipient::Recipient;
use crate::providers::wire;
use crate::schema::Dialect;

const AROUND_REPLIES: Around = Around { open: r#"{"role":"assistant","#, close: "}" };

pub(super) fn body(options: OpenAiChat, recipient: &Recipient, request: &Request<'_>) -> Result<String, ModelError> {
    let writer = Messages { recipient, media: Media::of(request, &MEDIA)? };
    let placed = history::write(&writer, recipient, request.history());
    let system = request.instructions().map(|text| object! {"role": "system", "content": text}.to_text());
    let mut entries = history::entries(&placed);
    rules::apply(&mut entries, &recipient.facts);
    entries.splice(..0, system.as_deref().map(Entry::System));
    let messages = EntryList { entries: &entries, around_replies: AROUND_REPLIES };
    Ok(messages.written_into(fields(options, recipient, request)?, recipient))
}

/// The body, with a gap for the messages.
fn fields<'a>(options: OpenAiChat, recipient: &'a Recipient, request: &Request<'a>) -> Result<Json<'a>, ModelError> {
    let facts = &recipient.facts;
    let mut body = object! {"model": recipient.model.as_str(), "messages": Json::GAP};
    let dialect = if options.strict { Dialect::OpenAiChatStrict } else { Dialect::OpenAiChat };
    let mut effort = facts.nearest_effort(request.effort());
    if let Some(tools) = wire::declarations(request, dialect) {
        body.set("tools", tools);
        let named = |name| object! {"type": "function", "function": object! {"name": name}};
        let allowed =
            |mode, tools| object! {"type": "allowed_tools", "allowed_tools": object! {"mode": mode, "tools": tools}};
        // That list cannot name a tool that is not declared. A call outside it is refused here in any case.
        let lists_allowed = options.allowed_tools && crowded_out(request, dialect).is_empty();
        body.set_some(
            "tool_choice",
            wire::openai_tool_choice(request, dialect.family(), named, lists_allowed.then_some(allowed)),
        );
        body.set_some("parallel_tool_calls", request.parallel_calls());
        effort = effort_beside_tools(recipient, effort)?;
    }
    // OpenAI has `max` only on Responses.
    if effort == Some(Effort::Max) && facts.efforts().contains(&Effort::XHigh) {
        effort = Some(Effort::XHigh);
    }
    let output_limit = if facts.has(Quirk::MaxTokens) { "max_tokens" } else { "max_completion_tokens" };
    body.set_some(output_limit, request.max_output_tokens());
    body.set_some("reasoning_effort", effort.map(word));
    body.set_some("temperature", request.temperature());
    body.set_some("top_p", request.top_p());
    if let Some((schema, strict)) = request.answer_schema(Dialect::OpenAiChatStrict) {
        let format = object! {"name": "answer", "schema": schema.0.clone(), "strict": strict};
        body.set("response_format", object! {"type": "json_schema", "json_schema": format});
    }
    if request.is_streaming() {
        body.set("stream", true);
        if !facts.has(Quirk::NoStreamOptions) {
            body.set("stream_options", object! {"include_usage": true});
        }
    }
    Ok(body)
}

fn effort_beside_tools(recipient: &Recipient, effort: Option<Effort>) -> Result<Option<Effort>, ModelError> {
    let Recipient { model, facts, .. } = recipient;
    let asks_to_reason = effort.is_some_and(|effort| effort != Effort::None);
    // A gateway's name for the model, such as `openai/gpt-6`, may well lead to Responses.
    if facts.name.contains('/') {
        return Ok(effort);
    }
    if facts.has(Quirk::ChatToolsNeedNoReasoning) {
        if asks_to_reason || !facts.efforts().contains(&Effort::None) {
            let message = format!("{model} cannot reason and call tools on Chat Completions; use openai:{model}");
            return Err(ModelError::new(ModelErrorKind::Unsupported, message));
        }
        return Ok(Some(Effort::None));
    }
    if facts.has(Quirk::ChatToolsTakeNoEffort) && asks_to_reason { Ok(None) } else { Ok(effort) }
}
