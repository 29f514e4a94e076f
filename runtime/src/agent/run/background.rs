//! The later results of calls that run on in the background.

use std::collections::BTreeSet;

use super::{CallState, Phase, Run};
use crate::call::{ToolError, ToolResult};
use crate::model::{Message, Reply};

impl Run {
    /// Takes in background results, as [`Jobs::take_updates`](crate::Jobs::take_updates) gives them.
    ///
    /// They enter the history before the next request, or at once if the run has stopped.
    pub fn post(&mut self, results: impl IntoIterator<Item = ToolResult>) {
        self.hold(results);
        if matches!(self.phase, Phase::Stopped(_)) {
            self.deliver_inbox();
        }
    }

    /// Like [`post`](Self::post), but a run that has stopped keeps them for the next run's first request.
    pub fn hold(&mut self, results: impl IntoIterator<Item = ToolResult>) {
        self.inbox.extend(results);
    }

    /// The background results that have not entered the history yet.
    pub fn waiting_results(&self) -> &[ToolResult] {
        &self.inbox
    }

    /// Gives each call that has started, or runs in the background, an unknown outcome, so that no one waits for it.
    ///
    /// It is for a run that was loaded, since those calls belong to another process.
    pub fn give_up_running_calls(&mut self) {
        let lost_touch = || ToolError::cancelled("the conversation lost touch with it").outcome_unknown();
        if let Phase::Calls(step) = &mut self.phase {
            for (call, state) in step.reply.calls().iter().zip(&mut step.states) {
                if *state == CallState::Started {
                    let result = ToolResult::new(call, Err(lost_touch()));
                    *state = CallState::Done(match step.journals.remove(call.id()) {
                        Some(journal) => journal.account_for(result),
                        None => result,
                    });
                }
            }
        }
        let results = self.all_results();
        let ended: BTreeSet<_> =
            results.iter().filter(|result| !result.is_interim()).filter_map(|result| followed_call(result)).collect();
        let mut finals = Vec::new();
        for result in &results {
            let released_the_turn = result.is_interim() && followed_call(result).is_none();
            if released_the_turn && !ended.contains(result.call().id()) {
                finals.push(ToolResult::of(result.call().clone(), Err(lost_touch())).final_of(result.call()));
            }
        }
        self.hold(finals);
    }

    fn all_results(&self) -> Vec<&ToolResult> {
        let mut results = Vec::new();
        for message in self.history.iter() {
            if let Message::Results(of_step) = message {
                results.extend(of_step.iter());
            }
        }
        if let Some(step) = self.open_step() {
            results.extend(step.states.iter().filter_map(CallState::result));
        }
        results.extend(&self.inbox);
        results
    }

    /// Appends the waiting results to the history, behind a made-up reply that holds their calls.
    pub(super) fn deliver_inbox(&mut self) {
        if self.inbox.is_empty() {
            return;
        }
        let mut results = std::mem::take(&mut self.inbox);
        for result in &mut results {
            result.call = self.with_unique_id(&result.call);
        }
        let calls = results.iter().map(|result| result.call().clone()).collect();
        self.push(Message::Assistant(Reply::default().with_calls(calls).background()));
        self.push(Message::Results(results.into()));
    }
}

/// The id of the background call that this is a later result of.
fn followed_call(result: &ToolResult) -> Option<&str> {
    if let Some(id) = result.follows() {
        return Some(id);
    }
    // Runs that were saved without that field have it only in the result's own id.
    let id = result.call().id();
    match id.rsplit_once("_update_") {
        Some((call, number)) if number.parse::<u64>().is_ok() => Some(call),
        _ => id.strip_suffix("_final"),
    }
}
