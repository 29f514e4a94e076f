//! What a running tool reports to people.

use serde::{Deserialize, Serialize};

/// How far a tool has come. Make one from `(done, total)`, from a message, or with [`Progress::new`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// How many units of work are done.
    pub done: Option<u64>,
    /// How many there are in all.
    pub total: Option<u64>,
    /// What the tool is doing.
    pub message: Option<String>,
}

impl Progress {
    /// `done` units of work, out of `total` if that is known.
    pub fn new(done: u64, total: impl Into<Option<u64>>) -> Self {
        Self { done: Some(done), total: total.into(), message: None }
    }

    /// Says what the tool is doing.
    #[must_use]
    pub fn with_message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }
}

impl From<(u64, u64)> for Progress {
    fn from((done, total): (u64, u64)) -> Self {
        Self::new(done, total)
    }
}

impl From<String> for Progress {
    fn from(message: String) -> Self {
        Self::default().with_message(message)
    }
}

impl From<&str> for Progress {
    fn from(message: &str) -> Self {
        Self::default().with_message(message)
    }
}
