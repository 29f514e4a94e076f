//! What a schema says that its normal form does not.

use std::collections::HashSet;

use super::keywords::{TYPES, allows_type, alternatives, is_required, listed_values};
use crate::budget;
use crate::json::{Json, Num, OwnedJson};

pub(crate) struct Gap {
    pub(crate) path: String,
    pub(crate) kind: GapKind,
}

pub(crate) enum GapKind {
    /// A reference that leads outside the document or nowhere. It allows any value.
    Unresolved(String),
    /// The JSON text of something that is no JSON Schema. It is left out.
    Invalid(String),
    /// A `oneOf` that refuses more than the `anyOf` that it is read as.
    OverlappingOneOf,
    /// An `allOf` part that refuses or constrains the other parts' keys, which merging lets through.
    ClosedPart,
}

/// Whether JSON Schema, in any draft from the fourth, lets the keyword have this value.
pub(super) fn is_valid(keyword: &str, value: &OwnedJson) -> bool {
    let is_list = matches!(value, Json::Array(_));
    let is_boolean = matches!(value, Json::Bool(_));
    let is_number = value.as_num().is_some();
    let is_type = |name: &OwnedJson| TYPES.iter().any(|known| name.is(known));
    match keyword {
        "type" => !value.one_or_many().is_empty() && value.one_or_many().iter().all(is_type),
        "minimum" | "maximum" => is_number,
        "exclusiveMinimum" | "exclusiveMaximum" => is_number || is_boolean,
        "multipleOf" => value.as_num().is_some_and(|step| step > Num::Int(0)),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" | "minContains"
        | "maxContains" => value.as_u64().is_some(),
        "required" => is_list && value.items().iter().all(|name| name.as_str().is_some()),
        "enum" | "examples" | "prefixItems" => is_list,
        "allOf" | "anyOf" | "oneOf" => !value.items().is_empty(),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => is_boolean,
        "$ref" | "$dynamicRef" | "$recursiveRef" | "pattern" | "format" | "description" | "contentEncoding"
        | "contentMediaType" => value.as_str().is_some(),
        "properties" | "patternProperties" | "dependentSchemas" | "dependentRequired" | "dependencies" => {
            value.is_object()
        }
        "additionalProperties" | "additionalItems" | "unevaluatedProperties" | "unevaluatedItems" => {
            value.is_object() || is_boolean
        }
        _ => true,
    }
}

/// Whether some value may fit two of these schemas in normal form.
pub(super) fn may_overlap(choices: &[OwnedJson]) -> bool {
    /// Past this, comparing every pair would take too long.
    const MAX_COMPARED: usize = 300;
    if choices.len() > MAX_COMPARED {
        return true;
    }
    for (position, one) in choices.iter().enumerate() {
        if choices[position + 1..].iter().any(|other| !are_disjoint(one, other)) {
            return true;
        }
    }
    false
}

fn are_disjoint(one: &OwnedJson, other: &OwnedJson) -> bool {
    if !budget::affords(budget::VALUE + one.at("properties").entries().len()) {
        return false;
    }
    if let (Some(values), Some(other_values)) = (listed_values(one), listed_values(other)) {
        let values: HashSet<_> = values.iter().map(Json::canonical).collect();
        return !other_values.iter().any(|value| values.contains(&value.canonical()));
    }
    let shared: Vec<_> = TYPES.into_iter().filter(|name| allows_type(one, name) && allows_type(other, name)).collect();
    match shared[..] {
        [] => true,
        ["object"] => requires_what_is_refused(one, other) || requires_what_is_refused(other, one),
        _ => false,
    }
}

/// Whether `one` requires a key that `other` refuses, or takes only with other values.
fn requires_what_is_refused(one: &OwnedJson, other: &OwnedJson) -> bool {
    let is_closed = other.at("additionalProperties") == &Json::Bool(false) && !other.has("patternProperties");
    for (name, property) in one.at("properties").entries() {
        let is_refused = match other.at("properties").get(name) {
            Some(other_property) => listed_values(property).is_some() && are_disjoint(property, other_property),
            None => is_closed,
        };
        if is_refused && is_required(one, name) {
            return true;
        }
    }
    false
}

/// Whether the `additionalProperties` of one schema would apply to a property that only the other names.
pub(super) fn closes_out(one: &OwnedJson, other: &OwnedJson) -> bool {
    let lacks_some = |closed: &OwnedJson, other: &OwnedJson, keyword: &str| {
        other.at(keyword).entries().iter().any(|(name, _)| !closed.at(keyword).has(name))
    };
    for closed in alternatives(one) {
        let constrains_other_keys = closed.get("additionalProperties").is_some_and(|extra| *extra != Json::Bool(true));
        let names_more = |other: &OwnedJson| {
            !budget::affords(budget::VALUE)
                || lacks_some(closed, other, "properties")
                || lacks_some(closed, other, "patternProperties")
        };
        if constrains_other_keys && alternatives(other).iter().any(names_more) {
            return true;
        }
    }
    false
}
