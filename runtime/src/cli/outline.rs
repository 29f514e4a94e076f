//! A call's arguments for a person to read, with nothing left out.

use crate::json::Json;
use crate::name::is_name_character;
use crate::text::escaped_line;

/// The most bytes of JSON that stand on one line.
const SHORT: usize = 100;

/// What follows the tool's name: short arguments as they are, and long ones with a line for each part.
pub(super) fn of(arguments: &str) -> String {
    let mut text = String::new();
    match Json::parse(arguments) {
        Ok(value) => push_value(&mut text, &value, 1),
        Err(_) => text = format!(" {}", escaped_line(arguments)),
    }
    text
}

fn push_value(text: &mut String, value: &Json<'_>, depth: usize) {
    let new_line = format!("\n{}", "  ".repeat(depth));
    let json = value.to_text();
    let is_long = json.len() > SHORT || json.contains("\\n");
    match value {
        // Behind a bar, no line of a string can pass for another argument.
        Json::String(string) if is_long => {
            for line in string.split('\n') {
                *text += &format!("{new_line}│ {line}");
            }
        }
        Json::Object(entries) if is_long => {
            for (key, value) in entries {
                *text += &format!("{new_line}{}:", label(key));
                push_value(text, value, depth + 1);
            }
        }
        Json::Array(items) if is_long => {
            for item in items {
                *text += &format!("{new_line}-");
                push_value(text, item, depth + 1);
            }
        }
        _ => *text += &format!(" {json}"),
    }
}

fn label(key: &str) -> String {
    if !key.is_empty() && key.chars().all(is_name_character) { key.to_owned() } else { Json::from(key).to_text() }
}
