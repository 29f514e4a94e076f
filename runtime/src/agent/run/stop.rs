//! Why a run stopped.

use serde::{Deserialize, Serialize};

use crate::model::Finish;

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The model gave its final answer.
    Answer,
    /// A tool marked `ends_run` succeeded. Its result is the answer.
    Tool,
    /// Calls are [pending](super::Run::pending). The run can be resumed.
    Paused,
    /// The step limit was reached.
    MaxSteps,
    /// A stop condition held.
    Condition,
    /// The token budget was spent.
    TokenBudget,
    /// The cost budget was spent.
    CostBudget,
    /// A budget is set, and the provider did not say what a request used.
    UsageUnknown,
    /// It was cancelled, dropped or abandoned.
    Cancelled,
    /// The last reply was cut, refused or failed.
    Unfinished(Finish),
    /// The typed answer was still wrong after its retries, for these reasons.
    WrongAnswer(String),
    /// The model went on [repeating itself](crate::model::Settings::max_repeats) after it was told so.
    Repeating,
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Answer => "the model answered",
            Self::Tool => "a tool ended the run",
            Self::Paused => "the run waits for a decision on a call",
            Self::MaxSteps => "the run reached its step limit",
            Self::Condition => "the run met its stop condition",
            Self::TokenBudget => "the run's token budget is spent",
            Self::CostBudget => "the run's cost budget is spent",
            Self::UsageUnknown => "the provider reports no usage, so the run's budget cannot be kept",
            Self::Repeating => "the model kept repeating the same calls with the same results",
            Self::Cancelled => "the run was cancelled",
            Self::Unfinished(Finish::Cut) => "the reply was cut off at a token limit",
            Self::Unfinished(Finish::Failed(reason)) => {
                return write!(f, "the reply failed with {}", crate::json::quoted(reason));
            }
            Self::Unfinished(_) => "the reply was refused",
            Self::WrongAnswer(faults) => {
                return write!(f, "the model's answer was still wrong after its retries:{faults}");
            }
        })
    }
}
