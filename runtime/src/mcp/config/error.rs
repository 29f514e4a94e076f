//! What can be wrong with a file of servers.

use std::path::PathBuf;

use crate::json::quoted;

/// Why an [`McpConfig`](super::McpConfig) could not be read or used. It quotes no secret of the file's.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum McpConfigError {
    /// The file could not be opened, or is not UTF-8.
    #[error("{}: {error}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        error: std::io::Error,
    },
    /// The text is no list of servers.
    #[error("the MCP configuration cannot be read: {reason}")]
    #[non_exhaustive]
    Malformed {
        /// What is wrong.
        reason: String,
    },
    /// One server's entry has a mistake.
    #[error("MCP server {}, key {}: {reason}", quoted(server), quoted(key))]
    #[non_exhaustive]
    Entry {
        /// The server's name.
        server: String,
        /// Such as `command`, `args[1]` or `env.TOKEN`.
        key: String,
        /// What is wrong.
        reason: String,
    },
}
