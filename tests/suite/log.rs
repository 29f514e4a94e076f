//! The SQLite run log.

use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};
use toolwright::log::{LogErrorKind, RunLog};
use toolwright::model::{Echo, Prompt, Settings, Usage};
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, AgentErrorKind, Attachment, Conversation, Executor, Registry, Run, Tool, ToolError, ToolOutput,
};

use crate::cli::{echo, wait_for_lines};
use crate::support::*;

/// The tools of the stored fixtures, which must not change.
pub fn stored_tools() -> Registry {
    let picture = ToolOutput::new("x".repeat(60))
        .with_attachment(Attachment::from_bytes("image/png", [0, 255]).with_name("a.png"));
    registry_of([
        multiply_tool(),
        Trace::default().tool("guarded", 0).needs_approval(),
        Tool::from_fn("nothing", async |_: Value, _| Ok(())),
        Tool::from_fn("picture", move |_: Value, _| std::future::ready(Ok(picture.clone()))),
        Tool::from_fn("fails", async |_: Value, _| Err::<(), _>(ToolError::internal("the detail"))),
    ])
}

/// One whole turn, and a second that pauses.
async fn converse(log: &RunLog) -> Conversation {
    let first = reply_of([call("multiply", "1", "{a: 2, b: 3}"), call("picture", "2", "{}"), call("fails", "3", "{}")]);
    let first = first
        .with_reasoning("Hm.")
        .with_usage(Usage::new(5, 6).with_cache(7, 8))
        .with_native("other", r#"{"signature":"s"}"#);
    let second = reply_of([
        call("multiply", "a", r#"{"a": 2, "b": 3}"#),
        call("guarded", "b", "{}"),
        call("nothing", "c", "{}"),
    ]);
    let executor = Executor::builder(stored_tools()).max_output_bytes(55).build();
    let agent = Agent::builder(ScriptedModel::new().reply(first).text("'); DROP TABLE calls; --").reply(second))
        .tools(executor);
    let agent = agent
        .settings(Settings::new().instructions("Be brief.").temperature(0.5))
        .pause_for_approval()
        .log(log.clone());
    let mut conversation =
        agent.callable_if(|tool, steps| steps.is_empty() || tool.name() == "multiply").build().unwrap().conversation();
    conversation
        .prompt(Prompt::new("One.").with_attachment(Attachment::from_url("image/png", "https://example.com/a.png")))
        .await
        .unwrap();
    conversation.prompt("Two.").await.unwrap();
    conversation
}

fn column(path: &Path, sql: &str) -> Vec<String> {
    Connection::open(path)
        .unwrap()
        .prepare(sql)
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

/// Without the latencies, which differ from run to run.
fn timeless(history: &[toolwright::model::Message]) -> Value {
    let mut history = serde_json::to_value(history).unwrap();
    let results =
        history.as_array_mut().unwrap().iter_mut().filter_map(|message| message.get_mut("results")?.as_array_mut());
    results.flatten().for_each(|result| _ = result.as_object_mut().unwrap().remove("latency"));
    history
}

#[tokio::test]
async fn a_conversation_loads_whole_and_its_tables_can_be_queried() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.sqlite");
    let log = RunLog::open(&path).unwrap();
    assert!(log.latest().unwrap().is_none());
    let (conversation, _) = (converse(&log).await, converse(&log).await);
    let loaded = log.load(conversation.run().conversation_id()).unwrap();
    assert_valid(loaded.history());
    assert_eq!(timeless(&loaded.history()[..5]), timeless(conversation.history()));
    assert_eq!(log.load("other").unwrap_err().kind(), LogErrorKind::NotFound);
    assert_eq!(column(&path, "SELECT name FROM tools").len(), 5);
    assert_eq!(
        column(&path, "SELECT DISTINCT error_kind || ': ' || error_detail FROM results WHERE error IS NOT NULL"),
        ["internal: the detail"]
    );
    assert_eq!(column(&path, "SELECT DISTINCT name FROM offered WHERE position = 3 AND is_callable"), ["multiply"]);
    assert_eq!(column(&path, "SELECT DISTINCT '' || output_tokens FROM responses WHERE position = 1"), ["6"]);
    assert_eq!(log.runs(9, &["picture".into()]).unwrap().len(), 2);
}

/// The fixture was written by version 1 of the log. It must open, whole, for good, so never write it again.
#[tokio::test]
async fn a_log_of_version_1_still_opens() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.sqlite");
    std::fs::write(&path, include_bytes!("fixtures/state/log-v1.sqlite")).unwrap();
    let log = RunLog::open(&path).unwrap();
    let loaded = log.latest().unwrap().unwrap();
    assert_eq!(
        timeless(&loaded.history()[..5]),
        timeless(Run::from_json(include_str!("fixtures/state/run-v1.json")).unwrap().history())
    );
    let agent = Agent::builder(Echo).tools(stored_tools()).log(log.clone()).build().unwrap();
    agent.restore(loaded).prompt("Three.").await.unwrap();
    assert_eq!(log.latest().unwrap().unwrap().answer(), Some("Three."));
}

#[tokio::test]
async fn a_saved_run_that_is_resumed_twice_runs_its_call_once() {
    let folder = tempfile::tempdir().unwrap();
    let log = RunLog::open(folder.path().join("log.sqlite")).unwrap();
    let mut run = converse(&log).await.save();
    run.approve("b").unwrap();
    let trace = Trace::default();
    let mut tools = stored_tools();
    tools.replace(trace.tool("guarded", 0).needs_approval()).unwrap();
    let agent = Agent::builder(Echo).tools(tools).log(log).build().unwrap();
    agent.resume(run.clone()).await.unwrap();
    let error = agent.resume(run).await.unwrap_err();
    assert_eq!((error.kind(), trace.text()), (AgentErrorKind::Io, "+b -b".into()));
    assert!(error.run().unwrap().results().skip(1).all(|result| result.error().unwrap().is_outcome_unknown()));
}

#[tokio::test]
async fn a_background_result_between_turns_and_a_call_handed_out_are_in_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.sqlite");
    let log = RunLog::open(&path).unwrap();
    let tools = registry_of([crate::background::export_tool(), Tool::declared("ask", "{}").external()]);
    let model = ScriptedModel::new()
        .reply(reply_of([call("export", "job", r#"{"seconds": 0}"#), call("ask", "ask", "{}")]))
        .text("Back.");
    let agent = Agent::builder(model).tools(tools).log(log.clone()).build().unwrap();
    let mut conversation = agent.conversation();
    conversation.prompt("Go.").await.unwrap();
    crate::mcp_client::eventually(|| !column(&path, "SELECT call_id FROM mail").is_empty()).await;
    let run = agent.restore(log.latest().unwrap().unwrap()).prompt("Well?").await.unwrap();
    let results = results_in(run.history());
    assert!(results[1].error().unwrap().is_outcome_unknown());
    assert_eq!((results.len(), results[2].call().id(), results[2].text()), (3, "job_final", r#"{"seconds": 0}"#));
}

#[tokio::test]
async fn a_damaged_foreign_or_newer_file_is_refused_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let made = |name: &str, bytes: &[u8], sql: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        (!sql.is_empty()).then(|| Connection::open(&path).unwrap().execute_batch(sql).unwrap());
        path
    };
    let sound = include_bytes!("fixtures/state/log-v1.sqlite");
    let mut scrambled = sound.to_vec();
    scrambled[8_192..20_000].fill(7);
    let cases = [
        (made("text", b"Dear diary, this is no database at all.", ""), LogErrorKind::Foreign),
        (made("one byte", b"\n", ""), LogErrorKind::Foreign),
        (made("other", b"", "CREATE TABLE notes (text)"), LogErrorKind::Foreign),
        (made("newer", sound, "PRAGMA user_version = 99"), LogErrorKind::Newer),
        (made("scrambled", &scrambled, ""), LogErrorKind::Damaged),
        (made("short", &sound[..10_000], ""), LogErrorKind::Damaged),
        (made("incomplete", sound, "DROP TABLE attachments"), LogErrorKind::Damaged),
    ];
    for (path, kind) in cases {
        let before = std::fs::read(&path).unwrap();
        assert_eq!(RunLog::open(&path).unwrap_err().kind(), kind, "{path:?}");
        assert!(std::fs::read(&path).unwrap() == before, "{path:?}");
    }
}

#[test]
fn several_processes_write_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.sqlite");
    let prompt = echo(&vec![("multiply", json!({"a": 2, "b": 3})); 10]);
    let start = |_| {
        probe(&["chat", &prompt, "--log", path.to_str().unwrap()])
            .stdout(std::process::Stdio::piped())
            .stderr(std::process::Stdio::piped())
            .spawn()
            .unwrap()
    };
    for child in (0..6).map(start).collect::<Vec<_>>() {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(column(&path, "SELECT call_id FROM results WHERE error IS NULL").len(), 60);
}

#[test]
fn after_a_kill_in_mid_call_the_conversation_goes_on_and_nothing_runs_again() {
    let folder = tempfile::tempdir().unwrap();
    let (path, marks) = (folder.path().join("log.sqlite"), folder.path().join("marks"));
    let prompt = echo(&[false, true, false].map(|hang| ("mark", json!({"path": marks, "hang": hang}))));
    let mut child =
        probe(&["chat", &prompt, "--log", path.to_str().unwrap()]).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_for_lines(&marks, 2);
    child.kill().unwrap();
    child.wait().unwrap();
    let output = probe(&["chat", "Still there?", "--continue", "--log", path.to_str().unwrap()]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "Still there?\n", "{output:?}");
    let run = RunLog::open(&path).unwrap().latest().unwrap().unwrap();
    assert_valid(run.history());
    let results = results_in(run.history());
    assert!(
        results[0].text() == "Done."
            && results[1].error().unwrap().is_outcome_unknown()
            && results[2].text().contains("did not run")
    );
    assert_eq!((run.history().len(), std::fs::read_to_string(&marks).unwrap().lines().count()), (5, 2));
}

#[tokio::test]
async fn a_conversation_moves_whole_to_another_log() {
    let folder = tempfile::tempdir().unwrap();
    let [old, new] = ["old", "new"].map(|name| RunLog::open(folder.path().join(name)).unwrap());
    let saved = converse(&old).await.save();
    converse(&old).await;
    let agent = Agent::builder(Echo).tools(stored_tools()).log(new.clone()).build().unwrap();
    for run in [saved, old.latest().unwrap().unwrap()] {
        let moved = agent.restore(run.clone()).prompt("Three.").await.unwrap();
        assert_eq!(timeless(new.load(run.conversation_id()).unwrap().history()), timeless(moved.history()));
    }
}

#[tokio::test]
async fn the_same_prompt_from_a_second_process_is_a_conflict_and_leaves_no_run() {
    let folder = tempfile::tempdir().unwrap();
    let log = RunLog::open(folder.path().join("log.sqlite")).unwrap();
    let agent = Agent::builder(Echo).log(log.clone()).build().unwrap();
    let run = agent.run("One.").await.unwrap();
    agent.restore(run.clone()).prompt("Two.").await.unwrap();
    assert_eq!(agent.restore(run).prompt("Two.").await.unwrap_err().kind(), AgentErrorKind::Io);
    assert_eq!((log.latest().unwrap().unwrap().answer(), log.runs(9, &[]).unwrap().len()), (Some("Two."), 2));
}
