//! MCP over standard input and output, or any other pair of streams.

use std::io;
use std::sync::Arc;

use rmcp::ServiceExt;

use super::McpServer;
use super::handler::Handler;

impl McpServer {
    /// Serves one client on standard input and output, until it leaves. Tools must not print to standard output.
    pub async fn serve_stdio(self) -> io::Result<()> {
        let (input, output) = rmcp::transport::stdio();
        self.serve_on(input, output).await
    }

    /// Serves one client on any pair of streams, a message a line, until it leaves.
    pub async fn serve_on(
        self,
        input: impl tokio::io::AsyncRead + Send + Unpin + 'static,
        output: impl tokio::io::AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        match Handler::new(Arc::new(self)).serve((input, output)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error.to_string())),
        }
    }
}
