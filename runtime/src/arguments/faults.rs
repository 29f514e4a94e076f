//! The list of faults in a refusal, each with its path, kept short enough for a model to read.

use std::borrow::Cow;
use std::fmt::Write;

use crate::json::{Lexer, clip, quoted};

const MAX_FAULTS: usize = 16;
const MAX_BYTES: usize = 1_500;

#[derive(Clone)]
pub(super) enum PathSegment<'a> {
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
    pub(super) fn add(&mut self, path: &[PathSegment<'_>], words: impl FnOnce() -> String) {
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

fn path_words(path: &[PathSegment<'_>]) -> String {
    let is_plain = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-$@".contains(c));
    let mut words = String::new();
    for (position, segment) in path.iter().enumerate() {
        let is_middle = position >= 6 && position + 4 < path.len();
        _ = match segment {
            _ if is_middle => write!(words, "{}", if position == 6 { "…" } else { "" }),
            PathSegment::Index(index) => write!(words, "[{index}]"),
            PathSegment::Key(key) if is_plain(key) => {
                write!(words, "{}{}", if position == 0 { "" } else { "." }, clip(key, 48))
            }
            PathSegment::Key(key) => write!(words, "[{}]", quoted(key)),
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

/// The fault for a value that a type's own `Deserialize` refused, after reading valid JSON `text` up to `offset`.
pub(crate) fn rejection(text: &str, offset: usize, message: &str) -> String {
    let mut faults = Faults::default();
    faults.add(&path_at(text, offset), || message.to_owned());
    faults.text
}

fn path_at(text: &str, offset: usize) -> Vec<PathSegment<'_>> {
    let (mut lexer, mut path) = (Lexer::new(text), Vec::new());
    while let Some(byte) = lexer.peek().filter(|_| lexer.at < offset) {
        if byte == b'"' {
            let Ok(string) = lexer.string() else { break };
            if let (true, Some(segment)) = (lexer.eat(b':'), path.last_mut()) {
                *segment = Some(PathSegment::Key(string));
            }
            continue;
        }
        lexer.at += 1;
        match (byte, path.last_mut()) {
            (b'{', _) => path.push(None),
            (b'[', _) => path.push(Some(PathSegment::Index(0))),
            (b'}' | b']', _) => _ = path.pop(),
            (b',', Some(Some(PathSegment::Index(index)))) => *index += 1,
            _ => {}
        }
    }
    path.into_iter().flatten().collect()
}
