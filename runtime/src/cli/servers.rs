//! The MCP servers that `--mcp` adds.

use std::collections::HashSet;

use super::EarlyExit;
use super::args::SelectArgs;
use super::console;
use crate::json::quoted;
use crate::lock::LockFile;
use crate::mcp::{McpClient, McpConfig, McpConfigError};
use crate::registry::Registry;

/// What to do about a server that cannot be reached, unless its entry calls it optional.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfUnreachable {
    Warn,
    Fail,
}

/// The registry with the servers' tools. It connects to them now, so that any warning comes before other output.
pub(super) async fn add(registry: &Registry, args: &SelectArgs, rule: IfUnreachable) -> Result<Registry, EarlyExit> {
    let mut registry = registry.clone();
    if args.mcp.is_empty() {
        return Ok(registry);
    }
    let pin = match &args.pin {
        Some(path) => Some(LockFile::read(path).map_err(EarlyExit::usage)?),
        None => None,
    };
    let mut servers = Registry::builder();
    for mut client in clients(args)? {
        if rule == IfUnreachable::Warn {
            client = client.optional();
        }
        if let Some(lock) = &pin {
            client = client.pinned(lock.clone());
        }
        servers = servers.with(client.on_warning(|warning| console::warning(&warning.to_string())));
    }
    let servers = servers.build()?;
    servers.prepare().await?;
    registry.add(servers)?;
    Ok(registry)
}

fn clients(args: &SelectArgs) -> Result<Vec<McpClient>, EarlyExit> {
    let mut all = Vec::new();
    let mut names = HashSet::new();
    for path in &args.mcp {
        let in_the_file = |error| match error {
            McpConfigError::Io { .. } => EarlyExit::usage(error),
            _ => EarlyExit::usage(format_args!("{}: {error}", path.display())),
        };
        let config = McpConfig::read(path).map_err(in_the_file)?;
        for client in config.clients().map_err(in_the_file)? {
            if !names.insert(client.name().to_owned()) {
                return Err(EarlyExit::usage(format_args!("two files have an MCP server {}", quoted(client.name()))));
            }
            all.push(client);
        }
    }
    Ok(all)
}
