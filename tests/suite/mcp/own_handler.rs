//! Our tools in an rmcp handler of the user's own.

use serde_json::json;

use super::{NEW, OLD, Wire};

#[expect(dead_code, reason = "its `main` is not run here")]
#[path = "../../../examples/own_handler.rs"]
mod example;

async fn wire_to_an_own_handler(version: &'static str) -> Wire {
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    tokio::spawn(async { rmcp::serve_server(example::Handler::new(), theirs).await.unwrap().waiting().await });
    Wire::over(ours, version, json!({})).await
}

#[tokio::test]
async fn an_own_handler_lists_our_tools_beside_its_resources() {
    for version in [OLD, NEW] {
        let mut wire = wire_to_an_own_handler(version).await;
        assert_eq!(wire.ask("tools/list", json!({})).await["result"]["tools"][0]["name"], "greet", "{version}");
        assert_eq!(wire.ask("resources/list", json!({})).await["result"]["resources"][0]["name"], "today", "{version}");
    }
}

#[tokio::test]
async fn an_own_handlers_call_knows_its_client() {
    for version in [OLD, NEW] {
        let response = wire_to_an_own_handler(version).await.call("greet", json!({"name": "Ada"})).await;
        assert_eq!(response["result"]["content"][0]["text"], "Hello, Ada at test.", "{version}");
    }
}

#[tokio::test]
async fn an_own_handler_passes_on_the_error_for_an_unknown_tool() {
    let response = wire_to_an_own_handler(NEW).await.call("nope", json!({})).await;
    assert_eq!(response["error"]["code"], -32602);
}
