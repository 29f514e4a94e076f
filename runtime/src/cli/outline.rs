//! A call's arguments for a person to read, with nothing left out.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::json::Json;
use crate::name::is_name_character;
use crate::text::escaped_line;

/// The most bytes of arguments that are shown as they are.
const SHORT: usize = 100;
const BAR: &str = "│ ";
/// Stands before the rest of a line that did not fit.
const BROKEN_BAR: &str = "┆ ";

/// What follows the tool's name: short arguments as they are, and long ones with a line for each part.
pub(super) fn of(arguments: &str, columns: usize) -> String {
    let is_long = arguments.len() > SHORT || arguments.contains("\\n");
    match Json::parse(arguments) {
        Ok(value) if is_long => {
            let mut outline = Outline { text: String::new(), columns };
            outline.push_parts(&value, 1);
            outline.text
        }
        _ => format!(" {}", escaped_line(arguments)),
    }
}

/// It breaks its own lines. Text that the terminal broke would have no bar, and could pass for another argument.
struct Outline {
    text: String,
    columns: usize,
}

impl Outline {
    fn push_parts(&mut self, value: &Json<'_>, depth: usize) {
        match value {
            Json::Object(entries) if !entries.is_empty() => {
                for (key, value) in entries {
                    self.push_part(&label(key), value, depth);
                }
            }
            Json::Array(items) if !items.is_empty() => {
                for item in items {
                    self.push_part("-", item, depth);
                }
            }
            Json::String(string) => {
                for line in string.split('\n') {
                    self.push_line(&format!("{BAR}{line}"), depth);
                }
            }
            other => self.push_line(&other.to_text(), depth),
        }
    }

    fn push_part(&mut self, label: &str, value: &Json<'_>, depth: usize) {
        let whole = format!("{label} {}", value.to_text());
        if 2 * depth + whole.width() <= self.columns && !whole.contains("\\n") {
            self.push_line(&whole, depth);
        } else {
            self.push_line(label, depth);
            self.push_parts(value, depth + 1);
        }
    }

    fn push_line(&mut self, line: &str, depth: usize) {
        let indent = " ".repeat((2 * depth).min(self.columns / 2));
        self.text += &format!("\n{indent}");
        let mut column = indent.len();
        for character in escaped_line(line).chars() {
            let width = character.width().unwrap_or(0);
            if column + width > self.columns {
                self.text += &format!("\n{indent}{BROKEN_BAR}");
                column = indent.len() + BROKEN_BAR.width();
            }
            self.text.push(character);
            column += width;
        }
    }
}

fn label(key: &str) -> String {
    let is_plain = !key.is_empty() && key.chars().all(is_name_character);
    if is_plain { format!("{key}:") } else { format!("{}:", Json::from(key).to_text()) }
}
