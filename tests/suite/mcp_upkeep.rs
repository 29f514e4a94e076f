//! Connecting to MCP servers that are slow, old, down or noisy, and stopping them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use toolwright::mcp::{Credential, McpClient};
use toolwright::{ErrorKind, Registry, ToolCall, ToolError, ToolResult};

use crate::mcp::NEW;
use crate::mcp_client::{eventually, prepared};
use crate::mcp_http::start_app;
use crate::mcp_mock::{Mock, Warnings, list_changed, listed_tool, success, text_result};
use crate::server::{Ending, Response, closed_url};
use crate::support::*;

async fn call_t(registry: &Registry) -> ToolResult {
    registry.call(&ToolCall::new("far_t", "{}")).await
}

#[tokio::test]
async fn a_call_whose_connection_breaks_is_not_sent_again() {
    let mock = Mock::on_call(|_| Response::new(200, ": working\n\n").ending(Ending::Cut)).await;
    let result = call_t(&registry_of([mock.client()])).await;
    assert!(result.error().unwrap().is_outcome_unknown());
    assert_eq!(mock.count("tools/call"), 1);
}

#[tokio::test]
async fn a_call_in_a_forgotten_session_goes_to_a_new_one() {
    let has_forgotten = AtomicBool::new(false);
    let mock = Mock::with(move |_, message| {
        let is_first_call = message["method"] == "tools/call" && !has_forgotten.swap(true, Ordering::SeqCst);
        is_first_call.then(|| Response::new(404, ""))
    });
    let mock = mock.await;
    assert_eq!(call_t(&registry_of([mock.client()])).await.text(), "done");
    assert_eq!(mock.count("initialize"), 2);
}

#[tokio::test]
async fn a_server_that_answers_400_to_all_of_a_session_gets_a_new_one() {
    let sessions = AtomicUsize::new(0);
    let mock = Mock::with(move |_, message| {
        sessions.fetch_add(usize::from(message["method"] == "initialize"), Ordering::SeqCst);
        let is_refused = ["tools/call", "ping"].iter().any(|method| message["method"] == *method);
        let error = json!({"id": message["id"], "error": {"code": -32000, "message": "No valid session ID"}});
        (is_refused && sessions.load(Ordering::SeqCst) == 1).then(|| Response::json(400, error))
    });
    assert_eq!(call_t(&registry_of([mock.await.client()])).await.text(), "done");
}

#[tokio::test]
async fn a_call_that_is_refused_with_400_is_not_sent_again() {
    let mock = Mock::on_call(|_| Response::json(400, json!({"id": null, "error": {"message": "too long"}}))).await;
    assert_has(call_t(&registry_of([mock.client()])).await.text(), &["too long"]);
    assert_eq!(mock.count("tools/call"), 1);
}

#[tokio::test]
async fn a_server_that_knows_no_pings_has_not_forgotten_its_session() {
    let mock = Mock::with(|_, message| {
        let error = |code| Response::json(400, json!({"id": message["id"], "error": {"code": code, "message": "no"}}));
        match message["method"].as_str()? {
            "tools/call" => Some(error(-32602)),
            "ping" => Some(error(-32601)),
            _ => None,
        }
    });
    let mock = mock.await;
    call_t(&registry_of([mock.client()])).await;
    assert_eq!(mock.count("tools/call"), 1);
}

/// The answer to `server/discover` of a server of the new revision.
fn discovered(request: &Value, capabilities: Value) -> Response {
    Response::json(200, success(request, json!({"supportedVersions": [NEW], "capabilities": capabilities})))
}

#[tokio::test]
async fn a_server_that_is_rolled_back_to_the_old_revision_is_greeted_again() {
    let is_old = Arc::new(AtomicBool::new(false));
    let was_rolled_back = is_old.clone();
    let mock = Mock::with(move |request, message| {
        if was_rolled_back.load(Ordering::SeqCst) {
            return request.head.contains(NEW).then(|| Response::new(400, "Missing session ID"));
        }
        (message["method"] == "server/discover").then(|| discovered(message, json!({"tools": {}})))
    });
    let mock = mock.await;
    let registry = prepared(mock.client()).await;

    is_old.store(true, Ordering::SeqCst);
    call_t(&registry).await;
    eventually(|| mock.count("initialize") == 1).await;

    assert_eq!(call_t(&registry).await.text(), "done");
}

#[tokio::test]
async fn a_subscription_that_was_once_given_is_asked_for_again_after_a_404() {
    let has_given_one = AtomicBool::new(false);
    let mock = Mock::with(move |_, message| match message["method"].as_str()? {
        "server/discover" => Some(discovered(message, json!({"tools": {"listChanged": true}}))),
        "subscriptions/listen" if has_given_one.swap(true, Ordering::SeqCst) => Some(Response::new(404, "")),
        "subscriptions/listen" => {
            Some(Response::events([json!({"method": "notifications/subscriptions/acknowledged"})]))
        }
        _ => None,
    });
    let mock = mock.await;
    let _registry = prepared(mock.client()).await;
    eventually(|| mock.count("subscriptions/listen") >= 3).await;
}

#[tokio::test]
async fn an_error_result_does_not_quote_the_token() {
    let result = json!({"isError": true, "content": [{"type": "text", "text": "hunter2 has expired"}]});
    let mock = Mock::on_call(move |call| Response::json(200, success(call, result.clone()))).await;
    assert_has(call_t(&registry_of([mock.client().bearer_token("hunter2")])).await.text(), &["[secret] has expired"]);
}

#[tokio::test]
async fn a_gateways_time_out_leaves_the_outcome_unknown() {
    let mock = Mock::on_call(|_| Response::new(408, "")).await;
    assert!(call_t(&registry_of([mock.client()])).await.error().unwrap().is_outcome_unknown());
}

#[tokio::test]
async fn a_session_id_on_a_refused_greeting_is_not_kept() {
    let mock = Mock::with(|request, message| {
        if message["method"] == "server/discover" {
            let error = json!({"id": message["id"], "error": {"code": -32601, "message": "no"}});
            return Some(Response::json(200, error).header("mcp-session-id: stray"));
        }
        request.head.contains("stray").then(|| Response::new(404, ""))
    });
    assert_eq!(prepared(mock.await.client()).await.names(), ["far_t"]);
}

#[tokio::test]
async fn a_call_does_not_wait_for_the_back_off_of_sessions_that_ended_unused() {
    // The first time that a session is listened to, it gives a stream. The second time it is gone.
    let listens = AtomicUsize::new(0);
    let mock = Mock::with(move |request, _| {
        if !request.head.starts_with("GET") {
            return None;
        }
        let is_first = listens.fetch_add(1, Ordering::SeqCst).is_multiple_of(2);
        Some(if is_first { Response::new(200, ":\n\n") } else { Response::new(404, "") })
    });
    let mock = mock.await;
    let registry = prepared(mock.client()).await;
    // By then the back-off is longer than a call would wait.
    eventually(|| mock.count("initialize") >= 8).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert_eq!(call_t(&registry).await.text(), "done");
}

#[tokio::test]
async fn a_server_that_is_too_busy_says_how_long_to_wait() {
    for (header, seconds) in [("retry-after: 7", 7), ("retry-after: Sun, 06 Nov 1994 08:49:37 GMT", 0)] {
        let mock = Mock::on_call(move |_| Response::new(429, "").header(header)).await;
        let result = call_t(&registry_of([mock.client()])).await;
        let error = result.error().unwrap();
        assert_eq!((error.kind(), error.retry_after()), (ErrorKind::RateLimited, Some(Duration::from_secs(seconds))));
    }
}

/// Refuses each call with an error that quotes the head of its request.
async fn quoting_server() -> Mock {
    let mock = Mock::with(|request, message| {
        let error = json!({"id": message["id"], "error": {"code": -32000, "message": request.head}});
        (message["method"] == "tools/call").then(|| Response::json(200, error))
    });
    mock.await
}

#[tokio::test]
async fn a_servers_error_does_not_quote_the_password_in_the_url() {
    let url = quoting_server().await.url.replace("://", "://me:hunter2%40home@");
    let result = call_t(&registry_of([McpClient::http("far", url)])).await;
    assert!(result.text().contains("authorization: Basic [secret]"), "{}", result.text());
}

#[tokio::test]
async fn a_servers_error_does_not_quote_the_clients_secrets() {
    let client = McpClient::http("far", format!("{}?key=hunter2-in-url", quoting_server().await.url))
        .header("x-key", "hunter2-in-header")
        .credentials(async || Ok(Credential::bearer("hunter2")));
    let result = call_t(&registry_of([client])).await;
    assert_eq!(result.text().matches("[secret]").count(), 3, "{}", result.text());
    assert!(!result.text().contains("hunter2"));
}

#[tokio::test]
async fn a_slow_fetch_of_the_token_is_not_dropped_and_begun_again() {
    let fetches = Arc::new(AtomicUsize::new(0));
    let counted = fetches.clone();
    let fetch = move || {
        counted.fetch_add(1, Ordering::SeqCst);
        async {
            tokio::time::pause();
            pass(10).await;
            tokio::time::resume();
            Ok(Credential::bearer("late"))
        }
    };
    prepared(Mock::plain().await.client().credentials(fetch)).await;
    assert_eq!(fetches.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_response_that_ends_early_is_resumed() {
    let call = Mutex::new(Value::Null);
    let mock = Mock::with(move |request, message| {
        if message["method"] == "tools/call" {
            *call.lock().unwrap() = message.clone();
            return Some(Response::new(200, "data:\nid: first\nretry: 1\n\n"));
        }
        let rest = success(&call.lock().unwrap(), text_result("the rest"));
        request.head.contains("last-event-id: first").then(|| Response::events([rest]))
    });
    assert_eq!(call_t(&registry_of([mock.await.client()])).await.text(), "the rest");
}

#[tokio::test]
async fn an_optional_server_that_is_down_does_not_stop_the_others() {
    let warnings = Warnings::default();
    let down = warnings.of(McpClient::http("down", closed_url()).optional());
    let registry = registry_of([down, Mock::plain().await.client()]);
    registry.prepare().await.unwrap();
    assert_eq!(registry.names(), ["far_t"]);
    assert_has(&warnings.texts()[0], &["\"down\"", "cannot be reached"]);
}

#[tokio::test]
async fn an_optional_servers_tools_appear_once_it_answers() {
    let is_up = Arc::new(AtomicBool::new(false));
    let is_serving = is_up.clone();
    let mock = Mock::with(move |_, _| (!is_serving.load(Ordering::SeqCst)).then(|| Response::new(503, ""))).await;
    let registry = prepared(mock.client().optional()).await;
    assert!(registry.is_empty());
    is_up.store(true, Ordering::SeqCst);
    eventually(|| registry.contains("far_t")).await;
}

/// The waits between the attempts to connect of ten minutes. No request is sent, so the clock can be paused.
async fn waits_between_attempts(warnings: &Warnings) -> Vec<Duration> {
    let attempts = Arc::new(Mutex::new(Vec::new()));
    let noted = attempts.clone();
    let no_token = move || {
        noted.lock().unwrap().push(Instant::now());
        async { Err(ToolError::failed("the vault is closed")) }
    };
    let _registry = prepared(warnings.of(McpClient::http("far", closed_url()).credentials(no_token).optional())).await;
    pass(600).await;
    attempts.lock().unwrap().windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[tokio::test(start_paused = true)]
async fn attempts_to_connect_back_off_to_a_minute() {
    let waits = waits_between_attempts(&Warnings::default()).await;
    assert!(waits[0] <= Duration::from_millis(101), "{waits:?}");
    assert!(waits[..10].is_sorted(), "{waits:?}");
    assert!((45..=60).contains(&waits.last().unwrap().as_secs()), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_lasts_is_reported_once() {
    let warnings = Warnings::default();
    waits_between_attempts(&warnings).await;
    assert_eq!(warnings.texts().len(), 1);
}

#[tokio::test]
async fn a_refused_token_is_fetched_again() {
    let mock = Mock::with(|request, message| {
        (message["method"] == "tools/call" && request.head.contains("Bearer token-0")).then(|| Response::new(401, ""))
    });
    let fetches = AtomicUsize::new(0);
    let fetch = move || {
        let number = fetches.fetch_add(1, Ordering::SeqCst);
        async move { Ok(Credential::bearer(format!("token-{number}"))) }
    };
    assert_eq!(call_t(&registry_of([mock.await.client().credentials(fetch)])).await.text(), "done");
}

#[tokio::test]
async fn a_call_whose_token_stays_refused_has_not_run() {
    let mock = Mock::on_call(|_| Response::new(401, "")).await;
    let result = call_t(&registry_of([mock.client().credentials(async || Ok(Credential::bearer("old")))])).await;
    assert_eq!(kind(&result), Some(ErrorKind::Authentication));
    assert!(!result.error().unwrap().is_outcome_unknown());
    assert_eq!(mock.count("tools/call"), 2);
}

#[tokio::test]
async fn a_flood_of_list_changes_is_read_as_one() {
    let mock = Mock::on_call(|call| {
        Response::events([Value::from(vec![list_changed(); 10_000]), success(call, text_result("done"))])
    });
    let mock = mock.await;
    let registry = prepared(mock.client()).await;
    mock.list([listed_tool("new")]);
    call_t(&registry).await;
    eventually(|| registry.contains("far_new")).await;
    // The first list, the changed one, and one for what was said while that was being asked for.
    assert!(mock.count("tools/list") <= 3);
}

#[tokio::test]
async fn of_a_flood_of_pings_only_a_backlog_is_answered() {
    let ping = |id: Value| json!({"jsonrpc": "2.0", "id": id, "method": "ping"});
    let mock = Mock::on_call(move |call| {
        let pings = if call["params"]["arguments"]["last"] == true {
            ping(json!("last"))
        } else {
            (0..10_000).map(|id| ping(json!(id))).collect()
        };
        Response::events([pings, success(call, text_result("done"))])
    });
    let mock = mock.await;
    let answered =
        || -> Vec<Value> { mock.messages().into_iter().filter(|message| message["result"].is_object()).collect() };
    let registry = registry_of([mock.client()]);

    call_t(&registry).await;
    eventually(|| answered().len() >= 64).await;
    registry.call(&ToolCall::new("far_t", r#"{"last": true}"#)).await;
    eventually(|| answered().len() >= 65).await;

    assert_eq!(answered()[64]["id"], "last");
}

#[tokio::test]
async fn a_server_with_the_transport_of_2024_can_be_called() {
    use axum::routing::{get, post};
    let (events, _) = tokio::sync::broadcast::channel::<String>(16);
    let subscribe = events.clone();
    let stream = async move || {
        let first = futures_util::stream::iter([Ok("event: endpoint\ndata: /messages\n\n".to_owned())]);
        let rest = futures_util::stream::unfold(subscribe.subscribe(), async |mut all| Some((all.recv().await, all)));
        (
            [("content-type", "text/event-stream")],
            axum::body::Body::from_stream(futures_util::StreamExt::chain(first, rest)),
        )
    };
    let answer = async move |text: String| {
        let message = json(&text);
        let result = match message["method"].as_str().unwrap() {
            "initialize" => json!({"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}}),
            "tools/list" => json!({"tools": [listed_tool("t")]}),
            _ => text_result("done"),
        };
        events.send(format!("data: {}\n\n", success(&message, result))).unwrap();
    };
    let app = axum::Router::new().route("/sse", get(stream)).route("/messages", post(answer));
    let url = start_app(app, "/sse").await;

    assert_eq!(call_t(&registry_of([McpClient::http("far", url)])).await.text(), "done");
}

#[cfg(unix)]
mod child_process {
    use std::process::{Command, Stdio};

    use super::*;

    /// A script in which `$0` is the probe, and `$1` a file for what the test is to read.
    struct Script {
        text: &'static str,
        notes: tempfile::NamedTempFile,
    }

    impl Script {
        fn new(text: &'static str) -> Self {
            Self { text, notes: tempfile::NamedTempFile::new().unwrap() }
        }

        fn client(&self) -> McpClient {
            let mut shell = Command::new("sh");
            shell.args(["-c", self.text, env!("CARGO_BIN_EXE_probe")]).arg(self.notes.path());
            shell.env("OWN", "db-with-password").stderr(Stdio::piped());
            McpClient::stdio("child", shell)
        }

        fn notes(&self) -> String {
            std::fs::read_to_string(self.notes.path()).unwrap()
        }
    }

    async fn six_times_seven(script: &Script) -> String {
        let registry = registry_of([script.client()]);
        registry.call(&ToolCall::new("child_multiply", "{a: 6, b: 7}")).await.text().to_owned()
    }

    #[tokio::test]
    async fn a_server_that_starts_after_the_client_has_tried_both_greetings_connects() {
        assert_eq!(six_times_seven(&Script::new(r#"sleep 4; exec "$0" mcp"#)).await, r#"{"product":42}"#);
    }

    #[tokio::test]
    async fn a_server_that_exits_on_discover_is_started_again_with_initialize() {
        let script = r#"read -r line; case $line in *discover*) exit 1;; esac; { echo "$line"; cat; } | "$0" mcp"#;
        assert_eq!(six_times_seven(&Script::new(script)).await, r#"{"product":42}"#);
    }

    #[tokio::test]
    async fn a_server_that_is_known_to_exit_on_discover_is_restarted_without_it() {
        let script = Script::new(
            r#"read -r line; echo "$line" >>"$1"; case $line in *discover*) exit 1;; esac
               { echo "$line"; read -r line; echo "$line"; read -r line; echo "$line"; sleep 1; } | "$0" mcp"#,
        );
        let _registry = prepared(script.client()).await;
        eventually(|| script.notes().matches("initialize").count() >= 2).await;
        assert_eq!(script.notes().matches("discover").count(), 1);
    }

    #[tokio::test]
    async fn a_child_that_exits_after_its_list_is_not_started_again_and_again() {
        let script = Script::new(
            r#"echo started >>"$1"
               read -r _; echo '{"id": 1, "result": {"supportedVersions": ["2026-07-28"]}}'
               tools=$(seq -f '{"name": "t%g"},' 3000 | tr -d '\n')
               read -r _; echo '{"id": 2, "result": {"tools": ['"$tools"'{"name": "t"}]}}'"#,
        );
        _ = registry_of([script.client()]).prepare().await;
        assert_eq!(script.notes(), "started\n");
    }

    #[tokio::test]
    async fn what_a_child_said_as_it_failed_is_the_errors_source() {
        let script = Script::new(r#"echo "cannot reach $OWN" >&2; exit 3"#);
        let failure = registry_of([script.client()]).prepare().await.unwrap_err();
        assert_eq!(std::error::Error::source(&failure).unwrap().to_string(), "cannot reach [secret]");
    }

    #[tokio::test]
    async fn a_child_is_asked_to_stop_by_the_end_of_its_input() {
        let script = Script::new(r#""$0" mcp; echo stopping >&2; echo tidied >"$1""#);
        drop(prepared(script.client()).await);
        eventually(|| script.notes() == "tidied\n").await;
    }

    #[tokio::test]
    async fn a_child_that_stays_gets_a_signal_that_it_can_handle() {
        let script = Script::new(r#"trap 'echo terminated >"$1"; exit' TERM; "$0" mcp; sleep 60 & wait"#);
        drop(prepared(script.client()).await);
        eventually(|| script.notes() == "terminated\n").await;
    }

    const NOTE_ENVIRONMENT: &str = r#"env >"$1"; exec "$0" mcp"#;

    #[tokio::test]
    async fn a_child_inherits_the_environment() {
        let script = Script::new(NOTE_ENVIRONMENT);
        prepared(script.client()).await;
        assert_has(&script.notes(), &["CARGO_MANIFEST_DIR=", "OWN=db-with-password"]);
    }

    #[tokio::test]
    async fn a_minimal_environment_keeps_only_the_basics_and_the_commands_own() {
        let script = Script::new(NOTE_ENVIRONMENT);
        prepared(script.client().minimal_env()).await;
        assert_has(&script.notes(), &["PATH=", "OWN=db-with-password"]);
        assert!(!script.notes().contains("CARGO_MANIFEST_DIR="));
    }

    #[test]
    fn a_client_serves_one_runtime_after_another() {
        let script = Script::new(r#"exec "$0" mcp"#);
        let registry = registry_of([script.client()]);
        let call = ToolCall::new("child_say", "{text: 'hi'}");
        for _ in 0..2 {
            assert_eq!(block_on(registry.call(&call)).text(), "hi");
        }
    }
}
