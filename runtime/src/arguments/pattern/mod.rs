//! A schema's regular expression.

mod size;

use std::sync::Arc;

use crate::budget;
use crate::json::clip;
use size::Size;

/// How often a pattern with lookaround or back-references may backtrack in one match.
#[cfg(feature = "validate")]
const MAX_BACKTRACKS: usize = 100_000;

/// Clones share the compiled form.
#[derive(Clone)]
pub(super) struct Pattern(Arc<Compiled>);

struct Compiled {
    source: String,
    engine: Engine,
    size: Size,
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
        let size = Size::of(source);
        let cannot = |why: &str| format!("the pattern `{}` cannot be enforced: {why}", clip(source, 200));
        if !budget::affords(size.bytes()) {
            return Err(cannot("it is too large"));
        }
        // The engine is held to the estimate, since that is what was paid for.
        let engine = match regex_lite::RegexBuilder::new(source).size_limit(size.bytes().min(10 << 20)).build() {
            Ok(regex) => Engine::Lite(regex),
            #[cfg(feature = "validate")]
            Err(error) => full_engine(source, size).ok_or_else(|| cannot(&error.to_string()))?,
            #[cfg(not(feature = "validate"))]
            Err(error) => {
                let advice = "Unicode classes and lookaround work with toolwright's `validate` feature";
                return Err(cannot(&format!("{error}; {advice}")));
            }
        };
        Ok(Self(Arc::new(Compiled { source: source.to_owned(), engine, size })))
    }

    /// The pattern as the full engine has it, to learn what it costs there.
    #[cfg(feature = "validate")]
    pub(super) fn compile_for_full_validation(source: &str) -> Option<Self> {
        let size = Size::of(source);
        Some(Self(Arc::new(Compiled { source: source.to_owned(), engine: full_engine(source, size)?, size })))
    }

    /// False, without a look, if the budget does not cover the most that matching can take.
    pub(super) fn is_match(&self, text: &str) -> bool {
        if !budget::affords(self.cost(text)) {
            return false;
        }
        match &self.0.engine {
            Engine::Lite(regex) => regex.is_match(text),
            #[cfg(feature = "validate")]
            Engine::Full(validator) => validator.is_valid(&text.into()),
        }
    }

    /// The most steps that matching `text` can take.
    pub(super) fn cost(&self, text: &str) -> usize {
        let one_pass = self.0.size.width.saturating_mul(2 * (text.len() + 1));
        #[cfg(feature = "validate")]
        if self.0.size.backtracks {
            // Lookaround may read on from each place, and backtracking may double with each character.
            let backtracks = MAX_BACKTRACKS.min(1 << text.len().min(20));
            return one_pass.saturating_mul(1 + text.len() / 256).saturating_add(backtracks);
        }
        one_pass
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0.source
    }
}

#[cfg(feature = "validate")]
fn full_engine(source: &str, size: Size) -> Option<Engine> {
    let most_bytes = size.bytes_with_unicode();
    if !budget::affords(most_bytes) {
        return None;
    }
    let options = jsonschema::options().with_pattern_options(full_options().size_limit(most_bytes));
    let validator = options.build(&serde_json::json!({"pattern": source})).ok()?;
    Some(Engine::Full(Box::new(validator)))
}

#[cfg(feature = "validate")]
pub(super) fn full_options() -> jsonschema::PatternOptions<jsonschema::FancyRegex> {
    jsonschema::PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS).dfa_size_limit(64 << 10)
}
