//! How a long history is made to fit.

use serde::{Deserialize, Serialize};

/// What is sent in place of a history that has grown too long. The stored history stays whole.
///
/// It applies once what is sent passes a threshold, and whenever the provider reports an
/// [overflow](super::ModelErrorKind::ContextOverflow). Each time it goes down to half or less, so that what is sent
/// keeps its start for many steps. The threshold counts messages alone, at four bytes a token.
///
/// ```
/// use toolwright::model::{Compaction, Settings};
///
/// let settings = Settings::new().compaction(Compaction::summarize_past(100_000));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compaction {
    pub(crate) strategy: Strategy,
    pub(crate) threshold: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Strategy {
    DropResults,
    Summarize,
}

impl Compaction {
    /// Past `tokens`, replaces old tool results with a short note. If that is not enough, the oldest messages go too.
    pub fn drop_results_past(tokens: u64) -> Self {
        Self { strategy: Strategy::DropResults, threshold: tokens }
    }

    /// Past `tokens`, has [a model](crate::AgentBuilder::summary_model) summarise the old messages.
    pub fn summarize_past(tokens: u64) -> Self {
        Self { strategy: Strategy::Summarize, threshold: tokens }
    }
}
