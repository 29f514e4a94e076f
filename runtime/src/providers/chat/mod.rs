//! OpenAI Chat Completions, and the servers that copy it.

mod calls;
mod messages;
mod reply;
mod request;
mod rules;

use super::facts::{ModelFacts, Quirk};
use super::recipient::Recipient;
use super::{Adapter, HttpRequest, StreamReader};
use crate::model::{Capabilities, ModelError, Reply, Request};

const FORMAT: &str = "openai-chat";

/// The Chat Completions format, which most local servers and gateways speak. For OpenAI itself, prefer Responses.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct OpenAiChat {
    strict: bool,
    allowed_tools: bool,
}

impl OpenAiChat {
    /// Settings that compatible servers take.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether tools are declared strict. Off by default.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Whether the server is told which tools a step withholds. Off by default, since few but OpenAI take the list.
    pub fn allowed_tools(self, allowed_tools: bool) -> Self {
        Self { allowed_tools, ..self }
    }
}

impl Adapter for OpenAiChat {
    fn base_url(&self) -> &str {
        "https://api.openai.com/v1"
    }

    fn key_variable(&self) -> Option<&str> {
        Some("OPENAI_API_KEY")
    }

    /// Many compatible servers refuse a response format beside tools, or then stop calling them.
    fn capabilities(&self, model: &str) -> Capabilities {
        Capabilities {
            structured_output: model.starts_with("gpt-") && ModelFacts::of(model).has(Quirk::StructuredOutput),
            ..Capabilities::default()
        }
    }

    fn request(&self, model: &str, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        self.request_for(&Recipient::named(model), request)
    }

    fn built_in_name(&self) -> Option<&'static str> {
        Some("openai-chat")
    }

    fn request_for(&self, recipient: &Recipient, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        let body = request::body(*self, recipient, request)?;
        Ok(HttpRequest::new("/chat/completions", body))
    }

    fn read(&self, body: &str) -> Result<Reply, ModelError> {
        reply::read_body(body)
    }

    fn stream_reader(&self) -> Box<dyn StreamReader> {
        Box::new(reply::ChatReader::default())
    }
}
