//! A value that a schema's type is likely to take.

use super::keywords::{choices, has_type, is_required, listed_values, takes_null};
use crate::json::{Json, OwnedJson};

const MAX_DEPTH: usize = 4;

const BY_FORMAT: [(&str, &str); 9] = [
    ("date", "2000-01-01"),
    ("date-time", "2000-01-01T00:00:00Z"),
    ("partial-date-time", "2000-01-01T00:00:00"),
    ("partial-time", "00:00:00"),
    ("uuid", "00000000-0000-0000-0000-000000000000"),
    ("uri", "https://example.com/"),
    ("ip", "127.0.0.1"),
    ("ipv4", "127.0.0.1"),
    ("ipv6", "::1"),
];

/// `schema` is in the normal form `root`.
pub(crate) fn example(schema: &OwnedJson, root: &OwnedJson) -> OwnedJson {
    example_within(schema, root, MAX_DEPTH)
}

fn example_within(schema: &OwnedJson, root: &OwnedJson, depth: usize) -> OwnedJson {
    let Some(&plain) = choices(schema, root).first() else { return Json::Null };
    if takes_null(schema, root) || depth == 0 {
        Json::Null
    } else if let Some([first, ..]) = listed_values(plain) {
        first.clone()
    } else if has_type(plain, "string") {
        let known = BY_FORMAT.iter().find(|(format, _)| plain.at("format").is(format));
        known.map_or("a", |(_, text)| text).into()
    } else if has_type(plain, "boolean") {
        false.into()
    } else if has_type(plain, "array") {
        plain.at("prefixItems").items().iter().map(|item| example_within(item, root, depth - 1)).collect()
    } else if has_type(plain, "object") {
        let required = plain.at("properties").entries().iter().filter(|(name, _)| is_required(plain, name));
        Json::Object(required.map(|(name, inner)| (name.clone(), example_within(inner, root, depth - 1))).collect())
    } else {
        1_u64.into()
    }
}
