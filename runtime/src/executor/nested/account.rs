//! What a call's result says of the calls that were made inside it.

use std::collections::{BTreeMap, HashSet};

use super::{Journal, NestedCall, RecordKind};
use crate::call::{CallState, ToolCall, ToolResult, Totals};
use crate::json::clip;

/// How many tools an error lists.
const MAX_LISTED_TOOLS: usize = 20;
const MAX_EDIT_BYTES: usize = 1_000;

impl Journal {
    /// What was used inside the call `id`.
    pub(crate) fn totals(&self, id: &str) -> Totals {
        let mut totals = Totals::default();
        let mut ids = HashSet::from([id]);
        for nested in self.calls_inside(id) {
            ids.insert(nested.call.id());
            if nested.state.may_have_run() {
                totals.add_calls(nested.call.name(), 1);
            }
        }
        for record in self.records() {
            if let RecordKind::Spent(spending) = record.kind
                && ids.contains(record.id.as_str())
            {
                totals.spending.add(spending);
            }
        }
        totals
    }

    /// Gives `result` its totals and its notes. One that has totals has had its notes, and does not get them again.
    pub(crate) fn account_for(&self, mut result: ToolResult) -> ToolResult {
        let totals = self.totals(result.call().id());
        if result.nested().is_none() {
            result = self.with_notes(result);
        }
        result.with_nested(Some(totals))
    }

    /// Adds what the model could not know otherwise: which calls ran before an error, so that it does not simply try
    /// again, and which a person edited.
    fn with_notes(&self, mut result: ToolResult) -> ToolResult {
        let calls = self.calls_inside(result.call().id());
        if let Some(error) = result.error().cloned()
            && let Some(made) = describe(&calls)
        {
            // Another process may have gone on with the call.
            let which = if error.is_outcome_unknown() { "at least these" } else { "these" };
            let note = format!("It had made {which} calls: {made}.");
            let mut error = error.after_running();
            if calls.iter().any(|nested| is_outcome_unknown(nested.state)) {
                error = error.marked_as_unknown();
            }
            result = result.with_outcome(Err(error)).with_note(&note);
        }
        for edited in self.edited_among(&calls) {
            let arguments = clip(edited.arguments(), MAX_EDIT_BYTES);
            result = result.with_note(&format!("A person changed a call of {}, to {arguments}.", edited.name()));
        }
        result
    }

    /// Those that have run, as their results have them: with the arguments that they were given, and secrets masked.
    fn edited_among<'j>(&self, calls: &[NestedCall<'j>]) -> Vec<&'j ToolCall> {
        let mut edited = HashSet::new();
        for record in self.records() {
            if let RecordKind::State(CallState::Approved { edited: true, .. }) = record.kind {
                edited.insert(record.id.as_str());
            }
        }
        let results = calls.iter().filter_map(|nested| nested.state.result()).filter(|result| result.may_have_run());
        results.map(ToolResult::call).filter(|call| edited.contains(call.id())).collect()
    }
}

/// Such as `charge (2 succeeded, 1 failed), ship (1 of unknown outcome)`. None if no call ran.
fn describe(calls: &[NestedCall<'_>]) -> Option<String> {
    let mut by_tool: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
    for nested in calls.iter().filter(|nested| nested.state.may_have_run()) {
        *by_tool.entry(nested.call.name()).or_default().entry(fate(nested.state)).or_default() += 1;
    }
    let mut tools = Vec::new();
    for (name, fates) in by_tool.iter().take(MAX_LISTED_TOOLS) {
        let counts: Vec<_> = fates.iter().rev().map(|(fate, count)| format!("{count} {fate}")).collect();
        tools.push(format!("{} ({})", clip(name, 64), counts.join(", ")));
    }
    if by_tool.len() > MAX_LISTED_TOOLS {
        tools.push(format!("and calls of {} more tools", by_tool.len() - MAX_LISTED_TOOLS));
    }
    if tools.is_empty() { None } else { Some(tools.join(", ")) }
}

fn fate(state: &CallState) -> &'static str {
    match state.result() {
        Some(result) if !result.is_error() => "succeeded",
        _ if is_outcome_unknown(state) => "of unknown outcome",
        _ => "failed",
    }
}

fn is_outcome_unknown(state: &CallState) -> bool {
    state.may_have_started() || state.result().is_some_and(ToolResult::is_outcome_unknown)
}
