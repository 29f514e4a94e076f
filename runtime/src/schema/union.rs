//! The simplest spelling of a choice between schemas in normal form.

use std::collections::HashSet;

use super::keywords::{
    VALUE_DOCS, annotate, has_type, is_annotation, is_any, is_never, listed_values, never, sort_keywords,
    take_annotations,
};
use crate::json::{Json, OwnedJson, object};

pub(super) fn union(choices: Vec<OwnedJson>) -> OwnedJson {
    let (nulls, mut choices): (Vec<_>, Vec<_>) =
        choices.into_iter().filter(|choice| !is_never(choice)).partition(is_null);
    // A lone choice speaks for the whole, as `T` does for `Option<T>`.
    let annotations = if let [only] = &mut choices[..] {
        take_annotations(only)
    } else {
        object! {}
    };
    let mut choices = flattened(choices);
    join_string_values(&mut choices);
    if !nulls.is_empty() && !choices.iter().any(is_null) {
        let takes_null = if let [only] = &mut choices[..] { is_any(only) || add_null_type(only) } else { false };
        if !takes_null {
            choices.push(object! {"type": "null"});
        }
    }
    let mut schema = match choices.len() {
        0 => never(),
        1 => choices.remove(0),
        _ => object! {"anyOf": choices},
    };
    annotate(&mut schema, annotations);
    schema
}

/// Whether the schema takes null, and nothing else.
fn is_null(schema: &OwnedJson) -> bool {
    let is_listed = listed_values(schema).is_none_or(|values| values.contains(&Json::Null));
    schema.at("type").is("null") && is_listed && !["allOf", "not", "if"].iter().any(|keyword| schema.has(keyword))
}

/// The choices without repeats, and with each union among them replaced by its branches.
fn flattened(choices: Vec<OwnedJson>) -> Vec<OwnedJson> {
    let mut flat = Vec::new();
    for mut choice in choices {
        match choice.remove("anyOf") {
            Some(branches) => flat.extend(branches.into_items()),
            None => flat.push(choice),
        }
    }
    let mut seen = HashSet::new();
    flat.retain(|choice| seen.insert(choice.to_text()));
    flat
}

/// Lets a plain, typed schema take null; false for any other schema.
fn add_null_type(schema: &mut OwnedJson) -> bool {
    if !schema.has("type") || ["allOf", "not", "if", "const"].iter().any(|keyword| schema.has(keyword)) {
        return false;
    }
    if !has_type(schema, "null") {
        let mut types = schema.at("type").one_or_many().to_vec();
        types.push("null".into());
        schema.set("type", types);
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
    let values = listed_values(schema)?;
    let is_simple = |key: &str| is_annotation(key) || ["type", "const", "enum"].contains(&key);
    let is_string = !schema.has("type") || has_type(schema, "string");
    let all_strings = values.iter().all(|value| value.as_str().is_some());
    let says_no_more = schema.entries().iter().all(|(key, _)| is_simple(key));
    if is_string && all_strings && says_no_more { Some(values) } else { None }
}

/// Makes one `enum` of the unit variants, which schemars splits as soon as one has a doc comment.
fn join_string_values(choices: &mut Vec<OwnedJson>) {
    let Some(first) = choices.iter().position(|choice| string_values(choice).is_some()) else { return };
    let mut values = Vec::new();
    let mut docs = Vec::new();
    let mut seen = HashSet::new();
    for choice in choices.iter() {
        let Some(own) = string_values(choice) else { continue };
        for value in own {
            if seen.insert(value.to_text()) {
                values.push(value.clone());
            }
        }
        if let Some(description) = choice.at("description").as_str() {
            let names: Vec<_> = own.iter().filter_map(Json::as_str).collect();
            docs.push(format!("- {}: {}", names.join(", "), description.replace('\n', " ")));
        }
        if let Some(earlier_docs) = choice.at(VALUE_DOCS).as_str() {
            docs.push(earlier_docs.to_owned());
        }
    }
    choices.retain(|choice| string_values(choice).is_none());
    let mut joined = object! {"type": "string", "enum": values};
    if !docs.is_empty() {
        joined.set(VALUE_DOCS, docs.join("\n"));
    }
    sort_keywords(&mut joined);
    choices.insert(first, joined);
}
