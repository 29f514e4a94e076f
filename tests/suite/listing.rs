//! Listing conversations, and deleting them.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;
use toolwright::store::{Entry, Filter, Listing, RunState, Store, StoreError, StoreErrorKind};
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{Agent, AgentError};

use crate::fleet::Fleet;
use crate::shop::{FULFIL, Shop, planner, script_plan};
use crate::stores::on_every_store;
use crate::support::*;

on_every_store! {
    a_paused_run_is_listed_with_its_pending_calls,
    a_call_that_waits_inside_a_script_is_listed,
    a_run_that_has_answered_is_listed_as_stopped,
    a_run_whose_model_failed_is_listed_as_failed,
    an_owner_sees_only_their_own_conversations,
    a_conversation_keeps_its_owner_in_later_turns,
    a_state_lists_only_the_conversations_that_are_in_it,
    the_conversation_that_changed_last_comes_first,
    pages_give_each_conversation_once,
    pages_give_each_conversation_once_when_the_cursor_goes_through_json,
    a_listing_comes_back_from_json_as_it_was,
    a_cursor_from_the_far_future_gives_the_first_page,
    a_deleted_conversation_is_neither_loaded_nor_listed,
    deleting_says_whether_there_was_a_conversation,
    deleting_leaves_other_conversations_alone,
    a_saved_copy_cannot_run_its_call_again_once_the_conversation_is_deleted,
    a_turn_starts_no_further_call_once_its_conversation_is_deleted,
}

async fn ids(store: &impl Store, filter: Filter) -> Vec<String> {
    store.list(&filter).await.unwrap().into_iter().map(|listing| listing.conversation).collect()
}

#[track_caller]
fn assert_deleted<T: std::fmt::Debug>(outcome: Result<T, AgentError>) {
    assert_eq!(outcome.unwrap_err().store_error().map(StoreError::kind), Some(StoreErrorKind::Deleted));
}

async fn a_paused_run_is_listed_with_its_pending_calls(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let run = fleet.paused_on("pay").await;
    let listed = fleet.replica().list(Filter::new().state(RunState::Paused)).await.unwrap();
    assert_eq!(listed[0].conversation, "c");
    assert_eq!(listed[0].pending, run.pending());
}

async fn a_call_that_waits_inside_a_script_is_listed(store: impl Store + Clone) {
    let agent = planner(Shop::default().code()).pause_for_approval().store(store).build().unwrap();
    agent.run(script_plan(FULFIL)).await.unwrap();
    assert_eq!(agent.list(Filter::new()).await.unwrap()[0].pending[0].call.name(), "charge");
}

async fn a_run_that_has_answered_is_listed_as_stopped(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    fleet.paused_on("pay").await;
    fleet.loaded_and_approved().await.resume().await.unwrap();
    let listed = fleet.replica().list(Filter::new()).await.unwrap();
    assert_eq!(listed[0].state, RunState::Stopped);
    assert_eq!(listed[0].pending, []);
}

async fn a_run_whose_model_failed_is_listed_as_failed(store: impl Store + Clone) {
    let agent = Agent::builder(ScriptedModel::new()).store(store.clone()).build().unwrap();
    agent.conversation_with_id("c").prompt("Go.").await.unwrap_err();
    assert_eq!(Fleet::on(store).state().await, RunState::Failed);
}

async fn an_owner_sees_only_their_own_conversations(store: impl Store + Clone) {
    let agent = Fleet::on(store.clone()).replica();
    let owners = ["ada", "Ada", "ada ", "%", "' OR true --"];
    for owner in owners {
        agent.conversation_with_id(format!("of {owner}")).with_owner(owner).prompt("Hello.").await.unwrap();
    }
    agent.run("Nobody's.").await.unwrap();
    for owner in owners {
        assert_eq!(ids(&store, Filter::new().owner(owner)).await, [format!("of {owner}")]);
    }
}

async fn a_conversation_keeps_its_owner_in_later_turns(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    fleet.begin().with_owner("ada").prompt("One.").await.unwrap();
    assert_eq!(fleet.load().await.prompt("Two.").await.unwrap().owner(), Some("ada"));
    assert_eq!(ids(&store, Filter::new().owner("ada")).await, ["c"]);
}

async fn a_state_lists_only_the_conversations_that_are_in_it(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    fleet.paused_on("pay").await;
    fleet.replica().conversation_with_id("answered").prompt("Hello.").await.unwrap();
    assert_eq!(ids(&store, Filter::new().state(RunState::Stopped)).await, ["answered"]);
}

async fn the_conversation_that_changed_last_comes_first(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    fleet.begin().prompt("One.").await.unwrap();
    fleet.replica().conversation_with_id("later").prompt("Two.").await.unwrap();
    // Times are in whole milliseconds.
    tokio::time::sleep(Duration::from_millis(2)).await;
    fleet.load().await.prompt("Three.").await.unwrap();
    assert_eq!(ids(&store, Filter::new()).await, ["c", "later"]);
}

async fn pages_give_each_conversation_once(store: impl Store + Clone) {
    let agent = Fleet::on(store).replica();
    futures_util::future::try_join_all((0..7).map(|_| agent.run("Hello.").into_future())).await.unwrap();
    let mut pages: Vec<Vec<Listing>> = vec![agent.list(Filter::new().limit(3)).await.unwrap()];
    while let Some(last) = pages.last().unwrap().last() {
        pages.push(agent.list(Filter::new().limit(3).after(last.updated_at, &last.conversation)).await.unwrap());
    }
    assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [3, 3, 1, 0]);
    assert_eq!(pages.concat(), agent.list(Filter::new()).await.unwrap());
}

async fn pages_give_each_conversation_once_when_the_cursor_goes_through_json(store: impl Store + Clone) {
    let agent = Fleet::on(store.clone()).replica();
    // So many at once that some share a millisecond.
    futures_util::future::try_join_all((0..20).map(|_| agent.run("Hello.").into_future())).await.unwrap();
    let mut filter = Filter::new().limit(1);
    for expected in ids(&store, Filter::new()).await {
        let sent = json!(agent.list(filter.clone()).await.unwrap()[0]);
        assert_eq!(sent["conversation"], expected);
        let updated_at = UNIX_EPOCH + Duration::from_millis(sent["updated_at"].as_u64().unwrap());
        filter = filter.after(updated_at, expected);
    }
    assert_eq!(ids(&store, filter).await, NOTHING);
}

async fn a_listing_comes_back_from_json_as_it_was(store: impl Store + Clone) {
    Fleet::on(store.clone()).paused_on("pay").await;
    let listed = store.list(&Filter::new()).await.unwrap().remove(0);
    assert_eq!(serde_json::from_str::<Listing>(&json!(listed).to_string()).unwrap(), listed);
}

async fn a_cursor_from_the_far_future_gives_the_first_page(store: impl Store + Clone) {
    Fleet::on(store.clone()).paused_on("pay").await;
    let far_future = UNIX_EPOCH + Duration::from_millis(u64::MAX);
    assert_eq!(ids(&store, Filter::new().after(far_future, "")).await, ["c"]);
}

async fn a_deleted_conversation_is_neither_loaded_nor_listed(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    fleet.paused_on("write pay").await;
    let copy = fleet.load().await;
    fleet.replica().delete("c").await.unwrap();
    assert!(fleet.replica().load("c").await.unwrap().is_none());
    assert!(copy.reload().await.unwrap().is_none());
    assert_eq!(ids(&store, Filter::new()).await, NOTHING);
}

async fn deleting_says_whether_there_was_a_conversation(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    assert!(!store.delete("c").await.unwrap());
    fleet.paused_on("pay").await;
    assert!(store.delete("c").await.unwrap());
    assert!(!store.delete("c").await.unwrap());
}

async fn deleting_leaves_other_conversations_alone(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    let kept = fleet.paused_on("write pay").await;
    let other = fleet.replica().run("call write").await.unwrap();
    store.delete(other.conversation_id()).await.unwrap();
    assert_eq!(fleet.load().await.run(), &kept);
}

async fn a_saved_copy_cannot_run_its_call_again_once_the_conversation_is_deleted(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    let mut copy = fleet.paused_on("pay").await;
    copy.approve("0").unwrap();
    fleet.replica().resume(copy.clone()).await.unwrap();
    store.delete("c").await.unwrap();
    assert_deleted(fleet.replica().resume(copy).await);
    assert_eq!(fleet.trace.started(), ["0"]);
}

async fn a_turn_starts_no_further_call_once_its_conversation_is_deleted(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    let (turn, _) = fleet.during(fleet.begin().prompt("call slow write"), store.delete("c")).await;
    assert_deleted(turn);
    assert_eq!(fleet.trace.started(), ["0"]);
    assert_eq!(store.read("c", 0).await.unwrap(), []);
}

struct OnlyAppendsAndReads(MemoryStore);

impl Store for OnlyAppendsAndReads {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        self.0.append(conversation, position, entries).await
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        self.0.read(conversation, position).await
    }
}

#[tokio::test]
async fn a_store_that_cannot_list_or_delete_says_so() {
    let agent = Agent::builder(ScriptedModel::new()).store(OnlyAppendsAndReads(MemoryStore::new())).build().unwrap();
    assert_has(&agent.list(Filter::new()).await.unwrap_err().to_string(), &["cannot list"]);
    assert_has(&agent.delete("c").await.unwrap_err().to_string(), &["cannot delete"]);
}

#[tokio::test]
async fn a_store_that_cannot_list_or_delete_keeps_the_contract() {
    toolwright::testing::check_store(OnlyAppendsAndReads(MemoryStore::new())).await;
}
