//! Finding a tool, preparing it, and the direct call.

use std::sync::atomic::AtomicBool;

use futures_util::future::join_all;

use super::{Catalog, Registry};
use crate::arguments::nearest;
use crate::budget;
use crate::call::{ErrorKind, Scope, ToolCall, ToolError, ToolResult};
use crate::json::quoted;
use crate::sync::BoxFuture;
use crate::tool::Tool;
use crate::toolset::{PrepareError, Toolset};

static NO_SCOPE: Scope = Scope::new();
/// The direct call is never interrupted with a result, so it need not know how far it had come.
static UNREAD: AtomicBool = AtomicBool::new(false);

impl Registry {
    /// Runs one call on the caller's task: look up, prepare, mend and check the arguments, run, catch panics.
    ///
    /// There are no hooks, policies, limits, time-outs or retries here, and a call that needs approval is refused.
    /// For those, use an [`Executor`](crate::Executor).
    pub async fn call(&self, call: &ToolCall) -> ToolResult {
        match self.ready(call) {
            Some(tool) if !tool.may_need_approval() && self.secrets().is_empty() => {
                tool.invoke(call, &NO_SCOPE, &UNREAD).await
            }
            _ => Box::pin(self.call_and_mask(call)).await,
        }
    }

    async fn call_and_mask(&self, call: &ToolCall) -> ToolResult {
        // The secrets travel in the scope, so that they also hold for the calls of a sub-agent or a script.
        let scope = Scope::new().with_secrets(self.secrets());
        let mut result = self.look_up_and_call(&call.without_ruling(), &scope).await;
        self.secrets().mask_result(&mut result);
        result
    }

    async fn look_up_and_call(&self, call: &ToolCall, scope: &Scope) -> ToolResult {
        let tool = match self.resolve(call.name()).await {
            Ok(tool) => tool,
            Err(error) => return ToolResult::new(call, Err(error)),
        };
        if !tool.may_need_approval() {
            return tool.invoke(call, scope, &UNREAD).await;
        }
        match tool.check_aside(call).await {
            Ok(checked) if tool.asks_approval(&checked, scope) => {
                let message = format!("tool \"{}\" needs approval, and no one is here to give it", tool.name());
                ToolResult::of(checked.for_history, Err(ToolError::new(ErrorKind::Denied, message).not_run()))
            }
            Ok(checked) => tool.invoke_checked(&checked, scope).await,
            Err(rejected) => rejected.into_result(),
        }
    }

    /// Runs each `#[prepare]` hook that has not yet succeeded, all at once, except that an outer toolset's comes first.
    ///
    /// One failure does not keep the others from running, and a hook runs on if this is dropped.
    pub async fn prepare(&self) -> Result<(), PrepareError> {
        let catalog = self.catalog();
        if !catalog.toolsets().all(Toolset::is_prepared) {
            prepare_inside(&catalog, None).await.map_err(|failure| failure.masked(self.secrets()))?;
        }
        self.catalog().late_fault(|_| true)
    }

    /// The tool for a call that carries no ruling, when it can be had with no lock and no wait.
    #[inline(always)]
    pub(crate) fn ready(&self, call: &ToolCall) -> Option<&Tool> {
        let first = &self.0.first;
        let tool = first.get(call.name())?;
        let is_ready =
            call.ruling().is_none() && first.faults.is_empty() && first.is_current() && first.is_prepared(tool);
        if is_ready { Some(tool) } else { None }
    }

    /// The tool, prepared. An unknown name prepares everything, since a hook may add it.
    pub(crate) async fn resolve(&self, name: &str) -> Result<Tool, ToolError> {
        if let Some(tool) = self.get(name) {
            self.prepare_for(&tool).await?;
            return Ok(tool);
        }
        let prepared = self.prepare().await;
        self.get(name).ok_or_else(|| self.not_found(name, prepared.err()))
    }

    /// Whether [`prepare_for`](Self::prepare_for) has anything to do or to report.
    #[inline]
    pub(crate) fn must_prepare(&self, tool: &Tool) -> bool {
        self.with_catalog(|catalog| !catalog.faults.is_empty() || !catalog.is_prepared(tool))
    }

    pub(crate) async fn prepare_for(&self, tool: &Tool) -> Result<(), ToolError> {
        let for_the_model = |failure: PrepareError| failure.into_tool_error(tool.error_text());
        for toolset in tool.unprepared() {
            toolset.prepare().await.map_err(for_the_model)?;
        }
        self.catalog().late_fault(|toolset| tool.is_inside(toolset)).map_err(for_the_model)
    }

    fn not_found(&self, name: &str, failure: Option<PrepareError>) -> ToolError {
        let catalog = self.catalog();
        // Only a search may show a deferred tool, since that knows who is asking.
        let message = no_such_tool(name, catalog.first_offer.tools().iter().map(Tool::name));
        match failure {
            Some(failure) => {
                let reason = failure.message(catalog.error_text);
                ToolError::new(ErrorKind::NotFound, format_args!("{message} ({reason})")).with_source(failure)
            }
            None => ToolError::new(ErrorKind::NotFound, message),
        }
    }
}

pub(crate) fn no_such_tool<'n>(name: &str, names: impl Iterator<Item = &'n str>) -> String {
    let mut message = format!("tool {} does not exist", quoted(name));
    if let Ok(Some(near)) = budget::within(budget::QUICK, || nearest(name, names)) {
        message += &format!("; did you mean \"{near}\"?");
    }
    message
}

/// Runs the hooks inside `outer` together, each before those inside its own toolset. The error is the first in order.
fn prepare_inside<'c>(catalog: &'c Catalog, outer: Option<&'c Toolset>) -> BoxFuture<'c, Result<(), PrepareError>> {
    let mut branches = Vec::new();
    for toolset in catalog.hooks_inside(outer) {
        branches.push(async move {
            let own =
                if toolset.is_prepared() || catalog.is_canned(toolset) { Ok(()) } else { toolset.prepare().await };
            let inner = prepare_inside(catalog, Some(toolset)).await;
            own.and(inner)
        });
    }
    Box::pin(async { join_all(branches).await.into_iter().collect() })
}
