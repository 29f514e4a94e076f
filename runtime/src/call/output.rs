//! What a tool gives back.

use serde::{Deserialize, Serialize};

use super::Attachment;

/// Text for the model, with any attachments, and any [data](Self::with_data) for programs.
///
/// ```
/// use toolwright::{Attachment, ToolOutput};
///
/// let png = vec![0x89, b'P', b'N', b'G'];
/// let output = ToolOutput::new("The chart.").with_attachment(Attachment::from_bytes("image/png", png));
/// assert_eq!(output.attachments().len(), 1);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct ToolOutput {
    pub(crate) text: String,
    #[serde(default)]
    pub(crate) json: bool,
    #[serde(default)]
    pub(super) attachments: Vec<Attachment>,
    /// JSON text.
    pub(super) data: Option<Box<str>>,
}

#[derive(Serialize)]
#[serde(rename = "ToolOutput")]
struct Saved<'a> {
    text: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    json: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    attachments: &'a [Attachment],
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<&'a str>,
}

impl ToolOutput {
    /// Text that the model reads as it is.
    #[inline]
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), json: false, attachments: Vec::new(), data: None }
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

    /// The [data](Self::with_data) for programs, as JSON text.
    pub fn data(&self) -> Option<&str> {
        self.data.as_deref()
    }

    /// `data` is valid JSON.
    pub(crate) fn with_data_text(self, data: String) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    pub(super) fn saved(&self) -> impl Serialize {
        Saved { text: &self.text, json: self.json, attachments: &self.attachments, data: self.data() }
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
