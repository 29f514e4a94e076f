//! The wording of one fault: what was expected, and what came.

use super::checker::{Checker, Node};
use super::faults::listed;
use super::kinds::Kinds;
use super::spelling::nearest;
use crate::json::{Json, clip, quoted};

pub(super) fn expected(checker: &Checker, node: &Node) -> String {
    let choices: Vec<_> = checker.choices(node).take(24).map(|choice| expected_choice(checker, choice)).collect();
    clip(&choices.join(" or "), 320).into_owned()
}

/// What a node that is not a union takes, such as `an integer from 1 to 100 or null`.
fn expected_choice(checker: &Checker, node: &Node) -> String {
    if let Some(constraints) = &node.constraints
        && let Some(values) = constraints.value_words()
    {
        return values;
    }
    let mut kinds = match node.kinds {
        Kinds::ANY => vec!["a value"],
        kinds => kinds.words(),
    };
    if kinds.is_empty() {
        return "no value".into();
    }
    // Null is the last kind, and moves behind the details since they do not apply to it.
    let or_null = kinds.len() > 1 && node.kinds.has(Kinds::NULL);
    if or_null {
        kinds.pop();
    }
    let mut details = match &node.constraints {
        Some(constraints) => constraints.words(node.kinds),
        None => Vec::new(),
    };
    let keys = required_keys(checker, node);
    if !keys.is_empty() {
        details.push(format!("{{{keys}}}"));
    }

    let mut words = kinds.join(" or ");
    if !details.is_empty() {
        words.push(' ');
        words += &details.join(", ");
    }
    if or_null {
        words += " or null";
    }
    words
}

fn required_keys(checker: &Checker, node: &Node) -> String {
    let required = node.properties.iter().filter(|property| property.required);
    listed(required.map(|property| match checker.node(property.node).tag() {
        Some(tag) => format!("{} = {}", property.name, quoted(tag)),
        None => property.name.clone(),
    }))
}

pub(super) fn got(value: &Json<'_>) -> String {
    match value {
        Json::String(text) if text.len() > 64 => format!("{} ({} characters)", quoted(text), text.chars().count()),
        Json::Array(items) => format!("an array of {}", items.len()),
        Json::Object(entries) if entries.is_empty() => "{}".into(),
        Json::Object(entries) => {
            let keys = listed(entries.iter().map(|(key, _)| quoted(key)));
            format!("an object {{{}}}", clip(&keys, 60))
        }
        scalar => clip(&scalar.to_text(), 80).into_owned(),
    }
}

pub(super) fn mismatch(checker: &Checker, node: &Node, value: &Json<'_>) -> String {
    format!("expected {}, got {}", expected(checker, node), got(value))
}

pub(super) fn unknown_key(node: &Node, key: &str, is_present: impl Fn(&str) -> bool) -> String {
    let names = || node.properties.iter().map(|property| property.name.as_str());
    if let Some(name) = nearest(key, names().filter(|name| !is_present(name))) {
        return format!("unknown key; did you mean {}?", quoted(name));
    }
    let patterns = node.patterns.iter().map(|(pattern, _)| format!("any matching {}", pattern.as_str()));
    let keys = listed(names().map(str::to_owned).chain(patterns));
    if keys.is_empty() {
        "unknown key; no keys are allowed here".into()
    } else {
        format!("unknown key; the keys are {keys}")
    }
}
