//! MCP over streamable HTTP.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::auth::Auth;
use super::handler::{HTTP_CALLER, Handler};
use super::resource::WELL_KNOWN;
use super::sessions::Sessions;
use super::{HttpOptions, McpRequest, McpServer};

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
        let server = Arc::new(self);
        let sessions = Arc::new(Sessions::new(options.max_sessions));
        let service = StreamableHttpService::new(move || Ok(Handler::new(server.clone())), sessions.clone(), config);
        let door = Arc::new(Door { auth: options.auth, sessions });
        let router = Router::new().fallback_service(service).layer(from_fn_with_state(door.clone(), let_in));
        match &door.auth.resource {
            Some(resource) => router.route(WELL_KNOWN, resource.metadata_route()),
            None => router,
        }
    }

    /// Listens, with the endpoint at `/mcp`.
    pub async fn bind(self, options: HttpOptions) -> io::Result<HttpServer> {
        let address = options.address;
        if !address.ip().is_loopback() && options.auth.lets_everyone_in() {
            let message =
                format!("{address} is open to other machines, so it needs a bearer token or an authenticator");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let listener = TcpListener::bind(address).await?;
        let mut router = Router::new();
        // Where a client looks that has not read a challenge.
        if let Some(resource) = &options.auth.resource {
            router = router.route(WELL_KNOWN, resource.metadata_route());
            router = router.route(&format!("{WELL_KNOWN}/mcp"), resource.metadata_route());
        }
        let router = router.nest_service("/mcp", self.into_router(options.allow_host(address.ip().to_string())));
        Ok(HttpServer { address: listener.local_addr()?, listener, router })
    }
}

/// What every request passes before rmcp sees it.
struct Door {
    auth: Auth,
    sessions: Arc<Sessions>,
}

async fn let_in(State(door): State<Arc<Door>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let mcp_request = McpRequest::new().with_http(&parts);
    let identity = match door.auth.identify(&mcp_request).await {
        Ok(identity) => identity,
        Err(rejection) => return door.auth.refuse(rejection, &parts),
    };
    for session in parts.headers.get_all("mcp-session-id") {
        if door.sessions.is_anothers(session.to_str().unwrap_or_default(), &identity) {
            // As rmcp answers for a session that does not exist.
            return (StatusCode::NOT_FOUND, Body::from("Not Found: Session not found")).into_response();
        }
    }
    let scope = mcp_request.with_identity(identity.clone()).into_scope();
    parts.extensions.insert(identity);
    HTTP_CALLER.scope(scope, next.run(Request::from_parts(parts, body))).await
}
