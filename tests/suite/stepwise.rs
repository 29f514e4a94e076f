//! A run that is made one step at a time, each in another process.

use toolwright::store::RunState;
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{Agent, AgentErrorKind, RunEvent};

use crate::background::export_tool;
use crate::fleet::Fleet;
use crate::store::assert_conflict;
use crate::support::*;

#[tokio::test]
async fn one_step_makes_one_request_and_its_calls() {
    let run = Fleet::on(MemoryStore::new()).begin().prompt("call write write").one_step().await.unwrap();
    assert_eq!(run.stop(), None);
    assert_eq!(call_ids(run.results()), ["0", "1"]);
}

#[tokio::test]
async fn another_process_makes_the_next_step_at_once() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.begin().prompt("call write").one_step().await.unwrap();
    assert_eq!(fleet.state().await, RunState::Ready);
    assert_eq!(fleet.load().await.resume().one_step().await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn the_stream_of_a_step_does_not_say_that_the_run_has_finished() {
    let mut conversation = Fleet::on(MemoryStore::new()).begin();
    let events: Vec<_> = futures_util::StreamExt::collect(conversation.prompt("call write").one_step().stream()).await;
    assert!(matches!(events.last(), Some(RunEvent::StepEnded(_))), "{events:?}");
}

#[tokio::test(start_paused = true)]
async fn a_step_waits_for_its_background_calls_and_stores_their_results() {
    let model = ScriptedModel::new().reply(reply_of(calls(&["export"])));
    let tools = registry_of([export_tool().cancellable()]);
    let agent = Agent::builder(model).tools(tools).store(MemoryStore::new()).build().unwrap();
    agent.conversation_with_id("c").prompt("Export.").one_step().await.unwrap();
    let loaded = agent.load("c").await.unwrap().unwrap();
    assert_eq!(call_ids(loaded.run().waiting_results()), ["0_update_1", "0_final"]);
    assert_eq!(kinds(loaded.run().waiting_results()), [None, None]);
}

#[tokio::test]
async fn a_run_is_stored_under_the_id_that_it_was_given() {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.begin().prompt("Hello.").run_id("job-1").await.unwrap();
    assert_eq!(fleet.load().await.run().id(), "job-1");
}

/// The conversation after the runs `job-1` and `job-2`.
async fn after_two_jobs() -> Fleet<MemoryStore> {
    let fleet = Fleet::on(MemoryStore::new());
    fleet.begin().prompt("call write").run_id("job-1").await.unwrap();
    fleet.load().await.prompt("Hello.").run_id("job-2").await.unwrap();
    fleet
}

#[tokio::test]
async fn a_job_that_is_delivered_again_is_refused_however_long_ago_it_ran() {
    let fleet = after_two_jobs().await;
    for id in ["job-1", "job-2"] {
        let error = fleet.load().await.prompt("call write").run_id(id).await.unwrap_err();
        assert_eq!(error.kind(), AgentErrorKind::Settings);
    }
    assert_eq!(fleet.trace.started(), ["0"]);
}

#[tokio::test]
async fn a_saved_copy_cannot_take_the_id_of_an_earlier_run_either() {
    let fleet = after_two_jobs().await;
    let mut copy = fleet.replica().restore(fleet.load().await.save());
    assert_conflict(copy.prompt("call write").run_id("job-1").await);
}
