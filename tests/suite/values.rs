//! Getters, setters and the standard traits of the library's values.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolwright::model::{Capabilities, Echo, ModelError, ModelErrorKind, Settings};
use toolwright::{
    Agent, BeforeCall, Decision, DuplicateBy, Executor, OnDuplicate, Registry, RegistryError, Run, Scheduling, State,
    Tool, ToolCall, ToolError, tool,
};

use crate::support::*;

#[test]
fn each_flag_of_a_tool_has_a_getter() {
    type Flag = (fn(Tool) -> Tool, fn(&Tool) -> bool);
    let flags: [Flag; 6] = [
        (Tool::replayable, Tool::is_replayable),
        (Tool::external, Tool::is_external),
        (Tool::ends_run, Tool::is_run_ending),
        (Tool::ignore_on_enter, Tool::is_ignored_on_enter),
        (|tool| tool.on_duplicate(OnDuplicate::Reject), |tool| tool.duplicate_policy() == OnDuplicate::Reject),
        (|tool| tool.duplicate_by(DuplicateBy::Arguments), |tool| tool.duplicate_key() == DuplicateBy::Arguments),
    ];
    for (set, is_set) in flags {
        assert!(!is_set(&multiply_tool()));
        assert!(is_set(&set(multiply_tool())));
    }
}

#[test]
fn a_sync_tool_is_blocking_unless_it_is_inline() {
    let tool = Tool::from_blocking_fn("now", |(), _| Ok("noon"));
    assert!(tool.is_blocking());
    assert!(!tool.inline().is_blocking());
}

#[test]
fn a_closure_without_arguments_is_declared_and_called_as_a_function_without_them_is() {
    #[tool]
    fn now() -> &'static str {
        "noon"
    }
    let closure = Tool::from_fn("now", async |(), _| Ok("noon"));
    assert_eq!(closure.schema(), now_tool().schema());
    for arguments in ["", "{}", r#"{"zone": "UTC"}"#] {
        assert_eq!(run(closure.clone(), arguments).text(), run(now_tool(), arguments).text());
    }
}

#[tool]
fn shop(name: State<&'static str>) -> &'static str {
    *name
}

fn leaf() -> Registry {
    Registry::builder().with(multiply_tool()).state("Leaf").build().unwrap()
}

#[test]
fn a_tool_that_is_added_gets_the_registrys_state() {
    let mut registry = leaf();
    registry.add(shop_tool()).unwrap();
    assert_eq!(call_now(&registry, "shop", "{}").text(), "Leaf");
}

#[test]
fn adding_a_tool_leaves_earlier_clones_alone() {
    let earlier = leaf();
    earlier.clone().add(shop_tool()).unwrap();
    assert_eq!(earlier.names(), ["multiply"]);
}

#[test]
fn adding_another_tool_under_a_name_that_is_taken_changes_nothing() {
    let mut registry = leaf();
    assert_eq!(registry.add(shop_tool().with_name("multiply")), Err(RegistryError::Duplicate("multiply".into())));
    assert_eq!(call_now(&registry, "multiply", TWO_AND_THREE).text(), "6");
}

#[test]
fn a_name_that_was_removed_can_be_added_again() {
    let mut registry = leaf();
    registry.remove("multiply").unwrap();
    registry.add(shop_tool().with_name("multiply")).unwrap();
    assert_eq!(call_now(&registry, "multiply", "{}").text(), "Leaf");
}

#[test]
fn a_tool_that_is_added_to_a_view_keeps_its_name_and_gets_the_state() {
    let mut view = leaf().prefixed("math").unwrap().filter(|tool| tool.is_read_only());
    view.add(shop_tool()).unwrap();
    assert_eq!(view.names(), ["math_multiply", "shop"]);
    assert_eq!(call_now(&view, "shop", "{}").text(), "Leaf");
}

#[test]
fn a_model_error_has_setters_and_comes_back_from_json() {
    let error = ModelError::new(ModelErrorKind::RateLimited, "quota")
        .with_status(429)
        .with_request_id("req_1")
        .with_retry_after(Duration::from_secs(3))
        .retryable(false);
    let read: ModelError = serde_json::from_str(&serde_json::to_string(&error).unwrap()).unwrap();
    assert_eq!(read.to_string(), "rate limited: quota (HTTP 429) (request req_1)");
    assert_eq!(read.retry_after(), Some(Duration::from_secs(3)));
    assert!(!read.is_retryable());
}

#[test]
fn a_wait_makes_a_model_error_retryable() {
    let error = ModelError::new(ModelErrorKind::BadRequest, "not yet");
    assert!(!error.is_retryable());
    assert!(error.with_retry_after(Duration::from_secs(3)).is_retryable());
}

/// Users may have stored this JSON, so it must stay as it is.
#[track_caller]
fn assert_json<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(value: T, expected: Value) {
    assert_eq!(json!(value), expected);
    assert_eq!(serde_json::from_value::<T>(expected).unwrap(), value);
}

#[test]
fn a_hooks_answer_keeps_its_json() {
    assert_json(BeforeCall::Continue, json!("continue"));
    assert_json(BeforeCall::Arguments("{}".into()), json!({"arguments": "{}"}));
    assert_json(BeforeCall::Cancel("closed".into()), json!({"cancel": "closed"}));
}

#[test]
fn a_decision_keeps_its_json() {
    assert_json(Decision::Approve, json!("approve"));
    assert_json(Decision::deny("too much"), json!({"deny": "too much"}));
    assert_json(Decision::Later, json!("later"));
}

#[test]
fn scheduling_keeps_its_json() {
    assert_json(Scheduling::Safe, json!("safe"));
    assert_json(Scheduling::Parallel, json!("parallel"));
    assert_json(Scheduling::Sequential, json!("sequential"));
}

#[test]
fn capabilities_keep_their_json() {
    let expected = json!({
        "tools": true, "forced_tool_choice": true, "structured_output": false, "sampling": true, "effort": true,
        "images": true, "audio": true, "files": true,
    });
    assert_json(Capabilities::default(), expected);
}

#[test]
fn a_capability_that_its_json_leaves_out_has_the_default() {
    let mut expected = Capabilities::default();
    expected.audio = false;
    assert_eq!(serde_json::from_str::<Capabilities>(r#"{"audio": false}"#).unwrap(), expected);
}

#[tokio::test]
async fn a_tool_can_say_that_its_outcome_is_unknown_and_is_then_not_retried() {
    let pay = Tool::from_fn("pay", async |(), _| {
        Err::<(), _>(ToolError::failed("no reply").retryable(true).outcome_unknown())
    });
    let results = Executor::new(registry_of([pay.idempotent()])).run(calls(&["pay"])).await;
    assert_outcome_unknown(&results[0]);
    assert_eq!(results[0].attempts(), 1);
}

#[test]
fn runs_are_equal_when_they_would_be_saved_alike() {
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    let copy = reloaded(&run);
    assert_eq!(run, copy);
    run.abandon();
    assert_ne!(run, copy);
}

#[test]
fn builders_and_work_that_has_not_started_can_be_debugged_and_show_no_secret() {
    let builder = Executor::builder(leaf()).secret("sk-1");
    let executor = Executor::new(leaf());
    let agent = Agent::builder(Echo).build().unwrap();
    let shown = format!(
        "{builder:?} {:?} {:?} {:?} {:?} {:?}",
        Registry::builder().secret("sk-1"),
        Agent::builder(Echo),
        executor.run(calls(&["multiply"])),
        agent.run("Go."),
        toolwright::Scope::new().with_secret("sk-1"),
    );
    assert_has(&shown, &["ExecutorBuilder", "RegistryBuilder", "AgentBuilder", "Batch", "Turn", "Scope"]);
    assert!(!shown.contains("sk-1"));
}

/// The API listing shows only `Send` and `Sync`, and losing these would break a program too.
const _: () = {
    const fn crosses_catch_unwind<T: UnwindSafe + RefUnwindSafe>() {}
    crosses_catch_unwind::<ToolCall>();
    crosses_catch_unwind::<toolwright::PendingCall>();
    crosses_catch_unwind::<toolwright::CancelToken>();
};
