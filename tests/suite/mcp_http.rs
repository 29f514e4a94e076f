//! An MCP client that speaks HTTP by hand, in either revision.

use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use toolwright::mcp::{HttpOptions, HttpServer, McpServer};

use crate::mcp::{NEW, OLD, request};
use crate::support::json;

pub fn spawn(server: HttpServer) -> String {
    let url = server.url();
    tokio::spawn(server.serve());
    url
}

/// Gives the URL.
pub async fn start(server: McpServer, options: HttpOptions) -> String {
    spawn(server.bind(options).await.unwrap())
}

/// Serves an app on loopback, and gives the URL of this path.
pub async fn start_app(app: axum::Router, path: &str) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}{path}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

pub fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

#[derive(Clone)]
pub struct Caller {
    client: reqwest::Client,
    url: String,
    version: &'static str,
    pub token: &'static str,
    pub session: Option<String>,
}

impl Caller {
    /// One that has sent nothing yet. An empty token is none.
    pub fn new(url: &str, version: &'static str, token: &'static str) -> Self {
        Self { client: http(), url: url.to_owned(), version, token, session: None }
    }

    /// In the old revision it has a session.
    pub async fn connect(url: &str, version: &'static str, token: &'static str) -> Self {
        let mut caller = Self::new(url, version, token);
        if version == OLD {
            let client = json!({"name": "test", "version": "1"});
            let params = json!({"protocolVersion": OLD, "capabilities": {}, "clientInfo": client});
            let response = caller.post("initialize", params).await;
            caller.session = Some(response.headers()["mcp-session-id"].to_str().unwrap().to_owned());
            let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
            caller.builder(Method::POST).body(initialized.to_string()).send().await.unwrap();
        }
        caller
    }

    pub fn builder(&self, method: Method) -> RequestBuilder {
        let mut builder = self
            .client
            .request(method, &self.url)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", self.version);
        if !self.token.is_empty() {
            builder = builder.bearer_auth(self.token);
        }
        if let Some(session) = &self.session {
            builder = builder.header("mcp-session-id", session);
        }
        builder
    }

    pub async fn post(&self, method: &str, params: Value) -> Response {
        let mut builder = self.builder(Method::POST).header("mcp-method", method);
        if let Some(name) = params["name"].as_str() {
            builder = builder.header("mcp-name", name);
        }
        builder.body(request(self.version, &json!({}), method, params).to_string()).send().await.unwrap()
    }

    /// The JSON-RPC response.
    pub async fn ask(&self, method: &str, params: Value) -> Value {
        last_message(self.post(method, params).await).await
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": name, "arguments": arguments})).await
    }

    pub async fn text_of(&self, name: &str, arguments: Value) -> String {
        let response = self.call(name, arguments).await;
        response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}")).to_owned()
    }

    pub async fn names(&self) -> Vec<String> {
        let response = self.ask("tools/list", json!({})).await;
        let tools = response["result"]["tools"].as_array().unwrap();
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    pub async fn status(&self) -> u16 {
        self.post("tools/list", json!({})).await.status().as_u16()
    }

    /// Opens the stream on which changes to the list are announced.
    pub async fn listen(&self) -> Response {
        if self.version == NEW {
            return self.post("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}})).await;
        }
        self.builder(Method::GET).send().await.unwrap()
    }
}

pub async fn last_message(response: Response) -> Value {
    let text = response.text().await.unwrap();
    json(text.lines().rev().find_map(|line| line.strip_prefix("data: ")).unwrap_or(&text))
}

pub async fn read_until(response: &mut Response, wanted: &str) {
    let mut text = String::new();
    while !text.contains(wanted) {
        text += &String::from_utf8_lossy(&response.chunk().await.unwrap().expect("the stream has ended"));
    }
}
