//! One batch of calls, before it is awaited.

use std::fmt;
use std::future::IntoFuture;
use std::sync::Arc;

use super::{CallEvent, CallOutcome, Caller, CallerKind, Executor, PendingCall, WithoutHandler};
use crate::call::{CancelToken, Scope, ToolCall, ToolError, ToolResult};
use crate::sync::catch;

/// The calls of one reply, from [`Executor::run`]. Await it for one result each, in call order.
#[must_use = "a batch does nothing until it is awaited"]
pub struct Batch<'e> {
    executor: &'e Executor,
    calls: Vec<ToolCall>,
    caller: Caller<'e>,
}

/// How far a batch came, from [`Batch::until_paused`]. A call that is in neither list is held behind a pending one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartialBatch {
    /// The results of the calls that ran or were refused, in call order. Pass each to [`Run::settle`](crate::Run::settle).
    pub results: Vec<ToolResult>,
    /// The calls that wait for a decision. Pass each to [`Run::pause`](crate::Run::pause).
    pub pending: Vec<PendingCall>,
}

impl<'e> Batch<'e> {
    pub(super) fn new(executor: &'e Executor, calls: Vec<ToolCall>) -> Self {
        Self { executor, calls, caller: Caller::new(CallerKind::Application) }
    }

    /// Runs these calls in `scope`, on top of any state and token given before.
    pub fn scope(mut self, scope: Scope) -> Self {
        self.caller.scope = scope.within(&self.caller.scope);
        self
    }

    /// Stops the batch when `token` is cancelled. Each call still gets its result.
    pub fn cancel_on(mut self, token: CancelToken) -> Self {
        self.caller.scope = self.caller.scope.cancel_on(token);
        self
    }

    /// Gives these calls a value to take as [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.caller.scope = self.caller.scope.with_state(value);
        self
    }

    /// Sets a listener for these calls alone, and their background work. It must be quick, since tools call it.
    pub fn on_event(mut self, listener: impl Fn(CallEvent) + Send + Sync + 'static) -> Self {
        self.caller.listener = Some(Arc::new(move |event| _ = catch(|| listener(event))));
        self
    }

    /// Sets a last gate, awaited just before each tool starts: the place to record that it does.
    ///
    /// An error becomes the call's result, and the tool does not run.
    pub fn on_start<F>(mut self, claim: impl Fn(ToolCall) -> F + Send + Sync + 'e) -> Self
    where
        F: Future<Output = Result<(), ToolError>> + Send + 'e,
    {
        self.caller.on_start = Some(Box::new(move |call| Box::pin(claim(call))));
        self
    }

    /// Sets a hook that is awaited with each result as it comes, so that none is lost if the batch never returns.
    pub fn on_result<F>(mut self, record: impl Fn(ToolResult) -> F + Send + Sync + 'e) -> Self
    where
        F: Future<Output = ()> + Send + 'e,
    {
        self.caller.on_result = Some(Box::new(move |result| Box::pin(record(result))));
        self
    }

    /// Runs the calls as an agent does: one that is `external`, or whose approval is put off, waits instead of failing.
    ///
    /// Nothing past a waiting call's barrier runs.
    pub async fn until_paused(mut self, without_handler: WithoutHandler) -> PartialBatch {
        self.caller.kind = match self.caller.listener {
            Some(_) => CallerKind::StreamedRun(without_handler),
            None => CallerKind::Run(without_handler),
        };
        let mut batch = PartialBatch::default();
        for outcome in self.executor.settle_all(&self.calls, &self.caller).await {
            match outcome {
                CallOutcome::Done(result) => batch.results.push(result),
                CallOutcome::Pending(pending) => batch.pending.push(pending),
                CallOutcome::Held => {}
            }
        }
        batch
    }
}

impl<'e> IntoFuture for Batch<'e> {
    type Output = Vec<ToolResult>;
    type IntoFuture = std::pin::Pin<Box<dyn Future<Output = Vec<ToolResult>> + Send + 'e>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let outcomes = self.executor.settle_all(&self.calls, &self.caller).await;
            outcomes.into_iter().zip(&self.calls).map(|(outcome, call)| outcome.into_result(call)).collect()
        })
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("calls", &self.calls).finish_non_exhaustive()
    }
}
