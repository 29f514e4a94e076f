//! Why an activity came to nothing, and whether to try it again.

use toolwright::model::ModelError;
use toolwright::store::{StoreError, StoreErrorKind};
use toolwright::{AgentError, AgentErrorKind};

use crate::report::shortened;

pub(crate) struct Trouble {
    pub(crate) retry: Retry,
    /// It enters Temporal's history.
    pub(crate) message: String,
}

pub(crate) enum Retry {
    /// By Temporal: the store is away, or another worker is still in this step.
    UntilItIsOver,
    /// By the workflow.
    AFewTimes,
    Never,
}

impl Trouble {
    pub(crate) fn new(retry: Retry, message: impl AsRef<str>) -> Self {
        Self { retry, message: shortened(message.as_ref()) }
    }

    /// `message` is the error's own, with secrets masked.
    pub(crate) fn of(error: &AgentError, message: &str) -> Self {
        let retry = match error.store_error().map(StoreError::kind) {
            // During a deploy, a newer worker can read what this one cannot.
            Some(StoreErrorKind::Unavailable | StoreErrorKind::Conflict | StoreErrorKind::Newer) => {
                Retry::UntilItIsOver
            }
            _ if error.kind() == AgentErrorKind::Prepare => Retry::AFewTimes,
            _ if error.model_error().is_some_and(ModelError::is_retryable) => Retry::AFewTimes,
            _ => Retry::Never,
        };
        Self::new(retry, message)
    }
}

/// For errors outside a turn, which nothing has masked.
impl From<AgentError> for Trouble {
    fn from(error: AgentError) -> Self {
        match error.kind() {
            AgentErrorKind::Prepare => Self::of(&error, "a toolbox could not be prepared"),
            _ => Self::of(&error, &error.to_string()),
        }
    }
}
