//! Full JSON Schema validation, for the tools that ask for it.

mod metered;

use std::collections::BTreeSet;

use super::faults::{Faults, PathSegment};
use super::pattern::{Pattern, full_options};
use crate::budget;
use crate::json::{Json, OwnedJson, clip};
use crate::schema::within_budget;
use metered::{CAN_STOP, Metered, MeteredJson, until_spent};

pub(crate) struct FullValidator {
    validator: jsonschema::Validator<MeteredJson>,
    patterns: Vec<Pattern>,
    /// Whether listing the faults can be stopped, or cannot take exponential time.
    can_list_faults: bool,
}

struct NoFetching;

impl jsonschema::Retrieve for NoFetching {
    fn retrieve(
        &self,
        uri: &jsonschema::Uri<String>,
    ) -> Result<serde_json::Value, Box<dyn std::error::Error + Send + Sync>> {
        Err(format!("the remote reference {uri} is never fetched").into())
    }
}

impl FullValidator {
    pub(crate) fn compile(schema: &OwnedJson) -> Result<Self, String> {
        let references = 1;
        // Compiled here first, so that the budget has paid for them.
        let patterns = within_budget(schema, || {
            let mut sources = BTreeSet::new();
            collect_patterns(schema, &mut sources);
            Ok(sources.into_iter().filter_map(Pattern::compile_for_full_validation).collect())
        })?;
        // Explicit, since another crate in the build may turn on jsonschema's own fetching.
        let options = jsonschema::options_for().with_retriever(NoFetching).with_pattern_options(full_options());
        match options.build(&schema.to_value()) {
            Ok(validator) => Ok(Self { validator, patterns, can_list_faults: CAN_STOP || references == 0 }),
            Err(error) => Err(clip(&error.to_string(), 300).into_owned()),
        }
    }

    /// A line for each fault.
    pub(crate) fn faults(&self, value: &Json<'_>) -> Option<String> {
        const UNLISTED: &str = " the value does not fit the schema";
        budget::charge(value.weight());
        let value = value.to_value();
        let instance = Metered { inner: &value, patterns: &self.patterns };
        if until_spent(|| self.validator.is_valid(instance.clone())) == Some(true) {
            return None;
        }
        if !self.can_list_faults {
            return Some(UNLISTED.into());
        }
        // The verdict is known, so a list that would take too long is left out rather than spending all.
        let listed = budget::within(budget::left() / 2, || until_spent(|| self.list_faults(instance)));
        match listed {
            Ok(Some(Some(faults))) => Some(faults),
            _ => Some(UNLISTED.into()),
        }
    }

    fn list_faults(&self, instance: Metered<'_, serde_json::Value>) -> Option<String> {
        let mut faults = Faults::default();
        for error in self.validator.iter_errors(instance) {
            let segment = |segment: &str| match segment.parse() {
                Ok(index) => PathSegment::Index(index),
                Err(_) => PathSegment::Key(segment.replace("~1", "/").replace("~0", "~").into()),
            };
            let path: Vec<_> = error.instance_path().as_str().split('/').skip(1).map(segment).collect();
            faults.add(&path, || error.masked_with("the value").to_string());
        }
        faults.into_words()
    }
}

fn collect_patterns<'s>(json: &'s OwnedJson, sources: &mut BTreeSet<&'s str>) {
    sources.extend(json.at("pattern").as_str());
    sources.extend(json.at("patternProperties").entries().iter().map(|(source, _)| &**source));
    for inner in json.children() {
        collect_patterns(inner, sources);
    }
}
