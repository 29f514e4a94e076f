//! Replies within the size limit that ask for far more memory or work.

use serde_json::{Value, json};
use toolwright::model::Delta;
use toolwright::{Agent, RunEvent};

use crate::server::{FORMATS, Response, Server};
use crate::support::*;

fn events(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn call_delta(call: Value) -> Value {
    json!({"choices": [{"delta": {"tool_calls": [call]}}]})
}

async fn agent_answered_with(format: &str, body: String) -> Agent {
    let server = Server::scripted([Response::new(200, body)]).await;
    Agent::builder(server.model(format).max_retries(0).build().unwrap()).build().unwrap()
}

fn failure(format: &str, body: String) -> String {
    block_on(async { agent_answered_with(format, body).await.run("Go.").await.unwrap_err().to_string() })
}

#[test]
fn a_huge_name_is_not_repeated_with_each_fragment() {
    contained(|| {
        let named = call_delta(json!({"index": 0, "id": "c", "function": {"name": "n".repeat(1 << 20)}}));
        let fragment = call_delta(json!({"index": 0, "function": {"arguments": " "}}));
        let body = events([named]) + &events(vec![fragment; 5_000]);
        let name_bytes = block_on(async {
            let mut stream = agent_answered_with("chat", body).await.run("Go.").stream();
            let mut name_bytes = 0;
            while let Some(event) = stream.next().await {
                if let RunEvent::Delta(Delta::Arguments { name, .. }) = event {
                    name_bytes += name.len();
                }
            }
            name_bytes
        });
        assert_eq!(name_bytes, 5_000 * 128);
    });
}

#[test]
fn a_body_of_millions_of_values_is_refused() {
    contained(|| {
        for format in FORMATS {
            let body = format!("[{}0]", "0,".repeat(10_000_000));
            assert_has(&failure(format, body), &["more than the limit of 1000000 values"]);
        }
    });
}

#[test]
fn events_that_keep_millions_of_values_between_them_are_refused() {
    contained(|| {
        let part = json!({"candidates": [{"content": {"parts": [{"other": vec![[0]; 100_000]}]}}]});
        assert_has(&failure("gemini", events([part]).repeat(100)), &["steps of work"]);
    });
}

#[test]
fn a_streamed_input_of_millions_of_values_is_refused() {
    contained(|| {
        let block = json!({"type": "tool_use", "id": "c", "name": "n"});
        let delta = json!({"type": "input_json_delta", "partial_json": format!("[{}0]", "[0],".repeat(5_000_000))});
        let body = events([
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "message_stop"}),
        ]);
        assert_has(&failure("anthropic", body), &["more than the limit of 1000000 values"]);
    });
}

#[test]
fn fragments_that_each_make_the_reader_go_over_the_arguments_again_are_refused() {
    contained(|| {
        let with =
            |arguments: String| call_delta(json!({"index": 0, "function": {"name": "n", "arguments": arguments}}));
        let body = events([with(format!(r#"{{"a": "{}"#, "x".repeat(1 << 20)))])
            + &events([with("{}".into())]).repeat(100_000);
        assert_has(&failure("chat", body), &["steps of work"]);
    });
}

#[test]
fn a_long_stream_of_small_pieces_is_read() {
    contained(|| {
        let piece = json!({"choices": [{"index": 0, "delta": {"role": "assistant", "content": "a"}}]});
        let body = events([piece]).repeat(200_000) + "data: [DONE]\n\n";
        let run = block_on(async { agent_answered_with("chat", body).await.run("Go.").await.unwrap() });
        assert_eq!(run.answer().unwrap().len(), 200_000);
    });
}
