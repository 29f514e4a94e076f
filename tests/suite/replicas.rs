//! Several processes on one store: who wins, and what the others are told.

use toolwright::store::{Recorder, RunState, Store, StoreErrorKind};
use toolwright::{RunEvent, Stop};

use crate::fleet::Fleet;
use crate::store::assert_conflict;
use crate::stores::on_every_store;
use crate::support::*;

on_every_store! {
    another_process_loads_a_paused_run_and_resumes_it,
    of_two_processes_that_approve_at_once_one_runs_the_call_and_the_other_gets_a_conflict,
    a_decision_that_is_recorded_is_carried_out_by_another_process,
    of_two_decisions_that_are_recorded_the_second_is_a_conflict,
    a_saved_copy_cannot_approve_a_call_that_a_new_prompt_has_cancelled,
    a_saved_copy_cannot_approve_a_call_whose_denial_is_stored,
    a_saved_copy_cannot_change_an_approval_that_is_stored,
    a_saved_copy_with_the_approval_that_is_stored_carries_it_out,
    a_denial_that_loses_to_an_approval_is_not_reported_as_made,
    a_saved_copy_cannot_say_that_a_call_in_flight_did_not_run,
    a_driver_of_ones_own_cannot_claim_a_call_that_another_has_claimed,
    a_call_that_was_handed_out_can_be_answered_by_another_process,
    resuming_an_abandoned_run_tells_the_store,
    starting_a_conversation_under_an_id_that_is_taken_is_a_conflict,
    loading_an_unknown_conversation_gives_none,
    a_turn_on_a_loaded_conversation_writes_only_what_is_new,
    reloading_gives_what_another_process_has_added,
}

async fn another_process_loads_a_paused_run_and_resumes_it(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    fleet.paused_on("pay").await;
    let run = fleet.loaded_and_approved().await.resume().await.unwrap();
    assert_eq!(run.answer(), Some("Done."));
    assert_eq!(fleet.trace.finished(), ["0"]);
}

async fn of_two_processes_that_approve_at_once_one_runs_the_call_and_the_other_gets_a_conflict(
    store: impl Store + Clone,
) {
    let fleet = Fleet::on(store);
    fleet.paused_on("pay").await;
    let (mut first, mut second) = (fleet.loaded_and_approved().await, fleet.loaded_and_approved().await);
    let (won, lost) = match tokio::join!(first.resume(), second.resume()) {
        (Ok(won), lost) | (lost, Ok(won)) => (won, lost),
        neither => panic!("{neither:?}"),
    };
    assert_eq!(won.answer(), Some("Done."));
    assert_conflict(lost);
    assert_eq!(fleet.trace.started(), ["0"]);
}

async fn a_decision_that_is_recorded_is_carried_out_by_another_process(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    fleet.paused_on("pay").await;
    fleet.loaded_and_approved().await.record().await.unwrap();
    assert_eq!(fleet.state().await, RunState::Ready);
    fleet.load().await.resume().await.unwrap();
    assert_eq!(fleet.trace.finished(), ["0"]);
}

async fn of_two_decisions_that_are_recorded_the_second_is_a_conflict(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    fleet.paused_on("pay").await;
    let (mut approving, mut denying) = (fleet.loaded_and_approved().await, fleet.load().await);
    denying.run_mut().deny("0", "no").unwrap();
    denying.record().await.unwrap();
    assert_conflict(approving.record().await);
}

async fn a_saved_copy_cannot_approve_a_call_that_a_new_prompt_has_cancelled(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let mut copy = fleet.paused_on("pay").await;
    fleet.load().await.prompt("Never mind.").await.unwrap();
    copy.approve("0").unwrap();
    assert_conflict(fleet.replica().resume(copy).await);
    assert_eq!(fleet.trace.started(), NOTHING);
}

async fn a_saved_copy_cannot_approve_a_call_whose_denial_is_stored(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    let mut copy = fleet.paused_on("pay").await;
    let mut denied = copy.clone();
    denied.deny("0", "no").unwrap();
    Recorder::new(store).record(&denied).await.unwrap();
    copy.approve("0").unwrap();
    assert_conflict(fleet.replica().resume(copy).await);
}

async fn a_saved_copy_cannot_change_an_approval_that_is_stored(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let undecided = fleet.paused_on("pay").await;
    let mut conversation = fleet.load().await;
    conversation.run_mut().approve_edited("0", r#"{"cents":10}"#).unwrap();
    conversation.record().await.unwrap();

    let (mut approved, mut denied) = (undecided.clone(), undecided.clone());
    approved.approve("0").unwrap();
    denied.deny("0", "no").unwrap();
    let mut claimed = approved.clone();
    claimed.start_call("0").unwrap();
    assert_eq!(Recorder::new(fleet.store.clone()).record(&claimed).await.unwrap_err().kind(), StoreErrorKind::Conflict);
    for copy in [undecided, approved, denied] {
        assert_conflict(fleet.replica().resume(copy).await);
    }
    assert_eq!(texts(fleet.load().await.resume().await.unwrap().results()), [r#"{"cents":10}"#]);
}

async fn a_saved_copy_with_the_approval_that_is_stored_carries_it_out(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let mut copy = fleet.paused_on("pay").await;
    fleet.loaded_and_approved().await.record().await.unwrap();
    copy.approve("0").unwrap();
    fleet.replica().resume(copy).await.unwrap();
    assert_eq!(fleet.trace.finished(), ["0"]);
}

async fn a_denial_that_loses_to_an_approval_is_not_reported_as_made(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    fleet.paused_on("pay").await;
    let mut denying = fleet.load().await;
    denying.run_mut().deny("0", "no").unwrap();
    fleet.loaded_and_approved().await.resume().await.unwrap();

    let mut events = denying.resume().stream();
    assert!(matches!(events.next().await, Some(RunEvent::Failed { .. })));
    assert_conflict(events.finish().await);
    assert_outcome_unknown(denying.run().results().next().unwrap());
}

async fn a_saved_copy_cannot_say_that_a_call_in_flight_did_not_run(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let mut stale = fleet.replica().restore(fleet.paused_on("slow_pay").await);
    let mut running = fleet.loaded_and_approved().await;
    let (won, lost) = fleet.during(running.resume(), stale.prompt("Never mind.").into_future()).await;
    assert_conflict(lost);
    assert_eq!(won.unwrap().answer(), Some("Done."));
}

async fn a_driver_of_ones_own_cannot_claim_a_call_that_another_has_claimed(store: impl Store + Clone) {
    let mut run = Fleet::on(store.clone()).paused_on("pay").await;
    run.approve("0").unwrap();
    run.start_call("0").unwrap();
    Recorder::new(store.clone()).record(&run).await.unwrap();
    assert_eq!(Recorder::new(store).record(&run).await.unwrap_err().kind(), StoreErrorKind::Conflict);
}

async fn a_call_that_was_handed_out_can_be_answered_by_another_process(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let mut copy = fleet.paused_on("ask").await;
    copy.answer_call("0", Ok("Blue.".into())).unwrap();
    assert_eq!(texts(fleet.replica().resume(copy).await.unwrap().results()), ["Blue."]);
}

async fn resuming_an_abandoned_run_tells_the_store(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let mut run = fleet.paused_on("pay").await;
    run.abandon();
    fleet.replica().resume(run).await.unwrap();
    assert_eq!(fleet.load().await.run().stop(), Some(&Stop::Cancelled));
}

async fn starting_a_conversation_under_an_id_that_is_taken_is_a_conflict(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    fleet.paused_on("pay").await;
    assert_conflict(fleet.begin().prompt("Go.").await);
}

async fn loading_an_unknown_conversation_gives_none(store: impl Store + Clone) {
    assert!(Fleet::on(store).replica().load("other").await.unwrap().is_none());
}

async fn a_turn_on_a_loaded_conversation_writes_only_what_is_new(store: impl Store + Clone) {
    let fleet = Fleet::on(store.clone());
    fleet.begin().prompt("An early prompt.").await.unwrap();
    let before = store.read("c", 0).await.unwrap().len();
    fleet.load().await.prompt("A later one.").await.unwrap();
    let written = format!("{:?}", store.read("c", before as u64).await.unwrap());
    assert_has(&written, &["A later one."]);
    assert!(!written.contains("early"), "{written}");
    assert!(!written.contains("slow_pay"), "{written}");
}

async fn reloading_gives_what_another_process_has_added(store: impl Store + Clone) {
    let fleet = Fleet::on(store);
    let mut first = fleet.begin();
    first.prompt("One.").await.unwrap();
    let second = fleet.load().await.prompt("call write").await.unwrap();
    let mut reloaded = first.reload().await.unwrap().unwrap();
    assert_eq!(reloaded.run(), &second);
    assert_eq!(reloaded.prompt("Three.").await.unwrap().answer(), Some("Done."));
}
