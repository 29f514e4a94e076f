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
use super::options::{ClientOptions, Target};
use crate::call::{CancelToken, ErrorKind, Progress, ToolError};
use crate::json::clip;
use crate::sync::lock;
use crate::tool::Context;
use crate::toolset::Toolset;

pub(super) struct Connection {
    pub(super) options: ClientOptions,
    /// Weak, since the toolset's tools keep the connection.
    pub(super) toolset: OnceLock<Box<dyn Fn() -> Option<Toolset> + Send + Sync>>,
    pub(super) session: Mutex<Option<Session>>,
    pub(super) inbox: Arc<Inbox>,
}

pub(super) struct Session {
    pub(super) service: RunningService<RoleClient, Listener>,
    _child: Option<Child>,
    pub(super) closed: CancelToken,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

#[derive(Default)]
pub(super) struct Inbox {
    pub(super) list_changed: Notify,
    calls: Mutex<HashMap<ProgressToken, Context>>,
}

pub(super) struct Listener(Arc<Inbox>);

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
    pub(super) fn new(options: ClientOptions) -> Self {
        Self { options, toolset: OnceLock::new(), session: Mutex::default(), inbox: Arc::default() }
    }

    pub(super) fn serve(&self, toolset: &Toolset) {
        _ = self.toolset.set(Box::new(toolset.downgrade()));
    }

    pub(super) async fn connect(&self) -> Result<Session, ToolError> {
        let listener = Listener(self.inbox.clone());
        let mode = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        let (service, child) = match &self.options.target {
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
        config.auth_header.clone_from(&self.options.token);
        for (name, value) in &self.options.headers {
            let header = name.parse().ok().zip(value.parse().ok());
            config.custom_headers.extend([
                header.ok_or_else(|| format!("the header {name:?} has a character that HTTP does not allow"))?
            ]);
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
        match timeout(self.options.call_timeout, exchange).await {
            Ok(Ok(ServerResult::CallToolResult(result))) => Ok(result),
            Ok(Ok(_)) => Err(ToolError::failed(
                "the server asked for input or started a task, which this client does not support",
            )),
            Ok(Err(ServiceError::McpError(error))) => Err(ToolError::failed(clip(&error.message, 2_000))),
            Ok(Err(error)) => Err(self.failure(&error).outcome_unknown()),
            Err(_) => {
                Err(ToolError::new(ErrorKind::Timeout, format_args!("timed out after {:?}", self.options.call_timeout))
                    .outcome_unknown())
            }
        }
    }

    /// rmcp's messages quote the URL, which may hold a secret, so the model is not shown it.
    pub(super) fn failure(&self, error: &dyn std::error::Error) -> ToolError {
        let mut message = error.to_string();
        if let Target::Http(url) = &self.options.target {
            let shown = url.parse::<reqwest::Url>().map(String::from).unwrap_or_else(|_| url.clone());
            message = [&shown, url]
                .into_iter()
                .chain(&self.options.token)
                .filter(|secret| !secret.is_empty())
                .fold(message, |text, secret| text.replace(secret, "…"));
        }
        unreachable(clip(&message, 500))
    }
}

fn unreachable(why: impl std::fmt::Display) -> ToolError {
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
        let _context = lock(&self.inbox.calls).remove(&self.token);
        if let (Some((peer, id)), Ok(runtime)) = (self.unanswered.take(), tokio::runtime::Handle::try_current()) {
            runtime
                .spawn(async move { _ = peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
    }
}
