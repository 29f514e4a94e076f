//! What a model can do.

use super::{Message, ModelError, ModelErrorKind, Request, ToolChoice};
use crate::call::Attachment;

/// What a model can do. By default that is everything but native structured output.
///
/// To change one, start from a value and assign to the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub(crate) fn takes(&self, attachment: &Attachment) -> bool {
        match () {
            () if attachment.as_text().is_some() => true,
            () if attachment.is("image") => self.images,
            () if attachment.is("audio") => self.audio,
            () => self.files,
        }
    }

    pub(crate) fn check(&self, model: &str, request: &Request<'_>) -> Result<(), ModelError> {
        // An earlier prompt may have gone to another model; an adapter describes what it cannot send.
        let newest = request
            .history()
            .iter()
            .rev()
            .take(3)
            .find_map(|message| if let Message::User(prompt) = message { Some(prompt) } else { None });
        let lack = if !self.tools && !request.tools().is_empty() {
            "call tools".to_owned()
        } else if !self.forced_tool_choice
            && matches!(request.tool_choice(), ToolChoice::Required | ToolChoice::Tool(_))
        {
            "be forced to call a tool; leave `tool_choice` on auto and ask for the call in the prompt".to_owned()
        } else if !self.sampling && request.temperature().or(request.top_p()).is_some() {
            "take a temperature or `top_p`".to_owned()
        } else if !self.effort && request.effort().is_some() {
            "take a reasoning effort".to_owned()
        } else if let Some(attachment) =
            newest.iter().flat_map(|prompt| prompt.attachments()).find(|it| !self.takes(it))
        {
            format!("take an attachment of type {}", attachment.media_type())
        } else {
            return Ok(());
        };
        Err(ModelError::new(ModelErrorKind::Unsupported, format!("{model} cannot {lack}")))
    }
}
