//! Text for a person to read, and outside text made safe for that.

use std::fmt::{Display, Write};

/// Control characters, and those that reorder or hide text, as `\uXXXX`. Line breaks and tabs stay.
///
/// Inside a JSON string that is the same character, so JSON stays valid.
pub(crate) fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => out.push(character),
            _ => push_escaped(&mut out, character),
        }
    }
    out
}

/// Like [`escaped`], on one line.
pub(crate) fn escaped_line(text: &str) -> String {
    escaped(text).replace('\n', "\\n").replace('\t', "\\t")
}

fn push_escaped(out: &mut String, character: char) {
    let is_deceptive = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
    if character.is_control() || is_deceptive {
        _ = write!(out, "\\u{:04x}", u32::from(character));
    } else {
        out.push(character);
    }
}

/// Such as `1 call` or `2 calls`.
pub(crate) fn counted(count: impl Display, unit: &str) -> String {
    let count = count.to_string();
    if count == "1" { format!("1 {unit}") } else { format!("{count} {unit}s") }
}
