//! OpenAI Responses.

mod reply;
mod request;

use super::{Adapter, HttpRequest, StreamReader};
use crate::json::Json;
use crate::model::{Capabilities, ModelError, Reply, Request};

const FORMAT: &str = "openai-responses";

/// OpenAI's Responses format. Nothing is stored at the provider: each request replays the history.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct OpenAi {
    strict: bool,
    allowed_tools: bool,
}

impl OpenAi {
    /// Settings for OpenAI itself.
    pub fn new() -> Self {
        Self { strict: true, allowed_tools: true }
    }

    /// Whether tools are declared strict. On by default.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Whether the server is told which tools a step withholds. On by default.
    pub fn allowed_tools(self, allowed_tools: bool) -> Self {
        Self { allowed_tools, ..self }
    }
}

impl Default for OpenAi {
    fn default() -> Self {
        Self::new()
    }
}

impl Adapter for OpenAi {
    fn base_url(&self) -> &str {
        "https://api.openai.com/v1"
    }

    fn key_variable(&self) -> Option<&str> {
        Some("OPENAI_API_KEY")
    }

    fn capabilities(&self, _: &str) -> Capabilities {
        Capabilities { structured_output: true, audio: false, ..Capabilities::default() }
    }

    fn request(&self, model: &str, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        Ok(HttpRequest::new("/responses", request::body(*self, model, request)?.to_text()))
    }

    fn read(&self, body: &str) -> Result<Reply, ModelError> {
        reply::read_body(body)
    }

    fn stream_reader(&self) -> Box<dyn StreamReader> {
        Box::new(reply::ResponsesReader::default())
    }
}

fn is_call(item: &Json<'_>) -> bool {
    item.at("type").is("function_call")
}
