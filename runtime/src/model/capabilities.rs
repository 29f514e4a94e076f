//! What a model can do.

use serde::{Deserialize, Serialize};

use crate::call::Attachment;

/// What a model can do. By default that is everything but native structured output.
///
/// To change one, start from a value and assign to the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Capabilities {
    /// It can call tools.
    pub tools: bool,
    /// It can be made to call a tool.
    pub forced_tool_choice: bool,
    /// The provider can hold its answer to a schema. Without this, the schema is added to the prompt.
    pub structured_output: bool,
    /// It takes a temperature and `top_p`.
    pub sampling: bool,
    /// It takes a reasoning effort.
    pub effort: bool,
    /// Prompts may hold images.
    pub images: bool,
    /// Prompts may hold audio.
    pub audio: bool,
    /// Prompts may hold other files.
    pub files: bool,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            tools: true,
            forced_tool_choice: true,
            structured_output: false,
            sampling: true,
            effort: true,
            images: true,
            audio: true,
            files: true,
        }
    }
}

impl Capabilities {
    /// What either can do, except that an answer's schema stays out of the prompt only if both enforce it.
    pub(super) fn with_spare(self, spare: Self) -> Self {
        Self {
            tools: self.tools || spare.tools,
            forced_tool_choice: self.forced_tool_choice || spare.forced_tool_choice,
            structured_output: self.structured_output && spare.structured_output,
            sampling: self.sampling || spare.sampling,
            effort: self.effort || spare.effort,
            images: self.images || spare.images,
            audio: self.audio || spare.audio,
            files: self.files || spare.files,
        }
    }

    pub(crate) fn takes(&self, attachment: &Attachment) -> bool {
        if attachment.as_text().is_some() {
            true
        } else if attachment.is("image") {
            self.images
        } else if attachment.is("audio") {
            self.audio
        } else {
            self.files
        }
    }
}
