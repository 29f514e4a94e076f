//! One live connection to an MCP server.

use std::collections::HashMap;

use std::sync::{Arc, Mutex, OnceLock, Weak};

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam, ClientConfig, Implementation,
    JsonObject, ListToolsRequest, PaginatedRequestParams, ProgressNotificationParam, ProgressToken, ProtocolVersion,
    RequestId, ServerResult,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::child::Child;
use super::client::Target;
use super::subscription::subscribe;
use super::{McpClient, import};
use crate::call::{CancelToken, ErrorKind, Progress, ToolError};
use crate::json::clip;
use crate::sync::{lock, unless};
use crate::tool::{Context, Tool};
use crate::toolset::Toolset;

const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 10_000;

pub(super) struct Connection {
    pub(super) client: McpClient,
    /// Weak, since the toolset's tools keep the connection.
    toolset: OnceLock<Box<dyn Fn() -> Option<Toolset> + Send + Sync>>,
    session: Mutex<Option<Session>>,
    inbox: Arc<Inbox>,
}

struct Session {
    service: RunningService<RoleClient, Listener>,
    _child: Option<Child>,
    closed: CancelToken,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

#[derive(Default)]
struct Inbox {
    list_changed: Notify,
    calls: Mutex<HashMap<ProgressToken, Context>>,
}

struct Listener(Arc<Inbox>);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(Default::default(), Implementation::new("toolwright", env!("CARGO_PKG_VERSION")))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.list_changed.notify_one();
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let context = lock(&self.0.calls).get(&report.progress_token).cloned();
        let progress = Progress {
            message: report.message,
            ..Progress::new(report.progress as u64, report.total.map(|total| total as u64))
        };
        context.inspect(|context| context.progress(progress));
    }
}

impl Connection {
    pub(super) fn new(client: McpClient) -> Self {
        Self { client, toolset: OnceLock::new(), session: Mutex::default(), inbox: Arc::default() }
    }

    pub(super) fn serve(&self, toolset: &Toolset) {
        _ = self.toolset.set(Box::new(toolset.downgrade()));
    }

    /// The toolset's prepare hook. It sets the tools itself, as each later change of the list does.
    pub(super) async fn open(self: Arc<Self>) -> Result<Vec<Tool>, ToolError> {
        let opening = async {
            let session = self.connect().await?;
            let (peer, closed) = (session.service.peer().clone(), session.closed.clone());
            let (inbox, patience) = (self.inbox.clone(), self.client.connect_timeout / 4);
            subscribe(peer.clone(), patience, closed.clone(), move || inbox.list_changed.notify_one()).await;
            self.refresh(&peer).await?;
            *lock(&self.session) = Some(session);
            let follow = follow_changes(Arc::downgrade(&self), self.inbox.clone(), peer);
            tokio::spawn(async move { _ = unless(closed.cancelled(), follow).await });
            Ok(Vec::new())
        };
        let patience = self.client.connect_timeout;
        timeout(patience, opening).await.map_err(|_| {
            ToolError::new(ErrorKind::Timeout, format_args!("the server did not answer in {patience:?}"))
        })?
    }

    async fn connect(&self) -> Result<Session, ToolError> {
        let listener = Listener(self.inbox.clone());
        let mode = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        let (service, child) = match &self.client.target {
            Target::Child(command) => {
                let mut command = command.lock().await;
                let (child, pipes) = Child::spawn(&mut command).map_err(|error| {
                    unreachable(format_args!("{:?} could not be started: {error}", command.as_std().get_program()))
                })?;

                (listener.serve_with_lifecycle(pipes, mode).await, Some(child))
            }
            Target::Http(url) => (listener.serve_with_lifecycle(self.http(url)?, mode).await, None),
        };
        Ok(Session {
            service: service.map_err(|error| self.failure(&error))?,
            _child: child,
            closed: CancelToken::new(),
        })
    }

    fn http(&self, url: &str) -> Result<StreamableHttpClientTransport<reqwest::Client>, ToolError> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(url);
        config.auth_header.clone_from(&self.client.token);
        for (name, value) in &self.client.headers {
            let header = name.parse().ok().zip(value.parse().ok());
            config.custom_headers.extend([
                header.ok_or_else(|| format!("the header {name:?} has a character that HTTP does not allow"))?
            ]);
        }
        let url = url.parse().map_err(|error| format!("the server's URL is not valid: {error}"))?;
        Ok(StreamableHttpClientTransport::with_client(crate::http::client_for(&url).build()?, config))
    }

    async fn refresh(self: &Arc<Self>, peer: &Peer<RoleClient>) -> Result<(), ToolError> {
        let (mut listed, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            // Not `list_tools`, which may answer from rmcp's cache.
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let ServerResult::ListToolsResult(page) =
                peer.send_request(request.into()).await.map_err(|error| self.failure(&error))?
            else {
                return Err(ToolError::failed("the server's answer is not a list of tools"));
            };
            listed.extend(page.tools);
            cursor = page.next_cursor;
            if cursor.is_none() || listed.len() > MAX_TOOLS {
                break;
            }
        }
        if cursor.is_some() || listed.len() > MAX_TOOLS {
            return Err(ToolError::failed(format_args!(
                "the server lists more than {MAX_TOOLS} tools or {MAX_PAGES} pages"
            )));
        }
        self.toolset
            .get()
            .and_then(|toolset| toolset())
            .inspect(|toolset| toolset.replace_tools(import::tools(self, listed)));
        Ok(())
    }

    pub(super) async fn call(
        &self,
        name: &str,
        arguments: JsonObject,
        context: Context,
    ) -> Result<CallToolResult, ToolError> {
        let peer = lock(&self.session).as_ref().map(|session| session.service.peer().clone());
        let peer = peer
            .filter(|peer| !peer.is_transport_closed())
            .ok_or_else(|| unreachable("the connection is closed").not_run())?;
        let request = CallToolRequest::new(CallToolRequestParams::new(name.to_owned()).with_arguments(arguments));
        let exchange = async {
            let handle = peer.send_cancellable_request(request.into(), PeerRequestOptions::no_options()).await?;
            lock(&self.inbox.calls).insert(handle.progress_token.clone(), context);
            let mut flight = InFlight {
                inbox: &self.inbox,
                token: handle.progress_token.clone(),
                unanswered: Some((peer.clone(), handle.id.clone())),
            };
            let answer = handle.await_response().await;
            flight.unanswered = None;
            answer
        };
        match timeout(self.client.call_timeout, exchange).await {
            Ok(Ok(ServerResult::CallToolResult(result))) => Ok(result),
            Ok(Ok(_)) => Err(ToolError::failed(
                "the server asked for input or started a task, which this client does not support",
            )),
            Ok(Err(ServiceError::McpError(error))) => Err(ToolError::failed(clip(&error.message, 2_000))),
            Ok(Err(error)) => Err(self.failure(&error).outcome_unknown()),
            Err(_) => {
                Err(ToolError::new(ErrorKind::Timeout, format_args!("timed out after {:?}", self.client.call_timeout))
                    .outcome_unknown())
            }
        }
    }

    /// rmcp's messages quote the URL, which may hold a secret, so the model is not shown it.
    fn failure(&self, error: &dyn std::error::Error) -> ToolError {
        let mut message = error.to_string();
        if let Target::Http(url) = &self.client.target {
            let shown = url.parse::<reqwest::Url>().map(String::from).unwrap_or_else(|_| url.clone());
            message = [&shown, url]
                .into_iter()
                .chain(&self.client.token)
                .filter(|secret| !secret.is_empty())
                .fold(message, |text, secret| text.replace(secret, "…"));
        }
        unreachable(clip(&message, 500))
    }
}

fn unreachable(why: impl std::fmt::Display) -> ToolError {
    ToolError::new(ErrorKind::Unavailable, format_args!("the MCP server cannot be reached: {why}")).retryable(false)
}

async fn follow_changes(connection: Weak<Connection>, inbox: Arc<Inbox>, peer: Peer<RoleClient>) {
    loop {
        inbox.list_changed.notified().await;
        let Some(connection) = connection.upgrade() else { return };
        if !matches!(timeout(connection.client.connect_timeout, connection.refresh(&peer)).await, Ok(Ok(()))) {
            tracing::warn!(
                server = connection.client.name,
                "the changed list of tools could not be read; keeping the old one"
            );
        }
    }
}

/// Tells the server when a call is given up.
struct InFlight<'i> {
    inbox: &'i Inbox,
    token: ProgressToken,
    unanswered: Option<(Peer<RoleClient>, RequestId)>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let _context = lock(&self.inbox.calls).remove(&self.token);
        if let (Some((peer, id)), Ok(runtime)) = (self.unanswered.take(), tokio::runtime::Handle::try_current()) {
            runtime
                .spawn(async move { _ = peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
    }
}
