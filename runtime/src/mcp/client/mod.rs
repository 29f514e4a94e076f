//! Another server's tools as a toolset.

mod child;
mod connection;
mod content;
mod import;
mod options;
mod refresh;
mod subscription;

use std::fmt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use connection::Connection;
use options::{ClientOptions, Endpoint};

use crate::arguments::ArgumentRules;
use crate::toolset::{Member, ToolSource, Toolset};

/// An MCP server whose tools are to be used here. Add it to a registry, or [`build`](Self::build) it to share it.
///
/// It connects when it is first [prepared](crate::Registry::prepare), and follows the server's list as it changes.
/// The connection belongs to the runtime that made it. It closes, and a child process ends, when the toolset and
/// all its tools are dropped.
///
/// ```no_run
/// use toolwright::Registry;
/// use toolwright::mcp::McpClient;
///
/// let files = McpClient::stdio("files", std::process::Command::new("files-server"));
/// let issues = McpClient::http("issues", "https://tools.example.com/mcp").bearer_token("secret");
/// let registry = Registry::builder().with(files).with(issues).build()?;
/// # Ok::<(), toolwright::RegistryError>(())
/// ```
#[must_use]
pub struct McpClient {
    options: ClientOptions,
}

impl McpClient {
    /// A server to run as a child process. `name` is the toolset's, and the prefix of its tools.
    pub fn stdio(name: impl Into<String>, command: Command) -> Self {
        Self::new(name.into(), Endpoint::Child(Box::new(tokio::process::Command::from(command).into())))
    }

    /// A server at this URL. `name` is the toolset's, and the prefix of its tools.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(name.into(), Endpoint::Http(url.into()))
    }

    fn new(name: String, endpoint: Endpoint) -> Self {
        Self { options: ClientOptions::new(name, endpoint) }
    }

    /// Sets another prefix than the name. An empty one is none.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.options.prefix = prefix.into();
        self
    }

    /// Sends this bearer token over HTTP. Redirects are not followed.
    pub fn bearer_token(mut self, token: impl Into<String>) -> Self {
        self.options.token = Some(token.into());
        self
    }

    /// Sends this header over HTTP.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.headers.push((name.into(), value.into()));
        self
    }

    /// Believes the server when it calls a tool read-only, idempotent or harmless.
    ///
    /// Without this each of its tools counts as `destructive`, runs alone and is never retried.
    pub fn trust_hints(mut self) -> Self {
        self.options.trusts_hints = true;
        self
    }

    /// How long connecting and listing the tools may take. 30 seconds by default.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.options.connect_timeout = timeout;
        self
    }

    /// How long a call may take, on any route. 5 minutes by default.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.options.call_timeout = timeout;
        self
    }

    /// Sets how arguments are mended and checked before they are sent.
    pub fn argument_rules(mut self, rules: ArgumentRules) -> Self {
        self.options.rules = rules.or(self.options.rules);
        self
    }

    /// The toolset. Its clones share one connection, so several registries or profiles can hold it.
    pub fn build(self) -> Toolset {
        let builder =
            Toolset::builder(&self.options.name).prefix(&self.options.prefix).argument_rules(self.options.rules);
        let connection = Arc::new(Connection::new(self.options));
        let connecting = connection.clone();
        let toolset = builder.prepare(move || refresh::open(connecting.clone())).build();
        connection.attach(&toolset);
        toolset
    }
}

impl ToolSource for McpClient {
    fn into_member(self) -> Member {
        self.build().into_member()
    }
}

impl fmt::Debug for McpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpClient").field("name", &self.options.name).finish_non_exhaustive()
    }
}
