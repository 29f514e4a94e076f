//! The entries of a history.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Reply;
use crate::call::{Attachment, ToolResult};

/// One entry of a history. Clones share their content.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
