//! A model's request to run a tool.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fresh_id;
use crate::arguments::{Repair, as_object_text};

/// One call of a tool: its id, the tool's name, and the arguments as text. Clones are cheap.
///
/// A tool that takes `&ToolCall` or `ToolCall` receives the call that it is answering, with mended arguments.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToolCall(Arc<Parts>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Parts {
    id: String,
    name: String,
    arguments: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    parsed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    original: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    repairs: Vec<Repair>,
}

impl ToolCall {
    /// A call with the model's argument text, which need not be valid JSON. Its id is `tc_` and a ULID.
    pub fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self::identified(String::new(), name.into(), arguments.into())
    }

    /// A call whose arguments were parsed already.
    ///
    /// Its floats have lost their source text, so they are not read as strings or as integers from 2^53 up.
    pub fn from_value(name: impl Into<String>, arguments: &serde_json::Value) -> Self {
        Self::new(name, arguments.to_string()).parsed()
    }

    /// Sets the id that the provider gave. An empty one is ignored.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        let id = id.into();
        if !id.is_empty() {
            Arc::make_mut(&mut self.0).id = id;
        }
        self
    }

    /// The id that pairs the call with its result.
    #[inline]
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The name of the tool.
    #[inline]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The argument text. In a result, a history, an approval or a running tool it is a valid JSON object.
    #[inline]
    pub fn arguments(&self) -> &str {
        &self.0.arguments
    }

    /// The arguments as a type of your own, or as a `serde_json::Value`.
    pub fn parse_arguments<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.arguments())
    }

    /// The text that the model sent, before any repair.
    pub fn original_arguments(&self) -> &str {
        self.0.original.as_deref().unwrap_or(self.arguments())
    }

    /// The kinds of repair that were made to the arguments.
    pub fn repairs(&self) -> &[Repair] {
        &self.0.repairs
    }

    pub(crate) fn identified(id: String, name: String, arguments: String) -> Self {
        let id = if id.is_empty() { fresh_id("tc_") } else { id };
        Self(Arc::new(Parts { id, name, arguments, parsed: false, original: None, repairs: Vec::new() }))
    }

    /// Marks the text as written by something that had parsed the model's own.
    pub(crate) fn parsed(mut self) -> Self {
        Arc::make_mut(&mut self.0).parsed = true;
        self
    }

    pub(crate) fn was_parsed(&self) -> bool {
        self.0.parsed
    }

    /// The same call with other arguments, as a hook or a person gave them.
    pub(crate) fn with_arguments(&self, arguments: String) -> Self {
        Self::identified(self.0.id.clone(), self.0.name.clone(), arguments)
    }

    pub(crate) fn mended(&self, arguments: String, repairs: &[Repair]) -> Self {
        let mut call = self.with_arguments(arguments);
        let parts = Arc::make_mut(&mut call.0);
        parts.parsed = self.0.parsed;
        parts.original = Some(self.original_arguments().to_owned());
        parts.repairs = [self.repairs(), repairs].concat();
        call
    }

    /// The call with arguments that any provider accepts in a history.
    pub(crate) fn presentable(&self) -> Self {
        as_object_text(self.arguments()).map_or_else(|| self.clone(), |(text, repairs)| self.mended(text, &repairs))
    }
}

impl fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolCall")
            .field("id", &self.id())
            .field("name", &self.name())
            .field("arguments", &self.arguments())
            .finish()
    }
}
