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
    pub(crate) flatten: bool,
    pub(crate) has_options: bool,
    pub(crate) about: About,
}
