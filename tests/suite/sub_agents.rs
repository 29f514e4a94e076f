//! Agents as tools.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolwright::code::CodeMode;
use toolwright::model::{Prices, Reply, Settings};
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, AgentBuilder, BeforeCall, Context, Decision, Dialect, Executor, ExecutorBuilder, Policy, Registry, Run,
    State, Stop, Tool, ToolError, ToolResult, tool,
};

use crate::shop::*;
use crate::support::*;

fn clerk_of(agent: AgentBuilder) -> Registry {
    registry_of([agent.build().unwrap().as_tool("clerk", "Bills a customer.")])
}

async fn fulfil_with(agent: AgentBuilder) -> Run {
    agent.build().unwrap().run(clerk_plan(&fulfil_plan())).await.unwrap()
}

fn deciding(tools: Registry, decision: Decision) -> ExecutorBuilder {
    Executor::builder(tools).on_approval(move |_, _| std::future::ready(decision.clone()))
}

fn approving(tools: Registry) -> Executor {
    deciding(tools, Decision::Approve).build()
}

#[tokio::test]
async fn a_child_gets_the_prompt_and_gives_its_answer() {
    let run = planner(Shop::default().clerk()).build().unwrap().run(clerk_plan("Hello.")).await.unwrap();
    assert_eq!(first_result(&run).text(), "Hello.");
}

#[tokio::test]
async fn a_child_runs_in_the_direct_call() {
    let result = Shop::default().clerk().call(&call("clerk", "top", r#"{"prompt": "Hello."}"#)).await;
    assert_eq!(result.text(), "Hello.");
}

#[tokio::test]
async fn a_childs_failure_is_an_error_for_the_parent() {
    let run = fulfil_with(planner(clerk_of(Agent::builder(ScriptedModel::new())))).await;
    assert_has(first_result(&run).text(), &["Error: the agent failed", "no more replies"]);
}

#[tokio::test]
async fn a_child_that_stops_without_an_answer_says_why_and_what_it_did() {
    let child = planner(Shop::default().tools()).settings(Settings::new().max_steps(2));
    let run = fulfil_with(planner(clerk_of(child))).await;
    assert_has(first_result(&run).text(), &["step limit", "reserve (1 succeeded)"]);
}

// Usage

#[tokio::test]
async fn a_childs_tokens_count_in_its_result_and_in_the_parents_run() {
    let run = fulfil_with(planner(approving(Shop::default().clerk()))).await;
    assert_eq!(first_result(&run).usage().total(), 4 * REPLY_TOKENS);
    assert_eq!(run.usage().total(), 6 * REPLY_TOKENS);
    assert_eq!(reloaded(&run).usage(), run.usage());
}

#[tokio::test]
async fn a_hook_that_replaces_the_result_does_not_lose_the_childs_tokens() {
    let executor = deciding(Shop::default().clerk(), Decision::Approve)
        .after_call(|result| ToolResult::new(result.call(), Ok("redacted".into())))
        .around_call(async |call, _, next| ToolResult::new(&call, Ok(next.run().await.text().into())));
    assert_eq!(fulfil_with(planner(executor.build())).await.usage().total(), 6 * REPLY_TOKENS);
}

#[tokio::test]
async fn a_paused_childs_tokens_count_already_and_only_once() {
    let agent = pausing(Shop::default().clerk());
    let run = agent.run(clerk_plan(&fulfil_plan())).await.unwrap();
    assert_eq!(reloaded(&run).usage().total(), 3 * REPLY_TOKENS);
    assert_eq!(agent.resume(approved(&run)).await.unwrap().usage().total(), 6 * REPLY_TOKENS);
}

#[tokio::test]
async fn a_child_stops_at_the_parents_token_budget() {
    let shop = Shop::default();
    let run = fulfil_with(planner(approving(shop.clerk())).settings(Settings::new().max_tokens(250))).await;
    assert_eq!(run.stop(), Some(&Stop::TokenBudget));
    assert_eq!(run.usage().total(), 3 * REPLY_TOKENS);
    assert_eq!(shop.effects(), [RESERVED]);
}

#[tokio::test]
async fn a_second_child_is_not_started_once_the_first_has_spent_the_budget() {
    let agent = planner(Shop::default().clerk()).settings(Settings::new().max_tokens(150)).build().unwrap();
    let hello = json!(["clerk", {"prompt": "Hello."}]);
    let run = agent.run(json!([[hello, hello]]).to_string()).await.unwrap();
    assert_eq!(run.usage().total(), 2 * REPLY_TOKENS);
    assert_has(run.results().last().unwrap().text(), &["the agent gave no answer", "no budget left"]);
}

#[tokio::test]
async fn a_scripts_calls_go_on_after_its_child_has_spent_the_budget() {
    let shop = Shop::default();
    let inner = Registry::builder().with(shop.clerk()).with(shop.tool("ship")).build().unwrap();
    let agent = planner(registry_of([CodeMode::new(inner)])).settings(Settings::new().max_tokens(150));
    let code = "await tools.clerk({prompt: 'Hello.'}); await tools.ship({});";
    let run = agent.build().unwrap().run(script_plan(code)).await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::TokenBudget));
    assert_eq!(shop.effects(), [SHIPPED]);
}

fn priced(per_million: f64) -> Settings {
    Settings::new().prices(Prices::per_million(per_million, 0.0))
}

#[tokio::test]
async fn a_child_costs_by_its_own_prices() {
    let child = planner(Shop::default().tools()).settings(priced(10_000.0));
    let run = fulfil_with(planner(approving(clerk_of(child))).settings(priced(1_000_000.0))).await;
    assert_eq!(run.cost(), Some(204.0));
}

#[tokio::test]
async fn a_child_without_prices_costs_by_the_parents_and_stops_at_its_cost_budget() {
    let run = fulfil_with(planner(Shop::default().clerk()).settings(priced(10_000.0).max_cost(2.5))).await;
    assert_eq!(run.stop(), Some(&Stop::CostBudget));
    assert_eq!(run.cost(), Some(3.0));
}

#[tokio::test]
async fn a_budget_cannot_be_kept_with_a_child_that_reports_no_usage() {
    let child = Agent::builder(ScriptedModel::new().reply(Reply::new("Hello.")));
    let run = fulfil_with(planner(clerk_of(child)).settings(Settings::new().max_tokens(9_999))).await;
    assert_eq!(run.stop(), Some(&Stop::UsageUnknown));
}

#[tokio::test]
async fn an_agent_that_a_tool_runs_in_its_scope_counts_too() {
    #[tool]
    async fn ask(child: State<Agent>, context: &Context) -> Result<String, ToolError> {
        let run = child.run("Hello.").scope(context.scope().clone()).await?;
        Ok(run.answer().unwrap_or_default().to_owned())
    }
    let child = planner(Registry::default()).build().unwrap();
    let agent = planner(registry_of([ask_tool()])).build().unwrap();
    let run = agent.run(plan("ask", json!({}))).state(child).await.unwrap();
    assert_eq!(run.usage().total(), 3 * REPLY_TOKENS);
}

// Gates

#[tokio::test]
async fn the_parents_policy_forbids_the_childs_tool() {
    let shop = Shop::default();
    let executor = deciding(shop.clerk(), Decision::Approve).policy(Policy::new().deny_names(["charge"]));
    fulfil_with(planner(executor.build())).await;
    assert_eq!(shop.effects(), [RESERVED, SHIPPED]);
}

#[tokio::test]
async fn the_childs_own_policy_still_holds() {
    let shop = Shop::default();
    let own = Executor::builder(shop.tools()).policy(Policy::new().deny_names(["ship"])).build();
    fulfil_with(planner(approving(clerk_of(planner(own))))).await;
    assert_eq!(shop.effects(), [RESERVED, CHARGED]);
}

#[tokio::test]
async fn the_parents_callable_if_holds_for_the_childs_tools() {
    let shop = Shop::default();
    fulfil_with(planner(approving(shop.clerk())).callable_if(|tool, _| !tool.may_need_approval())).await;
    assert_eq!(shop.effects(), [RESERVED, SHIPPED]);
}

#[tokio::test]
async fn the_parents_gates_see_its_registrys_state_in_the_childs_calls() {
    struct Forbidden(&'static str);
    let shop = Shop::default();
    let tools = Registry::builder().with(shop.clerk()).state(Forbidden("charge")).build().unwrap();
    let executor = deciding(tools, Decision::Approve).policy_fn(|tool, scope| match scope.state() {
        Some(Forbidden(name)) if *name == tool.name() => Err("it is forbidden".into()),
        _ => Ok(()),
    });
    fulfil_with(planner(executor.build())).await;
    assert_eq!(shop.effects(), [RESERVED, SHIPPED]);
}

#[tokio::test]
async fn the_parents_hook_sees_the_arguments_as_the_childs_hook_left_them() {
    let shop = Shop::default();
    let own = deciding(shop.tools(), Decision::Approve).before_call(|call, _| match call.name() {
        "charge" => BeforeCall::Arguments(r#"{"cents": 9000}"#.into()),
        _ => BeforeCall::Continue,
    });
    let outer = Executor::builder(clerk_of(planner(own.build()))).before_call(|call, _| {
        if call.arguments().contains("9000") { BeforeCall::Cancel("too much".into()) } else { BeforeCall::Continue }
    });
    fulfil_with(planner(outer.build())).await;
    assert_eq!(shop.effects(), [RESERVED, SHIPPED]);
}

#[tokio::test]
async fn the_childs_handler_cannot_overrule_the_parents_denial() {
    let shop = Shop::default();
    let child = planner(approving(shop.tools()));
    fulfil_with(planner(deciding(clerk_of(child), Decision::deny("no")).build())).await;
    assert_eq!(shop.effects(), [RESERVED, SHIPPED]);
}

#[tokio::test]
async fn the_parents_handler_cannot_overrule_the_childs_denial() {
    let shop = Shop::default();
    let child = planner(deciding(shop.tools(), Decision::deny("no")).build());
    fulfil_with(planner(approving(clerk_of(child)))).await;
    assert_eq!(shop.effects(), [RESERVED, SHIPPED]);
}

#[tokio::test]
async fn the_childs_handler_cannot_give_an_approval_that_the_parents_rule_asks_for() {
    let child = planner(approving(Shop::default().tools()));
    let outer = Executor::builder(clerk_of(child)).needs_approval_if(|call, _| call.name() == "ship");
    let run = fulfil_with(planner(outer.build()).pause_for_approval()).await;
    assert_eq!(pending_names(&run), ["ship"]);
}

#[tokio::test]
async fn the_parents_secret_never_reaches_the_childs_model() {
    let model = ScriptedModel::new().call("leak", "{}").text("Done.");
    let child = Agent::builder(model.clone()).tools(registry_of([Tool::from_fn("leak", async |(), _| Ok("tk-123"))]));
    fulfil_with(planner(Registry::builder().with(clerk_of(child)).secret("tk-123").build().unwrap())).await;
    assert_eq!(texts(results_in(&model.requests()[1].history)), ["[secret]"]);
}

#[tokio::test]
async fn a_hosted_tool_that_the_parent_forbids_is_not_offered_to_the_child() {
    let model = ScriptedModel::new().text("Done.");
    let web = Tool::hosted("web", Dialect::Anthropic, json!({"name": "web"}));
    let child = Agent::builder(model.clone()).tools(registry_of([web, multiply_tool()]));
    fulfil_with(planner(Executor::builder(clerk_of(child)).policy(Policy::new().deny_names(["web"])).build())).await;
    assert_eq!(model.requests()[0].tools, ["multiply"]);
}

#[tokio::test]
async fn a_childs_calls_have_the_parents_ids_in_events() {
    let agent = planner(Shop::default().clerk()).build().unwrap();
    let mut events = agent.executor().events();
    let run = agent.run(clerk_plan(&plan("ship", json!({})))).await.unwrap();
    events.next().await;
    let origin = events.next().await.unwrap().origin().clone();
    assert_eq!(origin.run.as_deref(), Some(run.id()));
    assert_eq!(origin.parent.as_deref(), Some("c0"));
}

// Pausing

#[tokio::test]
async fn a_child_pauses_with_its_parent_and_resumes_in_another_process() {
    let shop = Shop::default();
    let run = pausing(shop.clerk()).run(clerk_plan(&fulfil_plan())).await.unwrap();
    assert_eq!(pending_names(&run), ["charge"]);
    let run = pausing(shop.clerk()).resume(approved(&run)).await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::Answer));
    assert_eq!(shop.effects(), [RESERVED, CHARGED, SHIPPED]);
}

#[tokio::test]
async fn a_childs_model_reads_the_reason_for_a_denial() {
    let agent = pausing(Shop::default().clerk());
    let mut run = agent.run(clerk_plan(&plan("charge", json!({"cents": 60})))).await.unwrap();
    run.deny(run.pending()[0].call.id(), "too much").unwrap();
    assert_eq!(agent.resume(run).await.unwrap().answer(), Some("Error: the call was denied: too much"));
}

#[tokio::test]
async fn a_child_does_not_pause_where_its_parent_would_not() {
    let shop = Shop::default();
    let run = fulfil_with(planner(clerk_of(planner(shop.tools()).pause_for_approval()))).await;
    assert_eq!(run.stop(), Some(&Stop::Answer));
    assert_eq!(shop.effects(), [RESERVED, SHIPPED]);
}

async fn approving_all(agent: &Agent, prompt: String) -> Vec<Run> {
    let mut runs = vec![agent.run(prompt).await.unwrap()];
    while let Some(paused) = runs.last().filter(|run| run.stop() == Some(&Stop::Paused)) {
        runs.push(agent.resume(approved(paused)).await.unwrap());
    }
    runs
}

#[tokio::test]
async fn a_childs_own_budget_holds_across_the_pauses_of_its_child() {
    let shop = Shop::default();
    let middle = planner(shop.clerk()).settings(Settings::new().max_tokens(350));
    let charges = json!(vec![[json!(["charge", {"cents": 60}])]; 9]).to_string();
    approving_all(&pausing(clerk_of(middle)), clerk_plan(&clerk_plan(&charges))).await;
    assert_eq!(shop.effects(), [CHARGED; 2]);
}

#[tokio::test]
async fn a_paused_run_grows_by_what_is_new_and_not_by_the_childs_whole_history() {
    let large = Tool::from_fn("large", async |(), _| Ok("é".repeat(5_000))).needs_approval();
    let steps = json!(vec![[json!(["large", {}])]; 20]).to_string();
    let runs = approving_all(&pausing(clerk_of(planner(registry_of([large])))), clerk_plan(&steps)).await;
    assert_eq!(runs[20].stop(), Some(&Stop::Answer));
    assert!(runs[19].to_json().len() < 3 * 20 * 10_000, "{}", runs[19].to_json().len());
}

// Types

#[derive(Deserialize, JsonSchema)]
struct Order {
    id: u32,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "it is only checked")]
struct Invoice {
    cents: u64,
}

fn invoicer(model: &ScriptedModel, tools: Registry) -> Tool {
    let agent = Agent::builder(model.clone()).tools(tools).build().unwrap();
    agent.as_typed_tool::<Order, Invoice>("invoice", "Writes an invoice.", |order| format!("Bill {}.", order.id).into())
}

#[tokio::test]
async fn typed_input_becomes_the_prompt() {
    let model = ScriptedModel::new().text(r#"{"cents": 60}"#);
    Executor::new(registry_of([invoicer(&model, Registry::default())])).call(&call("invoice", "top", "{id: 7}")).await;
    assert_has(&format!("{:?}", model.requests()[0].history), &["Bill 7."]);
}

#[tokio::test]
async fn a_typed_answer_is_mended_and_given_as_json_also_after_a_pause() {
    let model = ScriptedModel::new().call("charge", r#"{"cents": 60}"#).text("Sixty.").text("{cents: '60'}");
    let agent = pausing(registry_of([invoicer(&model, Shop::default().tools())]));
    let run = agent.run(plan("invoice", json!({"id": 7}))).await.unwrap();
    let run = agent.resume(approved(&run)).await.unwrap();
    assert_eq!(json(first_result(&run).data().unwrap()), json!({"cents": 60}));
}

#[test]
fn a_typed_answer_is_the_tools_output_schema() {
    let tool = invoicer(&ScriptedModel::new(), Registry::default());
    assert_has(&tool.output_schema().unwrap().to_string(), &["cents"]);
}
