//! The Model Context Protocol, in revisions 2025-11-25 and 2026-07-28: serve tools, and use other servers' tools.

mod approval;
mod child;
mod client;
mod connection;
mod content;
mod handler;
mod http;
mod import;
mod listing;
mod options;
mod refresh;
mod revision;
mod server;
mod stdio;
mod subscription;

pub use client::McpClient;
pub use http::{HttpOptions, HttpServer};
pub use server::McpServer;
