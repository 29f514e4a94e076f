//! All that has happened inside one outermost call, as a list that only grows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::checkpoint::Checkpoint;
use crate::call::{CallState, Spending, ToolCall, ToolResult};
use crate::tool::Contract;

/// Clones are cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Journal(Arc<Vec<Arc<Record>>>);

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The call that it is about.
    pub(crate) id: String,
    pub(crate) kind: RecordKind,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RecordKind {
    /// Its tool made this call.
    Made(ToolCall),
    State(CallState),
    /// What its tool was when it began to wait, or was first held behind a call that does.
    Contract(RecordedContract),
    /// An agent that its tool runs asked a model.
    Spent(Spending),
    /// What its tool goes on from, instead of replaying the calls that are done.
    Checkpoint(Checkpoint),
}

/// A schema can be large, and a thousand calls of one tool can wait. So only the first of them records it.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RecordedContract {
    /// Empty if an earlier call has it.
    #[serde(flatten)]
    pub(super) own: Arc<Contract>,
    /// The id of that call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) same_as: Option<String>,
}

/// A call, as the records so far describe it.
#[derive(Clone, Copy)]
pub(crate) struct NestedCall<'j> {
    pub(crate) parent: &'j str,
    /// As it was made.
    pub(crate) call: &'j ToolCall,
    pub(crate) state: &'j CallState,
    pub(crate) contract: Option<&'j Arc<Contract>>,
}

/// A call whose tool is to be replayed. It rides in that call, and in the calls that wait inside it.
pub(crate) struct Suspension {
    /// With the arguments that its tool ran with.
    pub(crate) call: ToolCall,
    pub(crate) journal: Journal,
}

/// The id of the call that `parent` makes as its `number`th.
pub(super) fn nested_id(parent: &str, number: usize) -> String {
    format!("{parent}/{number}")
}

/// Whether a nested call could get this id, so that no other call may have it.
pub(crate) fn looks_nested(id: &str) -> bool {
    id.rsplit_once('/').is_some_and(|(_, number)| number.parse::<usize>().is_ok())
}

impl Journal {
    pub(crate) fn records(&self) -> &[Arc<Record>] {
        &self.0
    }

    pub(crate) fn push(&mut self, id: &str, kind: RecordKind) {
        self.extend(&[Arc::new(Record { id: id.to_owned(), kind })]);
    }

    pub(crate) fn extend(&mut self, records: &[Arc<Record>]) {
        Arc::make_mut(&mut self.0).extend_from_slice(records);
    }

    /// The one change to earlier records, for those that no store has yet. `replacement` gives None to keep a state.
    pub(crate) fn replace_states(&mut self, replacement: impl Fn(&CallState) -> Option<CallState>) {
        for record in Arc::make_mut(&mut self.0) {
            if let RecordKind::State(state) = &record.kind
                && let Some(new_state) = replacement(state)
            {
                *record = Arc::new(Record { id: record.id.clone(), kind: RecordKind::State(new_state) });
            }
        }
    }

    /// The calls at any depth inside the call `id`, in the order in which they were made.
    pub(crate) fn calls_inside(&self, id: &str) -> Vec<NestedCall<'_>> {
        let mut calls: Vec<NestedCall<'_>> = Vec::new();
        let mut positions: HashMap<&str, usize> = HashMap::new();
        let mut contracts: HashMap<&str, &Arc<Contract>> = HashMap::new();
        for record in self.records() {
            match (&record.kind, positions.get(record.id.as_str()).copied()) {
                (RecordKind::Made(call), position) if position.is_some() || record.id == id => {
                    positions.insert(call.id(), calls.len());
                    calls.push(NestedCall { parent: &record.id, call, state: &CallState::Due, contract: None });
                }
                (RecordKind::State(state), Some(position)) => calls[position].state = state,
                (RecordKind::Contract(RecordedContract { own, same_as }), position) => {
                    let earlier = same_as.as_deref().and_then(|id| contracts.get(id).copied());
                    let contract = earlier.unwrap_or(own);
                    contracts.insert(&record.id, contract);
                    if let Some(position) = position {
                        calls[position].contract = Some(contract);
                    }
                }
                _ => {}
            }
        }
        calls
    }

    /// The calls that a replay of the suspended call `id` would come to: its own, and those inside suspended ones.
    pub(crate) fn reachable_from(&self, id: &str) -> Vec<NestedCall<'_>> {
        let mut suspended = HashSet::from([id]);
        let mut reachable = Vec::new();
        for nested in self.calls_inside(id) {
            if suspended.contains(nested.parent) {
                if let CallState::Suspended { .. } = nested.state {
                    suspended.insert(nested.call.id());
                }
                reachable.push(nested);
            }
        }
        reachable
    }

    /// Whether a replay of the call `id` would come to a call in such a state.
    pub(crate) fn reaches(&self, id: &str, is_such: impl Fn(&CallState) -> bool) -> bool {
        self.reachable_from(id).iter().any(|nested| is_such(nested.state))
    }

    /// Whether a call inside the call `id` waits for a decision.
    pub(crate) fn has_pending(&self, id: &str) -> bool {
        self.reaches(id, |state| matches!(state, CallState::Waiting { .. }))
    }

    /// Whether a decision inside the call `id` has yet to be acted on.
    pub(crate) fn has_decision(&self, id: &str) -> bool {
        self.reaches(id, |state| matches!(state, CallState::Approved { .. } | CallState::Answered(_)))
    }

    /// The suspended `call` as an executor is to get it. It is held while no call inside it has been decided.
    pub(crate) fn resume(&self, call: ToolCall) -> ToolCall {
        if !self.has_decision(call.id()) {
            return call.original().undecided();
        }
        let suspension = Suspension { call: call.without_ruling(), journal: self.clone() };
        call.with_suspension(Arc::new(suspension))
    }

    /// Whether each state is about the call that has it, which a journal from outside need not be.
    pub(crate) fn is_well_formed(&self, id: &str) -> bool {
        self.calls_inside(id).iter().all(|nested| nested.state.belongs_to(nested.call))
    }
}

impl Record {
    /// About how much memory it keeps.
    pub(super) fn bytes(&self) -> usize {
        match &self.kind {
            RecordKind::Made(call) => call.arguments().len(),
            RecordKind::State(CallState::Done(result)) => bytes_of(result),
            RecordKind::Checkpoint(checkpoint) => checkpoint.rest.len(),
            RecordKind::Contract(contract) => contract.own.schema.len(),
            RecordKind::State(_) | RecordKind::Spent(_) => 0,
        }
    }
}

fn bytes_of(result: &ToolResult) -> usize {
    let attachments: usize = result.full_attachments().iter().filter_map(|file| file.bytes()).map(<[u8]>::len).sum();
    let data = if result.is_json() { None } else { result.data() };
    result.full_text().len() + data.map_or(0, str::len) + attachments
}
