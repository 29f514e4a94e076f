//! An object's key, which a map may read as a number, a boolean or an enum.

use std::borrow::Cow;

use serde::de::{Deserializer, Error, IntoDeserializer, Visitor};

use super::visit::{Number, Wanted, forward, visit_text};
use super::{DecodeError, Result};
use crate::json::{Json, quoted};

pub(super) struct Key<'de>(pub(super) Cow<'de, str>);

impl<'de> Deserializer<'de> for Key<'de> {
    type Error = DecodeError;

    forward!(deserialize_f64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    forward!(deserialize_f64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    forward!(deserialize_f64: deserialize_f32 deserialize_bool);
    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visit_text(self.0, visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match Json::parse_to_depth(&self.0, 0) {
            // Otherwise "1" and " 1", or "0" and "-0", would be one key, and a value would be lost.
            Ok(Json::Number(text)) if text == self.0 && text != "-0" => {
                Number::read(&text, Wanted::Integer)?.visit(visitor)
            }
            Ok(Json::Bool(value)) => visitor.visit_bool(value),
            _ => Err(DecodeError::custom(format_args!("the key {} is not a plain number", quoted(&self.0)))),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(self.0.into_deserializer())
    }
}
