//! The SQLite run log.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;
use toolwright::log::{LogErrorKind, RunLog};
use toolwright::model::{Echo, Message, Prompt, Settings, Usage};
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, AgentErrorKind, Attachment, Conversation, Executor, Registry, Run, Tool, ToolError, ToolOutput,
};

use crate::cli::{echo, wait_for_lines};
use crate::support::*;

/// Written by version 1 of the log. It must open, whole, for good, so never write it again.
const LOG_V1: &[u8] = include_bytes!("fixtures/state/log-v1.sqlite");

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

/// The place for a log, in a temporary folder that lasts as long as this does.
struct LogFile {
    folder: TempDir,
    path: PathBuf,
}

impl LogFile {
    /// No file is there yet.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log.sqlite");
        Self { folder, path }
    }

    fn holding(bytes: &[u8]) -> Self {
        let file = Self::new();
        std::fs::write(&file.path, bytes).unwrap();
        file
    }

    fn open(&self) -> RunLog {
        RunLog::open(&self.path).unwrap()
    }

    fn as_argument(&self) -> &str {
        self.path.to_str().unwrap()
    }

    fn execute(&self, sql: &str) {
        Connection::open(&self.path).unwrap().execute_batch(sql).unwrap();
    }

    /// The first column of the query's rows.
    fn column(&self, sql: &str) -> Vec<String> {
        let connection = Connection::open(&self.path).unwrap();
        let mut query = connection.prepare(sql).unwrap();
        let rows = query.query_map([], |row| row.get(0)).unwrap();
        rows.map(Result::unwrap).collect()
    }
}

/// One whole turn, and a second that pauses on the call "b". Its history has five messages.
async fn converse(log: &RunLog) -> Conversation {
    let first = reply_of([call("multiply", "1", "{a: 2, b: 3}"), call("picture", "2", "{}"), call("fails", "3", "{}")])
        .with_reasoning("Hm.")
        .with_usage(Usage::new(5, 6).with_cache(7, 8))
        .with_native("other", r#"{"signature":"s"}"#);
    let second =
        reply_of([call("multiply", "a", TWO_AND_THREE), call("guarded", "b", "{}"), call("nothing", "c", "{}")]);
    let model = ScriptedModel::new().reply(first).text("'); DROP TABLE calls; --").reply(second);
    let agent = Agent::builder(model)
        .tools(Executor::builder(stored_tools()).max_output_bytes(55).build())
        .settings(Settings::new().instructions("Be brief.").temperature(0.5))
        .pause_for_approval()
        .log(log.clone())
        .callable_if(|tool, steps| steps.is_empty() || tool.name() == "multiply")
        .build()
        .unwrap();

    let mut conversation = agent.conversation();
    let picture = Attachment::from_url("image/png", "https://example.com/a.png");
    conversation.prompt(Prompt::new("One.").with_attachment(picture)).await.unwrap();
    conversation.prompt("Two.").await.unwrap();
    conversation
}

fn echoing_into(log: &RunLog) -> Agent {
    Agent::builder(Echo).tools(stored_tools()).log(log.clone()).build().unwrap()
}

fn latest(log: &RunLog) -> Run {
    log.latest().unwrap().expect("the log is empty")
}

/// Without the latencies, which differ from run to run.
fn timeless(history: &[Message]) -> Value {
    let mut history = serde_json::to_value(history).unwrap();
    for message in history.as_array_mut().unwrap() {
        if let Some(Value::Array(results)) = message.get_mut("results") {
            for result in results {
                result.as_object_mut().unwrap().remove("latency");
            }
        }
    }
    history
}

// Loading and querying

async fn with_two_conversations() -> LogFile {
    let file = LogFile::new();
    let log = file.open();
    converse(&log).await;
    converse(&log).await;
    file
}

#[test]
fn a_new_log_has_no_latest_run() {
    let file = LogFile::new();
    assert!(file.open().latest().unwrap().is_none());
}

#[tokio::test]
async fn a_conversation_loads_whole_by_its_id() {
    let file = LogFile::new();
    let log = file.open();
    let conversation = converse(&log).await;
    let _another = converse(&log).await;

    let loaded = log.load(conversation.run().conversation_id()).unwrap();
    assert_valid(loaded.history());
    assert_eq!(timeless(&loaded.history()[..5]), timeless(conversation.history()));
}

#[tokio::test]
async fn an_unknown_conversation_is_not_found() {
    let file = with_two_conversations().await;
    let error = file.open().load("other").unwrap_err();
    assert_eq!(error.kind(), LogErrorKind::NotFound);
}

#[tokio::test]
async fn runs_can_be_found_by_a_tool_that_they_called() {
    let file = with_two_conversations().await;
    let runs = file.open().runs(9, &["picture".into()]).unwrap();
    assert_eq!(runs.len(), 2);
}

#[tokio::test]
async fn the_tools_table_holds_each_tool_once() {
    let file = with_two_conversations().await;
    assert_eq!(file.column("SELECT name FROM tools").len(), 5);
}

#[tokio::test]
async fn the_results_table_holds_the_kind_and_detail_of_an_error() {
    let file = with_two_conversations().await;
    let errors = file.column("SELECT DISTINCT error_kind || ': ' || error_detail FROM results WHERE error IS NOT NULL");
    assert_eq!(errors, ["internal: the detail"]);
}

#[tokio::test]
async fn the_offered_table_says_which_tools_were_callable() {
    let file = with_two_conversations().await;
    let callable = file.column("SELECT DISTINCT name FROM offered WHERE position = 3 AND is_callable");
    assert_eq!(callable, ["multiply"]);
}

#[tokio::test]
async fn the_responses_table_holds_the_usage() {
    let file = with_two_conversations().await;
    let output_tokens = file.column("SELECT DISTINCT '' || output_tokens FROM responses WHERE position = 1");
    assert_eq!(output_tokens, ["6"]);
}

#[test]
fn a_log_of_version_1_still_loads_whole() {
    let file = LogFile::holding(LOG_V1);
    let loaded = latest(&file.open());
    let expected = Run::from_json(include_str!("fixtures/state/run-v1.json")).unwrap();
    assert_eq!(timeless(&loaded.history()[..5]), timeless(expected.history()));
}

#[tokio::test]
async fn a_log_of_version_1_still_takes_new_turns() {
    let file = LogFile::holding(LOG_V1);
    let log = file.open();
    echoing_into(&log).restore(latest(&log)).prompt("Three.").await.unwrap();
    assert_eq!(latest(&log).answer(), Some("Three."));
}

#[tokio::test]
async fn a_conversation_moves_whole_to_another_log() {
    let old_file = LogFile::new();
    let old = old_file.open();
    let saved = converse(&old).await.save();
    converse(&old).await;
    let loaded = latest(&old);

    let new_file = LogFile::new();
    let new = new_file.open();
    let agent = echoing_into(&new);
    for run in [saved, loaded] {
        let moved = agent.restore(run.clone()).prompt("Three.").await.unwrap();
        let in_the_new_log = new.load(run.conversation_id()).unwrap();
        assert_eq!(timeless(in_the_new_log.history()), timeless(moved.history()));
    }
}

// Calls that outlast their turn

/// Logs a turn that starts the background call "job" and pauses on an external call. Once the job has ended, goes on
/// from the log alone.
async fn continued_from_the_log() -> Run {
    let file = LogFile::new();
    let log = file.open();
    let tools = registry_of([crate::background::export_tool(), Tool::declared("ask", "{}").external()]);
    let reply = reply_of([call("export", "job", r#"{"seconds": 0}"#), call("ask", "ask", "{}")]);
    let model = ScriptedModel::new().reply(reply).text("Back.");
    let agent = Agent::builder(model).tools(tools).log(log.clone()).build().unwrap();

    let mut conversation = agent.conversation();
    conversation.prompt("Go.").await.unwrap();
    crate::mcp_client::eventually(|| !file.column("SELECT call_id FROM mail").is_empty()).await;
    agent.restore(latest(&log)).prompt("Well?").await.unwrap()
}

#[tokio::test]
async fn a_call_that_was_handed_out_comes_back_from_the_log_with_an_unknown_outcome() {
    let run = continued_from_the_log().await;
    assert_outcome_unknown(results_in(run.history())[1]);
}

#[tokio::test]
async fn a_background_result_between_turns_is_in_the_log() {
    let run = continued_from_the_log().await;
    let results = results_in(run.history());
    assert_eq!(results.len(), 3);
    assert_eq!(results[2].call().id(), "job_final");
    assert_eq!(results[2].text(), r#"{"seconds": 0}"#);
}

// Files that are refused

#[track_caller]
fn assert_refused_and_untouched(file: &LogFile, expected: LogErrorKind) {
    let before = std::fs::read(&file.path).unwrap();
    let error = RunLog::open(&file.path).unwrap_err();
    assert_eq!(error.kind(), expected);
    let after = std::fs::read(&file.path).unwrap();
    assert!(after == before, "the file was changed");
}

#[test]
fn a_text_file_is_refused_as_foreign() {
    let file = LogFile::holding(b"Dear diary, this is no database at all.");
    assert_refused_and_untouched(&file, LogErrorKind::Foreign);
}

#[test]
fn a_file_of_one_byte_is_refused_as_foreign() {
    let file = LogFile::holding(b"\n");
    assert_refused_and_untouched(&file, LogErrorKind::Foreign);
}

#[test]
fn another_programs_database_is_refused_as_foreign() {
    let file = LogFile::holding(b"");
    file.execute("CREATE TABLE notes (text)");
    assert_refused_and_untouched(&file, LogErrorKind::Foreign);
}

#[test]
fn a_log_of_a_later_version_is_refused_as_newer() {
    let file = LogFile::holding(LOG_V1);
    file.execute("PRAGMA user_version = 99");
    assert_refused_and_untouched(&file, LogErrorKind::Newer);
}

#[test]
fn a_scrambled_log_is_refused_as_damaged() {
    let mut scrambled = LOG_V1.to_vec();
    scrambled[8_192..20_000].fill(7);
    assert_refused_and_untouched(&LogFile::holding(&scrambled), LogErrorKind::Damaged);
}

#[test]
fn a_truncated_log_is_refused_as_damaged() {
    let file = LogFile::holding(&LOG_V1[..10_000]);
    assert_refused_and_untouched(&file, LogErrorKind::Damaged);
}

#[test]
fn a_log_that_lacks_a_table_is_refused_as_damaged() {
    let file = LogFile::holding(LOG_V1);
    file.execute("DROP TABLE attachments");
    assert_refused_and_untouched(&file, LogErrorKind::Damaged);
}

// Several processes

#[tokio::test]
async fn a_saved_run_that_is_resumed_twice_runs_its_call_once() {
    let file = LogFile::new();
    let log = file.open();
    let mut run = converse(&log).await.save();
    run.approve("b").unwrap();
    let trace = Trace::default();
    let mut tools = stored_tools();
    tools.replace(trace.tool("guarded", 0).needs_approval()).unwrap();
    let agent = Agent::builder(Echo).tools(tools).log(log).build().unwrap();

    agent.resume(run.clone()).await.unwrap();
    let error = agent.resume(run).await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::Io);
    assert_eq!(trace.entries(), ["start b", "end b"]);
    // The first call had its result before the pause.
    for result in error.run().unwrap().results().skip(1) {
        assert_outcome_unknown(result);
    }
}

#[tokio::test]
async fn the_same_prompt_from_a_second_process_is_refused_without_a_mark_in_the_log() {
    let file = LogFile::new();
    let log = file.open();
    let agent = Agent::builder(Echo).log(log.clone()).build().unwrap();
    let run = agent.run("One.").await.unwrap();
    agent.restore(run.clone()).prompt("Two.").await.unwrap();

    let error = agent.restore(run).prompt("Two.").await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::Io);
    assert_eq!(latest(&log).answer(), Some("Two."));
    assert_eq!(log.runs(9, &[]).unwrap().len(), 2);
}

#[test]
fn several_processes_write_at_once() {
    const PROCESSES: usize = 6;
    const CALLS_EACH: usize = 10;
    let file = LogFile::new();
    let prompt = echo(&vec![("multiply", json!({"a": 2, "b": 3})); CALLS_EACH]);
    let mut children = Vec::new();
    for _ in 0..PROCESSES {
        let mut chat = probe(&["chat", &prompt, "--log", file.as_argument()]);
        children.push(chat.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    }
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let successes = file.column("SELECT call_id FROM results WHERE error IS NULL");
    assert_eq!(successes.len(), PROCESSES * CALLS_EACH);
}

/// A chat of three calls that was killed during the second, and then continued with "Still there?".
struct KilledChat {
    file: LogFile,
    /// Each call that starts adds a line here.
    marks: PathBuf,
    /// What the second process printed.
    continuation: std::process::Output,
}

fn kill_and_continue() -> KilledChat {
    let file = LogFile::new();
    let marks = file.folder.path().join("marks");
    let prompt = marking_prompt(&marks);
    let mut child = probe(&["chat", &prompt, "--log", file.as_argument()]).stderr(Stdio::null()).spawn().unwrap();
    wait_for_lines(&marks, 2);
    child.kill().unwrap();
    child.wait().unwrap();
    let continuation = probe(&["chat", "Still there?", "--continue", "--log", file.as_argument()]).output().unwrap();
    KilledChat { file, marks, continuation }
}

fn marking_prompt(marks: &Path) -> String {
    echo(&[
        ("mark", json!({"path": marks, "hang": false})),
        ("mark", json!({"path": marks, "hang": true})),
        ("mark", json!({"path": marks, "hang": false})),
    ])
}

#[test]
fn after_a_kill_in_mid_call_the_conversation_goes_on() {
    let output = kill_and_continue().continuation;
    assert_eq!(String::from_utf8_lossy(&output.stdout), "Still there?\n", "{output:?}");
}

#[test]
fn after_a_kill_in_mid_call_the_history_is_truthful() {
    let chat = kill_and_continue();
    let run = latest(&chat.file.open());
    assert_valid(run.history());
    assert_eq!(run.history().len(), 5);
    let results = results_in(run.history());
    assert_eq!(results[0].text(), "Done.");
    assert_outcome_unknown(results[1]);
    assert_has(results[2].text(), &["did not run"]);
}

#[test]
fn after_a_kill_in_mid_call_nothing_runs_again() {
    let chat = kill_and_continue();
    let marks = std::fs::read_to_string(&chat.marks).unwrap();
    assert_eq!(marks.lines().count(), 2);
}
