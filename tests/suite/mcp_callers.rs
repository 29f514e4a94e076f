//! Who calls an MCP server, and what each caller sees.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Notify;
use toolwright::mcp::{HttpOptions, Identity, McpRequest, McpServer, ProtectedResource, Rejection};
use toolwright::{Executor, Registry, Scope, State, Tool, Toolset, tool};

use crate::mcp::{NEW, OLD, served};
use crate::mcp_http::{Caller, http, read_until, spawn, start, start_app};
use crate::support::*;

#[expect(dead_code, reason = "its `main` is not run here")]
#[path = "../../examples/two_users.rs"]
mod two_users;

/// Ada, who is an admin, and Bob, at the example's server.
pub async fn ada_and_bob(version: &'static str) -> (Caller, Caller) {
    let url = spawn(two_users::listen().await.unwrap());
    (Caller::connect(&url, version, "adas-token").await, Caller::connect(&url, version, "bobs-token").await)
}

#[tokio::test]
async fn each_user_reads_only_their_own_data() {
    for version in [OLD, NEW] {
        let (ada, bob) = ada_and_bob(version).await;
        ada.call("notes_add", json!({"text": "tea"})).await;
        bob.call("notes_add", json!({"text": "coffee"})).await;
        assert_eq!(ada.text_of("notes_list", json!({})).await, r#"["tea"]"#, "{version}");
        assert_eq!(bob.text_of("notes_list", json!({})).await, r#"["coffee"]"#, "{version}");
    }
}

#[tokio::test]
async fn each_user_has_their_own_list() {
    for version in [OLD, NEW] {
        let (ada, bob) = ada_and_bob(version).await;
        assert_eq!(ada.names().await, ["notes_add", "notes_list", "notes_count_all"], "{version}");
        assert_eq!(bob.names().await, ["notes_add", "notes_list"], "{version}");
    }
}

#[tokio::test]
async fn a_hidden_tool_cannot_be_called() {
    for version in [OLD, NEW] {
        let (ada, bob) = ada_and_bob(version).await;
        assert_eq!(ada.text_of("notes_count_all", json!({})).await, "0", "{version}");
        assert_eq!(bob.call("notes_count_all", json!({})).await["error"]["code"], -32602, "{version}");
    }
}

#[tokio::test]
async fn a_hidden_tool_is_not_suggested_for_a_near_name() {
    let (ada, bob) = ada_and_bob(NEW).await;
    assert_has(&ada.call("notes_count_al", json!({})).await.to_string(), &["notes_count_all"]);
    let response = bob.call("notes_count_al", json!({})).await.to_string();
    assert!(!response.contains("notes_count_all"), "{response}");
}

#[tokio::test]
async fn a_rule_that_panics_hides_the_tool() {
    let url = start(served(&Trace::default()).visible_if(|_, _| panic!("no rule")), HttpOptions::new()).await;
    assert_eq!(Caller::new(&url, NEW, "").names().await, NOTHING);
}

#[tokio::test]
async fn a_narrowed_scope_hides_the_other_tools() {
    let only_multiply = async |_| Ok(Identity::new("ada", Scope::new().narrowed(|name| name == "multiply")));
    let url = start(served(&Trace::default()), HttpOptions::new().authenticate(only_multiply)).await;
    assert_eq!(Caller::new(&url, NEW, "").names().await, ["multiply"]);
}

#[derive(Clone)]
struct Tenant(&'static str);

#[tool]
fn describe(request: State<McpRequest>) -> Value {
    json!({
        "header": request.headers()["authorization"].to_str().unwrap(),
        "extension": request.extensions().get::<Tenant>().unwrap().0,
        "meta": request.meta()["progressToken"],
        "client": request.client_name(),
    })
}

#[tokio::test]
async fn a_tool_gets_the_request_behind_the_apps_own_middleware() {
    let endpoint = McpServer::new(registry_of([describe_tool()])).into_router(HttpOptions::new());
    let app = axum::Router::new().nest_service("/mcp", endpoint).layer(axum::Extension(Tenant("acme")));
    let url = start_app(app, "/mcp").await;
    for version in [OLD, NEW] {
        let seen = Caller::connect(&url, version, "t").await.text_of("describe", json!({})).await;
        let expected = json!({"header": "Bearer t", "extension": "acme", "meta": "p", "client": "test"});
        assert_eq!(json(&seen), expected, "{version}");
    }
}

/// Takes any token as its owner's name, and puts that in the scope.
pub async fn by_token(request: McpRequest) -> Result<Identity, Rejection> {
    match request.bearer_token() {
        None | Some("expired") => Err(Rejection::Unauthorized),
        Some("reader") => Err(Rejection::InsufficientScope(vec!["write".into()])),
        Some("unchecked") => Err(Rejection::Unavailable),
        Some("panic") => panic!("the authenticator is broken"),
        Some(token) => {
            let name = token.trim_end_matches("-renewed");
            Ok(Identity::new(name, Scope::new().with_state(name.to_owned())))
        }
    }
}

fn is_ada(scope: &Scope) -> bool {
    scope.state::<String>().is_some_and(|name| name == "ada")
}

#[tokio::test]
async fn a_gate_gets_the_authenticators_state() {
    let executor = Executor::builder(registry_of([multiply_tool()]))
        .policy_fn(|_, scope| if is_ada(scope) { Ok(()) } else { Err("it is Ada's".into()) });
    let url = start(McpServer::new(executor.build()), HttpOptions::new().authenticate(by_token)).await;
    let arguments = json!({"a": 6, "b": 7});
    assert_eq!(Caller::new(&url, NEW, "ada").text_of("multiply", arguments.clone()).await, "42");
    assert_has(&Caller::new(&url, NEW, "bob").text_of("multiply", arguments).await, &["it is Ada's"]);
}

const METADATA: &str = r#"resource_metadata="https://tools.example/mcp/.well-known/oauth-protected-resource""#;

async fn protected_server() -> String {
    let resource = ProtectedResource::new("https://tools.example/mcp", "https://login.example").with_scopes(["read"]);
    start(served(&Trace::default()), HttpOptions::new().authenticate(by_token).protected_resource(resource)).await
}

/// The status and the challenge.
async fn refusal_of(token: &'static str) -> String {
    let response = Caller::new(&protected_server().await, NEW, token).post("tools/list", json!({})).await;
    format!("{} {}", response.status().as_u16(), response.headers()["www-authenticate"].to_str().unwrap())
}

#[tokio::test]
async fn a_request_without_a_token_is_told_where_to_get_one() {
    assert_eq!(refusal_of("").await, format!(r#"401 Bearer scope="read", {METADATA}"#));
}

#[tokio::test]
async fn a_refused_token_is_called_invalid() {
    assert_eq!(refusal_of("expired").await, format!(r#"401 Bearer error="invalid_token", scope="read", {METADATA}"#));
}

#[tokio::test]
async fn a_token_that_lacks_a_scope_is_told_which() {
    let expected = format!(r#"403 Bearer error="insufficient_scope", scope="write", {METADATA}"#);
    assert_eq!(refusal_of("reader").await, expected);
}

#[tokio::test]
async fn a_token_that_cannot_be_checked_is_not_called_invalid() {
    let url = protected_server().await;
    for token in ["unchecked", "panic"] {
        assert_eq!(Caller::new(&url, NEW, token).status().await, 503, "{token}");
    }
}

#[tokio::test]
async fn an_authenticator_that_never_answers_is_given_up() {
    let hang = async |_| {
        tokio::time::pause();
        std::future::pending().await
    };
    let url = start(served(&Trace::default()), HttpOptions::new().authenticate(hang)).await;
    assert_eq!(Caller::new(&url, NEW, "ada").status().await, 503);
}

#[tokio::test]
async fn the_resources_metadata_needs_no_token() {
    let url = protected_server().await;
    let host = url.trim_end_matches("/mcp");
    let path = "/.well-known/oauth-protected-resource";
    let expected = json!({
        "resource": "https://tools.example/mcp",
        "authorization_servers": ["https://login.example"],
        "scopes_supported": ["read"],
    });
    for place in [format!("{url}{path}"), format!("{host}{path}"), format!("{host}{path}/mcp")] {
        let text = http().get(&place).send().await.unwrap().text().await.unwrap();
        assert_eq!(json(&text), expected, "{place}");
    }
}

const LIST_CHANGED: &str = "notifications/tools/list_changed";

#[tokio::test]
async fn a_new_tool_is_announced() {
    for version in [OLD, NEW] {
        let toolset = Toolset::builder("late").build();
        let url = start(McpServer::new(registry_of([toolset.clone()])), HttpOptions::new()).await;
        let mut stream = Caller::connect(&url, version, "").await.listen().await;
        toolset.add(multiply_tool()).unwrap();
        read_until(&mut stream, LIST_CHANGED).await;
    }
}

#[tokio::test]
async fn a_change_can_be_announced_by_hand() {
    for version in [OLD, NEW] {
        let server = served(&Trace::default());
        let url = start(server.clone(), HttpOptions::new()).await;
        let mut stream = Caller::connect(&url, version, "").await.listen().await;
        server.announce_change();
        read_until(&mut stream, LIST_CHANGED).await;
    }
}

#[tokio::test]
async fn a_new_tool_is_not_announced_to_a_caller_who_cannot_see_it() {
    for version in [OLD, NEW] {
        let toolset = Toolset::builder("late").build();
        let server = McpServer::new(registry_of([toolset.clone()])).visible_if(|_, scope| is_ada(scope));
        let url = start(server, HttpOptions::new().authenticate(by_token)).await;
        let mut bobs = Caller::connect(&url, version, "bob").await.listen().await;
        let mut adas = Caller::connect(&url, version, "ada").await.listen().await;
        toolset.add(multiply_tool()).unwrap();
        read_until(&mut adas, LIST_CHANGED).await;
        let heard = tokio::time::timeout(Duration::from_millis(100), read_until(&mut bobs, LIST_CHANGED)).await;
        assert!(heard.is_err(), "{version}");
    }
}

#[tool(on_duplicate = reject, concurrent)]
async fn export(#[arg(default)] waits: bool, started: State<Arc<Notify>>) -> &'static str {
    if waits {
        started.notify_one();
        pass(3_600).await;
    }
    "exported"
}

#[tokio::test]
async fn only_a_users_own_calls_are_duplicates() {
    let started = Arc::new(Notify::new());
    let registry = Registry::builder().with(export_tool()).state(started.clone()).build().unwrap();
    let url = start(McpServer::new(registry), HttpOptions::new().authenticate(by_token)).await;
    let ada = Caller::new(&url, NEW, "ada");
    let waiting = ada.clone();
    tokio::spawn(async move { waiting.call("export", json!({"waits": true})).await });
    started.notified().await;

    assert_eq!(Caller::new(&url, NEW, "bob").text_of("export", json!({})).await, "exported");
    assert_has(&ada.text_of("export", json!({})).await, &["already running"]);
}

#[tokio::test]
async fn a_hidden_toolsets_failure_is_not_the_callers() {
    let failing = async || Err::<Vec<Tool>, _>("no database".into());
    let payroll = Toolset::builder("payroll").with(Trace::default().tool("pay", 0)).prepare(failing).build();
    let registry = Registry::builder().with(multiply_tool()).with(payroll).build().unwrap();
    let server = McpServer::new(registry).visible_if(|tool, scope| tool.name() == "multiply" || is_ada(scope));
    let url = start(server, HttpOptions::new().authenticate(by_token)).await;
    assert_eq!(Caller::new(&url, NEW, "bob").names().await, ["multiply"]);
    assert_has(&Caller::new(&url, NEW, "ada").ask("tools/list", json!({})).await.to_string(), &["no database"]);
}

#[tokio::test]
async fn the_check_of_headers_does_not_reveal_a_hidden_tool() {
    let schema = json!({"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    let server = McpServer::new(registry_of([Trace::default().tool("t", 0).with_raw_schema(schema)]));
    let url = start(server.visible_if(|_, scope| is_ada(scope)), HttpOptions::new().authenticate(by_token)).await;
    let error_for = async |token| Caller::new(&url, NEW, token).call("t", json!({"region": "west"})).await.to_string();
    assert_has(&error_for("ada").await, &["Mcp-Param-Region"]);
    assert_has(&error_for("bob").await, &["does not exist"]);
}

#[tokio::test]
async fn a_session_hears_of_what_its_latest_token_can_see() {
    let toolset = Toolset::builder("late").build();
    let is_renewed = |scope: &Scope| scope.state::<McpRequest>().unwrap().bearer_token() == Some("ada-renewed");
    let server = McpServer::new(registry_of([toolset.clone()])).visible_if(move |_, scope| is_renewed(scope));
    let mut ada = Caller::connect(&start(server, HttpOptions::new().authenticate(by_token)).await, OLD, "ada").await;
    ada.token = "ada-renewed";
    let mut stream = ada.listen().await;
    ada.names().await;
    toolset.add(multiply_tool()).unwrap();
    read_until(&mut stream, LIST_CHANGED).await;
}
