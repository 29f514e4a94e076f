//! Calls one tool to its end, and keeps what it reported on the way.

use std::sync::{Arc, Mutex};

use crate::call::{CancelToken, Progress, Scope, ToolCall, ToolResult};
use crate::executor::{CallEvent, Caller, CallerKind, Decision, Executor, Retry};
use crate::registry::Registry;
use crate::sync::lock;
use crate::toolset::ToolSource;

/// Calls tools that take a `Context` or a `State`, as an executor would, but approving everything and never retrying.
///
/// ```
/// use toolwright::testing::Harness;
/// use toolwright::{Context, State, tool};
///
/// /// Greet in two steps.
/// #[tool]
/// async fn greet(name: State<String>, context: &Context) -> String {
///     context.update("thinking");
///     format!("Hello, {}.", *name)
/// }
///
/// # tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
/// let called = Harness::new(greet_tool()).state("Ada".to_owned()).call("greet", "{}").await;
/// assert_eq!((called.result.text(), &called.updates[..]), ("Hello, Ada.", &["thinking".to_owned()][..]));
/// # });
/// ```
#[derive(Debug)]
#[must_use]
pub struct Harness {
    executor: Executor,
    scope: Scope,
}

/// What came of one call through a [`Harness`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Called {
    /// The final result.
    pub result: ToolResult,
    /// Each update, in order.
    pub updates: Vec<String>,
    /// Each progress report, in order.
    pub progress: Vec<Progress>,
}

impl Harness {
    /// A harness for a tool, a toolbox, a toolset or a registry.
    ///
    /// # Panics
    ///
    /// If the tools cannot form a registry.
    #[track_caller]
    pub fn new(tools: impl ToolSource) -> Self {
        let registry = Registry::builder().with(tools).build().unwrap_or_else(|error| panic!("{error}"));
        let executor =
            Executor::builder(registry).on_approval(async |_, _| Decision::Approve).retry(Retry::new(0)).build();
        Self { executor, scope: Scope::new() }
    }

    /// Runs the calls in `scope`, on top of any state and token given before.
    pub fn scope(mut self, scope: Scope) -> Self {
        self.scope = scope.within(&self.scope);
        self
    }

    /// Gives the tools a value to take as [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.scope = self.scope.with_state(value);
        self
    }

    /// Cancels the calls when `token` is cancelled.
    pub fn cancel_on(mut self, token: CancelToken) -> Self {
        self.scope = self.scope.cancel_on(token);
        self
    }

    /// Runs one call to its end.
    pub async fn call(&self, name: &str, arguments: &str) -> Called {
        let reports = Arc::new(Mutex::new(Vec::new()));
        let heard = reports.clone();
        let listener = move |event| {
            if let CallEvent::Progressed { progress, .. } = event {
                lock(&heard).push(progress);
            }
        };
        let mut caller = Caller::new(CallerKind::Foreground);
        caller.scope = self.scope.clone();
        caller.listener = Some(Arc::new(listener));
        let call = ToolCall::new(name, arguments);
        let result = self.executor.settle(&call, &caller).await.into_result(&call);
        Called { updates: result.updates().to_vec(), progress: std::mem::take(&mut lock(&reports)), result }
    }
}
