//! Anthropic Messages.

use std::collections::{HashMap, HashSet};

use super::{Declaration, DialectRules, PLAIN, StrictRules, is_common_format, is_simple_pattern};
use crate::budget;
use crate::json::{Json, OwnedJson, object, quoted};
use crate::name::{is_name_character, portable};
use crate::schema::Note;
use crate::schema::cost::within_budget;
use crate::schema::keywords::{append_description, is_required, visit};
use crate::schema::pointer::collect_references;

pub(super) const RULES: DialectRules = DialectRules { finish: rename_refused_properties, ..PLAIN };

pub(super) const STRICT_RULES: DialectRules = DialectRules {
    keeps,
    adapt: split_typed_enum,
    strict: Some(StrictRules { all_required: false, bare_references: false, obstacle }),
    ..RULES
};

fn keeps(keyword: &str, value: &OwnedJson) -> bool {
    match keyword {
        "const" | "default" => true,
        "minItems" => matches!(value.as_u64(), Some(0 | 1)),
        "pattern" => is_simple_pattern(value),
        "format" => is_common_format(value) || value.is("uri"),
        _ => false,
    }
}

/// The provider refuses an `enum` beside a list of types, which is how an optional unit enum is spelt.
fn split_typed_enum(schema: &mut OwnedJson) {
    if schema.at("type").items().len() < 2 || !schema.has("enum") {
        return;
    }
    let kinds = schema.remove("type").unwrap_or_default().into_items();
    let values = schema.remove("enum").unwrap_or_default().into_items();
    let mut branches = Vec::new();
    for kind in kinds {
        let own_values: Vec<_> = values.iter().filter(|value| is_of_type(value, &kind)).cloned().collect();
        match own_values[..] {
            [] => {}
            [Json::Null] => branches.push(object! {"type": kind}),
            _ => branches.push(object! {"type": kind, "enum": own_values}),
        }
    }
    if branches.len() > 1 {
        schema.set("anyOf", branches);
    } else if let Some(only) = branches.pop() {
        for (keyword, value) in only.into_entries() {
            schema.set(keyword, value);
        }
    }
}

fn is_of_type(value: &OwnedJson, kind: &OwnedJson) -> bool {
    match value {
        Json::Null => kind.is("null"),
        Json::Bool(_) => kind.is("boolean"),
        Json::String(_) => kind.is("string"),
        _ => kind.is("number") || kind.is("integer"),
    }
}

/// The name under which an argument is declared, if the provider refuses its own.
pub(crate) fn stand_in_name(name: &str) -> Option<String> {
    let is_allowed = |c: char| is_name_character(c) || c == '.';
    if !name.is_empty() && name.len() <= 64 && name.chars().all(is_allowed) {
        return None;
    }
    Some(portable(name, 64).into_owned())
}

/// Pairs of a stand-in and the name of the root's property that it stands for.
pub(crate) fn stand_in_names(schema: &OwnedJson) -> Vec<(String, String)> {
    let properties = schema.at("properties").entries();
    let mut taken: HashSet<_> = properties.iter().map(|(name, _)| name.to_string()).collect();
    let mut pairs = Vec::new();
    for (name, _) in properties {
        if let Some(stand_in) = stand_in_name(name)
            && taken.insert(stand_in.clone())
        {
            pairs.push((stand_in, name.to_string()));
        }
    }
    pairs
}

fn rename_refused_properties(schema: &mut OwnedJson, notes: &mut Vec<Note>) {
    let stand_ins: HashMap<_, _> = stand_in_names(schema).into_iter().map(|(stand_in, own)| (own, stand_in)).collect();
    if let Some(required) = schema.get_mut("required") {
        for name in required.items_mut() {
            if let Some(stand_in) = stand_ins.get(name.as_str().unwrap_or_default()) {
                *name = stand_in.clone().into();
            }
        }
    }
    let Some(properties) = schema.get_mut("properties") else { return };
    for (name, property) in properties.entries_mut() {
        let path = name.to_string();
        if let Some(stand_in) = stand_ins.get(&path) {
            let message = format!("declared as `{stand_in}`, since the provider refuses this name");
            // Refusals name the argument by its own name.
            append_description(property, " ", &format!("(stands for {})", quoted(&path)));
            notes.push(Note { path, message, refused: false });
            *name = stand_in.clone().into();
        } else if stand_in_name(name).is_some() {
            let message = "the provider refuses this name, and another property has the one for its place".into();
            notes.push(Note { path, message, refused: true });
        }
    }
}

fn obstacle(schema: &OwnedJson) -> Option<String> {
    let definitions = schema.at("$defs");
    let is_recursive = |name: &str, body| reachable_definitions(body, definitions).contains(name);
    match within_budget(schema, || Ok(definitions.entries().iter().find(|(name, body)| is_recursive(name, body)))) {
        Ok(Some((name, _))) => Some(format!("the recursive type {name}")),
        Ok(None) => None,
        Err(_) => Some("too many definitions to search for a recursive one".into()),
    }
}

fn reachable_definitions(schema: &OwnedJson, definitions: &OwnedJson) -> HashSet<String> {
    let mut seen = HashSet::new();
    let mut pending = Vec::new();
    collect_references(schema, &mut pending);
    while let Some(name) = pending.pop()
        && !budget::is_spent()
    {
        if seen.insert(name.clone()) {
            collect_references(definitions.at(&name), &mut pending);
        }
    }
    seen
}

/// What strict tools use of the budget that they share in one request.
#[derive(Clone, Copy, Default)]
pub(crate) struct StrictCost {
    tools: usize,
    optional: usize,
    unions: usize,
}

impl StrictCost {
    /// Adds a lowered schema, unless that would pass the budget.
    pub(crate) fn admit(&mut self, schema: &OwnedJson) -> bool {
        let mut total = Self { tools: self.tools + 1, ..*self };
        visit(&mut schema.clone(), &mut |schema| {
            let properties = schema.at("properties").entries();
            total.optional += properties.iter().filter(|(name, _)| !is_required(schema, name)).count();
            if schema.has("anyOf") || schema.at("type").items().len() > 1 {
                total.unions += 1;
            }
        });
        let fits = total.tools <= 20 && total.optional <= 24 && total.unions <= 16;
        if fits {
            *self = total;
        }
        fits
    }
}

pub(super) fn declare<'a>(tool: &Declaration<'a>) -> Json<'a> {
    let mut json = tool.with_basics(object! {}, "input_schema");
    if tool.strict {
        json.set("strict", true);
    }
    json
}
