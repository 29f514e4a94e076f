//! A model's request to run a tool.

use std::any::Any;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ToolError, ToolOutput, fresh_id};
use crate::arguments::{MAX_VALUES, Repair, as_object_text};
use crate::json::{Json, MAX_DEPTH, is_valid_object};

/// One call of a tool: its id, the tool's name, and the arguments as text. Clones are cheap.
///
/// A tool that takes `&ToolCall` or `ToolCall` receives the call that it is answering, with mended arguments.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToolCall(Arc<CallParts>);

#[derive(Clone, Serialize, Deserialize)]
struct CallParts {
    id: String,
    name: String,
    arguments: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    parsed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    original: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    repairs: Vec<Repair>,
    /// Never read from JSON, so that no outside text can claim an approval.
    #[serde(skip)]
    ruling: Option<Box<Ruling>>,
    /// What a run and an executor tell each other of a suspended call. Its type lies above this module.
    #[serde(skip)]
    suspension: Option<Arc<dyn Any + Send + Sync>>,
}

/// What was decided about a call during a pause. It travels with the call from a run to an executor.
#[derive(Clone)]
pub(crate) enum Ruling {
    /// Nothing yet: this call still waits.
    Undecided(ToolCall),
    /// The call that carries this has the arguments that were approved.
    Approved(Approved),
    /// This call is not to run, and has its outcome already.
    Answered(ToolCall, Result<ToolOutput, ToolError>),
}

#[derive(Clone)]
pub(crate) struct Approved {
    /// The call as the history keeps it.
    pub(crate) original: ToolCall,
    /// Whether the person changed the arguments, so that no hook has rewritten them yet.
    pub(crate) was_edited: bool,
}

/// The name of a call that only carries a ruling. No tool can have it, so no dispatcher can run it by mistake.
const NOT_TO_RUN: &str = "(not to be run)";

impl ToolCall {
    /// A call with the model's argument text, which need not be valid JSON. Its id is `tc_` and a ULID.
    pub fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self::identified(String::new(), name.into(), arguments.into())
    }

    /// A call whose arguments were parsed already.
    ///
    /// Its floats have lost their source text, so they are not read as strings or as integers from 2^53 up.
    pub fn from_value(name: impl Into<String>, arguments: &serde_json::Value) -> Self {
        // Much quicker than `Display`, and it cannot fail for a `Value`.
        Self::new(name, serde_json::to_string(arguments).unwrap_or_default()).parsed()
    }

    /// Sets the id that the provider gave. An empty one is ignored.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        let id = id.into();
        if !id.is_empty() {
            let parts = Arc::make_mut(&mut self.0);
            parts.id = id;
            // A decision was about the call with the old id.
            parts.ruling = None;
            parts.suspension = None;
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

    /// Whether this call, from [`Run::next`](crate::Run::next), was answered or denied already.
    ///
    /// It then names no tool. An executor gives that answer as its result, once its `after_call` hooks have seen it.
    pub fn is_answered(&self) -> bool {
        matches!(self.ruling(), Some(Ruling::Answered(..)))
    }

    /// `self` has the arguments that were approved.
    pub(crate) fn approved(&self, approved: Approved) -> Self {
        self.clone().with_ruling(Ruling::Approved(approved))
    }

    pub(crate) fn answered(&self, outcome: Result<ToolOutput, ToolError>) -> Self {
        self.carrier().with_ruling(Ruling::Answered(self.clone(), outcome))
    }

    pub(crate) fn undecided(&self) -> Self {
        self.carrier().with_ruling(Ruling::Undecided(self.clone()))
    }

    fn carrier(&self) -> Self {
        Self::identified(self.id().to_owned(), NOT_TO_RUN.to_owned(), "{}".to_owned())
    }

    fn with_ruling(mut self, ruling: Ruling) -> Self {
        Arc::make_mut(&mut self.0).ruling = Some(Box::new(ruling));
        self
    }

    #[inline]
    pub(crate) fn ruling(&self) -> Option<&Ruling> {
        self.0.ruling.as_deref()
    }

    /// The call as the model made it, without any ruling.
    pub(crate) fn original(&self) -> &Self {
        match self.ruling() {
            Some(Ruling::Undecided(original) | Ruling::Answered(original, _)) => original,
            Some(Ruling::Approved(approved)) => &approved.original,
            None => self,
        }
    }

    /// Whether its arguments are a valid JSON object, as a history needs.
    pub(crate) fn has_object(&self) -> bool {
        is_valid_object(self.arguments(), MAX_DEPTH)
    }

    pub(crate) fn without_ruling(&self) -> Self {
        let mut call = self.clone();
        if call.ruling().is_some() || call.0.suspension.is_some() {
            let parts = Arc::make_mut(&mut call.0);
            parts.ruling = None;
            parts.suspension = None;
        }
        call
    }

    pub(crate) fn with_suspension(mut self, suspension: Arc<impl Any + Send + Sync>) -> Self {
        Arc::make_mut(&mut self.0).suspension = Some(suspension);
        self
    }

    pub(crate) fn suspension<T: Any>(&self) -> Option<&T> {
        self.0.suspension.as_deref()?.downcast_ref()
    }

    pub(crate) fn identified(id: String, name: String, arguments: String) -> Self {
        let id = if id.is_empty() { fresh_id("tc_") } else { id };
        Self(Arc::new(CallParts {
            id,
            name,
            arguments,
            parsed: false,
            original: None,
            repairs: Vec::new(),
            ruling: None,
            suspension: None,
        }))
    }

    /// Marks the text as written by something that had parsed the model's own.
    pub(crate) fn parsed(mut self) -> Self {
        Arc::make_mut(&mut self.0).parsed = true;
        self
    }

    pub(crate) fn was_parsed(&self) -> bool {
        self.0.parsed
    }

    /// Text that is the same for equal arguments, whatever their order and spacing, unless they are huge.
    pub(crate) fn canonical_arguments(&self) -> String {
        match Json::parse_up_to(self.arguments(), MAX_DEPTH, MAX_VALUES) {
            Ok(arguments) => arguments.canonical(),
            Err(_) => self.arguments().to_owned(),
        }
    }

    /// The same call with other arguments, as a hook or a person gave them.
    pub(crate) fn with_arguments(&self, arguments: String) -> Self {
        Self::identified(self.0.id.clone(), self.0.name.clone(), arguments)
    }

    pub(crate) fn with_name(mut self, name: &str) -> Self {
        name.clone_into(&mut Arc::make_mut(&mut self.0).name);
        self
    }

    pub(crate) fn mended(&self, arguments: String, repairs: &[Repair]) -> Self {
        Self(Arc::new(CallParts {
            id: self.0.id.clone(),
            name: self.0.name.clone(),
            arguments,
            parsed: self.0.parsed,
            original: Some(self.original_arguments().to_owned()),
            repairs: [self.repairs(), repairs].concat(),
            ruling: None,
            suspension: None,
        }))
    }

    /// The call with arguments that any provider accepts in a history.
    pub(crate) fn presentable(&self) -> Self {
        match as_object_text(self.arguments()) {
            Some((text, repairs)) => self.mended(text, &repairs),
            None => self.without_ruling(),
        }
    }
}

impl PartialEq for CallParts {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
            && self.name == other.name
            && self.arguments == other.arguments
            && self.parsed == other.parsed
            && self.original == other.original
            && self.repairs == other.repairs
    }
}

impl Eq for CallParts {}

// The error in a ruling is only ever read, so a panic cannot leave a call half changed.
impl UnwindSafe for ToolCall {}
impl RefUnwindSafe for ToolCall {}

impl fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolCall")
            .field("id", &self.id())
            .field("name", &self.name())
            .field("arguments", &self.arguments())
            .finish()
    }
}
