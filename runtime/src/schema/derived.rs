//! Schemas from Rust types: schemars' output, with declaration order and plain descriptions restored.

use std::collections::HashSet;

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;

use super::docs::Docs;
use super::keywords::{is_any, order_by_required, order_properties, reference, visit};
use crate::json::{Json, OwnedJson, object};

/// Given the start of a JSON text, names the fields of the struct that a type expects next, in declaration order.
pub(crate) type FieldProbe<'p> = &'p dyn Fn(&str) -> Option<&'static [&'static str]>;

/// Derives the schemas of several types, which share one set of definitions.
pub(crate) struct Deriver {
    generator: SchemaGenerator,
    definitions: OwnedJson,
    /// The definitions whose properties are in order already.
    ordered: HashSet<String>,
}

impl Deriver {
    pub(crate) fn for_input() -> Self {
        Self::new(SchemaSettings::draft2020_12())
    }

    pub(crate) fn for_output() -> Self {
        Self::new(SchemaSettings::draft2020_12().for_serialize())
    }

    fn new(settings: SchemaSettings) -> Self {
        Self { generator: settings.into_generator(), definitions: object! {}, ordered: HashSet::new() }
    }

    pub(crate) fn derive(
        &mut self,
        of: fn(&mut SchemaGenerator) -> schemars::Schema,
        probe: FieldProbe<'_>,
    ) -> OwnedJson {
        let mut schema = tidy(of(&mut self.generator).as_value());
        for (name, definition) in self.generator.definitions() {
            if !self.definitions.has(name) {
                self.definitions.set(name.clone(), tidy(definition));
            }
        }
        self.order(&mut schema, "", probe);
        schema
    }

    /// The document whose root is `schema`.
    pub(crate) fn finish(self, mut schema: OwnedJson) -> OwnedJson {
        schema.set("$defs", self.definitions);
        schema
    }

    /// `prefix` is JSON text that stops where a value of `schema` would start.
    fn order(&mut self, schema: &mut OwnedJson, prefix: &str, probe: FieldProbe<'_>) {
        if let Some(name) = reference(schema).map(str::to_owned)
            && self.ordered.insert(name.clone())
            && let Some(mut definition) = self.definitions.get_mut(&name).map(Json::take)
        {
            self.order(&mut definition, prefix, probe);
            self.definitions.set(name, definition);
        }
        if schema.at("type").is("object")
            && let Some(fields) = probe(prefix)
        {
            order_properties(schema, fields);
            if fields.is_empty() && !schema.has("properties") {
                // Otherwise a struct without fields would read as a free-form object.
                schema.set("properties", object! {});
            }
        }
        let tags = tag_entries(schema);
        for (keyword, value) in schema.entries_mut() {
            match keyword.as_ref() {
                "properties" => {
                    for (name, inner) in value.entries_mut() {
                        let key = Json::from(name.as_ref()).to_text();
                        self.order(inner, &format!("{prefix}{{{tags}{key}:"), probe);
                    }
                }
                "anyOf" | "oneOf" | "allOf" => {
                    for inner in value.items_mut() {
                        self.order(inner, prefix, probe);
                    }
                }
                "items" => self.order(value, &format!("{prefix}["), probe),
                "additionalProperties" => self.order(value, &format!("{prefix}{{\"key\":"), probe),
                _ => {}
            }
        }
    }
}

/// The constant properties as JSON text, such as `"kind":"circle",`. They lead a probe into the right enum variant.
fn tag_entries(schema: &OwnedJson) -> String {
    let mut text = String::new();
    for (name, property) in schema.at("properties").entries() {
        if let Some(tag) = property.get("const") {
            text += &format!("{}:{},", Json::from(name.as_ref()).to_text(), tag.to_text());
        }
    }
    text
}

fn tidy(value: &serde_json::Value) -> OwnedJson {
    let mut schema = Json::from_value(value);
    visit(&mut schema, &mut |schema| {
        order_by_required(schema);
        // schemars makes a title of a doc comment's first heading.
        let text = format!("{}\n\n{}", schema.text("title"), schema.text("description"));
        let description = Docs::parse(&[&text]).description;
        schema.remove("description");
        if !description.is_empty() {
            schema.set("description", description);
        }
        if schema.get("additionalProperties").is_some_and(|extra| extra.is_object() && is_any(extra)) {
            schema.set("additionalProperties", true);
        }
    });
    schema
}
