//! Starting calls again that were in flight when their process died.

use super::{Change, Recorder, RunState, Standing, StoreError, StoredConversation};
use crate::agent::run::{CallState, Run};
use crate::call::ToolCall;

/// A call that kills every process which runs it must not be started for ever.
const MOST_REPEATS: u32 = 2;

impl Recorder {
    /// The calls that another process had in flight in the conversation that was loaded, if all could start again.
    pub(crate) async fn calls_cut_off(&self) -> Result<Vec<ToolCall>, StoreError> {
        self.last_seen(|stored| {
            let was_own_turn = stored.standing_writer == *self.writer;
            if was_own_turn { Vec::new() } else { repeatable_calls(stored) }
        })
        .await
    }

    /// Makes the calls that were [cut off](Self::calls_cut_off) due again, and then gives the run.
    pub(crate) async fn repeat_calls(&self, conversation: &str, calls: &[ToolCall]) -> Result<Option<Run>, StoreError> {
        self.amend(|stored: &StoredConversation| Ok(changes_to_repeat(stored, calls))).await?;
        self.load(conversation).await
    }
}

/// The calls in flight, or none if one of them has made calls of its own or has no tries left.
fn repeatable_calls(stored: &StoredConversation) -> Vec<ToolCall> {
    // One from a log of version 1 has no standing, so nothing says that its process has died.
    let (Some(step), Some(_)) = (&stored.open, &stored.standing) else { return Vec::new() };
    let mut calls = Vec::new();
    for (call, _) in step.calls().filter(|(_, state)| **state == CallState::Started) {
        let has_made_calls = step.journals.contains_key(call.id());
        let has_tries_left = step.repeats.get(call.id()).is_none_or(|repeats| *repeats < MOST_REPEATS);
        if has_made_calls || !has_tries_left {
            return Vec::new();
        }
        calls.push(call.clone());
    }
    calls
}

fn changes_to_repeat(stored: &StoredConversation, calls: &[ToolCall]) -> Vec<Change> {
    let Some(standing) = &stored.standing else { return Vec::new() };
    // An earlier try of this write may have landed, although it seemed to fail.
    if repeatable_calls(stored) != calls {
        return Vec::new();
    }
    let mut changes: Vec<_> = calls.iter().map(|call| Change::Repeat(call.id().to_owned())).collect();
    changes.push(Change::Standing(Standing { state: RunState::Ready, ..standing.clone() }));
    changes
}
