//! Pieces that several wire formats share.

use std::borrow::Cow;

use super::failure::bad_reply;
use super::loaded::crowded_out;
use crate::call::{ToolCall, ToolResult};
use crate::json::{Json, OwnedJson};
use crate::model::{ModelError, Prompt, Reply, Request, ToolChoice, Usage};
use crate::name::portable;
use crate::schema::{Dialect, Family};
use crate::tool::Tool;

/// A bound on the lists that a stream reader searches, so that a hostile stream costs linear time.
const MAX_PARTS: usize = 4_096;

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

/// Some providers refuse a prompt that says nothing.
pub(super) fn prompt_text(prompt: &Prompt) -> &str {
    if prompt.text().trim().is_empty() && prompt.attachments().is_empty() { "(no text)" } else { prompt.text() }
}

/// For a reply whose provider says that it ends in calls.
pub(super) fn expecting_calls(reply: Reply, reason: &str) -> Reply {
    if reply.calls().is_empty() && reply.is_sound() {
        reply.with_failed_call(reason, "the reply announced a call, and none came")
    } else {
        reply
    }
}

/// For a reply that ended well, though the stream broke off one of its calls. None of them runs.
pub(super) fn with_abandoned_call(reply: Reply) -> Reply {
    reply.with_failed_call("incomplete", "a call broke off before its end")
}

/// The parts of a reply up to the last one that shows the model still at work, such as a hosted tool's result.
pub(super) fn preamble<'p, 'j>(parts: &'p [Json<'j>], is_work: impl Fn(&Json<'j>) -> bool) -> &'p [Json<'j>] {
    match parts.iter().rposition(is_work) {
        Some(last) => &parts[..=last],
        None => &[],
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
///
/// Loaded tools for which there is no room are left out too.
pub(super) fn declarations<'a>(request: &Request<'a>, dialect: Dialect) -> Option<Json<'a>> {
    let mut left_out = crowded_out(request, dialect);
    if *request.tool_choice() != ToolChoice::None {
        left_out.extend(hosted_tools(request, dialect.family()).withheld);
    }
    if left_out.is_empty() {
        let all = request.definitions(dialect);
        return if all.is_empty() { None } else { Some(Json::Raw(all.as_json().into())) };
    }
    let kept = request.offer.declarations(dialect).filter(|declared| !left_out.contains(&declared.tool));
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
pub(super) fn openai_usage(json: &Json<'_>, input: &str, output: &str) -> Option<Usage> {
    let details = json.at(&format!("{input}_tokens_details"));
    let read = count(details, "cached_tokens");
    let written = count(details, "cache_write_tokens");
    let uncached = json.at(&format!("{input}_tokens")).as_u64()?.saturating_sub(read).saturating_sub(written);
    let mut generated = count(json, &format!("{output}_tokens"));
    let reasoning = count(json.at(&format!("{output}_tokens_details")), "reasoning_tokens");
    // Reasoning is meant to be part of the output, and so cannot be more than it.
    if reasoning > generated {
        generated = generated.saturating_add(reasoning);
    }
    Some(up_to_total(Usage::new(uncached, generated).with_cache(read, written), count(json, "total_tokens")))
}

/// What a provider's total has beyond its parts is reasoning, which some count nowhere else.
pub(super) fn up_to_total(mut usage: Usage, total: u64) -> Usage {
    usage.output += total.saturating_sub(usage.total());
    usage
}

/// A stream's counts only grow, so a later event with smaller ones has left some out.
pub(super) fn fuller(earlier: Option<Usage>, later: Option<Usage>) -> Option<Usage> {
    earlier.into_iter().chain(later).max_by_key(Usage::total)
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
