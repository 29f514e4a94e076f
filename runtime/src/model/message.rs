//! The entries of a history.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Reply;
use crate::call::{Attachment, ToolCall, ToolResult};
use crate::json::quoted;

/// One entry of a history. Clones share their content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// What the user said.
    User(Prompt),
    /// What the model replied. If it made calls, their results come next.
    Assistant(Reply),
    /// One result for each call of the reply before, in call order.
    Results(Arc<[ToolResult]>),
}

/// What a user says: text, with any attachments. Strings convert into one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompt {
    text: Arc<str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Attachment>,
}

impl Prompt {
    /// A prompt of text alone.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into().into(), attachments: Vec::new() }
    }

    /// Adds an attachment.
    #[must_use]
    pub fn with_attachment(mut self, attachment: Attachment) -> Self {
        self.attachments.push(attachment);
        self
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The attachments, in order.
    pub fn attachments(&self) -> &[Attachment] {
        &self.attachments
    }

    pub(crate) fn followed_by(self, text: &str) -> Self {
        Self { text: format!("{}\n\n{text}", self.text).into(), ..self }
    }
}

impl<T: Into<String>> From<T> for Prompt {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}

/// Fails, with the reason, unless every provider accepts these messages in this order.
pub(crate) fn check_history(history: &[Message]) -> Result<(), String> {
    let mut ids = BTreeSet::new();
    let mut messages = history.iter().enumerate();
    while let Some((position, message)) = messages.next() {
        let calls = match message {
            Message::User(_) => continue,
            Message::Assistant(reply) if reply.calls().is_empty() => continue,
            Message::Assistant(reply) => reply.calls(),
            Message::Results(_) => return Err(format!("message {position} answers no call")),
        };
        if !calls.iter().all(ToolCall::has_object) {
            return Err(format!("a call of message {position} has arguments that are not a JSON object"));
        }
        match messages.next() {
            Some((_, Message::Results(results))) if results.iter().map(ToolResult::call).eq(calls) => {}
            _ => return Err(format!("the calls of message {position} do not match their results")),
        }
        if let Some(repeated) = calls.iter().find(|call| !ids.insert(call.id())) {
            return Err(format!("two calls have one id, {}", quoted(repeated.id())));
        }
    }
    Ok(())
}
