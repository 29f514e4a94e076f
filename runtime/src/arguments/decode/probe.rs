//! Texts that make a type tell something about itself. The answer comes as the error of decoding them.

use std::any::type_name;

use serde::de::{Deserializer, Visitor};

use super::{DecodeError, Decoder, FieldType};

/// Stands in a probe's text where the probed value would start.
const PROBE: u8 = b'?';
/// The same, for a probe that asks for a field's type.
const TYPE_PROBE: &str = "~";
/// The same, before a struct that is written as a list.
const LIST_PROBE: u8 = b'#';

impl<'de> Decoder<'de> {
    /// The text that makes a decoder fail with the fields of the struct expected after `lead`.
    pub(crate) fn probe_text(lead: &str) -> String {
        format!("{lead}{}", char::from(PROBE))
    }

    /// The text that makes a decoder fail with the type of the field that is expected after `lead`.
    pub(crate) fn type_probe_text(lead: &str) -> String {
        format!("{lead}{TYPE_PROBE}")
    }

    /// The text that makes a decoder fail with the first field of a struct that has no `#[serde(default)]` and is not
    /// among these first `values`. In a list, unlike in an object, even an `Option` cannot be left out without one.
    pub(crate) fn default_probe_text(lead: &str, values: &[String]) -> String {
        format!("{lead}{}[{}]", char::from(LIST_PROBE), values.join(","))
    }

    /// The error for a struct with these `fields` where no object starts.
    #[cold]
    pub(super) fn answer_probe(&mut self, fields: &'static [&'static str], visitor: impl Visitor<'de>) -> DecodeError {
        if self.lexer.eat(PROBE) {
            return DecodeError::with_fields(fields);
        }
        if !self.trusted || !self.lexer.eat(LIST_PROBE) {
            return DecodeError::UNFIT;
        }
        match self.deserialize_seq(visitor) {
            Ok(_) => DecodeError::with_no_item_missing(),
            Err(error) => error,
        }
    }

    /// Answers a probe for the type at `start`. Only its name shows whether a `deserialize_with` wraps a field.
    #[cold]
    pub(super) fn failure(&self, error: DecodeError, start: usize, name: &str) -> DecodeError {
        if self.lexer.text.get(start..) != Some(TYPE_PROBE) {
            return error;
        }
        let option = type_name::<Option<()>>().trim_end_matches("()>");
        DecodeError::with_field_type(match name.strip_prefix(option) {
            Some(inner) if inner.starts_with(option) => FieldType::NestedOption,
            Some(_) => FieldType::Option,
            None => FieldType::Other,
        })
    }
}
