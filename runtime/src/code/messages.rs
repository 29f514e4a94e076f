//! What a script's thread and its call tell each other. They take turns.

use std::time::Instant;

use super::limits::ScriptLimits;
use crate::call::{ErrorKind, ToolCall, ToolError};
use crate::text::counted;

/// Lets the script run on.
pub(super) struct Go {
    /// One for each call that it last asked for.
    pub(super) answers: Vec<Result<Value, ToolError>>,
    /// None for a time that is too far off to name.
    pub(super) deadline: Option<Instant>,
}

/// What a call gives a script, or a script its caller.
pub(super) enum Value {
    Text(String),
    Json(String),
}

/// Says that the script has stopped running.
pub(super) struct Report {
    pub(super) state: ScriptState,
    /// The script is not charged for the time that the report takes to be read.
    pub(super) stopped_at: Instant,
}

impl Report {
    pub(super) fn now(state: ScriptState) -> Self {
        Self { state, stopped_at: Instant::now() }
    }
}

/// Why the script has stopped running.
pub(super) enum ScriptState {
    /// It can go no further without these calls. At first there are none.
    Waits(Vec<ToolCall>),
    Returned(Option<Value>),
    Failed(Failure),
}

#[derive(Clone)]
pub(super) enum Failure {
    Threw {
        error: String,
        line: Option<u32>,
    },
    /// The engine throws null when it has no memory even for an error.
    ThrewNull,
    Stalled,
    Time,
    Memory,
    Calls,
}

impl Failure {
    pub(super) fn into_error(self, limits: &ScriptLimits) -> ToolError {
        let stopped =
            |kind, limit: String| ToolError::new(kind, format_args!("the script was stopped at its limit of {limit}"));
        match self {
            Self::Threw { error, line: Some(line) } => {
                ToolError::failed(format_args!("the script failed at line {line}: {error}"))
            }
            Self::Threw { error, line: None } => ToolError::failed(format_args!("the script failed: {error}")),
            Self::ThrewNull => ToolError::failed(format_args!(
                "the script threw null, or reached its limit of {} bytes of memory",
                limits.memory_bytes
            )),
            Self::Stalled => ToolError::failed("the script waits for a promise that nothing will settle"),
            Self::Time => stopped(ErrorKind::Timeout, format!("{:?} of running time", limits.time)),
            Self::Memory => stopped(ErrorKind::Failed, format!("{} bytes of memory", limits.memory_bytes)),
            Self::Calls => stopped(ErrorKind::Failed, counted(limits.calls, "call")),
        }
    }
}
