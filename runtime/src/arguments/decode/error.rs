//! Why the fast path stopped.

use std::fmt;

use crate::json::{Syntax, clip};

/// The text was not decoded. Usually that is all it says, which costs no allocation.
#[derive(Debug)]
pub struct DecodeError(Option<Box<Cause>>);

#[derive(Debug)]
enum Cause {
    /// A type's own `Deserialize` refused.
    Rejected(String),
    /// The answer to a probe.
    Fields(&'static [&'static str]),
}

impl DecodeError {
    pub(crate) const UNFIT: Self = Self(None);

    pub(super) fn with_fields(fields: &'static [&'static str]) -> Self {
        Self(Some(Box::new(Cause::Fields(fields))))
    }

    pub(crate) fn fields(&self) -> Option<&'static [&'static str]> {
        if let Cause::Fields(fields) = self.0.as_deref()? { Some(fields) } else { None }
    }
}

impl From<Syntax> for DecodeError {
    #[inline]
    fn from(_: Syntax) -> Self {
        Self::UNFIT
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_deref() {
            Some(Cause::Rejected(message)) => f.write_str(message),
            _ => f.write_str("the tool's type does not take this value"),
        }
    }
}

impl std::error::Error for DecodeError {}

impl serde::de::Error for DecodeError {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Some(Box::new(Cause::Rejected(clip(&message.to_string(), 300).into_owned()))))
    }
}
