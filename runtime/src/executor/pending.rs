//! A call that waits.

use serde::{Deserialize, Serialize};

use super::Journal;
use crate::call::{CallState, Need, ToolCall};

/// A call that a paused run waits on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PendingCall {
    /// The call, with the mended and checked arguments that would run.
    pub call: ToolCall,
    /// What it waits for.
    pub need: Need,
    /// For a call that a tool made, such as a script or a sub-agent, the id of that tool's call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

impl PendingCall {
    pub(crate) fn new(call: ToolCall, need: Need) -> Self {
        Self { call, need, parent: None }
    }

    /// Those that wait inside the suspended call `id`.
    pub(crate) fn inside(id: &str, journal: &Journal) -> Vec<Self> {
        let mut pending = Vec::new();
        for nested in journal.reachable_from(id) {
            if let CallState::Waiting { call, need } = nested.state {
                pending.push(Self { call: call.clone(), need: *need, parent: Some(nested.parent.to_owned()) });
            }
        }
        pending
    }
}
