//! OpenAI Responses.

mod items;
mod reply;
mod request;
mod rules;

use super::history::PartKind;
use super::recipient::Recipient;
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
        self.request_for(&Recipient::named(model), request)
    }

    fn built_in_name(&self) -> Option<&'static str> {
        Some("openai")
    }

    fn request_for(&self, recipient: &Recipient, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        let body = request::body(*self, recipient, request)?;
        Ok(HttpRequest::new("/responses", body))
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

fn count_calls(items: &Json<'_>) -> usize {
    items.items().iter().filter(|item| is_call(item)).count()
}

fn kind_of(item: &Json<'_>) -> PartKind {
    let says_something = |part: &Json<'_>| !part.text("text").is_empty() || !part.text("refusal").is_empty();
    let call_id = item.text("call_id").to_owned();
    match item.text("type") {
        "function_call" => PartKind::Call,
        "reasoning" => PartKind::Reasoning,
        "message" if item.at("content").items().iter().any(says_something) => PartKind::Text,
        "message" => PartKind::Blank,
        "mcp_approval_request" => PartKind::HostedCall(item.text("id").to_owned()),
        // The provider answers these itself, if not always in the same reply.
        "program" | "program_output" => PartKind::Other,
        _ if call_id.is_empty() || item.at("execution").is("server") => PartKind::Other,
        kind if kind.ends_with("_output") => PartKind::HostedResult(call_id),
        _ => PartKind::HostedCall(call_id),
    }
}
