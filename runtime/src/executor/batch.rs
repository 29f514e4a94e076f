//! One batch of calls, before it is awaited.

use std::fmt;
use std::future::IntoFuture;
use std::sync::Arc;

use super::{CallEvent, CallOutcome, Caller, CallerKind, Executor, Nest, NestedRecords, PendingCall, WithoutHandler};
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
    ///
    /// In the scope of a running tool they are [nested](crate::Context::call_tool) in its call, and pass its gates too.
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

    /// Sets a hook that is awaited with what happens inside a call: the calls that its tool makes, and their results.
    ///
    /// It is the place to record those. A nested call starts only once this has succeeded for it, and none starts
    /// after an error.
    pub fn on_nested<F>(mut self, record: impl Fn(NestedRecords) -> F + Send + Sync + 'e) -> Self
    where
        F: Future<Output = Result<(), ToolError>> + Send + 'e,
    {
        self.caller.on_nested = Some(Box::new(move |records| Box::pin(record(records))));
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
        for outcome in self.settle_all().await {
            match outcome {
                CallOutcome::Done(result) => batch.results.push(result),
                CallOutcome::Pending(pending) => batch.pending.push(pending),
                CallOutcome::Suspended(suspension) => {
                    for mut pending in PendingCall::inside(suspension.call.id(), &suspension.journal) {
                        pending.call = pending.call.with_suspension(suspension.clone());
                        batch.pending.push(pending);
                    }
                }
                CallOutcome::Held => {}
            }
        }
        batch
    }

    async fn settle_all(&self) -> Vec<CallOutcome> {
        match Nest::of(&self.caller.scope) {
            Some(nest) => Box::pin(nest.settle_all(self.executor, &self.calls, &self.caller)).await,
            None => self.executor.settle_all(&self.calls, &self.caller).await,
        }
    }
}

impl<'e> IntoFuture for Batch<'e> {
    type Output = Vec<ToolResult>;
    type IntoFuture = std::pin::Pin<Box<dyn Future<Output = Vec<ToolResult>> + Send + 'e>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let outcomes = self.settle_all().await;
            outcomes.into_iter().zip(&self.calls).map(|(outcome, call)| outcome.into_result(call)).collect()
        })
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("calls", &self.calls).finish_non_exhaustive()
    }
}
