//! How a client reaches its server, and how it treats the server's tools.

use std::sync::Mutex;
use std::time::Duration;

use super::secrets::{self, RecentTokens};
use super::wire::{Failure, Token};
use super::{McpWarning, environment};
use crate::arguments::ArgumentRules;
use crate::call::{ErrorKind, Secrets, ToolError};
use crate::json::clip;
use crate::lock::LockFile;
use crate::sync::{catch, lock};

type WarningHook = Box<dyn Fn(&McpWarning) + Send + Sync>;

/// What the methods of [`McpClient`](super::McpClient) set.
pub(super) struct ClientOptions {
    pub(super) name: String,
    pub(super) prefix: String,
    pub(super) endpoint: Endpoint,
    pub(super) token: Option<Token>,
    pub(super) recent_tokens: RecentTokens,
    pub(super) headers: Vec<(String, String)>,
    pub(super) trusts_hints: bool,
    pub(super) is_optional: bool,
    /// By the server's own names.
    pub(super) disabled_tools: Vec<String>,
    pub(super) pin: Option<LockFile>,
    pub(super) on_warning: Option<WarningHook>,
    pub(super) rules: ArgumentRules,
    pub(super) connect_timeout: Duration,
    pub(super) call_timeout: Duration,
}

pub(super) enum Endpoint {
    Child(Box<Mutex<tokio::process::Command>>),
    Http(String),
    /// An optional entry of a file, with the mistake that is in it.
    Mistaken(String),
}

impl ClientOptions {
    pub(super) fn new(name: String, endpoint: Endpoint) -> Self {
        Self {
            prefix: name.clone(),
            name,
            endpoint,
            token: None,
            recent_tokens: RecentTokens::default(),
            headers: Vec::new(),
            trusts_hints: false,
            is_optional: false,
            disabled_tools: Vec::new(),
            pin: None,
            on_warning: None,
            rules: ArgumentRules::new(),
            connect_timeout: Duration::from_secs(30),
            call_timeout: Duration::from_secs(300),
        }
    }

    pub(super) fn warn(&self, warning: &McpWarning) {
        tracing::warn!("{warning}");
        if let Some(hook) = &self.on_warning {
            _ = catch(|| hook(warning));
        }
    }

    /// A failure as the model reads it, short of saying whether the call ran.
    pub(super) fn error(&self, failure: Failure) -> ToolError {
        let why = self.quote(&failure.to_string());
        let unavailable = |what| {
            ToolError::new(ErrorKind::Unavailable, format_args!("the MCP server {what}: {why}")).retryable(false)
        };
        match failure {
            // The user's own error may say more than a model should read.
            Failure::NoToken(cause) => {
                ToolError::new(ErrorKind::Authentication, "no token for the MCP server could be fetched")
                    .with_source(cause.to_string())
            }
            Failure::Status { retry_after, .. } if failure.has_status(&[429]) => {
                ToolError::rate_limited("the MCP server has had too many requests", retry_after)
            }
            _ if failure.has_status(&[401, 403]) => {
                ToolError::new(ErrorKind::Authentication, format_args!("the MCP server refuses this client: {why}"))
            }
            Failure::Status { .. } | Failure::Refused { .. } | Failure::Unreadable(_) => unavailable("failed"),
            Failure::Unsent(_) | Failure::SessionEnded(_) | Failure::Lost(_) => unavailable("cannot be reached"),
        }
    }

    pub(super) fn slow_to_connect(&self) -> ToolError {
        ToolError::new(ErrorKind::Timeout, format_args!("the server did not answer in {:?}", self.connect_timeout))
    }

    /// The server's words for an error, cut short and without this client's secrets.
    pub(super) fn quote(&self, text: &str) -> String {
        let masked = self.secrets().masked(text);
        clip(masked.as_deref().unwrap_or(text), 2_000).into_owned()
    }

    pub(super) fn secrets(&self) -> Secrets {
        let mut all = Secrets::NONE;
        match &self.endpoint {
            Endpoint::Http(url) => secrets::add_url(&mut all, url),
            Endpoint::Child(command) => {
                for value in environment::own_values(lock(command).as_std()) {
                    secrets::add_value(&mut all, value);
                }
            }
            Endpoint::Mistaken(_) => {}
        }
        for (_, value) in &self.headers {
            secrets::add_value(&mut all, value);
        }
        if let Some(Token::Fixed(token)) = &self.token {
            all.add(token);
        }
        self.recent_tokens.add_to(&mut all);
        all
    }
}
