//! Comparing schemas by the calls that they take, whatever their wording.

use super::defaults::CLOCK_FORMATS;
use super::keywords::{CONFIRM_KEY, VALUE_DOCS, has_empty_properties, subschemas};
use crate::json::Json;

pub(crate) const WORDING: [&str; 6] = ["title", "description", "examples", "deprecated", "$comment", VALUE_DOCS];
/// Keywords whose lists mean the same in any order.
const UNORDERED: [&str; 3] = ["required", "enum", "type"];

/// Whether two schemas, as JSON text, differ at most in their wording and their order.
pub(crate) fn same_but_for_wording(left: &str, right: &str) -> bool {
    let (Ok(left), Ok(right)) = (Json::parse(left), Json::parse(right)) else { return left == right };
    without_wording(&left) == without_wording(&right)
}

/// Text that is the same for schemas that differ only in their wording and their order.
pub(crate) fn without_wording(schema: &Json<'_>) -> String {
    let mut schema = schema.clone();
    strip_wording(&mut schema);
    schema.canonical()
}

fn strip_wording(schema: &mut Json<'_>) {
    for keyword in WORDING {
        schema.remove(keyword);
    }
    even_out_first_release(schema);
    for (keyword, value) in schema.entries_mut() {
        if UNORDERED.contains(&&**keyword) {
            value.items_mut().sort_by_cached_key(Json::canonical);
        }
        for inner in subschemas(keyword, value) {
            strip_wording(inner);
        }
    }
}

/// Runs that the first release saved have these spelt another way, and their tools must not count as changed.
fn even_out_first_release(schema: &mut Json<'_>) {
    if CLOCK_FORMATS.contains(&schema.text("format")) {
        schema.remove("default");
    }
    if schema.has("uniqueItems")
        && let Some(default) = schema.get_mut("default")
    {
        default.items_mut().sort_by_cached_key(Json::canonical);
    }
    if let Some(confirmation) = schema.get_mut("properties").and_then(|properties| properties.get_mut(CONFIRM_KEY)) {
        confirmation.remove("default");
    }
    if has_empty_properties(schema) && schema.at("additionalProperties") == &Json::Bool(true) {
        schema.remove("additionalProperties");
    }
}
