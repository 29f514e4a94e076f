//! Using an MCP server's tools.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use toolwright::mcp::{HttpOptions, McpClient, McpServer};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, CallEvent, ErrorKind, Executor, Registry, ToolCall, ToolResult};

use crate::mcp::{NEW, OLD, served};
use crate::mcp_http::start;
use crate::mcp_mock::{listed_tool, success};
use crate::server::{Received, Response, Server};
use crate::support::*;

/// Serves the tools of `served` over HTTP to those who have the token `secret`, and gives the URL.
async fn start_server() -> String {
    start(served(&Trace::default()), HttpOptions::new().bearer_token("secret")).await
}

/// A client, named `far`, of a server of its own.
async fn far_client() -> McpClient {
    McpClient::http("far", start_server().await).bearer_token("secret")
}

async fn call_far(name: &str, arguments: &str) -> ToolResult {
    let registry = registry_of([far_client().await]);
    registry.call(&ToolCall::new(name, arguments)).await
}

pub async fn prepared(client: McpClient) -> Registry {
    let registry = registry_of([client]);
    registry.prepare().await.unwrap();
    registry
}

#[tokio::test]
async fn a_server_listens_on_loopback_by_default() {
    let url = start_server().await;
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
}

#[tokio::test]
async fn arguments_for_a_servers_tool_are_mended() {
    assert_eq!(call_far("far_multiply", "{a: '6', b: 7}").await.text(), "42");
}

#[tokio::test]
async fn arguments_for_a_servers_tool_are_checked() {
    assert_eq!(kind(&call_far("far_multiply", "{a: 6}").await), Some(ErrorKind::InvalidArguments));
}

#[tokio::test]
async fn a_servers_image_becomes_an_attachment() {
    assert_eq!(call_far("far_stages", "").await.attachments()[0].bytes(), Some(&[1, 2][..]));
}

#[tokio::test]
async fn a_servers_error_result_is_a_failure() {
    assert_eq!(kind(&call_far("far_panics", "").await), Some(ErrorKind::Failed));
}

#[tokio::test]
async fn a_servers_hints_are_not_trusted_by_default() {
    let registry = prepared(far_client().await).await;
    let tool = registry.get("far_multiply").unwrap();
    assert!(!tool.is_read_only());
    assert!(tool.is_destructive());
}

#[tokio::test]
async fn a_servers_hints_can_be_trusted() {
    let registry = prepared(far_client().await.trust_hints()).await;
    let tool = registry.get("far_multiply").unwrap();
    assert!(tool.is_read_only());
    assert!(!tool.is_destructive());
}

#[tokio::test]
async fn a_deferred_servers_tool_is_declared_and_called_only_after_a_search() {
    let tools = Registry::builder().with_deferred(far_client().await).build().unwrap();
    let model = ScriptedModel::new()
        .call("search_tools", r#"{"query": "multiply", "limit": 1}"#)
        .call("far_multiply", TWO_AND_THREE)
        .text("Six.");
    let run = Agent::builder(model.clone()).tools(tools).build().unwrap().run("Go.").await.unwrap();
    assert_eq!(model.requests()[0].tools, ["search_tools"]);
    assert_eq!(model.requests()[1].tools, ["search_tools", "far_multiply"]);
    assert_eq!(texts(run.results())[1], "6");
}

#[tokio::test]
async fn preparing_without_the_token_fails_and_names_the_toolset() {
    let registry = registry_of([McpClient::http("far", start_server().await)]);
    assert_eq!(registry.prepare().await.unwrap_err().toolset(), "far");
}

/// A server of the old revision with two pages of oddly named tools. A call is answered with the name that was called,
/// and replaces the long-named tool on the second page with `new`.
fn paging_server() -> impl Fn(Received) -> Response + Send + Sync {
    let has_changed = AtomicBool::new(false);
    move |received| {
        let Ok(message) = serde_json::from_str::<Value>(&received.text) else { return Response::new(405, "") };
        match message["method"].as_str().unwrap() {
            "initialize" => {
                let result = json!({
                    "protocolVersion": OLD,
                    "capabilities": {"tools": {"listChanged": true}},
                    "serverInfo": {"name": "s", "version": "1"},
                });
                Response::json(200, success(&message, result))
            }
            "tools/list" if message["params"]["cursor"].is_string() => {
                let name = if has_changed.load(Ordering::SeqCst) { "new".to_owned() } else { "long".repeat(30) };
                Response::json(200, success(&message, json!({"tools": [listed_tool(&name)]})))
            }
            "tools/list" => {
                let unusable = json!({"name": "bad", "inputSchema": {"type": "string"}});
                let tools = [listed_tool("a.b"), listed_tool("a_b"), unusable];
                Response::json(200, success(&message, json!({"tools": tools, "nextCursor": ""})))
            }
            "tools/call" => {
                has_changed.store(true, Ordering::SeqCst);
                let changed = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
                let result = json!({"content": [{"type": "text", "text": message["params"]["name"]}]});
                Response::events([changed, success(&message, result)])
            }
            _ if message["id"].is_null() => Response::new(202, ""),
            _ => Response::json(
                200,
                json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no"}}),
            ),
        }
    }
}

/// A server that only lists these tools.
pub fn listing_server(tools: Vec<Value>) -> impl Fn(Received) -> Response + Send + Sync {
    let other_methods = paging_server();
    move |received| match serde_json::from_str::<Value>(&received.text) {
        Ok(message) if message["method"] == "tools/list" => {
            Response::json(200, success(&message, json!({"tools": tools})))
        }
        _ => other_methods(received),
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

async fn paged_registry() -> Registry {
    prepared(McpClient::http("far", Server::answering(paging_server()).await)).await
}

#[tokio::test]
async fn the_usable_tools_of_every_page_are_listed() {
    assert_eq!(paged_registry().await.tools().len(), 3);
}

#[tokio::test]
async fn a_valid_name_is_not_given_up_to_one_that_had_to_be_changed() {
    assert_eq!(paged_registry().await.tools()[1].name(), "far_a_b");
}

#[tokio::test]
async fn a_long_name_is_shortened() {
    assert_eq!(paged_registry().await.tools()[2].name().len(), 64);
}

#[tokio::test]
async fn a_changed_name_maps_back_to_the_servers_own() {
    let registry = paged_registry().await;
    let call = ToolCall::new(registry.tools()[0].name(), "{}");
    assert_eq!(registry.call(&call).await.text(), "a.b");
}

#[tokio::test]
async fn a_change_to_the_list_is_followed() {
    let registry = paged_registry().await;
    let before = registry.tools();
    registry.call(&ToolCall::new(before[0].name(), "{}")).await;
    eventually(|| registry.contains("far_new")).await;
    eventually(|| !registry.contains(before[2].name())).await;
}

/// These read `/proc`.
#[cfg(target_os = "linux")]
mod child_process {
    use std::path::Path;

    use toolwright::Toolset;

    use super::*;

    /// The probe's tools from behind a shell, as servers are behind `npx`.
    fn child_toolset() -> Toolset {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", "\"$0\" mcp; sleep 60", env!("CARGO_BIN_EXE_probe")]);
        McpClient::stdio("child", shell).call_timeout(Duration::from_secs(2)).build()
    }

    /// A call that adds the server's process id to the file.
    fn mark(marks: &Path) -> ToolCall {
        ToolCall::from_value("child_mark", &json!({"path": marks}))
    }

    fn mark_and_hang(marks: &Path) -> ToolCall {
        ToolCall::from_value("child_mark", &json!({"path": marks, "hang": true}))
    }

    fn process_ids(marks: &Path) -> Vec<String> {
        std::fs::read_to_string(marks).unwrap().lines().map(str::to_owned).collect()
    }

    /// The fields after the program's name: state, parent, group and more. There are none once the process is gone.
    fn stat_fields(process: &str) -> Option<Vec<String>> {
        let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        let (_, fields) = stat.rsplit_once(") ")?;
        Some(fields.split(' ').map(str::to_owned).collect())
    }

    fn group_of(process: &str) -> String {
        stat_fields(process).unwrap().remove(2)
    }

    fn has_ended(process: &str) -> bool {
        const ZOMBIE: &str = "Z";
        match stat_fields(process) {
            Some(fields) => fields[0] == ZOMBIE,
            None => true,
        }
    }

    #[tokio::test]
    async fn registries_with_one_toolset_share_one_child() {
        let folder = tempfile::tempdir().unwrap();
        let marks = folder.path().join("marks");
        let toolset = child_toolset();
        let registries = [registry_of([toolset.clone()]), registry_of([toolset])];
        for registry in &registries {
            assert_eq!(registry.call(&mark(&marks)).await.text(), "Done.");
        }
        let servers = process_ids(&marks);
        assert_eq!(servers[0], servers[1]);
    }

    #[tokio::test]
    async fn a_hung_child_and_its_shell_end_with_the_toolset() {
        let folder = tempfile::tempdir().unwrap();
        let marks = folder.path().join("marks");
        let toolset = child_toolset();
        let registries = [registry_of([toolset.clone()]), registry_of([toolset])];
        registries[0].prepare().await.unwrap();
        assert_eq!(kind(&registries[1].call(&mark_and_hang(&marks)).await), Some(ErrorKind::Timeout));
        let server = process_ids(&marks).remove(0);
        // The shell leads a group of its own, so the group's id is the shell's.
        let shell = group_of(&server);
        assert_ne!(shell, group_of("self"));

        drop(registries);

        eventually(|| has_ended(&server)).await;
        eventually(|| has_ended(&shell)).await;
    }
}

fn executor_of_a_child() -> Executor {
    Executor::new(registry_of([McpClient::stdio("child", probe(&["mcp"]))]))
}

#[tokio::test]
async fn a_servers_progress_comes_through() {
    let executor = executor_of_a_child();
    let mut events = executor.events();
    executor.run(calls(&["child_job"])).await;
    let _started = events.next().await;
    let second = events.next().await;
    assert!(matches!(second, Some(CallEvent::Progressed { .. })), "{second:?}");
}

#[tokio::test]
async fn a_server_that_dies_is_started_again_for_the_next_call() {
    let results = executor_of_a_child().run(calls(&["child_job", "child_die", "child_job"])).await;
    let kinds: Vec<_> = results.iter().map(kind).collect();
    assert_eq!(kinds, [None, Some(ErrorKind::Unavailable), None]);
}

#[tokio::test]
async fn the_call_during_which_a_server_dies_has_an_unknown_outcome() {
    let results = executor_of_a_child().run(calls(&["child_die"])).await;
    assert!(results[0].error().unwrap().is_outcome_unknown());
}

#[tokio::test]
async fn a_program_that_cannot_be_started_fails_to_prepare() {
    let missing = registry_of([McpClient::stdio("gone", std::process::Command::new("/no/such/program"))]);
    assert_has(&missing.prepare().await.unwrap_err().to_string(), &["\"gone\"", "could not be started"]);
}

#[tokio::test]
#[ignore = "needs MCP_PYTHON; run scripts/check-mcp"]
async fn a_python_server_can_be_called() {
    let mut server = std::process::Command::new(std::env::var_os("MCP_PYTHON").expect("MCP_PYTHON"));
    server.arg("../scripts/mcp_server.py").stderr(std::process::Stdio::null());
    let registry = prepared(McpClient::stdio("py", server)).await;
    let divide = |arguments| ToolCall::new(&registry.names()[0], arguments);
    assert_eq!(registry.call(&divide("{a: '7', b: 2}")).await.text(), r#"{"result":3.5}"#);
    assert_eq!(kind(&registry.call(&divide("{a: 7, b: 0}")).await), Some(ErrorKind::Failed));
}

/// A response of the new revision that is final and not to be cached.
fn complete(request: &Value, mut result: Value) -> Response {
    result["resultType"] = json!("complete");
    result["ttlMs"] = json!(0);
    result["cacheScope"] = json!("private");
    Response::json(200, success(request, result))
}

/// A server of the new revision that ends each subscription at once. From the second one on, it lists the tool `new`.
fn server_that_ends_subscriptions() -> impl Fn(Received) -> Response + Send + Sync {
    let subscriptions = AtomicUsize::new(0);
    move |received| {
        let Ok(message) = serde_json::from_str::<Value>(&received.text) else { return Response::new(405, "") };
        match message["method"].as_str().unwrap() {
            "server/discover" => {
                let capabilities = json!({"tools": {"listChanged": true}});
                complete(&message, json!({"supportedVersions": [NEW], "capabilities": capabilities}))
            }
            "tools/list" => {
                let name = if subscriptions.load(Ordering::SeqCst) < 2 { "old" } else { "new" };
                complete(&message, json!({"tools": [listed_tool(name)]}))
            }
            "subscriptions/listen" => {
                subscriptions.fetch_add(1, Ordering::SeqCst);
                let meta = json!({"io.modelcontextprotocol/subscriptionId": message["id"]});
                let params = json!({"_meta": meta, "notifications": {"toolsListChanged": true}});
                let method = "notifications/subscriptions/acknowledged";
                Response::events([json!({"jsonrpc": "2.0", "method": method, "params": params})])
            }
            _ => Response::new(202, ""),
        }
    }
}

#[tokio::test]
async fn a_subscription_that_ends_is_opened_again() {
    let url = Server::answering(server_that_ends_subscriptions()).await;
    let registry = prepared(McpClient::http("far", url)).await;
    eventually(|| registry.contains("far_new")).await;
}

#[tokio::test]
async fn a_marked_argument_is_repeated_in_a_header() {
    let schema = json!({"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    let tool = Trace::default().tool("t", 0).with_raw_schema(schema);
    // Our server refuses the call unless the header is there, and agrees.
    let url = start(McpServer::new(registry_of([tool])), HttpOptions::new()).await;
    let result = registry_of([McpClient::http("far", url)]).call(&ToolCall::new("far_t", "{region: 'Zürich'}")).await;
    assert_eq!(result.text(), r#"{"region":"Zürich"}"#);
}
