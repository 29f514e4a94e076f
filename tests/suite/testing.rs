//! The test kit.

use toolwright::model::Echo;
use toolwright::testing::{Harness, canned, canned_with, schemas};
use toolwright::{Agent, Context, Dialect, ErrorKind, Progress, Registry, State, Tool, ToolError, tool, toolbox};

use crate::support::*;

// Canned tools

/// A toolbox that no test may really prepare or call.
struct Remote;

#[toolbox]
impl Remote {
    #[prepare]
    fn connect() {
        unreachable!()
    }

    #[tool]
    fn get(&self, #[arg(max = 5)] _n: u8) {
        unreachable!()
    }
}

fn canned_remote() -> Registry {
    let mut registry = registry_of([Remote]);
    let real = registry.get("Remote_get").unwrap();
    registry.replace(canned(real, "canned")).unwrap();
    registry
}

#[test]
fn a_canned_tool_answers_in_place_of_the_real_one() {
    assert_eq!(call_now(&canned_remote(), "Remote_get", "{n: 1}").text(), "canned");
}

#[test]
fn a_canned_tool_keeps_its_schema() {
    let real = registry_of([Remote]);
    assert_eq!(schemas(&canned_remote(), Dialect::Anthropic), schemas(&real, Dialect::Anthropic));
}

#[test]
fn a_run_does_not_prepare_a_toolbox_whose_tools_are_canned() {
    let agent = Agent::builder(Echo).tools(canned_remote()).build().unwrap();
    assert_eq!(agent.run("Hi.").blocking().unwrap().answer(), Some("Hi."));
}

#[test]
fn a_canned_tool_still_checks_its_arguments() {
    let result = call_now(&canned_remote(), "Remote_get", "{n: 6}");
    assert_eq!(kind(&result), Some(ErrorKind::InvalidArguments));
}

fn failing_with_its_arguments() -> Tool {
    canned_with(multiply_tool(), |call| Err(ToolError::failed(call.arguments())))
}

#[test]
fn a_canned_answer_can_be_made_from_the_mended_call() {
    let result = run(failing_with_its_arguments(), "{a: 1, b: 2}");
    assert_eq!(result.text(), r#"Error: {"a":1,"b":2}"#);
}

#[test]
fn a_canned_tool_can_need_approval() {
    let result = run(failing_with_its_arguments().needs_approval(), "{a: 1, b: 2}");
    assert_eq!(kind(&result), Some(ErrorKind::Denied));
}

// The harness

#[tool(needs_approval)]
fn report(context: &Context, total: State<u64>) -> u64 {
    context.progress((1, *total));
    context.update("one");
    *total
}

#[tokio::test]
async fn the_harness_runs_a_tool_with_the_given_state() {
    let called = Harness::new(report_tool()).state(4_u64).call("report", "{}").await;
    assert_eq!(called.result.text(), "4");
}

#[tokio::test]
async fn the_harness_collects_updates() {
    let called = Harness::new(report_tool()).state(4_u64).call("report", "{}").await;
    assert_eq!(called.updates, ["one"]);
}

#[tokio::test]
async fn the_harness_collects_progress() {
    let called = Harness::new(report_tool()).state(4_u64).call("report", "{}").await;
    assert_eq!(called.progress, [Progress::new(1, 4)]);
}

// Snapshots

#[test]
fn schemas_snapshot_in_one_line() {
    insta::assert_snapshot!(schemas(&registry_of([multiply_tool()]), Dialect::Mcp));
}
