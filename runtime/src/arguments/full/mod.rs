//! Full JSON Schema validation, for the tools that ask for it.

mod chains;
mod metered;
mod patterns;

use super::faults::{Faults, PathSegment};
use super::pattern::{Pattern, quick_options};
use crate::budget;
use crate::json::{Json, OwnedJson, clip};
use crate::schema::within_budget;
use crate::sync::panic_message;
use chains::Chains;
use metered::{CAN_STOP, Metered, MeteredJson, until_spent};
use patterns::Patterns;

pub(crate) struct FullValidator {
    validator: jsonschema::Validator<MeteredJson>,
    key_patterns: Vec<Pattern>,
    /// The most that an error copies from the schema.
    error_steps: usize,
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
        let built = on_a_large_stack(|| options.build(&schema.to_value()).map_err(|error| error.to_string()))?;
        let validator = built.map_err(|flaw| clip(&flaw, 300).into_owned())?;
        let error_steps = 8 * budget::VALUE + longest_path(schema) + heaviest_quotation(schema);
        Ok(Self { validator, key_patterns, error_steps, can_list_faults })
    }

    /// A line for each fault.
    pub(crate) fn faults(&self, value: &Json<'_>) -> Option<String> {
        const UNLISTED: &str = " the value does not fit the schema";
        budget::charge(value.weight());
        let error_steps = self.error_steps + longest_path(value);
        let value = value.to_value();
        let instance = Metered { inner: &value, key_patterns: &self.key_patterns };
        let faults = until_spent(error_steps, || {
            if self.validator.is_valid(instance.clone()) {
                return None;
            }
            let listed = if self.can_list_faults { self.list_faults(instance) } else { None };
            Some(listed.unwrap_or_else(|| UNLISTED.into()))
        });
        faults.unwrap_or_else(|| Some(UNLISTED.into()))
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

/// Compiling takes tens of kilobytes for each reference in a chain.
fn on_a_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    std::thread::scope(|scope| match std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, work) {
        Ok(thread) => thread.join().map_err(|panic| panic_message(&*panic)),
        Err(error) => Err(format!("no thread could be started to compile its schema: {error}")),
    })
}

/// In bytes.
fn longest_path(json: &Json<'_>) -> usize {
    let through_keys = json.entries().iter().map(|(key, inner)| key.len() + longest_path(inner));
    through_keys.chain(json.items().iter().map(longest_path)).max().map_or(0, |longest| longest + 1)
}

/// The weight of the largest part of a schema that an error may hold a copy of.
fn heaviest_quotation(json: &OwnedJson) -> usize {
    const QUOTED: [&str; 8] =
        ["not", "enum", "const", "required", "dependentRequired", "dependencies", "format", "patternProperties"];
    let own = QUOTED.iter().filter_map(|keyword| json.get(keyword)).map(Json::weight);
    own.chain(json.children().map(heaviest_quotation)).max().unwrap_or(0)
}
