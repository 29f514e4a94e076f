//! One canonical schema per tool, and its lowering to each provider's dialect.

mod conditions;
mod cost;
mod defaults;
mod derived;
mod dialect;
pub(crate) mod docs;
mod example;
mod gaps;
mod keywords;
mod lower;
mod merge;
mod normal;
mod note;
mod pointer;
mod raw;
mod refine;
mod sites;
mod union;
mod wording;
mod written;

use std::fmt;

use serde::{Serialize, Serializer};

pub(crate) use cost::{STEPS_PER_BYTE, within_budget};
pub(crate) use defaults::{is_same_default, sort_defaults};
pub(crate) use derived::{Deriver, skippable_fields};
pub(crate) use dialect::{Declaration, Family, StrictCost, stand_in_name, stand_in_names};
pub use dialect::{Dialect, UnknownDialect};
pub(crate) use example::example;
pub(crate) use gaps::{Gap, GapKind};
pub(crate) use keywords::{
    CONFIRM_KEY, FULL_ONLY, ROOT_WRAPPER, allows_type, allows_type_of, alternatives, branches, choices, has_type,
    is_any, is_never, is_required, listed_values, reference, tag_entries, takes_null,
};
pub(crate) use lower::{Lowered, Reading, lower, lower_output};
pub(crate) use merge::merge;
pub(crate) use normal::normalise;
pub(crate) use note::Note;
#[cfg(feature = "validate")]
pub(crate) use pointer::REFERENCES;
pub use raw::RawSchema;
pub(crate) use refine::{Refinement, refine};
pub(crate) use sites::{Site, each_site, join_path};
pub(crate) use wording::{WORDING, same_but_for_wording, without_wording};
pub(crate) use written::{distinct_nulls, read_written};

use crate::json::OwnedJson;

/// A JSON Schema whose keys keep their order.
///
/// It serialises as that JSON. `{}` prints it compactly and `{:#}` with indentation.
#[derive(Clone, PartialEq)]
pub struct Schema(pub(crate) OwnedJson);

impl Schema {
    /// The schema as a `Value`, which sorts the keys unless serde_json's `preserve_order` is on.
    pub fn to_value(&self) -> serde_json::Value {
        self.0.to_value()
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            f.write_str(&serde_json::to_string_pretty(&self.0).map_err(|_| fmt::Error)?)
        } else {
            f.write_str(&self.0.to_text())
        }
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
