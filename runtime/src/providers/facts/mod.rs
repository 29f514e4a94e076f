//! What is known of a model, found by its name.

mod table;

use crate::model::Effort;

/// What is known of a model: the efforts that it takes, how it thinks, and the rules of its requests.
///
/// An [`HttpModel`](super::HttpModel) looks its name up in a built-in table. A model that is not there is asked only
/// for a low, medium or high effort. Say better with [`HttpModelBuilder::facts`](super::HttpModelBuilder::facts) or
/// [`Models::facts`](super::Models::facts).
///
/// ```
/// use toolwright::model::Effort;
/// use toolwright::providers::{ModelFacts, Models};
///
/// let models = Models::new()
///     .facts("support-eu", ModelFacts::of("gpt-5.6"))
///     .facts("our-finetune", ModelFacts::of("llama").with_efforts(&[Effort::None, Effort::High]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct ModelFacts {
    /// The name that was looked up.
    pub(super) name: String,
    /// From the least to the most. None if that is not known.
    efforts: Option<Vec<Effort>>,
    pub(super) thinking: Thinking,
    pub(super) quirks: Vec<Quirk>,
}

/// How reasoning is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Thinking {
    /// By the effort's word alone.
    Levels,
    /// By a number of tokens.
    Budget,
    /// By the effort's word, with Claude's adaptive thinking.
    Adaptive,
}

/// A way in which a model, or the server that runs it, differs from the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Quirk {
    /// It holds its answer to a schema, also beside tools.
    StructuredOutput,
    NoForcedChoice,
    /// Its signatures cover the tools and messages before them.
    BindsSignatures,
    /// It can be given a tool at a place in the history, which leaves the cache before that place alone.
    DeferredLoading,
    /// Its thinking is turned off with `between_tools`, not `disabled`.
    ThinksBetweenTools,
    /// It lacks signed calls, media in function responses, and a schema or hosted tools beside functions.
    BeforeGemini3,
    /// On Responses, `instructions` are not cached, and a leading message is.
    UncachedInstructions,
    /// On Chat Completions it takes tools only with reasoning off.
    ChatToolsNeedNoReasoning,
    /// On Chat Completions it takes tools only with its default reasoning, or none.
    ChatToolsTakeNoEffort,
    /// Its output limit is `max_tokens`, not `max_completion_tokens`.
    MaxTokens,
    /// Every reply must go back with a `reasoning_content`.
    WantsReasoningBack,
    /// A reply must go back with no field but its content and calls.
    RefusesReasoningBack,
    /// Call ids are nine letters or digits, and no user's message follows a tool's.
    MistralTemplate,
    NoStreamOptions,
    /// The server refuses an effort for a model that has none, so it is sent only where one is known.
    RefusesUnknownEffort,
}

const ORDER: [Effort; 7] =
    [Effort::None, Effort::Minimal, Effort::Low, Effort::Medium, Effort::High, Effort::XHigh, Effort::Max];

impl ModelFacts {
    /// The table's facts for this name. A vendor's prefix, a date and a size do not matter.
    pub fn of(model: &str) -> Self {
        let spelt = spelling(model);
        let mut best = ("", &table::UNKNOWN);
        for row in table::ROWS {
            for name in row.names {
                if name.len() > best.0.len() && holds_name(&spelt, name) {
                    best = (name, row);
                }
            }
        }
        let (_, row) = best;
        let efforts = row.efforts.map(<[Effort]>::to_vec);
        Self { name: model.to_owned(), efforts, thinking: row.thinking, quirks: row.quirks.to_vec() }
    }

    /// Sets the efforts that the model takes. With none, it is sent none.
    pub fn with_efforts(self, efforts: &[Effort]) -> Self {
        let in_order = ORDER.into_iter().filter(|effort| efforts.contains(effort)).collect();
        Self { efforts: Some(in_order), ..self }
    }

    /// Sets whether the [deferred](crate::Tool::deferred) tools that it finds are sent in the provider's own form for
    /// that, on Anthropic's Messages and OpenAI's Responses. Otherwise they are appended to the list of tools.
    pub fn with_deferred_loading(mut self, has_it: bool) -> Self {
        self.quirks.retain(|quirk| *quirk != Quirk::DeferredLoading);
        if has_it {
            self.quirks.push(Quirk::DeferredLoading);
        }
        self
    }

    pub(super) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub(super) fn efforts(&self) -> &[Effort] {
        match &self.efforts {
            Some(efforts) => efforts,
            None if self.has(Quirk::RefusesUnknownEffort) => &[],
            None => table::LOW_TO_HIGH,
        }
    }

    /// The model's nearest effort, and of two the higher. Asking for any reasoning never turns it off.
    pub(super) fn nearest_effort(&self, asked: Option<Effort>) -> Option<Effort> {
        let asked = asked?;
        // The lowest guess would turn on the reasoning of a model that has none by default.
        if asked == Effort::None && self.efforts.is_none() {
            return None;
        }
        let rank = |effort: Effort| ORDER.iter().position(|other| *other == effort).unwrap_or(0);
        let offered = self.efforts().iter().rev().filter(|effort| **effort != Effort::None || asked == Effort::None);
        offered.copied().min_by_key(|effort| rank(*effort).abs_diff(rank(asked)))
    }
}

/// Vendors write a version with dots or with hyphens.
fn spelling(model: &str) -> String {
    model.to_lowercase().replace(['.', '_'], "-")
}

/// `gpt-5` is in `openai/gpt-5-mini` and in `gpt-5-2025-08-07`, but not in `gpt-5-9`, which is another version.
fn holds_name(model: &str, name: &str) -> bool {
    model.match_indices(name).any(|(start, _)| {
        let (before, after) = (&model[..start], &model[start + name.len()..]);
        if before.ends_with(char::is_alphanumeric) {
            return false;
        }
        if !name.ends_with(char::is_numeric) {
            return !after.starts_with(char::is_alphabetic);
        }
        let next_part = after.strip_prefix('-').and_then(|rest| rest.split(['-', ':', '@']).next());
        let has_minor_version = next_part.is_some_and(|part| part.len() <= 2 && part.parse::<u8>().is_ok());
        !after.starts_with(char::is_alphanumeric) && !has_minor_version
    })
}

pub(super) fn word(effort: Effort) -> &'static str {
    match effort {
        Effort::None => "none",
        Effort::Minimal => "minimal",
        Effort::Low => "low",
        Effort::Medium => "medium",
        Effort::High => "high",
        Effort::XHigh => "xhigh",
        Effort::Max => "max",
    }
}

pub(super) fn thinking_budget(effort: Effort) -> u64 {
    match effort {
        Effort::None => 0,
        Effort::Minimal => 128,
        Effort::Low => 2_048,
        Effort::Medium => 8_192,
        Effort::High | Effort::XHigh | Effort::Max => 24_576,
    }
}
