//! What a tool's types do that their schema does not show, learnt by decoding texts that are made for the purpose.

use std::collections::HashSet;

use super::input::Purpose;
use super::parameter::Parameter;
use super::plan::{EMPTY, Flattened};
use super::{Exit, Tool};
use crate::arguments::{DecodeError, Decoder, ENFORCE_FORMAT, FieldType, Format};
use crate::call::ToolCall;
use crate::json::{Json, OwnedJson};
use crate::schema::{Site, each_site, has_type, skippable_fields, takes_null};

/// A string that is of no format.
const NONSENSE: &str = "\"not ? valid\"";

pub(crate) struct Trials<'t> {
    pub(super) tool: &'t Tool,
    pub(super) flattened: &'t [Flattened],
}

impl Tool {
    /// None for a tool whose schema was not derived from its types.
    pub(crate) fn trials(&self) -> Option<Trials<'_>> {
        let plan = self.plan().ok()?;
        if plan.checker.typed { Some(Trials { tool: self, flattened: &plan.flattened }) } else { None }
    }

    /// The fields of the struct that the parameter at `position` expects after the text `lead`.
    pub(super) fn expected_fields(&self, position: usize, lead: &str) -> Option<&'static [&'static str]> {
        self.error_for(Decoder::probe_text(lead), Purpose::Probe(position))?.fields()
    }

    fn error_for(&self, text: String, purpose: Purpose<'_>) -> Option<DecodeError> {
        match self.peek(&probe_call(text), purpose) {
            Exit::Undecoded(undecoded) => Some(undecoded.error),
            _ => None,
        }
    }
}

pub(super) fn probe_call(text: String) -> ToolCall {
    ToolCall::identified("probe".into(), String::new(), text)
}

impl Trials<'_> {
    /// The paths of the optional properties whose null may mean something else than leaving them out.
    pub(super) fn distinct_nulls(&self, root: &OwnedJson, parameters: &[Parameter]) -> Vec<String> {
        let mut paths = Vec::new();
        let mut skippable = None;
        each_site(&mut root.clone(), &mut |site, schema| {
            let Some(name) = site.property() else { return };
            if !site.is_optional_property() || !takes_null(schema, root) {
                return;
            }
            let named = parameters.iter().find(|parameter| site.depth() == 1 && parameter.has_key(name));
            let is_distinct = if let Some(parameter) = named {
                parameter.has_distinct_null
            } else if !schema.at("default").is_null() {
                true
            } else if let Some(field) = self.field_type(site) {
                field != FieldType::Option
            } else {
                // Inside flatten or a tagged enum only its attributes show. A patch's field has one of these two.
                schema.has("default") || skippable.get_or_insert_with(|| all_skippable(parameters)).contains(name)
            };
            if is_distinct {
                paths.push(site.path());
            }
        });
        paths
    }

    /// Marks each email address and URL for the checker, unless its type checks it and so has the last word.
    pub(super) fn mark_formats(&self, root: &mut OwnedJson) {
        each_site(root, &mut |site, schema| {
            let Some(format) = Format::named(schema.text("format")) else { return };
            let example = Json::from(format.example()).to_text();
            if self.error_with(site, NONSENSE) == self.error_with(site, &example) {
                schema.set(ENFORCE_FORMAT, true);
            }
        });
    }

    /// Whether the type here takes any string, whatever its `format` says.
    pub(crate) fn takes_any_string(&self, site: &Site) -> bool {
        site.surrounding_text().is_some()
            && self.error_with(site, NONSENSE).is_none_or(|error| error.is_missing_field())
    }

    /// Whether the type here refuses the very kind of value that its schema asks for.
    pub(crate) fn refuses_its_kind(&self, site: &Site, schema: &OwnedJson) -> bool {
        const EXAMPLES: [(&str, &str); 6] = [
            ("string", "\"\""),
            ("number", "0.5"),
            ("integer", "1"),
            ("boolean", "false"),
            ("array", "[]"),
            ("object", "{}"),
        ];
        // An enum reads an object by its one key.
        if schema.has("const") || schema.at("additionalProperties") == &Json::Bool(false) {
            return false;
        }
        let Some((_, example)) = EXAMPLES.iter().find(|(name, _)| has_type(schema, name)) else { return false };
        self.error_with(site, example).is_some_and(|error| error.is_wrong_kind())
    }

    fn field_type(&self, site: &Site) -> Option<FieldType> {
        let (before, _) = site.surrounding_text()?;
        self.tool.error_for(Decoder::type_probe_text(&before), self.purpose(site))?.field_type()
    }

    /// What the types say to arguments that hold only `value`.
    fn error_with(&self, site: &Site, value: &str) -> Option<DecodeError> {
        let (before, after) = site.surrounding_text()?;
        self.tool.error_for(format!("{before}{value}{after}"), self.purpose(site))
    }

    /// Decodes only the parameter that the site belongs to, since the others would fail first.
    fn purpose(&self, site: &Site) -> Purpose<'static> {
        let key = site.root_key().unwrap_or_default();
        match self.flattened.iter().find(|flattened| !flattened.keys_of_others.iter().any(|other| other == key)) {
            Some(flattened) => Purpose::Probe(flattened.position),
            None => Purpose::Try(&EMPTY),
        }
    }
}

fn all_skippable(parameters: &[Parameter]) -> HashSet<String> {
    parameters.iter().filter_map(|parameter| parameter.schema).flat_map(skippable_fields).collect()
}
