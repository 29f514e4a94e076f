//! Another server's tools as a toolset.

mod back_off;
mod call;
mod connection;
mod content;
mod environment;
mod follower;
mod handshake;
mod import;
mod listing;
mod options;
mod reporter;
mod secrets;
mod status;
mod supervisor;
mod warning;
mod wire;

use std::fmt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use connection::Connection;
use options::{ClientOptions, Endpoint};
pub use warning::{McpWarning, McpWarningKind};
use wire::Token;

use crate::arguments::ArgumentRules;
use crate::call::ToolError;
use crate::http::{Credential, Credentials};
use crate::lock::LockFile;
use crate::sync::lock;
use crate::toolset::{Member, ToolSource, Toolset};

/// An MCP server whose tools are to be used here. Add it to a registry, or [`build`](Self::build) it to share it.
///
/// It connects when it is first [prepared](crate::Registry::prepare), follows the server's list as it changes, and
/// connects again when the server dies. The connection closes, and a child process ends, when the toolset and all its
/// tools are dropped.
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
    ///
    /// The child inherits this program's environment, with any keys in it, unless you ask for a
    /// [minimal one](Self::minimal_env).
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

    /// The name.
    pub fn name(&self) -> &str {
        &self.options.name
    }

    /// Sets another prefix than the name. An empty one is none.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.options.prefix = prefix.into();
        self
    }

    /// Sends this bearer token over HTTP. Redirects are not followed.
    pub fn bearer_token(mut self, token: impl Into<String>) -> Self {
        self.options.token = Some(Token::Fixed(token.into()));
        self
    }

    /// Fetches the bearer token when one is needed: at first, shortly before it expires, and when it is refused.
    ///
    /// ```
    /// use std::time::Duration;
    /// use toolwright::mcp::{Credential, McpClient};
    ///
    /// let client = McpClient::http("issues", "https://tools.example.com/mcp")
    ///     .credentials(async || Ok(Credential::bearer("a fresh token").expires_in(Duration::from_secs(3600))));
    /// ```
    pub fn credentials<F>(mut self, fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credential, ToolError>> + Send + 'static,
    {
        let recent_tokens = self.options.recent_tokens.clone();
        let fetch_and_note = move || {
            let (fetching, recent_tokens) = (fetch(), recent_tokens.clone());
            async move { fetching.await.inspect(|credential| recent_tokens.note(&credential.secret)) }
        };
        let credentials = Credentials::new(Box::new(move || Box::pin(fetch_and_note())), ToolError::panicked);
        self.options.token = Some(Token::Fetched(Arc::new(credentials)));
        self
    }

    /// Sends this header over HTTP.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.headers.push((name.into(), value.into()));
        self
    }

    /// Lets a child process inherit only the likes of `PATH` and `HOME`, besides the variables set on its `Command`.
    pub fn minimal_env(self) -> Self {
        if let Endpoint::Child(command) = &self.options.endpoint {
            environment::inherit_little(lock(command).as_std_mut());
        }
        self
    }

    /// Makes a failure to connect a [warning](Self::on_warning), and no failure to prepare.
    ///
    /// The server is then tried again in the background, and its tools appear once it answers.
    pub fn optional(mut self) -> Self {
        self.options.is_optional = true;
        self
    }

    /// Withholds each tool that is not in `lock`, or whose title, description, schemas or hints are not as it says.
    ///
    /// That is checked at each connection and after each change of the list, and reported as a
    /// [warning](Self::on_warning). Make the lock from a registry that holds the same client without this.
    pub fn pinned(mut self, lock: LockFile) -> Self {
        self.options.pin = Some(lock);
        self
    }

    /// Hears why tools are missing, once for each cause. It is also logged with `tracing`. The hook must not block.
    pub fn on_warning(mut self, hook: impl Fn(&McpWarning) + Send + Sync + 'static) -> Self {
        self.options.on_warning = Some(Box::new(hook));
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
    ///
    /// A child on an SDK of early 2025 has to be started twice the first time, and has this long for each start.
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

    /// An optional server that can never be started, and says why.
    pub(super) fn mistaken(name: String, mistake: String) -> Self {
        Self::new(name, Endpoint::Mistaken(mistake)).optional()
    }

    /// Leaves out the tools that the server has these names for.
    pub(super) fn without_tools(mut self, names: Vec<String>) -> Self {
        self.options.disabled_tools = names;
        self
    }

    /// The toolset. Its clones share one connection, so several registries or profiles can hold it.
    pub fn build(self) -> Toolset {
        let builder =
            Toolset::builder(&self.options.name).prefix(&self.options.prefix).argument_rules(self.options.rules);
        let connection = Arc::new(Connection::new(self.options));
        let connecting = connection.clone();
        let prepare = move || {
            let connection = connecting.clone();
            async move { connection.prepare().await.map(|()| Vec::new()) }
        };
        let toolset = builder.prepare(prepare).build();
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
