//! Why a call failed.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::json::Json;

type BoxError = Box<dyn Error + Send + Sync>;

/// The kind of a [`ToolError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// No tool has that name, or the tool did not find what was asked for.
    NotFound,
    /// The arguments could not be mended, or break a constraint.
    InvalidArguments,
    /// The tool ran and failed.
    Failed,
    /// A panic, or a failure whose detail is kept from the model.
    Internal,
    /// The call was stopped, or never started.
    Cancelled,
    /// The call needed approval and did not get it, or was refused as a duplicate.
    Denied,
    /// A policy forbids the tool.
    Policy,
    /// The call took too long.
    Timeout,
    /// A service asked the tool to slow down.
    RateLimited,
    /// The tool's credentials were refused.
    Authentication,
    /// The tool, or something that it needs, cannot be reached.
    Unavailable,
    /// The output breaks its schema, or cannot be serialised.
    InvalidOutput,
}

/// A failed call. The model reads `Error: ` and the message.
///
/// `?` converts any std error, an `anyhow::Error` or a string into one, and keeps it as the [source](Self::source).
/// That is why, like `anyhow::Error`, it does not implement `std::error::Error` itself. The model reads the text of
/// such an error, unless [`ErrorText`](crate::ErrorText) says otherwise.
///
/// ```
/// use toolwright::{ToolError, tool};
///
/// /// Read a counter.
/// #[tool]
/// fn counter(path: &std::path::Path) -> Result<u64, ToolError> {
///     Ok(std::fs::read_to_string(path)?.trim().parse()?)
/// }
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToolError(pub(super) Box<ToolErrorParts>);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ToolErrorParts {
    kind: ErrorKind,
    pub(super) message: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    retryable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_after: Option<Duration>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    outcome_unknown: bool,
    /// JSON text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) data: Option<Box<str>>,
    #[serde(skip)]
    pub(super) author: Author,
    /// Never stored: it may hold secrets.
    #[serde(skip)]
    source: Option<Arc<dyn Error + Send + Sync>>,
}

/// Who worded an error's message.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Author {
    /// The tool or this library, for the model.
    #[default]
    Tool,
    /// The error that it was converted from, for whoever reads it.
    Source,
}

pub(super) const INTERNAL_MESSAGE: &str = "the tool failed because of an internal error";
const NOT_RUN: &str = "; the call did not run";
pub(super) const OUTCOME_UNKNOWN: &str = "; the call had started, and its outcome is unknown";

/// An error type that states its own kind, retry advice and data, for every tool that returns it.
///
/// `#[tool]` and `#[prepare]` use it for the `E` of a `Result<T, E>`. In a function that returns a [`ToolError`], `?`
/// does not: there, write `.map_err(IntoToolError::into_tool_error)?`.
///
/// ```
/// use toolwright::{ErrorKind, IntoToolError, ToolError, tool};
///
/// enum ShopError { NoOrder(u32), Busy }
///
/// impl IntoToolError for ShopError {
///     fn into_tool_error(self) -> ToolError {
///         match self {
///             Self::NoOrder(id) => ToolError::new(ErrorKind::NotFound, "no such order").with_data(&id),
///             Self::Busy => ToolError::failed("the shop is busy").retryable(true),
///         }
///     }
/// }
///
/// /// Show an order.
/// #[tool]
/// fn order(id: u32) -> Result<String, ShopError> { Err(ShopError::NoOrder(id)) }
/// ```
pub trait IntoToolError {
    /// The error as the model and the application get it.
    fn into_tool_error(self) -> ToolError;
}

impl<E: IntoToolError> IntoToolError for Box<E> {
    fn into_tool_error(self) -> ToolError {
        (*self).into_tool_error()
    }
}

impl ToolError {
    /// An error of any kind. Rate limits and unavailability are [retryable](Self::retryable) from the start.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let retryable = matches!(kind, ErrorKind::RateLimited | ErrorKind::Unavailable);
        let message = message.to_string();
        Self(Box::new(ToolErrorParts {
            kind,
            message,
            retryable,
            retry_after: None,
            outcome_unknown: false,
            data: None,
            author: Author::Tool,
            source: None,
        }))
    }

    /// An ordinary failure, with a message for the model.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// A failure whose detail is for the application alone, which finds it as the [source](Self::source).
    pub fn internal(detail: impl Into<BoxError>) -> Self {
        Self::new(ErrorKind::Internal, INTERNAL_MESSAGE).with_source(detail)
    }

    /// A rate limit, with the wait that the service asked for.
    pub fn rate_limited(message: impl fmt::Display, retry_after: Option<Duration>) -> Self {
        let mut error = Self::new(ErrorKind::RateLimited, message);
        error.0.retry_after = retry_after;
        error
    }

    /// The call was stopped. The model reads `Cancelled: ` and the reason.
    pub fn cancelled(reason: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Cancelled, reason)
    }

    /// Sets whether another try may succeed. The executor retries only `read_only` and `idempotent` tools.
    #[must_use]
    pub fn retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = retryable;
        self
    }

    /// Makes it retryable, after this wait.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self.retryable(true)
    }

    /// Adds structured detail for programs. It is saved with the result, and the model does not read it.
    ///
    /// If `data` cannot be serialised, the reason becomes the data, as a string.
    #[must_use]
    pub fn with_data(mut self, data: &(impl Serialize + ?Sized)) -> Self {
        let text = serde_json::to_string(data).unwrap_or_else(|error| Json::from(error.to_string()).to_text());
        self.0.data = Some(text.into());
        self
    }

    /// Marks a failure after which the effect may or may not have happened, such as a payment that timed out.
    ///
    /// The model is told so, and the call is not retried.
    #[must_use]
    pub fn outcome_unknown(mut self) -> Self {
        if !self.0.outcome_unknown {
            self.0.message += OUTCOME_UNKNOWN;
        }
        self.marked_as_unknown()
    }

    /// Keeps the underlying error for the application.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(source.into().into());
        self
    }

    /// The kind.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message, without the `Error: ` that the model reads before it.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The underlying error, or a panic's message. It never reaches the model or saved state.
    pub fn source(&self) -> Option<&(dyn Error + Send + Sync + 'static)> {
        self.0.source.as_deref()
    }

    /// The [detail](Self::with_data) for programs, as JSON text.
    pub fn data(&self) -> Option<&str> {
        self.0.data.as_deref()
    }

    /// Whether another try may succeed.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// How long a rate limit asked to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Whether the tool had started and did not report back, so that it may have had its effect.
    pub fn is_outcome_unknown(&self) -> bool {
        self.0.outcome_unknown
    }

    pub(crate) fn panicked(message: String) -> Self {
        Self::internal(format!("panicked: {message}"))
    }

    pub(crate) fn unserialisable(error: serde_json::Error) -> Self {
        Self::new(ErrorKind::InvalidOutput, format_args!("the tool ran, but its output is not JSON: {error}"))
            .with_source(error)
    }

    /// Like [`outcome_unknown`](Self::outcome_unknown), for an error whose message says so in words of its own.
    pub(crate) fn marked_as_unknown(mut self) -> Self {
        self.0.outcome_unknown = true;
        self.retryable(false)
    }

    pub(crate) fn not_run(mut self) -> Self {
        self.0.message += NOT_RUN;
        self
    }

    pub(crate) fn with_message(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    /// Takes back [`not_run`](Self::not_run), for a call that did run before a pause.
    pub(crate) fn after_running(self) -> Self {
        let message = self.message().trim_end_matches(NOT_RUN).to_owned();
        self.with_message(message)
    }

    pub(crate) fn denied(reason: &str) -> Self {
        Self::new(ErrorKind::Denied, format_args!("the call was denied: {reason}"))
    }

    /// What the model reads.
    pub(crate) fn text(&self) -> String {
        format!("{}: {}", if self.kind() == ErrorKind::Cancelled { "Cancelled" } else { "Error" }, self.message())
    }
}

impl<E: Into<BoxError>> From<E> for ToolError {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut converted = Self::failed(&error).with_source(error);
        converted.0.author = Author::Source;
        converted
    }
}

/// The [source](Self::source) is not compared, as it is not saved.
impl PartialEq for ToolError {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind()
            && self.message() == other.message()
            && self.is_retryable() == other.is_retryable()
            && self.retry_after() == other.retry_after()
            && self.is_outcome_unknown() == other.is_outcome_unknown()
            && self.data() == other.data()
    }
}

impl Eq for ToolError {}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl fmt::Debug for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolError")
            .field("kind", &self.kind())
            .field("message", &self.message())
            .field("source", &self.source())
            .finish()
    }
}
