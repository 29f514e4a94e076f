//! Serving tools over MCP.

mod approval;
mod auth;
mod bridge;
mod content;
mod handler;
mod http;
mod identity;
mod listing;
mod options;
mod progress;
mod request;
mod resource;
mod sessions;
mod stdio;

use std::fmt;
use std::sync::Arc;

pub use auth::Rejection;
pub use bridge::McpError;
pub use http::HttpServer;
pub use identity::Identity;
pub use options::HttpOptions;
pub use request::McpRequest;
pub use resource::ProtectedResource;

use crate::call::Scope;
use crate::executor::Executor;
use crate::sync::Watched;
use crate::tool::Tool;

type Visibility = Arc<dyn Fn(&Tool, &Scope) -> bool + Send + Sync>;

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
#[derive(Clone)]
#[must_use]
pub struct McpServer {
    executor: Executor,
    name: String,
    version: String,
    instructions: Option<String>,
    visibility: Vec<Visibility>,
    /// How often a change was announced by hand. Clones share it.
    announcements: Arc<Watched<u64>>,
}

impl McpServer {
    /// A server for a [`Registry`](crate::Registry) or an [`Executor`].
    pub fn new(tools: impl Into<Executor>) -> Self {
        Self {
            executor: tools.into(),
            name: "toolwright".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            instructions: None,
            visibility: Vec::new(),
            announcements: Arc::default(),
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

    /// Shows a tool only to the callers for whom `is_visible` holds, as well as any earlier rule.
    ///
    /// To any other caller the tool does not exist: it is not listed, and cannot be called.
    pub fn visible_if(mut self, is_visible: impl Fn(&Tool, &Scope) -> bool + Send + Sync + 'static) -> Self {
        self.visibility.push(Arc::new(is_visible));
        self
    }

    /// Tells the clients of this server and its clones to list the tools again, as when a user's role has changed.
    ///
    /// A tool that is added to a toolset is announced without this.
    pub fn announce_change(&self) {
        self.announcements.update(|count| *count += 1);
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").field("name", &self.name).field("executor", &self.executor).finish_non_exhaustive()
    }
}
