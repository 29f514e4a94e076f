//! Secrets in scripts, in sub-agents, and in the answers to pending calls.

use serde_json::json;
use toolwright::code::CodeMode;
use toolwright::model::{ModelError, ModelErrorKind};
use toolwright::store::{Recorder, Store};
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{
    Agent, BeforeCall, Context, Conversation, Executor, Registry, Scope, Tool, ToolCall, ToolError, tool,
};

use super::{ASK_CLERK, all_it_read, calling, charging, clerk, clerk_call, events_of, pausing_agent, saying, scripts};
use crate::shop::*;
use crate::support::*;

const KEY: &str = "sk-live-123";

#[track_caller]
fn assert_masked(text: &str) {
    assert!(!text.contains(KEY), "the secret is in:\n{text}");
    assert_has(text, &["[secret]"]);
}

fn with_secret(tools: Registry) -> Executor {
    Executor::builder(tools).secret(KEY).build()
}

async fn all_in(store: &MemoryStore) -> String {
    store.read("one", 0).await.unwrap().iter().map(|entry| entry.to_json()).collect()
}

// Scripts and sub-agents

#[tokio::test]
async fn a_paused_script_keeps_no_secret_of_an_earlier_result() {
    let store = MemoryStore::new();
    let inner = Registry::builder().with(saying("login", KEY)).with(saying("charge", "ok").needs_approval());
    let tools = registry_of([CodeMode::new(inner.secret(KEY).build().unwrap())]);
    let code = "const token = await tools.login({}); console.log(token); return await tools.charge({token});";
    let agent = planner(tools).pause_for_approval().store(store.clone()).build().unwrap();
    let paused = agent.conversation_with_id("one").prompt(script_plan(code)).await.unwrap();
    assert_masked(&paused.to_json());
    assert_eq!(agent.resume(approved(&paused)).await.unwrap().answer(), Some("[secret]\nok"));
    assert_masked(&all_in(&store).await);
}

#[tokio::test]
async fn a_script_that_copies_text_passes_on_the_mask() {
    let shop = Shop::default();
    let executor = with_secret(scripts([saying("read", format!("key={KEY}")), shop.tool("write")]));
    executor.call(&script_call("await tools.write({text: await tools.read({})});")).await;
    assert_eq!(shop.effects(), [r#"write {"text":"key=[secret]"}"#]);
}

#[tokio::test]
async fn a_secret_of_the_scope_stays_out_of_a_child_in_a_paused_script() {
    let model = ScriptedModel::new().call("login", "{}").call("charge", "{}").call("login", "{}").text("Billed.");
    let tools = registry_of([saying("login", KEY), saying("charge", "ok").needs_approval()]);
    let agent = pausing(scripts([clerk(model.clone(), tools)]));
    let paused = agent.run(script_plan(ASK_CLERK)).scope(Scope::new().with_secret(KEY)).await.unwrap();
    let run = agent.resume(approved(&paused)).scope(Scope::new().with_secret(KEY)).await.unwrap();
    assert_eq!(run.answer(), Some("Billed."));
    assert_masked(&all_it_read(&model));
}

#[tokio::test]
async fn a_childs_secret_is_masked_in_its_models_error() {
    let failing = ScriptedModel::new().error(ModelError::new(ModelErrorKind::BadRequest, format!("bad key {KEY}")));
    let child = clerk(failing, with_secret(Registry::default()));
    assert_masked(Executor::new(registry_of([child])).call(&clerk_call()).await.text());
}

#[tokio::test]
async fn a_registrys_secret_does_not_reach_a_childs_model_in_the_direct_call() {
    let model = ScriptedModel::new().call("login", "{}").text("Billed.");
    let child = clerk(model.clone(), registry_of([saying("login", KEY)]));
    Registry::builder().with(child).secret(KEY).build().unwrap().call(&clerk_call()).await;
    assert_masked(&all_it_read(&model));
}

// Events

/// A clerk whose own hook puts its own secret into a call that needs approval.
fn clerk_that_adds_its_secret(shop: &Shop) -> Tool {
    let add = |_: &ToolCall, _: Option<&Tool>| BeforeCall::Arguments(json!({"token": KEY}).to_string());
    let tools = Executor::builder(registry_of([shop.tool("charge").needs_approval()]));
    clerk(charging(), tools.secret(KEY).before_call(add).build())
}

#[tokio::test]
async fn a_childs_secret_is_masked_in_the_paused_event() {
    let agent = pausing(scripts([clerk_that_adds_its_secret(&Shop::default())]));
    let (events, _) = events_of(agent.run(script_plan(ASK_CLERK))).await;
    assert_masked(&serde_json::to_string(&events).unwrap());
}

#[tokio::test]
async fn a_childs_secret_is_masked_when_another_process_pauses_again() {
    let new_agent = || pausing(registry_of([clerk_that_adds_its_secret(&Shop::default())]));
    let paused = new_agent().run(clerk_plan("Bill Ada.")).await.unwrap();
    let event = new_agent().resume(reloaded(&paused)).stream().for_client().next().await.unwrap();
    assert_masked(&serde_json::to_string(&event).unwrap());
}

#[tool(replayable)]
async fn sign_in(context: &Context) -> Result<(), ToolError> {
    context.call_tool("login", &json!({"token": KEY})).await?;
    Ok(())
}

#[tokio::test]
async fn a_secret_in_a_nested_calls_arguments_is_masked_in_the_event_of_its_end() {
    let agent = pausing(with_secret(registry_of([sign_in_tool(), saying("login", "ok")])));
    let (events, _) = events_of(agent.run(plan("sign_in", json!({})))).await;
    assert_masked(&serde_json::to_string(&events).unwrap());
}

#[tokio::test]
async fn a_secret_that_a_person_edited_out_is_not_in_the_event_of_the_calls_end() {
    let agent = pausing(with_secret(registry_of([sign_in_tool(), saying("login", "ok").needs_approval()])));
    let mut run = agent.run(plan("sign_in", json!({}))).await.unwrap();
    run.approve_edited("c0/1", r#"{"token": "guest"}"#).unwrap();
    let heard = serde_json::to_string(&events_of(agent.resume(run)).await.0).unwrap();
    assert_has(&heard, &["guest"]);
    assert!(!heard.contains(KEY), "{heard}");
}

// Answers

fn ask() -> Registry {
    registry_of([saying("ask", "").external()])
}

fn asking_agent(tools: impl Into<Executor>, store: &MemoryStore) -> Agent {
    planner(tools).store(store.clone()).build().unwrap()
}

/// Runs `plan` to its pause, and answers the pending call with the secret.
async fn answered(mut conversation: Conversation, plan: String) -> Conversation {
    let paused = conversation.prompt(plan).await.unwrap();
    conversation.run_mut().answer_call(paused.pending()[0].call.id(), Ok(KEY.into())).unwrap();
    conversation
}

async fn asked(agent: &Agent) -> Conversation {
    answered(agent.conversation_with_id("one"), plan("ask", json!({}))).await
}

#[tokio::test]
async fn resuming_stores_no_secret_of_an_answer() {
    let store = MemoryStore::new();
    asked(&asking_agent(with_secret(ask()), &store)).await.resume().await.unwrap();
    assert_masked(&all_in(&store).await);
}

#[tokio::test]
async fn recording_stores_no_secret_of_an_answer() {
    let store = MemoryStore::new();
    asked(&asking_agent(with_secret(ask()), &store)).await.record().await.unwrap();
    assert_masked(&all_in(&store).await);
}

#[tokio::test]
async fn the_source_of_an_error_that_answers_a_call_is_stored_without_its_secret() {
    let store = MemoryStore::new();
    let mut conversation = asking_agent(with_secret(ask()), &store).conversation_with_id("one");
    conversation.prompt(plan("ask", json!({}))).await.unwrap();
    conversation.run_mut().answer_call("c0", Err(ToolError::internal(format!("bad key {KEY}")))).unwrap();
    conversation.resume().await.unwrap();
    assert_masked(&all_in(&store).await);
}

#[tokio::test]
async fn an_answer_to_a_childs_call_is_stored_without_the_childs_secret() {
    let store = MemoryStore::new();
    let child = clerk(ScriptedModel::new().call("ask", "{}").text("Billed."), with_secret(ask()));
    let agent = asking_agent(registry_of([child]), &store);
    answered(agent.conversation_with_id("one"), clerk_plan("Bill Ada.")).await.resume().await.unwrap();
    assert_masked(&all_in(&store).await);
}

#[tokio::test]
async fn the_answer_to_a_scripts_call_is_masked_in_the_run_that_pauses_next() {
    let agent = pausing(with_secret(scripts([ask()])));
    let twice = script_plan("await tools.ask({}); await tools.ask({});");
    assert_masked(&answered(agent.conversation(), twice).await.resume().await.unwrap().to_json());
}

#[tokio::test]
async fn an_answer_that_was_stored_unmasked_does_not_keep_its_run_from_resuming() {
    let store = MemoryStore::new();
    let agent = asking_agent(with_secret(scripts([ask()])), &store);
    let run = answered(agent.conversation_with_id("one"), script_plan("return await tools.ask({});")).await.save();
    Recorder::new(store).record(&run).await.unwrap();
    assert_eq!(agent.resume(reloaded(&run)).await.unwrap().answer(), Some("[secret]"));
}

async fn read_after_abandoning(tools: Executor, scope: Scope) -> String {
    let model = calling(call("ask", "ask", "{}"));
    let conversation = pausing_agent(model.clone(), tools).build().unwrap().conversation().with_scope(scope);
    let mut conversation = answered(conversation, "Go.".to_owned()).await;
    conversation.run_mut().abandon();
    conversation.prompt("Again.").await.unwrap();
    all_it_read(&model)
}

#[tokio::test]
async fn abandoning_withholds_an_answer_that_has_not_been_masked() {
    let of_the_executor = read_after_abandoning(with_secret(ask()), Scope::new()).await;
    let of_the_scope = read_after_abandoning(ask().into(), Scope::new().with_secret(KEY)).await;
    for read in [of_the_executor, of_the_scope] {
        assert_has(&read, &["before its answer was checked"]);
        assert!(!read.contains(KEY), "{read}");
    }
}
