//! Many calls through the loop, against a server and tools that keep failing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};
use toolwright::{Agent, Run, State, ToolCall, ToolError, tool};

use crate::server::{Ending, Received, Response, Server, model};
use crate::support::*;

const STEPS: usize = 5;
const CALLS_PER_STEP: usize = 10;
const CALLS_PER_RUN: usize = STEPS * CALLS_PER_STEP;
const RUNS_AT_ONCE: usize = 32;

/// How often the tool started, by the id of the call.
type Starts = Arc<Mutex<HashMap<String, u32>>>;

// Hangs, panics, fails or succeeds, by a `fate` below 100.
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

/// The model's next reply: more calls, each with a random fate, until the run has had them all.
fn next_delta(request: &Received, random: &mut fastrand::Rng) -> Value {
    let results_so_far = request.text.matches("\"role\":\"tool\"").count();
    if results_so_far == CALLS_PER_RUN {
        return json!({"content": "Done."});
    }
    let mut calls = Vec::new();
    for index in 0..CALLS_PER_STEP {
        let arguments = format!("{{fate: {}}}", random.u8(..100));
        let function = json!({"name": "work", "arguments": arguments});
        calls.push(json!({"index": index, "id": format!("c{index}"), "function": function}));
    }
    json!({"tool_calls": calls})
}

/// Sends the next reply, but 13 times in 100 fails in one of four ways.
fn answer(request: &Received, random: &mut fastrand::Rng) -> Response {
    let delta = next_delta(request, random);
    let start = format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}));
    match random.u8(..100) {
        0..5 => {
            let status = if random.bool() { 429 } else { 500 };
            Response::new(status, "{}").header("retry-after-ms: 1")
        }
        5..9 => Response::new(200, start).ending(Ending::Cut),
        9..12 => Response::new(200, start + "data: {\"error\": {\"code\": 503}}\n\n"),
        12 => Response::new(200, start).ending(Ending::Stall),
        _ => Response::new(200, start + "data: [DONE]\n\n"),
    }
}

/// Streams a run, and resumes it after each error until it ends. The history must be valid each time.
async fn run_to_the_end(agent: &Agent, starts: &Starts) -> Run {
    let mut turn = agent.run("Go.");
    for _ in 0..100 {
        let mut stream = turn.state(starts.clone()).stream();
        while stream.next().await.is_some() {}
        match stream.finish().await {
            Ok(run) => {
                assert_valid(run.history());
                return run;
            }
            Err(error) => {
                let interrupted = error.run().unwrap();
                assert_valid(interrupted.history());
                turn = agent.resume(reloaded(interrupted));
            }
        }
    }
    panic!("the run never ended");
}

/// Makes one run, and checks that none of its calls was lost or ran twice.
async fn check_one_run(agent: &Agent) {
    let starts = Starts::default();
    let run = run_to_the_end(agent, &starts).await;
    assert_eq!(run.results().count(), CALLS_PER_RUN);

    let starts = starts.lock().unwrap();
    let mut starts_with_a_result = 0;
    for result in run.results() {
        let times_started = starts.get(result.call().id()).copied().unwrap_or(0);
        // On a busy machine a call's time can be up before it starts, and then its result must say so.
        let expected = if result.text().contains("did not run") { 0 } else { 1 };
        assert_eq!(times_started, expected, "{result:?}");
        starts_with_a_result += times_started;
    }
    let all_starts: u32 = starts.values().sum();
    assert_eq!(starts_with_a_result, all_starts, "a call started, but has no result");
}

/// The process's resident memory, where Linux's `/proc` tells it.
fn resident_kib() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    for line in status.lines() {
        if let Some(amount) = line.strip_prefix("VmRSS:") {
            let number = amount.trim().strip_suffix(" kB")?;
            return number.parse().ok();
        }
    }
    None
}

/// Makes and checks this many calls. Returns the process's memory after each tenth of them.
async fn soak(calls: usize) -> Vec<Option<usize>> {
    let random = Mutex::new(fastrand::Rng::with_seed(7));
    let url = Server::answering(move |request| answer(&request, &mut random.lock().unwrap())).await;
    let model = model("chat", &url).idle_timeout(Duration::from_millis(300)).build().unwrap();
    let agent = Agent::builder(model).tools(registry_of([work_tool()])).build().unwrap();
    let runs_per_tenth = calls / 10 / CALLS_PER_RUN;
    let mut memory = Vec::new();
    for _ in 0..10 {
        let runs = futures_util::stream::iter(0..runs_per_tenth);
        runs.for_each_concurrent(RUNS_AT_ONCE, |_| check_one_run(&agent)).await;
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
    let mut memory = Vec::new();
    for reading in soak(100_000).await {
        memory.push(reading.expect("Linux's /proc"));
    }
    println!("resident KiB after each 10,000 calls: {memory:?}");
    let once_warm = memory[1];
    let at_the_end = memory[9];
    assert!(at_the_end < once_warm + 2_048, "it grew from {once_warm} to {at_the_end} KiB");
}
