//! The executor's contract over random mixes of tools.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::Value;
use toolwright::{BeforeCall, CallEvent, CancelToken, Executor, State, Tool, ToolCall, ToolError, tool};

use crate::background::export_tool;
use crate::support::*;

const NAMES: [&str; 11] =
    ["read", "plain_read", "write", "slow", "fails", "panics", "denied", "hooked", "unknown", "export", "plain_write"];
const OVERLAPPING: [&str; 3] = ["read", "plain_read", "fails"];

/// Takes no `Context`, so that it runs on the executor's own task.
#[tool]
async fn plain(call: &ToolCall, trace: State<Trace>) {
    trace.push(format!("+{}", call.id()));
    pass(1).await;
    trace.push(format!("-{}", call.id()));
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

async fn check(names: Vec<&str>, max_parallel: usize, cancel_after: u64) {
    let (trace, token) = (Trace::default(), CancelToken::new());
    let executor = executor(&trace, max_parallel);
    let mut events = executor.events();
    let (results, ()) =
        tokio::join!(executor.run(calls(&names)).state(trace.clone()).cancel_on(token.clone()), async {
            pass(cancel_after).await;
            token.cancel();
        });
    assert!(results.iter().map(|result| result.call().id()).eq(calls(&names).iter().map(ToolCall::id)));
    drop(executor);
    let mut seen = vec![(0, 0); names.len()];
    while let Some(event) = events.next().await {
        let counts = &mut seen[event.id().parse::<usize>().unwrap()];
        counts.0 += usize::from(matches!(event, CallEvent::Started { .. }));
        counts.1 += usize::from(matches!(event, CallEvent::Ended { .. }));
    }
    assert_eq!(seen, vec![(1, 1); names.len()]);
    pass(100).await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    let entries = trace.entries();
    let span =
        |index: usize| ["+", "-"].map(|sign| entries.iter().position(|entry| *entry == format!("{sign}{index}")));
    for (later, name) in names.iter().enumerate() {
        assert!(span(later)[0].is_none() || !["denied", "hooked"].contains(name));
        assert_eq!(span(later)[1].is_some(), span(later)[0].is_some() && !results[later].is_error());
        for earlier in
            (0..later).filter(|&earlier| !names[earlier..=later].iter().all(|name| OVERLAPPING.contains(name)))
        {
            assert!(
                span(later)[0].is_none_or(|start| span(earlier).iter().flatten().all(|&at| at < start)),
                "{entries:?}"
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn each_call_has_one_result_and_one_end(names in prop::collection::vec(prop::sample::select(&NAMES[..]), 0..12), max_parallel in 0..4_usize, cancel_after in 0..30_u64) {
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(check(names, max_parallel, cancel_after));
    }
}
