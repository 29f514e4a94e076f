//! What a tool gives back.

use serde::{Deserialize, Serialize};

use super::{Attachment, ToolError};

/// Text for the model, with any attachments.
///
/// ```
/// use toolwright::{Attachment, ToolOutput};
///
/// let png = vec![0x89, b'P', b'N', b'G'];
/// let output = ToolOutput::new("The chart.").with_attachment(Attachment::from_bytes("image/png", png));
/// assert_eq!(output.attachments().len(), 1);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolOutput {
    pub(crate) text: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) json: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) attachments: Vec<Attachment>,
}

impl ToolOutput {
    /// Text that the model reads as it is.
    #[inline]
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), json: false, attachments: Vec::new() }
    }

    /// A value that the model reads as JSON.
    #[inline]
    pub fn json(value: &(impl Serialize + ?Sized)) -> Result<Self, ToolError> {
        let text = serde_json::to_string(value).map_err(ToolError::unserialisable)?;
        Ok(Self { text, json: true, attachments: Vec::new() })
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

    /// Whether the text is a serialised value.
    pub fn is_json(&self) -> bool {
        self.json
    }

    /// The attachments, in order.
    pub fn attachments(&self) -> &[Attachment] {
        &self.attachments
    }
}

impl From<String> for ToolOutput {
    #[inline]
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

/// The short acknowledgement of a tool that returns nothing.
impl From<()> for ToolOutput {
    fn from((): ()) -> Self {
        Self::new("Done.")
    }
}

impl From<Attachment> for ToolOutput {
    fn from(attachment: Attachment) -> Self {
        Self::default().with_attachment(attachment)
    }
}
