//! What travels with a call, and who can read it.

use serde_json::json;
use toolwright::testing::{Harness, ScriptedModel};
use toolwright::{
    Agent, AgentBuilder, BeforeCall, CancelToken, Context, Decision, Dialect, ErrorKind, Executor, ExecutorBuilder,
    Registry, Scope, State, Tool, ToolResult, tool,
};

use crate::support::*;

struct User(&'static str);

fn user_in(scope: &Scope) -> &'static str {
    scope.state::<User>().map_or("nobody", |user| user.0)
}

#[tool]
async fn whoami(scope: &Scope) -> &'static str {
    user_in(scope)
}

fn executor() -> ExecutorBuilder {
    Executor::builder(registry_of([whoami_tool()]))
}

async fn call_as(user: &'static str, executor: &Executor) -> ToolResult {
    executor.run(calls(&["whoami"])).scope(Scope::new().with_state(User(user))).await.remove(0)
}

fn agent(tools: impl Into<Executor>, name: &str) -> AgentBuilder {
    Agent::builder(ScriptedModel::new().call(name, "{}").text("Done.")).tools(tools)
}

#[tokio::test]
async fn a_tool_reads_the_scope() {
    assert_eq!(call_as("Ada", &executor().build()).await.text(), "Ada");
}

#[tokio::test]
async fn the_harness_takes_a_scope() {
    let harness = Harness::new(whoami_tool()).scope(Scope::new().with_state(User("Ada")));
    assert_eq!(harness.call("whoami", "{}").await.result.text(), "Ada");
}

#[tokio::test]
async fn a_before_hook_reads_the_scope() {
    let executor = executor().before_call_scoped(async |_, _, scope| BeforeCall::Cancel(user_in(&scope).into()));
    assert_eq!(call_as("Ada", &executor.build()).await.text(), "Cancelled: Ada");
}

#[tokio::test]
async fn an_after_hook_reads_the_scope() {
    let executor = executor()
        .after_call_scoped(async |result, scope| result.with_outcome(Ok(format!("for {}", user_in(&scope)).into())));
    assert_eq!(call_as("Ada", &executor.build()).await.text(), "for Ada");
}

#[tokio::test]
async fn an_approval_handler_reads_the_scope() {
    let executor = executor()
        .needs_approval_if(|_, _| true)
        .on_approval_scoped(async |_, _, scope| Decision::deny(user_in(&scope)));
    assert_eq!(call_as("Ada", &executor.build()).await.text(), "Error: the call was denied: Ada");
}

#[tokio::test]
async fn whether_a_call_needs_approval_can_depend_on_the_scope() {
    let executor = executor().needs_approval_if_scoped(|_, _, scope| user_in(scope) != "Ada").build();
    assert_eq!(kind(&call_as("Ada", &executor).await), None);
    assert_eq!(kind(&call_as("Bob", &executor).await), Some(ErrorKind::Denied));
}

fn only_ada(_: &Tool, scope: &Scope) -> Result<(), String> {
    if user_in(scope) == "Ada" { Ok(()) } else { Err("it is for Ada".into()) }
}

#[tokio::test]
async fn a_policy_can_be_a_closure_over_the_scope() {
    let executor = executor().policy_fn(only_ada).build();
    assert_eq!(call_as("Ada", &executor).await.text(), "Ada");
    assert_eq!(call_as("Bob", &executor).await.text(), "Error: policy forbids tool \"whoami\": it is for Ada");
}

#[tokio::test]
async fn a_policy_that_panics_forbids_the_tool() {
    let executor = executor().policy_fn(|_, _| panic!("broken")).build();
    assert_eq!(kind(&call_as("Ada", &executor).await), Some(ErrorKind::Policy));
}

#[tokio::test]
async fn a_hosted_tool_is_offered_only_to_those_whom_a_policy_allows_it() {
    let search = Tool::hosted("search", Dialect::Anthropic, json!({"type": "web_search_20250305"}));
    let model = ScriptedModel::new().text("One.").text("Two.");
    let executor = Executor::builder(registry_of([search])).policy_fn(only_ada).build();
    let agent = Agent::builder(model.clone()).tools(executor).build().unwrap();
    agent.run("Go.").state(User("Ada")).await.unwrap();
    agent.run("Go.").state(User("Bob")).await.unwrap();
    assert_eq!(model.requests()[0].tools, ["search"]);
    assert_eq!(model.requests()[1].tools, NOTHING);
}

#[tokio::test]
async fn callable_if_reads_the_scope() {
    for (user, expected) in [("Ada", None), ("Bob", Some(ErrorKind::Policy))] {
        let agent = agent(executor().build(), "whoami").callable_if_scoped(|_, _, scope| user_in(scope) == "Ada");
        let run = agent.build().unwrap().run("Go.").state(User(user)).await.unwrap();
        assert_eq!(kinds(run.results()), [expected], "{user}");
    }
}

#[tokio::test]
async fn a_gate_sees_the_state_of_the_tools_registry_behind_the_callers() {
    let registry = Registry::builder().with(whoami_tool()).state(User("Ada")).build().unwrap();
    let executor = Executor::builder(registry).policy_fn(only_ada).build();
    assert_eq!(kinds(&executor.run(calls(&["whoami"])).await), [None]);
    assert_eq!(kind(&call_as("Bob", &executor).await), Some(ErrorKind::Policy));
}

#[tokio::test]
async fn a_turns_state_wins_over_its_conversations() {
    let model = ScriptedModel::new().call("whoami", "{}").text("One.").call("whoami", "{}").text("Two.");
    let agent = Agent::builder(model).tools(executor().build()).build().unwrap();
    let mut conversation = agent.conversation().with_scope(Scope::new().with_state(User("Ada")));
    conversation.prompt("One.").scope(Scope::new().with_state(User("Bob"))).await.unwrap();
    conversation.prompt("Two.").await.unwrap();
    assert_eq!(texts(results_in(conversation.history())), ["Bob", "Ada"]);
}

#[tokio::test]
async fn an_agents_tools_see_the_ids_of_their_conversation_and_run() {
    #[tool]
    async fn ids(scope: Scope) -> String {
        format!("{} {}", scope.conversation_id().unwrap(), scope.run_id().unwrap())
    }
    let mut conversation = agent(registry_of([ids_tool()]), "ids").build().unwrap().conversation_with_id("ticket-7");
    let run = conversation.prompt("Go.").await.unwrap();
    assert_eq!(texts(run.results()), [format!("ticket-7 {}", run.id())]);
}

// Narrowing

#[tokio::test]
async fn an_executor_refuses_what_the_scope_does_not_allow() {
    let trace = Trace::default();
    let executor = Executor::new(registry_of([trace.tool("read", 0), trace.tool("wipe", 0)]));
    let results = executor.run(calls(&["read", "wipe"])).scope(Scope::new().narrowed(|name| name == "read")).await;
    assert_eq!(kinds(&results), [None, Some(ErrorKind::Policy)]);
}

#[tokio::test]
async fn a_turn_cannot_widen_its_conversations_scope() {
    let model = ScriptedModel::new().text("Done.");
    let agent = Agent::builder(model.clone()).tools(registry_of([whoami_tool(), multiply_tool()])).build().unwrap();
    let mut conversation = agent.conversation().with_scope(Scope::new().narrowed(|name| name == "whoami"));
    conversation.prompt("Go.").scope(Scope::new().narrowed(|_| true)).await.unwrap();
    assert_eq!(model.requests()[0].callable.as_deref().unwrap(), ["whoami"]);
}

#[test]
fn a_narrowing_that_panics_allows_nothing() {
    assert!(!Scope::new().narrowed(|_| panic!("broken")).may_call("read"));
}

// Children and cancellation

#[tokio::test]
async fn a_child_scope_has_the_parent_call_and_the_parents_state() {
    #[tool]
    async fn inner(scope: &Scope) -> String {
        format!("{} under {}", user_in(scope), scope.parent().unwrap().name())
    }
    #[tool]
    async fn outer(context: &Context) -> String {
        let executor = Executor::new(registry_of([inner_tool()]));
        let results = executor.run(calls(&["inner"])).scope(context.scope().child(context.call())).await;
        results[0].text().to_owned()
    }
    let results = Executor::new(registry_of([outer_tool()])).run(calls(&["outer"])).state(User("Ada")).await;
    assert_eq!(texts(&results), ["Ada under outer"]);
}

#[tokio::test]
async fn cancelling_a_token_cancels_its_descendants() {
    let parent = CancelToken::new();
    let grandchild = parent.child().child();
    tokio::join!(grandchild.cancelled(), async { parent.cancel() });
    assert!(grandchild.is_cancelled());
}

#[test]
fn cancelling_a_child_leaves_its_parent_alone() {
    let parent = CancelToken::new();
    parent.child().cancel();
    assert!(!parent.is_cancelled());
}

#[test]
fn the_token_that_a_scope_hands_out_cannot_cancel_the_scope() {
    let scope = Scope::new().cancel_on(CancelToken::new());
    scope.cancel_token().cancel();
    assert!(!scope.is_cancelled());
}

#[tokio::test(start_paused = true)]
async fn work_that_a_tool_started_hears_of_the_calls_time_out() {
    #[tool(timeout = "2s")]
    async fn delegate(scope: &Scope, trace: State<Trace>) {
        let token = scope.cancel_token();
        tokio::spawn(async move {
            token.cancelled().await;
            trace.push("helper stopped");
        });
        pass(100).await;
    }
    let trace = Trace::default();
    Executor::new(registry_of([delegate_tool()])).run(calls(&["delegate"])).state(trace.clone()).await;
    pass(1).await;
    assert_eq!(trace.entries(), ["helper stopped"]);
}

#[tokio::test]
async fn a_conversations_token_still_cancels_a_turn_that_has_its_own() {
    let token = CancelToken::new();
    token.cancel();
    let agent = agent(executor().build(), "whoami").build().unwrap();
    let mut conversation = agent.conversation().with_scope(Scope::new().cancel_on(token));
    let run = conversation.prompt("Go.").cancel_on(CancelToken::new()).await.unwrap();
    assert_eq!(run.stop(), Some(&toolwright::Stop::Cancelled));
}
