//! Full JSON Schema validation, for the tools that ask for it.

use super::faults::{Faults, PathSegment};
use crate::json::{Json, OwnedJson, clip};

pub(crate) struct FullValidator(jsonschema::Validator);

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
        // Explicit, since another crate in the build may turn on jsonschema's own fetching.
        let options = jsonschema::options().with_retriever(NoFetching);
        options.build(&schema.to_value()).map(Self).map_err(|error| clip(&error.to_string(), 300).into_owned())
    }

    /// A line for each fault.
    pub(crate) fn faults(&self, value: &Json<'_>) -> Option<String> {
        let instance = value.to_value();
        let mut faults = Faults::default();
        for error in self.0.iter_errors(&instance) {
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
