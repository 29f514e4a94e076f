//! Runs batches of calls: gates, scheduling, limits, background work and events.

mod background;
mod batch;
mod builder;
mod call;
mod control;
mod duplicates;
mod events;
mod gates;
mod jobs;
mod limits;
mod policy;
mod schedule;
mod supervise;
mod templates;
mod trace;

use std::fmt;
use std::sync::Arc;

pub use batch::Batch;
pub(crate) use batch::{Journal, Planned, Prior, Settled, Terms};
pub use builder::ExecutorBuilder;
pub(crate) use events::Sink;
pub use events::{CallEvent, CallStatus, Events};
pub use gates::{BeforeCall, Decision, Need};
pub use jobs::Jobs;
pub(crate) use jobs::follow_up;
pub use limits::Retry;
pub use policy::Policy;
pub use schedule::Scheduling;
pub use templates::{Template, TemplateValues, Templates};

use crate::call::{ToolCall, ToolResult};
use crate::registry::{Definitions, Registry};
use crate::schema::Dialect;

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
    config: Arc<builder::Config>,
    tools: Arc<control::Tools>,
    templates: Templates,
    jobs: Jobs,
}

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
        match self.settle(call, &Prior::None, &Terms::PLAIN).await {
            Settled::Done(result) => result,
            waiting => waiting.into_result(call),
        }
    }

    /// Runs the calls of one reply. Await it for the results, in call order.
    pub fn run(&self, calls: impl IntoIterator<Item = ToolCall>) -> Batch<'_> {
        Batch::new(self, calls.into_iter().collect())
    }

    /// The tools that it runs. When any is cancellable, these include the tools that list and cancel running calls.
    pub fn registry(&self) -> &Registry {
        self.tools.offered()
    }

    /// The declarations of [`registry`](Self::registry), for a model client of your own.
    pub fn definitions(&self, dialect: Dialect) -> Definitions {
        self.registry().definitions(dialect)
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
        Self { jobs: Jobs::new(), ..self.clone() }
    }

    /// The same settings and running calls, for other tools.
    pub(crate) fn with_registry(&self, registry: Registry) -> Self {
        Self { tools: Arc::new(control::Tools::new(registry)), ..self.clone() }
    }

    pub(crate) fn with_tools_of(&self, other: &Self) -> Self {
        Self { tools: other.tools.clone(), ..self.clone() }
    }

    /// The tools that it was given, without its own.
    pub(crate) fn user_registry(&self) -> &Registry {
        &self.tools.given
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
