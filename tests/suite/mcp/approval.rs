//! Asking the client for approval, in both revisions.

use serde_json::{Value, json};

use super::{NEW, OLD, Wire, served};
use crate::support::*;

#[tokio::test]
async fn an_old_client_is_asked_for_approval_by_elicitation() {
    let mut wire = Wire::open(served(&Trace::default()), OLD, json!({"elicitation": {}})).await;
    for (action, is_error) in [("accept", false), ("decline", true), ("cancel", true)] {
        let question = wire.call("guarded", json!({"n": 1})).await;
        assert_eq!(question["params"]["message"], r#"Allow guarded to run with {"n":1}?"#);
        wire.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}})).await;
        assert_eq!(wire.next().await["result"]["isError"], is_error, "{action}");
    }
}

/// The result of a call by a client of the new revision, to a server that has seen no earlier call.
async fn call_a_fresh_replica(trace: &Trace, params: Value) -> Value {
    let mut wire = Wire::open(served(trace), NEW, json!({"elicitation": {"form": {}}})).await;
    wire.ask("tools/call", params).await["result"].take()
}

/// Calls `guarded` with `{"n": 1}`, and gives the parameters that repeat the call with this answer to its question.
async fn answered_call(trace: &Trace, action: &str) -> Value {
    let mut params = json!({"name": "guarded", "arguments": {"n": 1}});
    let question = call_a_fresh_replica(trace, params.clone()).await;
    assert_eq!(question["resultType"], "input_required");
    params["requestState"] = question["requestState"].clone();
    params["inputResponses"] = json!({"approval": {"action": action}});
    params
}

#[tokio::test]
async fn a_new_client_can_bring_its_approval_to_any_replica() {
    let trace = Trace::default();
    let approved = answered_call(&trace, "accept").await;
    assert_eq!(call_a_fresh_replica(&trace, approved).await["structuredContent"], json!({"n": 1}));
}

#[tokio::test]
async fn a_new_clients_approval_does_not_cover_other_arguments() {
    let trace = Trace::default();
    let mut approved = answered_call(&trace, "accept").await;
    approved["arguments"] = json!({"n": 2});
    assert_eq!(call_a_fresh_replica(&trace, approved).await["resultType"], "input_required");
    assert_eq!(trace.entries().len(), 0, "the tool ran");
}

#[tokio::test]
async fn a_call_that_a_new_client_declines_does_not_run() {
    let trace = Trace::default();
    let declined = answered_call(&trace, "decline").await;
    assert_eq!(call_a_fresh_replica(&trace, declined).await["isError"], true);
    assert_eq!(trace.entries().len(), 0, "the tool ran");
}
