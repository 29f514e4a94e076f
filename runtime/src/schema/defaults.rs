//! The defaults that a derived schema shows: only those that are the same at each call, and in one order.

use super::keywords::{choices, has_type, subschemas};
use super::sites::each_site;
use crate::json::{Json, OwnedJson};

/// A default of one of these is most likely the present, although it does not change while a schema is made.
pub(super) const CLOCK_FORMATS: [&str; 5] = ["date", "date-time", "time", "partial-date-time", "partial-time"];

pub(super) fn has_default(json: &OwnedJson) -> bool {
    json.items().iter().any(has_default)
        || json.entries().iter().any(|(key, value)| (key == "default" && !value.is_null()) || has_default(value))
}

/// `again` is a second derivation of `schema`.
pub(super) fn keep_agreed_defaults(schema: &mut OwnedJson, again: &mut OwnedJson) {
    let differs = again.get("default").is_some_and(|default| !is_same_default(default, schema.at("default")));
    let is_moment = !schema.at("default").is_null() && CLOCK_FORMATS.contains(&schema.text("format"));
    if differs || is_moment {
        schema.remove("default");
    }
    for (keyword, value) in schema.entries_mut() {
        let Some(value_again) = again.get_mut(keyword) else { continue };
        if keyword == "properties" {
            for (name, property) in value.entries_mut() {
                if let Some(property_again) = value_again.get_mut(name) {
                    keep_agreed_defaults(property, property_again);
                }
            }
        } else {
            for (inner, inner_again) in subschemas(keyword, value).into_iter().zip(subschemas(keyword, value_again)) {
                keep_agreed_defaults(inner, inner_again);
            }
        }
    }
}

/// Compares in any order, since each `HashSet` and `HashMap` has its own.
pub(crate) fn is_same_default(one: &Json<'_>, other: &Json<'_>) -> bool {
    fn sort(value: &mut Json<'_>) {
        value.entries_mut().iter_mut().for_each(|(_, inner)| sort(inner));
        value.items_mut().iter_mut().for_each(sort);
        value.items_mut().sort_by_cached_key(Json::canonical);
    }
    let (mut one, mut other) = (one.clone(), other.clone());
    sort(&mut one);
    sort(&mut other);
    one.canonical() == other.canonical()
}

/// Sorts the sets and maps in the defaults of a schema in normal form, so that it is the same in each process.
pub(crate) fn sort_defaults(root: &mut OwnedJson) {
    if !has_default(root) {
        return;
    }
    let before = root.clone();
    each_site(root, &mut |_, schema| {
        if let Some(mut default) = schema.get("default").cloned() {
            sort_value(&mut default, schema, &before);
            schema.set("default", default);
        }
    });
}

fn sort_value(value: &mut OwnedJson, schema: &OwnedJson, root: &OwnedJson) {
    let is_its_schema = |choice: &&OwnedJson| has_type(choice, if value.is_object() { "object" } else { "array" });
    let Some(schema) = choices(schema, root).into_iter().find(is_its_schema) else { return };
    for item in value.items_mut() {
        sort_value(item, schema.at("items"), root);
    }
    for (key, inner) in value.entries_mut() {
        sort_value(inner, schema.at("properties").get(key).unwrap_or(schema.at("additionalProperties")), root);
    }
    if schema.has("uniqueItems") {
        value.items_mut().sort_by_cached_key(Json::canonical);
    }
    if !schema.has("properties") {
        value.entries_mut().sort_by(|left, right| left.0.cmp(&right.0));
    }
}
