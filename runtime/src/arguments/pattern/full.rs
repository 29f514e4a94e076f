//! The engine for what regex-lite lacks, such as `\p{L}` and lookaround.

use std::sync::OnceLock;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{FancyRegex, PatternOptions, Validator};

use super::size::{MAX_BYTES, Size};
use crate::budget;

/// How often a match may backtrack: at first, and on a second try that is paid for apart.
const FEW_BACKTRACKS: usize = 1_000;
const MANY_BACKTRACKS: usize = 100_000;
const STEPS_PER_BACKTRACK: usize = 16;

pub(super) struct FullEngine {
    quick: Validator,
    patient: OnceLock<Option<Validator>>,
}

impl FullEngine {
    pub(super) fn compile(source: &str, size: Size) -> Option<Self> {
        if !budget::affords(size.bytes_with_unicode()) {
            return None;
        }
        Some(Self { quick: validator(source, size, FEW_BACKTRACKS)?, patient: OnceLock::new() })
    }

    pub(super) fn is_match(&self, source: &str, size: Size, text: &str) -> bool {
        let value = text.into();
        if let Some(is_match) = verdict(&self.quick, &value) {
            return is_match;
        }
        // Each time, lookaround may read the text again.
        if budget::affords(MANY_BACKTRACKS.saturating_mul(STEPS_PER_BACKTRACK + text.len() / 32))
            && let Some(patient) = self.patient.get_or_init(|| validator(source, size, MANY_BACKTRACKS))
            && let Some(is_match) = verdict(patient, &value)
        {
            return is_match;
        }
        // Neither answer is known to be true, and under `not` either could let a call through.
        budget::charge(budget::left());
        false
    }
}

/// None if the match backtracked too often.
fn verdict(validator: &Validator, text: &serde_json::Value) -> Option<bool> {
    match validator.validate(text) {
        Ok(()) => Some(true),
        Err(error) if matches!(error.kind(), ValidationErrorKind::BacktrackLimitExceeded { .. }) => None,
        Err(_) => Some(false),
    }
}

/// The steps of a match that backtracks, where `one_pass` is those of one that does not.
pub(super) fn backtracking_cost(one_pass: usize, text: &str) -> usize {
    // Lookaround may read on from each place.
    one_pass.saturating_mul(1 + text.len() / 256).saturating_add(FEW_BACKTRACKS * STEPS_PER_BACKTRACK)
}

/// For the patterns that the jsonschema crate matches itself.
pub(in crate::arguments) fn quick_options() -> PatternOptions<FancyRegex> {
    options(FEW_BACKTRACKS)
}

fn options(backtracks: usize) -> PatternOptions<FancyRegex> {
    PatternOptions::fancy_regex().backtrack_limit(backtracks).dfa_size_limit(64 << 10)
}

fn validator(source: &str, size: Size, backtracks: usize) -> Option<Validator> {
    // While it compiles, it takes several times what it keeps.
    let limits = options(backtracks).size_limit(size.bytes_with_unicode().saturating_mul(4).min(MAX_BYTES));
    jsonschema::options().with_pattern_options(limits).build(&serde_json::json!({"pattern": source})).ok()
}
