//! Calls that are given to the server as JSON, without a connection.

use serde_json::{Value, json};
use toolwright::mcp::{Identity, McpRequest, McpServer};
use toolwright::{Scope, State, tool};

use super::served;
use crate::support::*;

#[tokio::test]
async fn a_call_by_json_passes_the_gates() {
    let trace = Trace::default();
    for name in ["guarded", "forbidden"] {
        let result = served(&trace).call_tool(json!({"name": name}), McpRequest::new()).await.unwrap();
        assert_eq!(result["isError"], true, "{name}");
    }
    assert_eq!(trace.entries(), NOTHING);
}

#[tokio::test]
async fn a_call_by_json_cannot_reach_a_hidden_tool() {
    let server = served(&Trace::default()).visible_if(|_, scope| scope.state::<u8>().is_some());
    let params = json!({"name": "multiply", "arguments": {"a": 6, "b": 7}});
    let allowed = McpRequest::new().with_identity(Identity::new("ada", Scope::new().with_state(1_u8)));
    assert_eq!(server.call_tool(params.clone(), allowed).await.unwrap()["content"][0]["text"], "42");
    assert_eq!(server.call_tool(params, McpRequest::new()).await.unwrap_err().code, -32602);
}

#[tool]
fn trace_id(request: State<McpRequest>) -> Value {
    request.meta()["trace"].clone()
}

#[tokio::test]
async fn a_call_by_json_keeps_the_meta_of_its_params() {
    let server = McpServer::new(registry_of([trace_id_tool()]));
    let result = server.call_tool(json!({"name": "trace_id", "_meta": {"trace": 7}}), McpRequest::new()).await;
    assert_eq!(result.unwrap()["content"][0]["text"], "7");
}
