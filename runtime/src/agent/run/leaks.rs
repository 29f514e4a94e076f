//! Finding the calls that a model wrote into its text, in the forms that chat templates teach.

use std::collections::HashMap;
use std::ops::Range;

use crate::json::{Json, MAX_DEPTH};
use crate::name::is_name_character;

/// The most calls or markers that are read in one text, and the most JSON values in one.
const MAX_CALLS: usize = 256;
const MAX_VALUES: usize = 1_000_000;

/// How a call begins, and how what follows that is read.
const MARKERS: [(&str, Form); 5] = [
    ("<tool_call>", Form::Json),
    ("[TOOL_CALLS]", Form::Json),
    ("<|python_tag|>", Form::Json),
    ("<function=", Form::Qwen),
    ("to=functions.", Form::Harmony),
];

/// What may follow a call's arguments.
const CLOSERS: [&str; 6] = ["</tool_call>", "</function>", "<|call|>", "<|end|>", "<|eom_id|>", "<|eot_id|>"];

#[derive(Clone, Copy)]
enum Form {
    /// `{"name": .., "arguments": ..}`, or a list of them.
    Json,
    /// `NAME><parameter=KEY>VALUE</parameter>..`
    Qwen,
    /// `NAME ..<|message|>{..}`
    Harmony,
}

pub(super) struct Leak<'t> {
    /// The text before the first call.
    pub(super) before: &'t str,
    /// None unless all the rest can be read as calls.
    pub(super) calls: Option<Vec<LeakedCall>>,
}

pub(super) struct LeakedCall {
    pub(super) name: String,
    pub(super) arguments: String,
}

pub(super) fn find<'t>(text: &'t str, is_tool: &dyn Fn(&str) -> bool) -> Option<Leak<'t>> {
    // What a model only thought of calling is no call.
    let said = text.rsplit("</think>").next().unwrap_or_default();
    let before = |rest: &str| text[..text.len() - rest.len()].trim();

    if let Some(rest) = from_first_marked_call(said, is_tool) {
        // Harmony's tokens begin before its marker.
        let before = before(rest).split("<|").next().unwrap_or_default().trim();
        return Some(Leak { before, calls: marked_calls(rest) });
    }
    let rest = from_first_line_of_json(said);
    let calls = json_calls(without_fence(rest))?;
    // Without a template's token, JSON may be anything.
    if calls.iter().any(|call| is_tool(&call.name)) {
        Some(Leak { before: before(rest), calls: Some(calls) })
    } else {
        None
    }
}

/// JSON in a fence counts only when it is all that was said.
fn from_first_line_of_json(text: &str) -> &str {
    match text.find("\n{") {
        Some(position) if !text.trim_start().starts_with(['{', '[', '`']) => &text[position..],
        _ => text,
    }
}

fn without_fence(text: &str) -> &str {
    let text = text.trim();
    match text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")) {
        Some(code) => code.trim_start_matches(char::is_alphabetic).trim(),
        None => text,
    }
}

/// A marker between backticks is being talked about, and so is one that no call follows.
fn from_first_marked_call<'t>(text: &'t str, is_tool: &dyn Fn(&str) -> bool) -> Option<&'t str> {
    let mut code = code_spans(text).into_iter().peekable();
    let mut tries_left = MAX_CALLS;
    for (position, _) in text.match_indices(['<', '[', 't']) {
        while code.next_if(|span| span.end <= position).is_some() {}
        let Some((form, call)) = marker_at(&text[position..]) else { continue };
        if code.peek().is_some_and(|span| span.contains(&position)) {
            continue;
        }
        let name = call.split(|c| !is_name_character(c)).next().unwrap_or_default();
        let is_call = match form {
            Form::Json => call.starts_with(['{', '[']) || is_tool(name),
            Form::Qwen => call[name.len()..].starts_with('>'),
            Form::Harmony => !text[..position].ends_with('_') && is_tool(name),
        };
        if is_call || call.starts_with("<function=") {
            return Some(&text[position..]);
        }
        if tries_left == 0 {
            return None;
        }
        tries_left -= 1;
    }
    None
}

/// As in Markdown, a run of backticks opens code only if a later run of the same length closes it.
fn code_spans(text: &str) -> Vec<Range<usize>> {
    let last_of_length: HashMap<_, _> = backtick_runs(text).map(|run| (run.len(), run.start)).collect();
    let mut spans = Vec::new();
    let mut runs = backtick_runs(text);
    while let Some(opening) = runs.next() {
        if last_of_length[&opening.len()] > opening.start
            && let Some(closing) = runs.find(|run| run.len() == opening.len())
        {
            spans.push(opening.start..closing.end);
        }
    }
    spans
}

fn backtick_runs(mut text: &str) -> impl Iterator<Item = Range<usize>> {
    let length = text.len();
    std::iter::from_fn(move || {
        let run = &text[text.find('`')?..];
        text = run.trim_start_matches('`');
        Some(length - run.len()..length - text.len())
    })
}

/// The form of the call that `text` begins with, and the text after its marker.
fn marker_at(text: &str) -> Option<(Form, &str)> {
    MARKERS.iter().find_map(|(marker, form)| Some((*form, text.strip_prefix(marker)?.trim_start())))
}

fn marked_calls(mut text: &str) -> Option<Vec<LeakedCall>> {
    let mut calls = Vec::new();
    while !text.is_empty() {
        let (form, after_marker) = marker_at(text)?;
        // Qwen puts its own form inside the tag that Hermes has for JSON.
        if after_marker.starts_with("<function=") {
            text = after_marker;
            continue;
        }
        let (body, rest) = split_at_closer(after_marker);
        match form {
            Form::Json => calls.extend(json_calls(body)?),
            // Unlike JSON, this form does not show by itself that it is whole.
            Form::Qwen if body.len() == after_marker.trim_end().len() => return None,
            Form::Qwen => calls.push(qwen_call(body)?),
            Form::Harmony => calls.push(harmony_call(body)?),
        }
        if calls.len() > MAX_CALLS {
            return None;
        }
        text = rest;
    }
    Some(calls)
}

/// The text up to the first closer, and what follows all the closers there.
fn split_at_closer(text: &str) -> (&str, &str) {
    let after_closer = |text| CLOSERS.iter().find_map(|closer| str::strip_prefix(text, closer));
    let mut tags = text.match_indices('<').map(|(position, _)| position);
    let end = tags.find(|position| after_closer(&text[*position..]).is_some()).unwrap_or(text.len());
    let (body, mut rest) = text.split_at(end);
    while let Some(further) = after_closer(rest) {
        rest = further.trim_start();
    }
    (body.trim(), rest)
}

fn json_calls(text: &str) -> Option<Vec<LeakedCall>> {
    if !text.starts_with(['{', '[']) {
        return None;
    }
    let json = Json::parse_up_to(text, MAX_DEPTH, MAX_VALUES).ok()?;
    let mut calls = Vec::new();
    for call in json.one_or_many() {
        let call = call.get("function").unwrap_or(call);
        // A tool's declaration has the same keys.
        if call.has("description") || call.at("parameters").at("properties").is_object() {
            return None;
        }
        let arguments = match call.get("arguments").or(call.get("parameters"))? {
            Json::String(text) => text.to_string(),
            other => other.to_text(),
        };
        calls.push(LeakedCall { name: call.at("name").as_str()?.to_owned(), arguments });
    }
    if (1..=MAX_CALLS).contains(&calls.len()) { Some(calls) } else { None }
}

/// Every value is read as a string. The tool's schema then says what it is.
fn qwen_call(body: &str) -> Option<LeakedCall> {
    let (name, mut rest) = body.split_once('>')?;
    // Llama has JSON in the same tag.
    if rest.trim_start().starts_with('{') {
        return Some(LeakedCall { name: name.to_owned(), arguments: rest.to_owned() });
    }
    let mut arguments = Vec::new();
    while !rest.trim_start().is_empty() {
        let (key, after_key) = rest.trim_start().strip_prefix("<parameter=")?.split_once('>')?;
        let (value, after_value) = after_key.split_once("</parameter>")?;
        // The template puts each value on lines of its own.
        let value = value.strip_prefix('\n').unwrap_or(value);
        arguments.push((key.into(), Json::from(value.strip_suffix('\n').unwrap_or(value))));
        rest = after_value;
    }
    Some(LeakedCall { name: name.to_owned(), arguments: Json::Object(arguments).to_text() })
}

fn harmony_call(body: &str) -> Option<LeakedCall> {
    let (header, arguments) = body.split_at(body.find('{')?);
    let name = header.split([' ', '<']).next()?;
    Some(LeakedCall { name: name.to_owned(), arguments: arguments.to_owned() })
}
