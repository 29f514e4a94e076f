//! Sets of JSON types.

use crate::json::{Json, OwnedJson};
use crate::schema::{has_type, is_never};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Kinds(u8);

impl Kinds {
    pub(super) const NULL: Self = Self(1);
    pub(super) const BOOLEAN: Self = Self(2);
    pub(super) const INTEGER: Self = Self(4);
    /// A number written with a point or an exponent.
    pub(super) const FLOAT: Self = Self(8);
    pub(super) const STRING: Self = Self(16);
    pub(super) const ARRAY: Self = Self(32);
    pub(super) const OBJECT: Self = Self(64);
    pub(super) const NUMBER: Self = Self(12);
    pub(super) const ANY: Self = Self(127);

    const NAMED: [(Self, &'static str, &'static str); 7] = [
        (Self::OBJECT, "object", "an object"),
        (Self::ARRAY, "array", "an array"),
        (Self::STRING, "string", "a string"),
        (Self::NUMBER, "number", "a number"),
        (Self::INTEGER, "integer", "an integer"),
        (Self::BOOLEAN, "boolean", "a boolean"),
        (Self::NULL, "null", "null"),
    ];

    pub(super) fn of_schema(schema: &OwnedJson) -> Self {
        if is_never(schema) {
            return Self::default();
        }
        let named = Self::NAMED.iter().filter(|(_, name, _)| has_type(schema, name));
        let listed = schema.at("enum").items().iter().chain(schema.get("const")).map(|value| match Self::of(value) {
            Self::FLOAT => Self::NUMBER,
            kind => kind,
        });
        named.map(|(kinds, ..)| *kinds).reduce(Self::with).or_else(|| listed.reduce(Self::with)).unwrap_or(Self::ANY)
    }

    pub(super) fn of(value: &Json<'_>) -> Self {
        match value {
            Json::Null | Json::Raw(_) => Self::NULL,
            Json::Bool(_) => Self::BOOLEAN,
            Json::Number(text) => Self::of_number(text),
            Json::String(_) => Self::STRING,
            Json::Array(_) => Self::ARRAY,
            Json::Object(_) => Self::OBJECT,
        }
    }

    #[inline]
    pub(super) fn of_number(text: &str) -> Self {
        if text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) { Self::FLOAT } else { Self::INTEGER }
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether the sets overlap.
    #[inline]
    pub(super) fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn words(self) -> Vec<&'static str> {
        let is_named = |kinds: Self| self.0 & kinds.0 == kinds.0 && !(kinds == Self::INTEGER && self.has(Self::FLOAT));
        Self::NAMED.iter().filter(|(kinds, ..)| is_named(*kinds)).map(|(.., words)| *words).collect()
    }
}
