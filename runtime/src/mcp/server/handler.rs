//! MCP's requests, answered by the executor.

use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock};

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Extensions, Implementation, JsonObject, ListToolsResult,
    PaginatedRequestParams, ProgressToken, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::approval::{self, Verdict};
use super::identity::Identity;
use super::listing::{self, Snapshot};
use super::{McpRequest, McpServer, content, progress};
use crate::call::{Approved, CancelToken, Scope, ToolCall, ToolError};
use crate::executor::{CallOutcome, Caller, CallerKind, WithoutHandler};
use crate::mcp::revision::Revision;
use crate::sync::{AbortOnDrop, Raced, if_any, lock, race};

tokio::task_local! {
    /// For `get_tool`, which rmcp calls with no request. Its check of the headers must not reveal a hidden tool.
    pub(super) static HTTP_CALLER: Scope;
}

/// Serves one session, or one request that has none.
pub(super) struct Handler {
    server: Arc<McpServer>,
    /// From before the client could list anything, so that it misses no change.
    first_list: Snapshot,
    /// That of the last list, since a renewed token may show a session other tools.
    latest_scope: Arc<Mutex<Scope>>,
    announcer: OnceLock<AbortOnDrop>,
    input_ended: Option<CancelToken>,
}

/// What is known of one `tools/call`, besides the call.
struct CallRequest<'r> {
    scope: Scope,
    without_handler: WithoutHandler,
    progress_token: Option<ProgressToken>,
    context: &'r RequestContext<RoleServer>,
}

/// For every request, rmcp moves the largest of these futures several times. So what is large in them is boxed.
impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info =
            ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build());
        info.server_info = Implementation::new(&self.server.name, &self.server.version);
        info.instructions.clone_from(&self.server.instructions);
        info
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        mut context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("this server gives no cursors: its list is one page", None));
        }
        let request = request_of(&mut context);
        let revision = request.revision;
        let scope = request.into_scope();
        lock(&self.latest_scope).clone_from(&scope);
        Box::pin(self.server.list(&scope, revision)).await
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        // rmcp asks only in order to check `x-mcp-header` arguments, which only a raw schema can have.
        let tool = HTTP_CALLER.try_with(|scope| self.server.get_visible(name, scope)).ok()??;
        let has_raw_schema = tool.attributes().raw_schema.is_some();
        if has_raw_schema { listing::describe(&tool, Revision::Stateless) } else { None }
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Box::pin(self.answer_call(params, context)).await
    }

    /// A client with a session hears of changes without asking.
    async fn on_initialized(&self, mut context: NotificationContext<RoleServer>) {
        let mut request = from_transport(&mut context.extensions);
        request.client_name = context.peer.peer_info().map(|info| info.client_info.name.clone());
        let (server, mut known) = (self.server.clone(), self.first_list.clone());
        let scope = self.latest_scope.clone();
        *lock(&scope) = request.into_scope();
        let announce = async move {
            loop {
                server.next_change(&mut known, &scope).await;
                _ = context.peer.notify_tool_list_changed().await;
            }
        };
        self.announcer.get_or_init(|| AbortOnDrop::spawn(announce));
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        Box::pin(self.announce_changes(subscription)).await;
        Ok(())
    }
}

impl Handler {
    pub(super) fn new(server: Arc<McpServer>) -> Self {
        Self {
            first_list: server.snapshot(),
            server,
            latest_scope: Arc::default(),
            announcer: OnceLock::new(),
            input_ended: None,
        }
    }

    /// rmcp waits for running requests before it stops, and a subscription would never end by itself.
    pub(super) fn listening_until(self, input_ended: CancelToken) -> Self {
        Self { input_ended: Some(input_ended), ..self }
    }

    async fn announce_changes(&self, subscription: SubscriptionContext) {
        let scope = Mutex::new(request_of(&mut subscription.request_context().clone()).into_scope());
        let mut known = self.first_list.clone();
        let mut ended =
            pin!(race(subscription.cancelled(), if_any(self.input_ended.as_ref().map(CancelToken::cancelled))));
        while let Raced::Finished(()) = race(self.server.next_change(&mut known, &scope), &mut ended).await {
            _ = subscription.sink().notify_tool_list_changed().await;
        }
    }

    async fn answer_call(
        &self,
        mut params: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let without_handler = if approval::can_ask(&context) { WithoutHandler::Pause } else { WithoutHandler::Deny };
        let progress_token = context.meta.get_progress_token();
        let request = request_of(&mut context);
        let revision = request.revision;
        let scope = request.into_scope();
        let tool = self.server.find(&params.name, &scope).await?;
        let request = CallRequest {
            scope: self.server.scope_for(&tool, scope),
            without_handler,
            // Only a tool with a context can report.
            progress_token: if tool.takes_control() { progress_token } else { None },
            context: &context,
        };
        let call = ToolCall::from_value(tool.name(), &params.arguments.take().unwrap_or_default().into());
        let mut outcome = self.run(&call, &request).await;
        if let CallOutcome::Pending(pending) = outcome {
            let decided = match Box::pin(approval::ask(&pending.call, &params, revision, &context)).await {
                Verdict::Approved => pending.call.approved(Approved { original: call.clone(), was_edited: false }),
                Verdict::Denied(reason) => pending.call.answered(Err(ToolError::denied(reason))),
                Verdict::AskFirst(question) => return Ok(CallToolResponse::InputRequired(*question)),
            };
            outcome = Box::pin(self.run(&decided, &request)).await;
        }
        Ok(content::to_mcp(&outcome.into_result(&call), revision).into())
    }

    async fn run(&self, call: &ToolCall, request: &CallRequest<'_>) -> CallOutcome {
        let mut caller = Caller::new(CallerKind::McpClient(request.without_handler));
        caller.scope = request.scope.clone();
        match &request.progress_token {
            Some(token) => Box::pin(self.settle_with_progress(call, caller, token.clone(), request.context)).await,
            None => self.settle(call, caller, request.context).await,
        }
    }

    async fn settle_with_progress(
        &self,
        call: &ToolCall,
        mut caller: Caller<'_>,
        token: ProgressToken,
        context: &RequestContext<RoleServer>,
    ) -> CallOutcome {
        let (listener, reports) = progress::channel();
        caller.listener = Some(Arc::new(listener));
        let call_ended = CancelToken::new();
        let work = async {
            let outcome = self.settle(call, caller, context).await;
            call_ended.cancel();
            outcome
        };
        // Every report goes out before the result does.
        let (outcome, ()) =
            futures_util::future::join(work, progress::forward(reports, token, &call_ended, context)).await;
        outcome
    }

    async fn settle(
        &self,
        call: &ToolCall,
        mut caller: Caller<'_>,
        context: &RequestContext<RoleServer>,
    ) -> CallOutcome {
        let cancel = CancelToken::new();
        caller.scope = caller.scope.cancel_on(cancel.clone());
        let mut running = pin!(self.server.executor.settle(call, &caller));
        let raced = race(&mut running, context.ct.cancelled()).await;
        cancel.cancel();
        match raced {
            Raced::Finished(outcome) => outcome,
            // A cancelled call still winds down and gives a result.
            Raced::Interrupted(()) => running.await,
        }
    }
}

/// Takes the `_meta` out of the context.
fn request_of(context: &mut RequestContext<RoleServer>) -> McpRequest {
    let mut request = from_transport(&mut context.extensions);
    request.client_name = context.client_info().map(|client| client.name);
    if let Some(version) = context.protocol_version() {
        request.revision = Revision::of(version.as_str());
    }
    request.meta = std::mem::take::<JsonObject>(&mut context.meta);
    request
}

/// What is known of the HTTP request that brought a message, if one did.
fn from_transport(extensions: &mut Extensions) -> McpRequest {
    let Some(mut parts) = extensions.remove::<Parts>() else { return McpRequest::new() };
    let scope = match parts.extensions.remove::<Identity>() {
        Some(identity) => identity.scope,
        None => Scope::new(),
    };
    McpRequest { headers: parts.headers, extensions: parts.extensions, scope, ..McpRequest::new() }
}
