//! What a tool says about itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Icon, Limit};
use crate::arguments::ArgumentRules;
use crate::call::{ErrorText, ToolCall};
use crate::json::OwnedJson;
use crate::schema::{RawSchema, Refinement};

/// What happens when a tool is called while an earlier call of it is still running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnDuplicate {
    /// Both run.
    #[default]
    Allow,
    /// The new call is refused, and the model is told what is running.
    Reject,
    /// The running call is cancelled. If it is not cancellable, the new call is refused.
    Replace,
    /// The new call is refused until the model sets `confirm_duplicate`, which is added to the schema.
    Confirm,
}

/// What makes one call a duplicate of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DuplicateBy {
    /// The same tool.
    #[default]
    Name,
    /// The same tool with equal arguments.
    Arguments,
}

#[derive(Clone, Default)]
pub(crate) enum Approval {
    #[default]
    Never,
    Always,
    /// The generated body holds the predicate, and this is its source text.
    AskBody(&'static str),
    If(Arc<dyn Fn(&ToolCall) -> bool + Send + Sync>),
}

impl PartialEq for Approval {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::If(left), Self::If(right)) => Arc::ptr_eq(left, right),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// How a tool takes its toolbox's lock.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Locking {
    /// It is not a method.
    #[default]
    None,
    /// A `&self` method.
    Shared,
    /// A `&mut self` method.
    Exclusive,
}

/// Marks a tool whose raw schema is a saved normal form, and keeps what that does not show.
#[derive(Clone, PartialEq)]
pub(crate) struct Restored {
    pub(crate) distinct_null: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Attributes {
    /// The name of the Rust function, which tells apart the tools of one macro expansion.
    pub(crate) function: &'static str,
    pub(crate) mcp_name: Option<String>,
    pub(crate) title: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) argument_docs: Vec<(String, String)>,
    pub(crate) version: Option<String>,
    pub(crate) raw_schema: Option<RawSchema>,
    pub(crate) restored: Option<Restored>,
    /// Each with the path of its parameter.
    pub(crate) refinements: Vec<(String, Refinement)>,
    pub(crate) output_schema: Option<RawSchema>,
    pub(crate) rules: ArgumentRules,
    pub(crate) read_only: bool,
    pub(crate) concurrent: bool,
    pub(crate) idempotent: bool,
    /// None, here and in the next, when it was not stated.
    pub(crate) destructive: Option<bool>,
    pub(crate) open_world: Option<bool>,
    /// What the MCP server that it comes from says of it, believed or not.
    pub(crate) server_hints: BTreeMap<String, bool>,
    pub(crate) icons: Vec<Icon>,
    pub(crate) meta: Option<OwnedJson>,
    pub(crate) error_text: Option<ErrorText>,
    pub(crate) cancellable: bool,
    pub(crate) approval: Approval,
    pub(crate) effects: Vec<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) timeout: Option<Duration>,
    /// In the order in which a call passes them.
    pub(crate) limits: Vec<Limit>,
    pub(crate) max_calls_per_run: Option<usize>,
    /// A sync function, which an executor keeps off its async threads.
    pub(crate) blocking: bool,
    pub(crate) locking: Locking,
    pub(crate) ends_run: bool,
    pub(crate) ignore_on_enter: bool,
    pub(crate) external: bool,
    pub(crate) replayable: bool,
    pub(crate) deferred: bool,
    pub(crate) is_search: bool,
    pub(crate) on_duplicate: OnDuplicate,
    pub(crate) duplicate_by: DuplicateBy,
}
