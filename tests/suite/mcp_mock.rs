//! An MCP server of the old revision on loopback, whose tools and answers a test chooses.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolwright::mcp::{McpClient, McpWarning};

use crate::mcp::OLD;
use crate::server::{Received, Response, Server};

pub fn listed_tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// The JSON-RPC response that answers `request` with `result`.
pub fn success(request: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

pub fn text_result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub fn list_changed() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
}

#[derive(Clone, Default)]
pub struct Mock {
    pub url: String,
    tools: Arc<Mutex<Vec<Value>>>,
    messages: Arc<Mutex<Vec<Value>>>,
}

impl Mock {
    /// It lists the tool `t`. A call is answered with `done`, behind word that the list has changed.
    pub async fn plain() -> Self {
        Self::with(|_, _| None).await
    }

    /// `exception` gets each request with its message, and may answer in the plain server's place.
    pub async fn with(exception: impl Fn(&Received, &Value) -> Option<Response> + Send + Sync + 'static) -> Self {
        let mock = Self::default();
        mock.list([listed_tool("t")]);
        let serving = mock.clone();
        let url = Server::answering(move |received| {
            let message = serde_json::from_str(&received.text).unwrap_or_default();
            serving.messages.lock().unwrap().push(Value::clone(&message));
            exception(&received, &message).unwrap_or_else(|| serving.answer(&message))
        });
        Self { url: url.await, ..mock }
    }

    /// Gives each call of a tool to `answer`.
    pub async fn on_call(answer: impl Fn(&Value) -> Response + Send + Sync + 'static) -> Self {
        Self::with(move |_, message| (message["method"] == "tools/call").then(|| answer(message))).await
    }

    pub fn list(&self, tools: impl IntoIterator<Item = Value>) {
        *self.tools.lock().unwrap() = tools.into_iter().collect();
    }

    pub fn client(&self) -> McpClient {
        McpClient::http("far", &self.url)
    }

    pub fn messages(&self) -> Vec<Value> {
        self.messages.lock().unwrap().clone()
    }

    pub fn count(&self, method: &str) -> usize {
        self.messages().iter().filter(|message| message["method"] == method).count()
    }

    fn answer(&self, message: &Value) -> Response {
        match message["method"].as_str() {
            Some("initialize") => {
                let result = json!({"protocolVersion": OLD, "capabilities": {"tools": {"listChanged": true}}});
                Response::json(200, success(message, result)).header("mcp-session-id: s")
            }
            Some("tools/list") => Response::json(200, success(message, json!({"tools": *self.tools.lock().unwrap()}))),
            Some("tools/call") => Response::events([list_changed(), success(message, text_result("done"))]),
            Some("server/discover") => Response::new(400, ""),
            _ if message.is_null() => Response::new(405, ""),
            _ => Response::new(202, ""),
        }
    }
}

#[derive(Clone, Default)]
pub struct Warnings(Arc<Mutex<Vec<McpWarning>>>);

impl Warnings {
    pub fn of(&self, client: McpClient) -> McpClient {
        let heard = self.0.clone();
        client.on_warning(move |warning| heard.lock().unwrap().push(warning.clone()))
    }

    pub fn texts(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().map(McpWarning::to_string).collect()
    }
}
