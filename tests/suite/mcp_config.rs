//! Reading `mcpServers` files.

use serde_json::{Value, json};
use toolwright::Registry;
use toolwright::mcp::McpConfig;

use crate::mcp_mock::{Mock, Warnings, listed_tool};
use crate::server::Response;
use crate::support::*;

fn names_in(text: &str) -> Vec<String> {
    McpConfig::from_json(text).unwrap().clients().unwrap().iter().map(|client| client.name().to_owned()).collect()
}

fn config_of(entry: Value) -> McpConfig {
    McpConfig::from_json(&json!({"mcpServers": {"s": entry}}).to_string()).unwrap()
}

async fn connected(config: McpConfig) -> Registry {
    let registry = registry_of(config.clients().unwrap());
    registry.prepare().await.unwrap();
    registry
}

#[test]
fn each_clients_form_is_read() {
    let forms = [
        r#"{"mcpServers": {"s": {"command": "npx", "args": ["-y", "server"], "env": {"A": "1"}}}, "globalShortcut": ""}"#,
        r#"{"mcpServers": {"s": {"type": "http", "url": "http://127.0.0.1/mcp", "autoApprove": []}}}"#,
        r#"{"inputs": [], "servers": {"s": {"type": "stdio", "command": "uvx", "cwd": "${workspaceFolder}"}}}"#,
        r#"{"editor.tabSize": 2, "mcp": {"servers": {"s": {"type": "sse", "url": "http://127.0.0.1/sse"}}}}"#,
        r#"{"mcpServers": {"s": {"serverUrl": "http://127.0.0.1/mcp"}}}"#,
    ];
    for form in forms {
        assert_eq!(names_in(form), ["s"], "{form}");
    }
}

#[test]
fn comments_trailing_commas_and_a_byte_order_mark_are_read() {
    let text =
        "\u{feff}{\r\n// Ours.\r\n\"mcpServers\": {\"s\": {\"url\": \"http://127.0.0.1//x\", /* none */},},\r\n}";
    assert_eq!(names_in(text), ["s"]);
}

#[test]
fn a_disabled_entry_is_skipped_without_its_variables() {
    let text = r#"{"mcpServers": {"a": {"command": "${UNSET}", "disabled": true}, "b": {"enabled": false}}}"#;
    assert_eq!(names_in(text), NOTHING);
}

#[test]
fn a_mistake_names_the_server_and_the_key() {
    let mistakes = [
        (json!({}), "command"),
        (json!({"command": ["npx"]}), "command"),
        (json!({"command": "a", "args": "hunter2"}), "args"),
        (json!({"command": "a", "args": ["b", {}]}), "args[1]"),
        (json!({"command": "a", "arg": []}), "arg"),
        (json!({"command": "a", "env": {"KEY": "hunter2${UNSET}"}}), "env.KEY"),
        (json!({"command": "a", "env": {"KEY": "${input:key}"}}), "env.KEY"),
        (json!({"command": "a", "envFile": "no-such-file"}), "envFile"),
        (json!({"command": "a", "cwd": "no-such-folder"}), "cwd"),
        (json!({"command": "a", "disabled": "yes"}), "disabled"),
        (json!({"command": "a", "url": "http://127.0.0.1"}), "url"),
        (json!({"url": "hunter2"}), "url"),
        (json!({"url": "http://127.0.0.1", "headers": {"Key": "hunter2\n"}}), "headers.Key"),
        (json!({"type": "websocket"}), "type"),
    ];
    for (entry, key) in mistakes {
        let message = config_of(entry).clients().unwrap_err().to_string();
        assert!(message.starts_with(&format!("MCP server \"s\", key \"{key}\": ")), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_syntax_error_names_its_line() {
    assert_has(&McpConfig::from_json("{\n\"mcpServers\": {]}").unwrap_err().to_string(), &["line 2"]);
}

#[test]
fn a_file_without_servers_is_refused() {
    assert_has(&McpConfig::from_json(r#"{"mcpservers": {}}"#).unwrap_err().to_string(), &["no `mcpServers`"]);
}

#[tokio::test]
async fn a_mistake_in_an_optional_entry_is_a_warning() {
    let warnings = Warnings::default();
    let client = config_of(json!({"command": "${UNSET}", "optional": true})).clients().unwrap().remove(0);
    registry_of([warnings.of(client)]).prepare().await.unwrap();
    assert_has(&warnings.texts()[0], &["\"command\"", "UNSET"]);
}

#[tokio::test]
async fn an_entrys_headers_are_sent() {
    let mock = Mock::with(|request, _| (!request.head.contains("x-key: k1")).then(|| Response::new(401, ""))).await;
    let config = config_of(json!({"url": mock.url, "headers": {"X-Key": "${input:key}"}})).variable("input:key", "k1");
    assert_eq!(connected(config).await.names(), ["s_t"]);
}

#[tokio::test]
async fn disabled_tools_are_left_out() {
    let mock = Mock::plain().await;
    mock.list([listed_tool("read"), listed_tool("delete")]);
    assert_eq!(connected(config_of(json!({"url": mock.url, "disabledTools": ["delete"]}))).await.names(), ["s_read"]);
}

#[tokio::test]
async fn any_servers_name_becomes_a_prefix() {
    let url = Mock::plain().await.url;
    let text = json!({"servers": {"1password": {"url": url}, "My Notes": {"url": url}}}).to_string();
    assert_eq!(connected(McpConfig::from_json(&text).unwrap()).await.names(), ["My_Notes_t", "_1password_t"]);
}

/// The environment of a child whose entry, in a project's `.vscode` folder, has this `env`.
#[cfg(unix)]
async fn environment_with(env: Value) -> String {
    let project = tempfile::tempdir().unwrap();
    let file = project.path().join(".vscode/mcp.json");
    let args = ["-c", r#"env >"$1"; exec "$0" mcp"#, env!("CARGO_BIN_EXE_probe"), "seen"];
    let entry = json!({"command": "sh", "args": args, "env": env, "envFile": ".env"});
    std::fs::create_dir(file.parent().unwrap()).unwrap();
    std::fs::write(&file, json!({"servers": {"s": entry}}).to_string()).unwrap();
    std::fs::write(
        project.path().join(".env"),
        "FROM_FILE=yes\r\n# Ours.\nA1=pa$word it's # why\nexport A2=\"x # y\" # \"z\"\nA3= # none\nA4='two\nlines'\n",
    )
    .unwrap();
    connected(McpConfig::read(file).unwrap()).await;
    std::fs::read_to_string(project.path().join("seen")).unwrap()
}

#[cfg(unix)]
#[tokio::test]
async fn a_child_gets_its_own_variables_and_few_of_ours() {
    let seen = environment_with(json!({"PORT": 80})).await;
    assert_has(&seen, &["PORT=80\n", "FROM_FILE=yes\n", "PATH="]);
    assert!(!seen.contains("CARGO_MANIFEST_DIR="));
}

#[cfg(unix)]
#[tokio::test]
async fn variables_are_expanded() {
    let env = json!({"A": "${CARGO_PKG_NAME}!", "B": "${env:CARGO_PKG_NAME}", "C": "${UNSET:-plan b}", "D": "$HOME"});
    let expected = ["A=toolwright-tests!\n", "B=toolwright-tests\n", "C=plan b\n", "D=$HOME\n"];
    assert_has(&environment_with(env).await, &expected);
}

#[cfg(unix)]
#[tokio::test]
async fn an_env_files_values_are_taken_as_they_stand() {
    assert_has(&environment_with(json!({})).await, &["A1=pa$word it's\n", "A2=x # y\n", "A3=\n", "A4=two\nlines\n"]);
}

#[cfg(unix)]
#[tokio::test]
async fn the_workspace_is_the_folder_above_an_editors() {
    let seen = environment_with(json!({"FILE": "${workspaceFolder}/.env"})).await;
    assert_has(&seen, &["/.env\n"]);
    assert!(!seen.contains(".vscode"), "{seen}");
}

#[test]
fn claude_codes_servers_for_this_project_are_read() {
    let servers = |name: &str| json!({"mcpServers": {name: {"command": "a"}}});
    let here = std::env::current_dir().unwrap();
    let text = json!({"projects": {here.to_str().unwrap(): servers("ours"), "/elsewhere": servers("theirs")}});
    assert_eq!(names_in(&text.to_string()), ["ours"]);
}

#[test]
fn a_comment_in_plain_json_is_no_mistake() {
    assert_eq!(names_in(r#"{"mcpServers": {"_comment": "Ours.", "s": {"command": "a", "_env": {}}}}"#), ["s"]);
}

#[test]
fn no_mistake_in_an_entry_stops_a_file_that_is_optional() {
    assert_eq!(config_of(json!({"disabled": "true"})).optional().clients().unwrap().len(), 1);
}

#[tokio::test]
async fn arguments_in_the_place_of_the_command_are_not_quoted() {
    let clients = config_of(json!({"command": "no-such-program --token hunter2"})).clients().unwrap();
    assert_has(&registry_of(clients).prepare().await.unwrap_err().to_string(), &["\"no-such-program …\""]);
}
