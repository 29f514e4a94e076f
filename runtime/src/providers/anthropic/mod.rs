//! Anthropic Messages.

mod blocks;
mod reply;
mod request;
mod rules;
mod thinking;
mod usage;

use super::facts::{ModelFacts, Quirk};
use super::recipient::Recipient;
use super::{Adapter, HttpRequest, StreamReader};
use crate::json::Json;
use crate::model::{Capabilities, ModelError, Reply, Request};

const FORMAT: &str = "anthropic-messages";
const CURRENT_VERSION: &str = "2026-10-21";

/// Anthropic's Messages format. A reply is limited to 16,000 tokens unless the settings say otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Anthropic {
    strict: bool,
    version: String,
    /// None caches the requests that have tools.
    caching: Option<bool>,
}

impl Anthropic {
    /// Settings for the API version 2026-10-21.
    pub fn new() -> Self {
        Self { strict: false, version: CURRENT_VERSION.into(), caching: None }
    }

    /// Whether tools are declared strict, for as many as the budget allows. Off by default.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Whether the provider is asked to cache each request for the next. By default it is when there are tools.
    pub fn caching(self, caching: bool) -> Self {
        Self { caching: Some(caching), ..self }
    }

    /// Sets the `anthropic-version`. Only versions before 2026-10-21, such as `2023-06-01`, take sampling options.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: version.into(), ..self }
    }
}

impl Default for Anthropic {
    fn default() -> Self {
        Self::new()
    }
}

impl Adapter for Anthropic {
    fn base_url(&self) -> &str {
        "https://api.anthropic.com/v1"
    }

    fn key_variable(&self) -> Option<&str> {
        Some("ANTHROPIC_API_KEY")
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-api-key", key.to_owned())
    }

    fn capabilities(&self, model: &str) -> Capabilities {
        let facts = ModelFacts::of(model);
        Capabilities {
            forced_tool_choice: !facts.has(Quirk::NoForcedChoice),
            structured_output: model.contains("claude") && facts.has(Quirk::StructuredOutput),
            sampling: self.version.as_str() < CURRENT_VERSION,
            audio: false,
            ..Capabilities::default()
        }
    }

    fn request(&self, model: &str, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        self.request_for(&Recipient::named(model), request)
    }

    fn built_in_name(&self) -> Option<&'static str> {
        Some("anthropic")
    }

    fn request_for(&self, recipient: &Recipient, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        let (body, beta) = request::body(self, recipient, request)?;
        let mut post = HttpRequest::new("/messages", body);
        post.headers.push(("anthropic-version", self.version.clone()));
        if let Some(beta) = beta {
            post.headers.push(("anthropic-beta", beta.into()));
        }
        Ok(post)
    }

    fn read(&self, body: &str) -> Result<Reply, ModelError> {
        reply::read_body(body)
    }

    fn stream_reader(&self) -> Box<dyn StreamReader> {
        Box::new(reply::AnthropicReader::default())
    }
}

fn is_call(block: &Json<'_>) -> bool {
    block.at("type").is("tool_use")
}
