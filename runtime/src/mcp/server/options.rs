//! How a server is reached over HTTP.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use super::auth::Auth;
use super::{Identity, McpRequest, ProtectedResource, Rejection};

/// How an [`McpServer`](super::McpServer) is served over HTTP.
///
/// By default: on 127.0.0.1 at a free port, to loopback hosts and origins alone, with no token,
/// bodies of up to 16 MiB and up to 1,000 sessions.
#[derive(Clone)]
#[must_use]
pub struct HttpOptions {
    pub(super) address: SocketAddr,
    pub(super) auth: Auth,
    pub(super) hosts: Vec<String>,
    pub(super) origins: Vec<String>,
    pub(super) max_body_bytes: usize,
    pub(super) max_sessions: usize,
}

impl Default for HttpOptions {
    fn default() -> Self {
        let loopback = ["localhost", "127.0.0.1", "[::1]"];
        Self {
            address: ([127, 0, 0, 1], 0).into(),
            auth: Auth::default(),
            hosts: loopback.map(|host| host.trim_matches(['[', ']']).to_owned()).into(),
            origins: loopback
                .iter()
                .flat_map(|host| [format!("http://{host}:*"), format!("https://{host}:*")])
                .collect(),
            max_body_bytes: 16 << 20,
            max_sessions: 1_000,
        }
    }
}

impl HttpOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where to listen. An address that is not loopback needs a [token](Self::bearer_token) or an
    /// [authenticator](Self::authenticate).
    pub fn address(self, address: impl Into<SocketAddr>) -> Self {
        Self { address: address.into(), ..self }
    }

    /// Refuses every request that lacks `Authorization: Bearer TOKEN`. An empty token refuses them all.
    pub fn bearer_token(mut self, token: impl Into<String>) -> Self {
        self.auth.token = Some(token.into());
        self
    }

    /// Has every request pass `authenticator`, which sees its headers and extensions before its body is read.
    ///
    /// ```
    /// use toolwright::Scope;
    /// use toolwright::mcp::{HttpOptions, Identity, McpRequest, Rejection};
    ///
    /// struct User { name: &'static str }
    ///
    /// let options = HttpOptions::new().authenticate(async |request: McpRequest| match request.bearer_token() {
    ///     Some("adas-token") => Ok(Identity::new("ada", Scope::new().with_state(User { name: "Ada" }))),
    ///     _ => Err(Rejection::Unauthorized),
    /// });
    /// ```
    pub fn authenticate<F>(mut self, authenticator: impl Fn(McpRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Identity, Rejection>> + Send + 'static,
    {
        self.auth.authenticator = Some(Arc::new(move |request| Box::pin(authenticator(request))));
        self
    }

    /// Serves this metadata to anyone, and points to it in every refusal, so that a client can get a token by OAuth.
    pub fn protected_resource(mut self, resource: ProtectedResource) -> Self {
        self.auth.resource = Some(resource);
        self
    }

    /// Also takes this `Host`, such as `tools.example.com`. The check guards against DNS rebinding.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Also takes this browser `Origin`, such as `https://app.example.com:443`.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// The longest request body.
    pub fn max_body_bytes(self, bytes: usize) -> Self {
        Self { max_body_bytes: bytes, ..self }
    }

    /// The most sessions, which only clients before revision 2026-07-28 open.
    ///
    /// To make room for one more, another is ended.
    pub fn max_sessions(self, sessions: usize) -> Self {
        Self { max_sessions: sessions, ..self }
    }
}

impl fmt::Debug for HttpOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpOptions")
            .field("address", &self.address)
            .field("hosts", &self.hosts)
            .finish_non_exhaustive()
    }
}
