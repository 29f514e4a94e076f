//! Finding the calls that a model wrote into its text, in the forms that chat templates teach.

use crate::json::{Json, MAX_DEPTH};

/// The most calls that are read from one text, and the most JSON values in one.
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
    /// The text from there on.
    pub(super) rest: &'t str,
    /// None unless all of `rest` can be read as calls.
    pub(super) calls: Option<Vec<LeakedCall>>,
    /// Whether a template's token marks it as a call. Bare JSON may be anything.
    pub(super) is_marked: bool,
}

pub(super) struct LeakedCall {
    pub(super) name: String,
    pub(super) arguments: String,
}

pub(super) fn find(text: &str) -> Option<Leak<'_>> {
    if let Some(calls) = json_calls(without_fence(text)) {
        return Some(Leak { before: "", rest: text, calls: Some(calls), is_marked: false });
    }
    let (before, rest) = text.split_at(first_marker_outside_code(text)?);
    Some(Leak { before: without_harmony_header(before), rest, calls: marked_calls(rest), is_marked: true })
}

fn without_fence(text: &str) -> &str {
    let text = text.trim();
    match text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")) {
        Some(code) => code.trim_start_matches(char::is_alphabetic).trim(),
        None => text,
    }
}

/// Harmony's tokens begin before its marker.
fn without_harmony_header(text: &str) -> &str {
    text.split("<|").next().unwrap_or_default().trim()
}

/// A marker between backticks is being talked about.
fn first_marker_outside_code(text: &str) -> Option<usize> {
    let mut is_in_code = false;
    for (position, character) in text.char_indices() {
        if character == '`' {
            is_in_code = !is_in_code;
        } else if !is_in_code && matches!(character, '<' | '[' | 't') && marker_at(&text[position..]).is_some() {
            return Some(position);
        }
    }
    None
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
