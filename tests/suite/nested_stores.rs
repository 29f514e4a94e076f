//! Nested calls in a store: recorded before they start, and never run again.

use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::Connection;
use serde_json::json;
use toolwright::log::RunLog;
use toolwright::store::{Entry, Recorder, Store, StoreError, StoreErrorKind};
use toolwright::testing::MemoryStore;
use toolwright::{Agent, Registry, Run, Stop};

use crate::cli::{echo, wait_for_lines};
use crate::shop::*;
use crate::support::*;

fn stored(tools: Registry, store: impl Store) -> Agent {
    planner(tools).pause_for_approval().store(store).build().unwrap()
}

#[tokio::test]
async fn a_paused_script_is_loaded_and_resumed_from_the_store() {
    let (shop, store) = (Shop::default(), MemoryStore::new());
    let run = stored(shop.code(), store.clone()).run(script_plan(FULFIL)).await.unwrap();
    let mut conversation = stored(shop.code(), store).load(run.conversation_id()).await.unwrap().unwrap();
    conversation.run_mut().approve("c0/2").unwrap();
    assert_eq!(conversation.resume().await.unwrap().answer(), Some("charged 60"));
    assert_eq!(shop.effects(), [RESERVED, CHARGED, SHIPPED]);
}

#[tokio::test]
async fn of_two_copies_that_resume_one_script_only_one_runs_it() {
    let shop = Shop::default();
    let agent = stored(shop.code(), MemoryStore::new());
    let run = approved(&agent.run(script_plan(FULFIL)).await.unwrap());
    let (first, second) = tokio::join!(agent.resume(run.clone()).into_future(), agent.resume(run).into_future());
    let loser = first.and(second).unwrap_err();
    assert_eq!(loser.store_error().unwrap().kind(), StoreErrorKind::Conflict);
    assert_eq!(shop.effects(), [RESERVED, CHARGED, SHIPPED]);
}

#[tokio::test]
async fn a_copy_from_an_earlier_pause_of_the_same_script_runs_nothing() {
    let shop = Shop::default();
    let agent = stored(shop.code(), MemoryStore::new());
    let twice = "await tools.charge({cents: 60}); await tools.charge({cents: 1});";
    let first_pause = approved(&agent.run(script_plan(twice)).await.unwrap());
    assert_eq!(agent.resume(first_pause.clone()).await.unwrap().stop(), Some(&Stop::Paused));
    agent.resume(first_pause).await.unwrap_err();
    assert_eq!(shop.effects(), [CHARGED]);
}

#[tokio::test]
async fn a_copy_from_an_earlier_pause_cannot_close_the_script_and_hide_what_ran_since() {
    let agent = stored(Shop::default().code(), MemoryStore::new());
    let twice = "await tools.charge({cents: 60}); await tools.charge({cents: 1});";
    let first_pause = agent.run(script_plan(twice)).await.unwrap();
    agent.resume(approved(&first_pause)).await.unwrap();
    let error = agent.restore(first_pause).prompt("Hello.").await.unwrap_err();
    assert_eq!(error.store_error().unwrap().kind(), StoreErrorKind::Conflict);
}

#[tokio::test]
async fn a_stale_copy_that_has_met_one_conflict_meets_the_next_too() {
    let agent = stored(Shop::default().code(), MemoryStore::new());
    let twice = "await tools.charge({cents: 60}); await tools.charge({cents: 1});";
    let first_pause = approved(&agent.run(script_plan(twice)).await.unwrap());
    agent.resume(first_pause.clone()).await.unwrap();
    let mut stale = agent.restore(first_pause);
    stale.resume().await.unwrap_err();
    let error = stale.prompt("Hello.").await.unwrap_err();
    assert_eq!(error.store_error().unwrap().kind(), StoreErrorKind::Conflict);
}

#[tokio::test]
async fn a_copy_from_the_latest_pause_can_take_a_new_prompt() {
    let agent = stored(Shop::default().code(), MemoryStore::new());
    let run = agent.run(script_plan(FULFIL)).await.unwrap();
    assert_eq!(agent.restore(reloaded(&run)).prompt("Hello.").await.unwrap().answer(), Some("Hello."));
}

#[tokio::test]
async fn a_run_whose_pause_could_not_be_written_is_resumed_once_the_store_is_back() {
    let (shop, store) = (Shop::default(), MemoryStore::new());
    let failing = FailingFrom::new(r#""suspended""#, store.clone());
    let error = stored(shop.code(), failing).run(script_plan(FULFIL)).await.unwrap_err();
    stored(shop.code(), store).resume(approved(error.run().unwrap())).await.unwrap();
    assert_eq!(shop.effects(), [RESERVED, CHARGED, SHIPPED]);
}

/// Fails from the first write that holds a text.
struct FailingFrom {
    text: &'static str,
    store: MemoryStore,
    has_failed: AtomicBool,
}

impl FailingFrom {
    fn new(text: &'static str, store: MemoryStore) -> Self {
        Self { text, store, has_failed: false.into() }
    }
}

impl Store for FailingFrom {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        self.has_failed.fetch_or(entries.iter().any(|entry| entry.to_json().contains(self.text)), Ordering::Relaxed);
        if self.has_failed.load(Ordering::Relaxed) {
            return Err(StoreError::unavailable("the disk is full"));
        }
        self.store.append(conversation, position, entries).await
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        self.store.read(conversation, position).await
    }
}

#[tokio::test]
async fn a_nested_call_that_cannot_be_recorded_does_not_run() {
    let shop = Shop::default();
    let code = "await tools.reserve({}); await tools.ship({}).catch(() => tools.reserve({}));";
    stored(shop.code(), FailingFrom::new(r#""name":"ship""#, MemoryStore::new()))
        .run(script_plan(code))
        .await
        .unwrap_err();
    assert_eq!(shop.effects(), [RESERVED]);
}

fn column(path: &Path, sql: &str) -> Vec<String> {
    let connection = Connection::open(path).unwrap();
    let mut query = connection.prepare(sql).unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn the_log_shows_nested_calls_and_counts_a_childs_tokens() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.sqlite");
    let log = RunLog::open(&path).unwrap();
    let run = stored(Shop::default().clerk(), log.clone()).run(clerk_plan(&fulfil_plan())).await.unwrap();
    let sql = "SELECT concat_ws(' ', id, parent_id, tool, text, iif(started_at, 'started', NULL)) FROM nested_calls";
    assert_eq!(column(&path, sql), ["c0/1 c0 reserve {} started", "c0/2 c0 charge"]);
    assert_eq!(log.runs(1, &[]).unwrap()[0].usage, run.usage());
}

#[test]
fn after_a_kill_no_nested_call_runs_again_and_the_model_is_told_which_had() {
    let folder = tempfile::tempdir().unwrap();
    let (log, marks) = (folder.path().join("log.sqlite"), folder.path().join("marks"));
    let chat = |arguments: &[&str]| {
        let mut chat = probe(&["chat", "--log", log.to_str().unwrap()]);
        chat.args(arguments).env("PROBE_CODE", "1").stderr(Stdio::null());
        chat
    };
    let code = format!("for (const hang of [false, true, false]) await tools.mark({{path: {}, hang}});", json!(marks));
    let mut child = chat(&[&echo(&[("run_code", json!({"code": code}))])]).spawn().unwrap();
    wait_for_lines(&marks, 2);
    child.kill().unwrap();
    child.wait().unwrap();

    assert!(chat(&["Still there?", "--continue"]).output().unwrap().status.success());
    assert_eq!(std::fs::read_to_string(&marks).unwrap().lines().count(), 2);
    let run = RunLog::open(&log).unwrap().latest().unwrap().unwrap();
    let result = results_in(run.history())[0];
    assert_outcome_unknown(result);
    assert_has(result.text(), &["It had made at least these calls: mark (1 succeeded, 1 of unknown outcome)"]);
}

// The fixtures hold one run: a search has loaded `clerk`, whose script has paused. Never write them again.

/// Their tools, which must not change.
fn fixture_tools(shop: &Shop) -> Registry {
    let clerk = planner(shop.code()).build().unwrap().as_tool("clerk", "Bills a customer.");
    registry_of([clerk.deferred()])
}

const RUN: &str = include_str!("fixtures/state/run-v1-nested.json");

#[test]
fn a_saved_run_with_a_journal_is_read_whole() {
    assert_eq!(json(&Run::from_json(RUN).unwrap().to_json()), json(RUN));
}

#[tokio::test]
async fn a_saved_run_with_a_journal_still_resumes() {
    let shop = Shop::default();
    let run = pausing(fixture_tools(&shop)).resume(approved(&Run::from_json(RUN).unwrap())).await.unwrap();
    assert_eq!(run.answer(), Some("charged 60"));
    assert_eq!(shop.effects(), [CHARGED, SHIPPED]);
}

/// Its history has a result with notes, and two calls of one tool wait in its script.
const RUN_WITH_NOTES: &str = include_str!("fixtures/state/run-v1-notes.json");

#[test]
fn a_saved_run_with_notes_and_a_shared_schema_is_read_whole() {
    assert_eq!(json(&Run::from_json(RUN_WITH_NOTES).unwrap().to_json()), json(RUN_WITH_NOTES));
}

#[tokio::test]
async fn a_saved_run_with_a_shared_schema_still_resumes() {
    let shop = Shop::default();
    pausing(shop.code()).resume(approved(&Run::from_json(RUN_WITH_NOTES).unwrap())).await.unwrap();
    assert_eq!(shop.effects(), [CHARGED, CHARGED]);
}

#[tokio::test]
async fn a_log_of_version_3_still_opens() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.sqlite");
    std::fs::write(&path, include_bytes!("fixtures/state/log-v3.sqlite")).unwrap();
    let loaded = Recorder::new(RunLog::open(&path).unwrap()).load("fixture").await.unwrap();
    assert_eq!(loaded, Some(Run::from_json(RUN).unwrap()));
}
