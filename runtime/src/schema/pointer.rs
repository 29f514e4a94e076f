//! Finding a schema's references, and what they point at.

use std::collections::HashMap;

use crate::budget;
use crate::json::{Json, OwnedJson};

/// In a document of one piece, a dynamic reference by pointer is an ordinary one.
pub(crate) const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// What a JSON pointer such as `#/$defs/Item` points at.
pub(super) fn resolve<'d>(document: &'d OwnedJson, pointer: &str) -> Option<&'d OwnedJson> {
    let path = pointer.strip_prefix('#')?;
    if !path.is_empty() && !path.starts_with('/') {
        return None;
    }
    let mut current = document;
    for segment in path.split('/').skip(1) {
        let segment = percent_decoded(segment).replace("~1", "/").replace("~0", "~");
        current = match current {
            Json::Array(items) => items.get(segment.parse::<usize>().ok()?)?,
            _ => current.get(&segment)?,
        };
    }
    Some(current)
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        if let Some(hex) = part.get(..2)
            && let Ok(byte) = u8::from_str_radix(hex, 16)
        {
            bytes.push(byte);
            bytes.extend(&part.as_bytes()[2..]);
        } else {
            bytes.push(b'%');
            bytes.extend(part.as_bytes());
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn each_reference<'d>(json: &'d OwnedJson, found: &mut dyn FnMut(&'d str)) {
    budget::charge(budget::VALUE / 4);
    for item in json.items() {
        each_reference(item, found);
    }
    for (key, value) in json.entries() {
        match value.as_str() {
            Some(pointer) if REFERENCES.contains(&key.as_ref()) => found(pointer),
            _ => each_reference(value, found),
        }
    }
}

pub(super) fn count_references<'d>(json: &'d OwnedJson, uses: &mut HashMap<&'d str, usize>) {
    each_reference(json, &mut |pointer| *uses.entry(pointer).or_default() += 1);
}

pub(super) fn collect_references(json: &OwnedJson, names: &mut Vec<String>) {
    each_reference(json, &mut |pointer| {
        if let Some(name) = pointer.strip_prefix("#/$defs/") {
            budget::charge(budget::VALUE + name.len());
            names.push(name.to_owned());
        }
    });
}
