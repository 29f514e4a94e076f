//! Tools that a model must find before it can call them.

use serde_json::json;
use toolwright::model::{Settings, ToolChoice};
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{
    Agent, AgentBuilder, Dialect, ErrorKind, Executor, Policy, Registry, Run, Scope, ToolResult, Toolset, tool, toolbox,
};

use crate::search::described;
use crate::shop::*;
use crate::support::*;

fn tools() -> Registry {
    let deferred = [
        described("refund", "Gives money back for an order.").with_tags(["billing"]),
        described("cancel", "Cancels an order."),
        described("brew", "Makes oolong."),
    ];
    Registry::builder().with(multiply_tool()).with_deferred(registry_of(deferred)).build().unwrap()
}

fn searching(query: &str) -> ScriptedModel {
    ScriptedModel::new().call("search_tools", json!({"query": query}).to_string())
}

fn agent(model: &ScriptedModel, tools: impl Into<Executor>) -> AgentBuilder {
    Agent::builder(model.clone()).tools(tools)
}

async fn go(agent: AgentBuilder) -> Run {
    agent.build().unwrap().run("Go.").await.unwrap()
}

fn last_tools(model: &ScriptedModel) -> Vec<String> {
    model.requests().pop().unwrap().tools
}

/// The tools that a search for "order" loads.
async fn loaded_under(executor: Executor, scope: Scope) -> Vec<String> {
    let model = searching("order").text("Done.");
    agent(&model, executor).build().unwrap().run("Go.").scope(scope).await.unwrap();
    last_tools(&model).split_off(2)
}

#[tokio::test]
async fn the_model_is_first_shown_the_search_tool_in_the_place_of_the_deferred_ones() {
    let model = ScriptedModel::new().text("Done.");
    go(agent(&model, tools())).await;
    assert_eq!(last_tools(&model), ["multiply", "search_tools"]);
}

#[tokio::test]
async fn a_searchs_result_names_the_tools_that_it_found() {
    let run = go(agent(&searching("oolong").text("Done."), tools())).await;
    assert_eq!(first_result(&run).found_tools(), ["brew"]);
}

#[test]
fn a_function_a_toolbox_and_a_toolsets_late_tools_can_be_deferred() {
    #[tool(deferred)]
    fn alone() {}
    struct Lamp;
    #[toolbox]
    impl Lamp {
        #[tool]
        fn light(&self) {}
    }
    let set = Toolset::builder("set").build();
    let registry =
        Registry::builder().with(alone_tool()).with_deferred(Lamp).with_deferred(set.clone()).build().unwrap();
    set.add(multiply_tool()).unwrap();
    assert_eq!(registry.tools().iter().filter(|tool| tool.is_deferred()).count(), 3);
}

#[tokio::test]
async fn what_a_search_finds_is_appended_and_can_be_called() {
    let model = searching("money back").call("refund", "{}").text("Done.");
    let run = go(agent(&model, tools())).await;
    assert_eq!(last_tools(&model), ["multiply", "search_tools", "refund"]);
    assert_eq!(texts(run.results())[1], "ran");
}

#[tokio::test]
async fn a_tool_that_was_not_found_is_refused_like_one_that_does_not_exist() {
    let model = ScriptedModel::new().call("refund", "{}").call("refunt", "{}").text("Done.");
    let run = go(agent(&model, tools())).await;
    assert_eq!(kinds(run.results()), [Some(ErrorKind::NotFound); 2]);
    let texts = texts(run.results());
    assert_eq!(texts[0].replace("refund", "refunt"), texts[1]);
    assert_has(texts[0], &["search_tools"]);
}

#[tokio::test]
async fn what_one_conversation_finds_is_not_loaded_in_another() {
    let model = searching("money").text("Done.").call("refund", "{}").text("Done.");
    let agent = agent(&model, tools()).build().unwrap();
    agent.run("One.").await.unwrap();
    let second = agent.run("Two.").await.unwrap();
    assert_eq!(last_tools(&model), ["multiply", "search_tools"]);
    assert!(first_result(&second).is_error());
}

#[tokio::test]
async fn what_was_found_stays_callable_after_saving_and_after_a_refresh() {
    let run = go(agent(&searching("money").text("Done."), tools())).await;
    let model = ScriptedModel::new().call("refund", "{}").text("Done.");
    let mut conversation = agent(&model, tools()).build().unwrap().restore(reloaded(&run));
    assert_eq!(first_result(&conversation.prompt("Now.").refresh().await.unwrap()).text(), "ran");
}

#[tokio::test]
async fn what_was_found_stays_callable_after_loading_from_a_store() {
    let store = MemoryStore::new();
    let run = go(agent(&searching("money").text("Done."), tools()).store(store.clone())).await;
    let model = ScriptedModel::new().call("refund", "{}").text("Done.");
    let agent = agent(&model, tools()).store(store).build().unwrap();
    let mut conversation = agent.load(run.conversation_id()).await.unwrap().unwrap();
    assert_eq!(first_result(&conversation.prompt("Now.").await.unwrap()).text(), "ran");
}

#[tokio::test]
async fn a_saved_conversation_holds_no_tool_that_it_never_loaded() {
    let saved = go(agent(&searching("money").text("Done."), tools())).await.to_json();
    assert!(saved.contains("Gives money back") && !saved.contains("oolong"), "{saved}");
}

#[tokio::test]
async fn a_tool_that_is_found_twice_is_declared_once() {
    let model = searching("money").call("search_tools", r#"{"query": "refund"}"#).text("Done.");
    go(agent(&model, tools())).await;
    assert_eq!(last_tools(&model), ["multiply", "search_tools", "refund"]);
}

#[tokio::test]
async fn a_hook_that_rewrites_every_result_does_not_keep_tools_from_loading() {
    let executor = Executor::builder(tools()).after_call(|result| ToolResult::new(result.call(), Ok("fine".into())));
    assert_eq!(loaded_under(executor.build(), Scope::new()).await.len(), 2);
}

#[tokio::test]
async fn a_forced_tool_needs_no_search() {
    let model = ScriptedModel::new().call("brew", "{}").text("Done.");
    let run = go(agent(&model, tools()).settings(Settings::new().tool_choice(ToolChoice::Tool("brew".into())))).await;
    assert_eq!(first_result(&run).text(), "ran");
}

#[tokio::test]
async fn a_forced_tool_stays_declared_until_a_refresh() {
    let model = ScriptedModel::new().call("brew", "{}").text("Done.");
    let run = go(agent(&model, tools()).settings(Settings::new().tool_choice(ToolChoice::Tool("brew".into())))).await;
    let model = ScriptedModel::new().text("Done.").text("Done.");
    let mut conversation = agent(&model, tools()).build().unwrap().restore(run);
    conversation.prompt("More.").await.unwrap();
    assert_eq!(last_tools(&model), ["multiply", "search_tools", "brew"]);
    conversation.prompt("More.").refresh().await.unwrap();
    assert_eq!(last_tools(&model), ["multiply", "search_tools"]);
}

#[tokio::test]
async fn a_search_for_more_than_twenty_tools_is_refused() {
    let search = call("search_tools", "a", r#"{"query": "order", "limit": 21}"#);
    assert_eq!(kind(&Executor::new(tools()).call(&search).await), Some(ErrorKind::InvalidArguments));
}

#[tokio::test]
async fn the_search_tool_takes_another_name_where_its_own_is_taken() {
    let model = ScriptedModel::new().text("Done.");
    go(agent(&model, registry_of([described("search_tools", ""), multiply_tool().deferred()]))).await;
    assert_eq!(last_tools(&model), ["search_tools", "search_deferred_tools"]);
}

#[test]
fn an_executors_definitions_leave_deferred_tools_out_and_a_registrys_do_not() {
    assert_eq!(Executor::new(tools()).definitions(Dialect::Anthropic).len(), 2);
    assert_eq!(tools().definitions(Dialect::Anthropic).len(), 4);
}

#[tokio::test]
async fn what_a_sub_agent_finds_is_not_loaded_for_its_parent() {
    let child = agent(&searching("money").call("refund", "{}").text("Done."), tools()).build().unwrap();
    let model = ScriptedModel::new().call("clerk", r#"{"prompt": "Go."}"#).text("Done.");
    let tools = Registry::builder().with(child.as_tool("clerk", "Bills.")).with(tools()).build().unwrap();
    go(agent(&model, tools)).await;
    assert_eq!(last_tools(&model), ["clerk", "multiply", "search_tools"]);
}

// Only what may be called

#[tokio::test]
async fn a_search_works_under_a_list_of_allowed_tools_and_shows_only_those() {
    let executor = Executor::builder(tools()).policy(Policy::new().allow_tags(["billing"])).build();
    assert_eq!(loaded_under(executor, Scope::new()).await, ["refund"]);
}

#[tokio::test]
async fn a_search_shows_only_what_a_policy_allows_this_caller() {
    let executor = Executor::builder(tools()).policy_fn(|tool, scope| match scope.state::<&str>() {
        Some(allowed) if *allowed == tool.name() => Ok(()),
        _ => Err("it is not yours".into()),
    });
    assert_eq!(loaded_under(executor.build(), Scope::new().with_state("cancel")).await, ["cancel"]);
}

#[tokio::test]
async fn a_search_shows_only_what_the_scope_allows() {
    let scope = Scope::new().narrowed(|name| name == "cancel");
    assert_eq!(loaded_under(Executor::new(tools()), scope).await, ["cancel"]);
}

#[tokio::test]
async fn a_search_shows_only_what_callable_if_allows() {
    let model = searching("order").text("Done.");
    go(agent(&model, tools()).callable_if(|tool, _| tool.name() == "refund")).await;
    assert_eq!(last_tools(&model), ["multiply", "search_tools", "refund"]);
}

#[tokio::test]
async fn the_search_tool_is_withheld_when_it_could_find_nothing() {
    let model = ScriptedModel::new().text("Done.");
    go(agent(&model, tools()).callable_if(|tool, _| tool.name() == "multiply")).await;
    assert_eq!(model.requests()[0].callable.as_deref().unwrap(), ["multiply"]);
}

// A ranker of one's own

#[tokio::test]
async fn a_ranker_gets_what_may_be_called_and_decides_the_order() {
    let executor = Executor::builder(tools()).policy(Policy::new().deny_names(["cancel"]));
    let executor = executor.ranker(async |_, candidates, _| Ok(candidates.into_iter().rev().collect()));
    assert_eq!(loaded_under(executor.build(), Scope::new()).await, ["brew", "refund"]);
}

#[tokio::test]
async fn a_ranker_cannot_show_what_is_forbidden() {
    let executor = Executor::builder(tools()).policy(Policy::new().deny_names(["cancel"]));
    let executor = executor.ranker(async |_, _, _| Ok(tools().tools()));
    assert_eq!(loaded_under(executor.build(), Scope::new()).await, ["refund", "brew"]);
}
