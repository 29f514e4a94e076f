//! What can be read from a run.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Phase, Run, Slot};
use crate::call::ToolResult;
use crate::model::{Finish, Message, Reply, Usage};

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The model gave its final answer.
    Answer,
    /// A tool marked `ends_run` succeeded. Its result is the answer.
    Tool,
    /// Calls are [pending](Run::pending). The run can be resumed.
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

/// One reply of the model, and the results of its calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub(super) reply: Reply,
    pub(super) results: Arc<[ToolResult]>,
}

impl Step {
    /// The reply, with its text, calls and usage.
    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    /// One result for each call. Empty until all of them are in.
    pub fn results(&self) -> &[ToolResult] {
        &self.results
    }
}

impl Run {
    /// Why it stopped; `None` while it can go on by itself, as after a provider's error.
    pub fn stop(&self) -> Option<&Stop> {
        match &self.phase {
            Phase::Stopped(stop) => Some(stop),
            Phase::Calls(_, slots) if slots.iter().any(|slot| matches!(slot, Slot::Waiting { .. })) => {
                Some(&Stop::Paused)
            }
            _ => None,
        }
    }

    /// The final answer: the model's text, a typed answer's mended JSON, or the result of the tool that ended the run.
    pub fn answer(&self) -> Option<&str> {
        self.answer.as_deref()
    }

    /// This run's steps. Those of a conversation's earlier turns are in the [history](Self::history).
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The results of all this run's steps, each with its call.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.steps.iter().flat_map(Step::results)
    }

    /// The whole conversation, as any provider accepts it. A reply whose calls are still open is not in it yet.
    pub fn history(&self) -> &[Message] {
        &self.history
    }

    /// The tokens that this run used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// What this run cost, if [prices](crate::model::Settings::prices) were given.
    pub fn cost(&self) -> Option<f64> {
        self.settings.prices.map(|prices| prices.cost(self.usage))
    }

    /// How long an agent has worked on this run, without its pauses.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The model that gave the last reply.
    pub fn model(&self) -> Option<&str> {
        self.steps.last()?.reply.model()
    }

    /// The profile whose tools it has.
    pub fn profile(&self) -> Option<&str> {
        self.profile.as_deref()
    }

    /// The id of this run.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The id of its conversation, which a log knows it by.
    pub fn conversation_id(&self) -> &str {
        &self.conversation
    }
}
