//! Images, audio and files.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An image, a sound or a file, in a prompt or in a tool's output. Clones share the bytes.
#[derive(Clone, PartialEq, Eq, Deserialize)]
pub struct Attachment {
    media_type: String,
    pub(super) name: Option<String>,
    source: Content,
}

#[derive(Serialize)]
#[serde(rename = "Attachment")]
struct Saved<'a> {
    media_type: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    source: &'a Content,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Base64(#[serde(serialize_with = "encode", deserialize_with = "decode")] Arc<[u8]>),
    Url(String),
}

impl Attachment {
    /// Content of a media type such as `image/png`.
    pub fn from_bytes(media_type: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { media_type: media_type.into(), name: None, source: Content::Base64(bytes.into().into()) }
    }

    /// A link to content. The provider fetches it; this library never does.
    pub fn from_url(media_type: impl Into<String>, url: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), name: None, source: Content::Url(url.into()) }
    }

    /// Sets a file name.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The media type, such as `image/png`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The file name, if one was set.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The content, unless this is a link.
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Content::Base64(bytes) = &self.source { Some(bytes) } else { None }
    }

    /// The link, unless this holds the content.
    pub fn url(&self) -> Option<&str> {
        if let Content::Url(url) = &self.source { Some(url) } else { None }
    }

    pub(super) fn saved(&self) -> impl Serialize {
        Saved { media_type: &self.media_type, name: self.name(), source: &self.source }
    }

    pub(super) fn with_text(&self, text: String) -> Self {
        Self { name: self.name.clone(), ..Self::from_bytes(&self.media_type, text) }
    }

    pub(crate) fn is(&self, top_level_type: &str) -> bool {
        self.media_type.split_once('/').is_some_and(|(top, _)| top.eq_ignore_ascii_case(top_level_type))
    }

    pub(crate) fn base64(&self) -> Option<String> {
        self.bytes().map(|bytes| STANDARD.encode(bytes))
    }

    /// The media type without parameters such as `charset`.
    pub(crate) fn bare_type(&self) -> &str {
        self.media_type.split(';').next().unwrap_or_default().trim()
    }

    /// The content of a text file, in whatever encoding it has.
    pub(super) fn text_bytes(&self) -> Option<&[u8]> {
        let is_text = self.is("text") || ["json", "/xml", "+xml"].iter().any(|end| self.bare_type().ends_with(end));
        if is_text { self.bytes() } else { None }
    }

    /// The content of a text file in UTF-8.
    pub(crate) fn as_text(&self) -> Option<&str> {
        std::str::from_utf8(self.text_bytes()?).ok()
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Content::Base64(bytes) => write!(f, "Attachment({}, {} bytes)", self.media_type, bytes.len()),
            Content::Url(url) => write!(f, "Attachment({}, {url})", self.media_type),
        }
    }
}

fn encode<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&STANDARD.encode(bytes))
}

fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<[u8]>, D::Error> {
    STANDARD.decode(String::deserialize(deserializer)?).map(Arc::from).map_err(serde::de::Error::custom)
}
