//! How a client reaches its server, and how it treats the server's tools.

use std::time::Duration;

use crate::arguments::ArgumentRules;

/// What the methods of [`McpClient`](super::McpClient) set.
pub(super) struct ClientOptions {
    pub(super) name: String,
    pub(super) prefix: String,
    pub(super) endpoint: Endpoint,
    pub(super) token: Option<String>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) trusts_hints: bool,
    pub(super) rules: ArgumentRules,
    pub(super) connect_timeout: Duration,
    pub(super) call_timeout: Duration,
}

pub(super) enum Endpoint {
    Child(Box<tokio::sync::Mutex<tokio::process::Command>>),
    Http(String),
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
            rules: ArgumentRules::new(),
            connect_timeout: Duration::from_secs(30),
            call_timeout: Duration::from_secs(300),
        }
    }
}
