//! The wording of a refusal: what was expected, what came, and where.

use std::borrow::Cow;
use std::fmt::Write;

use super::checker::{Checker, Node};
use super::kinds::Kinds;
use super::spelling::nearest;
use crate::json::{Json, Lexer, clip, quoted};

const MAX_FAULTS: usize = 16;
const MAX_BYTES: usize = 1_500;

#[derive(Clone)]
pub(super) enum Step<'a> {
    Key(Cow<'a, str>),
    Index(usize),
}

/// The first few faults in words, and a count of all.
#[derive(Default)]
pub(super) struct Faults {
    text: String,
    shown: usize,
    pub(super) count: usize,
}

impl Faults {
    pub(super) fn add(&mut self, path: &[Step<'_>], words: impl FnOnce() -> String) {
        self.count += 1;
        if self.shown < MAX_FAULTS && self.text.len() < MAX_BYTES {
            self.shown += 1;
            _ = write!(self.text, "\n- {}: {}", path_words(path), clip(&words(), 400));
        }
    }

    /// A line for each fault, each after a line break.
    pub(super) fn into_words(mut self) -> Option<String> {
        if self.count > self.shown {
            _ = write!(self.text, "\n- and {} more", self.count - self.shown);
        }
        (self.count > 0).then_some(self.text)
    }
}

fn path_words(path: &[Step<'_>]) -> String {
    let is_plain = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-$@".contains(c));
    let mut words = String::new();
    for (position, step) in path.iter().enumerate() {
        let is_middle = position >= 6 && position + 4 < path.len();
        _ = match step {
            _ if is_middle => write!(words, "{}", if position == 6 { "…" } else { "" }),
            Step::Index(index) => write!(words, "[{index}]"),
            Step::Key(key) if is_plain(key) => {
                write!(words, "{}{}", if position == 0 { "" } else { "." }, clip(key, 48))
            }
            Step::Key(key) => write!(words, "[{}]", quoted(key)),
        };
    }
    if words.is_empty() { "(root)".into() } else { words }
}

/// A comma-separated list that stops after a few lines' worth.
pub(super) fn listed(words: impl Iterator<Item = String>) -> String {
    let mut out = String::new();
    for word in words {
        if out.len() > 240 {
            return out + ", …";
        }
        out += if out.is_empty() { "" } else { ", " };
        out += &word;
    }
    out
}

pub(super) fn expected(checker: &Checker, node: &Node) -> String {
    let one = |node: &Node| {
        if let Some(values) = node.limits.as_ref().and_then(|limits| limits.value_words()) {
            return values;
        }
        let mut kinds = match node.kinds {
            Kinds::ANY => vec!["a value"],
            kinds => kinds.words(),
        };
        let or_null =
            if kinds.len() > 1 && node.kinds.has(Kinds::NULL) { kinds.pop().map(|_| " or null") } else { None };
        let mut details = node.limits.as_ref().map(|limits| limits.words(node.kinds)).unwrap_or_default();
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

/// The fault for a value that a type's own `Deserialize` refused, after reading valid JSON `text` up to `offset`.
pub(crate) fn rejection(text: &str, offset: usize, message: &str) -> String {
    let mut faults = Faults::default();
    faults.add(&path_at(text, offset), || message.to_owned());
    faults.text
}

fn path_at(text: &str, offset: usize) -> Vec<Step<'_>> {
    let (mut lexer, mut path) = (Lexer::new(text), Vec::new());
    while let Some(byte) = lexer.peek().filter(|_| lexer.at < offset) {
        if byte == b'"' {
            let Ok(string) = lexer.string() else { break };
            if let (true, Some(step)) = (lexer.eat(b':'), path.last_mut()) {
                *step = Some(Step::Key(string));
            }
            continue;
        }
        lexer.at += 1;
        match (byte, path.last_mut()) {
            (b'{', _) => path.push(None),
            (b'[', _) => path.push(Some(Step::Index(0))),
            (b'}' | b']', _) => _ = path.pop(),
            (b',', Some(Some(Step::Index(index)))) => *index += 1,
            _ => {}
        }
    }
    path.into_iter().flatten().collect()
}
