//! Hooks, approval and policies.

use serde_json::json;
use toolwright::{BeforeCall, Decision, ErrorKind, Executor, Policy, ToolCall, ToolResult, tool};

use crate::support::*;

// Before hooks

/// Has two before hooks. The first acts on the call's id, and the second notes what it is shown.
fn with_before_hooks(seen: &Trace) -> Executor {
    let seen = seen.clone();
    Executor::builder(registry_of([multiply_tool()]))
        .before_call(|call, _| match call.id() {
            "change" => BeforeCall::Arguments("{a: 5, b: 5}".into()),
            "break" => BeforeCall::Arguments(json!({"a": "x"}).to_string()),
            "cancel" => BeforeCall::Cancel("not now".into()),
            "panic" => panic!("secret"),
            _ => BeforeCall::Continue,
        })
        .before_call_async(move |call, tool| {
            let tool = if tool.is_some() { "a tool" } else { "no tool" };
            seen.push(format!("{} with {} for {tool}", call.id(), call.arguments()));
            async { BeforeCall::Continue }
        })
        .build()
}

async fn through_before_hooks(call: ToolCall) -> ToolResult {
    with_before_hooks(&Trace::default()).run([call]).await.remove(0)
}

#[tokio::test]
async fn a_before_hook_sees_the_mended_call() {
    let seen = Trace::default();
    let results = with_before_hooks(&seen).run([call("multiply", "sloppy", "{'A': 2, b: '3'}")]).await;
    assert_eq!(seen.entries(), [r#"sloppy with {"a":2,"b":3} for a tool"#]);
    assert_eq!(results[0].text(), "6");
}

#[tokio::test]
async fn a_before_hook_can_change_the_arguments() {
    let result = through_before_hooks(call("multiply", "change", TWO_AND_THREE)).await;
    assert_eq!(result.text(), "25");
}

#[tokio::test]
async fn the_result_of_a_changed_call_keeps_the_models_arguments() {
    let result = through_before_hooks(call("multiply", "change", TWO_AND_THREE)).await;
    assert_eq!(result.call().arguments(), TWO_AND_THREE);
}

#[tokio::test]
async fn a_later_hook_sees_an_earlier_hooks_change_mended() {
    let seen = Trace::default();
    with_before_hooks(&seen).run([call("multiply", "change", TWO_AND_THREE)]).await;
    assert_eq!(seen.entries(), [r#"change with {"a":5,"b":5} for a tool"#]);
}

#[tokio::test]
async fn a_before_hook_can_fix_invalid_arguments() {
    let result = through_before_hooks(call("multiply", "change", "{}")).await;
    assert_eq!(result.text(), "25");
}

#[tokio::test]
async fn arguments_from_a_before_hook_are_checked() {
    let result = through_before_hooks(call("multiply", "break", TWO_AND_THREE)).await;
    assert_eq!(kind(&result), Some(ErrorKind::InvalidArguments));
}

#[tokio::test]
async fn a_before_hook_can_cancel_the_call() {
    let result = through_before_hooks(call("multiply", "cancel", TWO_AND_THREE)).await;
    assert_eq!(result.text(), "Cancelled: not now");
}

#[tokio::test]
async fn a_before_hook_that_panics_denies_the_call() {
    let result = through_before_hooks(call("multiply", "panic", TWO_AND_THREE)).await;
    assert_eq!(kind(&result), Some(ErrorKind::Denied));
}

#[tokio::test]
async fn a_before_hook_sees_a_call_of_an_unknown_tool() {
    let seen = Trace::default();
    with_before_hooks(&seen).run([call("nope", "unknown", "")]).await;
    assert_eq!(seen.entries(), ["unknown with {} for no tool"]);
}

#[tokio::test]
async fn what_a_before_hook_does_to_one_call_leaves_the_rest_of_the_batch_alone() {
    let seen = Trace::default();
    let batch = [
        call("multiply", "plain", TWO_AND_THREE),
        call("multiply", "break", TWO_AND_THREE),
        call("multiply", "cancel", TWO_AND_THREE),
        call("multiply", "panic", TWO_AND_THREE),
        call("nope", "unknown", ""),
    ];
    let results = with_before_hooks(&seen).run(batch).await;
    let expected = [
        None,
        Some(ErrorKind::InvalidArguments),
        Some(ErrorKind::Cancelled),
        Some(ErrorKind::Denied),
        Some(ErrorKind::NotFound),
    ];
    assert_eq!(kinds(&results), expected);
    assert_eq!(seen.entries().last().unwrap(), "unknown with {} for no tool");
}

// After hooks

/// Has two after hooks. The first replaces a text by its length, and the second panics for the id "panic".
fn with_after_hooks() -> Executor {
    Executor::builder(registry_of([multiply_tool()]))
        .after_call(|result| {
            let length = format!("[{}]", result.text().len());
            result.with_outcome(Ok(length.into()))
        })
        .after_call_async(async |result| if result.call().id() == "panic" { panic!() } else { result })
        .build()
}

#[tokio::test]
async fn after_hooks_see_successes_and_errors_alike() {
    let results = with_after_hooks().run([call("multiply", "1", TWO_AND_THREE), call("x", "2", "")]).await;
    assert_eq!(texts(&results), ["[1]", "[30]"]);
}

#[tokio::test]
async fn an_after_hook_that_panics_withholds_only_that_result() {
    let batch = [call("multiply", "1", TWO_AND_THREE), call("multiply", "panic", TWO_AND_THREE)];
    let results = with_after_hooks().run(batch).await;
    assert_eq!(results[0].text(), "[1]");
    assert!(results[1].is_error());
    assert_has(results[1].text(), &["withheld"]);
}

// Approval

#[tool(needs_approval = |amount| *amount > 100)]
fn pay(amount: u32, call: &ToolCall) -> String {
    format!("{amount} {}", call.arguments())
}

fn payment(id: &str, amount: i32) -> ToolCall {
    call("pay", id, &format!("{{amount: {amount}}}"))
}

/// A hook raises the payment "raised" to 700. The handler notes the arguments it is asked about, and decides by id.
fn with_a_handler(asked: &Trace) -> Executor {
    let asked = asked.clone();
    Executor::builder(registry_of([pay_tool()]))
        .before_call(|call, _| match call.id() {
            "raised" => BeforeCall::Arguments("{amount: '700'}".into()),
            _ => BeforeCall::Continue,
        })
        .on_approval(move |call, _| {
            asked.push(call.arguments());
            async move {
                match call.id() {
                    "no" => Decision::deny("too much"),
                    "later" => Decision::Later,
                    "panic" => panic!(),
                    _ => Decision::Approve,
                }
            }
        })
        .build()
}

#[track_caller]
fn assert_denied_without_running(result: &ToolResult) {
    assert_eq!(kind(result), Some(ErrorKind::Denied));
    assert_eq!(result.attempts(), 0);
}

#[tokio::test]
async fn the_handler_is_not_asked_about_a_call_that_needs_no_approval() {
    let asked = Trace::default();
    let results = with_a_handler(&asked).run([payment("small", 5)]).await;
    assert_eq!(asked.entries(), NOTHING);
    assert_eq!(results[0].text(), r#"5 {"amount":5}"#);
}

#[tokio::test]
async fn the_handler_is_not_asked_about_invalid_arguments() {
    let asked = Trace::default();
    with_a_handler(&asked).run([payment("invalid", -1)]).await;
    assert_eq!(asked.entries(), NOTHING);
}

#[tokio::test]
async fn the_handler_sees_exactly_what_runs() {
    let asked = Trace::default();
    let results = with_a_handler(&asked).run([payment("raised", 5)]).await;
    assert_eq!(asked.entries(), [r#"{"amount":700}"#]);
    assert_eq!(results[0].text(), r#"700 {"amount":700}"#);
}

#[tokio::test]
async fn the_handler_is_asked_about_each_call_in_order_whatever_it_decided_before() {
    let asked = Trace::default();
    let batch = [payment("raised", 5), payment("no", 200), payment("later", 300), payment("panic", 400)];
    let results = with_a_handler(&asked).run(batch).await;
    assert_eq!(asked.entries(), [r#"{"amount":700}"#, r#"{"amount":200}"#, r#"{"amount":300}"#, r#"{"amount":400}"#]);
    let denied = Some(ErrorKind::Denied);
    assert_eq!(kinds(&results), [None, denied, denied, denied]);
}

#[tokio::test]
async fn a_denial_gives_the_model_the_handlers_reason() {
    let results = with_a_handler(&Trace::default()).run([payment("no", 200)]).await;
    assert_denied_without_running(&results[0]);
    assert_eq!(results[0].text(), "Error: the call was denied: too much");
}

#[tokio::test]
async fn deciding_later_is_a_denial_where_nothing_can_pause() {
    let results = with_a_handler(&Trace::default()).run([payment("later", 300)]).await;
    assert_denied_without_running(&results[0]);
}

#[tokio::test]
async fn a_handler_that_panics_denies_the_call() {
    let results = with_a_handler(&Trace::default()).run([payment("panic", 400)]).await;
    assert_denied_without_running(&results[0]);
}

#[tokio::test]
async fn without_a_handler_approval_is_denied() {
    let trace = Trace::default();
    let tools = registry_of([trace.tool("marked", 0).needs_approval(), trace.tool("plain", 0)]);
    let executor = Executor::builder(tools).needs_approval_if(|_, tool| tool.name() == "plain").build();
    let results = executor.run(calls(&["marked", "plain"])).await;
    assert_eq!(kinds(&results), [Some(ErrorKind::Denied); 2]);
    assert_eq!(trace.entries(), NOTHING);
}

// Policies

#[tool(effects = ["http", "fs"], tags = ["admin"], destructive)]
fn wipe() {}

/// Calls `wipe`, and `fetch`, which is idempotent and has only the effect "http". Returns the names of those that ran.
async fn allowed_by(policy: Policy) -> Vec<&'static str> {
    let fetch = Trace::default().tool("fetch", 0).with_effects(["http"]).idempotent();
    let executor = Executor::builder(registry_of([wipe_tool(), fetch])).policy(policy).build();
    let names = ["wipe", "fetch"];
    let results = executor.run(calls(&names)).await;
    let mut allowed = Vec::new();
    for (index, name) in names.into_iter().enumerate() {
        match kind(&results[index]) {
            None => allowed.push(name),
            Some(ErrorKind::Policy) => {}
            Some(other) => panic!("{name} failed, but not for the policy: {other:?}"),
        }
    }
    allowed
}

#[tokio::test]
async fn an_empty_policy_allows_everything() {
    assert_eq!(allowed_by(Policy::new()).await, ["wipe", "fetch"]);
}

#[tokio::test]
async fn a_policy_can_deny_by_name() {
    assert_eq!(allowed_by(Policy::new().deny_names(["fetch"])).await, ["wipe"]);
}

#[tokio::test]
async fn a_policy_can_allow_by_name() {
    assert_eq!(allowed_by(Policy::new().allow_names(["fetch"])).await, ["fetch"]);
}

#[tokio::test]
async fn a_policy_can_allow_by_tag() {
    assert_eq!(allowed_by(Policy::new().allow_tags(["admin"])).await, ["wipe"]);
}

#[tokio::test]
async fn a_denied_tag_beats_an_allowed_name() {
    let policy = Policy::new().allow_names(["wipe", "fetch"]).deny_tags(["admin"]);
    assert_eq!(allowed_by(policy).await, ["fetch"]);
}

#[tokio::test]
async fn one_denied_effect_is_enough_to_refuse_a_tool() {
    assert_eq!(allowed_by(Policy::new().deny_effects(["http"])).await, NOTHING);
}

#[tokio::test]
async fn a_list_of_allowed_effects_must_hold_all_of_a_tools_effects() {
    assert_eq!(allowed_by(Policy::new().allow_effects(["http"])).await, ["fetch"]);
}

#[tokio::test]
async fn a_policy_can_deny_destructive_tools() {
    assert_eq!(allowed_by(Policy::new().deny_destructive()).await, ["fetch"]);
}

#[tokio::test]
async fn a_policy_can_allow_only_idempotent_tools() {
    assert_eq!(allowed_by(Policy::new().only_idempotent()).await, ["fetch"]);
}
