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
        if self.count > 0 { Some(self.text) } else { None }
    }
}

/// A path such as `stops[2].city`. A long one keeps only its start and its end.
fn path_words(path: &[PathSegment<'_>]) -> String {
    const KEPT_AT_START: usize = 6;
    const KEPT_AT_END: usize = 4;
    let is_plain = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-$@".contains(c));
    let mut words = String::new();
    for (position, segment) in path.iter().enumerate() {
        if position >= KEPT_AT_START && position + KEPT_AT_END < path.len() {
            if position == KEPT_AT_START {
                words.push('…');
            }
            continue;
        }
        match segment {
            PathSegment::Index(index) => words += &format!("[{index}]"),
            PathSegment::Key(key) if is_plain(key) => {
                if position > 0 {
                    words.push('.');
                }
                words += &clip(key, 48);
            }
            PathSegment::Key(key) => words += &format!("[{}]", quoted(key)),
        }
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
        if !out.is_empty() {
            out += ", ";
        }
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
    let mut lexer = Lexer::new(text);
    // A segment for each open container, which for an object is `None` until its first key.
    let mut path = Vec::new();
    while let Some(byte) = lexer.peek()
        && lexer.at < offset
    {
        if byte == b'"' {
            let Ok(string) = lexer.string() else { break };
            if lexer.eat(b':')
                && let Some(segment) = path.last_mut()
            {
                *segment = Some(PathSegment::Key(string));
            }
            continue;
        }
        lexer.at += 1;
        match byte {
            b'{' => path.push(None),
            b'[' => path.push(Some(PathSegment::Index(0))),
            b'}' | b']' => _ = path.pop(),
            b',' => {
                if let Some(Some(PathSegment::Index(index))) = path.last_mut() {
                    *index += 1;
                }
            }
            _ => {}
        }
    }
    path.into_iter().flatten().collect()
}
