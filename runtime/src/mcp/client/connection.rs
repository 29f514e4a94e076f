//! One live connection to an MCP server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam, ClientConfig, Implementation,
    JsonObject, ProgressNotificationParam, ProgressToken, ProtocolVersion, RequestId, ServerResult,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::child::Child;
use super::options::{ClientOptions, Endpoint};
use crate::call::{CancelToken, ErrorKind, Progress, ToolError};
use crate::json::clip;
use crate::sync::lock;
use crate::tool::Context;
use crate::toolset::Toolset;

pub(super) struct Connection {
    pub(super) options: ClientOptions,
    /// Weak, since the toolset's tools keep the connection.
    toolset: OnceLock<Box<dyn Fn() -> Option<Toolset> + Send + Sync>>,
    session: Mutex<Option<ClientSession>>,
    pub(super) inbox: Arc<Inbox>,
}

/// The running client, from the handshake until it is dropped.
pub(super) struct ClientSession {
    service: RunningService<RoleClient, NotificationHandler>,
    _child: Option<Child>,
    /// Ends the background tasks that belong to the session.
    pub(super) closed: CancelToken,
}

impl ClientSession {
    pub(super) fn peer(&self) -> Peer<RoleClient> {
        self.service.peer().clone()
    }
}

impl Drop for ClientSession {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

/// Where the server's notifications are delivered.
#[derive(Default)]
pub(super) struct Inbox {
    pub(super) list_changed: Notify,
    /// The calls in flight, by the token that their progress reports carry.
    calls: Mutex<HashMap<ProgressToken, Context>>,
}

struct NotificationHandler(Arc<Inbox>);

impl ClientHandler for NotificationHandler {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(Default::default(), Implementation::new("toolwright", env!("CARGO_PKG_VERSION")))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.list_changed.notify_one();
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let Some(context) = lock(&self.0.calls).get(&report.progress_token).cloned() else { return };
        let progress = Progress {
            message: report.message,
            ..Progress::new(report.progress as u64, report.total.map(|total| total as u64))
        };
        context.progress(progress);
    }
}

impl Connection {
    pub(super) fn new(options: ClientOptions) -> Self {
        Self { options, toolset: OnceLock::new(), session: Mutex::default(), inbox: Arc::default() }
    }

    /// Names the toolset that is to hold the server's tools.
    pub(super) fn attach(&self, toolset: &Toolset) {
        _ = self.toolset.set(Box::new(toolset.downgrade()));
    }

    /// The attached toolset, unless it has been dropped.
    pub(super) fn toolset(&self) -> Option<Toolset> {
        let upgrade = self.toolset.get()?;
        upgrade()
    }

    /// Sends later calls through `session`.
    pub(super) fn set_session(&self, session: ClientSession) {
        *lock(&self.session) = Some(session);
    }

    fn open_peer(&self) -> Option<Peer<RoleClient>> {
        let peer = lock(&self.session).as_ref()?.peer();
        if peer.is_transport_closed() { None } else { Some(peer) }
    }

    pub(super) async fn connect(&self) -> Result<ClientSession, ToolError> {
        let handler = NotificationHandler(self.inbox.clone());
        let mode = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        let (service, child) = match &self.options.endpoint {
            Endpoint::Child(command) => {
                let mut command = command.lock().await;
                let (child, pipes) = Child::spawn(&mut command).map_err(|error| {
                    unavailable(format_args!("{:?} could not be started: {error}", command.as_std().get_program()))
                })?;

                (handler.serve_with_lifecycle(pipes, mode).await, Some(child))
            }
            Endpoint::Http(url) => (handler.serve_with_lifecycle(self.http_transport(url)?, mode).await, None),
        };
        Ok(ClientSession {
            service: service.map_err(|error| self.failure(&error))?,
            _child: child,
            closed: CancelToken::new(),
        })
    }

    fn http_transport(&self, url: &str) -> Result<StreamableHttpClientTransport<reqwest::Client>, ToolError> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(url);
        config.auth_header.clone_from(&self.options.token);
        for (name, value) in &self.options.headers {
            let (Ok(header_name), Ok(header_value)) = (name.parse(), value.parse()) else {
                return Err(format!("the header {name:?} has a character that HTTP does not allow").into());
            };
            config.custom_headers.insert(header_name, header_value);
        }
        let url = url.parse().map_err(|error| format!("the server's URL is not valid: {error}"))?;
        Ok(StreamableHttpClientTransport::with_client(crate::http::client_for(&url).build()?, config))
    }

    pub(super) async fn call(
        &self,
        name: &str,
        arguments: JsonObject,
        context: Context,
    ) -> Result<CallToolResult, ToolError> {
        let Some(peer) = self.open_peer() else {
            return Err(unavailable("the connection is closed").not_run());
        };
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
        let limit = self.options.call_timeout;
        let Ok(answer) = timeout(limit, exchange).await else {
            return Err(ToolError::new(ErrorKind::Timeout, format_args!("timed out after {limit:?}")).outcome_unknown());
        };
        match answer {
            Ok(ServerResult::CallToolResult(result)) => Ok(result),
            Ok(_) => Err(ToolError::failed(
                "the server asked for input or started a task, which this client does not support",
            )),
            Err(ServiceError::McpError(error)) => Err(ToolError::failed(clip(&error.message, 2_000))),
            Err(error) => Err(self.failure(&error).outcome_unknown()),
        }
    }

    /// rmcp's messages quote the URL, which may hold a secret, so the model is not shown it.
    pub(super) fn failure(&self, error: &dyn std::error::Error) -> ToolError {
        let mut message = error.to_string();
        if let Endpoint::Http(url) = &self.options.endpoint {
            let normalised_url = match url.parse::<reqwest::Url>() {
                Ok(parsed) => String::from(parsed),
                Err(_) => url.clone(),
            };
            let token = self.options.token.as_deref().unwrap_or_default();
            for secret in [normalised_url.as_str(), url, token] {
                if !secret.is_empty() {
                    message = message.replace(secret, "…");
                }
            }
        }
        unavailable(clip(&message, 500))
    }
}

fn unavailable(why: impl std::fmt::Display) -> ToolError {
    ToolError::new(ErrorKind::Unavailable, format_args!("the MCP server cannot be reached: {why}")).retryable(false)
}

/// Tells the server when a call is given up.
struct InFlight<'i> {
    inbox: &'i Inbox,
    token: ProgressToken,
    unanswered: Option<(Peer<RoleClient>, RequestId)>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        // Named, so that it is dropped after the lock is released.
        let _context = lock(&self.inbox.calls).remove(&self.token);
        if let Some((peer, id)) = self.unanswered.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let notice = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { _ = peer.notify_cancelled(notice).await });
        }
    }
}
