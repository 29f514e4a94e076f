//! A request that can be kept, changed and sent elsewhere.

use std::fmt;
use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    Addition, Capabilities, DeclaredTool, Message, ModelError, ModelErrorKind, Request, Settings, ToolChoice,
    check_history,
};
use crate::registry::Offer;
use crate::tool::Tool;

const VERSION: u64 = 1;

/// A [`Request`] that owns its content, to rewrite or to serialise. Changing it changes no stored history.
///
/// ```
/// use toolwright::model::{Model, ModelError, Reply, Request};
///
/// struct InFrench<M>(M);
///
/// impl<M: Model> Model for InFrench<M> {
///     fn name(&self) -> &str { self.0.name() }
///
///     async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
///         let rewritten = request.to_owned_request().with_instructions("Answer in French.");
///         self.0.respond(rewritten.in_place_of(request)).await
///     }
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct OwnedRequest {
    history: Vec<Message>,
    settings: Settings,
    offer: Arc<Offer>,
    additions: Vec<Addition>,
    tool_choice: ToolChoice,
    callable: Option<Vec<String>>,
    answer: Option<Tool>,
    has_changed_prefix: bool,
    is_summary: bool,
}

impl Request<'_> {
    /// A copy that owns its content. Messages and tools are shared, not copied.
    pub fn to_owned_request(&self) -> OwnedRequest {
        OwnedRequest {
            history: self.history.to_vec(),
            settings: self.settings.clone(),
            offer: self.offer.clone(),
            additions: self.additions.to_vec(),
            tool_choice: self.tool_choice.clone(),
            callable: self.callable.map(<[String]>::to_vec),
            answer: self.answer.cloned(),
            has_changed_prefix: self.has_changed_prefix,
            is_summary: self.is_summary,
        }
    }
}

impl OwnedRequest {
    /// The request, to read or to give to a [`Model`](super::Model).
    pub fn as_request(&self) -> Request<'_> {
        Request {
            history: &self.history,
            settings: &self.settings,
            offer: &self.offer,
            additions: &self.additions,
            tool_choice: &self.tool_choice,
            callable: self.callable.as_deref(),
            answer: self.answer.as_ref(),
            has_changed_prefix: self.has_changed_prefix,
            is_summary: self.is_summary,
            capabilities: Capabilities::default(),
            listener: None,
        }
    }

    /// Like [`as_request`](Self::as_request), and streamed to whoever listens to `original`.
    pub fn in_place_of<'a>(&'a self, original: Request<'a>) -> Request<'a> {
        Request { listener: original.listener, ..self.as_request() }
    }

    /// The messages.
    pub fn history(&self) -> &[Message] {
        &self.history
    }

    /// Sets the messages. It is an error if a call is parted from its result, or two calls share an id.
    pub fn with_history(mut self, history: Vec<Message>) -> Result<Self, ModelError> {
        if let Err(fault) = check_history(&history) {
            return Err(ModelError::new(ModelErrorKind::BadRequest, format!("the history is not valid: {fault}")));
        }
        self.has_changed_prefix |= history != self.history;
        self.history = history;
        Ok(self)
    }

    /// Sets the system prompt.
    pub fn with_instructions(self, instructions: impl Into<String>) -> Self {
        self.with_settings(Settings::new().instructions(instructions))
    }

    /// Sets instructions, sampling and the tool choice, on top of those that it has.
    ///
    /// A run's limits and budgets do not belong to one request, and a tool choice here does not change what may run.
    pub fn with_settings(mut self, settings: Settings) -> Self {
        if let Some(choice) = &settings.tool_choice {
            self.tool_choice = choice.clone();
        }
        let settings = settings.or(&self.settings);
        self.has_changed_prefix |= settings.instructions != self.settings.instructions;
        self.settings = settings;
        self
    }

    fn saved(&self) -> SavedRequest {
        SavedRequest {
            version: VERSION,
            history: self.history.clone(),
            settings: self.settings.clone(),
            tools: DeclaredTool::list(self.offer.tools(), &self.additions),
            tool_choice: self.tool_choice.clone(),
            callable: self.callable.clone(),
            answer: self.answer.as_ref().map(DeclaredTool::of),
            has_changed_prefix: self.has_changed_prefix,
            is_summary: self.is_summary,
        }
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedRequest {
    version: u64,
    history: Vec<Message>,
    settings: Settings,
    tools: Vec<DeclaredTool>,
    tool_choice: ToolChoice,
    callable: Option<Vec<String>>,
    answer: Option<DeclaredTool>,
    has_changed_prefix: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_summary: bool,
}

impl Serialize for OwnedRequest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.saved().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for OwnedRequest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = SavedRequest::deserialize(deserializer)?;
        if saved.version != VERSION {
            let version = saved.version;
            return Err(D::Error::custom(format!(
                "the request has version {version}, and this toolwright reads {VERSION}"
            )));
        }
        check_history(&saved.history).map_err(D::Error::custom)?;
        Ok(Self {
            history: saved.history,
            settings: saved.settings,
            offer: Arc::new(Offer::new(saved.tools.iter().map(DeclaredTool::stand_in).collect())),
            additions: DeclaredTool::additions(&saved.tools),
            tool_choice: saved.tool_choice,
            callable: saved.callable,
            answer: saved.answer.as_ref().map(DeclaredTool::stand_in),
            has_changed_prefix: saved.has_changed_prefix,
            is_summary: saved.is_summary,
        })
    }
}

impl PartialEq for OwnedRequest {
    fn eq(&self, other: &Self) -> bool {
        self.saved() == other.saved()
    }
}

impl fmt::Debug for OwnedRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OwnedRequest").field(&self.as_request()).finish()
    }
}
