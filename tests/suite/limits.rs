//! Caps on a tool's concurrent calls, and rate limits.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, CancelToken, Context, ErrorKind, Executor, Limit, Scope, Tool, ToolError, ToolResult, tool};

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

struct Tenant(&'static str);

fn tenant(scope: &Scope) -> Option<String> {
    Some(scope.state::<Tenant>()?.0.to_owned())
}

/// An executor with one tool, `work`, that takes so many seconds.
fn limited(seconds: u64, limits: impl IntoIterator<Item = Limit>) -> Executor {
    Executor::new(registry_of([Trace::default().tool("work", seconds).with_limits(limits)]))
}

async fn work(executor: &Executor, tenant: &'static str) -> ToolResult {
    executor.fork().run(calls(&["work"])).state(Tenant(tenant)).await.remove(0)
}

/// The second at which each tenant's call ends, when all are made at once from conversations of their own.
async fn ends(executor: &Executor, tenants: &[&'static str]) -> Vec<u64> {
    let started = Instant::now();
    let end = async |tenant| {
        assert_eq!(kind(&work(executor, tenant).await), None);
        started.elapsed().as_secs()
    };
    join_all(tenants.iter().map(|tenant| end(tenant))).await
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_cap_wait_for_a_place() {
    assert_eq!(ends(&limited(10, [Limit::concurrent(2)]), &["a", "b", "c", "d", "e"]).await, [10, 10, 20, 20, 30]);
}

#[tokio::test(start_paused = true)]
async fn each_plan_can_have_a_limit_of_its_own() {
    let is_paying = |scope: &Scope| tenant(scope).as_deref() == Some("paying");
    let free = Limit::concurrent(1).only_if(move |scope| !is_paying(scope));
    let paid = Limit::concurrent(2).only_if(is_paying);
    let tenants = ["free", "free", "paying", "paying", "paying"];
    assert_eq!(ends(&limited(10, [free, paid]), &tenants).await, [10, 20, 10, 10, 20]);
}

#[tokio::test(start_paused = true)]
async fn a_condition_that_panics_lets_no_call_pass() {
    let result = work(&limited(0, [Limit::concurrent(1).only_if(|_| panic!("no plan"))]), "a").await;
    assert_eq!(kind(&result), Some(ErrorKind::Internal));
}

#[tokio::test(start_paused = true)]
async fn a_keyed_cap_counts_each_tenant_apart() {
    assert_eq!(ends(&limited(10, [Limit::concurrent(1).per(tenant)]), &["a", "a", "b"]).await, [10, 20, 10]);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_waits_for_its_own_limit_holds_no_shared_place() {
    let executor = limited(10, [Limit::concurrent(2), Limit::concurrent(1).per(tenant)]);
    assert_eq!(ends(&executor, &["a", "a", "a", "b"]).await, [10, 20, 30, 10]);
}

#[tokio::test(start_paused = true)]
async fn calls_without_a_key_count_together() {
    assert_eq!(ends(&limited(10, [Limit::concurrent(1).per(|_| None)]), &["a", "b"]).await, [10, 20]);
}

#[tokio::test(start_paused = true)]
async fn a_key_that_panics_keeps_the_call_from_running() {
    let result = work(&limited(0, [Limit::concurrent(1).per(|_| panic!("no key"))]), "a").await;
    assert_eq!((kind(&result), result.attempts()), (Some(ErrorKind::Internal), 0));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_gets_no_place_in_time_did_not_run() {
    let executor = limited(200, [Limit::concurrent(1)]);
    let results = join_all(["a", "b", "c"].map(|tenant| work(&executor, tenant))).await;
    assert_eq!(results[2].text(), "Error: timed out after 300s; the call did not run");
    assert_eq!(results[2].attempts(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_cap_can_refuse_rather_than_wait() {
    let executor = limited(10, [Limit::concurrent(1).max_wait(Duration::ZERO)]);
    let results = join_all(["a", "b"].map(|tenant| work(&executor, tenant))).await;
    assert_eq!(kinds(&results), [None, Some(ErrorKind::RateLimited)]);
    assert_has(results[1].text(), &[r#"tool "work" is limited to 1 call at once; try again later"#]);
}

#[tokio::test(start_paused = true)]
async fn a_call_in_the_background_keeps_its_place() {
    #[tool(limits = [Limit::concurrent(1)])]
    async fn export(context: &Context) {
        context.update("begun");
        pass(10).await;
    }
    let (executor, started) = (Executor::new(registry_of([export_tool()])), Instant::now());
    executor.run(calls(&["export", "export"])).await;
    assert_eq!(started.elapsed().as_secs(), 10);
}

#[tokio::test(start_paused = true)]
async fn clones_of_a_limit_cover_several_tools() {
    let (limit, trace) = (Limit::concurrent(1), Trace::default());
    let tools = ["a", "b"].map(|name| trace.tool(name, 1).read_only().with_limits([limit.clone()]));
    Executor::new(registry_of(tools)).run(calls(&["a", "b"])).await;
    assert_eq!(trace.entries(), ["start 0", "end 0", "start 1", "end 1"]);
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_rate_wait_for_their_turn() {
    assert_eq!(ends(&limited(0, [Limit::rate(2, MINUTE)]), &["a", "b", "c", "d", "e"]).await, [0, 0, 60, 60, 120]);
}

#[tokio::test(start_paused = true)]
async fn the_rate_holds_in_any_period_and_not_only_in_fixed_ones() {
    let executor = limited(0, [Limit::rate(2, MINUTE)]);
    work(&executor, "a").await;
    pass(50).await;
    assert_eq!(ends(&executor, &["a", "a", "a"]).await, [0, 10, 60]);
}

#[tokio::test(start_paused = true)]
async fn calls_that_something_else_holds_up_do_not_then_start_together() {
    let place = Limit::concurrent(1);
    let slow = Trace::default().tool("slow", 100).with_limits([place.clone()]);
    let rated = Trace::default().tool("work", 0).with_limits([place, Limit::rate(1, MINUTE / 6).per(tenant)]);
    let executor = Executor::new(registry_of([slow, rated]));
    let (_, ends) = tokio::join!(biased; executor.run(calls(&["slow"])), ends(&executor, &["a"; 3]));
    assert_eq!(ends, [100, 110, 120]);
}

#[tokio::test(start_paused = true)]
async fn tools_that_list_shared_limits_in_other_orders_do_not_deadlock() {
    let (one, other, trace) = (Limit::concurrent(1), Limit::concurrent(1), Trace::default());
    let a = trace.tool("a", 1).read_only().with_limits([one.clone(), other.clone()]);
    let b = trace.tool("b", 1).read_only().with_limits([other, one]);
    assert_eq!(kinds(&Executor::new(registry_of([a, b])).run(calls(&["a", "a", "b"])).await), [None; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_is_refused_leaves_the_tools_own_error() {
    let busy = Tool::from_fn("work", async |(), _| Err::<(), _>(ToolError::failed("busy").retryable(true)));
    let executor = Executor::new(registry_of([busy.idempotent().with_limits([Limit::rate(1, 60 * MINUTE)])]));
    let result = work(&executor, "a").await;
    assert_eq!((result.text(), result.attempts()), ("Error: busy", 1));
}

#[tokio::test(start_paused = true)]
async fn a_keyed_rate_counts_each_tenant_apart() {
    assert_eq!(ends(&limited(0, [Limit::rate(1, MINUTE).per(tenant)]), &["a", "a", "b"]).await, [0, 60, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_tenants_count_outlasts_many_other_tenants() {
    let executor = limited(0, [Limit::rate(1, MINUTE).per(tenant)]);
    work(&executor, "a").await;
    for index in 0..100 {
        work(&executor, index.to_string().leak()).await;
    }
    assert_eq!(ends(&executor, &["a"]).await, [60]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_lies_past_the_time_out_is_refused_at_once_with_its_delay() {
    let executor = limited(0, [Limit::rate(1, 10 * MINUTE)]);
    work(&executor, "a").await;
    pass(100).await;
    let result = work(&executor, "a").await;
    assert_eq!(
        result.text(),
        r#"Error: tool "work" is limited to 1 call in 600s; try again in 500s; the call did not run"#
    );
    assert_eq!(result.error().unwrap().retry_after(), Some(Duration::from_secs(500)));
    assert_eq!(result.latency(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_by_a_limit_is_not_retried() {
    let tool = Trace::default().tool("work", 0).read_only();
    let executor = Executor::new(registry_of([tool.with_limits([Limit::rate(1, MINUTE).max_wait(Duration::ZERO)])]));
    assert_eq!(kinds(&executor.run(calls(&["work", "work"])).await), [None, Some(ErrorKind::RateLimited)]);
}

#[tokio::test(start_paused = true)]
async fn each_retry_counts_against_the_rate() {
    static TRIES: AtomicU32 = AtomicU32::new(0);
    let flaky = Tool::from_fn("work", async |(), _| match TRIES.fetch_add(1, Ordering::Relaxed) {
        0 => Err(ToolError::failed("busy").retryable(true)),
        _ => Ok(()),
    });
    let executor = Executor::new(registry_of([flaky.idempotent().with_limits([Limit::rate(1, MINUTE)])]));
    assert_eq!(ends(&executor, &["a"]).await, [60]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_cancelled_while_it_waits_gives_its_turn_back() {
    let (executor, token) = (limited(0, [Limit::rate(1, MINUTE)]), CancelToken::new());
    work(&executor, "a").await;
    let cancel = async {
        pass(10).await;
        token.cancel();
    };
    let (results, ()) = tokio::join!(executor.run(calls(&["work"])).cancel_on(token.clone()), cancel);
    assert_has(results[0].text(), &["the call did not run"]);
    assert_eq!(ends(&executor, &["a"]).await, [50]);
}

#[tokio::test(start_paused = true)]
async fn bad_arguments_use_up_no_turn() {
    let executor = Executor::new(registry_of([multiply_tool().with_limits([Limit::rate(1, 10 * MINUTE)])]));
    let results = executor.run([call("multiply", "0", "{}"), call("multiply", "1", TWO_AND_THREE)]).await;
    assert_eq!(kinds(&results), [Some(ErrorKind::InvalidArguments), None]);
}

#[tokio::test(start_paused = true)]
async fn the_runs_of_an_agent_share_a_limit() {
    let model = ScriptedModel::new().call("work", "{}").text("One.").call("work", "{}").text("Two.");
    let agent = Agent::builder(model).tools(limited(0, [Limit::rate(1, 10 * MINUTE)])).build().unwrap();
    agent.run("Go.").await.unwrap();
    assert_eq!(kinds(results_in(agent.run("Go.").await.unwrap().history())), [Some(ErrorKind::RateLimited)]);
}
