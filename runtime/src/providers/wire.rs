//! Pieces that several wire formats share.

use std::borrow::Cow;

use super::failure::bad_reply;
use super::media::AttachmentPolicy;
use crate::call::{ToolCall, ToolResult};
use crate::json::{Json, OwnedJson};
use crate::model::{Message, ModelError, Prompt, Reply, Request, ToolChoice, Usage};
use crate::name::portable;
use crate::schema::{Dialect, Family};
use crate::tool::Tool;

/// A bound on the lists that a stream reader searches, so that a hostile stream costs linear time.
const MAX_PARTS: usize = 4_096;

/// A prompt, or a reply together with the results of its calls.
pub(super) enum HistoryItem<'a> {
    User(&'a Prompt, AttachmentPolicy),
    Assistant(&'a Reply, &'a [ToolResult], AttachmentPolicy),
}

/// Each item, with the number of the history's messages up to its end.
pub(super) fn history_items<'a>(request: &Request<'a>) -> Vec<(HistoryItem<'a>, usize)> {
    let history = request.history();
    let earlier = AttachmentPolicy { capabilities: request.capabilities, is_newest_prompt: false };
    let mut items = Vec::with_capacity(history.len());
    for (index, message) in history.iter().enumerate() {
        match (message, history.get(index + 1)) {
            (Message::User(prompt), next) => {
                let policy = AttachmentPolicy { is_newest_prompt: next.is_none(), ..earlier };
                items.push((HistoryItem::User(prompt, policy), index + 1));
            }
            (Message::Assistant(reply), Some(Message::Results(results))) => {
                items.push((HistoryItem::Assistant(reply, results, earlier), index + 2));
            }
            (Message::Assistant(reply), _) => items.push((HistoryItem::Assistant(reply, &[], earlier), index + 1)),
            // They went with the reply before them.
            (Message::Results(_), _) => {}
        }
    }
    items
}

/// The provider's own JSON of a reply, if it is in this format and still has as many calls as the reply.
pub(super) fn native_reply<'a>(
    reply: &'a Reply,
    format: &str,
    count_calls: impl Fn(&Json<'a>) -> usize,
) -> Option<Json<'a>> {
    let json = Json::parse(reply.native(format)?).ok()?;
    if count_calls(&json) == reply.calls().len() { Some(json) } else { None }
}

/// A model can make up a name that its provider then refuses in the history.
pub(super) fn call_name(call: &ToolCall) -> Cow<'_, str> {
    portable(call.name(), 64)
}

/// The id as it is, if the provider gave it; otherwise one that the provider takes.
pub(super) fn call_id<'a>(call: &'a ToolCall, native_id: &str, max_length: usize) -> Cow<'a, str> {
    if call.id() == native_id { call.id().into() } else { portable(call.id(), max_length) }
}

/// A call whose arguments came as text or, from some servers, as an object.
pub(super) fn tool_call(id: &str, name: &str, arguments: &Json<'_>) -> ToolCall {
    let make = |text: String| ToolCall::identified(id.to_owned(), name.to_owned(), text);
    match arguments {
        Json::String(text) => make(text.to_string()),
        Json::Null => make("{}".into()),
        parsed => make(parsed.to_text()).parsed(),
    }
}

/// Providers refuse an empty text.
pub(super) fn result_text(result: &ToolResult) -> &str {
    if !result.text().trim().is_empty() {
        result.text()
    } else if result.attachments().is_empty() {
        "(no output)"
    } else {
        "(see the attachment)"
    }
}

/// The tools that a provider runs itself, by whether this step may call them.
#[derive(Default)]
pub(super) struct HostedTools<'a> {
    pub(super) allowed: Vec<&'a Tool>,
    pub(super) withheld: Vec<&'a Tool>,
}

pub(super) fn hosted_tools<'a>(request: &Request<'a>, family: Family) -> HostedTools<'a> {
    let mut hosted = HostedTools::default();
    for tool in request.tools() {
        if tool.hosted_by().is_none_or(|(host, _)| host != family) {
            continue;
        }
        if request.callable().is_none_or(|names| names.iter().any(|name| name == tool.name())) {
            hosted.allowed.push(tool);
        } else {
            hosted.withheld.push(tool);
        }
    }
    hosted
}

/// The functions that may be called, when the step withholds any tool.
pub(super) fn callable_functions<'a>(request: &Request<'a>) -> Option<Vec<&'a str>> {
    let hosted: Vec<_> = request.tools().iter().filter(|tool| tool.is_hosted()).map(Tool::name).collect();
    Some(request.callable()?.iter().map(String::as_str).filter(|name| !hosted.contains(name)).collect())
}

/// The declarations, without the hosted tools that are withheld: a call of one could not be refused here.
pub(super) fn declarations<'a>(request: &Request<'a>, dialect: Dialect) -> Option<Json<'a>> {
    let withheld = hosted_tools(request, dialect.family()).withheld;
    if withheld.is_empty() || *request.tool_choice() == ToolChoice::None {
        let all = request.definitions(dialect);
        return if all.is_empty() { None } else { Some(Json::Raw(all.as_json().into())) };
    }
    let kept = request.offer.declarations(dialect).filter(|declared| !withheld.contains(&declared.tool));
    let kept: Vec<_> = kept.map(|declared| declared.json).collect();
    if kept.is_empty() { None } else { Some(kept.into()) }
}

/// OpenAI's `tool_choice`. `named` and `allowed` write the parts in which its two formats differ.
///
/// `allowed` is `None` for a server that takes no list of allowed tools.
pub(super) fn openai_tool_choice<'a>(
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
    if let Some(allowed) = allowed
        && let Some(names) = callable_functions(request)
        && hosted_tools(request, family).allowed.is_empty()
    {
        if names.is_empty() {
            return Some("none".into());
        }
        return Some(allowed(mode, names.into_iter().map(named).collect()));
    }
    if mode == "auto" { None } else { Some(mode.into()) }
}

/// OpenAI's usage, whose input includes the cache. `input` and `output` are the format's words for the two.
pub(super) fn openai_usage(usage: &Json<'_>, input: &str, output: &str) -> Option<Usage> {
    let details = usage.at(&format!("{input}_tokens_details"));
    let read = count(details, "cached_tokens");
    let written = count(details, "cache_write_tokens");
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

pub(super) fn check_part_count(parts: usize) -> Result<(), ModelError> {
    if parts < MAX_PARTS { Ok(()) } else { Err(bad_reply(format!("it has more than {MAX_PARTS} parts"))) }
}

/// The version in a model's name: (5, 6) for `gpt-5.6-mini` and for `claude-opus-5-6`, (4, 0) for `gpt-4o-2024-08-06`.
pub(super) fn version(model: &str) -> Option<(u32, u32)> {
    let mut parts = model.split(['-', '.', '/', '@', ':']).skip_while(|part| !part.starts_with(char::is_numeric));
    let first = parts.next()?;
    let digits = first.trim_end_matches(char::is_alphabetic);
    let major = version_number(digits)?;
    // Letters end the version, as in `4o`.
    if digits != first {
        return Some((major, 0));
    }
    let minor = parts.next().and_then(version_number).unwrap_or(0);
    Some((major, minor))
}

/// Not a date, a size or the 35 of `gpt-35-turbo`.
fn version_number(part: &str) -> Option<u32> {
    let number = part.parse().ok()?;
    let has_leading_zero = part != "0" && part.starts_with('0');
    if number < 20 && !has_leading_zero { Some(number) } else { None }
}
