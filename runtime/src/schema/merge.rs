//! The intersection of two schemas in normal form.

use super::keywords::{
    FULL_ONLY, TYPES, allows_type, alternatives, annotate, is_any, is_never, never, take_annotations,
};
use super::union::union;
use crate::budget;
use crate::json::{Json, OwnedJson, object};

/// The most JSON values that multiplying out two unions may make.
const PRODUCT_BUDGET: usize = 50_000;

/// A schema for the values that fit both. Where annotations differ, those of `left` win.
///
/// Properties are united, as a flattened struct needs, even when one side is closed.
pub(crate) fn merge(mut left: OwnedJson, mut right: OwnedJson) -> OwnedJson {
    if is_never(&left) || is_never(&right) || !budget::affords(budget::VALUE) {
        return never();
    }
    if is_any(&left) {
        annotate(&mut right, left);
        return right;
    }
    let left_annotations = take_annotations(&mut left);
    let right_annotations = take_annotations(&mut right);
    let mut merged = if is_any(&right) {
        left
    } else if left.has("$ref") || right.has("$ref") || product_size(&left, &right) > PRODUCT_BUDGET {
        // Each side must hold alone here, so neither may refuse the other's keys.
        object! {"allOf": vec![left, right], "additionalProperties": true}
    } else if left.has("anyOf") || right.has("anyOf") {
        let mut products = Vec::new();
        for one in alternatives(&left) {
            for other in alternatives(&right) {
                if budget::is_spent() {
                    return never();
                }
                products.push(merge(one.clone(), other.clone()));
            }
        }
        union(products)
    } else {
        merge_plain(left, right)
    };
    annotate(&mut merged, right_annotations);
    annotate(&mut merged, left_annotations);
    merged
}

fn product_size(left: &OwnedJson, right: &OwnedJson) -> usize {
    (alternatives(left).len().max(1) - 1) * right.size() + (alternatives(right).len().max(1) - 1) * left.size()
}

/// The types that both schemas allow. Every integer is a number.
fn shared_types(left: &OwnedJson, right: &OwnedJson) -> Vec<&'static str> {
    let mut shared = TYPES.to_vec();
    shared.retain(|name| allows_type(left, name) && allows_type(right, name));
    if shared.contains(&"number") {
        shared.retain(|name| *name != "integer");
    }
    shared
}

/// Merges two schemas that are neither unions nor references. Keywords that clash go into an `allOf`.
fn merge_plain(mut left: OwnedJson, mut right: OwnedJson) -> OwnedJson {
    if left.has("type") && right.has("type") {
        let shared = shared_types(&left, &right);
        match shared[..] {
            [] => return never(),
            [name] => left.set("type", name),
            _ => left.set("type", shared.into_iter().map(Json::from).collect::<Json<'_>>()),
        }
        right.remove("type");
    }
    let mut clashes = Vec::new();
    // A `then` must stay with its own `if`, and `items` with the `prefixItems` that it comes after.
    let mut groups: Vec<&[&str]> = FULL_ONLY.into_iter().filter(|group| group.len() > 1).collect();
    if left.get("prefixItems") != right.get("prefixItems") {
        groups.push(&["prefixItems", "items"]);
    }
    for group in groups {
        let has_group = |schema: &OwnedJson| group.iter().any(|keyword| schema.has(keyword));
        if has_group(&left) && has_group(&right) {
            let mut apart = object! {};
            for &keyword in group {
                apart.set_some(keyword, right.remove(keyword));
            }
            clashes.push(apart);
        }
    }
    for (key, value) in right.into_entries() {
        let Some(known) = left.get_mut(&key) else {
            left.set(key, value);
            continue;
        };
        if *known == value {
            continue;
        }
        match key.as_ref() {
            "properties" | "patternProperties" => {
                for (name, schema) in value.into_entries() {
                    let earlier = known.get_mut(&name).map(Json::take);
                    known.set(name, merge(earlier.unwrap_or_else(|| object! {}), schema));
                }
            }
            "required" | "allOf" => {
                budget::charge(known.items().len() * value.items().len() / 2);
                let new: Vec<_> = value.into_items().into_iter().filter(|item| !known.items().contains(item)).collect();
                *known = known.take().into_items().into_iter().chain(new).collect();
            }
            "items" => *known = merge(known.take(), value),
            "additionalProperties" => match (&*known, &value) {
                (Json::Bool(false), _) | (_, Json::Bool(true)) => {}
                (Json::Object(_), Json::Object(_)) => *known = merge(known.take(), value),
                _ => *known = value,
            },
            "const" if known.canonical() != value.canonical() => return never(),
            "const" | "format" => {}
            _ => clashes.push(Json::Object(vec![(key, value)])),
        }
    }
    if !clashes.is_empty() {
        clashes.extend(left.remove("allOf").unwrap_or_default().into_items());
        left.set("allOf", clashes);
    }
    left
}
