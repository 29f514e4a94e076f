//! The `Deserializer` itself.

use serde::de::{Deserializer, Error, IgnoredAny, IntoDeserializer, Visitor};

use super::containers::{Items, Members};
use super::trial::{TriedItems, TriedMembers};
use super::visit::{Number, Wanted, finite, forward, visit_text};
use super::{DecodeError, Decoder, Result};
use crate::json::Json;

impl Decoder<'_> {
    #[inline]
    fn visit_number<'de, V: Visitor<'de>>(&mut self, wanted: Wanted, visitor: V) -> Result<V::Value> {
        match self.obvious_integer() {
            Some(number) if number >= 0 => visitor.visit_u64(number.cast_unsigned()),
            Some(number) => visitor.visit_i64(number),
            None => self.other_number(wanted)?.visit(visitor),
        }
    }

    #[inline(never)]
    fn other_number(&mut self, wanted: Wanted) -> Result<Number> {
        let number = Number::read(self.number()?, wanted)?;
        // serde would make infinity of it for an `f32`. The slow path knows whether it is one.
        let is_huge = matches!(number, Number::Float(float) if float.abs() > f32::MAX.into());
        if is_huge && !self.trusted { Err(DecodeError::UNFIT) } else { Ok(number) }
    }

    fn boolean(&mut self) -> Result<bool> {
        if self.lexer.peek() == Some(b't') {
            self.word("true", &Json::Bool(true))?;
            return Ok(true);
        }
        self.word("false", &Json::Bool(false))?;
        Ok(false)
    }

    /// Checks and passes a value that nobody reads.
    pub(crate) fn skip(&mut self) -> Result<()> {
        match self.lexer.peek() {
            Some(b'"') => self.string().map(drop),
            Some(b'-' | b'0'..=b'9') if self.obvious_integer().is_some() => Ok(()),
            Some(b'-' | b'0'..=b'9') => self.number().map(drop),
            _ => self.deserialize_any(IgnoredAny).map(drop),
        }
    }
}

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = DecodeError;

    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i128);
    forward!(deserialize_i64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    forward!(deserialize_any: deserialize_bytes deserialize_byte_buf deserialize_unit);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.lexer.peek() {
            Some(b'"') => self.deserialize_str(visitor),
            Some(b'{') => self.deserialize_map(visitor),
            Some(b'[') => self.deserialize_seq(visitor),
            Some(b't' | b'f') => self.deserialize_bool(visitor),
            Some(b'n') => {
                self.none()?;
                visitor.visit_unit()
            }
            _ => self.visit_number(Wanted::AnyNumber, visitor),
        }
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.boolean()?)
    }

    #[inline]
    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit_number(Wanted::Integer, visitor)
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.number()?.parse::<f32>() {
            Ok(number) if number.is_finite() => visitor.visit_f32(number),
            _ => Err(DecodeError::custom("the number is too large")),
        }
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let number = match self.obvious_float() {
            Some(number) => number,
            None => finite(self.number()?)?,
        };
        visitor.visit_f64(number)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visit_text(self.string()?, visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.none()? { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        if !name.starts_with("$serde_json") {
            return visitor.visit_newtype_struct(self);
        }
        // Only serde_json's own deserializer can make a `RawValue`.
        let start = self.lexer.at;
        self.skip()?;
        let mut own = serde_json::Deserializer::from_str(&self.lexer.text[start..self.lexer.at]);
        own.deserialize_newtype_struct(name, visitor).map_err(DecodeError::custom)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let mut items = Items::open(self)?;
        let value = match items.decoder.trial {
            None => visitor.visit_seq(&mut items)?,
            Some(_) => visitor.visit_seq(TriedItems::new(&mut items))?,
        };
        items.close()?;
        Ok(value)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &'static str, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let mut members = Members::open(self)?;
        let value = match members.decoder.trial {
            None => visitor.visit_map(&mut members)?,
            Some(_) => visitor.visit_map(TriedMembers::new(&mut members))?,
        };
        members.close()?;
        Ok(value)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.lexer.peek() != Some(b'{') {
            return Err(self.answer_probe(fields, visitor));
        }
        let mut members = Members::open(self)?;
        let value = visitor.visit_map(&mut members)?;
        members.close()?;
        Ok(value)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.lexer.peek() == Some(b'"') {
            return visitor.visit_enum(self.variant(variants)?.into_deserializer());
        }
        let mut members = Members::open(self)?;
        let value = visitor.visit_enum(&mut members)?;
        members.close()?;
        Ok(value)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.skip()?;
        visitor.visit_unit()
    }
}
