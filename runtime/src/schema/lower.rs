//! The lowerer that lowers a canonical schema under one dialect's rules.

use std::borrow::Cow;

use super::dialect::{DialectRules, StrictRules};
use super::keywords::{
    ROOT_WRAPPER, VALUE_DOCS, append_description, branches, declare_keys, has_type, is_annotation, is_any, is_never,
    is_required, sort_keywords, subschemas,
};
use super::sites::join_path;
use super::union::union;
use super::{Dialect, Note, Schema};
use crate::json::{Json, OwnedJson, object};

/// A tuple's members are said again as its `items`, which doubles them. Only so many tuples around a value do that.
const MAX_REPEATED_TUPLES: usize = 3;
/// The most that those repeats may weigh in one schema.
const MAX_REPEATED_WEIGHT: usize = 1 << 20;

pub(crate) struct Lowered {
    pub(crate) schema: Schema,
    pub(crate) strict: bool,
    pub(crate) notes: Vec<Note>,
}

/// How a tool reads its arguments, where its schema does not show that.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'r> {
    /// Whether it takes keys that its schema does not name.
    pub(crate) open: bool,
    /// The path of a property whose null does not mean "left out".
    pub(crate) distinct_null: Option<&'r String>,
}

pub(crate) fn lower(canonical: &OwnedJson, dialect: Dialect, reading: Reading<'_>) -> Lowered {
    let rules = dialect.rules();
    let open = reading.open && rules.strict.is_none();
    let mut lowerer = Lowerer { rules, open, notes: Vec::new(), obstacle: None, repeated_weight: 0 };
    let mut schema = canonical.clone();
    if schema.has("anyOf") && !rules.root_union {
        let definitions = schema.remove("$defs");
        schema = object! {"type": "object", "properties": Json::Object(vec![(ROOT_WRAPPER.into(), schema)])};
        schema.set("required", vec![Json::from(ROOT_WRAPPER)]);
        schema.set_some("$defs", definitions);
    }
    if !rules.root_union {
        for keyword in ["allOf", "not", "enum", "const"] {
            if let Some(value) = schema.remove(keyword) {
                lowerer.describe(&mut schema, "", &[(keyword.into(), value)]);
            }
        }
    }
    lowerer.node(&mut schema, "");
    schema.set("type", "object");
    if !schema.has("properties") {
        schema.set("properties", object! {});
    }
    sort_keywords(&mut schema);
    (rules.finish)(&mut schema, &mut lowerer.notes);
    let mut obstacle = lowerer.obstacle;
    if obstacle.is_none()
        && let Some(strict) = &rules.strict
        && let Some(reason) = (strict.obstacle)(&schema)
    {
        obstacle = Some(Obstacle { path: String::new(), reason });
    }
    // Where every key is required, null is the only way to leave one out.
    if obstacle.is_none()
        && rules.strict.as_ref().is_some_and(|strict| strict.all_required)
        && let Some(path) = reading.distinct_null
    {
        obstacle = Some(Obstacle { path: path.clone(), reason: "a null that may differ from leaving it out".into() });
    }
    let Some(Obstacle { path, reason }) = obstacle else {
        return Lowered { schema: Schema(schema), strict: rules.strict.is_some(), notes: lowerer.notes };
    };
    let mut lowered = lower(canonical, dialect.non_strict(), reading);
    lowered.notes.push(Note { path, message: format!("sent non-strict, because of {reason}"), refused: false });
    lowered
}

/// An output schema for MCP, where any root and any unnamed key is allowed.
pub(crate) fn lower_output(schema: &OwnedJson) -> OwnedJson {
    let mut schema = match super::normalise(schema) {
        Ok(normal) => normal.schema,
        Err(_) => object! {},
    };
    let mut lowerer =
        Lowerer { rules: Dialect::Mcp.rules(), open: true, notes: Vec::new(), obstacle: None, repeated_weight: 0 };
    lowerer.node(&mut schema, "");
    schema
}

struct Lowerer {
    rules: &'static DialectRules,
    open: bool,
    notes: Vec<Note>,
    /// The first one that was met.
    obstacle: Option<Obstacle>,
    repeated_weight: usize,
}

/// Why a schema cannot be strict.
struct Obstacle {
    path: String,
    reason: String,
}

impl Lowerer {
    fn node(&mut self, schema: &mut OwnedJson, path: &str) {
        if let Some(docs) = schema.remove(VALUE_DOCS) {
            append_description(schema, "\n", docs.as_str().unwrap_or_default());
        }
        let is_free_form = is_any(schema);
        if is_free_form && !schema.has("description") {
            // Given a bare `{}`, grammar-based servers draw an object.
            schema.set("description", "Any JSON value.");
        }
        self.scalar(schema);
        self.array(schema);
        self.object(schema);
        if let Some(strict) = &self.rules.strict {
            self.make_strict(schema, path, strict);
        }
        (self.rules.adapt)(schema);
        let is_kept = |(key, value): &(Cow<'_, str>, OwnedJson)| {
            STRUCTURE.contains(&key.as_ref()) || (self.rules.keeps)(key, value)
        };
        let (kept, lost): (Vec<_>, Vec<_>) = schema.take().into_entries().into_iter().partition(is_kept);
        *schema = Json::Object(kept);
        self.describe(schema, path, &lost);
        self.children(schema, path);
        if self.rules.strict.as_ref().is_some_and(|strict| strict.bare_references) && schema.has("$ref") {
            // The definition still describes the type.
            *schema = object! {"$ref": schema.at("$ref").clone()};
        }
        sort_keywords(schema);
    }

    fn children(&mut self, schema: &mut OwnedJson, path: &str) {
        for (keyword, value) in schema.entries_mut() {
            match keyword.as_ref() {
                "properties" | "$defs" => {
                    for (name, inner) in value.entries_mut() {
                        self.node(inner, &join_path(path, name));
                    }
                }
                "items" => self.node(value, &format!("{path}[]")),
                "anyOf" | "prefixItems" | "additionalProperties" | "patternProperties" => {
                    for inner in subschemas(keyword, value) {
                        self.node(inner, path);
                    }
                }
                // These constrain a value that is described elsewhere: closing their objects would change them.
                _ => {}
            }
        }
    }

    fn scalar(&self, schema: &mut OwnedJson) {
        if !has_type(schema, "string") {
            schema.remove("format");
        }
        if schema.at("default").is_null() {
            schema.remove("default");
        }
        let lists_only_strings = match schema.get("enum") {
            Some(values) => values.items().iter().all(|value| value.as_str().is_some()),
            None => schema.at("const").as_str().is_some(),
        };
        if lists_only_strings && !schema.has("type") {
            schema.set("type", "string");
        }
    }

    fn array(&mut self, schema: &mut OwnedJson) {
        if has_type(schema, "array") && !schema.has("items") {
            let tuple = schema.at("prefixItems").items();
            let is_closed = !tuple.is_empty() && schema.at("maxItems").as_u64() == Some(tuple.len() as u64);
            let mut items = if is_closed {
                union(tuple.to_vec())
            } else {
                object! {}
            };
            if is_closed && tuple.iter().all(|item| *item == items) {
                // A tuple of one type is just an array of fixed length.
                schema.remove("prefixItems");
            } else if is_closed && !self.may_repeat(&mut items) {
                items = object! {};
            }
            schema.set("items", items);
        }
    }

    fn may_repeat(&mut self, members: &mut OwnedJson) -> bool {
        let weight = self.repeated_weight + members.weight();
        let may_repeat = weight <= MAX_REPEATED_WEIGHT && tuple_levels(members) < MAX_REPEATED_TUPLES;
        if may_repeat {
            self.repeated_weight = weight;
        }
        may_repeat
    }

    fn object(&self, schema: &mut OwnedJson) {
        declare_required_keys(schema);
        if let Some(Json::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|(_, property)| !is_never(property));
        }
        if schema.has("properties") && !schema.has("type") {
            schema.set("type", "object");
        }
        match schema.get("additionalProperties") {
            Some(Json::Bool(true)) => schema.set("additionalProperties", object! {}),
            None if schema.has("properties") && !self.open => schema.set("additionalProperties", false),
            _ => {}
        }
    }

    fn make_strict(&mut self, schema: &mut OwnedJson, path: &str, strict: &StrictRules) {
        if self.obstacle.is_none()
            && let Some(reason) = strict_obstacle(schema)
        {
            self.obstacle = Some(Obstacle { path: path.to_owned(), reason: reason.to_owned() });
        }
        if has_type(schema, "object") && !schema.has("properties") {
            schema.set("properties", object! {});
        }
        if strict.all_required && !schema.at("properties").entries().is_empty() {
            let mut properties = schema.get_mut("properties").map(Json::take).unwrap_or_default();
            for (name, property) in properties.entries_mut() {
                if !is_required(schema, name) {
                    *property = nullable(property.take());
                }
            }
            let names: Json<'_> = properties.entries().iter().map(|(name, _)| name.clone().into()).collect();
            schema.set("properties", properties);
            schema.set("required", names);
        }
    }

    /// Says in the description what the dialect cannot carry.
    fn describe(&mut self, schema: &mut OwnedJson, path: &str, lost: &[(Cow<'static, str>, OwnedJson)]) {
        let mut stated = Vec::new();
        for (key, value) in lost {
            if key.starts_with("x-") {
                continue;
            }
            stated.push(match value.as_str() {
                Some(text) => format!("{key}: {text}"),
                None => format!("{key}: {}", value.to_text()),
            });
            // Every unsigned integer has this bound, so a note on it would be noise.
            let is_unsigned = key == "minimum" && value.as_u64() == Some(0);
            if !is_annotation(key) && !is_unsigned {
                let message = format!("`{key}` is only stated in the description");
                self.notes.push(Note { path: path.to_owned(), message, refused: false });
            }
        }
        if !stated.is_empty() {
            append_description(schema, " ", &format!("({})", stated.join(", ")));
        }
    }
}

/// How many tuples lie inside each other in this schema.
fn tuple_levels(schema: &mut OwnedJson) -> usize {
    let mut deepest = 0;
    for (keyword, value) in schema.entries_mut() {
        for inner in subschemas(keyword, value) {
            deepest = deepest.max(tuple_levels(inner) + usize::from(keyword == "prefixItems"));
        }
    }
    deepest
}

/// A key that is required and not described would be refused by the object, once that is declared closed.
fn declare_required_keys(schema: &mut OwnedJson) {
    if schema.get("additionalProperties").is_some_and(|extra| *extra != Json::Bool(false)) {
        return;
    }
    let required = schema.at("required").items().iter().filter_map(Json::as_str).map(str::to_owned).collect();
    declare_keys(schema, required);
}

/// What this schema is, if no strict mode can express it. The schemas inside it are not looked at.
fn strict_obstacle(schema: &OwnedJson) -> Option<&'static str> {
    let is_closed = schema.at("additionalProperties") == &Json::Bool(false) && !schema.has("patternProperties");
    let is_scalar = |value: &Json<'_>| !matches!(value, Json::Array(_) | Json::Object(_));
    let is_declared = |name: &Json<'_>| name.as_str().is_some_and(|name| schema.at("properties").has(name));
    if !["type", "anyOf", "$ref"].iter().any(|keyword| schema.has(keyword)) {
        Some("a free-form value")
    } else if has_type(schema, "object") && !(is_closed && schema.at("required").items().iter().all(is_declared)) {
        Some("a map")
    } else if schema.has("prefixItems") {
        Some("a tuple")
    } else if !schema.at("enum").items().iter().chain(schema.get("const")).all(is_scalar) {
        Some("a fixed list or object")
    } else {
        None
    }
}

/// Keywords that every dialect carries.
const STRUCTURE: [&str; 10] = [
    "type",
    "description",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "anyOf",
    "$ref",
    "$defs",
];

fn nullable(mut schema: OwnedJson) -> OwnedJson {
    if let Some(value) = schema.remove("const") {
        schema.set("enum", vec![value]);
    }
    if branches(&schema).iter().any(|branch| has_type(branch, "null")) {
        return schema;
    }
    union(vec![schema, object! {"type": "null"}])
}
