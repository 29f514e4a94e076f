//! The JSON that programs send on or keep themselves: listings, events and a model's errors.
//!
//! The fixtures must be read, whole, for good, so never write them again.

use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolwright::model::{Delta, ModelError, ModelErrorKind};
use toolwright::store::{Listing, RunState};
use toolwright::{AgentErrorKind, CallEvent, ClientEvent, ClientEventKind, Need, RunEvent, Stop};

use crate::support::*;

/// The value on each line, which must also be written back as it stands.
#[track_caller]
fn read_whole<T: Serialize + DeserializeOwned>(lines: &str) -> Vec<T> {
    let mut values = Vec::new();
    for line in lines.lines() {
        let value: T = serde_json::from_str(line).unwrap();
        assert_eq!(serde_json::to_value(&value).unwrap(), json(line));
        values.push(value);
    }
    values
}

fn listings() -> Vec<Listing> {
    read_whole(include_str!("fixtures/state/listings-v1.jsonl"))
}

#[test]
fn a_saved_listing_keeps_its_owner_state_and_pending_calls() {
    let listing = listings().remove(1);
    assert_eq!(listing.conversation, "fixture");
    assert_eq!(listing.owner.as_deref(), Some("ada"));
    assert_eq!(listing.state, RunState::Paused);
    assert_eq!(listing.pending[0].call.name(), "charge");
    assert_eq!(listing.pending[0].parent.as_deref(), Some("c0"));
}

#[test]
fn a_saved_listings_time_is_milliseconds_since_1970() {
    assert_eq!(listings()[0].updated_at, UNIX_EPOCH + Duration::from_millis(1_798_703_110_129));
}

/// This fixture and the next hold three runs: one with a background call, one that pauses in a script, one that fails.
fn client_events() -> Vec<ClientEvent> {
    read_whole(include_str!("fixtures/state/client-events-v1.jsonl"))
}

fn run_events() -> Vec<RunEvent> {
    read_whole(include_str!("fixtures/state/run-events-v1.jsonl"))
}

#[test]
fn every_kind_of_client_event_keeps_its_json() {
    let mut kinds = Vec::new();
    for event in client_events() {
        kinds.push(serde_json::to_value(event).unwrap()["type"].as_str().unwrap().to_owned());
    }
    kinds.sort();
    kinds.dedup();
    assert_eq!(
        kinds.join(" "),
        "arguments call_ended call_progressed call_started call_updated failed finished paused step_ended text"
    );
}

#[test]
fn a_saved_client_event_of_a_nested_call_keeps_its_origin() {
    let origin = client_events().remove(10).origin;
    assert_eq!(origin.conversation.as_deref(), Some("fixture"));
    assert_eq!(origin.run.as_deref(), Some("second"));
    assert_eq!(origin.parent.as_deref(), Some("script"));
}

#[test]
fn a_saved_client_event_keeps_the_calls_that_wait() {
    let event = client_events().remove(12);
    let ClientEventKind::Paused { pending, .. } = event.kind else { panic!("{event:?}") };
    assert_eq!(pending[0].id, "script/2");
    assert_eq!(pending[0].name, "charge");
    assert_eq!(pending[0].arguments, r#"{"cents":60}"#);
    assert_eq!(pending[0].need, Need::Approval);
    assert_eq!(pending[0].parent.as_deref(), Some("script"));
}

#[test]
fn saved_run_events_still_name_a_streamed_call_and_its_update() {
    let events = run_events();
    assert_eq!(events[0], RunEvent::Delta(Delta::Call { index: 0, id: "c1".into(), name: "export".into() }));
    let RunEvent::Call(CallEvent::Updated { update_id, .. }) = &events[4] else { panic!("{:?}", events[4]) };
    assert_eq!(update_id.as_deref(), Some("c1"));
}

#[test]
fn saved_run_events_still_say_how_each_run_ended() {
    let events = run_events();
    assert!(matches!(&events[8], RunEvent::Finished { stop: Stop::Answer, .. }), "{:?}", events[8]);
    assert!(matches!(&events[14], RunEvent::Paused { pending, .. } if pending.len() == 1), "{:?}", events[14]);
    assert!(matches!(&events[15], RunEvent::Failed { kind: AgentErrorKind::Model, .. }), "{:?}", events[15]);
}

fn model_errors() -> Vec<ModelError> {
    read_whole(include_str!("fixtures/state/model-errors-v1.jsonl"))
}

#[test]
fn a_saved_model_error_keeps_all_that_the_provider_said() {
    let error = model_errors().remove(0);
    assert_eq!(
        error.to_string(),
        "rate limited: Slow down (HTTP 429) (request req_2) (model anthropic:claude-haiku-5-5)"
    );
    assert_eq!(error.retry_after(), Some(Duration::from_secs(3)));
    assert!(error.is_retryable());
}

#[test]
fn a_saved_model_error_keeps_that_hosted_tools_may_have_run() {
    let error = model_errors().remove(1);
    assert_eq!(error.kind(), ModelErrorKind::Unavailable);
    assert_eq!(serde_json::to_value(error).unwrap()["may_have_run_tools"], true);
}
