//! One change to a conversation, as a store keeps it.

use std::fmt;
use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Standing, StoreError, StoreErrorKind};
use crate::agent::run::{CallState, Header, Prefix, Stop, Tally, View};
use crate::call::{ToolCall, ToolResult};
use crate::executor::Record;
use crate::model::{DeclaredTool, Prompt, Reply};

const VERSION: u64 = 1;

/// One change to a conversation. A store keeps it as it is, most simply as its [JSON text](Self::to_json).
///
/// It can hold prompts, results and the detail of internal errors. Each carries the version of its format, and later
/// releases will read it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(deserialize_with = "known_version")]
    version: u64,
    /// Lets a recorder know a write of its own whose answer it never got.
    pub(super) writer: String,
    pub(crate) change: Change,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// A run begins, or its settings change.
    Run(Box<Header>),
    /// The declared tools from this position of the history on.
    Tools {
        position: usize,
        tools: Option<Arc<[DeclaredTool]>>,
    },
    Callable(Option<Vec<String>>),
    Prompt {
        position: usize,
        prompt: Prompt,
    },
    /// One with calls opens a step. One without enters the history at once.
    Reply {
        position: usize,
        reply: Reply,
    },
    /// A person changed the arguments of a call of the open step.
    Edit(ToolCall),
    /// A call of the open step has a new state.
    Call {
        id: String,
        state: CallState,
        /// The source of its error, which the model does not see.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    /// More of what has happened inside a call of the open step.
    Nested {
        id: String,
        records: Vec<Arc<Record>>,
    },
    /// The process that had started this call of the open step has died, and the call may start again.
    Repeat(String),
    /// The open step enters the history.
    StepEnded,
    Status(Status),
    /// How the conversation is listed from now on.
    Standing(Standing),
    /// What is sent of the history from now on.
    View(View),
    /// These background results wait, ahead of any others that do.
    Waiting(Vec<ToolResult>),
    /// A background call's final result has come, perhaps between turns.
    Arrived(ToolResult),
    /// Why a turn failed, for people to read.
    Failed(String),
}

/// How the run stands.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) stop: Option<Stop>,
    pub(crate) tally: Tally,
    pub(crate) prefix: Prefix,
    #[serde(rename = "has_after_hooks")]
    pub(crate) must_check_answers: bool,
}

impl Entry {
    pub(super) fn new(writer: &str, change: Change) -> Self {
        Self { version: VERSION, writer: writer.to_owned(), change }
    }

    /// The entry as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this version or an earlier one.
    pub fn from_json(json: &str) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Label {
            version: u64,
        }
        serde_json::from_str(json).map_err(|error| match serde_json::from_str(json) {
            Ok(Label { version }) if version > VERSION => {
                StoreError::new(StoreErrorKind::Newer, unknown_version(version))
            }
            _ => StoreError::damaged(error),
        })
    }
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match u64::deserialize(deserializer)? {
        version @ 1..=VERSION => Ok(version),
        version => Err(D::Error::custom(unknown_version(version))),
    }
}

fn unknown_version(version: u64) -> String {
    format!("a stored entry has version {version}, and this toolwright reads 1 to {VERSION}; upgrade it")
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entry({})", self.to_json())
    }
}
