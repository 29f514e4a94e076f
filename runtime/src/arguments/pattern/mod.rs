//! A schema's regular expression.

#[cfg(feature = "validate")]
mod full;
mod simple;
mod size;

use std::sync::{Arc, LazyLock};

use regex_lite::{Regex, RegexBuilder};

use crate::budget;
use crate::json::clip;
#[cfg(feature = "validate")]
use full::FullEngine;
#[cfg(feature = "validate")]
pub(super) use full::quick_options;
use simple::SimplePattern;
use size::{MAX_BYTES, Size};

/// The error that regex-lite gives past its size limit, which it has no name for.
static TOO_LARGE: LazyLock<regex_lite::Error> =
    LazyLock::new(|| RegexBuilder::new("a").size_limit(0).build().expect_err("no pattern fits in no memory"));

/// Clones share the compiled form.
#[derive(Clone)]
pub(super) struct Pattern(Arc<Compiled>);

struct Compiled {
    source: String,
    engine: Engine,
    size: Size,
}

enum Engine {
    Lite(Regex, Option<SimplePattern>),
    #[cfg(feature = "validate")]
    Full(Box<FullEngine>),
}

impl Pattern {
    /// The error says why the pattern cannot be enforced.
    pub(super) fn compile(source: &str) -> Result<Self, String> {
        let cannot = |why: &str| format!("the pattern `{}` cannot be enforced: {why}", clip(source, 200));
        let mut size = Size::of(source);
        let mut compiled = compile_lite(source, size);
        if compiled.as_ref().err() == Some(&*TOO_LARGE) && size.bytes() < MAX_BYTES {
            size = size.at_most();
            compiled = compile_lite(source, size);
        }
        let engine = match compiled {
            Ok(regex) => Engine::Lite(regex, SimplePattern::of(source)),
            #[cfg(feature = "validate")]
            Err(error) => return Self::compile_for_full_validation(source).ok_or_else(|| cannot(&error.to_string())),
            #[cfg(not(feature = "validate"))]
            Err(error) => {
                let advice = "Unicode classes and lookaround work with toolwright's `validate` feature";
                return Err(cannot(&format!("{error}; {advice}")));
            }
        };
        Ok(Self(Arc::new(Compiled { source: source.to_owned(), engine, size })))
    }

    /// The pattern as JSON Schema reads it, which differs from regex-lite in such things as `\s`.
    #[cfg(feature = "validate")]
    pub(super) fn compile_for_full_validation(source: &str) -> Option<Self> {
        let size = Size::of(source);
        let engine = Engine::Full(Box::new(FullEngine::compile(source, size)?));
        Some(Self(Arc::new(Compiled { source: source.to_owned(), engine, size })))
    }

    /// False, without a look, if the budget does not cover the most that matching can take.
    pub(super) fn is_match(&self, text: &str) -> bool {
        if !budget::affords(self.cost(text)) {
            return false;
        }
        match &self.0.engine {
            Engine::Lite(_, Some(simple)) if simple.surely_matches(text) => true,
            Engine::Lite(regex, _) => regex.is_match(text),
            #[cfg(feature = "validate")]
            Engine::Full(engine) => engine.is_match(self.as_str(), self.0.size, text),
        }
    }

    /// About the most steps that matching `text` can take.
    pub(super) fn cost(&self, text: &str) -> usize {
        let one_pass = self.0.size.width.saturating_mul(2 * (text.len() + 1));
        #[cfg(feature = "validate")]
        if self.0.size.backtracks {
            return full::backtracking_cost(one_pass, text);
        }
        one_pass
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0.source
    }
}

/// The engine is held to the estimate, since that is what is paid for.
fn compile_lite(source: &str, size: Size) -> Result<Regex, regex_lite::Error> {
    if !budget::affords(size.bytes()) {
        return Err(TOO_LARGE.clone());
    }
    RegexBuilder::new(source).size_limit(size.bytes().min(MAX_BYTES)).build()
}
