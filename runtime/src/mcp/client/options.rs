//! How a client reaches its server, and how it treats the server's tools.

use std::sync::Mutex;
use std::time::Duration;

use super::McpWarning;
use super::wire::{Failure, Token};
use crate::arguments::ArgumentRules;
use crate::call::{ErrorKind, ToolError};
use crate::json::clip;
use crate::lock::LockFile;
use crate::sync::catch;

type WarningHook = Box<dyn Fn(&McpWarning) + Send + Sync>;

/// What the methods of [`McpClient`](super::McpClient) set.
pub(super) struct ClientOptions {
    pub(super) name: String,
    pub(super) prefix: String,
    pub(super) endpoint: Endpoint,
    pub(super) token: Option<Token>,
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
        let why = clip(&self.without_secrets(failure.to_string()), 500).into_owned();
        let unreachable =
            ToolError::new(ErrorKind::Unavailable, format_args!("the MCP server cannot be reached: {why}"));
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
            _ => unreachable.retryable(false),
        }
    }

    /// A server may quote its URL or the token.
    fn without_secrets(&self, mut text: String) -> String {
        if let Endpoint::Http(url) = &self.endpoint
            && !url.is_empty()
        {
            text = text.replace(url, "…");
        }
        if let Some(Token::Fixed(token)) = &self.token
            && !token.is_empty()
        {
            text = text.replace(token, "…");
        }
        text
    }
}
