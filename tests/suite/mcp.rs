//! Serving tools over MCP.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use toolwright::mcp::{HttpOptions, Identity, McpRequest, McpServer};
use toolwright::{
    Attachment, Context, ErrorText, Executor, Policy, Registry, Scope, State, Tool, ToolError, ToolOutput, Toolset,
    tool,
};

use crate::mcp_http::start_app;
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

async fn listing_of_multiply(version: &'static str) -> Value {
    let mut response = Wire::plain(version).await.ask("tools/list", json!({})).await;
    response["result"]["tools"][0].take()
}

#[tokio::test]
async fn a_prepare_hooks_error_is_kept_from_the_client_when_error_text_is_hidden() {
    let failing = async || Err::<Vec<Tool>, _>(std::io::Error::other("postgres://admin:hunter2@db").into());
    let orders = Toolset::builder("orders").prepare(failing).build();
    let registry = Registry::builder().error_text(ErrorText::Hidden).with(orders).build().unwrap();
    let mut wire = Wire::open(McpServer::new(registry), NEW, json!({})).await;
    let response = wire.ask("tools/list", json!({})).await.to_string();
    assert_has(&response, &["orders", "could not be prepared"]);
    assert!(!response.contains("hunter2"), "{response}");
}

#[tokio::test]
async fn a_listed_tool_has_its_title() {
    for version in [OLD, NEW] {
        assert_eq!(listing_of_multiply(version).await["title"], "Multiply", "{version}");
    }
}

#[tokio::test]
async fn a_listed_tool_has_its_hints() {
    for version in [OLD, NEW] {
        assert_eq!(listing_of_multiply(version).await["annotations"], json!({"readOnlyHint": true}), "{version}");
    }
}

#[tokio::test]
async fn only_the_new_revision_lists_the_output_schema_of_a_number() {
    assert!(listing_of_multiply(NEW).await["outputSchema"].is_object());
    assert!(!listing_of_multiply(OLD).await["outputSchema"].is_object());
}

#[tokio::test]
async fn a_listed_tool_has_its_icons_and_meta() {
    let server = McpServer::new(registry_of([crate::signatures::hinted_tool()]));
    let listed =
        Wire::open(server, OLD, json!({})).await.ask("tools/list", json!({})).await["result"]["tools"][0].take();
    assert_eq!(listed["icons"][0]["src"], "https://example.com/a.png");
    assert_eq!(listed["_meta"], json!({"ui": {"card": true}}));
}

#[tokio::test]
async fn a_summary_is_the_text_and_its_data_the_structured_content() {
    let server = McpServer::new(registry_of([crate::outputs::find_tool()]));
    let result = Wire::open(server, OLD, json!({})).await.call("find", json!({"count": 1})).await["result"].take();
    assert_eq!(result["content"][0]["text"], "Found some.");
    assert_eq!(result["structuredContent"], json!({"ids": [0]}));
}

async fn six_times_seven(version: &'static str) -> Value {
    let mut response = Wire::plain(version).await.call("multiply", json!({"a": "6", "b": 7})).await;
    response["result"].take()
}

#[tokio::test]
async fn a_call_is_mended_and_answered_in_text() {
    for version in [OLD, NEW] {
        assert_eq!(six_times_seven(version).await["content"][0]["text"], "42", "{version}");
    }
}

#[tokio::test]
async fn only_the_new_revision_gets_a_number_as_structured_content() {
    assert_eq!(six_times_seven(NEW).await["structuredContent"], 42);
    assert_ne!(six_times_seven(OLD).await["structuredContent"], 42);
}

/// In both revisions, a call without arguments must give an error result, without the text of the panic in `served`
/// and without running a traced tool.
async fn assert_error_result(name: &str) {
    for version in [OLD, NEW] {
        let trace = Trace::default();
        let response = Wire::open(served(&trace), version, json!({})).await.call(name, json!({})).await;
        assert_eq!(response["result"]["isError"], true, "{version}: {response}");
        assert!(!response.to_string().contains("secret"), "{version}: {response}");
        assert_eq!(trace.entries().len(), 0, "{version}: a tool ran");
    }
}

#[tokio::test]
async fn invalid_arguments_give_an_error_result() {
    assert_error_result("multiply").await;
}

#[tokio::test]
async fn a_panic_gives_an_error_result_without_its_message() {
    assert_error_result("panics").await;
}

#[tokio::test]
async fn a_guarded_tool_does_not_run_for_a_client_that_cannot_be_asked() {
    assert_error_result("guarded").await;
}

#[tokio::test]
async fn a_tool_that_the_policy_denies_does_not_run() {
    assert_error_result("forbidden").await;
}

#[tokio::test]
async fn an_unknown_tool_is_a_protocol_error() {
    const INVALID_PARAMS: i64 = -32602;
    for version in [OLD, NEW] {
        let trace = Trace::default();
        let response = Wire::open(served(&trace), version, json!({})).await.call("nope", json!({})).await;
        assert_eq!(response["error"]["code"], INVALID_PARAMS, "{version}");
        assert_eq!(trace.entries().len(), 0, "{version}: a tool ran");
    }
}

#[tokio::test]
async fn a_connection_goes_on_after_calls_that_fail() {
    for version in [OLD, NEW] {
        let mut wire = Wire::plain(version).await;
        for name in ["multiply", "panics", "guarded", "forbidden", "nope"] {
            wire.call(name, json!({})).await;
        }
        let response = wire.call("multiply", json!({"a": 6, "b": 7})).await;
        assert_eq!(response["result"]["content"][0]["text"], "42", "{version}");
    }
}

/// The three messages that a call of `stages` brings, in order.
struct Stages {
    progress: Value,
    update: Value,
    response: Value,
}

async fn call_stages(version: &'static str) -> Stages {
    let mut wire = Wire::plain(version).await;
    let progress = wire.call("stages", json!({})).await;
    let update = wire.next().await;
    let response = wire.next().await;
    Stages { progress, update, response }
}

#[tokio::test]
async fn progress_is_notified_with_its_total() {
    for version in [OLD, NEW] {
        let Stages { progress, .. } = call_stages(version).await;
        assert_eq!(progress["params"]["total"].as_f64(), Some(10.0), "{version}");
    }
}

#[tokio::test]
async fn an_update_is_notified_as_further_progress() {
    for version in [OLD, NEW] {
        let Stages { progress, update, .. } = call_stages(version).await;
        assert_eq!(update["params"]["message"], "half", "{version}");
        let before = progress["params"]["progress"].as_f64().unwrap();
        let after = update["params"]["progress"].as_f64().unwrap();
        assert!(after > before, "{version}: from {before} to {after}");
    }
}

#[tokio::test]
async fn an_attachment_follows_the_text_of_its_result() {
    let content = json!([
        {"type": "text", "text": "drawn"},
        {"type": "image", "data": "AQI=", "mimeType": "image/png"},
    ]);
    for version in [OLD, NEW] {
        let Stages { response, .. } = call_stages(version).await;
        assert_eq!(response["result"]["content"], content, "{version}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_request_stops_its_tool() {
    let trace = Trace::default();
    let mut wire = Wire::open(served(&trace), OLD, json!({})).await;
    let call = request(OLD, &json!({}), "tools/call", json!({"name": "slow"}));
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": call["id"]}});
    wire.send(call).await;
    pass(1).await;
    assert_eq!(trace.entries().len(), 1, "the tool should have started");
    wire.send(cancel).await;
    pass(200).await;
    assert_eq!(trace.entries().len(), 1, "the tool should not have finished");
}

#[tokio::test]
async fn an_old_client_is_asked_for_approval_by_elicitation() {
    let mut wire = Wire::open(served(&Trace::default()), OLD, json!({"elicitation": {}})).await;
    for (action, is_error) in [("accept", false), ("decline", true), ("cancel", true)] {
        let question = wire.call("guarded", json!({"n": 1})).await;
        assert_eq!(question["params"]["message"], r#"Allow guarded to run with {"n":1}?"#);
        wire.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}})).await;
        assert_eq!(wire.next().await["result"]["isError"], is_error, "{action}");
    }
}

/// The result of a call by a client of the new revision, to a server that has seen no earlier call.
async fn call_a_fresh_replica(trace: &Trace, params: Value) -> Value {
    let mut wire = Wire::open(served(trace), NEW, json!({"elicitation": {"form": {}}})).await;
    wire.ask("tools/call", params).await["result"].take()
}

/// Calls `guarded` with `{"n": 1}`, and gives the parameters that repeat the call with this answer to its question.
async fn answered_call(trace: &Trace, action: &str) -> Value {
    let mut params = json!({"name": "guarded", "arguments": {"n": 1}});
    let question = call_a_fresh_replica(trace, params.clone()).await;
    assert_eq!(question["resultType"], "input_required");
    params["requestState"] = question["requestState"].clone();
    params["inputResponses"] = json!({"approval": {"action": action}});
    params
}

#[tokio::test]
async fn a_new_client_can_bring_its_approval_to_any_replica() {
    let trace = Trace::default();
    let approved = answered_call(&trace, "accept").await;
    assert_eq!(call_a_fresh_replica(&trace, approved).await["structuredContent"], json!({"n": 1}));
}

#[tokio::test]
async fn a_new_clients_approval_does_not_cover_other_arguments() {
    let trace = Trace::default();
    let mut approved = answered_call(&trace, "accept").await;
    approved["arguments"] = json!({"n": 2});
    assert_eq!(call_a_fresh_replica(&trace, approved).await["resultType"], "input_required");
    assert_eq!(trace.entries().len(), 0, "the tool ran");
}

#[tokio::test]
async fn a_call_that_a_new_client_declines_does_not_run() {
    let trace = Trace::default();
    let declined = answered_call(&trace, "decline").await;
    assert_eq!(call_a_fresh_replica(&trace, declined).await["isError"], true);
    assert_eq!(trace.entries().len(), 0, "the tool ran");
}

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

/// Add a note.
#[tool(mcp_name = "notes.add")]
fn add_note() -> &'static str {
    "added"
}

#[tokio::test]
async fn a_tool_is_listed_by_its_mcp_name() {
    let mut wire = Wire::open(McpServer::new(registry_of([add_note_tool()])), NEW, json!({})).await;
    assert_eq!(wire.ask("tools/list", json!({})).await["result"]["tools"][0]["name"], "notes.add");
}

#[tokio::test]
async fn a_tool_is_called_by_its_mcp_name_alone() {
    let mut wire = Wire::open(McpServer::new(registry_of([add_note_tool()])), NEW, json!({})).await;
    assert_eq!(wire.call("notes.add", json!({})).await["result"]["content"][0]["text"], "added");
    assert!(wire.call("add_note", json!({})).await["error"].is_object());
}

#[tokio::test]
async fn a_policy_goes_by_the_tools_own_name() {
    let executor = Executor::builder(registry_of([add_note_tool()])).policy(Policy::new().deny_names(["add_note"]));
    let mut wire = Wire::open(McpServer::new(executor.build()), NEW, json!({})).await;
    assert_eq!(wire.call("notes.add", json!({})).await["result"]["isError"], true);
}

#[test]
fn two_tools_cannot_share_an_mcp_name() {
    let twins = Registry::builder().with(add_note_tool()).with(multiply_tool().with_mcp_name("notes.add"));
    assert_has(&twins.build().unwrap_err().to_string(), &["notes.add"]);
}

#[tokio::test]
async fn an_external_tool_is_neither_listed_nor_run() {
    let trace = Trace::default();
    let server = McpServer::new(registry_of([trace.tool("ask_user", 0).external()]));
    let mut wire = Wire::open(server, NEW, json!({})).await;
    assert_eq!(wire.ask("tools/list", json!({})).await["result"]["tools"], json!([]));
    assert!(wire.call("ask_user", json!({})).await["error"].is_object());
    assert_eq!(trace.entries(), NOTHING);
}

#[tokio::test]
async fn an_old_client_on_a_stream_hears_of_a_new_tool() {
    let toolset = Toolset::builder("late").build();
    let mut wire = Wire::open(McpServer::new(registry_of([toolset.clone()])), OLD, json!({})).await;
    toolset.add(multiply_tool()).unwrap();
    assert_eq!(wire.next().await["method"], "notifications/tools/list_changed");
}

#[expect(dead_code, reason = "its `main` is not run here")]
#[path = "../../examples/own_handler.rs"]
mod own_handler;

async fn wire_to_an_own_handler(version: &'static str) -> Wire {
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    tokio::spawn(async { rmcp::serve_server(own_handler::Handler::new(), theirs).await.unwrap().waiting().await });
    Wire::over(ours, version, json!({})).await
}

#[tokio::test]
async fn an_own_handler_lists_our_tools_beside_its_resources() {
    for version in [OLD, NEW] {
        let mut wire = wire_to_an_own_handler(version).await;
        assert_eq!(wire.ask("tools/list", json!({})).await["result"]["tools"][0]["name"], "greet", "{version}");
        assert_eq!(wire.ask("resources/list", json!({})).await["result"]["resources"][0]["name"], "today", "{version}");
    }
}

#[tokio::test]
async fn an_own_handlers_call_knows_its_client() {
    for version in [OLD, NEW] {
        let response = wire_to_an_own_handler(version).await.call("greet", json!({"name": "Ada"})).await;
        assert_eq!(response["result"]["content"][0]["text"], "Hello, Ada at test.", "{version}");
    }
}

#[tokio::test]
async fn an_own_handler_passes_on_the_error_for_an_unknown_tool() {
    let response = wire_to_an_own_handler(NEW).await.call("nope", json!({})).await;
    assert_eq!(response["error"]["code"], -32602);
}

#[tokio::test]
async fn a_call_by_json_passes_the_gates() {
    let trace = Trace::default();
    for name in ["guarded", "forbidden"] {
        let result = served(&trace).call_tool(json!({"name": name}), McpRequest::new()).await.unwrap();
        assert_eq!(result["isError"], true, "{name}");
    }
    assert_eq!(trace.entries(), NOTHING);
}

#[tokio::test]
async fn a_call_by_json_cannot_reach_a_hidden_tool() {
    let server = served(&Trace::default()).visible_if(|_, scope| scope.state::<u8>().is_some());
    let params = json!({"name": "multiply", "arguments": {"a": 6, "b": 7}});
    let allowed = McpRequest::new().with_identity(Identity::new("ada", Scope::new().with_state(1_u8)));
    assert_eq!(server.call_tool(params.clone(), allowed).await.unwrap()["content"][0]["text"], "42");
    assert_eq!(server.call_tool(params, McpRequest::new()).await.unwrap_err().code, -32602);
}

#[tokio::test(start_paused = true)]
async fn a_subscription_does_not_keep_a_server_whose_input_has_ended() {
    let listen = request(NEW, &json!({}), "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let input = std::io::Cursor::new(format!("{listen}\n"));
    let started = tokio::time::Instant::now();
    served(&Trace::default()).serve_on(input, tokio::io::sink()).await.unwrap();
    assert_eq!(started.elapsed().as_secs(), 0);
}

#[tool]
fn trace_id(request: State<McpRequest>) -> Value {
    request.meta()["trace"].clone()
}

#[tokio::test]
async fn a_call_by_json_keeps_the_meta_of_its_params() {
    let server = McpServer::new(registry_of([trace_id_tool()]));
    let result = server.call_tool(json!({"name": "trace_id", "_meta": {"trace": 7}}), McpRequest::new()).await;
    assert_eq!(result.unwrap()["content"][0]["text"], "7");
}
