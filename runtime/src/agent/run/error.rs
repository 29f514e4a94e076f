//! Why a run could not go on.

use std::error::Error;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Run;
use crate::agent::store::StoreError;
use crate::model::ModelError;
use crate::toolset::PrepareError;

/// The kind of an [`AgentError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentErrorKind {
    /// The model gave no reply. See [`AgentError::model_error`].
    Model,
    /// A toolbox could not be prepared.
    Prepare,
    /// The settings contradict each other or the tools.
    Settings,
    /// Saved state or a given history is damaged, or is from a newer version.
    State,
    /// A pending call's tool is missing, or has another schema or version than at the pause.
    ToolChanged,
    /// The call is not waiting for that decision, or the run is not at that point.
    NotPending,
    /// Edited arguments do not fit their tool. The call is still pending.
    InvalidArguments,
    /// There is no answer of the type that was asked for.
    Answer,
    /// The store failed or has a conflict (see [`AgentError::store_error`]), or no runtime could be started.
    Io,
}

/// A run that could not go on. It keeps the [run so far](Self::run), which can be resumed.
pub struct AgentError(Box<AgentErrorParts>);

struct AgentErrorParts {
    kind: AgentErrorKind,
    cause: Box<dyn Error + Send + Sync>,
    run: Option<Run>,
}

impl AgentError {
    pub(crate) fn new(kind: AgentErrorKind, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(Box::new(AgentErrorParts { kind, cause: cause.into(), run: None }))
    }

    /// It names neither owner, since it may reach the one who was refused.
    pub(in crate::agent) fn another_owner() -> Self {
        Self::new(AgentErrorKind::Settings, "the conversation has another owner, and keeps it")
    }

    pub(in crate::agent) fn with_run(mut self, run: Run) -> Self {
        self.0.run = Some(run);
        self
    }

    /// The kind.
    pub fn kind(&self) -> AgentErrorKind {
        self.0.kind
    }

    /// The provider's error.
    pub fn model_error(&self) -> Option<&ModelError> {
        self.0.cause.downcast_ref()
    }

    /// The store's error. Its kind tells a conflict with another process from a failure.
    pub fn store_error(&self) -> Option<&StoreError> {
        self.0.cause.downcast_ref()
    }

    /// The run, with every step up to the error.
    pub fn run(&self) -> Option<&Run> {
        self.0.run.as_ref()
    }

    /// The run, to [resume](crate::Agent::resume) or save.
    pub fn into_run(self) -> Option<Run> {
        self.0.run
    }
}

impl From<ModelError> for AgentError {
    fn from(error: ModelError) -> Self {
        Self::new(AgentErrorKind::Model, error)
    }
}

impl From<StoreError> for AgentError {
    fn from(error: StoreError) -> Self {
        Self::new(AgentErrorKind::Io, error)
    }
}

impl From<PrepareError> for AgentError {
    fn from(error: PrepareError) -> Self {
        Self::new(AgentErrorKind::Prepare, error)
    }
}

impl fmt::Debug for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let AgentErrorParts { kind, cause, run } = &*self.0;
        f.debug_struct("AgentError").field("kind", kind).field("cause", cause).field("run", run).finish()
    }
}

impl fmt::Display for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.cause.fmt(f)
    }
}

impl Error for AgentError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.cause.source()
    }
}
