//! Full JSON Schema validation, for the tools that ask for it.

mod chains;
mod metered;
mod patterns;

use super::faults::{Faults, PathSegment};
use super::pattern::{Pattern, quick_options};
use crate::budget;
use crate::json::{Json, OwnedJson, clip};
use crate::schema::within_budget;
use chains::Chains;
use metered::{CAN_STOP, Metered, MeteredJson, until_spent};
use patterns::Patterns;

pub(crate) struct FullValidator {
    validator: jsonschema::Validator<MeteredJson>,
    key_patterns: Vec<Pattern>,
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
        let can_list_faults = !Chains::of(schema)?.has_references() || CAN_STOP;
        let mut patterns = Patterns::default();
        within_budget(schema, || {
            patterns.add_all(schema);
            Ok(())
        })?;
        let key_patterns = std::mem::take(&mut patterns.of_keys);
        let options = jsonschema::options_for()
            // Explicit, since another crate in the build may turn on jsonschema's own fetching.
            .with_retriever(NoFetching)
            .with_pattern_options(quick_options())
            .with_keyword("pattern", move |_, source, _| patterns.keyword(source));
        match options.build(&schema.to_value()) {
            Ok(validator) => Ok(Self { validator, key_patterns, can_list_faults }),
            Err(error) => Err(clip(&error.to_string(), 300).into_owned()),
        }
    }

    /// A line for each fault.
    pub(crate) fn faults(&self, value: &Json<'_>) -> Option<String> {
        const UNLISTED: &str = " the value does not fit the schema";
        budget::charge(value.weight());
        let value = value.to_value();
        let instance = Metered { inner: &value, key_patterns: &self.key_patterns };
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
