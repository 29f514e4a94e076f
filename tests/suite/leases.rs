//! Telling a live run from a dead one, and taking over the dead.

use std::time::Duration;

use toolwright::Turn;
use toolwright::log::RunLog;
use toolwright::store::{Filter, Recorder, RunState, Store};
use toolwright::testing::MemoryStore;

use crate::fleet::Fleet;
use crate::store::assert_conflict;
use crate::stores::{Database, on_every_store};
use crate::support::*;

on_every_store! {
    a_run_in_mid_call_is_listed_as_running,
    a_copy_that_was_loaded_in_a_live_turn_cannot_take_it_over,
    a_turn_that_is_dropped_is_listed_as_interrupted_and_can_be_resumed,
}

async fn drop_in_mid_call(fleet: &Fleet<impl Store + Clone>, turn: Turn<'_>) {
    tokio::select! {
        _ = turn.into_future() => unreachable!(),
        () = fleet.until_a_slow_call_starts() => {}
    }
}

async fn a_run_in_mid_call_is_listed_as_running(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let (_, state) = fleet.during(fleet.begin().prompt("call slow"), fleet.state()).await;
    assert_eq!(state, RunState::Running);
}

async fn a_copy_that_was_loaded_in_a_live_turn_cannot_take_it_over(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let intrude = async { fleet.load().await.prompt("Hello?").await };
    let (turn, intruder) = fleet.during(fleet.begin().prompt("call slow"), intrude).await;
    assert_conflict(intruder);
    assert_eq!(texts(turn.unwrap().results()), ["slow and sure"]);
}

async fn a_turn_that_is_dropped_is_listed_as_interrupted_and_can_be_resumed(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let mut conversation = fleet.begin();
    drop_in_mid_call(&fleet, conversation.prompt("call slow")).await;
    fleet.until_state(RunState::Interrupted).await;
    assert_outcome_unknown(fleet.load().await.resume().await.unwrap().results().next().unwrap());
}

// The real stores' own clocks

const SHORTEST: Duration = Duration::from_millis(100);
const LONG: Duration = Duration::from_secs(3_600);

async fn a_lease_runs_out(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    fleet.die_in(&["write"]).await;
    fleet.until_state(RunState::Interrupted).await;
    assert_eq!(store.list(&Filter::new().state(RunState::Interrupted)).await.unwrap().len(), 1);
    assert_eq!(store.list(&Filter::new().state(RunState::Running)).await.unwrap(), []);
    assert_eq!(fleet.load().await.resume().await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn a_lease_runs_out_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    a_lease_runs_out(RunLog::open(folder.path().join("log.sqlite")).unwrap().with_lease(SHORTEST)).await;
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_lease_runs_out_on_postgres() {
    a_lease_runs_out(Database::new().await.builder().lease(SHORTEST).connect().await.unwrap()).await;
}

#[tokio::test]
async fn a_lease_is_renewed_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let fleet = Fleet::on(RunLog::open(folder.path().join("log.sqlite")).unwrap().with_lease(SHORTEST));
    fleet.die_in(&["write"]).await;
    fleet.until_state(RunState::Interrupted).await;
    fleet.store.clone().with_lease(LONG).renew("c").await.unwrap();
    assert_eq!(fleet.state().await, RunState::Running);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_lease_is_renewed_on_postgres() {
    let database = Database::new().await;
    let fleet = Fleet::on(database.builder().lease(SHORTEST).connect().await.unwrap());
    fleet.die_in(&["write"]).await;
    fleet.until_state(RunState::Interrupted).await;
    database.builder().lease(LONG).connect().await.unwrap().renew("c").await.unwrap();
    assert_eq!(fleet.state().await, RunState::Running);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_lease_begins_anew_once_postgres_has_recovered_however_long_that_took() {
    let database = Database::new().await;
    let fleet = Fleet::on(database.store().await);
    fleet.die_in(&["write"]).await;
    let as_long_as_the_uptime =
        "UPDATE toolwright.conversations SET lease = now() - pg_postmaster_start_time(), renewed_at = '2000-01-01'";
    database.execute(as_long_as_the_uptime).await;
    assert_eq!(fleet.state().await, RunState::Interrupted);

    // A crash does this. The fleet's check has a real one.
    database.execute("TRUNCATE toolwright.recovery").await;
    assert_eq!(fleet.state().await, RunState::Running);
    assert_eq!(database.texts("SELECT ended_at::text FROM toolwright.recovery").await.len(), 1);
}

// On the paused clock

#[tokio::test(start_paused = true)]
async fn a_call_that_outlasts_many_leases_stays_live() {
    let fleet = Fleet::on(MemoryStore::new());
    let look_later = async {
        pass(50).await;
        fleet.state().await
    };
    assert_eq!(fleet.during(fleet.begin().prompt("call slow"), look_later).await.1, RunState::Running);
}

#[tokio::test(start_paused = true)]
async fn a_turn_leaves_no_task_behind() {
    Fleet::on(MemoryStore::new()).begin().prompt("call write").await.unwrap();
    pass(1).await;
    assert_eq!(alive_tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_dead_run_is_taken_over_only_once_its_lease_has_run_out() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.die_in(&["write"]).await;
    let mut conversation = fleet.load().await;
    pass(14).await;
    assert_conflict(conversation.resume().await);
    pass(1).await;
    assert_outcome_unknown(conversation.resume().await.unwrap().results().next().unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_is_restored_takes_over_at_once() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.die_in(&["write"]).await;
    let run = Recorder::new(fleet.store.clone()).load("c").await.unwrap().unwrap();
    assert_eq!(fleet.replica().resume(run).await.unwrap().answer(), Some("Done."));
}

#[tokio::test(start_paused = true)]
async fn the_mark_of_a_dropped_turn_does_not_hit_the_next_turn() {
    let fleet = Fleet::on(MemoryStore::new());
    let mut conversation = fleet.begin();
    drop_in_mid_call(&fleet, conversation.prompt("call slow")).await;
    assert_eq!(fleet.during(conversation.prompt("call slow"), fleet.state()).await.1, RunState::Running);
}

// Starting calls again

async fn recovered(fleet: &Fleet<MemoryStore>) -> toolwright::Conversation {
    pass(15).await;
    let mut conversation = fleet.load().await;
    conversation.repeat_safe_calls().await.unwrap();
    conversation
}

/// An approved call of the idempotent `set`, whose process has died.
async fn dead_in_set() -> (Fleet<MemoryStore>, toolwright::Run) {
    let fleet = Fleet::on(MemoryStore::new());
    let paused = fleet.paused_on("set").await;
    let mut conversation = fleet.load().await;
    conversation.run_mut().approve_edited("0", r#"{"to":7}"#).unwrap();
    conversation.record().await.unwrap();
    fleet.die_in_the_open_calls().await;
    (fleet, paused)
}

#[tokio::test(start_paused = true)]
async fn a_read_only_call_whose_process_died_starts_again() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.die_in(&["read"]).await;
    assert_eq!(texts(recovered(&fleet).await.resume().await.unwrap().results()), ["{}"]);
}

#[tokio::test(start_paused = true)]
async fn a_read_only_call_whose_turn_was_dropped_starts_again() {
    let fleet = Fleet::on(MemoryStore::new());
    let mut conversation = fleet.begin();
    drop_in_mid_call(&fleet, conversation.prompt("call slow_read")).await;
    assert_eq!(recovered(&fleet).await.run().open_calls().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_call_starts_again_with_the_arguments_that_were_approved() {
    let (fleet, _) = dead_in_set().await;
    assert_eq!(texts(recovered(&fleet).await.resume().await.unwrap().results()), [r#"{"to":7}"#]);
}

#[tokio::test(start_paused = true)]
async fn no_call_starts_again_if_one_that_was_in_flight_is_not_safe() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.die_in(&["read", "write"]).await;
    recovered(&fleet).await.resume().await.unwrap();
    assert_eq!(fleet.trace.started(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn no_call_starts_again_while_its_process_may_live() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.die_in(&["read"]).await;
    assert_conflict(fleet.load().await.repeat_safe_calls().await);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_has_killed_three_processes_does_not_start_again() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.die_in(&["read"]).await;
    for _ in 0..2 {
        assert_eq!(recovered(&fleet).await.run().open_calls().len(), 1);
        fleet.die_in_the_open_calls().await;
    }
    assert_outcome_unknown(recovered(&fleet).await.resume().await.unwrap().results().next().unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_to_start_again_and_did_not_is_not_said_never_to_have_run() {
    let (fleet, _) = dead_in_set().await;
    let mut run = reloaded(recovered(&fleet).await.run());
    run.abandon();
    assert_outcome_unknown(run.results().next().unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_copy_from_before_the_death_cannot_say_that_the_call_did_not_run() {
    let (fleet, paused) = dead_in_set().await;
    recovered(&fleet).await;
    assert_conflict(fleet.replica().restore(paused).prompt("Never mind.").await);
}
