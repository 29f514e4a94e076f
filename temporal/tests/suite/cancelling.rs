//! Heartbeats: cancellation, progress, and a worker that shuts down.

use std::time::Duration;

use serde_json::json;
use temporalio_client::WorkflowDescribeOptions;
use temporalio_common::UntypedWorkflow;
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use toolwright::Stop;
use toolwright_temporal::Job;

use crate::support::*;

#[tokio::test]
#[ignore = "needs a server"]
async fn cancelling_a_paused_run_closes_it_in_the_store() {
    let desk = Desk::new().await;
    let outcome = desk.with_worker(async {
        let run = desk.paused().await;
        run.cancel().await.unwrap();
        run.outcome().await.unwrap()
    });
    assert_eq!(outcome.await.stop, Stop::Cancelled);
    assert_eq!(desk.stored().await.stop(), Some(&Stop::Cancelled));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn cancelling_stops_a_call_that_is_running() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("slow", json!({}))).await.unwrap();
    let outcome = desk.with_worker(async {
        desk.started.acquire().await.unwrap().forget();
        run.cancel().await.unwrap();
        run.outcome().await.unwrap()
    });
    assert_eq!(outcome.await.stop, Stop::Cancelled);
    assert!(desk.stored().await.results().next().unwrap().error().unwrap().is_outcome_unknown());
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_run_that_is_cancelled_before_any_worker_has_seen_it_runs_nothing() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("write", json!({}))).await.unwrap();
    run.cancel().await.unwrap();
    assert_eq!(desk.with_worker(run.outcome()).await.unwrap().stop, Stop::Cancelled);
    assert_eq!(desk.effects(), NOTHING);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_tools_progress_is_in_the_heartbeat() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("slow", json!({}))).await.unwrap();
    let workflow = desk.client.get_workflow_handle::<UntypedWorkflow>(run.workflow_id());
    let beat = desk.with_worker(async {
        desk.started.acquire().await.unwrap().forget();
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let mut description = workflow.describe(WorkflowDescribeOptions::default()).await.unwrap().into_raw();
            let Some(details) = description.pending_activities.remove(0).heartbeat_details else { continue };
            let beat: serde_json::Value = serde_json::from_slice(&details.payloads[0].data).unwrap();
            if !beat["progress"].is_null() {
                desk.released.add_permits(1);
                return beat;
            }
        }
    });
    assert_eq!(beat.await, json!({"call": "c1", "progress": {"done": 1, "total": 2, "message": null}}));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_worker_that_shuts_down_finishes_its_call_and_does_not_cancel_the_run() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("slow", json!({}))).await.unwrap();
    // With no grace, the SDK cancels the activity as soon as the shutdown begins.
    let mut options = WorkerOptions::new(&desk.id).graceful_shutdown_period(Duration::ZERO).build();
    desk.queue.worker(desk.agent()).register(&mut options).unwrap();
    let runtime = Runtime::from_current_tokio(Default::default()).unwrap();
    let mut worker = Worker::new(&runtime, desk.client.clone(), options).unwrap();
    let shut_down = worker.shutdown_handle();
    let deploy = async {
        desk.started.acquire().await.unwrap().forget();
        shut_down();
        // Long enough for several heartbeats to notice.
        tokio::time::sleep(Duration::from_secs(2)).await;
        desk.released.add_permits(1);
    };
    tokio::join!(worker.run(), deploy).0.unwrap();
    drop(worker);

    assert_eq!(desk.with_worker(run.outcome()).await.unwrap().answer.unwrap(), "slow and sure");
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_job_that_is_cancelled_before_its_first_step_is_stored_so_that_no_late_step_can_begin_it() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("write", json!({}))).await.unwrap();
    run.cancel().await.unwrap();
    desk.with_worker(run.outcome()).await.unwrap();
    assert_eq!(desk.stored().await.stop(), Some(&Stop::Cancelled));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn cancelling_a_job_neither_reads_nor_closes_another_owners_run() {
    let desk = Desk::new().await;
    let before = desk.agent().conversation_with_id(&desk.id).with_owner("ada").prompt("Private.").await.unwrap();
    for job in [Job::resume(&desk.id), Job::prompt(&desk.id, "Me too.")] {
        let run = desk.queue.start(job.owner("bob")).await.unwrap();
        run.cancel().await.unwrap();
        assert_eq!(desk.with_worker(run.outcome()).await.unwrap().answer, None);
        assert_eq!(desk.stored().await, before);
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_run_whose_scope_function_hangs_can_be_cancelled() {
    let desk = Desk::new().await;
    let started = desk.started.clone();
    let worker = desk.queue.worker(desk.agent()).scope(move |()| {
        started.add_permits(1);
        std::future::pending()
    });
    let run = desk.queue.start(desk.job("write", json!({}))).await.unwrap();
    let outcome = beside(worker, async {
        desk.started.acquire().await.unwrap().forget();
        run.cancel().await.unwrap();
        run.outcome().await.unwrap()
    });
    assert_eq!(outcome.await.stop, Stop::Cancelled);
    assert!(desk.history_has(&run, "the step was cancelled").await);
}
