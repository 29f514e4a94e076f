//! A call with progress, an update and an attachment.

use serde_json::{Value, json};

use super::{NEW, OLD, Wire};

/// The three messages that a call of `stages` brings, in order.
struct Stages {
    progress: Value,
    update: Value,
    response: Value,
}

async fn call_stages(version: &'static str) -> Stages {
    let mut wire = Wire::plain(version).await;
    let progress = wire.call("stages", json!({})).await;
    let update = wire.next().await;
    let response = wire.next().await;
    Stages { progress, update, response }
}

#[tokio::test]
async fn progress_is_notified_with_its_total() {
    for version in [OLD, NEW] {
        let Stages { progress, .. } = call_stages(version).await;
        assert_eq!(progress["params"]["total"].as_f64(), Some(10.0), "{version}");
    }
}

#[tokio::test]
async fn an_update_is_notified_as_further_progress() {
    for version in [OLD, NEW] {
        let Stages { progress, update, .. } = call_stages(version).await;
        assert_eq!(update["params"]["message"], "half", "{version}");
        let before = progress["params"]["progress"].as_f64().unwrap();
        let after = update["params"]["progress"].as_f64().unwrap();
        assert!(after > before, "{version}: from {before} to {after}");
    }
}

#[tokio::test]
async fn an_attachment_follows_the_text_of_its_result() {
    let content = json!([
        {"type": "text", "text": "drawn"},
        {"type": "image", "data": "AQI=", "mimeType": "image/png"},
    ]);
    for version in [OLD, NEW] {
        let Stages { response, .. } = call_stages(version).await;
        assert_eq!(response["result"]["content"], content, "{version}");
    }
}
