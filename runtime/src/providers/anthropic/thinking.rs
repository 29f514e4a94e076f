//! Asking Claude to reason, in the way that each model takes.

use crate::json::{OwnedJson, object};
use crate::model::{Effort, Request, ToolChoice};
use crate::providers::facts::{ModelFacts, Quirk, Thinking, thinking_budget};

/// The provider takes no smaller budget.
const LEAST_BUDGET: u64 = 1_024;

/// None leaves either at the provider's default.
pub(super) struct Reasoning {
    pub(super) thinking: Option<OwnedJson>,
    pub(super) effort: Option<Effort>,
}

impl Reasoning {
    pub(super) fn of(facts: &ModelFacts, request: &Request<'_>, max_tokens: u64) -> Self {
        let effort = facts.nearest_effort(request.effort());
        if effort == Some(Effort::None) {
            let off = if facts.has(Quirk::ThinksBetweenTools) { "between_tools" } else { "disabled" };
            return Self { thinking: Some(object! {"type": off}), effort: None };
        }
        match facts.thinking {
            Thinking::Levels => Self { thinking: None, effort },
            Thinking::Budget => Self { thinking: budgeted(request, effort, max_tokens), effort: None },
            Thinking::Adaptive => Self { thinking: adaptive(request), effort },
        }
    }

    /// False if thinking is off, in which case the provider cannot be asked.
    pub(super) fn ask_to_drop_void_blocks(&mut self) -> bool {
        let thinking = self.thinking.get_or_insert_with(|| object! {"type": "adaptive"});
        let is_on = thinking.at("type").is("adaptive");
        if is_on {
            thinking.set("block_binding", object! {"prefix_mismatch_behavior": "drop_block"});
        }
        is_on
    }
}

/// Some models think only when they are asked to.
fn adaptive(request: &Request<'_>) -> Option<OwnedJson> {
    if request.shows_reasoning() {
        return Some(object! {"type": "adaptive", "display": "summarized"});
    }
    let asks_to_reason = request.effort().is_some_and(|effort| effort != Effort::None);
    asks_to_reason.then(|| object! {"type": "adaptive"})
}

/// Half of the reply's tokens are kept for its answer.
fn budgeted(request: &Request<'_>, effort: Option<Effort>, max_tokens: u64) -> Option<OwnedJson> {
    let budget = thinking_budget(effort?).min(max_tokens / 2);
    // Such thinking goes with neither of these, and cannot begin in the middle of a run.
    let is_forced = matches!(request.settings.tool_choice, Some(ToolChoice::Required | ToolChoice::Tool(_)));
    let sets_sampling = request.temperature().is_some() || request.top_p().is_some();
    if budget < LEAST_BUDGET || is_forced || sets_sampling {
        return None;
    }
    Some(object! {"type": "enabled", "budget_tokens": budget})
}
