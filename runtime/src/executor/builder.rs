//! Building an executor.

use std::fmt;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use super::config::{BeforeHook, ExecutorConfig};
use super::tools::Tools;
use super::{BeforeCall, Decision, Executor, Jobs, NestingLimits, NextCall, Policy, Retry, Scheduling, Templates};
use crate::call::{Scope, ToolCall, ToolError, ToolResult};
use crate::registry::Registry;
use crate::tool::Tool;

/// Builds an [`Executor`].
#[must_use]
pub struct ExecutorBuilder {
    config: ExecutorConfig,
    registry: Registry,
    templates: Templates,
}

impl ExecutorBuilder {
    pub(super) fn new(registry: Registry) -> Self {
        Self { config: ExecutorConfig::default(), registry, templates: Templates::default() }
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

    /// How many calls of one tool may run on in the background. 1,024 by default; 0 counts as 1.
    ///
    /// Past that its new calls are refused, and one that had started already keeps the turn. Each conversation
    /// counts for itself, unless a [toolset owns](crate::ToolsetBuilder::jobs) the calls.
    pub fn max_background_calls(mut self, calls: usize) -> Self {
        self.config.max_background_calls = calls.max(1);
        self
    }

    /// Bounds the calls that tools [make themselves](crate::Context::call_tool), scripts and sub-agents included.
    pub fn nesting_limits(mut self, limits: NestingLimits) -> Self {
        self.config.nesting = limits;
        self
    }

    /// Adds a hook that sees each call before it runs, with its tool unless the name is unknown.
    ///
    /// The arguments have been mended as far as they can be. Hooks run in the order in which they were added, and one
    /// that panics denies the call.
    pub fn before_call(
        mut self,
        hook: impl Fn(&ToolCall, Option<&Tool>) -> BeforeCall + Send + Sync + 'static,
    ) -> Self {
        self.config.before.push(Arc::new(BeforeHook::Sync(Box::new(hook))));
        self
    }

    /// Like [`before_call`](Self::before_call), for an async hook.
    pub fn before_call_async<F>(self, hook: impl Fn(ToolCall, Option<Tool>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = BeforeCall> + Send + 'static,
    {
        self.before_call_scoped(move |call, tool, _| hook(call, tool))
    }

    /// Like [`before_call`](Self::before_call), for an async hook that also takes the call's [`Scope`].
    pub fn before_call_scoped<F>(
        mut self,
        hook: impl Fn(ToolCall, Option<Tool>, Scope) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = BeforeCall> + Send + 'static,
    {
        let hook = BeforeHook::Async(Box::new(move |call, tool, scope| Box::pin(hook(call, tool, scope))));
        self.config.before.push(Arc::new(hook));
        self
    }

    /// Adds a middleware around each call that has passed every gate, for caching, metrics and the like.
    ///
    /// It [runs the tool](NextCall::run), or gives a result of its own. It cannot change the arguments or run the tool
    /// twice, and what it returns goes on to the `after_call` hooks. The first one added is the outermost.
    ///
    /// ```
    /// use toolwright::{Executor, Registry};
    ///
    /// let executor = Executor::builder(Registry::default()).around_call(async |call, scope, next| {
    ///     let result = next.run().await;
    ///     println!("{:?}: {} took {:?}", scope.run_id(), call.name(), result.latency());
    ///     result
    /// });
    /// ```
    pub fn around_call<F>(mut self, middleware: impl Fn(ToolCall, Scope, NextCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ToolResult> + Send + 'static,
    {
        self.config.around.push(Arc::new(move |call, scope, next| Box::pin(middleware(call, scope, next))));
        self
    }

    /// Adds a hook that sees every result, and may [replace](ToolResult::with_outcome) what the model reads.
    ///
    /// If it panics, the model is told that the result was withheld.
    pub fn after_call(self, hook: impl Fn(ToolResult) -> ToolResult + Send + Sync + 'static) -> Self {
        self.after_call_async(move |result| ready(hook(result)))
    }

    /// Like [`after_call`](Self::after_call), for an async hook.
    pub fn after_call_async<F>(self, hook: impl Fn(ToolResult) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ToolResult> + Send + 'static,
    {
        self.after_call_scoped(move |result, _| hook(result))
    }

    /// Like [`after_call`](Self::after_call), for an async hook that also takes the call's [`Scope`].
    pub fn after_call_scoped<F>(mut self, hook: impl Fn(ToolResult, Scope) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ToolResult> + Send + 'static,
    {
        self.config.after.push(Arc::new(move |result, scope| Box::pin(hook(result, scope))));
        self
    }

    /// Sets who decides on calls that need approval. Without a handler they are denied.
    ///
    /// It sees the final arguments, after repair, hooks and checks, and exactly those run.
    pub fn on_approval<F>(self, handler: impl Fn(ToolCall, Tool) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        self.on_approval_scoped(move |call, tool, _| handler(call, tool))
    }

    /// Like [`on_approval`](Self::on_approval), for a handler that also takes the call's [`Scope`].
    pub fn on_approval_scoped<F>(mut self, handler: impl Fn(ToolCall, Tool, Scope) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        self.config.approvers.own.handler =
            Some(Arc::new(move |call, tool, scope| Box::pin(handler(call, tool, scope))));
        self
    }

    /// Makes further calls need approval, beyond those whose tool asks for it.
    ///
    /// About a hosted tool it is asked in advance, with `{}` as the arguments. If it holds, that tool is not offered.
    pub fn needs_approval_if(self, predicate: impl Fn(&ToolCall, &Tool) -> bool + Send + Sync + 'static) -> Self {
        self.needs_approval_if_scoped(move |call, tool, _| predicate(call, tool))
    }

    /// Like [`needs_approval_if`](Self::needs_approval_if), for a predicate that also takes the call's [`Scope`].
    pub fn needs_approval_if_scoped(
        mut self,
        predicate: impl Fn(&ToolCall, &Tool, &Scope) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.config.approvers.own.rules.push(Arc::new(predicate));
        self
    }

    /// Adds a policy. A tool runs, and a hosted one is offered, only if every policy allows it.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.config.policies.push(policy);
        self
    }

    /// Adds a policy that is a closure, and so can depend on who is calling. Its error is the reason that the model
    /// reads. One that panics forbids the tool.
    pub fn policy_fn(mut self, policy: impl Fn(&Tool, &Scope) -> Result<(), String> + Send + Sync + 'static) -> Self {
        self.config.policy_fns.push(Arc::new(policy));
        self
    }

    /// Ranks the [deferred](Tool::deferred) tools for the model's searches, in the place of [`Registry::search`].
    ///
    /// It gets the query and the tools that the caller may call, and gives those that fit, best first.
    ///
    /// ```
    /// use toolwright::{Executor, Registry};
    ///
    /// let executor = Executor::builder(Registry::default()).ranker(async |query, mut tools, _scope| {
    ///     tools.retain(|tool| tool.tags().contains(&query));
    ///     Ok(tools)
    /// });
    /// ```
    pub fn ranker<F>(mut self, rank: impl Fn(String, Vec<Tool>, Scope) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Tool>, ToolError>> + Send + 'static,
    {
        self.config.ranker = Some(Arc::new(move |query, tools, scope| Box::pin(rank(query, tools, scope))));
        self
    }

    /// Registers a value, such as an API key, to be replaced by `[secret]` in all text that leaves a tool.
    pub fn secret(mut self, secret: impl AsRef<str>) -> Self {
        self.config.secrets.add(secret.as_ref());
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

    /// How much of a result's text, with its attachments of text, the model reads. 256 KiB by default. The application
    /// keeps all of it.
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
        Executor {
            config: Arc::new(self.config),
            tools,
            templates: self.templates,
            jobs: Jobs::new(),
            on_final_result: None,
        }
    }
}

impl Executor {
    /// A builder with the same tools, settings and listeners.
    pub(crate) fn to_builder(&self) -> ExecutorBuilder {
        ExecutorBuilder {
            config: (*self.config).clone(),
            registry: self.user_registry().clone(),
            templates: self.templates.clone(),
        }
    }
}

impl ExecutorBuilder {
    /// Lets `ask` decide what the handler puts off or, without one, what needs approval.
    pub(crate) fn then_ask<F>(self, ask: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        let handler = self.config.approvers.own.handler.clone();
        let ask = Arc::new(ask);
        self.on_approval_scoped(move |call, tool, scope| {
            let (handler, ask) = (handler.clone(), ask.clone());
            async move {
                let decision = match handler {
                    Some(handler) => handler(call.clone(), tool, scope).await,
                    None => Decision::Later,
                };
                if decision == Decision::Later { ask(call).await } else { decision }
            }
        })
    }

    /// Makes every call need approval, and puts off each that the handler does not deny.
    ///
    /// The handler is asked about no more calls than before.
    pub(crate) fn put_off_every_call(self) -> Self {
        let before = Arc::new(self.config.clone());
        self.needs_approval_if(|_, _| true).on_approval_scoped(move |call, tool, scope| {
            let before = before.clone();
            async move {
                let tool_asks =
                    tool.check_aside(&call).await.map_or(true, |checked| tool.asks_approval(&checked, &scope));
                if let Some(handler) = &before.approvers.own.handler
                    && (tool_asks || before.approvers.a_rule_asks(&call, &tool, &scope))
                    && let Decision::Deny(reason) = handler(call, tool, scope).await
                {
                    return Decision::Deny(reason);
                }
                Decision::Later
            }
        })
    }
}

impl fmt::Debug for ExecutorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecutorBuilder").field("registry", &self.registry).finish_non_exhaustive()
    }
}
