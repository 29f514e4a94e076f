//! Why a run could not be started, reached or finished.

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The conversation has a run that has not ended. Wait for it, or cancel it.
    AlreadyRunning,
    /// Temporal has no such run, or it has ended.
    NotFound,
    /// The job or the decision was not accepted, and has changed nothing.
    Rejected,
    /// The run failed, and the store has it as far as it came, for [`Job::resume`](crate::Job::resume). Or its workflow
    /// was terminated.
    Failed,
    /// Temporal could not be reached or used. The request may have arrived.
    Temporal,
}

/// Why a run could not be started, reached or finished.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    kind: ErrorKind,
    cause: Cause,
}

impl Error {
    /// The kind.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, cause: impl Into<Cause>) -> Self {
        Self { kind, cause: cause.into() }
    }

    pub(crate) fn temporal(cause: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Temporal, format!("Temporal could not be used: {cause}"))
    }
}
