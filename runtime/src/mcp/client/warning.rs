//! What goes wrong with a server without failing a call.

use std::fmt;

use crate::call::ToolError;
use crate::json::{clip, quoted};
use crate::text::escaped_line;

/// Why some tools of an MCP server are missing, for [`McpClient::on_warning`](super::McpClient::on_warning).
///
/// It prints as one line, with any control characters escaped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct McpWarning {
    /// What happened.
    pub kind: McpWarningKind,
    /// The client's name for the server.
    pub server: String,
    /// The server's own name for the tool, if it is about one.
    pub tool: Option<String>,
    /// Why.
    pub reason: String,
}

/// The kind of an [`McpWarning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum McpWarningKind {
    /// The server has stopped, cannot be reached, or did not give its changed list. It will be tried again.
    Unavailable,
    /// A tool is left out because it cannot be used, as when its schema is not an object's.
    Unusable,
    /// A tool is withheld because it is not as the [lock file](super::McpClient::pinned) has it.
    Withheld,
}

impl McpWarning {
    pub(super) fn unavailable(server: &str, error: &ToolError) -> Self {
        let reason = match error.source() {
            Some(source) => format!("{error}: {source}"),
            None => error.to_string(),
        };
        Self { kind: McpWarningKind::Unavailable, server: server.to_owned(), tool: None, reason }
    }
}

impl fmt::Display for McpWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = quoted(&self.server);
        let tool = quoted(self.tool.as_deref().unwrap_or_default());
        let subject = match self.kind {
            McpWarningKind::Unavailable => server,
            McpWarningKind::Unusable => format!("{server}: the tool {tool} is left out"),
            McpWarningKind::Withheld => format!("{server}: the tool {tool} is withheld"),
        };
        f.write_str(&escaped_line(&format!("{subject}: {}", clip(&self.reason, 1_500))))
    }
}
