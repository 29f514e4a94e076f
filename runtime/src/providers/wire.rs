//! Pieces that several wire formats share.

use std::borrow::Cow;

use super::failure::bad_reply;
use super::media::Media;
use crate::call::{ToolCall, ToolResult, portable};
use crate::json::{Json, OwnedJson};
use crate::model::{Message, ModelError, Prompt, Reply, Request, ToolChoice, Usage};
use crate::schema::{Dialect, Family};
use crate::tool::Tool;

/// A bound on the lists that a stream reader searches, so that a hostile stream costs linear time.
const MAX_PARTS: usize = 4_096;

/// A history's entry, with a reply's results beside it.
pub(super) enum Turn<'a> {
    User(&'a Prompt, Media),
    Assistant(&'a Reply, &'a [ToolResult], Media),
}

/// Each turn, with the length that the history has after it.
pub(super) fn turns<'a>(request: &Request<'a>) -> impl Iterator<Item = (Turn<'a>, usize)> + use<'a> {
    let (history, capabilities) = (request.history(), request.capabilities);
    let media = move |is_newest_prompt| Media { capabilities, is_newest_prompt };
    history.iter().enumerate().filter_map(move |(index, message)| match (message, history.get(index + 1)) {
        (Message::User(prompt), next) => Some((Turn::User(prompt, media(next.is_none())), index + 1)),
        (Message::Assistant(reply), Some(Message::Results(results))) => {
            Some((Turn::Assistant(reply, results, media(false)), index + 2))
        }
        (Message::Assistant(reply), _) => Some((Turn::Assistant(reply, &[], media(false)), index + 1)),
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

/// The provider's own tools that this step allows, and those that it withholds.
pub(super) fn hosted<'a>(request: &Request<'a>, family: Family) -> (Vec<&'a Tool>, Vec<&'a Tool>) {
    let own = request.tools().iter().filter(|tool| tool.hosted_by().is_some_and(|(host, _)| host == family));
    own.partition(|tool| request.callable().is_none_or(|names| names.iter().any(|name| name == tool.name())))
}

/// The functions that may be called, when the step withholds any tool.
pub(super) fn callable_functions<'a>(request: &Request<'a>) -> Option<Vec<&'a str>> {
    let hosted: Vec<_> = request.tools().iter().filter(|tool| tool.is_hosted()).map(Tool::name).collect();
    Some(request.callable()?.iter().map(String::as_str).filter(|name| !hosted.contains(name)).collect())
}

/// The declarations, without the hosted tools that are withheld: a call of one could not be refused here.
pub(super) fn declarations<'a>(request: &Request<'a>, dialect: Dialect) -> Option<Json<'a>> {
    let withheld = hosted(request, dialect.family()).1;
    if withheld.is_empty() || *request.tool_choice() == ToolChoice::None {
        let all = request.definitions(dialect);
        return (!all.is_empty()).then(|| Json::Raw(all.as_json().into()));
    }
    let kept = request.offer.declarations(dialect).filter(|declared| !withheld.contains(&declared.tool));
    Some(kept.map(|declared| declared.json).collect::<Json<'_>>()).filter(|kept| !kept.items().is_empty())
}

/// OpenAI's `tool_choice`. `named` and `allowed` write the parts in which its two formats differ.
pub(super) fn openai_choice<'a>(
    request: &Request<'a>,
    family: Family,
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
    let names = callable_functions(request).filter(|_| hosted(request, family).0.is_empty());
    match names.zip(allowed) {
        Some((names, _)) if names.is_empty() => Some("none".into()),
        Some((names, allowed)) => Some(allowed(mode, names.into_iter().map(named).collect())),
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

/// The version in a model's name: (5, 6) for `gpt-5.6-mini` and for `claude-opus-5-6`, (4, 0) for `gpt-4o-2024-08-06`.
pub(super) fn version(model: &str) -> Option<(u32, u32)> {
    let mut parts = model.split(['-', '.', '/', '@', ':']).skip_while(|part| !part.starts_with(char::is_numeric));
    let first = parts.next()?;
    let digits = first.trim_end_matches(char::is_alphabetic);
    // Not a date, a size or the 35 of `gpt-35-turbo`.
    let small = |part: &str| part.parse().ok().filter(|number| *number < 20 && (part == "0" || !part.starts_with('0')));
    Some((small(digits)?, parts.next().filter(|_| digits == first).and_then(small).unwrap_or(0)))
}
