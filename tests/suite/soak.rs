//! Many calls through the loop, against a server and tools that keep failing.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use toolwright::{Agent, Run, State, ToolCall, ToolError, tool};

use crate::server::{Ending, Received, Response, Server, model};
use crate::support::*;

const STEPS: usize = 5;
const CALLS_PER_STEP: usize = 10;

type Starts = std::sync::Arc<Mutex<HashMap<String, u32>>>;

#[tool(concurrent, timeout = "30ms")]
async fn work(fate: u8, call: &ToolCall, starts: State<Starts>) -> Result<u8, ToolError> {
    *starts.lock().unwrap().entry(call.id().to_owned()).or_default() += 1;
    match fate {
        0 => std::future::pending().await,
        1..=3 => std::panic::resume_unwind(Box::new("on purpose")),
        4..=9 => Err(ToolError::failed("on purpose").retryable(true)),
        _ => Ok(fate),
    }
}

fn answer(request: &Received, random: &mut fastrand::Rng) -> Response {
    let is_last = request.text.matches("\"role\":\"tool\"").count() == STEPS * CALLS_PER_STEP;
    let mut call = |index| json!({"index": index, "id": format!("c{index}"), "function": {"name": "work", "arguments": format!("{{fate: {}}}", random.u8(..100))}});
    let delta = if is_last {
        json!({"content": "Done."})
    } else {
        json!({"tool_calls": (0..CALLS_PER_STEP).map(&mut call).collect::<Vec<_>>()})
    };
    let start = format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}));
    match random.u8(..100) {
        0..5 => Response::new(if random.bool() { 429 } else { 500 }, "{}").header("retry-after-ms: 1"),
        5..9 => Response::new(200, start).ending(Ending::Cut),
        9..12 => Response::new(200, start + "data: {\"error\": {\"code\": 503}}\n\n"),
        12 => Response::new(200, start).ending(Ending::Stall),
        _ => Response::new(200, start + "data: [DONE]\n\n"),
    }
}

async fn one_run(agent: &Agent) {
    let starts = Starts::default();
    let mut turn = agent.run("Go.");
    for _ in 0..100 {
        let mut stream = turn.state(starts.clone()).stream();
        while stream.next().await.is_some() {}
        let outcome = stream.finish().await;
        assert_valid(outcome.as_ref().unwrap_or_else(|error| error.run().unwrap()).history());
        match outcome {
            Err(error) => turn = agent.resume(Run::from_json(&error.run().unwrap().to_json()).unwrap()),
            Ok(run) => {
                let starts = starts.lock().unwrap();
                let count = |result: &toolwright::ToolResult| starts.get(result.call().id()).copied().unwrap_or(0);
                // On a busy machine a call's time can be up before it starts, and then its result must say so.
                assert!(run.results().all(|result| count(result) == u32::from(!result.text().contains("did not run"))));
                assert_eq!(
                    (run.results().count(), run.results().map(count).sum::<u32>()),
                    (STEPS * CALLS_PER_STEP, starts.values().sum())
                );
                return;
            }
        }
    }
    panic!("the run never ended");
}

fn resident_kib() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse().ok())
}

/// The process's memory after each tenth.
async fn soak(calls: usize) -> Vec<Option<usize>> {
    let random = Mutex::new(fastrand::Rng::with_seed(7));
    let url = Server::answering(move |request| answer(&request, &mut random.lock().unwrap())).await;
    let model = model("chat", &url).idle_timeout(Duration::from_millis(300)).build().unwrap();
    let agent = Agent::builder(model).tools(registry_of([work_tool()])).build().unwrap();
    let mut memory = Vec::new();
    for _ in 0..10 {
        futures_util::stream::iter(0..calls / 10 / (STEPS * CALLS_PER_STEP))
            .for_each_concurrent(32, |_| one_run(&agent))
            .await;
        memory.push(resident_kib());
    }
    memory
}

#[tokio::test(flavor = "multi_thread")]
async fn no_call_is_lost_or_run_twice() {
    soak(2_000).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long, and must run alone to measure memory"]
async fn memory_stays_flat_over_a_hundred_thousand_calls() {
    let memory: Vec<_> = soak(100_000).await.into_iter().collect::<Option<_>>().expect("Linux's /proc");
    println!("resident KiB after each 10,000 calls: {memory:?}");
    assert!(memory[9] < memory[1] + 2_048);
}
