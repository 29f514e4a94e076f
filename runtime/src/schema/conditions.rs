//! The keys that a schema speaks of only under a condition.

use super::keywords::{branches, declare_keys};
use crate::json::{Json, OwnedJson};

/// Names as properties the keys that only a condition speaks of, which a closed object would otherwise refuse.
pub(super) fn declare_conditional_keys(schema: &mut OwnedJson) {
    if !schema.has("properties") || schema.has("additionalProperties") {
        return;
    }
    let mut names = Vec::new();
    conditional_keys(schema, &mut names);
    declare_keys(schema, names);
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
    for branch in branches(schema) {
        all_keys(branch, names);
    }
    conditional_keys(schema, names);
}
