//! Small readings of a schema's keywords.

use std::collections::HashSet;

use crate::budget;
use crate::json::{Json, Num, OwnedJson, object};

/// The property that holds the arguments when a provider allows no union at the root.
pub(crate) const ROOT_WRAPPER: &str = "arguments";

/// Where a collapsed enum keeps its variants' docs, so that a field's own description does not replace them.
pub(super) const VALUE_DOCS: &str = "x-value-docs";

/// The property that `on_duplicate = confirm` adds.
pub(crate) const CONFIRM_KEY: &str = "confirm_duplicate";

pub(crate) const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

/// Keywords that only full validation enforces. Those of one group have their meaning together.
pub(crate) const FULL_ONLY: [&[&str]; 8] = [
    &["not"],
    &["if", "then", "else"],
    &["contains", "minContains", "maxContains"],
    &["propertyNames"],
    &["dependentRequired"],
    &["dependentSchemas"],
    &["dependencies"],
    &["unevaluatedItems"],
];

const ANNOTATIONS: [&str; 7] =
    ["description", "default", "examples", "deprecated", "readOnly", "writeOnly", VALUE_DOCS];

pub(super) fn is_annotation(key: &str) -> bool {
    ANNOTATIONS.contains(&key)
}

/// Whether the schema allows every value.
pub(crate) fn is_any(schema: &Json<'_>) -> bool {
    schema.entries().iter().all(|(key, _)| is_annotation(key))
}

/// The schema that allows no value.
pub(super) fn never() -> OwnedJson {
    object! {"not": object! {}}
}

pub(crate) fn is_never(schema: &Json<'_>) -> bool {
    schema.get("not").is_some_and(is_any)
}

pub(crate) fn branches<'s, 'a>(schema: &'s Json<'a>) -> &'s [Json<'a>] {
    schema.at("anyOf").items()
}

/// A union's branches, or else the schema alone.
pub(crate) fn alternatives<'s, 'a>(schema: &'s Json<'a>) -> &'s [Json<'a>] {
    if schema.has("anyOf") { branches(schema) } else { std::slice::from_ref(schema) }
}

pub(crate) fn has_type(schema: &Json<'_>, name: &str) -> bool {
    schema.at("type").one_or_many().iter().any(|kind| kind.is(name))
}

/// Whether `type` lets such a value through: it does if it is absent, and every integer is a number.
pub(crate) fn allows_type(schema: &Json<'_>, name: &str) -> bool {
    !schema.has("type") || has_type(schema, name) || (name == "integer" && has_type(schema, "number"))
}

pub(crate) fn allows_type_of(schema: &Json<'_>, value: &Json<'_>) -> bool {
    let name = match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) if matches!(value.as_num(), Some(Num::Int(_))) => "integer",
        Json::Number(_) => "number",
        Json::String(_) | Json::Raw(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    };
    allows_type(schema, name)
}

pub(super) fn has_empty_properties(schema: &Json<'_>) -> bool {
    schema.get("properties").is_some_and(|properties| properties.entries().is_empty())
}

/// Adds each name that the schema's `properties` lack, as a property that takes any value.
pub(super) fn declare_keys(schema: &mut OwnedJson, names: Vec<String>) {
    let Some(properties) = schema.get_mut("properties") else { return };
    for name in names {
        if budget::is_spent() {
            return;
        }
        if !properties.has(&name) {
            properties.set(name, object! {});
        }
    }
}

pub(crate) fn is_required(schema: &Json<'_>, name: &str) -> bool {
    let required = schema.at("required").items();
    budget::charge(required.len() / 8);
    required.iter().any(|key| key.is(name))
}

/// The name of the definition that a schema in normal form refers to.
pub(crate) fn reference<'s>(schema: &'s Json<'_>) -> Option<&'s str> {
    schema.get("$ref")?.as_str()?.strip_prefix("#/$defs/")
}

pub(super) fn append_description(schema: &mut OwnedJson, separator: &str, text: &str) {
    let joined = match schema.text("description") {
        "" => text.to_owned(),
        known => format!("{known}{separator}{text}"),
    };
    schema.set("description", joined);
}

/// Puts the keywords in the order in which a person would write them.
pub(super) fn sort_keywords(schema: &mut Json<'_>) {
    const FIRST: [&str; 9] =
        ["$ref", "type", "description", "enum", "const", "properties", "required", "minimum", "minLength"];
    let rank = |key: &str| match key {
        "$defs" => usize::MAX,
        _ => FIRST.iter().position(|known| *known == key).unwrap_or(FIRST.len()),
    };
    schema.entries_mut().sort_by_key(|(key, _)| rank(key));
}

/// The schemas directly inside the value of `keyword`.
pub(super) fn subschemas<'s, 'a>(keyword: &str, value: &'s mut Json<'a>) -> Vec<&'s mut Json<'a>> {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
            value.entries_mut().iter_mut().map(|(_, schema)| schema).collect()
        }
        "anyOf" | "oneOf" | "allOf" | "prefixItems" => value.items_mut().iter_mut().collect(),
        "additionalProperties" | "additionalItems" | "unevaluatedProperties" | "unevaluatedItems"
            if !value.is_object() =>
        {
            Vec::new()
        }
        "items" if matches!(value, Json::Array(_)) => value.items_mut().iter_mut().collect(),
        "items"
        | "additionalProperties"
        | "additionalItems"
        | "unevaluatedProperties"
        | "unevaluatedItems"
        | "not"
        | "if"
        | "then"
        | "else"
        | "contains"
        | "propertyNames" => vec![value],
        _ => Vec::new(),
    }
}

/// Visits the schema and every schema inside it, parents first.
pub(super) fn visit(schema: &mut OwnedJson, action: &mut dyn FnMut(&mut OwnedJson)) {
    action(schema);
    for (keyword, value) in schema.entries_mut() {
        for inner in subschemas(keyword, value) {
            visit(inner, action);
        }
    }
}

/// Orders the properties as `names` does; the rest follow in their present order.
pub(super) fn order_properties(schema: &mut OwnedJson, names: &[&str]) {
    let ranks: std::collections::HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
    if let Some(properties) = schema.get_mut("properties") {
        properties.entries_mut().sort_by_key(|(name, _)| ranks.get(name.as_ref()).copied().unwrap_or(usize::MAX));
    }
}

/// `Value` sorts keys, but the `required` list still shows the order in which they were declared.
pub(super) fn order_by_required(schema: &mut OwnedJson) {
    let required = schema.at("required").clone();
    order_properties(schema, &required.items().iter().filter_map(Json::as_str).collect::<Vec<_>>());
}

/// Sets each of `annotations` on the schema, over any that it has.
pub(super) fn annotate(schema: &mut OwnedJson, annotations: OwnedJson) {
    for (key, value) in annotations.into_entries() {
        schema.set(key, value);
    }
    sort_keywords(schema);
}

pub(super) fn take_annotations(schema: &mut OwnedJson) -> OwnedJson {
    let (annotations, rest) = schema.take().into_entries().into_iter().partition(|(key, _)| is_annotation(key));
    *schema = Json::Object(rest);
    Json::Object(annotations)
}

/// The constant properties as JSON text, such as `"kind":"circle",`. They lead a probe into the right enum variant.
pub(crate) fn tag_entries(schema: &OwnedJson) -> String {
    let mut text = String::new();
    for (name, property) in schema.at("properties").entries() {
        if let Some(tag) = property.get("const") {
            text += &format!("{}:{},", Json::from(name.as_ref()).to_text(), tag.to_text());
        }
    }
    text
}

/// The only values that a schema allows, if it lists them.
pub(crate) fn listed_values(schema: &OwnedJson) -> Option<&[OwnedJson]> {
    let listed = schema.get("enum").map(Json::items);
    budget::charge(listed.map_or(0, <[_]>::len));
    let Some(only) = schema.get("const") else { return listed };
    let is_allowed = listed.is_none_or(|values| {
        let wanted = only.canonical();
        values.iter().any(|value| value.canonical() == wanted)
    });
    Some(if is_allowed { std::slice::from_ref(only) } else { &[] })
}

/// The schemas, none of them a union or a reference, that a schema of the document `root` is a choice between.
pub(crate) fn choices<'s>(schema: &'s OwnedJson, root: &'s OwnedJson) -> Vec<&'s OwnedJson> {
    let mut plain = Vec::new();
    let mut followed = HashSet::new();
    let mut pending = vec![schema];
    while let Some(schema) = pending.pop()
        && budget::affords(budget::VALUE)
    {
        if let Some(name) = reference(schema) {
            if followed.insert(name) {
                pending.extend(root.at("$defs").get(name));
            }
        } else if schema.has("anyOf") {
            pending.extend(branches(schema).iter().rev());
        } else {
            plain.push(schema);
        }
    }
    plain
}

pub(crate) fn takes_null(schema: &OwnedJson, root: &OwnedJson) -> bool {
    choices(schema, root).into_iter().any(|choice| {
        let is_listed = listed_values(choice).is_none_or(|values| values.contains(&Json::Null));
        allows_type(choice, "null") && !is_never(choice) && is_listed
    })
}
