//! Gemini's `generateContent`.

mod reply;
mod request;

use std::fmt::Write;

use super::{Adapter, HttpRequest, StreamReader, wire};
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
        Capabilities { structured_output: Generation::of(model) == Generation::Since3, ..Capabilities::default() }
    }

    fn request(&self, model: &str, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        let mut path = "/models/".to_owned();
        for byte in model.trim_start_matches("models/").bytes() {
            let is_plain = byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
            if is_plain {
                path.push(byte.into());
            } else {
                _ = write!(path, "%{byte:02X}");
            }
        }
        path += if request.is_streaming() { ":streamGenerateContent?alt=sse" } else { ":generateContent" };
        Ok(HttpRequest::new(path, request::body(*self, Generation::of(model), request)?.to_text()))
    }

    fn read(&self, body: &str) -> Result<Reply, ModelError> {
        reply::read_body(body)
    }

    fn stream_reader(&self) -> Box<dyn StreamReader> {
        Box::new(reply::GeminiReader::default())
    }
}

/// Gemini 3 brought thinking levels, required thought signatures, and media inside function responses.
#[derive(Clone, Copy, PartialEq)]
enum Generation {
    Before3,
    Since3,
}

impl Generation {
    /// A name without a version counts as new.
    fn of(model: &str) -> Self {
        match wire::version(model) {
            Some((major, _)) if major < 3 => Self::Before3,
            _ => Self::Since3,
        }
    }
}
