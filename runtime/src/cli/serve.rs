//! `mcp`.

use std::net::{SocketAddr, ToSocketAddrs};

use super::console::{self, DIM};
use super::{Cli, Exit, Outcome, args};
use crate::mcp::{HttpOptions, McpServer};
use crate::sync::unless;

pub(super) async fn run(cli: &Cli, args: args::Mcp) -> Outcome {
    let server = McpServer::new(cli.executor(&args.select).await?).name(&cli.name, &cli.version);
    let serving = async {
        let Some(address) = &args.http else { return Ok(server.serve_stdio().await?) };
        let options = args.allow_host.iter().fold(HttpOptions::new().address(parse(address)?), HttpOptions::allow_host);
        let options = std::env::var("TOOLWRIGHT_MCP_TOKEN").into_iter().fold(options, HttpOptions::bearer_token);
        let listening = server.bind(options).await.map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidInput => Exit::usage(format_args!("{error}; set TOOLWRIGHT_MCP_TOKEN")),
            _ => Exit::failure(format_args!("cannot listen on {address}: {error}")),
        })?;
        console::note(&[(DIM, &format!("serving MCP at {}\n", listening.url()))]);
        Ok(listening.serve().await?)
    };
    unless(console::interrupt(), serving).await.err().unwrap_or(Err(Exit::Interrupted))
}

fn parse(address: &str) -> Result<SocketAddr, Exit> {
    let port = address.trim_start_matches(':').parse().ok().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let named = || address.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    port.or_else(named).ok_or_else(|| Exit::usage(format_args!("{address:?} is not HOST:PORT or a port")))
}
