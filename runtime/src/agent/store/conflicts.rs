//! Judging whether a run goes on from what a store holds, or from an older copy of it.

use super::Replay;
use crate::agent::run::{CallState, OpenStep, Run, Stop};
use crate::call::{ErrorKind, Need, ToolCall, ToolResult};
use crate::executor::Journal;
use crate::model::{Message, Reply};

/// Whether nothing in `run` contradicts what others have stored. A recorder asks this before its first write.
pub(super) fn goes_on_from(stored: &Replay, run: &Run) -> bool {
    let Some(header) = &stored.header else { return true };
    if stored.history.len() > run.history.len() {
        return false;
    }
    if !stored.history.iter().zip(run.history()).all(|(stored, own)| says_the_same(stored, own)) {
        return false;
    }
    if header.id == run.id() {
        let has_stopped = |stop: Option<&Stop>| stop.is_some_and(|stop| *stop != Stop::Paused);
        if has_stopped(stored.status.stop.as_ref()) && !has_stopped(run.stop()) {
            return false;
        }
    } else if header.first >= run.header.first && !stored.history.is_empty() {
        // Another run that began here is another run, even with the same prompt.
        return false;
    }
    let Some(stored_step) = &stored.open else { return true };
    let Some(own_step) = step_at(run, stored.history.len()) else { return false };
    if !is_same_reply(&stored_step.reply, &own_step.reply) {
        return false;
    }
    stored_step.calls().zip(own_step.calls()).all(|((call, stored), (own_call, own))| {
        let id = call.id();
        // An edit shows in the reply's call, also once that has started.
        if matches!(stored, CallState::Approved { .. }) && own.result().is_none() && call != own_call {
            return false;
        }
        // A copy from before a call was repeated does not know that it has started once.
        if stored.result().is_none() && stored_step.repeats.get(id) > own_step.repeats.get(id) {
            return may_take_over(&CallState::Started, own);
        }
        let Some(journal) = stored_step.journals.get(id) else { return may_take_over(stored, own) };
        // A decision in the journal of a call that has started is one that another process is acting on.
        let is_taken = *stored == CallState::Started && own.result().is_none() && journal.has_decision(id);
        may_take_over(stored, own) && !is_taken && knows_all_of(journal, id, own, own_step.journals.get(id))
    })
}

/// Whether the own copy of the call `id` has all that its stored journal shows to have happened.
fn knows_all_of(stored: &Journal, id: &str, own: &CallState, own_journal: Option<&Journal>) -> bool {
    match own.result() {
        Some(result) => result.nested().cloned().unwrap_or_default().has_calls_of(&stored.totals(id)),
        None => own_journal.is_some_and(|own| own.records().starts_with(stored.records())),
    }
}

/// Whether a process that did not write `stored` may go on from it to `own`.
fn may_take_over(stored: &CallState, own: &CallState) -> bool {
    let is_cancelled = |result: &ToolResult| result.error().is_some_and(|error| error.kind() == ErrorKind::Cancelled);
    match (stored, own) {
        (CallState::Done(stored), CallState::Done(own)) => is_same_result(stored, own),
        (CallState::Done(_), _) => false,
        // Only the process that started a call can know more than that it did.
        (CallState::Started, CallState::Done(own)) => own.is_outcome_unknown(),
        // The write of its pause may have failed.
        (CallState::Started, own) => matches!(own, CallState::Suspended { .. }),
        // It was handed out, so it may be answered, but not handed out again or called not run.
        (CallState::Waiting { need: Need::Answer, .. }, CallState::Done(own)) => {
            own.is_outcome_unknown() || !is_cancelled(own)
        }
        (CallState::Waiting { need: Need::Answer, .. }, own) => {
            matches!(own, CallState::Waiting { need: Need::Answer, .. } | CallState::Answered(_))
        }
        // A decision is final. Hooks may since have changed the answer's text.
        (CallState::Answered(stored), CallState::Answered(own)) => is_same_result(stored, own),
        (CallState::Answered(_), CallState::Done(own)) => own.attempts() == 0,
        (CallState::Answered(_), _) => false,
        (CallState::Suspended { .. }, CallState::Done(own)) => own.may_have_run(),
        (CallState::Suspended { .. }, own) => matches!(own, CallState::Suspended { .. } | CallState::Started),
        // An approval is carried out as it was given, or else cancelled with its run.
        (CallState::Approved { .. }, CallState::Started | CallState::Suspended { .. } | CallState::Done(_)) => true,
        (CallState::Approved { .. }, own) => stored == own,
        // Nothing has happened to the call yet.
        (CallState::Due | CallState::Waiting { .. }, _) => true,
    }
}

/// The reply with calls at this position, whether its step is still open or in the history.
pub(super) fn step_at(run: &Run, position: usize) -> Option<OpenStep> {
    match run.history().get(position..)? {
        [] => run.open_step().cloned(),
        [Message::Assistant(reply), Message::Results(results), ..] => Some(OpenStep {
            states: results.iter().cloned().map(CallState::Done).collect(),
            ..OpenStep::new(reply.clone())
        }),
        _ => None,
    }
}

/// Whether a model reads the same in both. Timings and the like may differ, as in a log of version 1.
pub(super) fn says_the_same(left: &Message, right: &Message) -> bool {
    match (left, right) {
        (Message::User(left), Message::User(right)) => left == right,
        (Message::Assistant(left), Message::Assistant(right)) => is_same_reply(left, right),
        (Message::Results(left), Message::Results(right)) => {
            left.len() == right.len() && left.iter().zip(right.iter()).all(|(left, right)| is_same_result(left, right))
        }
        _ => false,
    }
}

pub(super) fn is_same_reply(left: &Reply, right: &Reply) -> bool {
    left.text() == right.text() && left.calls().iter().map(id_and_name).eq(right.calls().iter().map(id_and_name))
}

fn id_and_name(call: &ToolCall) -> (&str, &str) {
    (call.id(), call.name())
}

pub(super) fn is_same_result(left: &ToolResult, right: &ToolResult) -> bool {
    left.call().id() == right.call().id()
        && left.text() == right.text()
        && left.is_error() == right.is_error()
        && left.attachments() == right.attachments()
}
