//! Scheduling, limits and events.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::time::Instant;
use toolwright::{
    CallEvent, CancelToken, Context, ErrorKind, Executor, ExecutorBuilder, Instance, Scheduling, State, Tool,
    ToolError, tool, toolbox,
};
use tracing_subscriber::layer::{self, SubscriberExt};

use crate::support::*;

async fn schedule(names: &[&str], set: impl FnOnce(ExecutorBuilder) -> ExecutorBuilder) -> String {
    let trace = Trace::default();
    let tools = [trace.tool("slow", 3).read_only(), trace.tool("quick", 1).concurrent(), trace.tool("write", 2)];
    let results = set(Executor::builder(registry_of(tools))).build().run(calls(names)).await;
    assert!(results.iter().map(|result| result.call().name()).eq(names.iter().copied()));
    trace.text()
}

#[tokio::test(start_paused = true)]
async fn neighbouring_reads_overlap_and_anything_else_is_a_barrier() {
    let mixed = ["slow", "quick", "write", "quick", "unknown", "quick"];
    assert_eq!(schedule(&mixed, |it| it).await, "+0 +1 -1 -0 +2 -2 +3 -3 +5 -5");
    assert_eq!(schedule(&["slow", "quick", "quick"], |it| it.max_parallel(2)).await, "+0 +1 -1 +2 -2 -0");
    assert_eq!(schedule(&["slow", "quick"], |it| it.max_parallel(0)).await, "+0 -0 +1 -1");
    assert_eq!(schedule(&["slow", "quick"], |it| it.scheduling(Scheduling::Sequential)).await, "+0 -0 +1 -1");
    assert_eq!(schedule(&["slow", "write"], |it| it.scheduling(Scheduling::Parallel)).await, "+0 +1 -1 -0");
}

#[test]
fn sync_tools_overlap_for_real_on_both_runtime_flavours() {
    #[tool(read_only)]
    fn meet(barrier: State<Barrier>) -> bool {
        barrier.wait().is_leader()
    }
    #[tool(inline)]
    fn thread() -> String {
        format!("{:?}", std::thread::current().id())
    }
    for mut runtime in [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()] {
        let executor = Executor::new(registry_of([meet_tool(), thread_tool()]));
        let batch = executor.run(calls(&["meet", "meet", "meet", "thread"])).state(Barrier::new(3));
        let results = runtime.enable_all().build().unwrap().block_on(batch.into_future());
        assert_eq!(
            (texts(&results).iter().filter(|text| **text == "true").count(), results[3].text()),
            (1, &*thread())
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_tools_own_time_out_beats_the_default_of_five_minutes() {
    #[tool]
    async fn plain() {
        pass(1_000).await;
    }
    #[tool(timeout = "10m")]
    async fn patient() {
        pass(500).await;
    }
    let trace = Trace::default();
    let tools = [
        plain_tool(),
        patient_tool(),
        trace.tool("supervised", 1_000),
        trace.tool("hasty", 9).with_timeout(Duration::from_secs(2)),
    ];
    let results = Executor::new(registry_of(tools)).run(calls(&["plain", "patient", "supervised", "hasty"])).await;
    let seen: Vec<_> =
        results.iter().map(|result| (kind(result), result.latency().as_secs(), result.attempts())).collect();
    let timed_out = Some(ErrorKind::Timeout);
    assert_eq!(seen, [(timed_out, 300, 1), (None, 500, 1), (timed_out, 300, 1), (timed_out, 2, 1)]);
    assert_eq!(results[0].text(), "Error: timed out after 300s; the call had started, and its outcome is unknown");
    pass(2_000).await;
    assert_eq!(trace.text(), "+2 +3");
}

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
async fn a_stuck_blocking_tool_keeps_its_lock_and_waiting_for_that_counts() {
    let (release, waiting) = mpsc::channel();
    let stuck = Instance::new(Stuck { release: waiting, runs: 0 });
    let results = Executor::new(registry_of([stuck.clone()])).run(calls(&["wait", "wait"])).await;
    assert!(results[0].error().unwrap().is_outcome_unknown());
    assert_eq!(results[1].text(), "Error: timed out after 300ms; the call did not run");
    assert!(stuck.read().now_or_never().is_none());
    drop(release);
    assert_eq!(stuck.read().await.runs, 1);
}

#[test]
fn a_stuck_blocking_tool_does_not_hold_up_the_blocking_entry_point() {
    let (_release, waiting) = mpsc::channel();
    let model = toolwright::testing::ScriptedModel::new().call("wait", "{}").text("Gave up.");
    let agent =
        toolwright::Agent::builder(model).tools(registry_of([Stuck { release: waiting, runs: 0 }])).build().unwrap();
    assert_eq!(agent.run("Go.").blocking().unwrap().answer(), Some("Gave up."));
}

#[tokio::test(start_paused = true)]
async fn only_retryable_errors_of_safe_tools_are_retried() {
    async fn waits(mark: fn(Tool) -> Tool, error: ToolError) -> Vec<u128> {
        let times = Arc::new(Mutex::new(Vec::new()));
        let seen = times.clone();
        let tool = Tool::from_fn("flaky", move |_: Value, _| {
            seen.lock().unwrap().push(Instant::now());
            std::future::ready(Err::<(), _>(error.clone()))
        });
        let result = Executor::new(registry_of([mark(tool)])).call(&call("flaky", "1", "{}")).await;
        let times = times.lock().unwrap();
        assert_eq!(result.attempts() as usize, times.len());
        times.windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect()
    }
    let retryable = || ToolError::failed("busy").retryable(true);
    let backed_off = waits(Tool::read_only, retryable()).await;
    assert!(
        backed_off.len() == 3
            && backed_off.iter().zip([100, 200, 400]).all(|(wait, full)| (full * 3 / 4..=full + 1).contains(wait)),
        "{backed_off:?}"
    );
    let after = |seconds| ToolError::rate_limited("slow down", Some(Duration::from_secs(seconds)));
    assert_eq!(waits(Tool::idempotent, after(20)).await, [20_000; 3]);
    assert!(waits(Tool::idempotent, after(400)).await.is_empty());
    assert!(waits(Tool::concurrent, retryable()).await.is_empty());
    assert!(waits(Tool::read_only, ToolError::failed("no")).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_plain_async_tool_is_retried_until_it_succeeds() {
    #[tool(idempotent)]
    async fn second_time(tries: State<AtomicU32>) -> Result<u32, ToolError> {
        Some(tries.fetch_add(1, Ordering::Relaxed))
            .filter(|before| *before > 0)
            .ok_or(ToolError::new(ErrorKind::Unavailable, "down"))
    }
    let results =
        Executor::new(registry_of([second_time_tool()])).run(calls(&["second_time"])).state(AtomicU32::new(0)).await;
    assert_eq!((results[0].text(), results[0].attempts()), ("1", 2));
}

#[tokio::test]
async fn long_output_is_cut_at_a_character_and_kept_whole_for_the_application() {
    #[tool]
    async fn long() -> String {
        "é".repeat(10)
    }
    let result =
        Executor::builder(registry_of([long_tool()])).max_output_bytes(5).build().call(&call("long", "1", "")).await;
    assert_eq!((result.text(), result.full_text()), ("éé\n[cut: 16 of 20 bytes are missing]", &*long().await));
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_batch_answers_each_call_truthfully() {
    let (trace, token) = (Trace::default(), CancelToken::new());
    let executor = Executor::new(registry_of([trace.tool("write", 2)]));
    let (results, ()) = tokio::join!(executor.run(calls(&["write"; 3])).cancel_on(token.clone()), async {
        pass(3).await;
        token.cancel();
    });
    assert_eq!(trace.text(), "+0 -0 +1");
    assert_has(results[1].text(), &["Cancelled: ", "outcome is unknown"]);
    assert_has(results[2].text(), &["Cancelled: ", "did not run"]);
}

#[tokio::test]
async fn events_are_typed_and_a_slow_listener_only_misses_some() {
    #[tool]
    fn chatty(reports: u64, context: &Context) {
        (0..reports).for_each(|done| context.progress((done, reports)));
    }
    let executor = Executor::new(registry_of([chatty_tool()]));
    let mut events = executor.events();
    executor.call(&call("chatty", "a", r#"{"reports": 1}"#)).await;
    for expected in ["started", "progressed", "ended"] {
        let text = serde_json::to_string(&events.next().await.unwrap()).unwrap();
        assert_eq!(
            (json(&text)["type"].as_str(), serde_json::from_str::<CallEvent>(&text).unwrap().id()),
            (Some(expected), "a")
        );
    }
    executor.call(&call("chatty", "b", r#"{"reports": 5000}"#)).await;
    events.next().await.unwrap();
    assert_eq!(events.missed(), 5_002 - 1_024);
}

/// Keeps each span's fields as text.
struct Spans(Trace);

impl tracing::field::Visit for &Spans {
    fn record_debug(&mut self, field: &tracing::field::Field, value: &dyn std::fmt::Debug) {
        self.0.push(format!("{field}={value:?}"));
    }
}

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Spans {
    fn on_new_span(&self, span: &tracing::span::Attributes<'_>, _: &tracing::Id, _: layer::Context<'_, S>) {
        span.record(&mut &*self);
    }
    fn on_record(&self, _: &tracing::Id, values: &tracing::span::Record<'_>, _: layer::Context<'_, S>) {
        values.record(&mut &*self);
    }
}

#[tokio::test]
async fn spans_follow_the_genai_conventions_and_hold_content_only_on_request() {
    // With a single subscriber, tracing would let another test's thread decide that the span is of no interest.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    for has_content in [false, true] {
        let trace = Trace::default();
        let _guard = tracing::subscriber::set_default(tracing_subscriber::registry().with(Spans(trace.clone())));
        let executor = Executor::builder(registry_of([multiply_tool()])).trace_content(has_content).build();
        executor.call(&call("multiply", "c1", r#"{"a": 111, "b": 2}"#)).await;
        assert_has(
            &trace.text(),
            &["otel.name=execute_tool multiply", "gen_ai.tool.name=\"multiply\"", "gen_ai.tool.call.id=\"c1\""],
        );
        assert_eq!([trace.text().contains("111"), trace.text().contains("222")], [has_content; 2]);
    }
}
