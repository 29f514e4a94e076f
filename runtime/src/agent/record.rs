//! What the driver tells a log.

use super::{DeclaredTool, Stop};
use crate::call::{ToolCall, ToolResult};
use crate::model::Message;
use crate::sync::BoxFuture;

pub(crate) trait Recorder: std::any::Any + Send + Sync {
    /// Starts writing at once, and ends when the entry is durable.
    fn record(&self, conversation: &str, entry: Entry) -> BoxFuture<'static, Result<(), Unrecorded>>;
}

#[derive(Clone)]
pub(crate) struct Unrecorded {
    pub(crate) message: String,
    /// Whether another process has taken the conversation or the call.
    pub(crate) is_conflict: bool,
}

pub(crate) enum Entry {
    Snapshot(Box<Snapshot>),
    /// The call is about to run. An error keeps it from running.
    Starting(ToolCall),
    Settled(ToolResult),
    /// A background call's final result, which has not entered the history yet.
    Mail(ToolResult),
}

/// What is new in a run since the last snapshot. Writing one twice changes nothing.
pub(crate) struct Snapshot {
    pub(crate) run: String,
    pub(crate) profile: Option<String>,
    pub(crate) instructions: Option<String>,
    /// The position in the history of the run's prompt.
    pub(crate) first: usize,
    /// The position in the history of the first of `messages`.
    pub(crate) from: usize,
    /// The last may be a reply whose calls have no results yet.
    pub(crate) messages: Vec<Message>,
    /// The declared tools, when they have changed.
    pub(crate) tools: Option<Vec<DeclaredTool>>,
    /// The names that could be called in the newest step, when that was not all.
    pub(crate) callable: Option<Vec<String>>,
    pub(crate) stop: Option<Stop>,
    pub(crate) error: Option<String>,
}
