//! Why a model gave no reply.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ModelId;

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
    /// The request is more than the model's window holds. See [`Compaction`](super::Compaction).
    ContextOverflow,
    /// The provider could not read a call that the model wrote. A run [asks again](super::Settings::call_retries).
    FailedCall,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<ModelId>,
    /// Whether the provider may have run tools of its own, so that the request must not be made again anywhere.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) may_have_run_tools: bool,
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
            origin: None,
            may_have_run_tools: false,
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

    /// Makes it retryable, after the wait that the provider asked for.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self.retryable(true)
    }

    /// Sets whether the same request may succeed later.
    #[must_use]
    pub fn retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = retryable;
        self
    }

    pub(crate) fn with_origin(mut self, model: &ModelId) -> Self {
        self.0.origin = Some(model.clone());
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

    /// The provider of an HTTP model, such as `anthropic` or `groq`. For an adapter of your own, the server's host.
    pub fn provider(&self) -> Option<&str> {
        Some(&self.0.origin.as_ref()?.provider)
    }

    /// The name of the HTTP model that was asked.
    pub fn model(&self) -> Option<&str> {
        Some(&self.0.origin.as_ref()?.model)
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
            ModelErrorKind::ContextOverflow => "context overflow",
            ModelErrorKind::FailedCall => "failed call",
        };
        write!(f, "{kind}: {}", self.message())?;
        if let Some(status) = self.status() {
            write!(f, " (HTTP {status})")?;
        }
        if let Some(id) = self.request_id() {
            write!(f, " (request {id})")?;
        }
        if let Some(ModelId { provider, model }) = &self.0.origin {
            write!(f, " (model {provider}:{model})")?;
        }
        Ok(())
    }
}

impl std::error::Error for ModelError {}
