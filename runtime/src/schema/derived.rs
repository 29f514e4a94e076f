//! Schemas from Rust types: schemars' output, with declaration order and plain descriptions restored.

use std::collections::HashSet;

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;

use super::defaults::{has_default, keep_agreed_defaults};
use super::docs::Docs;
use super::keywords::{is_any, is_required, order_by_required, order_properties, reference, tag_entries, visit};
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
        self.drop_changing_defaults(&mut schema, of);
        self.order(&mut schema, "", probe);
        schema
    }

    /// schemars shows one value of `#[serde(default = "Uuid::new_v4")]` as if every call got it.
    fn drop_changing_defaults(&mut self, schema: &mut OwnedJson, of: fn(&mut SchemaGenerator) -> schemars::Schema) {
        if !has_default(schema) && !has_default(&self.definitions) {
            return;
        }
        let mut generator = self.generator.settings().clone().into_generator();
        keep_agreed_defaults(schema, &mut Json::from_value(of(&mut generator).as_value()));
        for (name, again) in generator.definitions() {
            if let Some(definition) = self.definitions.get_mut(name)
                && !self.ordered.contains(name)
            {
                keep_agreed_defaults(definition, &mut Json::from_value(again));
            }
        }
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

/// The names of the fields, anywhere in a type, that it may leave out when it is serialised.
pub(crate) fn skippable_fields(of: fn(&mut SchemaGenerator) -> schemars::Schema) -> HashSet<String> {
    let mut deriver = Deriver::for_output();
    let root = deriver.derive(of, &|_| None);
    let mut names = HashSet::new();
    visit(&mut deriver.finish(root), &mut |schema| {
        let all = schema.at("properties").entries().iter().map(|(name, _)| name);
        names.extend(all.filter(|name| !is_required(schema, name)).map(|name| name.to_string()));
    });
    names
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
