//! The HTTP server in an app, and what it refuses.

use serde_json::json;
use toolwright::mcp::HttpOptions;

use super::{NEW, request, served};
use crate::mcp_http::start_app;
use crate::support::*;

/// A request for the list of tools over HTTP. The default is one that the server accepts.
struct Post {
    token: &'static str,
    header: (&'static str, &'static str),
    /// How many spaces follow the JSON.
    padding: usize,
}

impl Default for Post {
    fn default() -> Self {
        Self { token: "secret", header: ("origin", "http://localhost:3000"), padding: 0 }
    }
}

/// Mounts a server in an app on loopback, and gives its URL.
async fn mounted_server() -> String {
    let options = HttpOptions::new().bearer_token("secret").max_body_bytes(1_000);
    let app = axum::Router::new().nest_service("/tools", served(&Trace::default()).into_router(options));
    start_app(app, "/tools").await
}

/// The status of the response, which must never open a session.
async fn status_of(post: Post) -> u16 {
    let body = request(NEW, &json!({}), "tools/list", json!({})).to_string() + &" ".repeat(post.padding);
    let (name, value) = post.header;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let response = client
        .post(mounted_server().await)
        .bearer_auth(post.token)
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", NEW)
        .header("mcp-method", "tools/list")
        .header(name, value)
        .body(body)
        .send()
        .await
        .unwrap();
    assert!(!response.headers().contains_key("mcp-session-id"));
    response.status().as_u16()
}

#[tokio::test]
async fn the_http_server_can_be_mounted_in_an_app() {
    assert_eq!(status_of(Post::default()).await, 200);
}

#[tokio::test]
async fn http_refuses_a_wrong_token() {
    assert_eq!(status_of(Post { token: "secre", ..Post::default() }).await, 401);
}

#[tokio::test]
async fn http_refuses_a_body_past_its_limit() {
    assert_eq!(status_of(Post { padding: 2_000, ..Post::default() }).await, 413);
}

#[tokio::test]
async fn http_refuses_a_foreign_origin() {
    assert_eq!(status_of(Post { header: ("origin", "http://other.example"), ..Post::default() }).await, 403);
}

#[tokio::test]
async fn http_refuses_a_foreign_host() {
    assert_eq!(status_of(Post { header: ("host", "other.example"), ..Post::default() }).await, 403);
}

#[tokio::test]
async fn listening_beyond_loopback_needs_a_token() {
    let open = served(&Trace::default()).bind(HttpOptions::new().address(([0, 0, 0, 0], 0))).await;
    assert_has(&open.unwrap_err().to_string(), &["needs a bearer token"]);
}
