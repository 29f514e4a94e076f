//! Finding a tool, preparing it, and the direct call.

use super::Registry;
use crate::arguments::nearest;
use crate::call::{ErrorKind, StateMap, ToolCall, ToolError, ToolResult};
use crate::json::quoted;
use crate::tool::Tool;
use crate::toolset::PrepareError;

static NO_STATE: StateMap = StateMap::EMPTY;

impl Registry {
    /// Runs one call on the caller's task: look up, prepare, mend and check the arguments, run, catch panics.
    ///
    /// There are no hooks, policies, time-outs or retries here, and a call that needs approval is refused. For those,
    /// use an [`Executor`](crate::Executor).
    pub async fn call(&self, call: &ToolCall) -> ToolResult {
        match self.ready(call.name()) {
            Some(tool) if !tool.may_need_approval() => tool.invoke(call, &NO_STATE).await,
            _ => Box::pin(self.call_after_lookup(call)).await,
        }
    }

    async fn call_after_lookup(&self, call: &ToolCall) -> ToolResult {
        let tool = match self.resolve(call.name()).await {
            Ok(tool) => tool,
            Err(error) => return ToolResult::new(call, Err(error)),
        };
        if !tool.may_need_approval() {
            return tool.invoke(call, &NO_STATE).await;
        }
        match tool.check(call) {
            Ok(checked) if checked.needs_approval => {
                let message = format!("tool \"{}\" needs approval, and no one is here to give it", tool.name());
                ToolResult::of(checked.for_history, Err(ToolError::new(ErrorKind::Denied, message).not_run()))
            }
            Ok(checked) => tool.invoke_checked(&checked, &NO_STATE).await,
            Err(refusal) => refusal.into_result(),
        }
    }

    /// Runs each `#[prepare]` hook that has not yet succeeded. One failure does not keep the others from running.
    pub async fn prepare(&self) -> Result<(), PrepareError> {
        let mut outcome = Ok(());
        let catalog = self.catalog();
        for toolset in catalog.toolsets().filter(|toolset| !toolset.is_prepared() && !catalog.is_canned(toolset)) {
            outcome = outcome.and(toolset.prepare().await);
        }
        outcome.and_then(|()| self.catalog().late_fault(|_| true))
    }

    /// The tool, when it can be had with no lock and no wait.
    #[inline]
    pub(crate) fn ready(&self, name: &str) -> Option<&Tool> {
        let first = &self.0.first;
        first
            .get(name)
            .filter(|tool| first.faults.is_empty() && first.is_current() && tool.unprepared().next().is_none())
    }

    /// The tool, prepared. An unknown name prepares everything, since a hook may add it.
    pub(crate) async fn resolve(&self, name: &str) -> Result<Tool, ToolError> {
        let Some(tool) = self.get(name) else {
            let prepared = self.prepare().await;
            return self.get(name).ok_or_else(|| self.not_found(name, prepared.err()));
        };
        for toolset in tool.unprepared() {
            toolset.prepare().await.map_err(PrepareError::into_tool_error)?;
        }
        self.catalog().late_fault(|toolset| tool.is_inside(toolset)).map_err(PrepareError::into_tool_error)?;
        Ok(tool)
    }

    fn not_found(&self, name: &str, failure: Option<PrepareError>) -> ToolError {
        let catalog = self.catalog();
        let mut message = format!("tool {} does not exist", quoted(name));
        if let Some(near) = nearest(name, catalog.offer.tools().iter().map(Tool::name)) {
            message += &format!("; did you mean \"{near}\"?");
        }
        match failure {
            Some(failure) => {
                ToolError::new(ErrorKind::NotFound, format_args!("{message} ({failure})")).with_source(failure)
            }
            None => ToolError::new(ErrorKind::NotFound, message),
        }
    }
}
