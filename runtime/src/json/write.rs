//! JSON as compact text.

use std::fmt::Write;

use super::lexer::plain_length;
use super::{Json, Num};

impl Json<'_> {
    pub(crate) fn to_text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, false);
        text
    }

    /// Text that is the same for values that JSON Schema calls equal, whatever their key order or number spelling.
    pub(crate) fn canonical(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, true);
        text
    }

    fn write(&self, out: &mut String, canonical: bool) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(text) if canonical => match Num::parse(text) {
                // Too long for an exact reading: as floats, distinct integers would collide.
                Num::Float(_) if !text.contains(['.', 'e', 'E']) => out.push_str(text),
                number => _ = write!(out, "{number}"),
            },
            Self::Number(text) | Self::Raw(text) => out.push_str(text),
            Self::String(text) => write_string(text, out),
            Self::Array(items) => list(out, "[]", items, |item, out| item.write(out, canonical)),
            Self::Object(entries) => {
                let entry = |(key, value): &(std::borrow::Cow<'_, str>, Json<'_>), out: &mut String| {
                    write_string(key, out);
                    out.push(':');
                    value.write(out, canonical);
                };
                if canonical {
                    let mut sorted: Vec<_> = entries.iter().collect();
                    sorted.sort_by(|left, right| left.0.cmp(&right.0));
                    list(out, "{}", sorted, entry);
                } else {
                    list(out, "{}", entries, entry);
                }
            }
        }
    }
}

fn list<T>(out: &mut String, brackets: &str, members: impl IntoIterator<Item = T>, write: impl Fn(T, &mut String)) {
    out.push_str(&brackets[..1]);
    for (index, member) in members.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(member, out);
    }
    out.push_str(&brackets[1..]);
}

fn write_string(mut text: &str, out: &mut String) {
    out.push('"');
    loop {
        let (plain, rest) = text.split_at(plain_length(text.as_bytes()));
        out.push_str(plain);
        match rest.as_bytes().first() {
            None => break,
            Some(b'"') => out.push_str("\\\""),
            Some(b'\\') => out.push_str("\\\\"),
            Some(b'\n') => out.push_str("\\n"),
            Some(b'\r') => out.push_str("\\r"),
            Some(b'\t') => out.push_str("\\t"),
            Some(control) => _ = write!(out, "\\u{control:04x}"),
        }
        text = &rest[1..];
    }
    out.push('"');
}
