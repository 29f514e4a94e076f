//! Prepare hooks that are slow, fail or hang.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout};
use toolwright::{Executor, Registry, Tool, ToolCall, ToolError, Toolset, ToolsetBuilder};

use crate::support::*;

/// A toolset whose hook takes so many seconds, and notes its start and its end.
fn slow(trace: &Trace, name: &'static str, seconds: u64, outcome: Result<(), ToolError>) -> ToolsetBuilder {
    let trace = trace.clone();
    Toolset::builder(name).prefix(name).with(multiply_tool()).prepare(move || {
        let (trace, outcome) = (trace.clone(), outcome.clone());
        async move {
            trace.push(format!("start {name}"));
            pass(seconds).await;
            trace.push(format!("end {name}"));
            outcome.map(|()| Vec::new())
        }
    })
}

async fn give_up_after_a_second(registry: &Registry) {
    timeout(Duration::from_secs(1), registry.prepare()).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn a_hook_goes_on_when_its_caller_is_cancelled() {
    let trace = Trace::default();
    let registry = registry_of([slow(&trace, "a", 10, Ok(())).build()]);
    give_up_after_a_second(&registry).await;
    registry.prepare().await.unwrap();
    assert_eq!(trace.entries(), ["start a", "end a"]);
}

#[tokio::test(start_paused = true)]
async fn callers_that_wait_together_share_one_failure() {
    let trace = Trace::default();
    let executor = Executor::new(registry_of([slow(&trace, "a", 30, Err("down".into())).build()]));
    let call = ToolCall::new("a_multiply", TWO_AND_THREE);
    for result in join_all((0..5).map(|_| executor.call(&call))).await {
        assert_has(result.text(), &["could not be prepared: down"]);
    }
    assert_eq!(trace.started(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn toolsets_are_prepared_together() {
    let (trace, started) = (Trace::default(), Instant::now());
    registry_of(["a", "b", "c", "d"].map(|name| slow(&trace, name, 3, Ok(())).build())).prepare().await.unwrap();
    assert_eq!(started.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_outer_toolset_is_prepared_before_those_inside_it() {
    let trace = Trace::default();
    let outer = slow(&trace, "outer", 3, Ok(())).with(slow(&trace, "inner", 3, Ok(())).build());
    registry_of([outer.build()]).prepare().await.unwrap();
    assert_eq!(trace.entries(), ["start outer", "end outer", "start inner", "end inner"]);
}

#[tokio::test(start_paused = true)]
async fn an_inner_toolset_does_not_wait_for_one_beside_its_outer() {
    let (trace, started) = (Trace::default(), Instant::now());
    let outer = slow(&trace, "outer", 0, Ok(())).with(slow(&trace, "inner", 3, Ok(())).build());
    registry_of([slow(&trace, "beside", 3, Ok(())).build(), outer.build()]).prepare().await.unwrap();
    assert_eq!(started.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_has_hung_for_five_minutes_is_started_again() {
    let trace = Trace::default();
    let registry = registry_of([slow(&trace, "a", 1_000_000, Ok(())).build()]);
    give_up_after_a_second(&registry).await;
    pass(300).await;
    give_up_after_a_second(&registry).await;
    assert_eq!(trace.entries(), ["start a", "start a"]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_hook_is_left_alone_while_its_first_caller_waits() {
    let trace = Trace::default();
    let registry = registry_of([slow(&trace, "a", 1_000, Ok(())).build()]);
    let late = async {
        pass(500).await;
        registry.prepare().await
    };
    tokio::try_join!(registry.prepare(), late).unwrap();
    assert_eq!(trace.started(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_hangs_ends_with_its_toolset() {
    let registry = registry_of([slow(&Trace::default(), "a", 1_000_000, Ok(())).build()]);
    give_up_after_a_second(&registry).await;
    drop(registry);
    pass(1).await;
    assert_eq!(alive_tasks(), 0);
}

#[test]
fn a_hook_that_ended_with_its_runtime_is_started_again() {
    let trace = Trace::default();
    let registry = registry_of([slow(&trace, "a", 10, Ok(())).build()]);
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime().block_on(give_up_after_a_second(&registry));
    runtime().block_on(registry.prepare()).unwrap();
    assert_eq!(trace.entries(), ["start a", "start a", "end a"]);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_calls_its_own_tool_is_refused_at_once() {
    static TOOLS: std::sync::OnceLock<Registry> = std::sync::OnceLock::new();
    let hook = async || {
        let result = TOOLS.get().unwrap().call(&ToolCall::new("multiply", TWO_AND_THREE)).await;
        Err::<Vec<Tool>, _>(ToolError::failed(result.text()))
    };
    let registry =
        TOOLS.get_or_init(|| registry_of([Toolset::builder("a").with(multiply_tool()).prepare(hook).build()]));
    assert_has(&registry.prepare().await.unwrap_err().to_string(), &["waits for a call that needs it prepared"]);
}
