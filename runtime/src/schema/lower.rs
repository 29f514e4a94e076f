//! The walk that lowers a canonical schema under one dialect's rules.

use super::dialect::{Rules, Strict};
use super::keywords::{
    ROOT_WRAPPER, VALUE_DOCS, append_description, branches, has_type, is_annotation, is_any, is_never, is_required,
    sort_keywords, subschemas,
};
use super::union::union;
use super::{Dialect, Note, Schema};
use crate::json::{Json, OwnedJson, object};

pub(crate) struct Lowered {
    pub(crate) schema: Schema,
    pub(crate) strict: bool,
    pub(crate) notes: Vec<Note>,
}

/// `open` says that the tool takes keys which its schema does not name.
pub(crate) fn lower(canonical: &OwnedJson, dialect: Dialect, open: bool) -> Lowered {
    let rules = dialect.rules();
    let mut walk = Walk { rules, open: open && rules.strict.is_none(), notes: Vec::new(), obstacle: None };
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
                walk.describe(&mut schema, "", &[(keyword.into(), value)]);
            }
        }
    }
    walk.node(&mut schema, "");
    schema.set("type", "object");
    if !schema.has("properties") {
        schema.set("properties", object! {});
    }
    sort_keywords(&mut schema);
    (rules.finish)(&mut schema, &mut walk.notes);
    let whole = || rules.strict.as_ref().and_then(|strict| (strict.obstacle)(&schema)).map(|why| (String::new(), why));
    let Some((path, why)) = walk.obstacle.take().or_else(whole) else {
        return Lowered { schema: Schema(schema), strict: rules.strict.is_some(), notes: walk.notes };
    };
    let mut lowered = lower(canonical, dialect.non_strict(), open);
    lowered.notes.push(Note { path, message: format!("sent non-strict, because of {why}"), refused: false });
    lowered
}

/// An output schema for MCP, where any root and any unnamed key is allowed.
pub(crate) fn lower_output(schema: &OwnedJson) -> OwnedJson {
    let mut schema = super::normalise(schema).map_or_else(|_| object! {}, |normal| normal.schema);
    Walk { rules: Dialect::Mcp.rules(), open: true, notes: Vec::new(), obstacle: None }.node(&mut schema, "");
    schema
}

struct Walk {
    rules: &'static Rules,
    open: bool,
    notes: Vec<Note>,
    /// The first reason why the schema cannot be strict, with its path.
    obstacle: Option<(String, String)>,
}

impl Walk {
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
        let is_kept = |key: &str, value: &OwnedJson| STRUCTURE.contains(&key) || (self.rules.keeps)(key, value);
        let (kept, lost): (Vec<_>, Vec<_>) = schema.take().into_entries().into_iter().partition(|(k, v)| is_kept(k, v));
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
        let join = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        for (keyword, value) in schema.entries_mut() {
            match keyword.as_ref() {
                "properties" | "$defs" => {
                    value.entries_mut().iter_mut().for_each(|(name, inner)| self.node(inner, &join(name)));
                }
                "items" => self.node(value, &format!("{path}[]")),
                "anyOf" | "prefixItems" | "additionalProperties" | "patternProperties" => {
                    subschemas(keyword, value).into_iter().for_each(|inner| self.node(inner, path));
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
        let values = schema.get("enum").map(Json::items).or_else(|| schema.get("const").map(std::slice::from_ref));
        if !schema.has("type") && values.is_some_and(|values| values.iter().all(|value| value.as_str().is_some())) {
            schema.set("type", "string");
        }
    }

    fn array(&self, schema: &mut OwnedJson) {
        if has_type(schema, "array") && !schema.has("items") {
            let tuple = schema.at("prefixItems").items();
            let is_closed = !tuple.is_empty() && schema.at("maxItems").as_u64() == Some(tuple.len() as u64);
            let items = if is_closed {
                union(tuple.to_vec())
            } else {
                object! {}
            };
            // A tuple of one type is just an array of fixed length.
            if is_closed && tuple.iter().all(|item| *item == items) {
                schema.remove("prefixItems");
            }
            schema.set("items", items);
        }
    }

    fn object(&self, schema: &mut OwnedJson) {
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

    fn make_strict(&mut self, schema: &mut OwnedJson, path: &str, strict: &Strict) {
        let is_closed = schema.at("additionalProperties") == &Json::Bool(false) && !schema.has("patternProperties");
        let is_scalar = |value: &Json<'_>| !matches!(value, Json::Array(_) | Json::Object(_));
        let is_declared = |name: &Json<'_>| name.as_str().is_some_and(|name| schema.at("properties").has(name));
        let obstacle = if !["type", "anyOf", "$ref"].iter().any(|keyword| schema.has(keyword)) {
            Some("a free-form value")
        } else if has_type(schema, "object") && !(is_closed && schema.at("required").items().iter().all(is_declared)) {
            Some("a map")
        } else if schema.has("prefixItems") {
            Some("a tuple")
        } else if !schema.at("enum").items().iter().chain(schema.get("const")).all(is_scalar) {
            Some("a fixed list or object")
        } else {
            None
        };
        if let Some(why) = obstacle {
            self.obstacle.get_or_insert_with(|| (path.to_owned(), why.to_owned()));
        }
        if has_type(schema, "object") && !schema.has("properties") {
            schema.set("properties", object! {});
        }
        if strict.all_required && !schema.at("properties").entries().is_empty() {
            let mut properties = schema.at("properties").clone();
            for (_, property) in properties.entries_mut().iter_mut().filter(|(name, _)| !is_required(schema, name)) {
                *property = nullable(property.take());
            }
            let names: Json<'_> = properties.entries().iter().map(|(name, _)| name.clone().into()).collect();
            schema.set("properties", properties);
            schema.set("required", names);
        }
    }

    /// Says in the description what the dialect cannot carry.
    fn describe(&mut self, schema: &mut OwnedJson, path: &str, lost: &[(std::borrow::Cow<'static, str>, OwnedJson)]) {
        let lost: Vec<_> = lost.iter().filter(|(key, _)| !key.starts_with("x-")).collect();
        if lost.is_empty() {
            return;
        }
        let word = |value: &OwnedJson| value.as_str().map_or_else(|| value.to_text(), str::to_owned);
        let rules: Vec<_> = lost.iter().map(|(key, value)| format!("{key}: {}", word(value))).collect();
        append_description(schema, " ", &format!("({})", rules.join(", ")));
        let is_unsigned = |key: &str, value: &OwnedJson| key == "minimum" && value.as_u64() == Some(0);
        for (key, _) in lost.iter().filter(|(key, value)| !is_annotation(key) && !is_unsigned(key, value)) {
            let message = format!("`{key}` is only stated in the description");
            self.notes.push(Note { path: path.to_owned(), message, refused: false });
        }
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
