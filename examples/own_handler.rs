//! An rmcp server that keeps its own handler, for its resources, and takes only its tools from toolwright.
//!
//! `cargo run --example own_handler --features mcp` serves it on standard input and output.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ErrorCode, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceContents, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use toolwright::mcp::{McpError, McpRequest, McpServer};
use toolwright::{CancelToken, Registry, Scope, State, tool};

const TODAY: &str = "notes:///today";

/// Greet someone.
#[tool(read_only)]
fn greet(name: &str, request: State<McpRequest>) -> String {
    let client = request.client_name().unwrap_or("an unknown client");
    format!("Hello, {name} at {client}.")
}

pub(crate) struct Handler {
    tools: McpServer,
}

impl Handler {
    pub(crate) fn new() -> Self {
        let registry = Registry::builder().with(greet_tool()).build().expect("valid tools");
        Self { tools: McpServer::new(registry) }
    }
}

type Context = RequestContext<RoleServer>;

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let resources = vec![Resource::new(TODAY, "today")];
        Ok(ListResourcesResult::with_all_items(resources))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if params.uri != TODAY {
            return Err(ErrorData::resource_not_found("there is no such note", None));
        }
        let contents = vec![ResourceContents::text("Buy tea.", TODAY)];
        Ok(ReadResourceResult::new(contents).into())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        // toolwright takes and gives JSON here, so that it fits any version of rmcp.
        let listed = self.tools.list_tools(request_of(&context)).await.map_err(rmcp_error)?;
        serde_json::from_value(listed).map_err(internal_error)
    }

    async fn call_tool(&self, params: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let cancel_token = CancelToken::new();
        let scope = Scope::new().cancel_on(cancel_token.clone());
        let request = request_of(&context).with_scope(scope);

        // When the client cancels, the call is told so and still awaited, so that its tool can stop in good order.
        let mut call = std::pin::pin!(self.tools.call_tool(json!(params), request));
        let outcome = tokio::select! {
            outcome = &mut call => outcome,
            () = context.ct.cancelled() => {
                cancel_token.cancel();
                call.await
            }
        };

        let result_json = outcome.map_err(rmcp_error)?;
        let result: CallToolResult = serde_json::from_value(result_json).map_err(internal_error)?;
        Ok(result.into())
    }
}

/// What tools and gates get to know about the caller.
fn request_of(context: &Context) -> McpRequest {
    let mut request = McpRequest::new().with_meta(&context.meta);
    if let Some(client) = context.client_info() {
        request = request.with_client_name(client.name);
    }
    // rmcp puts the head of an HTTP request here.
    if let Some(parts) = context.extensions.get() {
        request = request.with_http(parts);
    }
    request
}

fn rmcp_error(error: McpError) -> ErrorData {
    ErrorData::new(ErrorCode(error.code), error.message, None)
}

fn internal_error(error: serde_json::Error) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Handler::new().serve(rmcp::transport::stdio()).await?;
    server.waiting().await?;
    Ok(())
}
