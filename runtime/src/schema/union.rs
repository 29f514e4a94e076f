//! The simplest spelling of a choice between schemas in normal form.

use std::collections::HashSet;

use super::keywords::{
    VALUE_DOCS, annotate, has_type, is_annotation, is_any, is_never, never, sort_keywords, take_annotations,
};
use crate::json::{Json, OwnedJson, object};

pub(super) fn union(choices: Vec<OwnedJson>) -> OwnedJson {
    let is_null = |schema: &OwnedJson| schema.at("type").is("null");
    let (nulls, mut choices): (Vec<_>, Vec<_>) =
        choices.into_iter().filter(|choice| !is_never(choice)).partition(is_null);
    // A lone choice speaks for the whole, as `T` does for `Option<T>`.
    let annotations = if let [only] = &mut choices[..] {
        take_annotations(only)
    } else {
        object! {}
    };
    let nested = |mut choice: OwnedJson| choice.remove("anyOf").map_or_else(|| vec![choice], Json::into_items);
    let mut seen = HashSet::new();
    let mut choices: Vec<_> =
        choices.into_iter().flat_map(nested).filter(|choice| seen.insert(choice.to_text())).collect();
    join_string_values(&mut choices);
    if !nulls.is_empty() && !choices.iter().any(is_null) {
        let is_folded = if let [only] = &mut choices[..] { is_any(only) || add_null_type(only) } else { false };
        choices.extend((!is_folded).then(|| object! {"type": "null"}));
    }
    let mut schema = match choices.len() {
        0 => never(),
        1 => choices.remove(0),
        _ => object! {"anyOf": choices},
    };
    annotate(&mut schema, annotations);
    schema
}

/// Lets a plain, typed schema take null; false for any other schema.
fn add_null_type(schema: &mut OwnedJson) -> bool {
    if !schema.has("type") || ["allOf", "not", "if", "const"].iter().any(|keyword| schema.has(keyword)) {
        return false;
    }
    if !has_type(schema, "null") {
        schema
            .set("type", schema.at("type").one_or_many().iter().cloned().chain(["null".into()]).collect::<Json<'_>>());
    }
    if let Some(Json::Array(values)) = schema.get_mut("enum")
        && !values.contains(&Json::Null)
    {
        values.push(Json::Null);
    }
    true
}

/// The strings that a schema lists, when that is all it says.
fn string_values(schema: &OwnedJson) -> Option<&[OwnedJson]> {
    let values = schema.get("const").map(std::slice::from_ref).or_else(|| schema.get("enum").map(Json::items))?;
    let is_simple = |key: &str| is_annotation(key) || ["type", "const", "enum"].contains(&key);
    let is_string = !schema.has("type") || has_type(schema, "string");
    let all_strings = values.iter().all(|value| value.as_str().is_some());
    (is_string && all_strings && schema.entries().iter().all(|(key, _)| is_simple(key))).then_some(values)
}

/// Makes one `enum` of the unit variants, which schemars splits as soon as one has a doc comment.
fn join_string_values(choices: &mut Vec<OwnedJson>) {
    let Some(first) = choices.iter().position(|choice| string_values(choice).is_some()) else { return };
    let (mut values, mut docs, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    choices.retain(|choice| {
        let Some(own) = string_values(choice) else { return true };
        values.extend(own.iter().filter(|value| seen.insert(value.to_text())).cloned());
        if let Some(description) = choice.at("description").as_str() {
            let names: Vec<_> = own.iter().filter_map(Json::as_str).collect();
            docs.push(format!("- {}: {}", names.join(", "), description.replace('\n', " ")));
        }
        docs.extend(choice.at(VALUE_DOCS).as_str().map(str::to_owned));
        false
    });
    let mut joined = object! {"type": "string", "enum": values};
    joined.set_some(VALUE_DOCS, (!docs.is_empty()).then(|| docs.join("\n")));
    sort_keywords(&mut joined);
    choices.insert(first, joined);
}
