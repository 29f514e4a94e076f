//! The wording of one fault: what was expected, and what came.

use super::checker::{Checker, Node};
use super::faults::listed;
use super::kinds::Kinds;
use super::spelling::nearest;
use crate::json::{Json, clip, quoted};

pub(super) fn expected(checker: &Checker, node: &Node) -> String {
    let one = |node: &Node| {
        if let Some(values) = node.constraints.as_ref().and_then(|constraints| constraints.value_words()) {
            return values;
        }
        let mut kinds = match node.kinds {
            Kinds::ANY => vec!["a value"],
            kinds => kinds.words(),
        };
        let or_null =
            if kinds.len() > 1 && node.kinds.has(Kinds::NULL) { kinds.pop().map(|_| " or null") } else { None };
        let mut details =
            node.constraints.as_ref().map(|constraints| constraints.words(node.kinds)).unwrap_or_default();
        let key_words = |property: &super::checker::Property| match checker.node(property.node).tag() {
            Some(tag) => format!("{} = {}", property.name, quoted(tag)),
            None => property.name.clone(),
        };
        let keys = listed(node.properties.iter().filter(|property| property.required).map(key_words));
        details.extend((!keys.is_empty()).then(|| format!("{{{keys}}}")));
        match kinds.join(" or ") {
            kinds if kinds.is_empty() => "no value".into(),
            kinds if details.is_empty() => kinds + or_null.unwrap_or_default(),
            kinds => format!("{kinds} {}{}", details.join(", "), or_null.unwrap_or_default()),
        }
    };
    let choices: Vec<_> = checker.choices(node).take(24).map(one).collect();
    clip(&choices.join(" or "), 320).into_owned()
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
    match listed(names().map(str::to_owned).chain(patterns)) {
        keys if keys.is_empty() => "unknown key; no keys are allowed here".into(),
        keys => format!("unknown key; the keys are {keys}"),
    }
}
