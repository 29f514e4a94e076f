//! Models, scopes and stores that fail.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use toolwright::model::{Echo, ModelError, ModelErrorKind};
use toolwright::store::{Entry, Store, StoreError};
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{Agent, Scope};
use toolwright_temporal::{ErrorKind, Job};

use crate::support::*;

#[tokio::test]
#[ignore = "needs a server"]
async fn a_model_that_times_out_is_asked_again_with_the_prompt_stored_once() {
    let desk = Desk::new().await;
    let model = ScriptedModel::new().error(ModelError::new(ModelErrorKind::Timeout, "busy")).text("Hello.");
    let run = desk.queue.start(Job::prompt(&desk.id, "Hello?")).await.unwrap();
    beside(desk.queue.worker(desk.builder(model).build().unwrap()), run.outcome()).await.unwrap();
    assert_eq!(desk.stored().await.history().len(), 2);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn an_error_that_will_not_pass_fails_the_run_and_another_job_resumes_it() {
    let desk = Desk::new().await;
    let model = ScriptedModel::new().error(ModelError::new(ModelErrorKind::BadRequest, "no such model")).text("Hello.");
    let outcome = beside(desk.queue.worker(desk.builder(model).build().unwrap()), async {
        let error = desk.queue.start(Job::prompt(&desk.id, "Hello?")).await.unwrap().outcome().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Failed);
        assert_has(&error.to_string(), "no such model");
        desk.queue.start(Job::resume(&desk.id)).await.unwrap().outcome().await.unwrap()
    });
    assert_eq!(outcome.await.answer.unwrap(), "Hello.");
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_secret_in_a_models_error_enters_no_payload() {
    let desk = Desk::new().await;
    let model = ScriptedModel::new().error(ModelError::new(ModelErrorKind::BadRequest, "adas-token is wrong"));
    let worker = desk.queue.worker(desk.builder(model).build().unwrap());
    let worker = worker.scope(async |()| Ok(Scope::new().with_secret("adas-token")));
    let run = desk.queue.start(Job::prompt(&desk.id, "Hello?")).await.unwrap();
    assert_has(&beside(worker, run.outcome()).await.unwrap_err().to_string(), "[secret] is wrong");
    assert!(!desk.history_has(&run, "adas-token").await);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_key_of_another_type_fails_the_run() {
    let desk = Desk::new().await;
    let worker = desk.queue.worker(desk.agent()).scope(async |_: u32| Ok(Scope::new()));
    let run = desk.queue.start(Job::prompt(&desk.id, "Hello?").scope_key("ada")).await.unwrap();
    assert_has(&beside(worker, run.outcome()).await.unwrap_err().to_string(), "key does not fit");
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_panic_on_the_worker_fails_the_run_instead_of_being_tried_for_ever() {
    let desk = Desk::new().await;
    let worker = desk.queue.worker(desk.agent()).scope(async |()| panic!("a mistake"));
    let run = desk.queue.start(Job::prompt(&desk.id, "Hello?")).await.unwrap();
    assert_has(&beside(worker, run.outcome()).await.unwrap_err().to_string(), "panicked");
}

#[tokio::test]
#[ignore = "needs a server"]
async fn an_agent_without_a_store_fails_the_run() {
    let desk = Desk::new().await;
    let run = desk.queue.start(Job::prompt(&desk.id, "Hello?")).await.unwrap();
    let worker = desk.queue.worker(Agent::builder(Echo).build().unwrap());
    assert_has(&beside(worker, run.outcome()).await.unwrap_err().to_string(), "no store");
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_job_for_a_deleted_conversation_fails() {
    let desk = Desk::new().await;
    desk.agent().conversation_with_id(&desk.id).prompt("Hello.").await.unwrap();
    desk.store.delete(&desk.id).await.unwrap();
    let run = desk.queue.start(Job::prompt(&desk.id, "Hello?")).await.unwrap();
    assert_has(&desk.with_worker(run.outcome()).await.unwrap_err().to_string(), "deleted");
}

/// The first append that holds `text` lands, and is reported as having failed.
struct LosesAnswer {
    store: MemoryStore,
    text: &'static str,
    has_failed: AtomicBool,
}

impl Store for LosesAnswer {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        self.store.append(conversation, position, entries).await?;
        let is_hit = entries.iter().any(|entry| entry.to_json().contains(self.text));
        if is_hit && !self.has_failed.swap(true, Ordering::Relaxed) {
            return Err(StoreError::unavailable("the connection was lost"));
        }
        Ok(())
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        self.store.read(conversation, position).await
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn an_activity_that_is_tried_again_after_its_write_landed_does_nothing_twice() {
    for text in [r#""prompt""#, r#""approved""#, r#""done""#] {
        let desk = Desk::new().await;
        let store = std::sync::Arc::new(LosesAnswer { store: desk.store.clone(), text, has_failed: false.into() });
        let run = desk.queue.start(desk.job("pay", json!({"cents": 60}))).await.unwrap();
        beside(desk.queue.worker(desk.builder(Echo).store(store.clone()).build().unwrap()), async {
            run.wait_for_pending().await.unwrap();
            run.approve("c1").await.unwrap();
            run.outcome().await.unwrap();
        })
        .await;
        assert!(store.has_failed.load(Ordering::Relaxed), "{text}");
        assert_eq!(desk.effects(), ["pay 60"], "{text}");
        assert_eq!(desk.stored().await.history().len(), 4, "{text}");
    }
}
