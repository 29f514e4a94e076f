//! The Model Context Protocol, in revisions 2025-11-25 and 2026-07-28: serve tools, and use other servers' tools.

mod client;
mod config;
mod revision;
mod server;

pub use crate::http::Credential;
pub use client::{McpClient, McpWarning, McpWarningKind};
pub use config::{McpConfig, McpConfigError};
pub use server::{HttpOptions, HttpServer, Identity, McpError, McpRequest, McpServer, ProtectedResource, Rejection};
