//! Anthropic Messages.

use std::collections::HashSet;

use super::{Declaration, PLAIN, Rules, Strict, is_common_format, is_simple_pattern};
use crate::json::{Json, OwnedJson, object};
use crate::schema::Note;
use crate::schema::keywords::{is_required, visit};
use crate::schema::normal::collect_references;

pub(super) const RULES: Rules = Rules { finish: check_names, ..PLAIN };

pub(super) const STRICT_RULES: Rules = Rules {
    keeps,
    adapt: split_typed_enum,
    strict: Some(Strict { all_required: false, bare_references: false, obstacle }),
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
    let [kinds, values] = ["type", "enum"].map(|keyword| schema.remove(keyword).unwrap_or_default().into_items());
    let branch = |kind: OwnedJson| {
        let fits = |value: &&OwnedJson| match value {
            Json::Null => kind.is("null"),
            Json::Bool(_) => kind.is("boolean"),
            Json::String(_) => kind.is("string"),
            _ => kind.is("number") || kind.is("integer"),
        };
        let own: Vec<_> = values.iter().filter(fits).cloned().collect();
        match own[..] {
            [] => None,
            [Json::Null] => Some(object! {"type": kind}),
            _ => Some(object! {"type": kind, "enum": own}),
        }
    };
    match &mut kinds.into_iter().filter_map(branch).collect::<Vec<_>>()[..] {
        [] => {}
        [only] => only.take().into_entries().into_iter().for_each(|(keyword, value)| schema.set(keyword, value)),
        branches => schema.set("anyOf", branches.to_vec()),
    }
}

fn check_names(schema: &mut OwnedJson, notes: &mut Vec<Note>) {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    for (name, _) in schema.at("properties").entries() {
        if name.is_empty() || name.len() > 64 || !name.chars().all(is_allowed) {
            let message = "a property name must be 1 to 64 of A-Z, a-z, 0-9, `_`, `.` and `-`".into();
            notes.push(Note { path: name.to_string(), message, refused: true });
        }
    }
}

fn obstacle(schema: &OwnedJson) -> Option<String> {
    let definitions = schema.at("$defs");
    let is_recursive = |(start, body): &(std::borrow::Cow<'_, str>, OwnedJson)| {
        let (mut pending, mut seen) = (Vec::new(), HashSet::new());
        collect_references(body, &mut pending);
        while let Some(name) = pending.pop() {
            if seen.insert(name.clone()) {
                collect_references(definitions.at(&name), &mut pending);
            }
        }
        seen.contains(start.as_ref())
    };
    definitions.entries().iter().find(|entry| is_recursive(entry)).map(|(name, _)| format!("the recursive type {name}"))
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
            total.unions += usize::from(schema.has("anyOf") || schema.at("type").items().len() > 1);
        });
        let fits = total.tools <= 20 && total.optional <= 24 && total.unions <= 16;
        if fits {
            *self = total;
        }
        fits
    }
}

pub(super) fn declare<'a>(tool: &Declaration<'a>) -> Json<'a> {
    let mut json = tool.basics(object! {}, "input_schema");
    json.set_some("strict", tool.strict.then_some(true));
    json
}
