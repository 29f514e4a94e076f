//! OAuth's metadata of a protected resource (RFC 9728), which tells a client where to get a token.

use axum::http::header;
use axum::routing::{MethodRouter, get};
use serde::Serialize;

pub(super) const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// What a client that has no token is told: which server gives tokens for this one, and with which scopes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[must_use]
pub struct ProtectedResource {
    resource: String,
    authorization_servers: Vec<String>,
    #[serde(rename = "scopes_supported", skip_serializing_if = "Vec::is_empty")]
    pub(super) scopes: Vec<String>,
}

impl ProtectedResource {
    /// `url` is the MCP endpoint as clients reach it, and `authorization_server` the URL of the tokens' issuer.
    pub fn new(url: impl Into<String>, authorization_server: impl Into<String>) -> Self {
        Self { resource: url.into(), authorization_servers: vec![authorization_server.into()], scopes: Vec::new() }
    }

    /// Adds OAuth scopes for clients to ask for.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// It lies under the endpoint, since a router that is mounted in an app can answer nowhere else.
    pub(super) fn metadata_url(&self) -> String {
        format!("{}{WELL_KNOWN}", self.resource.trim_end_matches('/'))
    }

    pub(super) fn metadata_route(&self) -> MethodRouter {
        let headers = [(header::CONTENT_TYPE, "application/json"), (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")];
        get((headers, serde_json::to_string(self).unwrap_or_default()))
    }
}
