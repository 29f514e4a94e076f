//! Serving tools over MCP, and using another server's.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use toolwright::mcp::{HttpOptions, McpClient, McpServer};
use toolwright::{
    Attachment, CallEvent, Context, ErrorKind, Executor, Policy, Registry, Tool, ToolCall, ToolError, ToolOutput, tool,
};

use crate::server::{Received, Response, Server};
use crate::support::*;

const NEW: &str = "2026-07-28";
const OLD: &str = "2025-11-25";

#[tool]
async fn stages(context: &Context) -> ToolOutput {
    context.progress((5, 10));
    context.update("half");
    ToolOutput::new("drawn").with_attachment(Attachment::from_bytes("image/png", [1, 2]))
}

fn served(trace: &Trace) -> McpServer {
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

#[tokio::test]
async fn a_servers_tools_are_mended_checked_and_not_trusted_unless_said() {
    let server = served(&Trace::default()).bind(HttpOptions::new().bearer_token("secret")).await.unwrap();
    let url = server.url();
    assert!(url.starts_with("http://127.0.0.1:"));
    tokio::spawn(server.serve());
    let client = |name: &str| McpClient::http(name, &url).bearer_token("secret");
    let registry = registry_of([client("far"), client("known").trust_hints()]);
    assert_eq!(registry.call(&ToolCall::new("far_multiply", "{a: '6', b: 7}")).await.text(), "42");
    assert_eq!(kind(&registry.call(&ToolCall::new("far_multiply", "{a: 6}")).await), Some(ErrorKind::InvalidArguments));
    assert_eq!(registry.call(&ToolCall::new("far_stages", "")).await.attachments()[0].bytes(), Some(&[1, 2][..]));
    assert_eq!(kind(&registry.call(&ToolCall::new("far_panics", "")).await), Some(ErrorKind::Failed));
    assert_eq!(
        ["far_multiply", "known_multiply"]
            .map(|name| registry.get(name).map(|tool| (tool.is_read_only(), tool.is_destructive()))),
        [Some((false, true)), Some((true, false))]
    );
    assert_eq!(registry_of([McpClient::http("far", &url)]).prepare().await.unwrap_err().toolset(), "far");
}

/// A server of the old revision with two pages of oddly named tools, which gains one when any is called.
fn paging_server() -> impl Fn(Received) -> Response + Send + Sync {
    let has_changed = std::sync::atomic::AtomicBool::new(false);
    move |received| {
        let Ok(message) = serde_json::from_str::<Value>(&received.text) else { return Response::new(405, "") };
        let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object"}});
        let reply = |result: Value| json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
        let result = match (message["method"].as_str().unwrap(), message["params"]["cursor"].as_str()) {
            ("initialize", _) => {
                json!({"protocolVersion": OLD, "capabilities": {"tools": {"listChanged": true}}, "serverInfo": {"name": "s", "version": "1"}})
            }
            ("tools/list", None) => {
                json!({"tools": [tool("a.b"), tool("a_b"), {"name": "bad", "inputSchema": {"type": "string"}}], "nextCursor": ""})
            }
            ("tools/list", Some(_)) if has_changed.load(std::sync::atomic::Ordering::SeqCst) => {
                json!({"tools": [tool("new")]})
            }
            ("tools/list", Some(_)) => json!({"tools": [tool(&"long".repeat(30))]}),
            ("tools/call", _) => {
                has_changed.store(true, std::sync::atomic::Ordering::SeqCst);
                let changed = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
                return Response::new(
                    200,
                    format!(
                        "data: {changed}\n\ndata: {}\n\n",
                        reply(json!({"content": [{"type": "text", "text": message["params"]["name"]}]}))
                    ),
                );
            }
            _ if message["id"].is_null() => return Response::new(202, ""),
            _ => {
                return Response::new(
                    200,
                    json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no"}})
                        .to_string(),
                );
            }
        };
        Response::new(200, reply(result).to_string())
    }
}

pub async fn eventually(holds: impl Fn() -> bool) {
    for _ in 0..3_000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}

#[tokio::test]
async fn names_map_back_lists_are_paged_and_changes_are_followed() {
    let registry = registry_of([McpClient::http("far", Server::answering(paging_server()).await)]);
    registry.prepare().await.unwrap();
    let tools = registry.tools();
    assert_eq!(tools.len(), 3);
    assert!(tools[2].name().len() == 64 && tools[1].name() == "far_a_b");
    assert_eq!(registry.call(&ToolCall::new(tools[0].name(), "{}")).await.text(), "a.b");
    eventually(|| registry.contains("far_new") && !registry.contains(tools[2].name())).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn profiles_share_one_child_which_ends_with_the_toolset_even_when_hung() {
    let folder = tempfile::tempdir().unwrap();
    let marks = folder.path().join("marks");
    let toolset = McpClient::stdio("child", probe(&["mcp"])).call_timeout(Duration::from_secs(2)).build();
    let registries: [Registry; 2] = [registry_of([toolset.clone()]), registry_of([toolset])];
    let mark = |hang: bool| ToolCall::from_value("child_mark", &json!({"path": marks, "hang": hang}));
    assert_eq!(registries[0].call(&mark(false)).await.text(), "Done.");
    assert_eq!(kind(&registries[1].call(&mark(true)).await), Some(ErrorKind::Timeout));
    let text = std::fs::read_to_string(&marks).unwrap();
    let processes: Vec<_> = text.lines().collect();
    assert_eq!(processes[0], processes[1]);
    drop(registries);
    eventually(|| {
        !std::fs::read_to_string(format!("/proc/{}/stat", processes[0])).is_ok_and(|stat| !stat.contains(") Z "))
    })
    .await;
}

#[tokio::test]
async fn progress_comes_through_and_a_dead_server_gives_error_results() {
    let executor = Executor::new(registry_of([McpClient::stdio("child", probe(&["mcp"]))]));
    let mut events = executor.events();
    let results = executor.run(calls(&["child_job", "child_die", "child_job"])).await;
    assert_eq!(
        results.iter().map(kind).collect::<Vec<_>>(),
        [None, Some(ErrorKind::Unavailable), Some(ErrorKind::Unavailable)]
    );
    assert!(results[1].error().unwrap().is_outcome_unknown());
    assert!(matches!((events.next().await, events.next().await), (_, Some(CallEvent::Progressed { .. }))));
    let missing = registry_of([McpClient::stdio("gone", std::process::Command::new("/no/such/program"))]);
    assert_has(&missing.prepare().await.unwrap_err().to_string(), &["\"gone\"", "could not be started"]);
}

#[tokio::test]
#[ignore = "needs MCP_PYTHON; run scripts/check-mcp"]
async fn a_python_server_can_be_called() {
    let mut server = std::process::Command::new(std::env::var_os("MCP_PYTHON").expect("MCP_PYTHON"));
    server.arg("../scripts/mcp_server.py").stderr(std::process::Stdio::null());
    let registry = registry_of([McpClient::stdio("py", server)]);
    registry.prepare().await.unwrap();
    let divide = |arguments| ToolCall::new(&registry.names()[0], arguments);
    assert_eq!(registry.call(&divide("{a: '7', b: 2}")).await.text(), r#"{"result":3.5}"#);
    assert_eq!(kind(&registry.call(&divide("{a: 7, b: 0}")).await), Some(ErrorKind::Failed));
}
