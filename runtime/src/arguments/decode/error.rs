//! Why the fast path stopped.

use std::fmt;

use serde::de::{Error, Expected, Unexpected, value};

use super::doubts;
use crate::json::{Syntax, clip};

/// The text was not decoded. Usually that is all it says, which costs no allocation.
#[derive(Debug, PartialEq)]
pub struct DecodeError(Option<Box<Cause>>);

#[derive(Debug, PartialEq)]
enum Cause {
    /// A type's own `Deserialize` refused.
    Rejected(Objection, String),
    /// The answer to a probe for a struct's fields.
    Fields(&'static [&'static str]),
    /// The answer to a probe for a field's type.
    Field(FieldType),
}

#[derive(Debug, PartialEq)]
enum Objection {
    WrongKind,
    MissingField,
    /// With the position of the first item that a list lacks.
    MissingItem(usize),
    /// With the names and aliases of all variants.
    UnknownVariant(&'static [&'static str]),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FieldType {
    /// An `Option` with serde's own reading.
    Option,
    /// An `Option<Option<T>>` with serde's own reading, which takes null for `None`.
    NestedOption,
    /// Any other type, or one with a `deserialize_with`.
    Other,
}

impl DecodeError {
    pub(crate) const UNFIT: Self = Self(None);

    pub(super) fn with_fields(fields: &'static [&'static str]) -> Self {
        Self(Some(Box::new(Cause::Fields(fields))))
    }

    pub(super) fn with_field_type(field: FieldType) -> Self {
        Self(Some(Box::new(Cause::Field(field))))
    }

    pub(super) fn with_no_item_missing() -> Self {
        Self::rejected(Objection::MissingItem(usize::MAX), "no item is missing")
    }

    #[cold]
    fn rejected(objection: Objection, message: impl fmt::Display) -> Self {
        let message = clip(&message.to_string(), 300).into_owned();
        doubts::note_error(&message);
        Self(Some(Box::new(Cause::Rejected(objection, message))))
    }

    pub(crate) fn fields(&self) -> Option<&'static [&'static str]> {
        if let Cause::Fields(fields) = self.0.as_deref()? { Some(fields) } else { None }
    }

    pub(crate) fn field_type(&self) -> Option<FieldType> {
        if let Cause::Field(field) = self.0.as_deref()? { Some(*field) } else { None }
    }

    /// The names that an enum would have taken.
    pub(crate) fn variants(&self) -> Option<&'static [&'static str]> {
        if let Objection::UnknownVariant(names) = self.objection()? { Some(names) } else { None }
    }

    pub(crate) fn missing_item(&self) -> Option<usize> {
        if let Objection::MissingItem(position) = self.objection()? { Some(*position) } else { None }
    }

    pub(crate) fn is_missing_field(&self) -> bool {
        self.objection() == Some(&Objection::MissingField)
    }

    /// For a text that is valid JSON: whether a type wanted another kind of value, such as a string for a number.
    pub(crate) fn is_wrong_kind(&self) -> bool {
        self.0.is_none() || self.objection() == Some(&Objection::WrongKind)
    }

    fn objection(&self) -> Option<&Objection> {
        if let Cause::Rejected(objection, _) = self.0.as_deref()? { Some(objection) } else { None }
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
            Some(Cause::Rejected(_, message)) => f.write_str(message),
            _ => f.write_str("the tool's type does not take this value"),
        }
    }
}

impl std::error::Error for DecodeError {}

/// The wording is serde's own.
impl Error for DecodeError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::rejected(Objection::Other, message)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::rejected(Objection::WrongKind, value::Error::invalid_type(found, expected))
    }

    fn invalid_length(length: usize, expected: &dyn Expected) -> Self {
        Self::rejected(Objection::MissingItem(length), value::Error::invalid_length(length, expected))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::rejected(Objection::MissingField, value::Error::missing_field(field))
    }

    fn unknown_variant(variant: &str, names: &'static [&'static str]) -> Self {
        Self::rejected(Objection::UnknownVariant(names), value::Error::unknown_variant(variant, names))
    }
}
