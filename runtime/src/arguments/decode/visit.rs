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

pub(super) enum Number {
    Unsigned(u64),
    Signed(i64),
    WideUnsigned(u128),
    WideSigned(i128),
    Float(f64),
}

impl Number {
    /// An integer becomes a float only when the type wants one, or when that is exact.
    pub(super) fn read(text: &str, floats_are_welcome: bool) -> Result<Self> {
        let is_integer = Kinds::of_number(text) == Kinds::INTEGER;
        if is_integer && let Ok(number) = text.parse().map(Self::Unsigned).or_else(|_| text.parse().map(Self::Signed)) {
            return Ok(number);
        }
        let float = finite(text)?;
        if !is_integer || (floats_are_welcome && format!("{float:.0}") == text) {
            return Ok(Self::Float(float));
        }
        let wide = text.parse().map(Self::WideUnsigned).or_else(|_| text.parse().map(Self::WideSigned));
        wide.map_err(|_| DecodeError::custom("the integer is too large to be kept exactly"))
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
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .ok_or_else(|| DecodeError::custom("the number is too large"))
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
