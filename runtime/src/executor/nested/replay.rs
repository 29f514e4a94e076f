//! The calls that a tool made before it was suspended, which it must now make again.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::{Journal, RecordKind};
use crate::call::{CallState, ToolCall, ToolError};
use crate::json::{clip, quoted};
use crate::tool::Contract;

#[derive(Default)]
pub(super) struct Replay {
    expected: VecDeque<RecordedCall>,
    /// How many calls the tool has made in all.
    pub(super) made: usize,
    /// Empty if the tool saved none.
    pub(super) checkpoint: String,
}

/// A call as the journal has it.
pub(super) struct RecordedCall {
    /// With its secrets masked.
    pub(super) call: ToolCall,
    pub(super) state: CallState,
    pub(super) contract: Option<Arc<Contract>>,
}

impl Replay {
    pub(super) fn of(journal: &Journal, id: &str) -> Self {
        let mut replay = Self::default();
        let mut done = HashSet::new();
        let mut done_at_checkpoint = HashSet::new();
        for record in journal.records() {
            match &record.kind {
                RecordKind::State(CallState::Done(_)) => _ = done.insert(record.id.as_str()),
                RecordKind::Checkpoint(checkpoint) if record.id == id => {
                    checkpoint.apply_to(&mut replay.checkpoint);
                    done_at_checkpoint.extend(done.drain());
                }
                _ => {}
            }
        }
        for nested in journal.calls_inside(id).into_iter().filter(|nested| nested.parent == id) {
            replay.made += 1;
            if !done_at_checkpoint.contains(nested.call.id()) {
                replay.expected.push_back(RecordedCall {
                    call: nested.call.clone(),
                    state: nested.state.clone(),
                    contract: nested.contract.cloned(),
                });
            }
        }
        replay
    }

    /// Fails unless `calls` are the next of those that were recorded, or go on from the last.
    pub(super) fn check(&self, calls: &[ToolCall]) -> Result<(), ToolError> {
        for (call, RecordedCall { call: expected, .. }) in calls.iter().zip(&self.expected) {
            if call.name() != expected.name() || call.canonical_arguments() != expected.canonical_arguments() {
                return Err(diverged(&format!("it called {} where it had called {}", show(call), show(expected))));
            }
        }
        Ok(())
    }

    pub(super) fn next(&mut self) -> Option<RecordedCall> {
        self.expected.pop_front()
    }

    pub(super) fn check_end(&self) -> Result<(), ToolError> {
        match self.expected.front() {
            Some(RecordedCall { call, .. }) => Err(diverged(&format!("it ended where it had called {}", show(call)))),
            None => Ok(()),
        }
    }
}

fn show(call: &ToolCall) -> String {
    format!("{} with {}", quoted(call.name()), clip(call.arguments(), 200))
}

fn diverged(how: &str) -> ToolError {
    ToolError::failed(format_args!("its replay after a pause diverged, and was stopped: {how}"))
}
