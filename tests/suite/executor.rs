//! Scheduling, limits and events.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::runtime::{self, Runtime};
use tokio::time::Instant;
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, CallEvent, CancelToken, Context, ErrorKind, Executor, ExecutorBuilder, Instance, Scheduling, State, Tool,
    ToolError, ToolResult, tool, toolbox,
};

use crate::support::*;

// Scheduling

/// `slow` takes 3 seconds and `quick` 1, and both may overlap. `write` takes 2, and may not.
fn with_traced_tools(trace: &Trace) -> ExecutorBuilder {
    let tools = [trace.tool("slow", 3).read_only(), trace.tool("quick", 1).concurrent(), trace.tool("write", 2)];
    Executor::builder(registry_of(tools))
}

/// Runs a batch, and checks that the results come in the order of the calls.
async fn run_batch(executor: ExecutorBuilder, names: &[&str]) {
    let results = executor.build().run(calls(names)).await;
    let answered: Vec<_> = results.iter().map(|result| result.call().name()).collect();
    assert_eq!(answered, names);
}

#[tokio::test(start_paused = true)]
async fn only_neighbours_that_may_overlap_do_so() {
    let trace = Trace::default();
    run_batch(with_traced_tools(&trace), &["slow", "quick", "write", "quick", "unknown", "quick"]).await;
    let entries = trace.entries();
    assert_eq!(entries[..4], ["start 0", "start 1", "end 1", "end 0"], "the first two overlap");
    assert_eq!(entries[4..6], ["start 2", "end 2"], "a write runs alone");
    assert_eq!(entries[6..], ["start 3", "end 3", "start 5", "end 5"], "an unknown tool is a barrier too");
}

#[tokio::test(start_paused = true)]
async fn max_parallel_holds_a_call_back_until_a_place_is_free() {
    let trace = Trace::default();
    run_batch(with_traced_tools(&trace).max_parallel(2), &["slow", "quick", "quick"]).await;
    assert_eq!(trace.entries(), ["start 0", "start 1", "end 1", "start 2", "end 2", "end 0"]);
}

#[tokio::test(start_paused = true)]
async fn a_max_parallel_of_zero_runs_one_call_at_a_time() {
    let trace = Trace::default();
    run_batch(with_traced_tools(&trace).max_parallel(0), &["slow", "quick"]).await;
    assert_eq!(trace.entries(), ["start 0", "end 0", "start 1", "end 1"]);
}

#[tokio::test(start_paused = true)]
async fn sequential_scheduling_overlaps_nothing() {
    let trace = Trace::default();
    run_batch(with_traced_tools(&trace).scheduling(Scheduling::Sequential), &["slow", "quick"]).await;
    assert_eq!(trace.entries(), ["start 0", "end 0", "start 1", "end 1"]);
}

#[tokio::test(start_paused = true)]
async fn parallel_scheduling_overlaps_even_a_write() {
    let trace = Trace::default();
    run_batch(with_traced_tools(&trace).scheduling(Scheduling::Parallel), &["slow", "write"]).await;
    assert_eq!(trace.entries(), ["start 0", "start 1", "end 1", "end 0"]);
}

fn both_runtime_flavours() -> [Runtime; 2] {
    [
        runtime::Builder::new_current_thread().enable_all().build().unwrap(),
        runtime::Builder::new_multi_thread().enable_all().build().unwrap(),
    ]
}

#[test]
fn sync_tools_overlap_for_real_on_both_runtime_flavours() {
    #[tool(read_only)]
    fn meet(barrier: State<Barrier>) -> bool {
        barrier.wait().is_leader()
    }
    for runtime in both_runtime_flavours() {
        let executor = Executor::new(registry_of([meet_tool()]));
        let batch = executor.run(calls(&["meet"; 3])).state(Barrier::new(3));
        let results = runtime.block_on(batch.into_future());
        let leaders = results.iter().filter(|result| result.text() == "true").count();
        assert_eq!(leaders, 1, "{:?}", runtime.handle().runtime_flavor());
    }
}

#[test]
fn an_inline_tool_runs_on_the_callers_thread_on_both_runtime_flavours() {
    #[tool(inline)]
    fn thread() -> String {
        format!("{:?}", std::thread::current().id())
    }
    for runtime in both_runtime_flavours() {
        let executor = Executor::new(registry_of([thread_tool()]));
        let results = runtime.block_on(executor.run(calls(&["thread"])).into_future());
        assert_eq!(results[0].text(), thread(), "{:?}", runtime.handle().runtime_flavor());
    }
}

// Time-outs

async fn execute(tool: Tool) -> ToolResult {
    let batch = calls(&[tool.name()]);
    Executor::new(registry_of([tool])).run(batch).await.remove(0)
}

#[track_caller]
fn assert_timed_out_once_after(result: &ToolResult, seconds: u64) {
    assert_eq!(kind(result), Some(ErrorKind::Timeout));
    assert_eq!(result.latency().as_secs(), seconds);
    assert_eq!(result.attempts(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_call_times_out_after_five_minutes_by_default() {
    #[tool]
    async fn plain() {
        pass(1_000).await;
    }
    let result = execute(plain_tool()).await;
    assert_timed_out_once_after(&result, 300);
    assert_eq!(result.text(), "Error: timed out after 300s; the call had started, and its outcome is unknown");
}

#[tokio::test(start_paused = true)]
async fn the_default_time_out_also_binds_a_tool_that_takes_a_context() {
    let result = execute(Trace::default().tool("supervised", 1_000)).await;
    assert_timed_out_once_after(&result, 300);
}

#[tokio::test(start_paused = true)]
async fn a_tools_own_time_out_can_be_longer_than_the_default() {
    #[tool(timeout = "10m")]
    async fn patient() {
        pass(500).await;
    }
    let result = execute(patient_tool()).await;
    assert_eq!(kind(&result), None);
    assert_eq!(result.latency().as_secs(), 500);
    assert_eq!(result.attempts(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_tools_own_time_out_can_be_shorter_than_the_default() {
    let result = execute(Trace::default().tool("hasty", 9).with_timeout(Duration::from_secs(2))).await;
    assert_timed_out_once_after(&result, 2);
}

/// Two calls in a row, which time out after 300 seconds and after 2.
async fn time_out_twice(trace: &Trace) -> Vec<ToolResult> {
    let tools = [trace.tool("supervised", 1_000), trace.tool("hasty", 9).with_timeout(Duration::from_secs(2))];
    Executor::new(registry_of(tools)).run(calls(&["supervised", "hasty"])).await
}

#[tokio::test(start_paused = true)]
async fn waiting_for_earlier_calls_does_not_count_towards_a_time_out() {
    let results = time_out_twice(&Trace::default()).await;
    assert_timed_out_once_after(&results[1], 2);
}

#[tokio::test(start_paused = true)]
async fn an_async_tool_that_timed_out_never_finishes() {
    let trace = Trace::default();
    time_out_twice(&trace).await;
    pass(2_000).await;
    assert_eq!(trace.started(), ["0", "1"]);
    assert_eq!(trace.finished(), NOTHING);
}

/// Its tool blocks until the sender for `release` is dropped.
struct Stuck {
    release: mpsc::Receiver<()>,
    runs: u32,
}

#[toolbox(prefix = "")]
impl Stuck {
    #[tool(timeout = "300ms")]
    fn wait(&mut self) {
        self.runs += 1;
        _ = self.release.recv();
    }
}

#[tokio::test]
async fn a_call_behind_a_stuck_blocking_tool_times_out_waiting_for_its_lock() {
    let (release, waiting) = mpsc::channel();
    let stuck = Instance::new(Stuck { release: waiting, runs: 0 });
    let results = Executor::new(registry_of([stuck.clone()])).run(calls(&["wait", "wait"])).await;
    assert_outcome_unknown(&results[0]);
    assert_eq!(results[1].text(), "Error: timed out after 300ms; the call did not run");
    assert!(stuck.read().now_or_never().is_none(), "the first call still has the lock");

    drop(release);
    assert_eq!(stuck.read().await.runs, 1, "the second call does not run once the lock is free");
}

#[test]
fn a_stuck_blocking_tool_does_not_hold_up_the_blocking_entry_point() {
    let (_release, waiting) = mpsc::channel();
    let model = ScriptedModel::new().call("wait", "{}").text("Gave up.");
    let tools = registry_of([Stuck { release: waiting, runs: 0 }]);
    let agent = Agent::builder(model).tools(tools).build().unwrap();
    assert_eq!(agent.run("Go.").blocking().unwrap().answer(), Some("Gave up."));
}

// Retries

/// Calls a tool that is marked by `mark` and always fails with `error`. Returns the milliseconds before each retry.
async fn retry_waits(mark: fn(Tool) -> Tool, error: ToolError) -> Vec<u128> {
    let starts = Arc::new(Mutex::new(Vec::new()));
    let noted = starts.clone();
    let flaky = Tool::from_fn("flaky", move |_: Value, _| {
        noted.lock().unwrap().push(Instant::now());
        std::future::ready(Err::<(), _>(error.clone()))
    });
    let result = Executor::new(registry_of([mark(flaky)])).call(&call("flaky", "1", "{}")).await;
    let starts = starts.lock().unwrap();
    assert_eq!(result.attempts() as usize, starts.len());
    starts.windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect()
}

fn retryable() -> ToolError {
    ToolError::failed("busy").retryable(true)
}

fn retry_after(seconds: u64) -> ToolError {
    ToolError::rate_limited("slow down", Some(Duration::from_secs(seconds)))
}

#[tokio::test(start_paused = true)]
async fn a_retryable_error_is_retried_three_times_with_doubling_waits() {
    let waits = retry_waits(Tool::read_only, retryable()).await;
    assert_eq!(waits.len(), 3, "{waits:?}");
    // Jitter takes up to a quarter off 100, 200 and 400, and the timer rounds up.
    assert!((75..=101).contains(&waits[0]), "{waits:?}");
    assert!((150..=201).contains(&waits[1]), "{waits:?}");
    assert!((300..=401).contains(&waits[2]), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_as_long_as_the_error_asks() {
    assert_eq!(retry_waits(Tool::idempotent, retry_after(20)).await, [20_000; 3]);
}

#[tokio::test(start_paused = true)]
async fn there_is_no_retry_when_the_wait_would_outlast_the_time_out() {
    let waits = retry_waits(Tool::idempotent, retry_after(400)).await;
    assert!(waits.is_empty(), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_is_not_safe_to_repeat_is_not_retried() {
    let waits = retry_waits(Tool::concurrent, retryable()).await;
    assert!(waits.is_empty(), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn an_error_that_is_not_retryable_is_not_retried() {
    let waits = retry_waits(Tool::read_only, ToolError::failed("no")).await;
    assert!(waits.is_empty(), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_plain_async_tool_is_retried_until_it_succeeds() {
    #[tool(idempotent)]
    async fn second_time(tries: State<AtomicU32>) -> Result<u32, ToolError> {
        match tries.fetch_add(1, Ordering::Relaxed) {
            0 => Err(ToolError::new(ErrorKind::Unavailable, "down")),
            earlier_tries => Ok(earlier_tries),
        }
    }
    let executor = Executor::new(registry_of([second_time_tool()]));
    let results = executor.run(calls(&["second_time"])).state(AtomicU32::new(0)).await;
    assert_eq!(results[0].text(), "1");
    assert_eq!(results[0].attempts(), 2);
}

// Long output

/// Ten characters of two bytes each, under a limit of five bytes.
async fn overlong_result() -> ToolResult {
    #[tool]
    async fn long() -> String {
        "é".repeat(10)
    }
    let executor = Executor::builder(registry_of([long_tool()])).max_output_bytes(5).build();
    executor.call(&call("long", "1", "")).await
}

#[tokio::test]
async fn long_output_is_cut_at_a_character() {
    assert_eq!(overlong_result().await.text(), "éé\n[cut: 16 of 20 bytes are missing]");
}

#[tokio::test]
async fn long_output_is_kept_whole_for_the_application() {
    assert_eq!(overlong_result().await.full_text(), "é".repeat(10));
}

// Cancelling

#[tokio::test(start_paused = true)]
async fn cancelling_a_batch_answers_each_call_truthfully() {
    let trace = Trace::default();
    let token = CancelToken::new();
    let executor = Executor::new(registry_of([trace.tool("write", 2)]));
    let batch = executor.run(calls(&["write"; 3])).cancel_on(token.clone());
    let cancel_during_the_second_call = async {
        pass(3).await;
        token.cancel();
    };
    let (results, ()) = tokio::join!(batch, cancel_during_the_second_call);
    assert_eq!(trace.entries(), ["start 0", "end 0", "start 1"]);
    assert_has(results[1].text(), &["Cancelled: ", "outcome is unknown"]);
    assert_has(results[2].text(), &["Cancelled: ", "did not run"]);
}

// Events

#[tool]
fn chatty(reports: u64, context: &Context) {
    for done in 0..reports {
        context.progress((done, reports));
    }
}

/// The first three events of the call "a", which reports its progress once, as JSON.
async fn serialised_events() -> Vec<String> {
    let executor = Executor::new(registry_of([chatty_tool()]));
    let mut events = executor.events();
    executor.call(&call("chatty", "a", r#"{"reports": 1}"#)).await;
    let mut serialised = Vec::new();
    for _ in 0..3 {
        let event = events.next().await.unwrap();
        serialised.push(serde_json::to_string(&event).unwrap());
    }
    serialised
}

#[tokio::test]
async fn an_event_is_serialised_with_its_type() {
    let events = serialised_events().await;
    assert_eq!(json(&events[0])["type"], "started");
    assert_eq!(json(&events[1])["type"], "progressed");
    assert_eq!(json(&events[2])["type"], "ended");
}

#[tokio::test]
async fn an_event_is_read_back_with_the_id_of_its_call() {
    for text in serialised_events().await {
        let event: CallEvent = serde_json::from_str(&text).unwrap();
        assert_eq!(event.id(), "a", "{text}");
    }
}

#[tokio::test]
async fn a_slow_listener_misses_only_what_overflows_its_buffer() {
    let executor = Executor::new(registry_of([chatty_tool()]));
    let mut events = executor.events();
    executor.call(&call("chatty", "b", r#"{"reports": 5000}"#)).await;
    events.next().await.unwrap();
    let sent = 5_002; // The reports, the start and the end.
    let buffered = 1_024;
    assert_eq!(events.missed(), sent - buffered);
}

// A sync call that its own batch stops

#[tokio::test]
async fn a_sync_call_that_its_own_batch_replaces_never_starts() {
    #[tool(concurrent, cancellable, on_duplicate = replace)]
    fn latest(runs: State<Arc<AtomicU32>>) {
        runs.fetch_add(1, Ordering::SeqCst);
    }
    let executor = Executor::new(registry_of([latest_tool()]));
    let runs = Arc::new(AtomicU32::new(0));
    for _ in 0..50 {
        executor.run([call("latest", "first", "{}"), call("latest", "second", "{}")]).state(runs.clone()).await;
    }
    assert_eq!(runs.load(Ordering::SeqCst), 50);
}

#[tokio::test]
async fn a_sync_call_that_its_own_batch_cancels_never_starts() {
    #[tool(concurrent)]
    fn work(runs: State<Arc<AtomicU32>>) {
        runs.fetch_add(1, Ordering::SeqCst);
    }
    #[tool(concurrent)]
    async fn stop(token: State<CancelToken>) {
        token.cancel();
    }
    let executor = Executor::new(registry_of([work_tool(), stop_tool()]));
    let runs = Arc::new(AtomicU32::new(0));
    for _ in 0..50 {
        let token = CancelToken::new();
        executor.run(calls(&["work", "stop"])).state(runs.clone()).state(token.clone()).cancel_on(token).await;
    }
    assert_eq!(runs.load(Ordering::SeqCst), 0);
}
