//! `mcp`.

use std::net::{SocketAddr, ToSocketAddrs};

use super::console::{self, DIM};
use super::{Cli, CommandResult, EarlyExit, args};
use crate::mcp::{HttpOptions, McpServer};
use crate::sync::{Raced, race_interruption_first};

pub(super) async fn run(cli: &Cli, args: args::McpArgs) -> CommandResult {
    let server = McpServer::new(cli.executor(&args.select).await?).name(&cli.name, &cli.version);
    match race_interruption_first(serve(server, &args), console::interrupt()).await {
        Raced::Finished(result) => result,
        Raced::Interrupted(()) => Err(EarlyExit::Interrupted),
    }
}

async fn serve(server: McpServer, args: &args::McpArgs) -> CommandResult {
    let Some(address) = &args.http else { return Ok(server.serve_stdio().await?) };
    let mut options = HttpOptions::new().address(parse_address(address)?);
    for host in &args.allow_host {
        options = options.allow_host(host);
    }
    if let Ok(token) = std::env::var("TOOLWRIGHT_MCP_TOKEN") {
        options = options.bearer_token(token);
    }
    let listening = server.bind(options).await.map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidInput => EarlyExit::usage(format_args!("{error}; set TOOLWRIGHT_MCP_TOKEN")),
        _ => EarlyExit::failure(format_args!("cannot listen on {address}: {error}")),
    })?;
    console::note(&[(DIM, &format!("serving MCP at {}\n", listening.url()))]);
    Ok(listening.serve().await?)
}

fn parse_address(address: &str) -> Result<SocketAddr, EarlyExit> {
    if let Ok(port) = address.trim_start_matches(':').parse() {
        return Ok(SocketAddr::from(([127, 0, 0, 1], port)));
    }
    // Of a host's addresses, one in IPv4 is preferred.
    if let Ok(resolved) = address.to_socket_addrs()
        && let Some(preferred) = resolved.min_by_key(SocketAddr::is_ipv6)
    {
        return Ok(preferred);
    }
    Err(EarlyExit::usage(format_args!("{address:?} is not HOST:PORT or a port")))
}
