//! How a request goes wrong, told apart by whether the server may have acted on it.

use std::time::Duration;

use reqwest::StatusCode;

use crate::call::ToolError;

pub(super) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The request never reached the server.
    #[error("{0}")]
    Unsent(String),
    /// The user's `credentials` function failed, so the request was not sent.
    #[error("no token could be fetched: {0}")]
    NoToken(ToolError),
    /// The session had ended before the request. A new session can take it.
    #[error("{0}")]
    SessionEnded(String),
    /// An HTTP error with no JSON-RPC answer in it. It may hold an error that names no request.
    #[error("it answered {status}{}", detail.as_ref().map(|text| format!(": {text}")).unwrap_or_default())]
    Status { status: StatusCode, retry_after: Option<Duration>, detail: Option<String> },
    /// A JSON-RPC error.
    #[error("{message}")]
    Refused { code: Option<i64>, message: String },
    #[error("its answer cannot be read: {0}")]
    Unreadable(String),
    /// The request was sent, and no answer will come.
    #[error("{0}")]
    Lost(String),
}

impl Failure {
    pub(crate) fn has_status(&self, any_of: &[u16]) -> bool {
        matches!(self, Self::Status { status, .. } if any_of.contains(&status.as_u16()))
    }

    /// As after a deploy or a rollback.
    pub(crate) fn suggests_another_revision(&self) -> bool {
        matches!(self, Self::Refused { code: Some(UNSUPPORTED_VERSION), .. }) || self.has_status(&[400, 404, 405])
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let was_sent = !error.is_connect() && !error.is_builder();
        // The URL may hold a secret.
        let error = error.without_url();
        let mut cause: &dyn std::error::Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        if was_sent { Self::Lost(cause.to_string()) } else { Self::Unsent(cause.to_string()) }
    }
}
