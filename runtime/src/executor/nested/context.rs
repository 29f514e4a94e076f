//! How a tool makes calls.

use serde::Serialize;

use super::Nest;
use crate::call::{ToolCall, ToolError, ToolOutput, ToolResult};
use crate::tool::Context;

impl Context {
    /// Calls another tool of the same executor, through all its gates and hooks, and gives the whole output.
    ///
    /// If the call has to wait for a decision, it is denied, unless this tool is [replayable](crate::Tool::replayable).
    /// Then the error is one to return with `?`, and the run pauses.
    ///
    /// ```
    /// use toolwright::{Context, ToolError, serde_json::json, tool};
    ///
    /// /// Charge for an order and ship it.
    /// #[tool(replayable)]
    /// async fn fulfil(order: u32, context: &Context) -> Result<String, ToolError> {
    ///     context.call_tool("charge", &json!({"order": order})).await?;
    ///     let shipped = context.call_tool("ship", &json!({"order": order})).await?;
    ///     Ok(shipped.text().to_owned())
    /// }
    /// ```
    pub fn call_tool<A: Serialize + ?Sized>(
        &self,
        name: &str,
        arguments: &A,
    ) -> impl Future<Output = Result<ToolOutput, ToolError>> + Send + use<'_, A> {
        let call = serde_json::to_string(arguments).map(|arguments| ToolCall::new(name, arguments).parsed());
        async move {
            let results = self.call_tools([call.map_err(ToolError::internal)?]).await;
            // The executor has retried it already, and must not run this tool and all its other calls again.
            results[0].full_outcome().map_err(|error| error.retryable(false))
        }
    }

    /// Like [`call_tool`](Self::call_tool), for several calls, which overlap by the executor's rules.
    ///
    /// It gives one result each, in call order.
    pub async fn call_tools(&self, calls: impl IntoIterator<Item = ToolCall>) -> Vec<ToolResult> {
        match Nest::of(self.scope()) {
            Some(nest) => nest.executor().run(calls).scope(self.scope().clone()).await,
            None => {
                let error = ToolError::failed("a tool can call others only under an executor").not_run();
                calls.into_iter().map(|call| ToolResult::new(&call, Err(error.clone()))).collect()
            }
        }
    }
}
