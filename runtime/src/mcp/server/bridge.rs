//! The two methods for tools as JSON, for a server that speaks the rest of MCP itself.

use rmcp::ErrorData;
use rmcp::model::CallToolRequestParams;
use serde::Serialize;
use serde_json::Value;

use super::{McpRequest, McpServer, content};
use crate::call::ToolCall;
use crate::executor::{Caller, CallerKind, WithoutHandler};

/// A JSON-RPC error, with which to answer an MCP request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct McpError {
    /// Such as -32602, for a tool that does not exist.
    pub code: i32,
    /// What went wrong.
    pub message: String,
}

impl McpServer {
    /// The result of `tools/list` for this caller, for a handler of your own.
    pub async fn list_tools(&self, request: McpRequest) -> Result<Value, McpError> {
        let revision = request.revision;
        let page = self.list(&request.into_scope(), revision).await.map_err(from_rmcp)?;
        to_json(page)
    }

    /// The result of `tools/call` with these `params`, for a handler of your own. The call passes every gate.
    ///
    /// The client is sent nothing meanwhile: no progress, and no request for approval. So a call that needs approval is
    /// denied, unless the executor's handler gives it.
    pub async fn call_tool(&self, params: Value, mut request: McpRequest) -> Result<Value, McpError> {
        if request.meta.is_empty() {
            request = request.with_meta(&params["_meta"]);
        }
        let params: CallToolRequestParams = match serde_json::from_value(params) {
            Ok(params) => params,
            Err(error) => return Err(from_rmcp(ErrorData::invalid_params(error.to_string(), None))),
        };
        let revision = request.revision;
        let mut caller = Caller::new(CallerKind::McpClient(WithoutHandler::Deny));
        caller.scope = request.into_scope();
        let tool = self.find(&params.name, &caller.scope).await.map_err(from_rmcp)?;
        caller.scope = self.scope_for(&tool, caller.scope);
        let call = ToolCall::from_value(tool.name(), &params.arguments.unwrap_or_default().into());
        let result = self.executor.settle(&call, &caller).await.into_result(&call);
        to_json(content::to_mcp(&result, revision))
    }
}

fn to_json(result: impl Serialize) -> Result<Value, McpError> {
    serde_json::to_value(result).map_err(|error| from_rmcp(ErrorData::internal_error(error.to_string(), None)))
}

fn from_rmcp(error: ErrorData) -> McpError {
    McpError { code: error.code.0, message: error.message.into_owned() }
}
