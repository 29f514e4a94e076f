//! The tokens of a message, over all the passes that made it.

use crate::json::Json;
use crate::model::Usage;
use crate::providers::wire;

#[derive(Default)]
pub(super) struct Tokens {
    /// The counts at the top, which may leave out compaction, advisor and fallback passes.
    stated: Option<Usage>,
    /// The sum of the passes that are listed.
    all_passes: Usage,
    /// The sum of those that are never counted at the top.
    side_passes: Usage,
}

impl Tokens {
    /// A stream's counts are running totals, and a later event may leave some out or give them as 0.
    pub(super) fn note(&mut self, json: &Json<'_>) {
        if json.has("input_tokens") || json.has("output_tokens") {
            self.stated = Some(counts(json, self.stated.unwrap_or_default()));
        }
        let passes = json.at("iterations").items();
        if !passes.is_empty() {
            let is_aside = |pass: &&Json<'_>| matches!(pass.text("type"), "compaction" | "advisor_message");
            self.all_passes = passes.iter().map(|pass| counts(pass, Usage::default())).sum();
            self.side_passes = passes.iter().filter(is_aside).map(|pass| counts(pass, Usage::default())).sum();
        }
    }

    pub(super) fn total(&self) -> Option<Usage> {
        wire::fuller(Some(self.all_passes), Some(self.stated? + self.side_passes))
    }
}

fn counts(json: &Json<'_>, known: Usage) -> Usage {
    let count = |key, known| match wire::count(json, key) {
        0 => known,
        stated => stated,
    };
    Usage::new(count("input_tokens", known.input), count("output_tokens", known.output)).with_cache(
        count("cache_read_input_tokens", known.cache_read),
        count("cache_creation_input_tokens", known.cache_write),
    )
}
