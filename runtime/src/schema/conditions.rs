//! The keys that a schema speaks of only under a condition.

use crate::json::{Json, OwnedJson, object};

/// Names as properties the keys that only a condition speaks of, which a closed object would otherwise refuse.
pub(super) fn declare_conditional_keys(schema: &mut OwnedJson) {
    if !schema.has("properties") || schema.has("additionalProperties") {
        return;
    }
    let mut names = Vec::new();
    conditional_keys(schema, &mut names);
    let Some(properties) = schema.get_mut("properties") else { return };
    for name in names {
        if !properties.has(&name) {
            properties.set(name, object! {});
        }
    }
}

fn conditional_keys(schema: &OwnedJson, names: &mut Vec<String>) {
    for (keyword, value) in schema.entries() {
        match keyword.as_ref() {
            "if" | "then" | "else" => all_keys(value, names),
            "allOf" => value.items().iter().for_each(|part| conditional_keys(part, names)),
            "dependentSchemas" | "dependentRequired" | "dependencies" => {
                for (name, dependent) in value.entries() {
                    names.push(name.to_string());
                    names.extend(dependent.items().iter().filter_map(Json::as_str).map(str::to_owned));
                    all_keys(dependent, names);
                }
            }
            _ => {}
        }
    }
}

fn all_keys(schema: &OwnedJson, names: &mut Vec<String>) {
    names.extend(schema.at("properties").entries().iter().map(|(name, _)| name.to_string()));
    names.extend(schema.at("required").items().iter().filter_map(Json::as_str).map(str::to_owned));
    for branch in schema.at("anyOf").items() {
        all_keys(branch, names);
    }
    conditional_keys(schema, names);
}
