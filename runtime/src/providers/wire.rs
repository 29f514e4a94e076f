//! Pieces that several wire formats share.

use std::borrow::Cow;

use super::failure::bad_reply;
use crate::json::{Json, OwnedJson};
use crate::model::{Message, ModelError, ModelErrorKind, Prompt, Reply, Request, ToolChoice, Usage};
use crate::tool::{Attachment, ToolCall, ToolResult, portable};

/// A bound on the lists that a stream reader searches, so that a hostile stream costs linear time.
const MAX_PARTS: usize = 4_096;

/// A history's entry, with a reply's results beside it.
pub(super) enum Turn<'a> {
    /// With whether it is the prompt that is being answered.
    User(&'a Prompt, bool),
    Assistant(&'a Reply, &'a [ToolResult]),
}

/// Each turn, with the length that the history has after it.
pub(super) fn turns<'a>(request: &Request<'a>) -> impl Iterator<Item = (Turn<'a>, usize)> + use<'a> {
    let history = request.history();
    history.iter().enumerate().filter_map(move |(index, message)| match (message, history.get(index + 1)) {
        (Message::User(prompt), next) => Some((Turn::User(prompt, next.is_none()), index + 1)),
        (Message::Assistant(reply), Some(Message::Results(results))) => {
            Some((Turn::Assistant(reply, results), index + 2))
        }
        (Message::Assistant(reply), _) => Some((Turn::Assistant(reply, &[]), index + 1)),
        (Message::Results(_), _) => None,
    })
}

/// The provider's own JSON of a reply, if it is in this format and still has as many calls as the reply.
pub(super) fn native<'a>(reply: &'a Reply, format: &str, count_calls: impl Fn(&Json<'a>) -> usize) -> Option<Json<'a>> {
    Json::parse(reply.native(format)?).ok().filter(|json| count_calls(json) == reply.calls().len())
}

/// A model can make up a name that its provider then refuses in the history.
pub(super) fn name(call: &ToolCall) -> Cow<'_, str> {
    portable(call.name(), 64)
}

/// The id as it is, if the provider gave it; otherwise one that the provider takes.
pub(super) fn id<'a>(call: &'a ToolCall, given: &str, most: usize) -> Cow<'a, str> {
    if call.id() == given { call.id().into() } else { portable(call.id(), most) }
}

/// A call whose arguments came as text or, from some servers, as an object.
pub(super) fn call(id: &str, name: &str, arguments: &Json<'_>) -> ToolCall {
    let make = |text: String| ToolCall::identified(id.to_owned(), name.to_owned(), text);
    match arguments {
        Json::String(text) => make(text.to_string()),
        Json::Null => make("{}".into()),
        parsed => make(parsed.to_text()).parsed(),
    }
}

/// Providers refuse an empty text.
pub(super) fn result_text(result: &ToolResult) -> &str {
    match result.text() {
        text if !text.trim().is_empty() => text,
        _ if result.attachments().is_empty() => "(no output)",
        _ => "(see the attachment)",
    }
}

/// The link, or the content as a `data:` URL.
pub(super) fn url(attachment: &Attachment) -> Cow<'_, str> {
    let data = || format!("data:{};base64,{}", attachment.media_type(), attachment.base64().unwrap_or_default()).into();
    attachment.url().map_or_else(data, Cow::Borrowed)
}

/// Text in place of an attachment that the format has no form for. For the newest prompt that is an error instead.
pub(super) fn as_words(attachment: &Attachment, is_newest_prompt: bool) -> Result<String, ModelError> {
    let label = attachment.name().or(attachment.url()).unwrap_or("an attachment");
    match attachment.as_text() {
        Some(text) => Ok(format!("[{label}]\n{text}")),
        None if is_newest_prompt => {
            let form = if attachment.url().is_some() { "a link to " } else { "" };
            Err(ModelError::new(
                ModelErrorKind::Unsupported,
                format!("this provider cannot take {form}{}", attachment.media_type()),
            ))
        }
        None => Ok(format!("[{label} of type {}, which this model cannot be shown]", attachment.media_type())),
    }
}

/// OpenAI's `tool_choice`. `named` and `allowed` write the parts in which its two formats differ.
pub(super) fn openai_choice<'a>(
    request: &Request<'a>,
    named: impl Fn(&'a str) -> Json<'a>,
    allowed: Option<fn(&'static str, Json<'a>) -> Json<'a>>,
) -> Option<Json<'a>> {
    let mode = match request.tool_choice() {
        ToolChoice::Tool(name) => return Some(named(name)),
        ToolChoice::None => return Some("none".into()),
        ToolChoice::Required => "required",
        ToolChoice::Auto => "auto",
    };
    // A list of functions would shut out the hosted tools too.
    let names = request.callable().filter(|_| !request.tools().iter().any(|tool| tool.is_hosted()));
    match names.zip(allowed) {
        Some((names, allowed)) => Some(allowed(mode, names.iter().map(|name| named(name)).collect())),
        None => (mode != "auto").then(|| mode.into()),
    }
}

/// OpenAI's usage, whose input includes the cache. `input` and `output` are the format's words for the two.
pub(super) fn openai_usage(usage: &Json<'_>, input: &str, output: &str) -> Option<Usage> {
    let details = usage.at(&format!("{input}_tokens_details"));
    let (read, written) = (count(details, "cached_tokens"), count(details, "cache_write_tokens"));
    let uncached = usage.at(&format!("{input}_tokens")).as_u64()?.saturating_sub(read).saturating_sub(written);
    Some(Usage::new(uncached, count(usage, &format!("{output}_tokens"))).with_cache(read, written))
}

pub(super) fn count(json: &Json<'_>, key: &str) -> u64 {
    json.at(key).as_u64().unwrap_or(0)
}

/// Appends to the string under `key`, in place.
pub(super) fn append(json: &mut OwnedJson, key: &str, more: &str) {
    match json.get_mut(key) {
        Some(Json::String(text)) => text.to_mut().push_str(more),
        _ => json.set(key.to_owned(), more.to_owned()),
    }
}

pub(super) fn check_room(parts: usize) -> Result<(), ModelError> {
    if parts < MAX_PARTS { Ok(()) } else { Err(bad_reply(format!("it has more than {MAX_PARTS} parts"))) }
}

/// The first version in a model's name: (5, 6) for `gpt-5.6-mini` and for `claude-opus-5-6`.
pub(super) fn version(model: &str) -> Option<(u32, u32)> {
    let short = |part: &str| part.parse().ok().filter(|_| part.len() <= 2);
    let mut parts = model.split(['-', '.', '/']).skip_while(|part| short(part).is_none());
    Some((short(parts.next()?)?, parts.next().and_then(short).unwrap_or(0)))
}
