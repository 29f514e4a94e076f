//! A parameter's default value.

use std::marker::PhantomData;

use serde::Serialize;

/// Shows a default in the schema if its type is `Serialize`.
pub struct Shown<T>(PhantomData<T>);

impl<T: Serialize> Shown<T> {
    pub fn show(value: &T) -> Option<String> {
        serde_json::to_string(value).ok()
    }
}

/// For a default that is new at each call.
pub fn unshown<T>(_: &T) -> Option<String> {
    None
}

pub trait Unshown<T> {
    fn show(_: &T) -> Option<String> {
        None
    }
}

impl<T> Unshown<T> for Shown<T> {}

#[diagnostic::on_unimplemented(
    message = "a string cannot be the default of a parameter of type `{Self}`",
    label = "write a value of type `{Self}` here"
)]
pub trait FromLiteral {
    fn from_literal(text: &'static str) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: From<&'static str>> FromLiteral for T {
    fn from_literal(text: &'static str) -> Self {
        text.into()
    }
}

pub fn literal<T: FromLiteral>(text: &'static str) -> T {
    T::from_literal(text)
}
