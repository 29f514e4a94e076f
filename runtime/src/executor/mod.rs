//! Runs batches of calls: gates, scheduling, limits, background work and events.

mod approval;
mod around;
mod attempt;
mod background;
mod batch;
mod builder;
mod call;
mod caller;
mod config;
mod control;
mod duplicates;
mod emit;
mod events;
mod gates;
mod hooks;
mod inbox;
mod jobs;
mod limits;
mod nested;
mod pending;
mod policy;
mod schedule;
mod search;
mod supervise;
mod templates;
mod tools;
mod trace;
mod updates;

use std::fmt;
use std::sync::Arc;

pub use approval::Decision;
pub use around::NextCall;
pub use batch::{Batch, PartialBatch};
pub use builder::ExecutorBuilder;
pub(crate) use call::CallOutcome;
pub use caller::WithoutHandler;
pub(crate) use caller::{Caller, CallerKind};
pub use config::{BeforeCall, Scheduling};
pub use events::{CallEvent, CallStatus, Events};
pub(crate) use gates::{not_callable, past_cap, tool_has_changed};
pub use jobs::Jobs;
#[cfg(feature = "mcp")]
pub(crate) use jobs::UserId;
pub use limits::Retry;
pub(crate) use nested::{Allowance, Budget, Journal, Nest, NestedCall, Record, RecordKind, Suspension, looks_nested};
pub use nested::{NestedRecords, NestingLimits};
pub use pending::PendingCall;
pub use policy::Policy;
pub use templates::{Template, TemplateValues, Templates};

use crate::call::{Scope, Secrets, ToolCall, ToolResult};
use crate::registry::{Definitions, Registry};
use crate::schema::Dialect;
use crate::sync::{BoxFuture, alongside};
use crate::tool::Tool;
use crate::toolset::PrepareError;

/// Runs a model's calls safely: in an order that respects writes, behind gates, and within limits.
///
/// Every call gets exactly one result, in call order. An executor needs a tokio runtime with timers, of either
/// flavour. Clones share their [running calls](Self::jobs), which end when the last clone is dropped.
///
/// ```
/// use toolwright::{Decision, Executor, Registry, ToolCall, tool};
///
/// /// Delete a file.
/// #[tool(needs_approval)]
/// fn delete(path: &str) -> String { format!("deleted {path}") }
///
/// # tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
/// let executor = Executor::builder(Registry::builder().with(delete_tool()).build().unwrap())
///     .on_approval(|call, _tool| async move {
///         if call.arguments().contains(".tmp") { Decision::Approve } else { Decision::deny("not a temporary file") }
///     })
///     .build();
/// let results = executor.run([ToolCall::new("delete", r#"{"path": "a.tmp"}"#)]).await;
/// assert_eq!(results[0].text(), "deleted a.tmp");
/// # });
/// ```
#[derive(Clone)]
pub struct Executor {
    config: Arc<config::ExecutorConfig>,
    tools: Arc<tools::Tools>,
    templates: Templates,
    jobs: Jobs,
    /// Hears a background call's final result, which may come when no batch is running.
    on_final_result: Option<FinalResultHook>,
}

type FinalResultHook = Arc<dyn Fn(ToolResult) -> BoxFuture<'static, ()> + Send + Sync>;

impl Executor {
    /// An executor with the default settings and no hooks.
    pub fn new(registry: Registry) -> Self {
        Self::builder(registry).build()
    }

    /// Starts an executor for these tools.
    pub fn builder(registry: Registry) -> ExecutorBuilder {
        ExecutorBuilder::new(registry)
    }

    /// Runs one call.
    pub async fn call(&self, call: &ToolCall) -> ToolResult {
        static APPLICATION: Caller<'static> = Caller::new(CallerKind::Application);
        self.settle(call, &APPLICATION).await.into_result(call)
    }

    /// Runs the calls of one reply. Await it for the results, in call order.
    pub fn run(&self, calls: impl IntoIterator<Item = ToolCall>) -> Batch<'_> {
        Batch::new(self, calls.into_iter().collect())
    }

    /// The tools to offer a model. When any is cancellable, these include the tools that list and cancel running calls,
    /// and when any is [deferred](Tool::deferred), the one that searches.
    ///
    /// A hosted tool that a gate would stop is left out, since its calls never come here.
    pub fn registry(&self) -> &Registry {
        let config = self.config.clone();
        self.tools.without_hosted(move |tool| config.withholds_hosted(tool, &Scope::new()))
    }

    /// Runs each `#[prepare]` hook that has not yet succeeded, within the executor's time-out.
    pub async fn prepare(&self) -> Result<(), PrepareError> {
        match limits::within(self.config.timeout, self.all_tools().prepare()).await {
            Ok(prepared) => prepared.map_err(|failure| failure.masked(&self.config.secrets)),
            Err(timeout) => Err(PrepareError::timed_out(timeout)),
        }
    }

    /// The declarations of [`registry`](Self::registry), for a model client of your own. Deferred tools are left out.
    pub fn definitions(&self, dialect: Dialect) -> Definitions {
        self.registry().catalog().first_offer.definitions(dialect).clone()
    }

    /// Its running calls, and the updates that they have sent.
    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// Listens to the calls of this executor, its clones and its forks, from now on.
    pub fn events(&self) -> Events {
        self.config.events.subscribe()
    }

    /// The same tools and settings, with running calls of its own. Use one fork for each conversation.
    #[must_use]
    pub fn fork(&self) -> Self {
        Self { jobs: Jobs::new(), on_final_result: None, ..self.clone() }
    }

    /// Waits for its running calls. Those without a time-out of their own get the executor's, counted from now.
    pub(crate) async fn finish_jobs_in_time(&self) -> Vec<ToolResult> {
        let time_out = async { self.jobs.time_out(&limits::expiry(self.config.timeout).await) };
        alongside(self.jobs.finish(), time_out).await
    }

    /// The same settings and running calls, for other tools.
    pub(crate) fn with_registry(&self, registry: Registry) -> Self {
        Self { tools: Arc::new(tools::Tools::new(registry)), ..self.clone() }
    }

    pub(crate) fn with_tools_of(&self, other: &Self) -> Self {
        Self { tools: other.tools.clone(), ..self.clone() }
    }

    /// A clone that does not keep the running calls alive, for one of them to hold.
    fn borrowed(&self) -> Self {
        Self {
            config: self.config.clone(),
            tools: self.tools.clone(),
            templates: self.templates.clone(),
            jobs: self.jobs.borrowed(),
            on_final_result: None,
        }
    }

    /// The tools that it was given, without its own.
    pub(crate) fn user_registry(&self) -> &Registry {
        self.tools.given()
    }

    /// Its tools for a caller that has no calls in the background.
    pub(crate) fn without_controls(&self) -> Registry {
        self.all_tools().filter(|tool| !control::CONTROLS.contains(tool))
    }

    /// Its tools before any gate has judged them.
    #[inline]
    pub(crate) fn all_tools(&self) -> &Registry {
        self.tools.all()
    }

    /// Whether this is a hosted tool that must not be offered in `scope`.
    pub(crate) fn withholds_hosted(&self, tool: &Tool, scope: &Scope) -> bool {
        let outer = Nest::of(scope).map(|nest| nest.executor());
        self.config.withholds_hosted(tool, scope)
            || outer.is_some_and(|outer| outer.config.withholds_hosted(tool, scope))
    }

    pub(crate) fn has_after_hooks(&self) -> bool {
        !self.config.after.is_empty()
    }

    /// Its own secrets, its registry's and the scope's.
    pub(crate) fn secrets(&self, scope: &Scope) -> Secrets {
        self.config.secrets.and(self.user_registry().secrets()).and(scope.secrets())
    }

    pub(crate) fn set_on_final_result(&mut self, hook: FinalResultHook) {
        self.on_final_result = Some(hook);
    }

    pub(crate) fn templates(&self) -> &Templates {
        &self.templates
    }

    pub(crate) fn set_templates(&mut self, templates: Templates) {
        self.templates = templates;
    }
}

impl From<Registry> for Executor {
    fn from(registry: Registry) -> Self {
        Self::new(registry)
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").field("registry", self.registry()).finish_non_exhaustive()
    }
}
