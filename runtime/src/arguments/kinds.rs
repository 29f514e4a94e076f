//! Sets of JSON types.

use crate::json::{Json, OwnedJson};
use crate::schema::{has_type, is_never};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Kinds(u8);

/// A value of the `type` keyword.
struct JsonType {
    kinds: Kinds,
    name: &'static str,
    /// How a refusal says it.
    words: &'static str,
}

impl Kinds {
    pub(super) const NONE: Self = Self(0);
    pub(super) const NULL: Self = Self(1);
    pub(super) const BOOLEAN: Self = Self(2);
    pub(super) const INTEGER: Self = Self(4);
    /// A number written with a point or an exponent.
    pub(super) const FLOAT: Self = Self(8);
    pub(super) const STRING: Self = Self(16);
    pub(super) const ARRAY: Self = Self(32);
    pub(super) const OBJECT: Self = Self(64);
    pub(super) const NUMBER: Self = Self(Self::INTEGER.0 | Self::FLOAT.0);
    pub(super) const CONTAINER: Self = Self(Self::ARRAY.0 | Self::OBJECT.0);
    pub(super) const ANY: Self = Self(127);

    const TYPES: [JsonType; 7] = [
        JsonType { kinds: Self::OBJECT, name: "object", words: "an object" },
        JsonType { kinds: Self::ARRAY, name: "array", words: "an array" },
        JsonType { kinds: Self::STRING, name: "string", words: "a string" },
        JsonType { kinds: Self::NUMBER, name: "number", words: "a number" },
        JsonType { kinds: Self::INTEGER, name: "integer", words: "an integer" },
        JsonType { kinds: Self::BOOLEAN, name: "boolean", words: "a boolean" },
        JsonType { kinds: Self::NULL, name: "null", words: "null" },
    ];

    pub(super) fn of_schema(schema: &OwnedJson) -> Self {
        if is_never(schema) {
            return Self::NONE;
        }
        let mut kinds = Self::NONE;
        for json_type in Self::TYPES {
            if has_type(schema, json_type.name) {
                kinds = kinds.with(json_type.kinds);
            }
        }
        if kinds != Self::NONE {
            return kinds;
        }
        // Without a `type`, the listed values say what is allowed.
        for value in schema.at("enum").items().iter().chain(schema.get("const")) {
            kinds = kinds.with(match Self::of(value) {
                Self::FLOAT => Self::NUMBER,
                kind => kind,
            });
        }
        if kinds == Self::NONE { Self::ANY } else { kinds }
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
        let mut words = Vec::new();
        for json_type in Self::TYPES {
            let is_included = self.with(json_type.kinds) == self;
            let is_said_by_number = json_type.kinds == Self::INTEGER && self.has(Self::FLOAT);
            if is_included && !is_said_by_number {
                words.push(json_type.words);
            }
        }
        words
    }
}
