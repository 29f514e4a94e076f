//! Starting calls again that were in flight when their process died.

use super::{Change, Recorder, Replay, RunState, Standing, StoreError};
use crate::agent::run::{CallState, Run};

/// A call that kills every process which runs it must not be started for ever.
const MOST_REPEATS: u32 = 2;

impl Recorder {
    /// Whether it loaded a conversation in which another process had calls in flight that could start again.
    pub(crate) async fn saw_calls_cut_off(&self) -> Result<bool, StoreError> {
        self.knows(|stored| stored.standing_writer != *self.writer && !repeats(stored, |_| true).is_empty()).await
    }

    /// Makes those calls due again, if `is_safe` holds for the name of each, and then gives the run.
    pub(crate) async fn repeat_calls(
        &self,
        conversation: &str,
        is_safe: impl Fn(&str) -> bool + Sync,
    ) -> Result<Option<Run>, StoreError> {
        if self.knows(|stored| repeats(stored, &is_safe).is_empty()).await? {
            return Ok(None);
        }
        self.amend(|stored: &Replay| Ok(repeats(stored, &is_safe))).await?;
        self.load(conversation).await
    }
}

/// What lets the calls in flight start again. Nothing unless all of them may.
fn repeats(stored: &Replay, is_safe: impl Fn(&str) -> bool) -> Vec<Change> {
    let (Some(step), Some(standing)) = (&stored.open, &stored.standing) else { return Vec::new() };
    let mut changes = Vec::new();
    for (call, _) in step.calls().filter(|(_, state)| **state == CallState::Started) {
        let has_made_calls = step.journals.contains_key(call.id());
        let has_tries_left = step.repeats.get(call.id()).is_none_or(|repeats| *repeats < MOST_REPEATS);
        if has_made_calls || !has_tries_left || !is_safe(call.name()) {
            return Vec::new();
        }
        changes.push(Change::Repeat(call.id().to_owned()));
    }
    if !changes.is_empty() {
        changes.push(Change::Standing(Standing { state: RunState::Ready, ..standing.clone() }));
    }
    changes
}
