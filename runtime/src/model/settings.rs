//! The settings of a run and of its requests.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Compaction, Prices};

/// Whether the model may, must or must not call a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// No tool may be called, in any step.
    None,
    /// The first step must call some tool.
    Required,
    /// The first step must call this tool.
    Tool(String),
}

/// How hard a model reasons. A model that lacks the level gets its nearest one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effort {
    /// Not at all, where the model allows that.
    None,
    /// A little.
    Low,
    /// A fair amount.
    Medium,
    /// A lot.
    High,
    /// As much as the provider offers.
    Max,
    /// Between none and low.
    Minimal,
    /// Between high and the most.
    #[serde(rename = "xhigh")]
    XHigh,
}

/// What a run does when a model writes a call into its text, instead of making it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeakedCalls {
    /// Nothing runs, since the text may be a quotation. The model is told to call properly.
    #[default]
    Retry,
    /// Calls that can be read, and that end the text, go through the gates like any other.
    Run,
    /// The text is the answer.
    Answer,
}

macro_rules! settings {
    ($($(#[doc = $doc:literal])* $name:ident: $kind:ty,)*) => {
        /// The settings of a run. A run's own come first, and its agent's fill in the rest.
        ///
        /// ```
        /// use toolwright::model::{Effort, Prices, Settings};
        ///
        /// let settings = Settings::new().effort(Effort::Low).prices(Prices::per_million(3.0, 15.0)).max_cost(0.50);
        /// ```
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        #[must_use]
        pub struct Settings {
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) instructions: Option<Arc<str>>,
            $(#[serde(skip_serializing_if = "Option::is_none")] pub(crate) $name: Option<$kind>,)*
        }

        impl Settings {
            /// Settings that set nothing yet.
            pub fn new() -> Self {
                Self::default()
            }

            /// The system prompt.
            pub fn instructions(self, instructions: impl Into<String>) -> Self {
                Self { instructions: Some(instructions.into().into()), ..self }
            }

            $($(#[doc = $doc])* pub fn $name(self, $name: $kind) -> Self {
                Self { $name: Some($name), ..self }
            })*

            pub(crate) fn or(self, outer: &Self) -> Self {
                Self {
                    instructions: self.instructions.or_else(|| outer.instructions.clone()),
                    $($name: self.$name.or_else(|| outer.$name.clone()),)*
                }
            }
        }
    };
}

settings! {
    /// The most tokens of one reply.
    max_output_tokens: u64,
    /// How hard the model reasons.
    effort: Effort,
    /// Whether the provider is asked for a readable summary of the reasoning, which hosted models otherwise keep back.
    show_reasoning: bool,
    /// The sampling temperature.
    temperature: f64,
    /// The share of probability that sampling draws from.
    top_p: f64,
    /// Whether the model may, must or must not call a tool.
    tool_choice: ToolChoice,
    /// Whether one reply may hold several calls, where the provider lets that be set.
    parallel_calls: bool,
    /// The most requests of one run. 25 by default. The calls of the last reply do not run.
    max_steps: usize,
    /// Whether the last step offers no tools, so that the run ends in an answer. Off by default.
    answer_on_last_step: bool,
    /// Tells the model once so many steps in a row have only repeated earlier calls with the same results, and stops
    /// the run if the next does too. Off by default; 0 counts as 1.
    max_repeats: usize,
    /// Stops a run once it has used this many tokens in all.
    max_tokens: u64,
    /// Stops a run once it has cost this much. It needs [`prices`](Self::prices).
    max_cost: f64,
    /// What the model's tokens cost.
    prices: Prices,
    /// How often a typed answer that is wrong goes back to the model. 2 by default.
    answer_retries: u32,
    /// How often in a row the model is asked again after a failed call, such as one written as text. 2 by default.
    call_retries: u32,
    /// What becomes of a call that the model wrote as text.
    leaked_calls: LeakedCalls,
    /// What is sent in place of a history that is too long. Off by default.
    compaction: Compaction,
}
