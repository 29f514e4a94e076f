//! Schemas that were written by hand.

use serde_json::Value;

use super::Schema;
use super::keywords::{order_by_required, visit};
use crate::json::{Json, OwnedJson};

/// A JSON Schema written by hand, made from a `serde_json::Value`, JSON text or a `schemars::Schema`.
///
/// Text keeps the order of its properties. A `Value` has lost it, so there the required properties come first.
/// A schema that cannot be used is reported when the registry is built.
#[derive(Clone, Debug, PartialEq)]
pub struct RawSchema(pub(crate) Result<OwnedJson, String>);

impl From<&Value> for RawSchema {
    fn from(value: &Value) -> Self {
        let mut schema = Json::from_value(value);
        visit(&mut schema, &mut order_by_required);
        Self(Ok(schema))
    }
}

impl From<Value> for RawSchema {
    fn from(value: Value) -> Self {
        Self::from(&value)
    }
}

impl From<schemars::Schema> for RawSchema {
    fn from(schema: schemars::Schema) -> Self {
        Self::from(schema.as_value())
    }
}

impl From<&Schema> for RawSchema {
    fn from(schema: &Schema) -> Self {
        Self(Ok(schema.0.clone()))
    }
}

impl From<&str> for RawSchema {
    fn from(text: &str) -> Self {
        Self(Json::parse(text).map(Json::into_owned).map_err(|error| format!("the schema is not JSON: {error}")))
    }
}

impl From<String> for RawSchema {
    fn from(text: String) -> Self {
        Self::from(text.as_str())
    }
}
