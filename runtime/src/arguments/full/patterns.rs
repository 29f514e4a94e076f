//! A schema's patterns, compiled and matched within the budget rather than by the jsonschema crate.

use std::collections::HashMap;

use jsonschema::json::Node;
use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

use super::metered::{Metered, MeteredJson};
use crate::arguments::pattern::Pattern;
use crate::json::OwnedJson;

#[derive(Default)]
pub(super) struct Patterns {
    /// None for one that does not compile.
    by_source: HashMap<String, Option<Pattern>>,
    /// Those of `patternProperties`, which the crate matches itself. They tell what a key may cost.
    pub(super) of_keys: Vec<Pattern>,
}

type AnyKeyword = Box<dyn for<'i> Keyword<'i, MeteredJson>>;

impl Patterns {
    pub(super) fn add_all(&mut self, json: &OwnedJson) {
        if let Some(source) = json.at("pattern").as_str() {
            self.by_source.entry(source.to_owned()).or_insert_with(|| Pattern::compile_for_full_validation(source));
        }
        for (source, _) in json.at("patternProperties").entries() {
            self.of_keys.extend(Pattern::compile_for_full_validation(source));
        }
        for inner in json.children() {
            self.add_all(inner);
        }
    }

    pub(super) fn keyword(&self, source: &Value) -> Result<AnyKeyword, ValidationError<'static>> {
        match source.as_str().and_then(|source| self.by_source.get(source)) {
            Some(Some(pattern)) => Ok(Box::new(pattern.clone())),
            _ => Err(ValidationError::custom(format!("the pattern {source} cannot be enforced"))),
        }
    }
}

impl<'i> Keyword<'i, MeteredJson> for Pattern {
    fn validate(&self, instance: Metered<'i, Value>) -> Result<(), ValidationError<'i>> {
        if Keyword::is_valid(self, instance) {
            return Ok(());
        }
        Err(ValidationError::custom(format!("the value does not match \"{}\"", crate::json::clip(self.as_str(), 300))))
    }

    fn is_valid(&self, instance: Metered<'i, Value>) -> bool {
        instance.as_string().is_none_or(|text| self.is_match(&text))
    }
}
