//! An executor's settings.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use super::control::Tools;
use super::events::Channel;
use super::{BeforeCall, Decision, Executor, Jobs, Policy, Retry, Scheduling, Templates};
use crate::call::{ToolCall, ToolResult};
use crate::registry::Registry;
use crate::sync::BoxFuture;
use crate::tool::Tool;

type Before = Arc<dyn Fn(ToolCall, Option<Tool>) -> BoxFuture<'static, BeforeCall> + Send + Sync>;
type After = Arc<dyn Fn(ToolResult) -> BoxFuture<'static, ToolResult> + Send + Sync>;
type Approver = Arc<dyn Fn(ToolCall, Tool) -> BoxFuture<'static, Decision> + Send + Sync>;
type Predicate = Arc<dyn Fn(&ToolCall, &Tool) -> bool + Send + Sync>;

#[derive(Clone)]
pub(super) struct Config {
    pub(super) scheduling: Scheduling,
    pub(super) max_parallel: usize,
    pub(super) before: Vec<Before>,
    pub(super) after: Vec<After>,
    pub(super) approver: Option<Approver>,
    pub(super) ask_if: Vec<Predicate>,
    pub(super) policies: Vec<Policy>,
    pub(super) timeout: Option<Duration>,
    pub(super) retry: Retry,
    pub(super) max_output_bytes: usize,
    pub(super) trace_content: bool,
    pub(super) events: Channel,
}

/// Builds an [`Executor`].
#[must_use]
pub struct ExecutorBuilder {
    config: Config,
    registry: Registry,
    templates: Templates,
}

impl ExecutorBuilder {
    pub(super) fn new(registry: Registry) -> Self {
        let config = Config {
            scheduling: Scheduling::default(),
            max_parallel: 16,
            before: Vec::new(),
            after: Vec::new(),
            approver: None,
            ask_if: Vec::new(),
            policies: Vec::new(),
            timeout: Some(Duration::from_secs(300)),
            retry: Retry::default(),
            max_output_bytes: 256 << 10,
            trace_content: false,
            events: Channel::default(),
        };
        Self { config, registry, templates: Templates::default() }
    }

    /// Sets which calls may overlap.
    pub fn scheduling(mut self, scheduling: Scheduling) -> Self {
        self.config.scheduling = scheduling;
        self
    }

    /// The most calls of one batch that overlap. 16 by default; 0 counts as 1.
    pub fn max_parallel(mut self, calls: usize) -> Self {
        self.config.max_parallel = calls.max(1);
        self
    }

    /// Adds a hook that sees each call before it runs, with its tool unless the name is unknown.
    ///
    /// The arguments have been mended as far as they can be. Hooks run in the order in which they were added, and one
    /// that panics denies the call.
    pub fn before_call(self, hook: impl Fn(&ToolCall, Option<&Tool>) -> BeforeCall + Send + Sync + 'static) -> Self {
        self.before_call_async(move |call, tool| ready(hook(&call, tool.as_ref())))
    }

    /// Like [`before_call`](Self::before_call), for an async hook.
    pub fn before_call_async<F>(mut self, hook: impl Fn(ToolCall, Option<Tool>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = BeforeCall> + Send + 'static,
    {
        self.config.before.push(Arc::new(move |call, tool| Box::pin(hook(call, tool))));
        self
    }

    /// Adds a hook that sees every result, and may [replace](ToolResult::with_outcome) what the model reads.
    ///
    /// If it panics, the model is told that the result was withheld.
    pub fn after_call(self, hook: impl Fn(ToolResult) -> ToolResult + Send + Sync + 'static) -> Self {
        self.after_call_async(move |result| ready(hook(result)))
    }

    /// Like [`after_call`](Self::after_call), for an async hook.
    pub fn after_call_async<F>(mut self, hook: impl Fn(ToolResult) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ToolResult> + Send + 'static,
    {
        self.config.after.push(Arc::new(move |result| Box::pin(hook(result))));
        self
    }

    /// Sets who decides on calls that need approval. Without a handler they are denied.
    ///
    /// It sees the final arguments, after repair, hooks and checks, and exactly those run.
    pub fn on_approval<F>(mut self, handler: impl Fn(ToolCall, Tool) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        self.config.approver = Some(Arc::new(move |call, tool| Box::pin(handler(call, tool))));
        self
    }

    /// Makes further calls need approval, beyond those whose tool asks for it.
    pub fn needs_approval_if(mut self, predicate: impl Fn(&ToolCall, &Tool) -> bool + Send + Sync + 'static) -> Self {
        self.config.ask_if.push(Arc::new(predicate));
        self
    }

    /// Adds a policy. A tool runs only if every policy allows it.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.config.policies.push(policy);
        self
    }

    /// How long a call without a time-out of its own may hold the turn. 5 minutes by default; `None` is no limit.
    pub fn timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.config.timeout = timeout.into();
        self
    }

    /// Sets how retryable errors of `read_only` and `idempotent` tools are retried.
    pub fn retry(mut self, retry: Retry) -> Self {
        self.config.retry = retry;
        self
    }

    /// How much of a result's text the model reads. 256 KiB by default. The application keeps all of it.
    pub fn max_output_bytes(mut self, bytes: usize) -> Self {
        self.config.max_output_bytes = bytes;
        self
    }

    /// Whether `tracing` spans record arguments and results. Off by default, since they may hold secrets.
    pub fn trace_content(mut self, on: bool) -> Self {
        self.config.trace_content = on;
        self
    }

    /// Sets the texts about background work. A toolset's own come first.
    pub fn templates(self, templates: Templates) -> Self {
        Self { templates, ..self }
    }

    /// Finishes the executor.
    pub fn build(self) -> Executor {
        let tools = Arc::new(Tools::new(self.registry));
        Executor { config: Arc::new(self.config), tools, templates: self.templates, jobs: Jobs::new() }
    }
}

impl Executor {
    /// A builder with the same tools, settings and listeners.
    pub(crate) fn to_builder(&self) -> ExecutorBuilder {
        ExecutorBuilder {
            config: (*self.config).clone(),
            registry: self.tools.given.clone(),
            templates: self.templates.clone(),
        }
    }
}

impl ExecutorBuilder {
    /// Lets `ask` decide what the handler puts off or, without one, what needs approval.
    ///
    /// With `always`, it is asked about every call that the handler does not deny. The handler sees no more than before.
    pub(crate) fn then_ask<F>(mut self, always: bool, ask: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        let (handler, ask) = (self.config.approver.take(), Arc::new(ask));
        let ask_if = self.config.ask_if.clone();
        let is_the_handlers = move |call: &ToolCall, tool: &Tool| {
            !always
                || ask_if.iter().any(|asks| asks(call, tool))
                || !tool.check(call).is_ok_and(|checked| !checked.needs_approval)
        };
        let builder = if always { self.needs_approval_if(|_, _| true) } else { self };
        builder.on_approval(move |call, tool| {
            let handler = handler.as_ref().filter(|_| is_the_handlers(&call, &tool));
            let (first, ask) = (handler.map(|handler| handler(call.clone(), tool)), ask.clone());
            async move {
                match if let Some(first) = first { first.await } else { Decision::Later } {
                    Decision::Approve if always => ask(call).await,
                    Decision::Later => ask(call).await,
                    decision => decision,
                }
            }
        })
    }
}
