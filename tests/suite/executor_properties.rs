//! The executor's contract over random mixes of tools.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::Value;
use toolwright::{BeforeCall, CallEvent, CancelToken, Executor, State, Tool, ToolCall, ToolError, ToolResult, tool};

use crate::background::export_tool;
use crate::support::*;

const NAMES: [&str; 11] =
    ["read", "plain_read", "write", "slow", "fails", "panics", "denied", "hooked", "unknown", "export", "plain_write"];
/// The tools whose calls may overlap. A call of any other is a barrier.
const OVERLAPPING: [&str; 3] = ["read", "plain_read", "fails"];
/// The tools whose calls a gate stops.
const GATED: [&str; 2] = ["denied", "hooked"];

/// Takes no `Context`, so that it runs on the executor's own task.
#[tool]
async fn plain(call: &ToolCall, trace: State<Trace>) {
    trace.start(call);
    pass(1).await;
    trace.end(call);
}

fn executor(trace: &Trace, max_parallel: usize) -> Executor {
    let tools = [
        trace.tool("read", 3).read_only(),
        plain_tool().with_name("plain_read").read_only(),
        plain_tool().with_name("plain_write"),
        trace.tool("write", 2),
        trace.tool("slow", 60).with_timeout(Duration::from_secs(5)),
        Tool::from_fn("fails", async |_: Value, _| Err::<(), _>(ToolError::failed("no").retryable(true))).read_only(),
        Tool::from_fn("panics", async |_: Value, _| -> Result<(), ToolError> {
            std::panic::resume_unwind(Box::new(()))
        }),
        trace.tool("denied", 0).needs_approval(),
        trace.tool("hooked", 0),
        export_tool().cancellable(),
    ];
    let hook = |call: &ToolCall, _: Option<&Tool>| {
        if call.name() == "hooked" { BeforeCall::Cancel("no".into()) } else { BeforeCall::Continue }
    };
    Executor::builder(registry_of(tools)).before_call(hook).max_parallel(max_parallel).build()
}

/// A batch, whose calls have their positions as ids, and how it is run.
#[derive(Debug)]
struct Scenario {
    names: Vec<&'static str>,
    max_parallel: usize,
    cancel_after_seconds: u64,
}

prop_compose! {
    fn scenarios()(
        names in prop::collection::vec(prop::sample::select(&NAMES[..]), 0..12),
        max_parallel in 0..4_usize,
        cancel_after_seconds in 0..30_u64,
    ) -> Scenario {
        Scenario { names, max_parallel, cancel_after_seconds }
    }
}

/// What was seen of a scenario, up to well after its executor was dropped.
struct Observed {
    results: Vec<ToolResult>,
    events: Vec<CallEvent>,
    entries: Vec<String>,
    tasks_left: usize,
}

impl Observed {
    /// Where in the trace the tool of this call started.
    fn start_of(&self, call: usize) -> Option<usize> {
        self.position_of(&format!("start {call}"))
    }

    /// Where in the trace the tool of this call reached its end.
    fn end_of(&self, call: usize) -> Option<usize> {
        self.position_of(&format!("end {call}"))
    }

    fn position_of(&self, wanted: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry == wanted)
    }
}

fn observe(scenario: &Scenario) -> Observed {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let trace = Trace::default();
        let token = CancelToken::new();
        let executor = executor(&trace, scenario.max_parallel);
        let mut listener = executor.events();

        let batch = executor.run(calls(&scenario.names)).state(trace.clone()).cancel_on(token.clone());
        let cancel = async {
            pass(scenario.cancel_after_seconds).await;
            token.cancel();
        };
        let (results, ()) = tokio::join!(batch, cancel);
        drop(executor);

        let mut events = Vec::new();
        while let Some(event) = listener.next().await {
            events.push(event);
        }
        pass(100).await;
        Observed { results, events, entries: trace.entries(), tasks_left: alive_tasks() }
    })
}

fn may_all_overlap(names: &[&str]) -> bool {
    names.iter().all(|name| OVERLAPPING.contains(name))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn each_call_has_one_result_in_its_own_place(scenario in scenarios()) {
        let observed = observe(&scenario);
        let batch = calls(&scenario.names);
        let ids: Vec<_> = batch.iter().map(ToolCall::id).collect();
        assert_eq!(call_ids(&observed.results), ids);
    }

    #[test]
    fn each_call_has_one_start_event_and_one_end_event(scenario in scenarios()) {
        let count = scenario.names.len();
        let mut starts = vec![0; count];
        let mut ends = vec![0; count];
        for event in observe(&scenario).events {
            let call: usize = event.id().parse().unwrap();
            assert!(call < count, "an event of no call: {event:?}");
            match event {
                CallEvent::Started { .. } => starts[call] += 1,
                CallEvent::Ended { .. } => ends[call] += 1,
                _ => {}
            }
        }
        assert_eq!(starts, vec![1; count]);
        assert_eq!(ends, vec![1; count]);
    }

    #[test]
    fn no_task_outlives_the_executor(scenario in scenarios()) {
        assert_eq!(observe(&scenario).tasks_left, 0);
    }

    #[test]
    fn a_call_that_a_gate_stops_never_starts(scenario in scenarios()) {
        let observed = observe(&scenario);
        for (call, name) in scenario.names.iter().enumerate() {
            if GATED.contains(name) {
                assert_eq!(observed.start_of(call), None, "call {call}");
            }
        }
    }

    #[test]
    fn a_tool_reaches_its_end_exactly_when_it_started_and_its_result_is_a_success(scenario in scenarios()) {
        let observed = observe(&scenario);
        for call in 0..scenario.names.len() {
            let has_started = observed.start_of(call).is_some();
            let has_ended = observed.end_of(call).is_some();
            if has_started {
                assert_eq!(has_ended, !observed.results[call].is_error(), "call {call}");
            } else {
                assert!(!has_ended, "call {call} ended without a start");
            }
        }
    }

    #[test]
    fn no_call_overlaps_another_across_a_barrier(scenario in scenarios()) {
        let observed = observe(&scenario);
        let entries = &observed.entries;
        for later in 0..scenario.names.len() {
            let Some(later_start) = observed.start_of(later) else { continue };
            for earlier in 0..later {
                if may_all_overlap(&scenario.names[earlier..=later]) {
                    continue;
                }
                if let Some(start) = observed.start_of(earlier) {
                    assert!(start < later_start, "{later} started before {earlier} started: {entries:?}");
                }
                if let Some(end) = observed.end_of(earlier) {
                    assert!(end < later_start, "{later} started before {earlier} ended: {entries:?}");
                }
            }
        }
    }
}
