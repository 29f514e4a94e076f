//! Judging whether a run continues what a store holds, or contradicts it, as an outdated copy would.

use super::StoredConversation;
use crate::agent::run::{CallState, Header, OpenStep, Run, Stop};
use crate::call::{ErrorKind, Need, ToolCall, ToolResult};
use crate::executor::Journal;
use crate::model::{Message, Reply};

/// Whether nothing in `run` contradicts what others have stored.
///
/// This compares the whole history, so a recorder asks it only before its first write.
pub(super) fn agrees_with_store(stored: &StoredConversation, run: &Run) -> bool {
    let Some(last_run) = &stored.header else { return true };
    has_the_stored_history(stored, run) && may_follow(last_run, stored, run) && has_the_open_step(stored, run)
}

/// The checks that are made before every write. Their cost does not grow with the history.
pub(super) fn may_append(stored: &StoredConversation, run: &Run) -> bool {
    has_the_stored_owner(stored, run)
        && has_the_last_stored_message(stored, run)
        && !hides_a_stored_result(stored, run)
        && !reuses_a_run_id(stored, run)
}

/// A copy from before the conversation had an owner must neither remove that one nor bring another.
fn has_the_stored_owner(stored: &StoredConversation, run: &Run) -> bool {
    match &stored.header {
        Some(Header { owner: Some(owner), .. }) => run.owner() == Some(owner.as_str()),
        _ => true,
    }
}

fn has_the_stored_history(stored: &StoredConversation, run: &Run) -> bool {
    stored.history.len() <= run.history().len()
        && stored.history.iter().zip(run.history()).all(|(stored, own)| says_the_same(stored, own))
}

fn has_the_last_stored_message(stored: &StoredConversation, run: &Run) -> bool {
    let Some(last) = stored.history.last() else { return true };
    run.history().get(stored.history.len() - 1).is_some_and(|own| says_the_same(last, own))
}

/// Whether `run` is the store's last run and does not undo its stop, or else is a later one.
fn may_follow(last_run: &Header, stored: &StoredConversation, run: &Run) -> bool {
    if last_run.id == run.id() {
        let has_stopped = |stop: Option<&Stop>| stop.is_some_and(|stop| *stop != Stop::Paused);
        has_stopped(run.stop()) || !has_stopped(stored.status.stop.as_ref())
    } else {
        // Two runs that began at one position are rivals, even with the same prompt.
        run.header.first > last_run.first || stored.history.is_empty()
    }
}

/// Whether `run` is new, and has the id of one that is stored.
fn reuses_a_run_id(stored: &StoredConversation, run: &Run) -> bool {
    let is_this_run = |last: &Header| last.id == run.id() && last.first == run.header.first;
    stored.run_ids.contains(run.id()) && !stored.header.as_ref().is_some_and(is_this_run)
}

/// Whether the run has given up on a background call whose true result has been stored since.
fn hides_a_stored_result(stored: &StoredConversation, run: &Run) -> bool {
    let mut unstored: Vec<&ToolResult> = run.inbox.iter().collect();
    for message in &run.history()[stored.history.len()..] {
        if let Message::Results(results) = message {
            unstored.extend(results.iter());
        }
    }
    for given_up in unstored.iter().filter(|own| own.is_outcome_unknown()) {
        let id = given_up.call().id();
        if stored.inbox.iter().any(|arrived| arrived.call().id() == id && !arrived.is_outcome_unknown()) {
            return true;
        }
    }
    false
}

/// Whether `run` has the store's open step, with each call as far as it is stored or further.
fn has_the_open_step(stored: &StoredConversation, run: &Run) -> bool {
    let Some(stored_step) = &stored.open else { return true };
    let Some(own_step) = step_at(run, stored.history.len()) else { return false };
    is_same_reply(&stored_step.reply, &own_step.reply)
        && OpenCall::all_of(stored_step)
            .zip(OpenCall::all_of(&own_step))
            .all(|(stored, own)| call_agrees(&stored, &own))
}

/// All that one copy of a step knows of one of its calls.
struct OpenCall<'s> {
    call: &'s ToolCall,
    state: &'s CallState,
    journal: Option<&'s Journal>,
    /// How often it was made due again after its process died.
    repeats: Option<u32>,
}

impl<'s> OpenCall<'s> {
    fn all_of(step: &'s OpenStep) -> impl Iterator<Item = Self> {
        step.calls().map(|(call, state)| Self {
            call,
            state,
            journal: step.journals.get(call.id()),
            repeats: step.repeats.get(call.id()).copied(),
        })
    }
}

fn call_agrees(stored: &OpenCall<'_>, own: &OpenCall<'_>) -> bool {
    let is_unanswered = own.state.result().is_none();
    // An edit shows in the reply's call, also once that has started.
    if matches!(stored.state, CallState::Approved { .. }) && is_unanswered && stored.call != own.call {
        return false;
    }
    // A copy from before a call was repeated does not know that it has started once.
    if stored.state.result().is_none() && stored.repeats > own.repeats {
        return may_take_over(&CallState::Started, own.state);
    }
    if let Some(journal) = stored.journal {
        // A decision in the journal of a call that has started is one that another process is acting on.
        let is_taken = *stored.state == CallState::Started && is_unanswered && journal.has_decision(stored.call.id());
        if is_taken || !knows_all_of(journal, own) {
            return false;
        }
    }
    may_take_over(stored.state, own.state)
}

/// Whether the own copy of a call has all that its stored journal shows to have happened.
fn knows_all_of(stored: &Journal, own: &OpenCall<'_>) -> bool {
    match own.state.result() {
        Some(result) => result.nested().cloned().unwrap_or_default().has_calls_of(&stored.totals(own.call.id())),
        None => own.journal.is_some_and(|journal| journal.records().starts_with(stored.records())),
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
fn says_the_same(left: &Message, right: &Message) -> bool {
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
