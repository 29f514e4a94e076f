//! Serving tools over MCP.

mod approval;
mod content;
mod handler;
mod http;
mod listing;
mod revision;
mod stdio;

pub use http::{HttpOptions, HttpServer};

use crate::executor::Executor;

/// Serves a registry, or an executor with its gates and limits, to MCP clients.
///
/// A call that needs approval goes to the executor's handler. Without one, the client is asked if it supports
/// elicitation, and otherwise the call is denied.
///
/// ```no_run
/// # async fn example(registry: toolwright::Registry) -> std::io::Result<()> {
/// toolwright::mcp::McpServer::new(registry).name("notes", "1.0.0").serve_stdio().await
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct McpServer {
    pub(super) executor: Executor,
    pub(super) name: String,
    pub(super) version: String,
    pub(super) instructions: Option<String>,
}

impl McpServer {
    /// A server for a [`Registry`](crate::Registry) or an [`Executor`].
    pub fn new(tools: impl Into<Executor>) -> Self {
        Self {
            executor: tools.into(),
            name: "toolwright".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            instructions: None,
        }
    }

    /// Sets the name and version that clients are told.
    pub fn name(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into(), ..self }
    }

    /// Sets the advice that clients pass on to their model.
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        Self { instructions: Some(instructions.into()), ..self }
    }
}
