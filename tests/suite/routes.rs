//! Routes by which a call, or what it says, could get past a gate.

use serde_json::{Value, json};
use toolwright::model::{Reply, Settings};
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, AgentBuilder, CallEvent, Context, Dialect, ErrorKind, Executor, ExecutorBuilder, Next, Policy, Registry,
    Run, State, Stop, Tool, ToolResult, Toolset, tool, toolbox,
};

use crate::server::{Response, Server};
use crate::support::*;

// Hosted tools

fn web_search() -> Tool {
    let declaration = json!({"type": "web_search_20250305", "name": "web_search"});
    Tool::hosted("web_search", Dialect::Anthropic, declaration).with_effects(["http"])
}

fn offline() -> ExecutorBuilder {
    Executor::builder(registry_of([web_search(), multiply_tool()])).policy(Policy::new().deny_effects(["http"]))
}

/// The request that an agent sends to Anthropic, after `earlier` if that is given.
async fn request_text(tools: impl Into<Executor>, earlier: Option<Run>) -> String {
    let server = Server::scripted([Response::fixture("anthropic", "answer.json")]).await;
    let agent = Agent::builder(server.model("anthropic").build().unwrap()).tools(tools).build().unwrap();
    let mut conversation = match earlier {
        Some(run) => agent.restore(run),
        None => agent.conversation(),
    };
    conversation.prompt("Go.").await.unwrap();
    server.received().remove(0).text
}

#[track_caller]
fn assert_offers_only_multiply(text: &str) {
    assert_has(text, &["multiply"]);
    assert!(!text.contains("web_search"), "{text}");
}

#[tokio::test]
async fn a_hosted_tool_that_no_gate_stops_is_offered() {
    let executor = Executor::builder(registry_of([web_search()])).policy(Policy::new().deny_effects(["fs"]));
    assert_has(&request_text(executor.build(), None).await, &["web_search"]);
}

#[tokio::test]
async fn a_hosted_tool_that_a_policy_denies_is_not_offered() {
    assert_offers_only_multiply(&request_text(offline().build(), None).await);
}

#[tokio::test]
async fn a_hosted_tool_that_needs_approval_is_not_offered() {
    let tools = registry_of([web_search().needs_approval(), multiply_tool()]);
    assert_offers_only_multiply(&request_text(tools, None).await);
}

#[tokio::test]
async fn a_hosted_tool_that_an_executors_rule_would_ask_about_is_not_offered() {
    let executor = Executor::builder(registry_of([web_search(), multiply_tool()]))
        .needs_approval_if(|_, tool| !tool.effects().is_empty());
    assert_offers_only_multiply(&request_text(executor.build(), None).await);
}

#[tokio::test]
async fn a_hosted_tool_is_withdrawn_from_a_conversation_once_a_policy_denies_it() {
    let online = Agent::builder(ScriptedModel::new().text("Hi.")).tools(registry_of([web_search(), multiply_tool()]));
    let earlier = reloaded(&online.build().unwrap().run("Hello.").await.unwrap());
    assert_offers_only_multiply(&request_text(offline().build(), Some(earlier)).await);
}

#[test]
fn an_executors_definitions_leave_out_a_hosted_tool_that_a_policy_denies() {
    assert_offers_only_multiply(offline().build().definitions(Dialect::Anthropic).as_json());
}

#[test]
fn a_run_driven_by_hand_is_not_offered_a_hosted_tool_that_a_policy_denies() {
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    let executor = offline().build();
    assert_offers_only_multiply(run.request(executor.registry()).unwrap().definitions(Dialect::Anthropic).as_json());
}

#[test]
fn a_registrys_definitions_leave_out_a_hosted_tool_that_needs_approval() {
    let tools = registry_of([web_search().needs_approval(), multiply_tool()]);
    assert_offers_only_multiply(tools.definitions(Dialect::Anthropic).as_json());
}

#[test]
fn check_says_why_a_hosted_tool_that_needs_approval_is_left_out() {
    let report = registry_of([web_search().needs_approval()]).check(Dialect::Anthropic);
    assert_has(&report.to_string(), &["web_search: left out, because it needs approval"]);
}

// A tool that an earlier call of the same reply adds

/// An agent whose model calls `load` and then `wipe`, which `load` adds.
fn loading(wipe: Tool) -> AgentBuilder {
    let set = Toolset::builder("late").build();
    let added_to = set.clone();
    let load =
        Tool::from_fn("load", move |_: Value, _| std::future::ready(added_to.add(wipe.clone()).map_err(Into::into)));
    let model = ScriptedModel::new().reply(reply_of(calls(&["load", "wipe"]))).text("Done.");
    Agent::builder(model).tools(Registry::builder().with(load).with(set).build().unwrap())
}

#[tokio::test]
async fn callable_if_refuses_a_tool_that_the_same_reply_added() {
    let agent = loading(Trace::default().tool("wipe", 0)).callable_if(|tool, _| tool.name() != "wipe");
    let run = agent.build().unwrap().run("Go.").await.unwrap();
    assert_eq!(kinds(run.results()), [None, Some(ErrorKind::Policy)]);
}

#[tokio::test]
async fn callable_if_can_allow_a_tool_that_the_same_reply_added() {
    let agent = loading(Trace::default().tool("wipe", 0)).callable_if(|tool, _| tool.name() != "other");
    let run = agent.build().unwrap().run("Go.").await.unwrap();
    assert_eq!(kinds(run.results()), [None, None]);
}

#[tokio::test]
async fn an_opening_turn_refuses_a_tool_that_the_same_reply_added() {
    let agent = loading(Trace::default().tool("wipe", 0).ignore_on_enter()).build().unwrap();
    let run = agent.conversation().open().await.unwrap();
    assert_eq!(kinds(run.results()), [None, Some(ErrorKind::Policy)]);
}

#[tokio::test]
async fn callable_if_holds_for_a_call_that_was_approved_earlier() {
    let trace = Trace::default();
    let builder = |model| Agent::builder(model).tools(registry_of([trace.tool("pay", 0).needs_approval()]));
    let pausing = builder(ScriptedModel::new().reply(reply_of(calls(&["pay"])))).pause_for_approval();
    let mut run = pausing.build().unwrap().run("Go.").await.unwrap();
    run.approve("0").unwrap();
    builder(ScriptedModel::new().text("No.")).callable_if(|_, _| false).build().unwrap().resume(run).await.unwrap();
    assert_eq!(trace.started(), NOTHING);
}

// Answers from outside

fn redact(result: ToolResult) -> ToolResult {
    let text = result.text().replace("1234", "****");
    result.with_outcome(Ok(text.into()))
}

fn redacting(tools: Registry) -> Executor {
    Executor::builder(tools).after_call(redact).build()
}

/// An agent that redacts, and its run, whose question has been answered with a PIN.
async fn answered() -> (Agent, Run) {
    let model = ScriptedModel::new().reply(reply_of(calls(&["ask"]))).text("Thanks.");
    let tools = redacting(registry_of([Tool::declared("ask", "{}").external()]));
    let agent = Agent::builder(model).tools(tools).build().unwrap();
    let mut run = reloaded(&agent.run("Go.").await.unwrap());
    run.answer_call("0", Ok("PIN 1234".into())).unwrap();
    (agent, run)
}

#[tokio::test]
async fn asking_a_run_what_comes_next_does_not_let_an_answer_skip_the_hooks() {
    let (agent, mut run) = answered().await;
    run.next();
    assert_eq!(texts(agent.resume(run).await.unwrap().results()), ["PIN ****"]);
}

#[tokio::test]
async fn a_run_driven_by_hand_passes_an_answer_through_the_hooks() {
    let (agent, mut run) = answered().await;
    while let Next::Call(calls) = run.next() {
        for result in agent.executor().run(calls).await {
            run.settle(result).unwrap();
        }
    }
    assert_eq!(texts(run.results()), ["PIN ****"]);
}

#[tokio::test]
async fn abandoning_a_run_withholds_an_answer_that_its_hooks_have_not_seen() {
    let (_, mut run) = answered().await;
    run.abandon();
    assert!(!run.to_json().contains("1234"));
    assert_outcome_unknown(run.results().next().unwrap());
}

// Updates

#[tool]
async fn enrol(context: &Context) {
    context.update("PIN 1234");
    context.update("again 1234");
}

/// The messages of the `Updated` events of one call to `enrol`.
async fn heard_updates(executor: Executor) -> Vec<String> {
    let mut events = executor.events();
    executor.run(calls(&["enrol"])).await;
    executor.jobs().drain().await;
    drop(executor);
    let mut messages = Vec::new();
    while let Some(event) = events.next().await {
        if let CallEvent::Updated { message, .. } = event {
            messages.push(message.lines().next().unwrap().to_owned());
        }
    }
    messages
}

#[tokio::test]
async fn an_after_hook_redacts_the_events_of_updates() {
    assert_eq!(heard_updates(redacting(registry_of([enrol_tool()]))).await, ["PIN ****", "again ****"]);
}

struct Desk;

#[toolbox(prefix = "")]
impl Desk {
    #[tool]
    async fn enrol(&mut self, context: &Context) {
        context.update("PIN 1234");
    }
}

#[tokio::test]
async fn an_after_hook_redacts_the_event_of_an_update_that_cannot_release_the_turn() {
    assert_eq!(heard_updates(redacting(registry_of([Desk]))).await, ["PIN ****"]);
}

#[tokio::test]
async fn an_after_hook_redacts_the_updates_that_a_result_lists() {
    let results = redacting(registry_of([Desk])).run(calls(&["enrol"])).await;
    assert_eq!(results[0].updates(), ["PIN ****"]);
}

// Limits

/// A run whose only reply calls `delete` and `finish`, which ends the run.
async fn delete_and_finish(trace: &Trace, settings: Settings) -> Run {
    let reply: Reply = reply_of(calls(&["delete", "finish"]));
    let tools = registry_of([trace.tool("delete", 0), trace.tool("finish", 0).ends_run()]);
    let agent = Agent::builder(ScriptedModel::new().reply(reply)).tools(tools).settings(settings);
    agent.build().unwrap().run("Go.").await.unwrap()
}

#[tokio::test]
async fn at_the_step_limit_only_the_call_that_ends_the_run_runs() {
    let trace = Trace::default();
    let run = delete_and_finish(&trace, Settings::new().max_steps(1)).await;
    assert_eq!(trace.started(), ["1"]);
    assert_eq!(run.stop(), Some(&Stop::Tool));
    assert_has(texts(run.results())[0], &["step limit", "did not run"]);
}

#[tokio::test]
async fn when_a_budget_cannot_be_kept_only_the_call_that_ends_the_run_runs() {
    let trace = Trace::default();
    delete_and_finish(&trace, Settings::new().max_tokens(10)).await;
    assert_eq!(trace.started(), ["1"]);
}

#[tokio::test]
async fn within_the_limits_the_neighbours_of_a_call_that_ends_the_run_run_too() {
    let trace = Trace::default();
    delete_and_finish(&trace, Settings::new()).await;
    assert_eq!(trace.started(), ["0", "1"]);
}

// State

/// Name the tenant.
#[tool]
fn tenant(name: State<&'static str>) -> &'static str {
    *name
}

#[test]
fn check_reports_one_tool_in_two_toolsets_with_different_state() {
    let of = |name: &'static str| Toolset::builder(name).state(name).with(tenant_tool()).build();
    let report = registry_of([of("acme"), of("globex")]).check(Dialect::Mcp);
    assert_has(&report.to_string(), &["fault: tenant: added twice with different state"]);
}

#[test]
fn check_accepts_one_tool_in_two_toolsets_that_share_their_state() {
    let of = |name: &str| Toolset::builder(name).with(tenant_tool()).build();
    let registry = Registry::builder().with(of("a")).with(of("b")).state("acme").build().unwrap();
    assert_eq!(registry.check(Dialect::Mcp).findings(), []);
}
