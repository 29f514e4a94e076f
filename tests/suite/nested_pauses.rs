//! Nested calls that wait for a decision, and the replay of the tools around them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::json;
use toolwright::{
    AgentErrorKind, Context, ErrorKind, Executor, Need, Next, Policy, Registry, Run, State, Stop, Tool, ToolError,
    WithoutHandler, tool,
};

use crate::nested::{fulfil_tool, relay_tool, tools};
use crate::shop::*;
use crate::support::*;

async fn paused(shop: &Shop) -> Run {
    pausing(tools(shop)).run(plan("fulfil", json!({}))).await.unwrap()
}

#[tokio::test]
async fn a_nested_call_waits_in_the_outermost_run_under_its_own_name() {
    let run = paused(&Shop::default()).await;
    assert_eq!(run.stop(), Some(&Stop::Paused));
    let [pending] = &run.pending()[..] else { panic!("{:?}", run.pending()) };
    assert_eq!(pending.call.name(), "charge");
    assert_eq!(pending.call.arguments(), r#"{"cents":60}"#);
    assert_eq!(pending.parent.as_deref(), Some("c0"));
}

#[tokio::test]
async fn resuming_runs_what_was_approved_and_nothing_again() {
    let shop = Shop::default();
    let run = pausing(tools(&shop)).resume(approved(&paused(&shop).await)).await.unwrap();
    assert_eq!(run.answer(), Some("charged 60"));
    assert_eq!(shop.effects(), [RESERVED, CHARGED, SHIPPED]);
}

#[tokio::test]
async fn resuming_without_a_decision_stays_paused() {
    let shop = Shop::default();
    let run = paused(&shop).await;
    let resumed = pausing(tools(&shop)).resume(reloaded(&run)).await.unwrap();
    assert_eq!(resumed.pending(), run.pending());
    assert_eq!(shop.effects(), [RESERVED]);
}

#[tokio::test]
async fn a_denied_nested_call_is_an_error_for_its_tool() {
    let shop = Shop::default();
    let mut run = paused(&shop).await;
    run.deny("c0/2", "too much").unwrap();
    let run = pausing(tools(&shop)).resume(reloaded(&run)).await.unwrap();
    assert_has(first_result(&run).text(), &["too much"]);
    assert_eq!(shop.effects(), [RESERVED]);
}

#[tokio::test]
async fn a_decision_on_a_nested_call_is_final() {
    let mut run = paused(&Shop::default()).await;
    run.deny("c0/2", "no").unwrap();
    assert_eq!(run.approve("c0/2").unwrap_err().kind(), AgentErrorKind::NotPending);
}

#[tokio::test]
async fn a_nested_call_runs_with_edited_arguments() {
    let shop = Shop::default();
    let mut run = reloaded(&paused(&shop).await);
    run.approve_edited("c0/2", r#"{"cents": 5}"#).unwrap();
    pausing(tools(&shop)).resume(run).await.unwrap();
    assert_eq!(shop.effects()[1], r#"charge {"cents":5}"#);
}

#[tokio::test]
async fn edited_arguments_that_break_the_schema_leave_a_nested_call_pending() {
    let mut run = reloaded(&paused(&Shop::default()).await);
    let error = run.approve_edited("c0/2", r#"{"cents": "many"}"#).unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::InvalidArguments);
    assert_eq!(pending_names(&run), ["charge"]);
}

#[tokio::test]
async fn a_nested_call_of_an_external_tool_waits_for_its_answer() {
    let shop = Shop::default();
    let mut tools = tools(&shop);
    tools.replace(shop.tool("charge").external()).unwrap();
    let agent = planner(tools).build().unwrap();
    let mut run = agent.run(plan("fulfil", json!({}))).await.unwrap();
    assert_eq!(run.pending()[0].need, Need::Answer);
    run.answer_call("c0/2", Ok("paid in cash".into())).unwrap();
    assert_eq!(agent.resume(reloaded(&run)).await.unwrap().answer(), Some("paid in cash"));
}

#[tokio::test]
async fn a_tool_that_is_not_replayable_cannot_pause() {
    let shop = Shop::default();
    let agent = pausing(registry_of([shop.tool("ship").needs_approval(), relay_tool()]));
    let run = agent.run(plan("relay", json!({"name": "ship"}))).await.unwrap();
    assert_has(run.answer().unwrap(), &["needs approval"]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_tool_that_ignores_the_pause_makes_no_further_call_and_gives_no_result() {
    #[tool(replayable)]
    async fn careless(context: &Context) -> &'static str {
        _ = context.call_tool("charge", &json!({"cents": 60})).await;
        _ = context.call_tool("ship", &json!({})).await;
        "all done"
    }
    let shop = Shop::default();
    let tools = Registry::builder().with(shop.tools()).with(careless_tool()).build().unwrap();
    let run = pausing(tools).run(plan("careless", json!({}))).await.unwrap();
    assert_eq!(pending_names(&run), ["charge"]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_replay_that_diverges_is_stopped() {
    #[tool(replayable)]
    async fn drifting(cents: State<AtomicU64>, context: &Context) -> &'static str {
        _ = context.call_tool("charge", &json!({"cents": cents.fetch_add(1, Ordering::Relaxed)})).await;
        _ = context.call_tool("ship", &json!({})).await;
        "all done"
    }
    let shop = Shop::default();
    let tools = Registry::builder().with(shop.tools()).with(drifting_tool()).state(AtomicU64::new(60));
    let agent = pausing(tools.build().unwrap());
    let run = agent.run(plan("drifting", json!({}))).await.unwrap();
    let run = agent.resume(approved(&run)).await.unwrap();
    assert_has(first_result(&run).text(), &["diverged", r#"{"cents":61}"#, r#"{"cents":60}"#]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_replay_that_ends_early_is_an_error() {
    let shop = Shop::default();
    let run = approved(&paused(&shop).await);
    let lazy = Tool::from_fn("fulfil", async |(), _| Ok("all done")).replayable();
    let mut tools = tools(&shop);
    tools.replace(lazy).unwrap();
    assert_has(first_result(&pausing(tools).resume(run).await.unwrap()).text(), &["diverged", "it ended"]);
}

#[tokio::test]
async fn an_approved_nested_call_is_refused_if_its_tool_has_changed() {
    let shop = Shop::default();
    let run = approved(&paused(&shop).await);
    let mut tools = tools(&shop);
    tools.replace(shop.charge().with_version("2")).unwrap();
    assert_has(first_result(&pausing(tools).resume(run).await.unwrap()).text(), &["its tool has changed"]);
    assert_eq!(shop.effects(), [RESERVED]);
}

#[tokio::test]
async fn a_policy_that_came_during_the_pause_stops_the_approved_call() {
    let shop = Shop::default();
    let run = approved(&paused(&shop).await);
    let executor = Executor::builder(tools(&shop)).policy(Policy::new().deny_names(["charge"])).build();
    pausing(executor).resume(run).await.unwrap();
    assert_eq!(shop.effects(), [RESERVED]);
}

#[tokio::test]
async fn a_suspended_call_that_is_refused_on_resuming_says_what_had_run() {
    let shop = Shop::default();
    let run = approved(&paused(&shop).await);
    let executor = Executor::builder(tools(&shop)).policy(Policy::new().deny_names(["fulfil"])).build();
    let run = pausing(executor).resume(run).await.unwrap();
    assert_eq!(kind(first_result(&run)), Some(ErrorKind::Policy));
    assert_has(first_result(&run).text(), &["reserve (1 succeeded)"]);
}

#[tokio::test]
async fn abandoning_a_suspended_call_says_what_had_run() {
    let mut run = paused(&Shop::default()).await;
    run.abandon();
    assert_valid(run.history());
    assert_outcome_unknown(first_result(&run));
    assert_has(first_result(&run).text(), &["reserve (1 succeeded)"]);
}

#[tokio::test]
async fn a_saved_run_that_has_lost_a_journal_is_damaged() {
    let mut saved = json(&paused(&Shop::default()).await.to_json());
    saved["phase"]["calls"]["journals"] = json!({});
    assert_eq!(Run::from_json(&saved.to_string()).unwrap_err().kind(), AgentErrorKind::State);
}

#[tokio::test]
async fn a_model_cannot_give_its_call_the_id_of_a_nested_one() {
    let mut run = Run::new("Go.", Default::default()).unwrap();
    run.receive(reply_of([call("fulfil", "a", "{}"), call("charge", "a/2", "{}")])).unwrap();
    assert_ne!(run.open_calls()[1].id(), "a/2");
}

#[tokio::test]
async fn a_driver_of_ones_own_pauses_and_resumes_without_further_hooks() {
    let shop = Shop::default();
    let executor = Executor::new(tools(&shop));
    let mut run = Run::new("Go.", Default::default()).unwrap();
    run.request(executor.registry()).unwrap();
    run.receive(reply_of([call("fulfil", "a", "{}")])).unwrap();
    for pending in executor.run(run.open_calls()).until_paused(WithoutHandler::Pause).await.pending {
        run.pause(pending, &executor).unwrap();
    }
    assert_eq!(run.next(), Next::Wait);

    let Next::Call(calls) = approved(&run).next() else { panic!("nothing is due") };
    assert_eq!(texts(&executor.run(calls).await), ["charged 60"]);
    assert_eq!(shop.effects(), [RESERVED, CHARGED, SHIPPED]);
}

#[tokio::test]
async fn a_saved_run_whose_journal_is_empty_is_damaged() {
    let mut saved = json(&paused(&Shop::default()).await.to_json());
    saved["phase"]["calls"]["journals"]["c0"] = json!([]);
    assert_eq!(Run::from_json(&saved.to_string()).unwrap_err().kind(), AgentErrorKind::State);
}

#[tokio::test]
async fn the_model_is_told_that_a_person_edited_a_nested_call() {
    let shop = Shop::default();
    let mut run = paused(&shop).await;
    run.approve_edited("c0/2", r#"{"cents": 5}"#).unwrap();
    let run = pausing(tools(&shop)).resume(run).await.unwrap();
    assert_has(first_result(&run).text(), &[r#"A person changed a call of charge, to {"cents": 5}."#]);
}

#[tokio::test]
async fn the_note_of_an_edit_holds_no_secret_even_if_the_run_is_abandoned() {
    #[tool(replayable)]
    async fn twice(context: &Context) -> Result<(), ToolError> {
        context.call_tool("ship", &json!({"key": "tk-123"})).await?;
        context.call_tool("ship", &json!({})).await.map(drop)
    }
    let tools = registry_of([Shop::default().tool("ship").needs_approval(), twice_tool()]);
    let agent = pausing(Executor::builder(tools).secret("tk-123").build());
    let mut run = agent.run(plan("twice", json!({}))).await.unwrap();
    run.approve_edited("c0/1", r#"{"key": "tk-123", "to": "Oslo"}"#).unwrap();
    let mut run = agent.resume(run).await.unwrap();
    run.abandon();
    assert_has(first_result(&run).text(), &[r#"{"key": "[secret]", "to": "Oslo"}"#]);
}

#[tokio::test]
async fn a_middleware_can_tell_a_pause_from_a_failure() {
    let seen = Trace::default();
    let trace = seen.clone();
    let executor = Executor::builder(tools(&Shop::default())).around_call(move |call, _, next| {
        let trace = trace.clone();
        async move {
            let result = next.run().await;
            trace.push(format!("{} {}", call.name(), result.is_suspended()));
            result
        }
    });
    pausing(executor.build()).run(plan("fulfil", json!({}))).await.unwrap();
    assert_eq!(seen.entries(), ["reserve false", "fulfil true"]);
}

#[tokio::test(start_paused = true)]
async fn passing_on_another_calls_time_out_does_not_undo_the_pause() {
    #[tool(replayable)]
    async fn both(context: &Context) -> Result<(), ToolError> {
        let results = context.call_tools([call("slow", "a", "{}"), call("charge", "b", r#"{"cents": 60}"#)]).await;
        Err(results[0].error().unwrap().clone())
    }
    let slow = Trace::default().tool("slow", 9).with_timeout(Duration::from_secs(1));
    let agent = pausing(registry_of([slow, Shop::default().charge(), both_tool()]));
    assert_eq!(pending_names(&agent.run(plan("both", json!({}))).await.unwrap()), ["charge"]);
}

#[tokio::test]
async fn the_same_arguments_in_another_order_are_the_same_call_in_a_replay() {
    #[tool(replayable)]
    async fn shuffled(runs: State<AtomicU64>, context: &Context) -> String {
        let arguments = [r#"{"a": 1, "b": 2}"#, r#"{"b":2,"a":1}"#][runs.fetch_add(1, Ordering::Relaxed) as usize];
        context.call_tools([call("ship", "a", arguments)]).await[0].text().to_owned()
    }
    let shop = Shop::default();
    let agent = pausing(registry_of([shop.tool("ship").needs_approval(), shuffled_tool()]));
    let run = agent.run(plan("shuffled", json!({}))).state(AtomicU64::new(0)).await.unwrap();
    agent.resume(approved(&run)).state(AtomicU64::new(1)).await.unwrap();
    assert_eq!(shop.effects().len(), 1);
}

#[tokio::test]
async fn a_secret_in_a_nested_calls_arguments_reaches_its_tool_and_is_not_saved() {
    #[tool(replayable)]
    async fn signed(context: &Context) -> Result<(), ToolError> {
        context.call_tool("reserve", &json!({"key": "tk-123"})).await?;
        context.call_tool("charge", &json!({"cents": 60})).await.map(drop)
    }
    let shop = Shop::default();
    let agent = pausing(Registry::builder().with(shop.tools()).with(signed_tool()).secret("tk-123").build().unwrap());
    let run = agent.run(plan("signed", json!({}))).await.unwrap();
    assert!(!run.to_json().contains("tk-123"));
    agent.resume(approved(&run)).await.unwrap();
    assert_eq!(shop.effects(), [r#"reserve {"key":"tk-123"}"#, CHARGED]);
}

#[tokio::test]
async fn a_suspended_call_whose_tool_has_changed_cannot_be_resumed_until_its_pending_call_is_denied() {
    let shop = Shop::default();
    let mut run = paused(&shop).await;
    let mut tools = tools(&shop);
    tools.replace(fulfil_tool().with_version("2")).unwrap();
    let agent = pausing(tools);
    assert_eq!(agent.resume(run.clone()).await.unwrap_err().kind(), AgentErrorKind::ToolChanged);

    run.deny("c0/2", "no").unwrap();
    assert_has(agent.resume(run).await.unwrap().answer().unwrap(), &["has changed", "reserve (1 succeeded)"]);
}

#[tokio::test]
async fn a_suspended_call_whose_tool_is_no_longer_replayable_does_not_start_again() {
    /// The next release's, which does the work itself.
    #[tool]
    fn fulfil(shop: State<Shop>) -> String {
        shop.0.push(RESERVED.to_owned());
        "done".to_owned()
    }
    let shop = Shop::default();
    let run = approved(&paused(&shop).await);
    let mut tools = tools(&shop);
    tools.replace(fulfil_tool()).unwrap();
    let run = pausing(tools).resume(run).state(shop.clone()).await.unwrap();
    assert_eq!(shop.effects(), [RESERVED]);
    assert_has(first_result(&run).text(), &["no longer replayable", "reserve (1 succeeded)"]);
}

#[tokio::test(start_paused = true)]
async fn a_nested_calls_retryable_error_does_not_make_its_parent_run_again() {
    let shop = Shop::default();
    let busy =
        Tool::from_fn("charge", async |_: serde_json::Value, _| Err::<(), _>(ToolError::rate_limited("busy", None)));
    let executor = Executor::new(registry_of([shop.tool("reserve"), busy, fulfil_tool().idempotent()]));
    executor.call(&call("fulfil", "top", "{}")).await;
    assert_eq!(shop.effects(), [RESERVED]);
}

/// Reserves, fails on its first try, and ships on its second.
#[tool(idempotent)]
async fn flaky(tries: State<AtomicU64>, context: &Context) -> Result<(), ToolError> {
    context.call_tool("reserve", &json!({})).await?;
    if tries.fetch_add(1, Ordering::Relaxed) == 0 {
        return Err(ToolError::rate_limited("busy", None));
    }
    context.call_tool("ship", &json!({})).await.map(drop)
}

async fn effects_of_flaky(shop: &Shop, flaky: Tool, reserve: Tool) -> Vec<String> {
    let agent = pausing(registry_of([flaky, reserve, shop.tool("ship")]));
    agent.run(plan("flaky", json!({}))).state(AtomicU64::new(0)).await.unwrap();
    shop.effects()
}

#[tokio::test(start_paused = true)]
async fn a_tool_is_not_retried_after_a_nested_call_that_must_not_be_repeated() {
    let shop = Shop::default();
    assert_eq!(effects_of_flaky(&shop, flaky_tool(), shop.tool("reserve")).await, [RESERVED]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_is_retried_after_nested_calls_that_may_be_repeated() {
    let shop = Shop::default();
    let effects = effects_of_flaky(&shop, flaky_tool(), shop.tool("reserve").idempotent()).await;
    assert_eq!(effects, [RESERVED, RESERVED, SHIPPED]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_can_pause_is_not_retried_after_any_nested_call() {
    let shop = Shop::default();
    assert_eq!(effects_of_flaky(&shop, flaky_tool().replayable(), shop.tool("reserve").idempotent()).await, [RESERVED]);
}
