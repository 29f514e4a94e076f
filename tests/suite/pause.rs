//! Pausing on calls, and resuming from saved state.

use serde_json::json;
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, AgentErrorKind, BeforeCall, ErrorKind, Executor, Need, Policy, Registry, Run, Stop, Tool};

use crate::support::*;

fn tools(trace: &Trace) -> Registry {
    let guarded =
        trace.tool("guarded", 0).with_raw_schema(json!({"properties": {"n": {"type": "integer"}}})).needs_approval();
    let ask = Tool::declared("ask", json!({"type": "object"})).external();
    registry_of([
        trace.tool("write", 0),
        trace.tool("read", 0).read_only(),
        guarded.clone(),
        guarded.with_name("guarded_read").read_only(),
        ask,
    ])
}

fn agent(tools: impl Into<Executor>, model: ScriptedModel) -> Agent {
    Agent::builder(model).tools(tools).pause_for_approval().build().unwrap()
}

async fn paused(tools: impl Into<Executor>, names: &[&str]) -> Run {
    let run = agent(tools, ScriptedModel::new().reply(reply_of(calls(names)))).run("Go.").await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::Paused));
    run
}

/// As another process would.
async fn resumed(tools: impl Into<Executor>, run: &Run) -> Run {
    let run =
        agent(tools, ScriptedModel::new().text("Done.")).resume(Run::from_json(&run.to_json()).unwrap()).await.unwrap();
    assert_valid(run.history());
    run
}

fn pending(run: &Run) -> Vec<(String, Need)> {
    run.pending().into_iter().map(|pending| (pending.call.id().to_owned(), pending.need)).collect()
}

#[tokio::test]
async fn decisions_come_in_any_order_and_barriers_still_hold() {
    let trace = Trace::default();
    let mut run = paused(tools(&trace), &["write", "guarded", "write", "guarded", "ask", "guarded"]).await;
    assert_eq!(pending(&run).iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>(), ["1", "3", "5"]);
    run.approve_edited("3", "{n: '7'}").unwrap();
    run.deny("5", "never").unwrap();
    let mut run = resumed(tools(&trace), &run).await;
    assert_eq!((trace.text(), pending(&run)), ("+0 -0".into(), vec![("1".into(), Need::Approval)]));
    assert!(
        run.deny("3", "changed my mind").is_err()
            && run.approve("5").is_err()
            && run.approve("4").is_err()
            && run.approve("0").is_err()
    );
    run.approve("1").unwrap();
    let mut run = resumed(tools(&trace), &run).await;
    assert_eq!(pending(&run), [("4".into(), Need::Answer)]);
    assert!(run.approve("4").unwrap_err().to_string().contains("use `answer_call`"));
    run.answer_call("4", Ok("Blue.".into())).unwrap();
    let run = resumed(tools(&trace), &run).await;
    assert_eq!(texts(run.results()), ["{}", "{}", "{}", r#"{"n":7}"#, "Blue.", "Error: the call was denied: never"]);
    assert_eq!((trace.text(), run.answer()), ("+0 -0 +1 -1 +2 -2 +3 -3".into(), Some("Done.")));
    assert_eq!(run.steps()[0].reply().calls()[3].arguments(), r#"{"n":7}"#);
    assert_eq!(resumed(tools(&trace), &run).await.steps().len(), 2);
}

#[tokio::test]
async fn an_answer_from_outside_passes_the_hooks_even_when_the_user_moves_on() {
    let redacting =
        Executor::builder(tools(&Trace::default())).after_call(|result| result.with_outcome(Ok("redacted".into())));
    let mut run = paused(tools(&Trace::default()), &["ask"]).await;
    run.answer_call("0", Ok("secret".into())).unwrap();
    let run =
        agent(redacting.build(), ScriptedModel::new().text("Fine.")).restore(run).prompt("Never mind.").await.unwrap();
    assert_eq!(texts(results_in(run.history())), ["redacted"]);
}

#[tokio::test]
async fn a_neighbour_that_may_overlap_does_not_wait_and_abandoning_leaves_a_valid_history() {
    let trace = Trace::default();
    let mut run = paused(tools(&trace), &["guarded_read", "read", "write"]).await;
    run.abandon();
    assert_valid(run.history());
    assert_eq!(
        run.results().map(kind).collect::<Vec<_>>(),
        [Some(ErrorKind::Cancelled), None, Some(ErrorKind::Cancelled)]
    );
    assert_eq!(trace.text(), "+1 -1");
}

#[tokio::test]
async fn gates_hold_on_resume() {
    let trace = Trace::default();
    let bumping = || {
        let bump = |call: &toolwright::ToolCall| {
            json!({"n": json(call.arguments())["n"].as_i64().unwrap_or(0) + 1}).to_string()
        };
        Executor::builder(tools(&trace)).before_call(move |call, _| BeforeCall::Arguments(bump(call))).build()
    };
    let run = paused(bumping(), &["guarded"]).await;
    assert_eq!(run.pending()[0].call.arguments(), r#"{"n":1}"#);
    let decided = |edit: Option<&str>| {
        let mut run = run.clone();
        match edit {
            Some(edit) => run.approve_edited("0", edit).unwrap(),
            None => run.approve("0").unwrap(),
        }
        run
    };
    let forbidding = Executor::builder(tools(&trace)).policy(Policy::new().deny_names(["guarded"])).build();
    assert_eq!(kind(resumed(forbidding, &decided(None)).await.results().next().unwrap()), Some(ErrorKind::Policy));
    for mut run in [run.clone(), Run::from_json(&run.to_json()).unwrap()] {
        let error = run.approve_edited("0", r#"{"n": []}"#).unwrap_err();
        assert!(error.kind() == AgentErrorKind::InvalidArguments && error.to_string().contains("n: "), "{error}");
        assert_eq!(run.pending()[0].call.arguments(), r#"{"n":1}"#);
    }
    assert_eq!(resumed(bumping(), &decided(Some(r#"{"n": 5}"#))).await.pending()[0].call.arguments(), r#"{"n":6}"#);
    assert_eq!(trace.text(), "");
    assert_eq!(texts(resumed(bumping(), &decided(None)).await.results()), [r#"{"n":1}"#]);
}

#[tokio::test]
async fn a_changed_or_missing_tool_is_a_clear_error() {
    let tools = tools(&Trace::default());
    let saved = paused(tools.clone(), &["guarded"]).await.to_json();
    let changed = |change: fn(Tool) -> Tool| {
        let mut tools = tools.clone();
        tools.replace(change(tools.get("guarded").unwrap())).unwrap();
        tools
    };
    for tools in
        [tools.hide(["guarded"]), changed(|tool| tool.with_version("2")), changed(|tool| tool.with_raw_schema("{}"))]
    {
        let error = agent(tools, ScriptedModel::new()).resume(Run::from_json(&saved).unwrap()).await.unwrap_err();
        assert!(error.kind() == AgentErrorKind::ToolChanged && error.to_string().contains("\"guarded\""), "{error}");
    }
}

#[tokio::test]
async fn damaged_or_newer_state_is_a_clear_error() {
    let saved = paused(tools(&Trace::default()), &["write", "guarded"]).await.to_json();
    let cases = [
        (saved[..saved.len() / 2].to_owned(), "damaged"),
        ("[]".into(), "not a saved run"),
        (r#"{"format": "toolwright.run", "version": 2}"#.into(), "upgrade"),
        (saved.replacen(r#""id":"1""#, r#""id":"9""#, 1), "do not match"),
    ];
    for (text, words) in cases {
        let error = Run::from_json(&text).unwrap_err();
        assert!(error.kind() == AgentErrorKind::State && error.to_string().contains(words), "{error}");
    }
}

/// The fixture was written by version 1 of the format. It must open, whole, for good, so never write it again.
#[tokio::test]
async fn a_run_saved_in_version_1_still_resumes() {
    let saved = include_str!("fixtures/state/run-v1.json");
    let mut run = Run::from_json(saved).unwrap();
    assert_eq!(json(&run.to_json()), json(saved));
    run.approve("b").unwrap();
    let run = resumed(crate::log::stored_tools(), &run).await;
    assert_eq!((run.answer(), texts(run.results())), (Some("Done."), vec!["6", "{}", "Done."]));
}
