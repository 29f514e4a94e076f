//! Attachments on the wire: which are sent as they are, and the words that stand for the rest.

use std::borrow::Cow;

use crate::call::Attachment;
use crate::model::{Capabilities, ModelError, ModelErrorKind};

/// The images that OpenAI and Anthropic take.
pub(super) const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// How the attachments of one message are treated. One that a provider refuses would spoil every later request.
#[derive(Clone, Copy)]
pub(super) struct AttachmentPolicy {
    pub(super) capabilities: Capabilities,
    /// Whether the message is the prompt that is being answered.
    pub(super) is_newest_prompt: bool,
}

impl AttachmentPolicy {
    /// The media type, or an empty text if the model takes no attachment of that kind.
    pub(super) fn accepted_type(self, attachment: &Attachment) -> &str {
        if self.capabilities.takes(attachment) { attachment.media_type() } else { "" }
    }

    /// Text in place of an attachment that cannot be sent. For the newest prompt that is an error instead.
    pub(super) fn text_instead(self, attachment: &Attachment) -> Result<String, ModelError> {
        let label = attachment.name().or(attachment.url()).unwrap_or("an attachment");
        match attachment.as_text() {
            Some(text) => Ok(format!("[{label}]\n{text}")),
            None if self.is_newest_prompt => {
                let form = if attachment.url().is_some() { "a link to " } else { "" };
                let message = format!("this provider cannot take {form}{}", attachment.media_type());
                Err(ModelError::new(ModelErrorKind::Unsupported, message))
            }
            None => Ok(format!("[{label} of type {}, which this model cannot be shown]", attachment.media_type())),
        }
    }
}

/// The link, or the content as a `data:` URL.
pub(super) fn url(attachment: &Attachment) -> Cow<'_, str> {
    match attachment.url() {
        Some(link) => link.into(),
        None => format!("data:{};base64,{}", attachment.media_type(), attachment.base64().unwrap_or_default()).into(),
    }
}
