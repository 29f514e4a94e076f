//! Serving tools over MCP.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use toolwright::mcp::{HttpOptions, McpServer};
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
    McpServer::new(Executor::builder(registry_of(tools)).policy(Policy::new().deny_names(["forbidden"])).build())
}

fn request(version: &str, capabilities: &Value, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({"progressToken": "p"});
    if version == NEW {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = version.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities.clone();
    }
    json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params})
}

/// A client that speaks the protocol by hand.
struct Wire(BufReader<DuplexStream>, &'static str, Value);

impl Wire {
    async fn open(server: McpServer, version: &'static str, capabilities: Value) -> Self {
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        let (input, output) = tokio::io::split(theirs);
        tokio::spawn(server.serve_on(input, output));
        let mut wire = Self(BufReader::new(ours), version, capabilities.clone());
        if version == OLD {
            wire.ask("initialize", json!({"protocolVersion": OLD, "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}})).await;
            wire.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        }
        wire
    }

    async fn send(&mut self, message: Value) {
        self.0.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn next(&mut self) -> Value {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        json(&line)
    }

    async fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(request(self.1, &self.2, method, params)).await;
        self.next().await
    }

    async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": name, "arguments": arguments})).await
    }
}

#[tokio::test]
async fn both_revisions_list_and_call() {
    for version in [OLD, NEW] {
        let trace = Trace::default();
        let mut wire = Wire::open(served(&trace), version, json!({})).await;
        let tool = wire.ask("tools/list", json!({})).await["result"]["tools"][0].take();
        assert_eq!(
            json!([tool["title"], tool["annotations"], tool["outputSchema"].is_object()]),
            json!(["Multiply", {"readOnlyHint": true}, version == NEW])
        );
        let result = wire.call("multiply", json!({"a": "6", "b": 7})).await["result"].take();
        assert_eq!((&result["content"][0]["text"], result["structuredContent"] == 42), (&json!("42"), version == NEW));
        for name in ["multiply", "panics", "guarded", "forbidden"] {
            let result = wire.call(name, json!({})).await["result"].take();
            assert!(result["isError"] == true && !result.to_string().contains("secret"), "{result}");
        }
        assert_eq!(
            (wire.call("nope", json!({})).await["error"]["code"].as_i64(), trace.text()),
            (Some(-32602), String::new())
        );
        let (first, second, result) = (wire.call("stages", json!({})).await, wire.next().await, wire.next().await);
        assert!(first["params"]["total"].as_f64() == Some(10.0) && second["params"]["message"] == "half");
        assert!(second["params"]["progress"].as_f64() > first["params"]["progress"].as_f64());
        assert_eq!(
            result["result"]["content"],
            json!([{"type": "text", "text": "drawn"}, {"type": "image", "data": "AQI=", "mimeType": "image/png"}])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_request_stops_its_tool() {
    let trace = Trace::default();
    let mut wire = Wire::open(served(&trace), OLD, json!({})).await;
    let call = request(OLD, &json!({}), "tools/call", json!({"name": "slow"}));
    wire.send(call.clone()).await;
    pass(1).await;
    wire.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": call["id"]}}))
        .await;
    pass(200).await;
    assert!(trace.entries().len() == 1 && trace.text().starts_with('+'));
}

#[tokio::test]
async fn an_old_client_is_asked_for_approval_by_elicitation() {
    let mut wire = Wire::open(served(&Trace::default()), OLD, json!({"elicitation": {}})).await;
    for action in ["accept", "decline", "cancel"] {
        let question = wire.call("guarded", json!({"n": 1})).await;
        assert_eq!(question["params"]["message"], r#"Allow guarded to run with {"n":1}?"#);
        wire.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}})).await;
        assert_eq!(wire.next().await["result"]["isError"], action != "accept");
    }
}

#[tokio::test]
async fn a_new_client_can_bring_its_approval_to_any_replica_but_not_to_other_arguments() {
    let trace = Trace::default();
    let replica = || Wire::open(served(&trace), NEW, json!({"elicitation": {"form": {}}}));
    let asked = replica().await.call("guarded", json!({"n": 1})).await["result"].take();
    assert_eq!(asked["resultType"], "input_required");
    let repeat = |n: u8, action: &str| json!({"name": "guarded", "arguments": {"n": n}, "requestState": asked["requestState"], "inputResponses": {"approval": {"action": action}}});
    assert_eq!(replica().await.ask("tools/call", repeat(2, "accept")).await["result"]["resultType"], "input_required");
    assert_eq!(
        (&replica().await.ask("tools/call", repeat(1, "decline")).await["result"]["isError"], trace.text()),
        (&json!(true), String::new())
    );
    assert_eq!(
        replica().await.ask("tools/call", repeat(1, "accept")).await["result"]["structuredContent"],
        json!({"n": 1})
    );
}

#[tokio::test]
async fn http_checks_token_origin_host_and_size_and_mounts_in_an_app() {
    let options = HttpOptions::new().bearer_token("secret").max_body_bytes(1_000);
    let app = axum::Router::new().nest_service("/tools", served(&Trace::default()).into_router(options));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/tools", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let post = async |token: &str, (name, value): (&str, &str), padding: usize| {
        let body = request(NEW, &json!({}), "tools/list", json!({})).to_string() + &" ".repeat(padding);
        let headers = [
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
            ("mcp-protocol-version", NEW),
            ("mcp-method", "tools/list"),
            (name, value),
        ];
        let post = headers
            .iter()
            .fold(client.post(&url).bearer_auth(token).body(body), |post, (name, value)| post.header(*name, *value));
        let response = post.send().await.unwrap();
        assert!(!response.headers().contains_key("mcp-session-id"));
        response.status().as_u16()
    };
    let local = ("origin", "http://localhost:3000");
    assert_eq!(
        [post("secret", local, 0).await, post("secre", local, 0).await, post("secret", local, 2_000).await],
        [200, 401, 413]
    );
    assert_eq!(
        [
            post("secret", ("origin", "http://other.example"), 0).await,
            post("secret", ("host", "other.example"), 0).await
        ],
        [403, 403]
    );
    let open = served(&Trace::default()).bind(HttpOptions::new().address(([0, 0, 0, 0], 0))).await;
    assert_has(&open.unwrap_err().to_string(), &["needs a bearer token"]);
}
