//! Who is asking an MCP server.

use std::fmt;

use axum::http::request::Parts;
use axum::http::{Extensions, HeaderMap, header};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Identity;
use crate::call::Scope;
use crate::mcp::revision::{CLIENT_KEY, Revision, VERSION_KEY};

/// The MCP request that a call came in. A tool takes it as `State<McpRequest>`, and a gate reads it from the scope.
///
/// Only the extensions are your own. The rest is what the client says, and proves nothing until you have checked it.
///
/// ```
/// use toolwright::mcp::McpRequest;
/// use toolwright::{State, tool};
///
/// /// Say which client is calling.
/// #[tool]
/// fn client(request: State<McpRequest>) -> String {
///     request.client_name().unwrap_or("unknown").to_owned()
/// }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct McpRequest {
    pub(super) headers: HeaderMap,
    pub(super) extensions: Extensions,
    pub(super) meta: Map<String, Value>,
    pub(super) client_name: Option<String>,
    pub(super) revision: Revision,
    pub(super) scope: Scope,
}

impl McpRequest {
    /// A request of which nothing is known, to fill in for [`McpServer::call_tool`](super::McpServer::call_tool).
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the headers and extensions of an HTTP request.
    pub fn with_http(self, parts: &Parts) -> Self {
        Self { headers: parts.headers.clone(), extensions: parts.extensions.clone(), ..self }
    }

    /// Sets the `_meta`, which in revision 2026-07-28 also names the client and the revision. It must be an object.
    pub fn with_meta(mut self, meta: impl Serialize) -> Self {
        let Ok(Value::Object(meta)) = serde_json::to_value(meta) else { return self };
        if let Some(Value::String(version)) = meta.get(VERSION_KEY) {
            self.revision = Revision::of(version);
        }
        if let Some(client) = meta.get(CLIENT_KEY)
            && let Some(name) = client["name"].as_str()
        {
            self.client_name = Some(name.to_owned());
        }
        Self { meta, ..self }
    }

    /// Sets the client's name.
    pub fn with_client_name(self, name: impl Into<String>) -> Self {
        Self { client_name: Some(name.into()), ..self }
    }

    /// Adds to the scope that the call runs in, such as a token that cancels it.
    pub fn with_scope(self, scope: Scope) -> Self {
        Self { scope: scope.within(&self.scope), ..self }
    }

    /// Adds a caller's scope, as an authenticator would.
    pub fn with_identity(self, identity: Identity) -> Self {
        self.with_scope(identity.scope)
    }

    /// The HTTP headers. There are none over standard input.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The token of an `Authorization: Bearer` header.
    pub fn bearer_token(&self) -> Option<&str> {
        let authorization = self.headers.get(header::AUTHORIZATION)?.to_str().ok()?;
        let (scheme, token) = authorization.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("bearer") { Some(token.trim_start()) } else { None }
    }

    /// What your own axum or tower middleware put in the HTTP request.
    pub fn extensions(&self) -> &Extensions {
        &self.extensions
    }

    /// The request's `_meta`.
    pub fn meta(&self) -> &Map<String, Value> {
        &self.meta
    }

    /// The name that the client gives itself.
    pub fn client_name(&self) -> Option<&str> {
        self.client_name.as_deref()
    }

    /// The caller's scope, with the request as one more state.
    pub(super) fn into_scope(mut self) -> Scope {
        std::mem::take(&mut self.scope).with_state(self)
    }
}

/// Headers and `_meta` are left out, since they may hold secrets.
impl fmt::Debug for McpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpRequest").field("client_name", &self.client_name).finish_non_exhaustive()
    }
}
