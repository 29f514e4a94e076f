//! A schema's regular expression.

pub(super) struct Pattern {
    source: String,
    engine: Engine,
}

enum Engine {
    Lite(regex_lite::Regex),
    /// For what regex-lite lacks, such as `\p{L}` and lookaround.
    #[cfg(feature = "validate")]
    Full(Box<jsonschema::Validator>),
}

impl Pattern {
    /// The error says why the pattern cannot be enforced.
    pub(super) fn compile(source: &str) -> Result<Self, String> {
        let engine = match regex_lite::Regex::new(source) {
            Ok(regex) => Engine::Lite(regex),
            #[cfg(feature = "validate")]
            Err(error) => match jsonschema::validator_for(&serde_json::json!({"pattern": source})) {
                Ok(validator) => Engine::Full(Box::new(validator)),
                Err(_) => return Err(format!("the pattern `{source}` cannot be enforced: {error}")),
            },
            #[cfg(not(feature = "validate"))]
            Err(error) => {
                return Err(format!(
                    "the pattern `{source}` cannot be enforced: {error}; \
                     Unicode classes and lookaround work with toolwright's `validate` feature"
                ));
            }
        };
        Ok(Self { source: source.to_owned(), engine })
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        match &self.engine {
            Engine::Lite(regex) => regex.is_match(text),
            #[cfg(feature = "validate")]
            Engine::Full(validator) => validator.is_valid(&text.into()),
        }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.source
    }
}
