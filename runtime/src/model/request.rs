//! What a model is asked.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Addition, Capabilities, Effort, Message, ModelError, ModelErrorKind, Prompt, Settings, ToolChoice};
use crate::registry::{Definitions, Offer};
use crate::schema::{Dialect, Schema};
use crate::tool::Tool;

/// A piece of a reply, as it streams in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delta {
    /// More of the answer.
    Text(String),
    /// More of the readable reasoning.
    Reasoning(String),
    /// A call begins. It comes before the call's first [`Arguments`](Self::Arguments), and gives their index its id.
    Call {
        /// The call's position in the reply.
        index: usize,
        /// The call's id. In a run's stream it is the one that its events and its result will have.
        id: String,
        /// The tool's name.
        name: String,
    },
    /// More of a call's arguments. Nothing runs until the reply is whole.
    Arguments {
        /// The call's position in the reply.
        index: usize,
        /// The tool's name.
        name: String,
        /// The next piece of the argument text.
        fragment: String,
    },
}

impl Delta {
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) | Self::Reasoning(text) | Self::Arguments { fragment: text, .. } => text.is_empty(),
            Self::Call { .. } => false,
        }
    }
}

/// One request to a [`Model`](super::Model). It borrows the history and the finished declarations.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub(crate) history: &'a [Message],
    pub(crate) settings: &'a Settings,
    pub(crate) offer: &'a Arc<Offer>,
    pub(crate) additions: &'a [Addition],
    pub(crate) tool_choice: &'a ToolChoice,
    pub(crate) callable: Option<&'a [String]>,
    pub(crate) answer: Option<&'a Tool>,
    /// Whether earlier replies were made under other tools, instructions or messages, which voids signed reasoning.
    pub(crate) has_changed_prefix: bool,
    pub(crate) is_summary: bool,
    /// Those of the HTTP model that sends it, for its adapter.
    pub(crate) capabilities: Capabilities,
    pub(crate) listener: Option<&'a (dyn Fn(Delta) + Sync)>,
}

impl<'a> Request<'a> {
    /// The messages so far. Every call in them has its result.
    pub fn history(&self) -> &'a [Message] {
        self.history
    }

    /// The system prompt.
    pub fn instructions(&self) -> Option<&'a str> {
        self.settings.instructions.as_deref().filter(|text| !text.is_empty())
    }

    /// The declared tools. Within a conversation this list only grows at its end, unless it is
    /// [refreshed](crate::Turn::refresh).
    pub fn tools(&self) -> &'a [Tool] {
        self.offer.tools()
    }

    /// The declarations of [`tools`](Self::tools).
    pub fn definitions(&self, dialect: Dialect) -> &'a Definitions {
        self.offer.definitions(dialect)
    }

    /// The names that may be called in this step, when that is not all of them. Any other call is refused.
    pub fn callable(&self) -> Option<&'a [String]> {
        self.callable
    }

    /// The tool choice for this step.
    pub fn tool_choice(&self) -> &'a ToolChoice {
        self.tool_choice
    }

    /// The schema of a typed final answer, with whether it meets the dialect's strict rules.
    pub fn answer_schema(&self, dialect: Dialect) -> Option<(&'a Schema, bool)> {
        let lowered = self.answer?.lowered(dialect);
        Some((&lowered.schema, lowered.strict))
    }

    /// The most tokens of the reply.
    pub fn max_output_tokens(&self) -> Option<u64> {
        self.settings.max_output_tokens
    }

    /// How hard the model is to reason.
    pub fn effort(&self) -> Option<Effort> {
        self.settings.effort
    }

    /// Whether a readable summary of the reasoning is wanted.
    pub fn shows_reasoning(&self) -> bool {
        self.settings.show_reasoning == Some(true)
    }

    /// The sampling temperature.
    pub fn temperature(&self) -> Option<f64> {
        self.settings.temperature
    }

    /// The share of probability that sampling draws from.
    pub fn top_p(&self) -> Option<f64> {
        self.settings.top_p
    }

    /// Whether the reply may hold several calls.
    pub fn parallel_calls(&self) -> Option<bool> {
        self.settings.parallel_calls
    }

    /// Whether it asks for a [summary](super::Compaction::summarize_past) of old messages, which is not for the user to
    /// see.
    pub fn is_summary(&self) -> bool {
        self.is_summary
    }

    /// Whether anyone listens to [`emit`](Self::emit).
    pub fn is_streaming(&self) -> bool {
        self.listener.is_some()
    }

    /// Passes on a piece of the reply. An empty piece is dropped.
    pub fn emit(&self, delta: Delta) {
        if let Some(listener) = self.listener
            && !delta.is_empty()
        {
            listener(delta);
        }
    }

    /// The same request, streamed to `listener`.
    #[must_use]
    pub fn streaming(self, listener: &'a (dyn Fn(Delta) + Sync)) -> Self {
        Self { listener: Some(listener), ..self }
    }

    /// None once it lies further back than one step's two messages.
    fn newest_prompt(&self) -> Option<&'a Prompt> {
        for message in self.history.iter().rev().take(3) {
            if let Message::User(prompt) = message {
                return Some(prompt);
            }
        }
        None
    }
}

impl Capabilities {
    /// Fails if the request asks for something that `model` cannot do.
    pub(crate) fn check(&self, model: &str, request: &Request<'_>) -> Result<(), ModelError> {
        match self.first_lack(request) {
            Some(lack) => Err(ModelError::new(ModelErrorKind::Unsupported, format!("{model} cannot {lack}"))),
            None => Ok(()),
        }
    }

    fn first_lack(&self, request: &Request<'_>) -> Option<String> {
        if !self.tools && !request.tools().is_empty() {
            return Some("call tools".into());
        }
        if !self.forced_tool_choice && matches!(request.tool_choice(), ToolChoice::Required | ToolChoice::Tool(_)) {
            return Some(
                "be forced to call a tool; leave `tool_choice` on auto and ask for the call in the prompt".into(),
            );
        }
        if !self.sampling && (request.temperature().is_some() || request.top_p().is_some()) {
            return Some("take a temperature or `top_p`".into());
        }
        if !self.effort && request.effort().is_some() {
            return Some("take a reasoning effort".into());
        }
        // Only the newest prompt: an earlier one may have gone to another model, and adapters describe what they drop.
        let attachments = request.newest_prompt()?.attachments();
        let refused = attachments.iter().find(|attachment| !self.takes(attachment))?;
        Some(format!("take an attachment of type {}", refused.media_type()))
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("history", &self.history).field("tools", &self.tools()).finish_non_exhaustive()
    }
}
