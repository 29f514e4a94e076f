//! MCP's requests, answered by the executor.

use std::pin::pin;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::mpsc;

use super::approval::{self, Verdict};
use super::revision::Revision;
use super::{McpServer, content, listing};
use crate::call::{Approved, CancelToken, ErrorKind, Progress, Scope, ToolCall, ToolError};
use crate::executor::{CallEvent, CallOutcome, Caller, CallerKind, WithoutHandler};
use crate::sync::{Raced, race, race_interruption_first};

/// How many progress reports wait for a slow client before newer ones are dropped.
const PROGRESS_BACKLOG: usize = 256;

#[derive(Clone)]
pub(super) struct Handler {
    server: Arc<McpServer>,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new(&self.server.name, &self.server.version);
        info.instructions.clone_from(&self.server.instructions);
        info
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("this server gives no cursors: its list is one page", None));
        }
        let registry = self.server.executor.user_registry();
        self.prepare().await?;
        Ok(listing::page(registry, Revision::of(&request)))
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        // rmcp asks only in order to check `x-mcp-header` arguments, which only a raw schema can have.
        let tool = self.server.executor.user_registry().get(name)?;
        let has_raw_schema = tool.attributes().raw_schema.is_some();
        if has_raw_schema { listing::describe(&tool, Revision::Stateless) } else { None }
    }

    async fn call_tool(
        &self,
        mut params: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let registry = self.server.executor.user_registry();
        // rmcp moves this future several times, so what is large in it is boxed.
        if !registry.contains(&params.name) {
            Box::pin(self.prepare_and_find(&params.name)).await?;
        }
        let arguments = params.arguments.take().unwrap_or_default();
        let call = ToolCall::from_value(&*params.name, &arguments.into());
        let mut outcome = Box::pin(self.run(&call, &request)).await;
        if let CallOutcome::Pending(pending) = outcome {
            let decided = match Box::pin(approval::ask(&pending.call, &params, &request)).await {
                Verdict::Approved => pending.call.approved(Approved { original: call.clone(), was_edited: false }),
                Verdict::Denied(reason) => pending.call.answered(Err(ToolError::denied(reason))),
                Verdict::AskFirst(question) => return Ok(CallToolResponse::InputRequired(*question)),
            };
            outcome = Box::pin(self.run(&decided, &request)).await;
        }
        Ok(content::to_mcp(&outcome.into_result(&call), Revision::of(&request)).into())
    }
}

impl Handler {
    pub(super) fn new(server: Arc<McpServer>) -> Self {
        Self { server }
    }

    async fn prepare(&self) -> Result<(), ErrorData> {
        let executor = &self.server.executor;
        let Err(failure) = executor.prepare().await else { return Ok(()) };
        Err(ErrorData::internal_error(failure.message(executor.user_registry().catalog().error_text), None))
    }

    /// A name that is not there yet may be one that a prepare hook adds.
    async fn prepare_and_find(&self, name: &str) -> Result<(), ErrorData> {
        self.prepare().await?;
        match self.server.executor.user_registry().resolve(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(ErrorData::invalid_params(error.to_string(), None))
            }
            _ => Ok(()),
        }
    }

    async fn run(&self, call: &ToolCall, request: &RequestContext<RoleServer>) -> CallOutcome {
        let cancel = CancelToken::new();
        let wants_progress = request.meta.get_progress_token().is_some();
        let (sender, reports) = mpsc::channel(PROGRESS_BACKLOG);
        let listener = move |event| match event {
            CallEvent::Progressed { progress, .. } => _ = sender.try_send(progress),
            CallEvent::Updated { message, .. } => _ = sender.try_send(message.into()),
            _ => {}
        };
        let without_handler = if approval::can_ask(request) { WithoutHandler::Pause } else { WithoutHandler::Deny };
        let mut caller = Caller::new(CallerKind::McpClient(without_handler));
        caller.scope = Scope::new().cancel_on(cancel.clone());
        if wants_progress {
            caller.listener = Some(Arc::new(listener));
        }
        let call_ended = CancelToken::new();
        let work = async {
            let mut running = pin!(self.server.executor.settle(call, &caller));
            let raced = race(&mut running, request.ct.cancelled()).await;
            cancel.cancel();
            let outcome = match raced {
                Raced::Finished(outcome) => outcome,
                // A cancelled call still winds down and gives a result.
                Raced::Interrupted(()) => running.await,
            };
            call_ended.cancel();
            outcome
        };
        // Every report goes out before the result does.
        let (outcome, ()) = futures_util::future::join(work, forward_progress(reports, &call_ended, request)).await;
        outcome
    }
}

/// Sends progress reports to the client, until the call has ended and none is waiting.
async fn forward_progress(
    mut reports: mpsc::Receiver<Progress>,
    call_ended: &CancelToken,
    request: &RequestContext<RoleServer>,
) {
    let Some(token) = request.meta.get_progress_token() else { return };
    let mut rising = RisingProgress::default();
    while let Raced::Finished(Some(progress)) = race(reports.recv(), call_ended.cancelled()).await {
        let mut report = ProgressNotificationParam::new(token.clone(), rising.advance(progress.done));
        report.total = progress.total.map(|total| total as f64);
        report.message = progress.message;
        race_interruption_first(request.peer.notify_progress(report), request.ct.cancelled()).await;
    }
}

/// MCP's progress must rise with each report, which a tool's need not.
#[derive(Default)]
struct RisingProgress {
    last: Option<f64>,
}

impl RisingProgress {
    fn advance(&mut self, done: Option<u64>) -> f64 {
        let least = match self.last {
            // Adding a little does not change a very large float.
            Some(last) => (last + 0.001).max(last.next_up()),
            None => 0.0,
        };
        let value = least.max(done.unwrap_or(0) as f64);
        self.last = Some(value);
        value
    }
}
