//! What a tool's types do that their schema does not show, learnt by decoding texts that are made for the purpose.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::input::Purpose;
use super::parameter::Parameter;
use super::plan::{EMPTY, Flattened};
use super::{Exit, Tool};
use crate::arguments::{DecodeError, Decoder, ENFORCE_FORMAT, FieldType, Format};
use crate::call::ToolCall;
use crate::json::{Json, OwnedJson};
use crate::schema::{Site, each_site, example, has_type, skippable_fields, takes_null};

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
        let skippable = LazyCell::new(|| all_skippable(parameters));
        each_site(&mut root.clone(), &mut |object_site, object| {
            for (position, (name, schema)) in object.at("properties").entries().iter().enumerate() {
                let site = object_site.of_property(object, name);
                if !site.is_optional_property() || !takes_null(schema, root) {
                    continue;
                }
                let parameter = parameters.iter().find(|parameter| site.depth() == 1 && parameter.has_key(name));
                let is_skippable = || skippable.contains(&**name);
                let is_distinct = match (parameter, schema.get("default"), self.field_type(&site)) {
                    (Some(parameter), ..) => parameter.has_distinct_null,
                    (_, Some(default), _) if !default.is_null() => true,
                    (_, _, Some(FieldType::Other)) => true,
                    (_, Some(_), Some(_)) => false,
                    // A default that is not `Serialize` is not shown. One that is skipped is taken to be `None`.
                    (_, None, Some(_)) => self.has_default(&site, object, position, root) && !is_skippable(),
                    // Inside flatten or a tagged enum only its attributes show. A patch's field has one of these two.
                    (_, default, None) => default.is_some() || is_skippable(),
                };
                if is_distinct {
                    paths.push(site.path());
                }
            }
        });
        paths
    }

    /// Whether the field at `site`, which has this position in the struct `object`, has a `#[serde(default)]`.
    fn has_default(&self, site: &Site, object: &OwnedJson, position: usize, root: &OwnedJson) -> bool {
        let Some((lead, _)) = site.parent().surrounding_text() else { return false };
        let earlier = &object.at("properties").entries()[..position];
        let values: Vec<_> = earlier.iter().map(|(_, schema)| example(schema, root).to_text()).collect();
        let error = self.tool.error_for(Decoder::default_probe_text(&lead, &values), self.purpose(site));
        error.and_then(|error| error.missing_item()).is_some_and(|missing| missing > position)
    }

    /// Whether the field here is an `Option<Option<T>>` that reads null as if it were left out.
    pub(crate) fn drops_its_null(&self, site: &Site) -> bool {
        let is_parameter = site.depth() == 1 && matches!(self.purpose(site), Purpose::Try(_));
        site.property().is_some() && !is_parameter && self.field_type(site) == Some(FieldType::NestedOption)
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

    /// Whether the type here is seen to refuse a string that is of no format.
    pub(crate) fn refuses_nonsense(&self, site: &Site) -> bool {
        self.error_with(site, NONSENSE).is_some_and(|error| !error.is_missing_field())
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
