//! How far a call has come.

use serde::{Deserialize, Serialize};

use super::{Approved, ToolCall, ToolResult};

/// What a pending call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Need {
    /// A person's approval.
    Approval,
    /// Its result, which comes from elsewhere.
    Answer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallState {
    Due,
    /// `call` has the final arguments.
    Waiting {
        call: ToolCall,
        need: Need,
    },
    Approved {
        call: ToolCall,
        edited: bool,
    },
    Started,
    /// A call that its tool made has to wait. The tool will be replayed with `call`, which has the final arguments.
    Suspended {
        call: ToolCall,
    },
    /// Refused by the run, denied or answered, and not yet seen by an executor's hooks.
    #[serde(rename = "given")]
    Answered(ToolResult),
    Done(ToolResult),
}

impl CallState {
    pub(crate) fn result(&self) -> Option<&ToolResult> {
        match self {
            Self::Answered(result) | Self::Done(result) => Some(result),
            _ => None,
        }
    }

    /// Whether its effect may have begun. Whoever answers a call elsewhere may have acted on it already.
    pub(crate) fn may_have_started(&self) -> bool {
        matches!(self, Self::Started | Self::Suspended { .. } | Self::Waiting { need: Need::Answer, .. })
    }

    pub(crate) fn may_have_run(&self) -> bool {
        self.may_have_started() || self.result().is_some_and(ToolResult::may_have_run)
    }

    /// The call as an executor is to get it, with what was decided. None if there is nothing left for one to do.
    pub(crate) fn for_executor(&self, original: &ToolCall) -> Option<ToolCall> {
        match self {
            Self::Due => Some(original.clone()),
            Self::Waiting { .. } => Some(original.undecided()),
            Self::Approved { call, edited } => {
                Some(call.approved(Approved { original: original.clone(), was_edited: *edited }))
            }
            Self::Suspended { call } => Some(call.approved(Approved { original: original.clone(), was_edited: false })),
            Self::Answered(result) => Some(result.call().answered(result.outcome())),
            Self::Started | Self::Done(_) => None,
        }
    }

    pub(crate) fn belongs_to(&self, original: &ToolCall) -> bool {
        let is_same = |call: &ToolCall| call.id() == original.id() && call.name() == original.name();
        match self {
            Self::Due | Self::Started => true,
            Self::Waiting { call, .. } | Self::Approved { call, .. } | Self::Suspended { call } => is_same(call),
            Self::Answered(result) | Self::Done(result) => is_same(result.call()) && result.call().has_object(),
        }
    }
}
