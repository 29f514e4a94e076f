//! The command line with the tools of MCP servers.

use serde_json::{Value, json};

use crate::cli::{Outcome, echo, outcome};
use crate::support::*;

/// A folder whose `mcp.json` has these servers.
fn folder_with(servers: Value) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mcp.json"), json!({"mcpServers": servers}).to_string()).unwrap();
    folder
}

fn with_servers(folder: &tempfile::TempDir, arguments: &[&str]) -> Outcome {
    let mut command = probe(arguments);
    command.args(["--mcp", "mcp.json"]).current_dir(folder);
    outcome(command, "")
}

fn child(arguments: &[&str]) -> Value {
    json!({"command": env!("CARGO_BIN_EXE_probe"), "args": arguments})
}

#[test]
fn a_servers_tool_can_be_chosen_for_a_chat() {
    let prompt = echo(&[("far_say", json!({"text": "hi"}))]);
    let chat = with_servers(&folder_with(json!({"far": child(&["mcp"])})), &["chat", &prompt, "-T", "far_say"]);
    assert_eq!(chat.stdout, "hi\n", "{chat:?}");
}

#[test]
fn a_server_that_cannot_be_started_is_a_warning() {
    let folder = folder_with(json!({"far": child(&["mcp"]), "gone": {"command": "/no/such/program"}}));
    let listed = with_servers(&folder, &["list"]);
    assert_has(&listed.stdout, &["far_say("]);
    assert_has(&listed.stderr, &["warning: \"gone\"", "could not be started"]);
    assert_eq!(listed.code, 0);
}

#[test]
fn lock_writes_nothing_while_a_server_is_down() {
    let folder = folder_with(json!({"gone": {"command": "/no/such/program"}}));
    assert_eq!(with_servers(&folder, &["lock"]).code, 1);
    assert!(!folder.path().join("tools.lock.json").exists());
}

#[test]
fn a_mistake_in_the_file_of_servers_is_a_usage_error() {
    let listed = with_servers(&folder_with(json!({"far": {"comand": "x"}})), &["list"]);
    assert_has(&listed.stderr, &["mcp.json", "\"far\"", "\"comand\""]);
    assert_eq!(listed.code, 2);
}

#[test]
fn pin_withholds_what_is_not_in_the_lock() {
    let folder = folder_with(json!({"far": child(&["mcp", "-T", "say", "-T", "die"])}));
    with_servers(&folder, &["lock", "-T", "far_say"]);
    let listed = with_servers(&folder, &["list", "--pin", "tools.lock.json"]);
    assert_has(&listed.stdout, &["far_say("]);
    assert!(!listed.stdout.contains("far_die"));
    assert_has(&listed.stderr, &["\"die\" is withheld"]);
}

#[test]
fn the_workspace_of_a_file_in_the_home_folder_is_the_current_folder() {
    let (home, project) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let file = home.path().join(".cursor/mcp.json");
    std::fs::create_dir(file.parent().unwrap()).unwrap();
    let entry = child(&["lock", "--file", "${workspaceFolder}/written"]);
    std::fs::write(&file, json!({"mcpServers": {"far": entry}}).to_string()).unwrap();
    let mut command = probe(&["list", "--mcp", file.to_str().unwrap()]);
    command.env("HOME", home.path()).current_dir(&project);
    outcome(command, "");
    assert!(project.path().join("written").exists());
}
