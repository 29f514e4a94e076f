//! Keeping secrets out of the answers that pending calls are given. A run knows none itself, since it is saved.

use super::{CallState, OpenStep, Phase, Run};
use crate::call::{Secrets, ToolResult};
use crate::executor::RecordKind;

impl Run {
    pub(in crate::agent) fn has_secret_in_an_answer(&self, secrets: &Secrets) -> bool {
        let Some(step) = self.open_step() else { return false };
        step.answers().into_iter().any(|answer| masked(answer, secrets).is_some())
    }

    /// Masks every answer but those that are `stored` as they stand, since a store refuses a decision that has changed.
    pub(in crate::agent) fn mask_answers(&mut self, secrets: &Secrets, stored: &[ToolResult]) {
        let Phase::Calls(step) = &mut self.phase else { return };
        let replacement = |state: &CallState| match state {
            CallState::Answered(answer) if !stored.contains(answer) => masked(answer, secrets).map(CallState::Answered),
            _ => None,
        };
        for state in &mut step.states {
            if let Some(new_state) = replacement(state) {
                *state = new_state;
            }
        }
        for journal in step.journals.values_mut() {
            journal.replace_states(replacement);
        }
    }

    /// Makes the answers to the calls that wait now pass an executor, as the secrets of a scope require.
    pub(in crate::agent) fn require_checked_answers(&mut self) {
        if let Phase::Calls(step) = &mut self.phase {
            step.must_check_answers = true;
        }
    }
}

impl OpenStep {
    /// The answers that its calls, and the calls inside them, were given from outside.
    pub(in crate::agent) fn answers(&self) -> Vec<&ToolResult> {
        let mut answers = Vec::new();
        for state in &self.states {
            if let CallState::Answered(answer) = state {
                answers.push(answer);
            }
        }
        for journal in self.journals.values() {
            for record in journal.records() {
                if let RecordKind::State(CallState::Answered(answer)) = &record.kind {
                    answers.push(answer);
                }
            }
        }
        answers
    }
}

/// None if the answer holds no secret.
fn masked(answer: &ToolResult, secrets: &Secrets) -> Option<ToolResult> {
    let mut masked = answer.clone();
    secrets.mask_result(&mut masked);
    // A store keeps the source of an error too, which equality ignores.
    let source = |result: &ToolResult| Some(result.error()?.source()?.to_string());
    if masked == *answer && source(&masked) == source(answer) { None } else { Some(masked) }
}
