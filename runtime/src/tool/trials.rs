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
use crate::schema::{Site, each_site, example, has_type, is_required, skippable_fields, takes_null};

/// A string that is of no format.
const NONSENSE: &str = "\"not ? valid\"";

pub(crate) struct Trials<'t> {
    pub(super) tool: &'t Tool,
    pub(super) flattened: &'t [Flattened],
}

/// One field of a struct in the arguments.
struct Field<'f> {
    site: Site,
    schema: &'f OwnedJson,
    object_site: &'f Site,
    /// The struct's schema, and the field's position in it.
    object: &'f OwnedJson,
    position: usize,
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
                if is_required(object, name) || !takes_null(schema, root) {
                    continue;
                }
                let field =
                    Field { site: object_site.of_property(object, name), schema, object_site, object, position };
                let parameter = parameters.iter().find(|parameter| object_site.depth() == 0 && parameter.has_key(name));
                let is_distinct = match parameter {
                    Some(parameter) => parameter.has_distinct_null,
                    None => self.has_distinct_null(&field, root, || skippable.contains(&**name)),
                };
                if is_distinct {
                    paths.push(field.site.path());
                }
            }
        });
        paths
    }

    /// `is_skippable` says whether the field may be left out when its struct is serialised.
    fn has_distinct_null(&self, field: &Field<'_>, root: &OwnedJson, is_skippable: impl Fn() -> bool) -> bool {
        let shown_default = field.schema.get("default");
        if shown_default.is_some_and(|default| !default.is_null()) {
            return true;
        }
        let Some(field_type) = self.field_type(&field.site) else {
            // Inside flatten or a tagged enum only its attributes show. A patch's field has one of these two.
            return shown_default.is_some() || is_skippable();
        };
        if field_type == FieldType::Other {
            return true;
        }
        // A default that is not `Serialize` is not shown. One that is skipped is taken to be `None`.
        shown_default.is_none() && self.has_default(field, root) && !is_skippable()
    }

    /// Whether the field has a `#[serde(default)]`.
    fn has_default(&self, field: &Field<'_>, root: &OwnedJson) -> bool {
        let Some((lead, _)) = field.object_site.surrounding_text() else { return false };
        let earlier = &field.object.at("properties").entries()[..field.position];
        let values: Vec<_> = earlier.iter().map(|(_, schema)| example(schema, root).to_text()).collect();
        let probe = Decoder::default_probe_text(&lead, &values);
        let Some(error) = self.tool.error_for(probe, self.purpose(&field.site)) else { return false };
        error.missing_item().is_some_and(|missing| missing > field.position)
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
