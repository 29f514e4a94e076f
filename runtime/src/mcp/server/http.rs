//! MCP over streamable HTTP.

use std::net::SocketAddr;
use std::sync::Arc;
use std::{fmt, io};

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::McpServer;
use super::handler::Handler;

/// How an [`McpServer`] is served over HTTP. By default: on 127.0.0.1 at a free port, to loopback hosts and origins
/// alone, with no token and bodies of up to 16 MiB.
#[derive(Clone)]
#[must_use]
pub struct HttpOptions {
    address: SocketAddr,
    token: Option<String>,
    hosts: Vec<String>,
    origins: Vec<String>,
    max_body_bytes: usize,
}

impl Default for HttpOptions {
    fn default() -> Self {
        let loopback = ["localhost", "127.0.0.1", "[::1]"];
        Self {
            address: ([127, 0, 0, 1], 0).into(),
            token: None,
            hosts: loopback.map(|host| host.trim_matches(['[', ']']).to_owned()).into(),
            origins: loopback
                .iter()
                .flat_map(|host| [format!("http://{host}:*"), format!("https://{host}:*")])
                .collect(),
            max_body_bytes: 16 << 20,
        }
    }
}

impl HttpOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where to listen. An address that is not loopback needs a [token](Self::bearer_token).
    pub fn address(self, address: impl Into<SocketAddr>) -> Self {
        Self { address: address.into(), ..self }
    }

    /// Refuses every request that lacks `Authorization: Bearer TOKEN`. An empty token refuses them all.
    pub fn bearer_token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Also takes this `Host`, such as `tools.example.com`. The check guards against DNS rebinding.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Also takes this browser `Origin`, such as `https://app.example.com:443`.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// The longest request body.
    pub fn max_body_bytes(self, bytes: usize) -> Self {
        Self { max_body_bytes: bytes, ..self }
    }
}

impl fmt::Debug for HttpOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpOptions")
            .field("address", &self.address)
            .field("hosts", &self.hosts)
            .finish_non_exhaustive()
    }
}

/// A server that is listening, from [`McpServer::bind`].
#[derive(Debug)]
#[must_use = "no request is answered until `serve` is awaited"]
pub struct HttpServer {
    listener: TcpListener,
    address: SocketAddr,
    router: Router,
}

impl HttpServer {
    /// The URL to give to clients.
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// Takes connections until the future is dropped.
    pub async fn serve(self) -> io::Result<()> {
        let listener = axum::serve::ListenerExt::tap_io(self.listener, |connection| _ = connection.set_nodelay(true));
        axum::serve(listener, self.router).await
    }
}

impl McpServer {
    /// The endpoint as a tower service, to mount in an app of your own with `.nest_service("/mcp", ..)`.
    ///
    /// Requests of revision 2026-07-28 use no session, so any replica can answer any of them.
    pub fn into_router(self, options: HttpOptions) -> Router {
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(options.hosts)
            .with_allowed_origins(options.origins)
            .with_max_request_body_bytes(options.max_body_bytes)
            .with_json_response(true);
        let handler = Handler::new(Arc::new(self));
        let service =
            StreamableHttpService::new(move || Ok(handler.clone()), Arc::<LocalSessionManager>::default(), config);
        let token = options.token;
        let guard = move |request: Request, next: Next| {
            let is_allowed = token.as_ref().is_none_or(|token| has_token(&request, token));
            async move {
                if is_allowed {
                    next.run(request).await
                } else {
                    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]).into_response()
                }
            }
        };
        Router::new().fallback_service(service).layer(from_fn(guard))
    }

    /// Listens, with the endpoint at `/mcp`.
    pub async fn bind(self, options: HttpOptions) -> io::Result<HttpServer> {
        let address = options.address;
        if !address.ip().is_loopback() && options.token.is_none() {
            let message = format!("{address} is open to other machines, so it needs a bearer token");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let listener = TcpListener::bind(address).await?;
        let router = Router::new().nest_service("/mcp", self.into_router(options.allow_host(address.ip().to_string())));
        Ok(HttpServer { address: listener.local_addr()?, listener, router })
    }
}

fn has_token(request: &Request, token: &str) -> bool {
    let Some(authorization) = request.headers().get(header::AUTHORIZATION) else { return false };
    let Ok(authorization) = authorization.to_str() else { return false };
    let Some((scheme, given)) = authorization.split_once(' ') else { return false };
    if !scheme.eq_ignore_ascii_case("bearer") {
        return false;
    }
    // Every byte is compared, so that the time does not tell how many were right.
    let difference = given.bytes().zip(token.bytes()).fold(0, |difference, (left, right)| difference | (left ^ right));
    std::hint::black_box(difference) == 0 && given.len() == token.len() && !token.is_empty()
}
