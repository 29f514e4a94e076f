//! A picture for a tool.

use serde::Serialize;

/// A picture that an MCP client may show beside a tool. A URL converts into one.
///
/// ```
/// use toolwright::{Icon, tool};
///
/// /// Print a label.
/// #[tool(icons = [Icon::new("https://example.com/print.png").with_media_type("image/png").with_size("48x48")])]
/// fn print() {}
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[must_use]
pub struct Icon {
    src: String,
    #[serde(rename = "mimeType", skip_serializing_if = "Option::is_none")]
    media_type: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sizes: Vec<String>,
}

impl Icon {
    /// The picture at an `https:` or `data:` URL.
    pub fn new(url: impl Into<String>) -> Self {
        Self { src: url.into(), media_type: None, sizes: Vec::new() }
    }

    /// Sets a media type, such as `image/svg+xml`.
    pub fn with_media_type(self, media_type: impl Into<String>) -> Self {
        Self { media_type: Some(media_type.into()), ..self }
    }

    /// Adds a size that it suits, such as `48x48` or `any`.
    pub fn with_size(mut self, size: impl Into<String>) -> Self {
        self.sizes.push(size.into());
        self
    }
}

impl From<&str> for Icon {
    fn from(url: &str) -> Self {
        Self::new(url)
    }
}

impl From<String> for Icon {
    fn from(url: String) -> Self {
        Self::new(url)
    }
}
