//! Stored formats: the fixtures of each version, migrating a log, and what its tables show.

use rusqlite::Connection;
use toolwright::log::RunLog;
use toolwright::model::{Echo, Effort, LeakedCalls, Settings, Usage};
use toolwright::store::{Entry, Filter, Listing, Recorder, RunState, Store, StoreError, StoreErrorKind};
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{Agent, Run};

use crate::log::stored_tools;
use crate::store::{assert_conflict, builder};
use crate::support::*;

const ENTRIES_V1: &str = include_str!("fixtures/state/entries-v1.jsonl");

async fn load_entries(lines: impl Iterator<Item = &str>) -> Result<Option<Run>, StoreError> {
    let store = MemoryStore::new();
    let entries: Result<Vec<_>, _> = lines.map(Entry::from_json).collect();
    store.append("fixture", 0, &entries?).await?;
    Recorder::new(store).load("fixture").await
}

/// These fixtures hold one conversation. They must open, whole, for good, so never write them again.
fn fixture_run() -> Run {
    Run::from_json(include_str!("fixtures/state/run-v1-all-fields.json")).unwrap()
}

#[test]
fn a_saved_run_with_every_optional_field_is_read_whole() {
    assert_eq!(json(&fixture_run().to_json()), json(include_str!("fixtures/state/run-v1-all-fields.json")));
}

#[test]
fn a_saved_run_with_data_and_a_distinct_null_is_read_whole() {
    let saved = include_str!("fixtures/state/run-v1-data.json");
    let run = Run::from_json(saved).unwrap();
    assert_eq!(json(&run.to_json()), json(saved));
    assert_eq!(run.results().next().unwrap().data(), Some(r#"{"ids":[0]}"#));
}

#[test]
fn a_saved_run_with_limits_on_calls_and_repeats_is_read_whole() {
    let saved = include_str!("fixtures/state/run-v1-limits.json");
    let run = Run::from_json(saved).unwrap();
    assert_eq!(json(&run.to_json()), json(saved));
    assert_eq!(run.stop(), Some(&toolwright::Stop::Repeating));
}

#[test]
fn a_saved_run_with_a_view_and_a_failed_call_is_read_whole() {
    let saved = include_str!("fixtures/state/run-v1-view.json");
    let run = Run::from_json(saved).unwrap();
    assert_eq!(json(&run.to_json()), json(saved));
    assert!(run.planned_request().is_summary());
}

#[tokio::test]
async fn entries_with_a_view_still_load() {
    let loaded = load_entries(include_str!("fixtures/state/entries-v1-view.jsonl").lines()).await.unwrap();
    assert_eq!(loaded, Some(Run::from_json(include_str!("fixtures/state/run-v1-view.json")).unwrap()));
}

#[tokio::test]
async fn entries_of_version_1_still_load() {
    assert_eq!(load_entries(ENTRIES_V1.lines()).await.unwrap(), Some(fixture_run()));
}

/// Four runs: one with a remark before a hosted call, one that fails, one that is dropped, and one with a sub-agent.
const RUN_V1_TOTALS: &str = include_str!("fixtures/state/run-v1-totals.json");
const ENTRIES_V1_STATES: &str = include_str!("fixtures/state/entries-v1-states.jsonl");

#[test]
fn a_saved_run_with_a_preamble_and_the_totals_of_a_sub_agent_is_read_whole() {
    assert_has(RUN_V1_TOTALS, &[r#""preamble_end":"#, r#""spending":"#]);
    assert_eq!(json(&Run::from_json(RUN_V1_TOTALS).unwrap().to_json()), json(RUN_V1_TOTALS));
}

#[test]
fn a_saved_run_still_counts_the_tokens_of_its_sub_agent() {
    // Two replies of its own, and four of the sub-agent's.
    assert_eq!(Run::from_json(RUN_V1_TOTALS).unwrap().usage(), Usage::new(600, 0));
}

#[test]
fn a_saved_run_keeps_its_effort_and_its_rule_for_leaked_calls() {
    let expected = Settings::new().effort(Effort::Minimal).leaked_calls(LeakedCalls::Run);
    assert_eq!(Run::from_json(RUN_V1_TOTALS).unwrap().settings(), &expected);
}

#[tokio::test]
async fn entries_of_runs_that_ended_in_every_way_still_load() {
    let loaded = load_entries(ENTRIES_V1_STATES.lines()).await.unwrap();
    assert_eq!(loaded, Some(Run::from_json(RUN_V1_TOTALS).unwrap()));
}

fn listings_in(entries: &str) -> Vec<Listing> {
    let mut listings = Vec::new();
    for line in entries.lines() {
        listings.extend(Listing::from_entries("fixture", &[Entry::from_json(line).unwrap()]));
    }
    listings
}

#[test]
fn entries_still_say_how_each_run_ended() {
    let mut states: Vec<_> = listings_in(ENTRIES_V1_STATES).iter().map(|listing| listing.state.as_str()).collect();
    states.retain(|state| *state != "running");
    assert_eq!(states, ["stopped", "failed", "interrupted", "paused", "stopped"]);
}

#[test]
fn entries_still_name_the_parent_of_a_nested_call_that_waits() {
    let listings = listings_in(ENTRIES_V1_STATES);
    let paused = listings.iter().find(|listing| listing.state == RunState::Paused).unwrap();
    assert_eq!(paused.pending[0].call.name(), "charge");
    assert_eq!(paused.pending[0].parent.as_deref(), Some("c0"));
}

#[tokio::test]
async fn a_conversation_that_lacks_an_entry_is_reported_as_damaged() {
    let error = load_entries(ENTRIES_V1.lines().filter(|line| !line.contains(r#"{"prompt":"#))).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Damaged);
}

#[test]
fn an_entry_from_a_newer_version_says_so() {
    assert_eq!(Entry::from_json(r#"{"version": 2, "shape": "any"}"#).unwrap_err().kind(), StoreErrorKind::Newer);
}

#[test]
fn text_that_is_no_entry_is_reported_as_damaged() {
    assert_eq!(Entry::from_json("{").unwrap_err().kind(), StoreErrorKind::Damaged);
}

struct LogFile {
    folder: tempfile::TempDir,
}

impl LogFile {
    fn holding(bytes: &[u8]) -> Self {
        let file = Self { folder: tempfile::tempdir().unwrap() };
        std::fs::write(file.folder.path().join("log.sqlite"), bytes).unwrap();
        file
    }

    fn of_version_1() -> Self {
        Self::holding(include_bytes!("fixtures/state/log-v1.sqlite"))
    }

    fn open(&self) -> RunLog {
        RunLog::open(self.folder.path().join("log.sqlite")).unwrap()
    }

    fn connect(&self) -> Connection {
        Connection::open(self.folder.path().join("log.sqlite")).unwrap()
    }

    /// The first `columns` of each row, as text.
    fn rows(&self, sql: &str, columns: usize) -> Vec<String> {
        let connection = self.connect();
        let mut statement = connection.prepare(sql).unwrap();
        let show = |row: &rusqlite::Row<'_>| {
            let values: Vec<rusqlite::types::Value> = (0..columns).map(|column| row.get(column).unwrap()).collect();
            Ok(format!("{values:?}"))
        };
        statement.query_map([], show).unwrap().map(Result::unwrap).collect()
    }

    fn texts(&self, sql: &str) -> Vec<String> {
        let connection = self.connect();
        let mut statement = connection.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}

#[test]
fn a_log_of_version_2_still_opens() {
    let file = LogFile::holding(include_bytes!("fixtures/state/log-v2.sqlite"));
    assert_eq!(file.open().latest().unwrap(), Some(fixture_run()));
}

/// This one and the fixture of Postgres hold a paused conversation with an owner, whose first call was repeated.
#[tokio::test]
async fn a_log_of_version_4_still_opens() {
    let log = LogFile::holding(include_bytes!("fixtures/state/log-v4.sqlite"));
    let saved = include_str!("fixtures/state/run-v1-owner.json");
    assert_eq!(json(&log.open().latest().unwrap().unwrap().to_json()), json(saved));
    assert_eq!(log.open().list(&Filter::new().owner("ada")).await.unwrap()[0].pending[0].call.name(), "pay");
}

#[tokio::test]
async fn a_conversation_from_version_1_is_listed() {
    let file = LogFile::of_version_1();
    let listed = file.open().list(&Filter::new().state(RunState::Paused)).await.unwrap();
    assert_eq!(listed[0].conversation, file.open().latest().unwrap().unwrap().conversation_id());
}

#[tokio::test]
async fn deleting_leaves_nothing_of_a_conversation_in_any_table_but_its_id() {
    let fixtures: [&[u8]; 3] = [
        include_bytes!("fixtures/state/log-v1.sqlite"),
        include_bytes!("fixtures/state/log-v2.sqlite"),
        include_bytes!("fixtures/state/log-v3.sqlite"),
    ];
    for file in fixtures.map(LogFile::holding) {
        let log = file.open();
        let id = log.latest().unwrap().unwrap().conversation_id().to_owned();
        file.connect().execute("INSERT INTO chosen_tools VALUES (?, '[]')", [&id]).unwrap();
        assert!(log.delete(&id).await.unwrap());
        let mut tables = file.texts("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name");
        tables.retain(|table| !file.rows(&format!("SELECT 1 FROM {table}"), 1).is_empty());
        assert_eq!(tables, ["deleted_conversations", "tools"]);
    }
}

#[tokio::test]
async fn a_deleted_conversations_text_is_not_left_in_the_file() {
    let file = LogFile::holding(b"");
    let is_in_file = || {
        let bytes = std::fs::read(file.folder.path().join("log.sqlite")).unwrap();
        String::from_utf8_lossy(&bytes).contains("my card")
    };
    let run = Agent::builder(Echo).log(file.open()).build().unwrap().run("Here is my card.").await.unwrap();
    assert!(is_in_file());
    file.open().delete(run.conversation_id()).await.unwrap();
    assert!(!is_in_file());
}

#[test]
fn migrating_a_log_keeps_every_row_of_every_table_and_view() {
    let (original, migrated) = (LogFile::of_version_1(), LogFile::of_version_1());
    migrated.open();
    for table in original.texts("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')") {
        let sql = format!("SELECT * FROM {table} ORDER BY 1, 2, 3");
        let columns = original.connect().prepare(&sql).unwrap().column_count();
        assert_eq!(migrated.rows(&sql, columns), original.rows(&sql, columns), "{table}");
    }
    assert_eq!(migrated.rows("PRAGMA foreign_key_check", 1), NOTHING);
}

#[test]
fn migrating_a_log_keeps_a_users_own_view() {
    let file = LogFile::of_version_1();
    file.connect().execute_batch("CREATE VIEW prompts AS SELECT text FROM messages WHERE role = 'user'").unwrap();
    file.open();
    assert_eq!(file.texts("SELECT text FROM prompts"), ["One.", "Two."]);
}

#[test]
fn an_older_program_that_still_has_the_file_open_cannot_write_to_it_once_it_is_migrated() {
    let file = LogFile::of_version_1();
    let older = file.connect();
    let write = "INSERT INTO runs (id, conversation_id) SELECT id, conversation_id FROM runs WHERE true
                 ON CONFLICT DO UPDATE SET error = NULL";
    older.execute(write, []).unwrap();
    file.open();
    assert_has(&older.execute(write, []).unwrap_err().to_string(), &["NOT NULL"]);
}

#[tokio::test]
async fn a_run_that_paused_under_version_1_resumes_once_against_its_migrated_log() {
    let file = LogFile::of_version_1();
    let agent = Agent::builder(Echo).tools(stored_tools()).log(file.open()).build().unwrap();
    let mut run = Run::from_json(include_str!("fixtures/state/run-v1.json")).unwrap();
    assert_eq!(run.conversation_id(), file.open().latest().unwrap().unwrap().conversation_id());
    run.approve("b").unwrap();

    let resumed = agent.resume(run.clone()).await.unwrap();
    assert_eq!(texts(resumed.results()), ["6", "{}", "Done."]);
    assert_eq!(file.texts("SELECT text FROM results WHERE call_id = 'b'"), ["{}"]);
    assert_conflict(agent.resume(run).await);
}

#[tokio::test]
async fn two_conversations_in_a_log_can_have_runs_with_one_id() {
    let file = LogFile::holding(b"");
    for conversation in ["a", "b"] {
        let mut run = Run::new(conversation, Settings::new()).unwrap();
        run.set_ids(conversation, "first");
        Recorder::new(file.open()).record(&run).await.unwrap();
    }
    let prompts: Vec<_> = file.open().runs(9, &[]).unwrap().into_iter().map(|run| run.prompt).collect();
    assert_eq!(prompts, ["a", "b"]);
}

#[tokio::test]
async fn the_log_shows_what_each_response_was_offered_across_a_refresh() {
    let file = LogFile::holding(b"");
    let agent = |name: &str| {
        Agent::builder(Echo).tools(registry_of([multiply_tool().with_name(name)])).log(file.open()).build().unwrap()
    };
    let run = agent("old").run("One.").await.unwrap();
    agent("new").restore(run).prompt("Two.").refresh().await.unwrap();
    assert_eq!(file.texts("SELECT position || ' ' || name FROM offered ORDER BY position"), ["1 old", "3 new"]);
}

#[tokio::test]
async fn the_log_shows_why_a_run_failed() {
    let file = LogFile::holding(b"");
    Agent::builder(ScriptedModel::new()).log(file.open()).build().unwrap().run("Go.").await.unwrap_err();
    assert_eq!(file.texts("SELECT error FROM runs"), ["bad request: the script has no more replies"]);
}

#[tokio::test]
async fn the_log_shows_a_paused_run_as_cancelled_once_a_new_prompt_has_come() {
    let file = LogFile::holding(b"");
    let model = ScriptedModel::new().call("pay", "{}").text("Fine.");
    let mut conversation = builder(model, &Trace::default()).log(file.open()).build().unwrap().conversation();
    conversation.prompt("Pay.").await.unwrap();
    conversation.prompt("Never mind.").await.unwrap();
    assert_eq!(file.texts("SELECT stop ->> '$' FROM runs ORDER BY position"), ["cancelled", "answer"]);
}
