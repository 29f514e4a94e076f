//! From a conversation's entries back to a run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Change, Entry, RunState, Standing, Status, StoreError};
use crate::agent::run::{CallState, Declarations, Header, OpenStep, Phase, Run, Stop, View};
use crate::call::ToolResult;
use crate::json::quoted;
use crate::model::{DeclaredTool, Message};

/// A conversation as the entries so far describe it.
#[derive(Clone, Default)]
pub(crate) struct StoredConversation {
    /// How many entries there were.
    pub(super) position: u64,
    pub(crate) header: Option<Header>,
    pub(crate) status: Status,
    pub(super) view: View,
    pub(crate) tools: Option<Arc<[DeclaredTool]>>,
    pub(super) callable: Option<Vec<String>>,
    pub(crate) history: Vec<Message>,
    pub(crate) open: Option<OpenStep>,
    pub(crate) inbox: Vec<ToolResult>,
    /// By id, the background results that are in the history.
    delivered: HashMap<String, Outcome>,
    /// Of all its runs, the last one too.
    pub(super) run_ids: HashSet<String>,
    pub(super) standing: Option<Standing>,
    /// Who wrote `standing`.
    pub(super) standing_writer: String,
    /// By id, what the open step's calls were just before they started.
    before_start: HashMap<String, CallState>,
}

/// What a background result says of its call.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Known,
    /// The call was given up, so its true result may still come.
    Unknown,
}

impl StoredConversation {
    pub(crate) fn of(entries: Vec<Entry>) -> Result<Self, StoreError> {
        let mut replay = Self::default();
        replay.extend(entries)?;
        Ok(replay)
    }

    pub(super) fn extend(&mut self, entries: Vec<Entry>) -> Result<(), StoreError> {
        for entry in entries {
            self.apply(entry).map_err(|fault| StoreError::damaged(format_args!("entry {}: {fault}", self.position)))?;
            self.position += 1;
        }
        Ok(())
    }

    /// The run to go on with, if anything is stored.
    ///
    /// A step with a call in flight is closed: whoever started that call has died, or will now meet a conflict.
    pub(crate) fn load(&self, conversation: &str) -> Result<Option<Run>, StoreError> {
        let Some(mut run) = self.to_run(conversation)? else { return Ok(None) };
        if self.open.as_ref().is_some_and(|step| step.states.contains(&CallState::Started)) {
            run.end_interrupted_step();
        }
        Ok(Some(run))
    }

    /// The run exactly as it was last recorded.
    pub(crate) fn to_run(&self, conversation: &str) -> Result<Option<Run>, StoreError> {
        let header = match &self.header {
            Some(header) => header,
            None if self.position == 0 => return Ok(None),
            None => return Err(StoreError::damaged("it has no run")),
        };
        let mut run = Run::blank(conversation.to_owned());
        run.header = header.clone();
        run.tally = self.status.tally.clone();
        run.prefix = self.status.prefix;
        run.view = self.view.clone();
        run.declarations = Declarations::load(self.tools.clone());
        run.callable = self.callable.clone();
        run.history = Arc::new(self.history.clone());
        run.inbox = self.inbox.clone();
        run.phase = match (&self.open, &self.status.stop) {
            (Some(step), _) => {
                Phase::Calls(OpenStep { must_check_answers: self.status.must_check_answers, ..step.clone() })
            }
            (None, None | Some(Stop::Paused)) => Phase::Ask,
            (None, Some(stop)) => Phase::Stopped(stop.clone()),
        };
        run.revive().map(Some).map_err(StoreError::damaged)
    }

    /// The writer that is in the middle of a turn, unless it has died.
    pub(super) fn running_writer(&self) -> Option<&str> {
        match self.standing.as_ref()?.state {
            RunState::Running => Some(&self.standing_writer),
            _ => None,
        }
    }

    pub(super) fn is_running_elsewhere(&self, own_writer: &str) -> bool {
        self.running_writer().is_some_and(|writer| writer != own_writer)
    }

    /// The result of a background call, under an id of its own if another process has given that call up meanwhile.
    pub(super) fn as_arrival(&self, result: &ToolResult) -> ToolResult {
        let id = result.call().id();
        let is_given_up = self.delivered.get(id) == Some(&Outcome::Unknown)
            || self.inbox.iter().any(|waiting| waiting.call().id() == id && waiting.is_outcome_unknown());
        let mut arrival = result.clone();
        if is_given_up && !result.is_outcome_unknown() {
            arrival.call = result.call().clone().with_id(format!("{id}_late"));
        }
        arrival
    }

    fn apply(&mut self, entry: Entry) -> Result<(), String> {
        match entry.change {
            Change::Run(header) => {
                self.run_ids.insert(header.id.clone());
                self.header = Some(*header);
            }
            Change::Tools { tools, .. } => self.tools = tools,
            Change::Callable(callable) => self.callable = callable,
            Change::Prompt { position, prompt } => {
                self.expect_message_at(position)?;
                self.history.push(Message::User(prompt));
            }
            Change::Reply { position, reply } => {
                self.expect_message_at(position)?;
                if reply.calls().is_empty() {
                    self.history.push(Message::Assistant(reply));
                } else {
                    self.open = Some(OpenStep::new(reply));
                }
            }
            Change::Edit(call) => self.open_step()?.replace_call(&call),
            Change::Call { id, state, detail } => self.set_state(&id, state, detail)?,
            Change::Nested { id, records } => self.open_step()?.journals.entry(id).or_default().extend(&records),
            Change::Repeat(id) => self.repeat(id)?,
            Change::StepEnded => self.end_step()?,
            Change::Status(status) => self.status = status,
            Change::Standing(standing) => {
                self.standing = Some(standing);
                self.standing_writer = entry.writer;
            }
            Change::View(view) => self.view = view,
            Change::Waiting(results) => {
                let others = std::mem::replace(&mut self.inbox, results);
                for result in others {
                    self.add_to_inbox(result);
                }
            }
            Change::Arrived(result) => self.add_to_inbox(result),
            Change::Failed(_) => {}
        }
        Ok(())
    }

    fn expect_message_at(&self, position: usize) -> Result<(), String> {
        if position == self.history.len() && self.open.is_none() {
            Ok(())
        } else {
            Err(format!("message {position} is out of place"))
        }
    }

    fn open_step(&mut self) -> Result<&mut OpenStep, String> {
        self.open.as_mut().ok_or_else(|| "no step is open".to_owned())
    }

    fn set_state(&mut self, id: &str, state: CallState, detail: Option<String>) -> Result<(), String> {
        let step = self.open_step()?;
        let position = step.reply.calls().iter().position(|call| call.id() == id);
        let position = position.ok_or_else(|| format!("the open step has no call {}", quoted(id)))?;
        if let CallState::Done(_) = step.states[position] {
            return Err(format!("call {} has a result already", quoted(id)));
        }
        if let CallState::Done(_) = state {
            step.journals.remove(id);
        }
        let is_start = state == CallState::Started;
        let state = match (state, detail) {
            (CallState::Done(result), Some(detail)) => CallState::Done(result.with_error_detail(detail)),
            (state, _) => state,
        };
        let before = std::mem::replace(&mut step.states[position], state);
        if is_start {
            self.before_start.insert(id.to_owned(), before);
        }
        Ok(())
    }

    fn repeat(&mut self, id: String) -> Result<(), String> {
        let before = self.before_start.remove(&id).ok_or_else(|| format!("call {} has not started", quoted(&id)))?;
        self.set_state(&id, before, None)?;
        *self.open_step()?.repeats.entry(id).or_default() += 1;
        Ok(())
    }

    fn end_step(&mut self) -> Result<(), String> {
        let step = self.open_step()?.closed().ok_or("the step ends before all its calls have results")?;
        if step.reply().is_background() {
            for result in step.results() {
                let outcome = if result.is_outcome_unknown() { Outcome::Unknown } else { Outcome::Known };
                self.delivered.insert(result.call().id().to_owned(), outcome);
            }
            self.inbox.retain(|result| !self.delivered.contains_key(result.call().id()));
        }
        self.history.push(Message::Assistant(step.reply().clone()));
        self.history.push(Message::Results(step.results().into()));
        self.open = None;
        self.before_start.clear();
        Ok(())
    }

    /// A background task's write can come after the driver's own write of the same result.
    fn add_to_inbox(&mut self, result: ToolResult) {
        let id = result.call().id();
        if !self.delivered.contains_key(id) && !self.inbox.iter().any(|waiting| waiting.call().id() == id) {
            self.inbox.push(result);
        }
    }
}
