//! What is known of a function's parameter, gathered only when the schema is built.

#![allow(missing_docs, reason = "only generated code names these")]

use super::About;

pub(crate) type SchemaFn = fn(&mut schemars::SchemaGenerator) -> schemars::Schema;

/// How much of a context a parameter uses, so that a call builds no more than that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Nothing,
    Values,
    Control,
}

pub struct Parameter {
    pub(crate) name: &'static str,
    /// None for an injected parameter, and for one that takes raw JSON.
    pub(crate) schema: Option<SchemaFn>,
    pub(crate) is_injected: bool,
    pub(crate) needs: Needs,
    pub(crate) optional: bool,
    /// Whether null gives it another value than leaving it out does.
    pub(crate) has_distinct_null: bool,
    pub(crate) flatten: bool,
    pub(crate) has_options: bool,
    pub(crate) about: About,
}

impl Parameter {
    /// Whether the model sends it under this key.
    pub(super) fn has_key(&self, key: &str) -> bool {
        !self.is_injected && !self.flatten && self.name == key
    }

    /// Whether it is a flattened `Option`, whose keys may all be left out.
    pub(super) fn is_optional_group(&self) -> bool {
        self.flatten && self.optional && self.schema.is_some()
    }
}
