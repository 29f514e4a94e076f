//! Anthropic Messages.

mod reply;
mod request;

use super::{Adapter, HttpRequest, StreamReader, wire};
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
}

impl Anthropic {
    /// Settings for the API version 2026-10-21.
    pub fn new() -> Self {
        Self { strict: false, version: CURRENT_VERSION.into() }
    }

    /// Whether tools are declared strict, for as many as the budget allows. Off by default.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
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
        let is_old = model.contains("claude") && wire::version(model).is_some_and(|version| version < (4, 5));
        Capabilities {
            forced_tool_choice: !binds_signatures(model) || model.contains("haiku"),
            structured_output: model.contains("claude") && !is_old,
            sampling: self.version.as_str() < CURRENT_VERSION,
            audio: false,
            ..Capabilities::default()
        }
    }

    fn request(&self, model: &str, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        let late_tools = request::LateTools::of(model, request);
        let mut post = HttpRequest::new("/messages", request::body(self, model, request, late_tools)?.to_text());
        post.headers.push(("anthropic-version", self.version.clone()));
        if let Some(beta) = late_tools.beta() {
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

/// Whether the model binds its signatures to the tools and messages before them.
fn binds_signatures(model: &str) -> bool {
    model.contains("fable")
        || model.contains("mythos")
        || (model.contains("claude") && wire::version(model) >= Some((5, 5)))
}

fn always_thinks(model: &str) -> bool {
    binds_signatures(model) && !model.contains("sonnet") && !model.contains("haiku")
}

fn is_call(block: &Json<'_>) -> bool {
    block.at("type").is("tool_use")
}
