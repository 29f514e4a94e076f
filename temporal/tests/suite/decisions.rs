//! Pending calls, and decisions on them.

use serde_json::json;
use toolwright::model::{Echo, Reply};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Registry, ToolCall};
use toolwright_temporal::{ErrorKind, Job};

use crate::support::*;

#[tokio::test]
#[ignore = "needs a server"]
async fn a_run_waits_with_no_worker_and_another_finishes_it() {
    let desk = Desk::new().await;
    desk.with_worker(desk.paused()).await;
    let run = desk.queue.handle(&desk.id);
    let outcome = desk.with_worker(async {
        run.approve("c1").await.unwrap();
        run.outcome().await.unwrap()
    });
    assert_eq!(outcome.await.answer.unwrap(), "paid 60");
    assert_eq!(desk.effects(), ["pay 60"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_call_that_is_denied_does_not_run() {
    let desk = Desk::new().await;
    let outcome = desk.with_worker(async {
        let run = desk.paused().await;
        run.deny("c1", "too much").await.unwrap();
        run.outcome().await.unwrap()
    });
    assert_has(&outcome.await.answer.unwrap(), "too much");
    assert_eq!(desk.effects(), NOTHING);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_decision_on_an_unknown_call_is_refused_and_leaves_no_event() {
    let desk = Desk::new().await;
    desk.with_worker(async {
        let run = desk.paused().await;
        assert_eq!(run.approve("no-such-call").await.unwrap_err().kind(), ErrorKind::Rejected);
        assert!(!desk.history_has(&run, "no-such-call").await);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a server"]
async fn edited_arguments_that_break_the_schema_are_refused_and_can_be_corrected() {
    let desk = Desk::new().await;
    desk.with_worker(async {
        let run = desk.paused().await;
        assert_has(&run.approve_edited("c1", r#"{"cents": -1}"#).await.unwrap_err().to_string(), "cents");
        run.approve_edited("c1", r#"{"cents": 6}"#).await.unwrap();
        run.outcome().await.unwrap();
    })
    .await;
    assert_eq!(desk.effects(), ["pay 6"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn of_several_decisions_at_once_one_is_accepted() {
    let desk = Desk::new().await;
    let accepted = desk.with_worker(async {
        let run = desk.paused().await;
        let edits = (1..=5).map(|cents| run.approve_edited("c1", json!({"cents": cents}).to_string()));
        let replies = futures::future::join_all(edits).await;
        run.outcome().await.unwrap();
        (1..)
            .zip(replies)
            .filter(|(_, reply)| reply.is_ok())
            .map(|(cents, _)| format!("pay {cents}"))
            .collect::<Vec<_>>()
    });
    assert_eq!(accepted.await, desk.effects());
    assert_eq!(desk.effects().len(), 1);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn an_external_call_takes_an_answer_and_no_approval() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("ask", json!({}))).await.unwrap();
    let outcome = desk.with_worker(async {
        run.wait_for_pending().await.unwrap();
        assert_has(&run.approve("c1").await.unwrap_err().to_string(), "waits for its result");
        run.answer_call("c1", Ok("Blue.".into())).await.unwrap();
        run.outcome().await.unwrap()
    });
    assert_eq!(outcome.await.answer.unwrap(), "Blue.");
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_call_inside_a_sub_agent_is_pending_and_runs_once() {
    let desk = Desk::new().await;
    let clerk = Agent::builder(Echo).tools(desk.tools()).build().unwrap().as_tool("clerk", "Pays.");
    let agent = desk.builder(Echo).tools(Registry::builder().with(clerk).build().unwrap()).build().unwrap();
    let prompt = r#"{"tool_calls": [{"name": "write", "arguments": {}}, {"name": "pay", "arguments": {"cents": 60}}]}"#;
    let run = desk.queue.start(desk.job("clerk", json!({"prompt": prompt}))).await.unwrap();
    beside(desk.queue.worker(agent), async {
        let pending = run.wait_for_pending().await.unwrap();
        assert_eq!(pending[0].parent.as_deref(), Some("c1"));
        run.approve(&pending[0].id).await.unwrap();
        run.outcome().await.unwrap();
    })
    .await;
    assert_eq!(desk.effects(), ["write {}", "pay 60"]);
}

/// The server of `scripts/check-fleet` has the workflow continue as new on the way.
#[tokio::test]
#[ignore = "needs a server"]
async fn more_pending_calls_than_a_report_holds_are_all_decided() {
    let desk = Desk::new().await;
    let mut reply = Reply::default();
    for cents in 0..70 {
        reply = reply.with_call(ToolCall::new("pay", json!({"cents": cents}).to_string()));
    }
    let pay = desk.tools().get("pay").unwrap().concurrent();
    let agent = desk.builder(ScriptedModel::new().reply(reply).text("Done."));
    let agent = agent.tools(Registry::builder().with(pay).build().unwrap()).build().unwrap();
    let run = desk.queue.start(Job::prompt(&desk.id, "Pay them all.")).await.unwrap();
    beside(desk.queue.worker(agent), async {
        assert_eq!(run.wait_for_pending().await.unwrap().len(), 32);
        while let Some(call) = run.wait_for_pending().await.unwrap().pop() {
            run.approve(&call.id).await.unwrap();
        }
        run.outcome().await.unwrap();
    })
    .await;
    assert_eq!(desk.effects().len(), 70);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_decision_that_is_too_large_is_refused() {
    let desk = Desk::new().await;
    let error = desk.queue.handle(&desk.id).deny("c1", &"x".repeat(1024 * 1024)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Rejected);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_run_that_was_never_started_is_not_found() {
    let desk = Desk::new().await;
    assert_eq!(desk.queue.handle(&desk.id).pending().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn the_handle_of_a_run_that_has_ended_neither_sees_nor_decides_a_later_runs_calls() {
    let desk = Desk::new().await;
    desk.with_worker(async {
        let earlier = desk.queue.start(Job::prompt(&desk.id, "Hello.")).await.unwrap();
        earlier.outcome().await.unwrap();
        desk.paused().await;
        assert_eq!(earlier.wait_for_pending().await.unwrap(), []);
        assert_eq!(earlier.approve("c1").await.unwrap_err().kind(), ErrorKind::Rejected);
    })
    .await;
}
