//! Using an MCP server's tools.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use toolwright::mcp::{HttpOptions, McpClient};
use toolwright::{CallEvent, ErrorKind, Executor, Registry, ToolCall};

use crate::mcp::{NEW, OLD, served};
use crate::server::{Received, Response, Server};
use crate::support::*;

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
    // Behind a shell, as servers are behind `npx`.
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "\"$0\" mcp; sleep 60", env!("CARGO_BIN_EXE_probe")]);
    let toolset = McpClient::stdio("child", shell).call_timeout(Duration::from_secs(2)).build();
    let registries: [Registry; 2] = [registry_of([toolset.clone()]), registry_of([toolset])];
    let mark = |hang: bool| ToolCall::from_value("child_mark", &json!({"path": marks, "hang": hang}));
    assert_eq!(registries[0].call(&mark(false)).await.text(), "Done.");
    assert_eq!(kind(&registries[1].call(&mark(true)).await), Some(ErrorKind::Timeout));
    let text = std::fs::read_to_string(&marks).unwrap();
    let processes: Vec<_> = text.lines().collect();
    assert_eq!(processes[0], processes[1]);
    let stat = |process: &str| std::fs::read_to_string(format!("/proc/{process}/stat"));
    let group =
        |process: &str| stat(process).unwrap().rsplit(") ").next().unwrap().split(' ').nth(2).unwrap().to_owned();
    let shell = group(processes[0]);
    assert_ne!(shell, group("self"));
    drop(registries);
    eventually(|| [processes[0], &shell].iter().all(|process| !stat(process).is_ok_and(|stat| !stat.contains(") Z "))))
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

#[tokio::test]
async fn a_subscription_that_ends_is_opened_again() {
    let subscriptions = AtomicUsize::new(0);
    let server = move |received: Received| {
        let Ok(message) = serde_json::from_str::<Value>(&received.text) else { return Response::new(405, "") };
        let mut result = match message["method"].as_str().unwrap() {
            "server/discover" => json!({"supportedVersions": [NEW], "capabilities": {"tools": {"listChanged": true}}}),
            "tools/list" => {
                let name = if subscriptions.load(Ordering::SeqCst) < 2 { "old" } else { "new" };
                json!({"tools": [{"name": name, "inputSchema": {"type": "object"}}]})
            }
            "subscriptions/listen" => {
                subscriptions.fetch_add(1, Ordering::SeqCst);
                let meta = json!({"io.modelcontextprotocol/subscriptionId": message["id"]});
                let params = json!({"_meta": meta, "notifications": {"toolsListChanged": true}});
                let heard =
                    json!({"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params});
                return Response::new(200, format!("data: {heard}\n\n"));
            }
            _ => return Response::new(202, ""),
        };
        for (key, value) in [("resultType", json!("complete")), ("ttlMs", json!(0)), ("cacheScope", json!("private"))] {
            result[key] = value;
        }
        Response::new(200, json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string())
    };
    let registry = registry_of([McpClient::http("far", Server::answering(server).await)]);
    registry.prepare().await.unwrap();
    eventually(|| registry.contains("far_new")).await;
}
