//! What must be appended to a stored conversation to bring it up to a run.

use std::sync::Arc;

use super::conflicts::{is_same_reply, is_same_result, may_append, step_at};
use super::{Change, Entry, Status, StoreError, StoredConversation};
use crate::agent::run::{CallState, OpenStep, Run};
use crate::executor::Journal;
use crate::model::{DeclaredTool, Message};

/// The entries that store a whole run.
pub(crate) fn entries_of(run: &Run, writer: &str) -> Result<Vec<Entry>, StoreError> {
    Ok(changes(&StoredConversation::default(), run)?.into_iter().map(|change| Entry::new(writer, change)).collect())
}

/// It looks only at what is new, so its cost does not grow with the history.
pub(super) fn changes(stored: &StoredConversation, run: &Run) -> Result<Vec<Change>, StoreError> {
    if !may_append(stored, run) {
        return Err(StoreError::conflict());
    }
    let mut changes =
        Changes { stored, run, list: Vec::new(), has_header: stored.header.as_ref() == Some(&run.header) };
    if stored.header.is_none() {
        changes.add_header();
    }
    changes.add_tools();
    changes.add_messages()?;
    changes.add_status();
    Ok(changes.list)
}

struct Changes<'c> {
    stored: &'c StoredConversation,
    run: &'c Run,
    list: Vec<Change>,
    /// Whether the run's header is stored, or in the list.
    has_header: bool,
}

impl Changes<'_> {
    fn add_header(&mut self) {
        if !self.has_header {
            self.list.push(Change::Run(Box::new(self.run.header.clone())));
            self.has_header = true;
        }
    }

    fn add_tools(&mut self) {
        let tools = self.run.declarations.saved();
        if !is_same_list(self.stored.tools.as_ref(), tools) {
            self.list.push(Change::Tools { position: self.stored.history.len(), tools: tools.cloned() });
        }
        if self.stored.callable != self.run.callable {
            self.list.push(Change::Callable(self.run.callable.clone()));
        }
    }

    fn add_messages(&mut self) -> Result<(), StoreError> {
        let history = self.run.history();
        let mut position = self.stored.history.len();
        if let Some(stored_step) = &self.stored.open {
            let own_step = step_at(self.run, position).ok_or_else(StoreError::conflict)?;
            position = self.add_calls(stored_step, &own_step, position)?;
        }
        while position <= history.len() {
            // What comes before the run's first message belongs to the run before it.
            if position >= self.run.header.first {
                self.add_header();
            }
            if let Some(step) = step_at(self.run, position) {
                self.list.push(Change::Reply { position, reply: step.reply.clone() });
                position = self.add_calls(&OpenStep::new(step.reply.clone()), &step, position)?;
                continue;
            }
            match history.get(position) {
                Some(Message::User(prompt)) => self.list.push(Change::Prompt { position, prompt: prompt.clone() }),
                Some(Message::Assistant(reply)) => self.list.push(Change::Reply { position, reply: reply.clone() }),
                Some(Message::Results(_)) => return Err(StoreError::conflict()),
                None => {}
            }
            position += 1;
        }
        self.add_header();
        Ok(())
    }

    /// Gives the position after the step.
    fn add_calls(&mut self, stored: &OpenStep, own: &OpenStep, position: usize) -> Result<usize, StoreError> {
        if !is_same_reply(&stored.reply, &own.reply) {
            return Err(StoreError::conflict());
        }
        let is_open = position == self.run.history().len();
        for ((stored_call, stored_state), (call, state)) in stored.calls().zip(own.calls()) {
            if is_open && stored_call != call {
                self.list.push(Change::Edit(call.clone()));
            }
            if state.result().is_none() {
                self.add_nested(call.id(), stored, own)?;
            }
            match (stored_state, state) {
                (CallState::Done(stored), CallState::Done(own)) if is_same_result(stored, own) => {}
                // A result is never replaced, and a call that has started never becomes due again.
                (CallState::Done(_), _) => return Err(StoreError::conflict()),
                (
                    CallState::Started | CallState::Suspended { .. },
                    CallState::Due | CallState::Waiting { .. } | CallState::Approved { .. },
                ) => return Err(StoreError::conflict()),
                _ if stored_state == state => {}
                _ => {
                    let detail = cause_of_failure(state);
                    self.list.push(Change::Call { id: call.id().to_owned(), state: state.clone(), detail });
                }
            }
        }
        if !is_open {
            self.list.push(Change::StepEnded);
        }
        Ok(position + 2)
    }

    fn add_nested(&mut self, id: &str, stored: &OpenStep, own: &OpenStep) -> Result<(), StoreError> {
        let stored = stored.journals.get(id).map(Journal::records).unwrap_or_default();
        let own = own.journals.get(id).map(Journal::records).unwrap_or_default();
        // This is quick, since records that both share are compared by address alone.
        let Some(new) = own.strip_prefix(stored) else { return Err(StoreError::conflict()) };
        if !new.is_empty() {
            self.list.push(Change::Nested { id: id.to_owned(), records: new.to_vec() });
        }
        Ok(())
    }

    fn add_status(&mut self) {
        let Self { stored, run, .. } = *self;
        let status = Status {
            stop: run.stop().cloned(),
            tally: run.tally.clone(),
            prefix: run.prefix,
            must_check_answers: run.open_step().is_some_and(|step| step.must_check_answers),
        };
        let is_new_run = stored.header.as_ref().is_none_or(|header| header.id != run.id());
        if is_new_run || status != stored.status {
            self.list.push(Change::Status(status));
        }
        if stored.view != run.view {
            self.list.push(Change::View(run.view.clone()));
        }
        if !stored.inbox.starts_with(&run.inbox) {
            self.list.push(Change::Waiting(run.inbox.clone()));
        }
    }
}

fn cause_of_failure(state: &CallState) -> Option<String> {
    let error = state.result()?.error()?;
    Some(error.source()?.to_string())
}

fn is_same_list(left: Option<&Arc<[DeclaredTool]>>, right: Option<&Arc<[DeclaredTool]>>) -> bool {
    match (left, right) {
        (Some(left), Some(right)) => Arc::ptr_eq(left, right) || left == right,
        (left, right) => left.is_none() && right.is_none(),
    }
}
