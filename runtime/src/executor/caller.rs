//! Who asks an executor to run a call, and what that caller can do.

use std::sync::Arc;

use super::CallEvent;
use super::nested::{NestedHook, Place};
use crate::call::{Scope, ToolCall, ToolError, ToolResult};
use crate::sync::BoxFuture;
use crate::tool::Tool;

/// What becomes of a call that needs approval when the executor has no handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WithoutHandler {
    /// It is denied.
    Deny,
    /// It waits for a decision.
    Pause,
}

#[derive(Clone, Copy)]
pub(crate) enum CallerKind {
    /// The user's own code, which awaits a call or a batch.
    Application,
    /// The command line's `call`, a test's harness, or a tool that cannot pause. It wants one final result.
    Foreground,
    /// A run, which can pause.
    Run(WithoutHandler),
    /// A run whose events are being read, and which goes on only as fast as its reader.
    StreamedRun(WithoutHandler),
    /// A tool that can pause, since it and all that are around it can.
    Tool(WithoutHandler),
    /// One of an MCP server's clients. It pauses if it can ask its user.
    McpClient(WithoutHandler),
}

impl CallerKind {
    /// What `tool` is to the calls that it makes, when this is its own caller.
    pub(super) fn inside(self, tool: &Tool) -> Self {
        match self {
            Self::Run(choice) | Self::StreamedRun(choice) | Self::Tool(choice) if tool.is_replayable() => {
                Self::Tool(choice)
            }
            Self::McpClient(_) => Self::McpClient(WithoutHandler::Deny),
            _ => Self::Foreground,
        }
    }

    /// Whether an update may answer a call while its tool runs on.
    pub(super) fn takes_interim_results(self) -> bool {
        match self {
            Self::Application | Self::Run(_) | Self::StreamedRun(_) => true,
            Self::Foreground | Self::Tool(_) | Self::McpClient(_) => false,
        }
    }

    /// Whether it can wait for the answer to a call of an `external` tool.
    pub(super) fn waits_for_answers(self) -> bool {
        match self {
            Self::Run(_) | Self::StreamedRun(_) | Self::Tool(_) => true,
            Self::Application | Self::Foreground | Self::McpClient(_) => false,
        }
    }

    /// Whether it can wait for a decision that a handler has put off.
    pub(super) fn waits_for_decisions(self) -> bool {
        self.waits_for_answers() || self.without_handler() == WithoutHandler::Pause
    }

    pub(super) fn without_handler(self) -> WithoutHandler {
        match self {
            Self::Run(choice) | Self::StreamedRun(choice) | Self::Tool(choice) | Self::McpClient(choice) => choice,
            Self::Application | Self::Foreground => WithoutHandler::Deny,
        }
    }

    /// Whether it may be slow to poll, so that tools need tasks of their own.
    #[inline]
    pub(super) fn may_stall(self) -> bool {
        matches!(self, Self::StreamedRun(_))
    }

    /// Whether others, whose arguments it must not see, use the same table of running calls.
    pub(super) fn shares_jobs(self) -> bool {
        matches!(self, Self::McpClient(_))
    }
}

type StartHook<'c> = Box<dyn Fn(ToolCall) -> BoxFuture<'c, Result<(), ToolError>> + Send + Sync + 'c>;
type ResultHook<'c> = Box<dyn Fn(ToolResult) -> BoxFuture<'c, ()> + Send + Sync + 'c>;

/// Everything that differs between the callers of one executor.
pub(crate) struct Caller<'c> {
    pub(crate) kind: CallerKind,
    pub(crate) scope: Scope,
    /// It must be quick, since tools call it.
    pub(crate) listener: Option<Arc<dyn Fn(CallEvent) + Send + Sync>>,
    pub(super) on_start: Option<StartHook<'c>>,
    pub(super) on_result: Option<ResultHook<'c>>,
    pub(super) on_nested: Option<NestedHook<'c>>,
    /// Set when a tool makes the calls.
    pub(super) place: Option<Place>,
}

impl Caller<'_> {
    pub(crate) const fn new(kind: CallerKind) -> Self {
        Self {
            kind,
            scope: Scope::new(),
            listener: None,
            on_start: None,
            on_result: None,
            on_nested: None,
            place: None,
        }
    }

    pub(super) async fn report(&self, result: &ToolResult) {
        if let Some(record) = &self.on_result {
            record(result.clone()).await;
        }
    }

    pub(super) async fn cancelled(&self) -> ToolError {
        self.scope.cancelled().await;
        cancellation()
    }
}

pub(super) fn cancellation() -> ToolError {
    ToolError::cancelled("the run was cancelled")
}
