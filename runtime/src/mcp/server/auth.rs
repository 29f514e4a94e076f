//! Finding out who sends an HTTP request, or turning it away.

use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::time::timeout;

use super::{Identity, McpRequest, ProtectedResource};
use crate::call::Scope;
use crate::sync::{BoxFuture, catching};

const AUTHENTICATOR_TIMEOUT: Duration = Duration::from_secs(30);

/// Why an [authenticator](super::HttpOptions::authenticate) turns a request away.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rejection {
    /// The token is missing, unknown or expired. The answer is 401, upon which a client gets a new one.
    Unauthorized,
    /// The token is good, but lacks these OAuth scopes. The answer is 403.
    InsufficientScope(Vec<String>),
    /// The token cannot be checked just now. The answer is 503, and the client keeps its token.
    Unavailable,
}

type Authenticator = Arc<dyn Fn(McpRequest) -> BoxFuture<'static, Result<Identity, Rejection>> + Send + Sync>;

/// What a request must show to be let in.
#[derive(Clone, Default)]
pub(super) struct Auth {
    pub(super) token: Option<String>,
    pub(super) authenticator: Option<Authenticator>,
    pub(super) resource: Option<ProtectedResource>,
}

impl Auth {
    pub(super) fn lets_everyone_in(&self) -> bool {
        self.token.is_none() && self.authenticator.is_none()
    }

    pub(super) async fn identify(&self, request: &McpRequest) -> Result<Identity, Rejection> {
        if let Some(token) = &self.token
            && !request.bearer_token().is_some_and(|given| is_same_token(given, token))
        {
            return Err(Rejection::Unauthorized);
        }
        let Some(authenticator) = &self.authenticator else {
            // The app's own middleware may tell callers apart by this header, so their sessions are kept apart by it.
            let authorization = match request.headers.get(header::AUTHORIZATION) {
                Some(value) => String::from_utf8_lossy(value.as_bytes()),
                None => "".into(),
            };
            return Ok(Identity { id: authorization.into(), scope: Scope::new() });
        };
        let authenticating = catching(Box::pin(async { authenticator(request.clone()).await }));
        match timeout(AUTHENTICATOR_TIMEOUT, authenticating).await {
            Ok(Ok(verdict)) => verdict,
            Ok(Err(_)) | Err(_) => {
                tracing::error!("the MCP authenticator panicked, or took more than {AUTHENTICATOR_TIMEOUT:?}");
                Err(Rejection::Unavailable)
            }
        }
    }

    /// The answer, with the challenge of RFC 6750.
    pub(super) fn refuse(&self, rejection: Rejection, parts: &Parts) -> Response {
        let mut parameters = Vec::new();
        let (status, scopes) = match rejection {
            Rejection::Unavailable => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
            Rejection::InsufficientScope(scopes) => {
                parameters.push(parameter("error", "insufficient_scope"));
                (StatusCode::FORBIDDEN, scopes)
            }
            Rejection::Unauthorized => {
                if parts.headers.contains_key(header::AUTHORIZATION) {
                    parameters.push(parameter("error", "invalid_token"));
                }
                let scopes = self.resource.as_ref().map(|resource| resource.scopes.clone());
                (StatusCode::UNAUTHORIZED, scopes.unwrap_or_default())
            }
        };
        if !scopes.is_empty() {
            parameters.push(parameter("scope", &scopes.join(" ")));
        }
        if let Some(resource) = &self.resource {
            parameters.push(parameter("resource_metadata", &resource.metadata_url()));
        }
        let challenge = format!("Bearer {}", parameters.join(", "));
        (status, [(header::WWW_AUTHENTICATE, challenge.trim_end())]).into_response()
    }
}

/// The value loses any character that could end it, which neither a scope nor a URL may hold.
fn parameter(name: &str, value: &str) -> String {
    let value = value.replace(|c: char| !matches!(c, ' '..='~') || c == '"' || c == '\\', "");
    format!("{name}=\"{value}\"")
}

fn is_same_token(given: &str, token: &str) -> bool {
    // Every byte is compared, so that the time does not tell how many were right.
    let difference = given.bytes().zip(token.bytes()).fold(0, |difference, (left, right)| difference | (left ^ right));
    std::hint::black_box(difference) == 0 && given.len() == token.len() && !token.is_empty()
}
