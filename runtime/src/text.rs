//! Outside text, made safe to show to a person.

use std::fmt::Write;

/// Control characters, and those that reorder or hide text, as `\uXXXX`. Line breaks and tabs stay.
///
/// Inside a JSON string that is the same character, so JSON stays valid.
pub(crate) fn escaped(text: &str) -> String {
    escape(text, |character| matches!(character, '\n' | '\t'))
}

/// Like [`escaped`], on one line.
pub(crate) fn escaped_line(text: &str) -> String {
    escape(text, |_| false)
}

fn escape(text: &str, stays: impl Fn(char) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        let is_deceptive =
            matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
        _ = match character {
            _ if stays(character) || !(character.is_control() || is_deceptive) => out.write_char(character),
            '\n' => out.write_str("\\n"),
            '\t' => out.write_str("\\t"),
            _ => write!(out, "\\u{:04x}", u32::from(character)),
        };
    }
    out
}
