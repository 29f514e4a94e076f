//! JSON as compact text.

use std::borrow::Cow;
use std::fmt::Write;

use super::lexer::plain_length;
use super::{Json, Num};
use crate::budget;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    AsWritten,
    /// Keys are sorted, and each number has one spelling.
    Canonical,
}

impl Json<'_> {
    /// Stands for a value that is too large to be copied twice.
    #[cfg(feature = "http")]
    pub(crate) const GAP: Self = Self::Raw(Cow::Borrowed(""));

    pub(crate) fn to_text(&self) -> String {
        self.to_text_of_about(0)
    }

    /// Like [`to_text`](Self::to_text), with room for so many bytes from the start.
    pub(crate) fn to_text_of_about(&self, bytes: usize) -> String {
        self.written(String::with_capacity(bytes), Style::AsWritten)
    }

    /// Text that is the same for values that JSON Schema calls equal, whatever their key order or number spelling.
    pub(crate) fn canonical(&self) -> String {
        self.written(String::new(), Style::Canonical)
    }

    /// The text of an object, in which `fill` writes the value that is a [`GAP`](Self::GAP), of about `bytes`.
    #[cfg(feature = "http")]
    pub(crate) fn to_text_filling_gap(&self, bytes: usize, fill: impl Fn(&mut String)) -> String {
        let mut text = String::with_capacity(self.weight() + bytes);
        write_object(self.entries(), &mut text, |value, out| {
            if *value == Self::GAP { fill(out) } else { value.write(out, Style::AsWritten) }
        });
        text
    }

    fn written(&self, mut text: String, style: Style) -> String {
        self.write(&mut text, style);
        budget::charge(budget::VALUE + 2 * text.len());
        text
    }

    fn write(&self, out: &mut String, style: Style) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(text) if style == Style::Canonical => match Num::parse(text) {
                // Too long for an exact reading: as floats, distinct integers would collide.
                Num::Float(_) if !text.contains(['.', 'e', 'E']) => out.push_str(text),
                number => _ = write!(out, "{number}"),
            },
            Self::Number(text) | Self::Raw(text) => out.push_str(text),
            Self::String(text) => write_string(text, out),
            Self::Array(items) => write_array(items, out, style),
            Self::Object(entries) if style == Style::Canonical => {
                let mut sorted: Vec<_> = entries.iter().collect();
                sorted.sort_by(|left, right| left.0.cmp(&right.0));
                write_object(sorted, out, |value, out| value.write(out, style));
            }
            Self::Object(entries) => write_object(entries, out, |value, out| value.write(out, style)),
        }
    }
}

fn write_array(items: &[Json<'_>], out: &mut String, style: Style) {
    out.push('[');
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        item.write(out, style);
    }
    out.push(']');
}

fn write_object<'e, 'a: 'e>(
    entries: impl IntoIterator<Item = &'e (Cow<'a, str>, Json<'a>)>,
    out: &mut String,
    write_value: impl Fn(&Json<'a>, &mut String),
) {
    out.push('{');
    for (index, (key, value)) in entries.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write_string(key, out);
        out.push(':');
        write_value(value, out);
    }
    out.push('}');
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
