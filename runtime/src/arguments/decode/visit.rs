//! Handing strings and numbers to a visitor, which values and keys do alike.

use std::borrow::Cow;

use serde::de::{Error, Visitor};

use super::{DecodeError, Kinds, Result};

#[inline]
pub(super) fn visit_text<'de, V: Visitor<'de>>(text: Cow<'de, str>, visitor: V) -> Result<V::Value> {
    match text {
        Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
        Cow::Owned(text) => visitor.visit_string(text),
    }
}

/// What the type being decoded asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Integer,
    AnyNumber,
}

pub(super) enum Number {
    Unsigned(u64),
    Signed(i64),
    WideUnsigned(u128),
    WideSigned(i128),
    Float(f64),
}

impl Number {
    /// An integer beyond 64 bits becomes a float only when the type takes one and that is exact.
    pub(super) fn read(text: &str, wanted: Wanted) -> Result<Self> {
        if Kinds::of_number(text) == Kinds::FLOAT {
            return finite(text).map(Self::Float);
        }
        if let Ok(number) = text.parse() {
            return Ok(Self::Unsigned(number));
        }
        if let Ok(number) = text.parse() {
            return Ok(Self::Signed(number));
        }
        let float = finite(text)?;
        if wanted == Wanted::AnyNumber && format!("{float:.0}") == text {
            return Ok(Self::Float(float));
        }
        if let Ok(number) = text.parse() {
            return Ok(Self::WideUnsigned(number));
        }
        if let Ok(number) = text.parse() {
            return Ok(Self::WideSigned(number));
        }
        Err(DecodeError::custom("the integer is too large to be kept exactly"))
    }

    #[inline]
    pub(super) fn visit<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Unsigned(number) => visitor.visit_u64(number),
            Self::Signed(number) => visitor.visit_i64(number),
            Self::WideUnsigned(number) => visitor.visit_u128(number),
            Self::WideSigned(number) => visitor.visit_i128(number),
            Self::Float(number) => visitor.visit_f64(number),
        }
    }
}

#[inline]
pub(super) fn finite(text: &str) -> Result<f64> {
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ => Err(DecodeError::custom("the number is too large")),
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.$target(visitor)
        }
    )*};
}
pub(super) use forward;
