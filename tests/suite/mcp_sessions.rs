//! The sessions that clients of the old revision open over HTTP.

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Notify;
use toolwright::mcp::{HttpOptions, McpServer};
use toolwright::{Context, Tool};

use crate::mcp::{OLD, served};
use crate::mcp_callers::{ada_and_bob, by_token};
use crate::mcp_http::{Caller, last_message, start};
use crate::support::*;

#[tokio::test]
async fn a_session_does_not_exist_for_another_user() {
    let (ada, mut bob) = ada_and_bob(OLD).await;
    bob.session = ada.session.clone();
    assert_eq!(bob.status().await, 404);
    assert_eq!(bob.listen().await.status(), 404);
}

#[tokio::test]
async fn another_user_cannot_end_a_session() {
    let (ada, mut bob) = ada_and_bob(OLD).await;
    bob.session = ada.session.clone();
    bob.builder(Method::DELETE).send().await.unwrap();
    assert_eq!(ada.status().await, 200);
}

async fn server_with_sessions(most: usize) -> String {
    start(served(&Trace::default()), HttpOptions::new().authenticate(by_token).max_sessions(most)).await
}

#[tokio::test]
async fn a_session_outlasts_its_owners_token() {
    let mut ada = Caller::connect(&server_with_sessions(10).await, OLD, "ada").await;
    ada.token = "ada-renewed";
    assert_eq!(ada.status().await, 200);
}

#[tokio::test]
async fn without_an_authenticator_a_session_belongs_to_its_authorization_header() {
    let url = start(served(&Trace::default()), HttpOptions::new()).await;
    let mut caller = Caller::connect(&url, OLD, "one").await;
    assert_eq!(caller.status().await, 200);
    caller.token = "another";
    assert_eq!(caller.status().await, 404);
}

#[tokio::test]
async fn a_session_past_the_limit_ends_the_one_that_was_used_longest_ago() {
    let url = server_with_sessions(2).await;
    let first = Caller::connect(&url, OLD, "ada").await;
    let second = Caller::connect(&url, OLD, "ada").await;
    first.names().await;
    let third = Caller::connect(&url, OLD, "ada").await;
    assert_eq!([first.status().await, second.status().await, third.status().await], [200, 404, 200]);
}

#[tokio::test]
async fn a_flood_of_sessions_ends_its_own() {
    let url = server_with_sessions(3).await;
    let ada = Caller::connect(&url, OLD, "ada").await;
    for _ in 0..10 {
        Caller::connect(&url, OLD, "bob").await;
    }
    assert_eq!(ada.status().await, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_reader_does_not_hold_up_its_sessions_other_calls() {
    let has_flooded = Arc::new(Notify::new());
    let flooded = has_flooded.clone();
    // Far more than the buffers of a socket take.
    let flood = move |_: Value, context: Context| {
        let flooded = flooded.clone();
        async move {
            for _ in 0..3_000 {
                context.progress("x".repeat(10_000));
                tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            }
            flooded.notify_one();
            Ok("over")
        }
    };
    let tools = [Tool::from_fn("flood", flood).read_only(), multiply_tool()];
    let caller = Caller::connect(&start(McpServer::new(registry_of(tools)), HttpOptions::new()).await, OLD, "").await;

    let unread = caller.post("tools/call", json!({"name": "flood"})).await;
    has_flooded.notified().await;

    assert_eq!(caller.text_of("multiply", json!({"a": 6, "b": 7})).await, "42");
    assert_eq!(last_message(unread).await["result"]["content"][0]["text"], "over");
}

#[tokio::test]
async fn a_flood_of_busy_sessions_ends_its_own() {
    let url = server_with_sessions(3).await;
    let ada = Caller::connect(&url, OLD, "ada").await;
    let mut running = Vec::new();
    for _ in 0..5 {
        let bob = Caller::connect(&url, OLD, "bob").await;
        running.push(bob.post("tools/call", json!({"name": "slow"})).await);
    }
    assert_eq!(ada.status().await, 200);
}
