//! MCP over standard input and output, or any other pair of streams.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use rmcp::ServiceExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use super::McpServer;
use super::handler::Handler;
use crate::call::CancelToken;

impl McpServer {
    /// Serves one client on standard input and output, until it leaves. Tools must not print to standard output.
    pub async fn serve_stdio(self) -> io::Result<()> {
        let (input, output) = rmcp::transport::stdio();
        self.serve_on(input, output).await
    }

    /// Serves one client on any pair of streams, a message a line, until it leaves.
    pub async fn serve_on(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let input_ended = CancelToken::new();
        let input = input.chain(EndOfInput(input_ended.clone()));
        match Handler::new(Arc::new(self)).listening_until(input_ended).serve((input, output)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error.to_string())),
        }
    }
}

/// An empty stream, which tells when it is reached.
struct EndOfInput(CancelToken);

impl AsyncRead for EndOfInput {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, _: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.0.cancel();
        Poll::Ready(Ok(()))
    }
}
