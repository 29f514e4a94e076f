//! Gemini's `parametersJsonSchema`.

use std::collections::HashSet;

use super::{Declaration, DialectRules, PLAIN};
use crate::json::{Json, OwnedJson, object};
use crate::schema::Note;
use crate::schema::keywords::{append_description, branches, reference, visit};
use crate::schema::union::union;

/// Requests have failed once their `maxItems` summed to about 960.
const MAX_ITEMS_BUDGET: u64 = 900;

pub(super) const RULES: DialectRules = DialectRules { keeps, adapt, finish, ..PLAIN };

fn keeps(keyword: &str, _: &OwnedJson) -> bool {
    ["format", "prefixItems", "minItems", "maxItems", "minimum", "maximum"].contains(&keyword)
}

fn adapt(schema: &mut OwnedJson) {
    if let Some(value) = schema.remove("const") {
        schema.set("enum", vec![value]);
    }
    if let Some(patterns) = schema.remove("patternProperties") {
        let (keys, mut values): (Vec<_>, Vec<_>) = patterns.into_entries().into_iter().unzip();
        if let Some(extra) = schema.remove("additionalProperties")
            && extra.is_object()
        {
            values.push(extra);
        }
        schema.set("additionalProperties", union(values));
        schema.set("keysMatch", keys.join(" or "));
    }
}

fn finish(schema: &mut OwnedJson, notes: &mut Vec<Note>) {
    let mut note = |message: &str| notes.push(Note { path: String::new(), message: message.into(), refused: false });
    let mut budget = MAX_ITEMS_BUDGET;
    visit(schema, &mut |schema| {
        let Some(most) = schema.at("maxItems").as_u64() else { return };
        if most <= budget {
            budget -= most;
        } else {
            schema.remove("maxItems");
            append_description(schema, " ", &format!("(maxItems: {most})"));
            note("a large `maxItems` is only stated in the description");
        }
    });
    let Some(definitions) = schema.get_mut("$defs") else { return };
    let mut referring = HashSet::new();
    for (name, definition) in definitions.entries() {
        if definition.to_text().contains("\"$ref\"") {
            referring.insert(name.to_string());
        }
    }
    for (_, definition) in definitions.entries_mut() {
        visit(definition, &mut |schema| {
            if loosen_cycle(schema, &referring) {
                note("a recursive property is only described as required");
            }
        });
    }
}

/// A cycle must pass through a property that is not required or a list that may be empty.
///
/// `referring` names the definitions that hold a reference, and so may be part of one.
fn loosen_cycle(schema: &mut OwnedJson, referring: &HashSet<String>) -> bool {
    let required = schema.at("required").items().to_vec();
    let closes_cycle = |name: &Json<'_>| {
        let property = schema.at("properties").at(name.as_str().unwrap_or_default());
        direct_references(property).into_iter().any(|target| referring.contains(target))
    };
    let (loosened, kept): (Vec<_>, Vec<_>) = required.into_iter().partition(closes_cycle);
    if loosened.is_empty() {
        return false;
    }
    let names: Vec<_> = loosened.iter().filter_map(Json::as_str).collect();
    append_description(schema, " ", &format!("(required: {})", names.join(", ")));
    schema.remove("required");
    schema.set_filled("required", kept);
    true
}

/// The definitions that a value of this schema can be, or must hold as list items.
fn direct_references(schema: &OwnedJson) -> Vec<&str> {
    let mut names: Vec<_> = branches(schema).iter().flat_map(direct_references).collect();
    let needs_an_item = schema.at("minItems").as_u64().is_some_and(|least| least > 0);
    if needs_an_item && let Some(items) = schema.get("items") {
        names.extend(direct_references(items));
    }
    if let Some(name) = reference(schema) {
        names.push(name);
    }
    names
}

pub(super) fn declare<'a>(tool: &Declaration<'a>) -> Json<'a> {
    tool.with_basics(object! {}, "parametersJsonSchema")
}
