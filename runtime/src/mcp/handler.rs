//! MCP's requests, answered by the executor.

use std::pin::pin;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::{ErrorData, ServerHandler};

use super::approval::{self, Verdict};
use super::revision::{Request, is_stateless};
use super::{McpServer, content, listing};
use crate::call::{CancelToken, ErrorKind, Progress, ToolCall, ToolError, ToolResult};
use crate::executor::{CallEvent, Prior, Settled, Terms};
use crate::sync::unless;

/// How many progress reports wait for a slow client before newer ones are dropped.
const PROGRESS_BACKLOG: usize = 256;

#[derive(Clone)]
pub(super) struct Handler(Arc<McpServer>);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new(&self.0.name, &self.0.version);
        info.instructions.clone_from(&self.0.instructions);
        info
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        request: Request,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("this server gives no cursors: its list is one page", None));
        }
        let registry = self.0.executor.user_registry();
        self.prepare().await?;
        Ok(listing::page(registry, is_stateless(&request)))
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        // rmcp asks only in order to check `x-mcp-header` arguments, which only a raw schema can have.
        listing::describe(
            &self.0.executor.user_registry().get(name).filter(|tool| tool.attributes().raw_schema.is_some())?,
            true,
        )
    }

    async fn call_tool(
        &self,
        mut params: CallToolRequestParams,
        request: Request,
    ) -> Result<CallToolResponse, ErrorData> {
        let registry = self.0.executor.user_registry();
        // rmcp moves this future several times, so what is large in it is boxed.
        if !registry.contains(&params.name) {
            Box::pin(self.find_late(&params.name)).await?;
        }
        let call = ToolCall::from_value(&*params.name, &params.arguments.take().unwrap_or_default().into());
        let mut settled = Box::pin(self.run(&call, &Prior::None, &request)).await;
        if let Settled::Waiting(pending, _) = settled {
            let prior = match Box::pin(approval::ask(&pending, &params, &request)).await {
                Verdict::Approved => Prior::Approved { call: pending, edited: false },
                Verdict::Denied(reason) => Prior::Given(ToolResult::of(pending, Err(ToolError::denied(reason)))),
                Verdict::AskFirst(question) => return Ok(CallToolResponse::InputRequired(*question)),
            };
            settled = Box::pin(self.run(&call, &prior, &request)).await;
        }
        Ok(content::to_mcp(&settled.into_result(&call), is_stateless(&request)).into())
    }
}

impl Handler {
    pub(super) fn new(server: Arc<McpServer>) -> Self {
        Self(server)
    }

    async fn prepare(&self) -> Result<(), ErrorData> {
        self.0.executor.prepare().await.map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    /// A name that is not there yet may be one that a hook adds.
    async fn find_late(&self, name: &str) -> Result<(), ErrorData> {
        self.prepare().await?;
        match self.0.executor.user_registry().resolve(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(ErrorData::invalid_params(error.to_string(), None))
            }
            _ => Ok(()),
        }
    }

    async fn run(&self, call: &ToolCall, prior: &Prior, request: &Request) -> Settled {
        let (cancel, token) = (CancelToken::new(), request.meta.get_progress_token());
        let (sender, mut reports) = tokio::sync::mpsc::channel(PROGRESS_BACKLOG);
        let sink = move |event| match event {
            CallEvent::Progressed { progress, .. } => _ = sender.try_send(progress),
            CallEvent::Updated { message, .. } => _ = sender.try_send(message.into()),
            _ => {}
        };
        let terms = Terms {
            cancel: Some(cancel.clone()),
            sink: token.is_some().then(|| Arc::new(sink) as _),
            waits_for_approval: approval::can_ask(request),
            can_release: false,
            is_shared: true,
            ..Terms::PLAIN
        };
        let mut meter = Meter(None);
        let mut notify = async |progress: Progress| {
            let Some(token) = token.clone() else { return };
            let mut report = ProgressNotificationParam::new(token, meter.advance(progress.done));
            (report.total, report.message) = (progress.total.map(|total| total as f64), progress.message);
            _ = request.peer.notify_progress(report).await;
        };
        let has_settled = CancelToken::new();
        let work = async {
            let mut work = pin!(self.0.executor.settle(call, prior, &terms));
            let settled = unless(&mut work, request.ct.cancelled()).await;
            cancel.cancel();
            let settled = if let Ok(settled) = settled { settled } else { work.await };
            has_settled.cancel();
            settled
        };
        // Every report goes out before the result does.
        let forward = async {
            while let Ok(Some(progress)) = unless(reports.recv(), has_settled.cancelled()).await {
                _ = unless(request.ct.cancelled(), notify(progress)).await;
            }
        };
        futures_util::future::join(work, forward).await.0
    }
}

/// MCP's progress must rise with each report, which a tool's need not.
struct Meter(Option<f64>);

impl Meter {
    fn advance(&mut self, done: Option<u64>) -> f64 {
        let least = self.0.map_or(0.0, |last| (last + 0.001).max(last.next_up()));
        *self.0.insert(least.max(done.unwrap_or(0) as f64))
    }
}
