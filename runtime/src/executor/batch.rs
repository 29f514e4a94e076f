//! One batch of calls, and the terms on which it runs.

use std::future::IntoFuture;

use super::{Executor, Need, Sink};
use crate::call::{CancelToken, StateMap, ToolCall, ToolError, ToolResult};
use crate::sync::BoxFuture;

/// The calls of one reply, from [`Executor::run`]. Await it for one result each, in call order.
#[must_use = "a batch does nothing until it is awaited"]
pub struct Batch<'e> {
    executor: &'e Executor,
    calls: Vec<ToolCall>,
    terms: Terms<'static>,
}

impl<'e> Batch<'e> {
    pub(super) fn new(executor: &'e Executor, calls: Vec<ToolCall>) -> Self {
        Self { executor, calls, terms: Terms::PLAIN }
    }

    /// Stops the batch when `token` is cancelled. Each call still gets its result.
    pub fn cancel_on(mut self, token: CancelToken) -> Self {
        self.terms.cancel = Some(token);
        self
    }

    /// Gives these calls a value to take as [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.terms.state.insert(value);
        self
    }
}

impl<'e> IntoFuture for Batch<'e> {
    type Output = Vec<ToolResult>;
    type IntoFuture = std::pin::Pin<Box<dyn Future<Output = Vec<ToolResult>> + Send + 'e>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let planned: Vec<_> = self.calls.into_iter().map(|call| Planned { call, prior: Prior::None }).collect();
            let settled = self.executor.run_planned(&planned, &self.terms).await;
            settled.into_iter().zip(&planned).map(|(settled, planned)| settled.into_result(&planned.call)).collect()
        })
    }
}

/// What differs between the callers of an executor.
#[derive(Clone)]
pub(crate) struct Terms<'t> {
    pub(crate) cancel: Option<CancelToken>,
    pub(crate) state: StateMap,
    pub(crate) sink: Option<Sink>,
    pub(crate) journal: Option<&'t dyn Journal>,
    /// Whether the caller can pause for a call that is answered elsewhere, or that a handler has put off.
    pub(crate) can_wait: bool,
    /// Whether a call that needs approval waits, rather than being denied, when there is no handler.
    pub(crate) waits_for_approval: bool,
    /// Whether the caller can take an update as a call's answer.
    pub(crate) can_release: bool,
    /// Whether tools need tasks of their own, because the caller may be slow to poll.
    pub(crate) detached: bool,
    /// Whether callers who must not see each other's arguments share the executor.
    pub(crate) is_shared: bool,
}

impl Terms<'_> {
    pub(crate) const PLAIN: Self = Self {
        cancel: None,
        state: StateMap::EMPTY,
        sink: None,
        journal: None,
        can_wait: false,
        waits_for_approval: false,
        can_release: true,
        detached: false,
        is_shared: false,
    };

    pub(crate) async fn cancelled(&self) -> ToolError {
        crate::sync::if_any(self.cancel.as_ref().map(CancelToken::cancelled)).await;
        ToolError::cancelled("the run was cancelled")
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(CancelToken::is_cancelled)
    }
}

/// Hears of each call as it starts and settles, so that nothing is lost if the batch never returns.
pub(crate) trait Journal: Sync {
    /// An error keeps the call from running.
    fn starting<'a>(&'a self, call: &'a ToolCall) -> BoxFuture<'a, Result<(), ToolError>>;
    fn settled<'a>(&'a self, result: &'a ToolResult) -> BoxFuture<'a, ()>;
}

pub(crate) struct Planned {
    pub(crate) call: ToolCall,
    pub(crate) prior: Prior,
}

/// What is known of a call from before a pause.
pub(crate) enum Prior {
    None,
    /// Still undecided.
    Waiting,
    /// With the arguments that were approved, and whether the person changed them.
    Approved {
        call: ToolCall,
        edited: bool,
    },
    /// Denied or answered from outside.
    Given(ToolResult),
}

pub(crate) enum Settled {
    Done(ToolResult),
    /// With the final arguments.
    Waiting(ToolCall, Need),
    /// Not looked at, since it or an earlier call waits.
    Held,
}

impl Settled {
    /// For a caller that cannot pause, and so only ever gets `Done`.
    pub(crate) fn into_result(self, call: &ToolCall) -> ToolResult {
        match self {
            Self::Done(result) => result,
            Self::Waiting(..) | Self::Held => {
                ToolResult::new(call, Err(ToolError::cancelled("it had to wait").not_run()))
            }
        }
    }
}
