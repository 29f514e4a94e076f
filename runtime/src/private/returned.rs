//! From whatever a function returns to an output or an error.
//!
//! Each wrapper holds `None` when the function was not called, and then only its type speaks.

use std::borrow::Cow;
use std::convert::Infallible;
use std::error::Error;
use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;

use crate::call::{Attachment, CopiedError, IntoToolError, ToolError, ToolOutput};
use crate::tool::SchemaFn;

type Outcome = Result<ToolOutput, ToolError>;
/// The schema of the value, and the value if there is one.
type Output = (Option<SchemaFn>, Option<Outcome>);

pub struct Returned<T>(pub Option<T>);
pub struct Value<T>(Option<T>);
pub struct Failure<E>(Option<E>);

impl<T, E> Returned<Result<T, E>> {
    #[inline]
    pub fn split(self) -> (Value<T>, Failure<E>) {
        match self.0 {
            Some(Ok(value)) => (Value(Some(value)), Failure(None)),
            Some(Err(error)) => (Value(None), Failure(Some(error))),
            None => (Value(None), Failure(None)),
        }
    }
}

pub trait Plain<T> {
    fn split(self) -> (Value<T>, Failure<Infallible>);
}

impl<T> Plain<T> for Returned<T> {
    #[inline]
    fn split(self) -> (Value<T>, Failure<Infallible>) {
        (Value(self.0), Failure(None))
    }
}

// A `Result` inside the value is split too, if its error can be told. Any other `Err` is noticed as it is serialised.

impl<T, E: IntoToolError> Value<Result<T, E>> {
    pub fn unnest(self) -> (Value<T>, Failure<E>) {
        Returned(self.0).split()
    }
}

impl<T, E: IntoToolError> Value<Option<Result<T, E>>> {
    pub fn unnest(self) -> (Value<Option<T>>, Failure<E>) {
        Returned(self.0.map(Option::transpose)).split()
    }
}

pub trait Nested<T, E> {
    fn unnest(self) -> (Value<T>, Failure<E>);
}

impl<T, E: Display> Nested<T, E> for Value<Result<T, E>> {
    fn unnest(self) -> (Value<T>, Failure<E>) {
        Returned(self.0).split()
    }
}

impl<T, E: Display> Nested<Option<T>, E> for Value<Option<Result<T, E>>> {
    fn unnest(self) -> (Value<Option<T>>, Failure<E>) {
        Returned(self.0.map(Option::transpose)).split()
    }
}

/// It takes a reference, so that method lookup comes to it last.
pub trait Flat<T> {
    fn unnest(&mut self) -> (Value<T>, Failure<Infallible>);
}

impl<T> Flat<T> for Value<T> {
    #[inline]
    fn unnest(&mut self) -> (Value<T>, Failure<Infallible>) {
        (Value(self.0.take()), Failure(None))
    }
}

/// A value that is not sent as JSON.
pub trait Text {
    fn into_output(self) -> ToolOutput;
}

macro_rules! text {
    ($($kind:ty => $via:ty),*) => {$(
        impl Text for $kind {
            #[inline]
            fn into_output(self) -> ToolOutput {
                <$via>::from(self).into()
            }
        }
    )*};
}
text!(String => String, &str => String, &String => String, Box<str> => String, Cow<'_, str> => String);
text!(() => (), ToolOutput => ToolOutput, Attachment => Attachment);

impl<T: Text> Value<T> {
    #[inline]
    pub fn output(self, _: Option<SchemaFn>) -> Output {
        (None, self.0.map(|text| Ok(text.into_output())))
    }
}

#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "needs `Serialize`",
    note = "return text, `()`, a `ToolOutput`, any type that derives `serde::Serialize`, or a `Result` of one of these",
    note = "collect an iterator or a stream into a `Vec`"
)]
pub trait Returnable {
    fn to_output(&self) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Returnable for T {
    #[inline]
    fn to_output(&self) -> Outcome {
        ToolOutput::json(self)
    }
}

pub trait Serialised<T> {
    fn output(self, schema: Option<SchemaFn>) -> Output
    where
        T: Returnable;
}

impl<T> Serialised<T> for Value<T> {
    #[inline]
    fn output(self, schema: Option<SchemaFn>) -> Output
    where
        T: Returnable,
    {
        (schema, self.0.map(|value| value.to_output()))
    }
}

impl<T: JsonSchema> Value<T> {
    #[inline]
    pub fn schema(&self) -> Option<SchemaFn> {
        Some(|generator| generator.subschema_for::<T>())
    }
}

pub trait Unschematic {
    fn schema(&self) -> Option<SchemaFn> {
        None
    }
}

impl<T> Unschematic for Value<T> {}

impl<E: IntoToolError> Failure<E> {
    #[inline]
    pub fn error(self) -> Option<ToolError> {
        self.0.map(E::into_tool_error)
    }
}

impl Failure<Box<dyn Error + '_>> {
    pub fn error(self) -> Option<ToolError> {
        self.0.map(|error| CopiedError::of(&*error).into())
    }
}

pub trait Converted {
    fn error(self) -> Option<ToolError>;
}

impl<E: Into<ToolError>> Converted for Failure<E> {
    #[inline]
    fn error(self) -> Option<ToolError> {
        self.0.map(Into::into)
    }
}

#[diagnostic::on_unimplemented(
    message = "a tool's error must implement `Display`, and `{Self}` does not",
    label = "the model reads this error as text",
    note = "implement `std::fmt::Display` for it, or `toolwright::IntoToolError`, or return a `toolwright::ToolError`"
)]
pub trait Reportable {
    fn report(&self) -> ToolError;
}

#[diagnostic::do_not_recommend]
impl<E: Display> Reportable for E {
    fn report(&self) -> ToolError {
        self.to_string().into()
    }
}

/// It takes a reference, so that method lookup comes to it last.
pub trait Displayed<E> {
    fn error(&self) -> Option<ToolError>
    where
        E: Reportable;
}

impl<E> Displayed<E> for Failure<E> {
    fn error(&self) -> Option<ToolError>
    where
        E: Reportable,
    {
        self.0.as_ref().map(E::report)
    }
}

#[diagnostic::on_unimplemented(
    message = "a `#[prepare]` hook cannot return `{Self}`",
    label = "return `()` or `Result<(), E>`"
)]
pub trait Nothing {}

#[diagnostic::do_not_recommend]
impl Nothing for () {}

impl<T> Value<T> {
    pub fn prepared(self, error: Option<ToolError>) -> Result<(), ToolError>
    where
        T: Nothing,
    {
        match error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}
