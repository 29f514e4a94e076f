//! Serving tools over MCP. This file has the server and the client that the tests share.

mod approval;
mod by_json;
mod calls;
mod listing;
mod mounted;
mod names;
mod own_handler;
mod progress;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use toolwright::mcp::McpServer;
use toolwright::{Attachment, Context, Executor, Policy, Tool, ToolError, ToolOutput, tool};

use crate::support::*;

pub const NEW: &str = "2026-07-28";
pub const OLD: &str = "2025-11-25";

#[tool]
async fn stages(context: &Context) -> ToolOutput {
    context.progress((5, 10));
    context.update("half");
    ToolOutput::new("drawn").with_attachment(Attachment::from_bytes("image/png", [1, 2]))
}

pub fn served(trace: &Trace) -> McpServer {
    let panics = Tool::from_fn("panics", async |_: Value, _| -> Result<(), ToolError> { panic!("secret") });
    let tools = [
        multiply_tool().with_title("Multiply"),
        stages_tool(),
        panics,
        trace.tool("guarded", 0).needs_approval(),
        trace.tool("forbidden", 0),
        trace.tool("slow", 100),
    ];
    let policy = Policy::new().deny_names(["forbidden"]);
    McpServer::new(Executor::builder(registry_of(tools)).policy(policy).build())
}

pub fn request(version: &str, capabilities: &Value, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({"progressToken": "p"});
    if version == NEW {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = version.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities.clone();
        params["_meta"]["io.modelcontextprotocol/clientInfo"] = json!({"name": "test", "version": "1"});
    }
    json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params})
}

/// A client that speaks the protocol by hand.
struct Wire {
    stream: BufReader<DuplexStream>,
    version: &'static str,
    capabilities: Value,
}

impl Wire {
    /// Connects a client without capabilities to a server of its own.
    async fn plain(version: &'static str) -> Self {
        Self::open(served(&Trace::default()), version, json!({})).await
    }

    async fn open(server: McpServer, version: &'static str, capabilities: Value) -> Self {
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        let (input, output) = tokio::io::split(theirs);
        tokio::spawn(server.serve_on(input, output));
        Self::over(ours, version, capabilities).await
    }

    async fn over(stream: DuplexStream, version: &'static str, capabilities: Value) -> Self {
        let mut wire = Self { stream: BufReader::new(stream), version, capabilities };
        if version == OLD {
            wire.initialize().await;
        }
        wire
    }

    async fn initialize(&mut self) {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": OLD, "capabilities": self.capabilities, "clientInfo": client});
        self.ask("initialize", params).await;
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
    }

    async fn send(&mut self, message: Value) {
        self.stream.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn next(&mut self) -> Value {
        let mut line = String::new();
        self.stream.read_line(&mut line).await.unwrap();
        json(&line)
    }

    /// Sends a request and gives the very next message, which need not be its response.
    async fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(request(self.version, &self.capabilities, method, params)).await;
        self.next().await
    }

    async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": name, "arguments": arguments})).await
    }
}
