//! Middleware around the running of a tool.

use std::fmt;
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::call::{Scope, ToolCall, ToolError, ToolResult};
use crate::sync::BoxFuture;

pub(super) type Middleware = Arc<dyn Fn(ToolCall, Scope, NextCall) -> BoxFuture<'static, ToolResult> + Send + Sync>;

/// How the innermost middleware asks for the tool to be run: it sends the place for the result.
///
/// The executor keeps the call that passed the gates and runs it itself, so no middleware can change it.
pub(super) type RunRequest = oneshot::Sender<ToolResult>;

/// The rest of a call, as an [`around_call`](super::ExecutorBuilder::around_call) middleware gets it.
#[must_use = "the tool runs only if this is run"]
pub struct NextCall {
    /// Innermost first.
    inner: Vec<Middleware>,
    call: ToolCall,
    scope: Scope,
    executor: oneshot::Sender<RunRequest>,
}

impl NextCall {
    pub(super) fn new(
        middleware: &[Middleware],
        call: ToolCall,
        scope: Scope,
    ) -> (Self, oneshot::Receiver<RunRequest>) {
        let (executor, requests) = oneshot::channel();
        (Self { inner: middleware.iter().rev().cloned().collect(), call, scope, executor }, requests)
    }

    /// Runs any inner middleware and then the tool, with its time-out and retries.
    ///
    /// For a tool that goes on in the background, the result is its first update. Once the call has been answered or
    /// cancelled, this runs nothing.
    pub async fn run(mut self) -> ToolResult {
        if let Some(middleware) = self.inner.pop() {
            return middleware(self.call.clone(), self.scope.clone(), self).await;
        }
        let (request, result) = oneshot::channel();
        let over = ToolError::cancelled("the call is over");
        if self.executor.send(request).is_err() {
            return ToolResult::of(self.call, Err(over.not_run()));
        }
        match result.await {
            Ok(result) => result,
            Err(_) => ToolResult::of(self.call, Err(over.outcome_unknown())),
        }
    }
}

impl fmt::Debug for NextCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NextCall").field(&self.call).finish()
    }
}
