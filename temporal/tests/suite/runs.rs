//! Starting a run, its state and gates on the worker, and what its payloads hold.

use serde_json::json;
use toolwright::model::{Echo, Settings};
use toolwright::store::Filter;
use toolwright::{Executor, Policy, Registry, Scope, State, Stop, tool};
use toolwright_temporal::{ErrorKind, Job};

use crate::support::*;

#[tokio::test]
#[ignore = "needs a server"]
async fn a_run_makes_its_call_and_answers() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("write", json!({"to": 7}))).await.unwrap();
    assert_eq!(desk.with_worker(run.outcome()).await.unwrap().answer.unwrap(), r#"{"to":7}"#);
    assert_eq!(desk.effects(), [r#"write {"to":7}"#]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn the_next_job_goes_on_with_the_conversation() {
    let desk = Desk::new().await;
    desk.with_worker(async {
        for prompt in ["One.", "Two."] {
            desk.queue.start(Job::prompt(&desk.id, prompt)).await.unwrap().outcome().await.unwrap();
        }
    })
    .await;
    assert_eq!(desk.stored().await.history().len(), 4);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_conversation_has_one_run_at_a_time() {
    let desk = Desk::new().await;
    desk.queue.start(Job::prompt(&desk.id, "One.")).await.unwrap();
    assert_eq!(desk.queue.start(Job::prompt(&desk.id, "Two.")).await.unwrap_err().kind(), ErrorKind::AlreadyRunning);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_run_that_paused_outside_temporal_is_resumed_on_it() {
    let desk = Desk::new().await;
    let prompt = r#"{"tool_calls": [{"id": "c1", "name": "pay", "arguments": {"cents": 60}}]}"#;
    desk.agent().conversation_with_id(&desk.id).prompt(prompt).await.unwrap();
    let run = desk.queue.start(Job::resume(&desk.id)).await.unwrap();
    let outcome = desk.with_worker(async {
        run.approve(&run.wait_for_pending().await.unwrap()[0].id).await.unwrap();
        run.outcome().await.unwrap()
    });
    assert_eq!(outcome.await.answer.unwrap(), "paid 60");
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_jobs_settings_hold() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("write", json!({})).settings(Settings::new().max_steps(1))).await.unwrap();
    assert_eq!(desk.with_worker(run.outcome()).await.unwrap().stop, Stop::MaxSteps);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_jobs_profile_holds_in_every_step() {
    let desk = Desk::new().await;
    let agent = desk.builder(Echo).tools(Registry::default()).profile("staff", desk.tools()).build().unwrap();
    let run = desk.queue.start(desk.job("pay", json!({"cents": 60})).profile("staff")).await.unwrap();
    beside(desk.queue.worker(agent), async {
        run.approve(&run.wait_for_pending().await.unwrap()[0].id).await.unwrap();
        run.outcome().await.unwrap();
    })
    .await;
    assert_eq!(desk.effects(), ["pay 60"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_job_gives_a_new_conversation_its_owner() {
    let desk = Desk::new().await;
    let run = desk.queue.start(Job::prompt(&desk.id, "Hello.").owner("ada")).await.unwrap();
    desk.with_worker(run.outcome()).await.unwrap();
    assert_eq!(desk.agent().list(Filter::new().owner("ada")).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_job_cannot_write_in_another_owners_conversation() {
    let desk = Desk::new().await;
    let before = desk.agent().conversation_with_id(&desk.id).with_owner("ada").prompt("Hello.").await.unwrap();
    let run = desk.queue.start(Job::prompt(&desk.id, "Me too.").owner("bob")).await.unwrap();
    assert_has(&desk.with_worker(run.outcome()).await.unwrap_err().to_string(), "owner");
    assert_eq!(desk.stored().await, before);
}

// Scope and gates

struct Token(String);

/// Say who is asking.
#[tool]
fn who(token: State<Token>) -> String {
    format!("the holder of {} of {} letters", token.0, token.0.len())
}

#[tokio::test]
#[ignore = "needs a server"]
async fn state_is_built_from_the_key_and_its_secret_enters_no_payload() {
    let desk = Desk::new().await;
    let agent = desk.builder(Echo).tools(Registry::builder().with(who_tool()).build().unwrap()).build().unwrap();
    let worker = desk.queue.worker(agent).scope(async |user: String| {
        let token = format!("{user}s-token");
        Ok(Scope::new().with_secret(&token).with_state(Token(token)))
    });
    let run = desk.queue.start(desk.job("who", json!({})).scope_key("ada")).await.unwrap();
    assert_eq!(beside(worker, run.outcome()).await.unwrap().answer.unwrap(), "the holder of [secret] of 10 letters");
    assert!(desk.history_has(&run, "the holder of").await);
    assert!(!desk.history_has(&run, "adas-token").await);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_secret_in_a_pending_calls_arguments_enters_no_payload() {
    let desk = Desk::new().await;
    let model = toolwright::testing::ScriptedModel::new().call("publish", r#"{"token": "adas-token"}"#);
    let worker = desk.queue.worker(desk.builder(model).build().unwrap());
    let worker = worker.scope(async |()| Ok(Scope::new().with_secret("adas-token")));
    let run = desk.queue.start(Job::prompt(&desk.id, "Publish.")).await.unwrap();
    let pending = beside(worker, run.wait_for_pending()).await.unwrap();
    assert_has(pending[0].arguments.as_ref().unwrap(), "[secret]");
    assert!(!desk.history_has(&run, "adas-token").await);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn an_approved_call_is_still_held_to_the_workers_policy() {
    let desk = Desk::new().await;
    let run = desk.with_worker(desk.paused()).await;
    let strict = Executor::builder(desk.tools()).policy(Policy::new().deny_names(["pay"])).build();
    beside(desk.queue.worker(desk.builder(Echo).tools(strict).build().unwrap()), async {
        run.approve("c1").await.unwrap();
        run.outcome().await.unwrap();
    })
    .await;
    assert_eq!(desk.effects(), NOTHING);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_scope_that_is_narrowed_on_the_worker_refuses_the_call() {
    let desk = Desk::new().await;
    let worker = desk.queue.worker(desk.agent()).scope(async |()| Ok(Scope::new().narrowed(|name| name != "write")));
    let run = desk.queue.start(desk.job("write", json!({}))).await.unwrap();
    assert_has(&beside(worker, run.outcome()).await.unwrap().answer.unwrap(), "Error");
    assert_eq!(desk.effects(), NOTHING);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_job_with_a_key_fails_on_a_worker_that_would_ignore_it() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("write", json!({})).scope_key("ada")).await.unwrap();
    assert_has(&desk.with_worker(run.outcome()).await.unwrap_err().to_string(), "no `scope`");
    assert_eq!(desk.effects(), NOTHING);
}

// Sizes

#[tokio::test]
#[ignore = "needs a server"]
async fn an_answer_past_temporals_limit_stays_in_the_store() {
    let desk = Desk::new().await;
    let agent = desk.builder(toolwright::testing::ScriptedModel::new().text("x".repeat(3_000_000))).build().unwrap();
    let run = desk.queue.start(Job::prompt(&desk.id, "Talk.")).await.unwrap();
    assert_eq!(beside(desk.queue.worker(agent), run.outcome()).await.unwrap().answer, None);
    assert_eq!(desk.stored().await.answer().unwrap().len(), 3_000_000);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn long_arguments_of_a_pending_call_stay_in_the_store() {
    let desk = Desk::new().await;
    let run = desk.queue.start(desk.job("publish", json!({"text": "x".repeat(9_000)}))).await.unwrap();
    assert_eq!(desk.with_worker(run.wait_for_pending()).await.unwrap()[0].arguments, None);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_job_that_is_too_large_is_refused() {
    let desk = Desk::new().await;
    let error = desk.queue.start(Job::prompt(&desk.id, "x".repeat(1024 * 1024))).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Rejected);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_job_whose_key_no_worker_could_read_is_refused() {
    let desk = Desk::new().await;
    let mut key = json!(0);
    for _ in 0..200 {
        key = json!([key]);
    }
    let error = desk.queue.start(Job::prompt(&desk.id, "Hello.").scope_key(key)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Rejected);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_job_whose_conversations_id_is_too_long_is_refused() {
    let error = Desk::new().await.queue.start(Job::prompt("x".repeat(1_000), "Hello.")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Rejected);
}
