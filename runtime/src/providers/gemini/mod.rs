//! Gemini's `generateContent`.

mod parts;
mod reply;
mod request;
mod rules;

use std::fmt::Write;

use super::facts::{ModelFacts, Quirk};
use super::recipient::Recipient;
use super::{Adapter, HttpRequest, StreamReader};
use crate::model::{Capabilities, ModelError, Reply, Request};

const FORMAT: &str = "gemini";

/// Google's `generateContent` format.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Gemini {
    strict: bool,
}

impl Gemini {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether calls are held to their schemas, with the mode `VALIDATED`. Off by default.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict }
    }
}

impl Adapter for Gemini {
    fn base_url(&self) -> &str {
        "https://generativelanguage.googleapis.com/v1beta"
    }

    fn key_variable(&self) -> Option<&str> {
        Some("GEMINI_API_KEY")
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-goog-api-key", key.to_owned())
    }

    /// Before Gemini 3, a response schema cannot stand beside tools.
    fn capabilities(&self, model: &str) -> Capabilities {
        Capabilities { structured_output: !ModelFacts::of(model).has(Quirk::BeforeGemini3), ..Capabilities::default() }
    }

    fn request(&self, model: &str, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        self.request_for(&Recipient::named(model), request)
    }

    fn built_in_name(&self) -> Option<&'static str> {
        Some("gemini")
    }

    fn request_for(&self, recipient: &Recipient, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        let method = if request.is_streaming() { "streamGenerateContent?alt=sse" } else { "generateContent" };
        let body = request::body(*self, recipient, request)?;
        Ok(HttpRequest::new(format!("{}:{method}", path_of(&recipient.model)), body))
    }

    fn read(&self, body: &str) -> Result<Reply, ModelError> {
        reply::read_body(body)
    }

    fn stream_reader(&self) -> Box<dyn StreamReader> {
        Box::new(reply::GeminiReader::default())
    }
}

/// A name with a collection of its own is a path already. All else in it stays text.
fn path_of(model: &str) -> String {
    let is_path = ["tunedModels/", "projects/"].iter().any(|start| model.starts_with(start)) && !model.contains("/.");
    let mut path = String::from(if is_path { "/" } else { "/models/" });
    for byte in model.trim_start_matches("models/").bytes() {
        let is_plain = byte.is_ascii_alphanumeric() || b"-._".contains(&byte) || (is_path && byte == b'/');
        if is_plain {
            path.push(byte.into());
        } else {
            _ = write!(path, "%{byte:02X}");
        }
    }
    path
}
