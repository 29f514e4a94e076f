//! Calls that a tool makes through its context.

use std::time::Duration;

use serde_json::json;
use toolwright::{
    BeforeCall, CallEvent, CancelToken, ClientEventKind, Context, Decision, Executor, ExecutorBuilder, Limit,
    NestingLimits, Policy, Registry, Scope, State, Tool, ToolError, Toolset, tool,
};

use crate::shop::*;
use crate::support::*;

/// Reserve, charge and ship.
#[tool(replayable)]
pub async fn fulfil(context: &Context) -> Result<String, ToolError> {
    context.call_tool("reserve", &json!({})).await?;
    let receipt = context.call_tool("charge", &json!({"cents": 60})).await?;
    context.call_tool("ship", &json!({})).await?;
    Ok(receipt.text().to_owned())
}

/// Call a tool a number of times, and give the last result's text.
#[tool]
pub async fn relay(name: &str, #[arg(default = 1)] times: usize, context: &Context) -> String {
    let results = context.call_tools(calls(&vec![name; times])).await;
    results.last().unwrap().text().to_owned()
}

pub fn tools(shop: &Shop) -> Registry {
    Registry::builder().with(shop.tools()).with(fulfil_tool()).with(relay_tool()).build().unwrap()
}

fn approving(shop: &Shop) -> ExecutorBuilder {
    Executor::builder(tools(shop)).on_approval(async |_, _| Decision::Approve)
}

async fn relayed(executor: &Executor, name: &str, times: usize) -> String {
    let arguments = json!({"name": name, "times": times}).to_string();
    executor.call(&call("relay", "top", &arguments)).await.text().to_owned()
}

// Gates

#[tokio::test]
async fn a_nested_call_runs_and_gives_its_output() {
    let shop = Shop::default();
    let result = approving(&shop).build().call(&call("fulfil", "top", "{}")).await;
    assert_eq!(result.text(), "charged 60");
    assert_eq!(shop.effects(), [RESERVED, CHARGED, SHIPPED]);
}

#[tokio::test]
async fn a_policy_forbids_a_nested_call() {
    let shop = Shop::default();
    let executor = approving(&shop).policy(Policy::new().deny_names(["ship"])).build();
    assert_has(&relayed(&executor, "ship", 1).await, &["policy forbids"]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_narrowed_scope_refuses_a_nested_call() {
    let shop = Shop::default();
    let scope = Scope::new().narrowed(|name| name != "charge");
    approving(&shop).build().run([call("fulfil", "top", "{}")]).scope(scope).await;
    assert_eq!(shop.effects(), [RESERVED]);
}

#[tokio::test]
async fn hooks_see_each_nested_call_once_under_an_id_of_its_own() {
    let seen = Trace::default();
    let (before, after) = (seen.clone(), seen.clone());
    let executor = approving(&Shop::default())
        .before_call(move |call, _| {
            before.start(call);
            BeforeCall::Continue
        })
        .after_call(move |result| {
            after.end(result.call());
            result
        });
    relayed(&executor.build(), "ship", 2).await;
    assert_eq!(seen.started(), ["top", "top/1", "top/2"]);
    assert_eq!(seen.finished(), ["top/1", "top/2", "top"]);
}

#[tokio::test]
async fn a_nested_call_has_the_callers_state_and_its_parent() {
    #[tool]
    fn whose(user: State<&'static str>, scope: &Scope) -> String {
        format!("{} under {}", *user, scope.parent().unwrap().name())
    }
    let executor = Executor::new(registry_of([whose_tool(), relay_tool()]));
    let results = executor.run([call("relay", "top", r#"{"name": "whose"}"#)]).state("Ada").await;
    assert_eq!(texts(&results), ["Ada under relay"]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_the_outermost_call_stops_a_nested_one() {
    let trace = Trace::default();
    let executor = Executor::new(registry_of([trace.tool("slow", 60), relay_tool()]));
    let token = CancelToken::new();
    let batch = executor.run([call("relay", "top", r#"{"name": "slow", "times": 2}"#)]).cancel_on(token.clone());
    tokio::join!(batch.into_future(), async {
        pass(1).await;
        token.cancel();
    });
    pass(200).await;
    assert_eq!(trace.entries(), ["start top/1"]);
}

#[tokio::test]
async fn the_direct_call_makes_no_nested_call() {
    let shop = Shop::default();
    let result = tools(&shop).call(&call("fulfil", "top", "{}")).await;
    assert_has(result.text(), &["only under an executor"]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn an_error_says_which_nested_calls_ran() {
    let result = Executor::new(tools(&Shop::default())).call(&call("fulfil", "top", "{}")).await;
    assert_has(result.text(), &["needs approval", "It had made these calls: reserve (1 succeeded)."]);
}

// Limits

#[tokio::test]
async fn a_tool_that_calls_itself_is_stopped_at_the_depth_limit() {
    #[tool]
    async fn again(depth: u32, context: &Context) -> String {
        match context.call_tool("again", &json!({"depth": depth + 1})).await {
            Ok(output) => output.text().to_owned(),
            Err(error) => format!("{depth}: {error}"),
        }
    }
    let result = Executor::new(registry_of([again_tool()])).call(&call("again", "top", r#"{"depth": 0}"#)).await;
    assert_has(result.text(), &["8: ", "limited to 8 levels"]);
}

#[tokio::test]
async fn calls_past_the_count_are_refused() {
    let shop = Shop::default();
    let executor = approving(&shop).nesting_limits(NestingLimits::new().max_calls(3)).build();
    assert_has(&relayed(&executor, "ship", 5).await, &["limited to 3 calls"]);
    assert_eq!(shop.effects().len(), 3);
}

#[tokio::test]
async fn calls_are_refused_once_the_results_are_past_their_size() {
    let large = Tool::from_fn("large", async |(), _| Ok("x".repeat(600)));
    let executor =
        Executor::builder(registry_of([large, relay_tool()])).nesting_limits(NestingLimits::new().max_bytes(1_000));
    assert_has(&relayed(&executor.build(), "large", 3).await, &["limited to 1000 bytes"]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_counts_nested_and_direct_calls_together() {
    let shop = Shop::default();
    let ship = shop.tool("ship").with_limits([Limit::rate(1, Duration::from_secs(3_600))]);
    let executor = Executor::new(registry_of([ship, relay_tool()]));
    executor.call(&call("ship", "direct", "{}")).await;
    assert_has(&relayed(&executor, "ship", 1).await, &["did not run"]);
    assert_eq!(shop.effects(), [SHIPPED]);
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_has_its_own_time_out() {
    let slow = Trace::default().tool("slow", 9).with_timeout(Duration::from_secs(1));
    let executor = Executor::new(registry_of([slow, relay_tool()]));
    assert_has(&relayed(&executor, "slow", 1).await, &["timed out after 1s"]);
}

#[tokio::test]
async fn a_cap_on_calls_in_a_run_counts_nested_and_direct_ones_together() {
    let shop = Shop::default();
    let agent = planner(registry_of([shop.tool("ship").with_max_calls_per_run(3), relay_tool()])).build().unwrap();
    let relay_twice = json!(["relay", {"name": "ship", "times": 2}]);
    agent.run(json!([[["ship", {}]], [relay_twice, relay_twice], [["ship", {}]]]).to_string()).await.unwrap();
    assert_eq!(shop.effects().len(), 3);
}

// Events

#[tokio::test]
async fn across_a_pause_each_call_starts_once_and_ends_once() {
    let agent = pausing(tools(&Shop::default()));
    let mut events = agent.executor().events();
    let run = agent.run(plan("fulfil", json!({}))).await.unwrap();
    agent.resume(approved(&run)).await.unwrap();
    drop(agent);

    let heard = Trace::default();
    while let Some(event) = events.next().await {
        match event {
            CallEvent::Started { call, .. } => heard.start(&call),
            CallEvent::Ended { result, .. } => heard.end(result.call()),
            _ => {}
        }
    }
    assert_eq!(heard.started(), ["c0", "c0/1", "c0/2", "c0/3"]);
    assert_eq!(heard.finished(), ["c0/1", "c0/2", "c0/3", "c0"]);
}

#[tokio::test]
async fn a_client_hears_of_a_nested_call_with_its_parent() {
    let agent = pausing(tools(&Shop::default()));
    let mut stream = agent.run(plan("fulfil", json!({}))).stream().for_client();
    let mut parents = Vec::new();
    while let Some(event) = stream.next().await {
        if let ClientEventKind::CallStarted { .. } = event.kind {
            parents.push(event.origin.parent);
        }
    }
    assert_eq!(parents, [None, Some("c0".to_owned())]);
}

// In the background

#[tokio::test(start_paused = true)]
async fn a_tool_in_the_background_can_still_make_calls() {
    #[tool]
    async fn later(context: &Context) -> Result<(), ToolError> {
        context.update("started");
        tokio::time::sleep(Duration::from_secs(5)).await;
        context.call_tool("ship", &json!({})).await.map(drop)
    }
    let shop = Shop::default();
    let set = Toolset::builder("set").with(shop.tools()).with(later_tool()).build();
    planner(registry_of([set])).build().unwrap().run(plan("later", json!({}))).await.unwrap();
    assert_eq!(shop.effects(), [SHIPPED]);
}

#[tokio::test]
async fn a_replayable_tool_keeps_the_turn_after_an_update() {
    #[tool(replayable)]
    async fn steady(context: &Context) -> &'static str {
        context.update("started");
        tokio::task::yield_now().await;
        "done"
    }
    let run = planner(registry_of([steady_tool()])).build().unwrap().run(plan("steady", json!({}))).await.unwrap();
    assert_eq!(first_result(&run).text(), "done");
}

#[tokio::test]
async fn a_nested_call_of_a_tool_that_ends_runs_does_not_end_the_outer_one() {
    let tools = registry_of([Shop::default().tool("ship").ends_run(), relay_tool()]);
    let run = planner(tools).build().unwrap().run(plan("relay", json!({"name": "ship"}))).await.unwrap();
    assert_eq!(run.stop(), Some(&toolwright::Stop::Answer));
}

#[tokio::test(start_paused = true)]
async fn dropping_a_conversation_stops_a_background_tool_in_a_nested_call() {
    #[tool]
    async fn later(context: &Context) -> Result<(), ToolError> {
        context.update("started");
        context.call_tool("slow", &json!({})).await.map(drop)
    }
    let trace = Trace::default();
    let mut conversation = planner(registry_of([trace.tool("slow", 60), later_tool()])).build().unwrap().conversation();
    conversation.prompt(plan("later", json!({}))).await.unwrap();
    pass(1).await;
    drop(conversation);
    pass(100).await;
    assert_eq!(trace.entries(), ["start c0/1"]);
}
