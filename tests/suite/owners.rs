//! A conversation keeps its owner.

use toolwright::model::Settings;
use toolwright::store::{Filter, Store};
use toolwright::testing::MemoryStore;
use toolwright::{AgentError, AgentErrorKind, Run};

use crate::fleet::Fleet;
use crate::store::assert_conflict;
use crate::support::*;

/// Its conversation is Ada's, and waits for the approval of a call.
async fn adas() -> Fleet<MemoryStore> {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.begin().with_owner("ada").prompt("call pay").await.unwrap();
    fleet
}

async fn stored_owner(fleet: &Fleet<MemoryStore>) -> Option<String> {
    fleet.store.list(&Filter::new()).await.unwrap().remove(0).owner
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, AgentError>) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::Settings);
    assert_eq!(error.to_string(), "the conversation has another owner, and keeps it");
}

#[tokio::test]
async fn a_check_of_the_owner_still_sees_the_first_after_another_was_asked_for() {
    assert_eq!(adas().await.load().await.with_owner("bob").run().owner(), Some("ada"));
}

#[tokio::test]
async fn nothing_runs_or_is_written_once_another_owner_was_asked_for() {
    let fleet = adas().await;
    let before = fleet.store.read("c", 0).await.unwrap();
    let mut conversation = fleet.loaded_and_approved().await.with_owner("bob");

    assert_refused(conversation.resume().await);
    assert_refused(conversation.prompt("call write").await);
    assert_refused(conversation.open().await);
    assert_refused(conversation.reply().await);
    assert_refused(conversation.record().await);
    assert_refused(conversation.repeat_safe_calls().await);
    assert_refused(conversation.reload().await);

    assert_eq!(fleet.trace.started(), NOTHING);
    assert_eq!(fleet.store.read("c", 0).await.unwrap(), before);
}

#[tokio::test]
async fn the_same_owner_can_be_asked_for_again() {
    let fleet = adas().await;
    fleet.loaded_and_approved().await.with_owner("ada").resume().await.unwrap();
    assert_eq!(fleet.trace.started(), ["0"]);
}

#[tokio::test]
async fn a_conversation_without_an_owner_takes_one() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.begin().prompt("One.").await.unwrap();
    fleet.load().await.with_owner("ada").prompt("Two.").await.unwrap();
    assert_eq!(stored_owner(&fleet).await.as_deref(), Some("ada"));
}

#[tokio::test]
async fn a_copy_from_before_the_owner_was_stored_neither_replaces_nor_removes_it() {
    let fleet = Fleet::on(MemoryStore::new());
    let copy = fleet.begin().prompt("One.").await.unwrap();
    fleet.load().await.with_owner("ada").record().await.unwrap();

    assert_conflict(fleet.replica().restore(copy.clone()).with_owner("bob").prompt("Mine.").await);
    assert_conflict(fleet.replica().restore(copy).prompt("Nobody's.").await);
    assert_eq!(stored_owner(&fleet).await.as_deref(), Some("ada"));
}

#[tokio::test]
async fn an_id_that_was_stored_with_an_owner_before_any_prompt_cannot_be_taken() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.begin().with_owner("ada").record().await.unwrap();
    assert_conflict(fleet.begin().with_owner("bob").prompt("Mine.").await);
    assert_eq!(stored_owner(&fleet).await.as_deref(), Some("ada"));
}

#[test]
fn a_run_refuses_a_second_owner() {
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    run.set_owner("ada").unwrap();
    assert_refused(run.set_owner("bob"));
    assert_eq!(run.owner(), Some("ada"));
}
