//! What a model answers.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ModelId, Native, Usage, WireCache};
use crate::call::ToolCall;

/// Why a model stopped writing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// It was done, with an answer or with calls.
    #[default]
    Complete,
    /// The provider paused a long turn, and is to be asked again.
    Continue,
    /// It reached a token limit. None of its calls runs.
    Cut,
    /// It refused, or a filter stopped it. None of its calls runs.
    Refused,
    /// The provider gave this other reason. None of its calls runs.
    Failed(String),
}

/// One reply of a model: text, reasoning and calls. Clones are cheap.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[must_use]
pub struct Reply(Arc<ReplyParts>);

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct ReplyParts {
    text: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    reasoning: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    calls: Vec<ToolCall>,
    finish: Finish,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    native: Option<Native>,
    /// Made by this library to carry background results, rather than by a model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    background: bool,
    /// What went wrong with a call that the model tried to make, in words for the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failed_call: Option<String>,
    /// Whether its text breaks off, and the next reply goes on with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
    /// Where its text goes on after remarks on the way, such as those before a hosted call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    preamble_end: Option<usize>,
    #[serde(skip)]
    wire_cache: WireCache,
}

impl Reply {
    /// A complete reply with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(Arc::new(ReplyParts { text: text.into(), ..ReplyParts::default() }))
    }

    fn set(mut self, change: impl FnOnce(&mut ReplyParts)) -> Self {
        let parts = Arc::make_mut(&mut self.0);
        parts.wire_cache = WireCache::default();
        change(parts);
        self
    }

    /// Adds a call.
    pub fn with_call(self, call: ToolCall) -> Self {
        self.set(|parts| parts.calls.push(call))
    }

    /// Sets the readable part of the model's reasoning.
    pub fn with_reasoning(self, reasoning: impl Into<String>) -> Self {
        self.set(|parts| parts.reasoning = reasoning.into())
    }

    /// Sets why the model stopped.
    pub fn with_finish(self, finish: Finish) -> Self {
        self.set(|parts| parts.finish = finish)
    }

    /// Sets the tokens that the request used.
    pub fn with_usage(self, usage: impl Into<Option<Usage>>) -> Self {
        self.set(|parts| parts.usage = usage.into())
    }

    /// Sets the name that the provider gave for the model. An empty one is ignored.
    pub fn with_model(self, model: impl Into<String>) -> Self {
        let name = model.into();
        self.set(|parts| parts.model = if name.is_empty() { None } else { Some(name) })
    }

    /// Keeps the provider's own JSON of this turn, signatures and all, for an adapter of `format` to replay.
    pub fn with_native(self, format: impl Into<String>, json: impl Into<String>) -> Self {
        let native = Native { format: format.into(), json: json.into(), author: None, resume_with: None };
        self.set(|parts| parts.native = Some(native))
    }

    /// The answer text, or the words of a refusal.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The readable part of the reasoning.
    pub fn reasoning(&self) -> &str {
        &self.0.reasoning
    }

    /// The calls, in order. In a history their ids are unique and their arguments are valid JSON objects.
    pub fn calls(&self) -> &[ToolCall] {
        &self.0.calls
    }

    /// Why the model stopped.
    pub fn finish(&self) -> &Finish {
        &self.0.finish
    }

    /// The tokens used, if the provider said.
    pub fn usage(&self) -> Option<Usage> {
        self.0.usage
    }

    /// The model that replied.
    pub fn model(&self) -> Option<&str> {
        self.0.model.as_deref()
    }

    /// The provider's own JSON, if it is in `format` and can be replayed. That of an unfinished turn cannot.
    pub fn native(&self, format: &str) -> Option<&str> {
        let native = self.0.native.as_ref()?;
        if native.format == format && self.is_sound() { Some(&native.json) } else { None }
    }

    /// Whether this library made it, to carry the calls that background results answer.
    pub fn is_background(&self) -> bool {
        self.0.background
    }

    /// Whether the model finished what it was writing, so that its calls may run.
    pub(crate) fn is_sound(&self) -> bool {
        matches!(self.finish(), Finish::Complete | Finish::Continue)
    }

    pub(crate) fn any_native(&self) -> Option<&Native> {
        self.0.native.as_ref()
    }

    /// Names the model, unless its provider has.
    pub(crate) fn or_named(self, model: &str) -> Self {
        if self.model().is_some() { self } else { self.with_model(model) }
    }

    pub(crate) fn failed_call(&self) -> Option<&str> {
        self.0.failed_call.as_deref()
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.0.partial
    }

    /// None unless it has both a preamble and words after that.
    pub(crate) fn text_after_preamble(&self) -> Option<&str> {
        let rest = self.text().get(self.0.preamble_end?..)?;
        if rest.trim().is_empty() { None } else { Some(rest) }
    }

    pub(crate) fn wire_cache(&self) -> &WireCache {
        &self.0.wire_cache
    }

    /// `reason` is the provider's word for it, and `why` tells the model.
    pub(crate) fn with_failed_call(self, reason: &str, why: impl Into<String>) -> Self {
        self.with_finish(Finish::Failed(reason.to_owned())).set(|parts| parts.failed_call = Some(why.into()))
    }

    /// Makes it a complete reply with this text and these calls.
    pub(crate) fn rewritten(self, text: String, calls: Vec<ToolCall>) -> Self {
        self.with_finish(Finish::Complete).with_calls(calls).set(|parts| {
            parts.text = text;
            parts.failed_call = None;
        })
    }

    pub(crate) fn partial(self) -> Self {
        self.with_finish(Finish::Continue).set(|parts| parts.partial = true)
    }

    pub(crate) fn with_preamble(self, bytes: usize) -> Self {
        self.set(|parts| parts.preamble_end = if bytes == 0 { None } else { Some(bytes) })
    }

    pub(crate) fn with_author(self, author: &ModelId) -> Self {
        self.set_native(|native| native.author = Some(author.clone()))
    }

    pub(crate) fn resumed_with(self, handle: Option<String>) -> Self {
        self.set_native(|native| native.resume_with = handle)
    }

    fn set_native(self, change: impl FnOnce(&mut Native)) -> Self {
        self.set(|parts| {
            if let Some(native) = &mut parts.native {
                change(native);
            }
        })
    }

    pub(crate) fn with_calls(self, calls: Vec<ToolCall>) -> Self {
        self.set(|parts| parts.calls = calls)
    }

    pub(crate) fn background(self) -> Self {
        self.set(|parts| parts.background = true)
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("text", &self.text())
            .field("calls", &self.calls())
            .field("finish", self.finish())
            .field("usage", &self.usage())
            .finish_non_exhaustive()
    }
}
