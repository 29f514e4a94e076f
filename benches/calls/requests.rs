//! What it costs to write the request for step 1,000, beside copying its bytes.

use std::hint::black_box;
use std::time::Instant;

use harness::work;
use serde_json::{Value, json};
use toolwright::model::{Reply, Settings};
use toolwright::providers::{Adapter, Anthropic, Gemini, OpenAi, OpenAiChat};
use toolwright::{Registry, Run, ToolResult};

const STEPS: usize = 1_000;
const ROUNDS: usize = 41;

/// A reply with some text and one call, as each provider writes it.
fn reply(format: &str, adapter: &dyn Adapter, id: &str) -> Reply {
    let text = work::order_text(5);
    let arguments: Value = serde_json::from_str(&text).unwrap();
    let words = "I will place the order.";
    let body = match format {
        "Chat Completions" => json!({"choices": [{"message": {"content": words, "tool_calls": [
            {"id": id, "type": "function", "function": {"name": "order", "arguments": text}},
        ]}}]}),
        "Responses" => json!({"output": [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": words}]},
            {"type": "function_call", "call_id": id, "name": "order", "arguments": text},
        ]}),
        "Messages" => json!({"content": [
            {"type": "text", "text": words},
            {"type": "tool_use", "id": id, "name": "order", "input": arguments},
        ]}),
        _ => json!({"candidates": [{"finishReason": "STOP", "content": {"parts": [
            {"text": words},
            {"functionCall": {"name": "order", "args": arguments}},
        ]}}]}),
    };
    adapter.read(&body.to_string()).unwrap()
}

fn long_run(format: &str, adapter: &dyn Adapter) -> Run {
    let mut run = Run::new("Go.", Settings::new().max_steps(STEPS)).unwrap();
    for step in 1..STEPS {
        let reply = reply(format, adapter, &format!("call_{step}"));
        let result = ToolResult::new(&reply.calls()[0], Ok(work::order_text(5).into()));
        run.receive(reply).unwrap();
        run.settle(result).unwrap();
        run.next();
    }
    run
}

fn median_micros<T>(job: impl Fn() -> T) -> f64 {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let started = Instant::now();
        black_box(job());
        times.push(started.elapsed());
    }
    times.sort();
    times[ROUNDS / 2].as_secs_f64() * 1e6
}

fn main() {
    println!("| Format | Request | Time | × copying it |\n|---|---|---|---|");
    let adapters: [(&str, &dyn Adapter); 4] = [
        ("Chat Completions", &OpenAiChat::new()),
        ("Responses", &OpenAi::new()),
        ("Messages", &Anthropic::new()),
        ("Gemini", &Gemini::new()),
    ];
    for (format, adapter) in adapters {
        let mut run = long_run(format, adapter);
        let request = run.request(&Registry::default()).unwrap();
        let write = || adapter.request("model", &request).unwrap().body;
        let body = write();
        let (writing, copying) = (median_micros(write), median_micros(|| body.clone()));
        println!("| {format} | {:.1} MB | {writing:.0} µs | {:.1} |", body.len() as f64 / 1e6, writing / copying);
    }
}
