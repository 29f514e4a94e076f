//! Why a model gave no reply.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The kind of a [`ModelError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// The key is missing, wrong or not allowed to do this.
    Authentication,
    /// The provider has no such model.
    UnknownModel,
    /// Too many requests, or the quota is spent.
    RateLimited,
    /// Connecting, the request or a stream took too long.
    Timeout,
    /// The provider cannot be reached or is failing, or a stream was cut.
    Unavailable,
    /// The request was refused, or could not be built.
    BadRequest,
    /// The reply cannot be read, or is past a limit.
    BadReply,
    /// The model lacks a capability that the run asks for.
    Unsupported,
}

/// A failed request, with the provider's own message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ModelError(pub(crate) Box<ModelErrorParts>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ModelErrorParts {
    pub(crate) kind: ModelErrorKind,
    pub(crate) message: String,
    pub(crate) status: Option<u16>,
    pub(crate) request_id: Option<String>,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) retryable: bool,
}

impl ModelError {
    /// An error of this kind. Rate limits, time-outs and unavailability are retryable.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        let retryable =
            matches!(kind, ModelErrorKind::RateLimited | ModelErrorKind::Timeout | ModelErrorKind::Unavailable);
        Self(Box::new(ModelErrorParts {
            kind,
            message: message.into(),
            status: None,
            request_id: None,
            retry_after: None,
            retryable,
        }))
    }

    /// Sets the HTTP status.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Sets the id to quote to the provider's support.
    #[must_use]
    pub fn with_request_id(mut self, id: impl Into<String>) -> Self {
        self.0.request_id = Some(id.into());
        self
    }

    /// Sets how long the provider asked to wait.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Sets whether the same request may succeed later.
    #[must_use]
    pub fn retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = retryable;
        self
    }

    /// The kind.
    pub fn kind(&self) -> ModelErrorKind {
        self.0.kind
    }

    /// The provider's message, with any key removed.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The HTTP status.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The id to quote to the provider's support.
    pub fn request_id(&self) -> Option<&str> {
        self.0.request_id.as_deref()
    }

    /// How long the provider asked to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind() {
            ModelErrorKind::Authentication => "authentication failed",
            ModelErrorKind::UnknownModel => "unknown model",
            ModelErrorKind::RateLimited => "rate limited",
            ModelErrorKind::Timeout => "timed out",
            ModelErrorKind::Unavailable => "provider unavailable",
            ModelErrorKind::BadRequest => "bad request",
            ModelErrorKind::BadReply => "bad reply",
            ModelErrorKind::Unsupported => "unsupported",
        };
        write!(f, "{kind}: {}", self.message())?;
        if let Some(status) = self.status() {
            write!(f, " (HTTP {status})")?;
        }
        if let Some(id) = self.request_id() {
            write!(f, " (request {id})")?;
        }
        Ok(())
    }
}

impl std::error::Error for ModelError {}
