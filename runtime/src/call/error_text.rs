//! How much the model reads of an error that was not written for it.

use std::error::Error;

use super::ToolError;
use super::error::{Author, INTERNAL_MESSAGE, OUTCOME_UNKNOWN};

/// The most causes that are shown, since a chain of them can be a circle.
const MAX_CAUSES: usize = 16;

/// What the model reads of an error that `?` or a tool's return type converted.
///
/// A message that was given to a [`ToolError`] constructor is meant for the model, and always reaches it as it is.
/// Set this on a tool, a toolset or a registry; the innermost setting wins.
///
/// ```
/// use toolwright::{ErrorText, Registry};
///
/// let registry = Registry::builder().error_text(ErrorText::Hidden).build()?;
/// # Ok::<(), toolwright::RegistryError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorText {
    /// The error's own message.
    #[default]
    Message,
    /// The message, and then each of its causes.
    Causes,
    /// Only that the tool failed. The application finds the error as the [source](ToolError::source).
    Hidden,
}

impl ErrorText {
    pub(crate) fn apply(self, mut error: ToolError) -> ToolError {
        if error.0.author == Author::Tool {
            return error;
        }
        error.0.message = match self {
            Self::Message => return error,
            Self::Causes => with_causes(&error),
            Self::Hidden => INTERNAL_MESSAGE.to_owned(),
        };
        if error.is_outcome_unknown() {
            error.0.message += OUTCOME_UNKNOWN;
        }
        if self == Self::Hidden {
            // A tool that passes this error on must not show its causes after all.
            error.0.author = Author::Tool;
        }
        error
    }
}

fn with_causes(error: &ToolError) -> String {
    let mut text = error.message().trim_end_matches(OUTCOME_UNKNOWN).to_owned();
    let first = error.source().and_then(|source| source.source());
    for cause in std::iter::successors(first, |&cause| cause.source()).take(MAX_CAUSES) {
        let cause = cause.to_string();
        // Many errors repeat their cause in their own message.
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// The messages of an error that cannot be kept, because it may not cross threads.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct CopiedError {
    message: String,
    source: Option<Box<CopiedError>>,
}

impl CopiedError {
    pub(crate) fn of(error: &dyn Error) -> Self {
        Self::with_causes(error, MAX_CAUSES)
    }

    fn with_causes(error: &dyn Error, most: usize) -> Self {
        let source = match error.source() {
            Some(cause) if most > 0 => Some(Box::new(Self::with_causes(cause, most - 1))),
            _ => None,
        };
        Self { message: error.to_string(), source }
    }
}
