//! What listeners hear of a run, and what a browser may.

use futures_util::StreamExt;
use serde_json::{Value, json};
use toolwright::model::{Finish, ModelError, ModelErrorKind, Reply};
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, AgentErrorKind, CallEvent, ClientEvent, ClientEventKind, Executor, RunEvent, Scope, Stop, Tool, ToolError,
    Turn,
};

use crate::background::export_tool;
use crate::server::{FORMATS, Response, Server};
use crate::shop::{FULFIL, Shop, pausing, script_plan};
use crate::support::*;

fn agent(model: ScriptedModel) -> Agent {
    let fails = Tool::from_fn("fails", async |(), _| Err::<(), _>(ToolError::failed("password for db-7 refused")));
    let tools = registry_of([multiply_tool(), multiply_tool().with_name("guarded").needs_approval(), fails]);
    Agent::builder(model).tools(tools).pause_for_approval().build().unwrap()
}

async fn last_event(turn: Turn<'_>) -> RunEvent {
    turn.stream().collect::<Vec<_>>().await.pop().unwrap()
}

#[tokio::test]
async fn a_run_that_answers_ends_with_a_finished_event() {
    let event = last_event(agent(ScriptedModel::new().text("Six.")).conversation_with_id("c").prompt("Go.")).await;
    let RunEvent::Finished { stop, answer, origin, .. } = event else { panic!("{event:?}") };
    assert_eq!(stop, Stop::Answer);
    assert_eq!(answer.as_deref(), Some("Six."));
    assert_eq!(origin.conversation.as_deref(), Some("c"));
}

#[tokio::test]
async fn a_run_that_pauses_ends_with_an_event_that_lists_the_pending_calls() {
    let mut conversation = agent(ScriptedModel::new().call("guarded", TWO_AND_THREE)).conversation();
    let event = last_event(conversation.prompt("Go.")).await;
    let RunEvent::Paused { pending, .. } = event else { panic!("{event:?}") };
    assert_eq!(pending, conversation.run().pending());
    assert_eq!(pending[0].call.name(), "guarded");
}

#[tokio::test]
async fn a_run_that_fails_ends_with_a_failed_event() {
    let event = last_event(agent(ScriptedModel::new()).run("Go.")).await;
    let RunEvent::Failed { kind, message, .. } = event else { panic!("{event:?}") };
    assert_eq!(kind, AgentErrorKind::Model);
    assert_has(&message, &["no more replies"]);
}

#[tokio::test]
async fn a_stream_knows_its_run_before_the_first_event() {
    let stream = agent(ScriptedModel::new().text("Six.")).run("Go.").stream();
    let origin = stream.origin().clone();
    assert_eq!(origin.run.as_deref(), Some(stream.finish().await.unwrap().id()));
}

#[tokio::test]
async fn an_executors_events_name_the_conversation_and_run_of_each_call() {
    let agent = agent(ScriptedModel::new().call("multiply", TWO_AND_THREE).text("Six."));
    let events = agent.executor().events();
    let run = agent.run("Go.").await.unwrap();
    drop(agent);
    let events: Vec<_> = events.collect().await;
    assert_eq!(events.len(), 2);
    for event in events {
        assert_eq!(event.origin().conversation.as_deref(), Some(run.conversation_id()));
        assert_eq!(event.origin().run.as_deref(), Some(run.id()));
    }
}

#[tokio::test]
async fn a_batchs_events_carry_the_ids_of_its_scope() {
    let executor = Executor::new(registry_of([multiply_tool()]));
    let mut events = executor.events();
    executor.run([call("multiply", "1", TWO_AND_THREE)]).scope(Scope::new().with_ids("ticket-7", "first")).await;
    let event = events.next().await.unwrap();
    assert_eq!(event.origin().conversation.as_deref(), Some("ticket-7"));
    assert_eq!(event.origin().run.as_deref(), Some("first"));
}

#[test]
fn a_call_event_that_was_saved_without_an_origin_is_still_read() {
    let event: CallEvent = serde_json::from_str(r#"{"type": "updated", "id": "a", "message": "Hi."}"#).unwrap();
    assert_eq!(event.origin().run, None);
}

#[tokio::test(start_paused = true)]
async fn an_updates_event_names_the_result_that_carries_it() {
    let executor = Executor::new(registry_of([export_tool()]));
    let mut events = executor.events();
    executor.run(calls(&["export"])).await;
    executor.jobs().drain().await;
    drop(executor);
    let mut ids = Vec::new();
    while let Some(event) = events.next().await {
        if let CallEvent::Updated { update_id, .. } = event {
            ids.push(update_id.unwrap());
        }
    }
    assert_eq!(ids, ["0", "0_update_1"]);
}

#[tokio::test(start_paused = true)]
async fn a_deferred_reply_that_says_nothing_counts_as_skipped() {
    let model = ScriptedModel::new().reply(reply_of(calls(&["export"]))).text("Started.").text(" \n");
    let agent = Agent::builder(model).tools(registry_of([export_tool()])).build().unwrap();
    let trace = Trace::default();
    let heard = trace.clone();
    let mut conversation = agent.conversation().on_reply(move |_, status| heard.push(format!("{status:?}")));
    conversation.prompt("Export.").await.unwrap();
    pass(60).await;
    conversation.wait_idle().await.unwrap();
    assert_eq!(trace.entries(), ["Scheduled", "Skipped"]);
}

// For a browser

async fn client_json(model: ScriptedModel) -> Vec<Value> {
    let mut conversation = agent(model).conversation_with_id("c");
    let events: Vec<_> = conversation.prompt("Go.").stream().for_client().collect().await;
    events.iter().map(|event| serde_json::to_value(event).unwrap()).collect()
}

#[tokio::test]
async fn client_events_are_flat_objects_that_name_their_conversation_and_run() {
    let model = ScriptedModel::new().reply(reply_of([call("multiply", "1", TWO_AND_THREE)])).text("Six.");
    let mut events = client_json(model).await;
    for event in &mut events {
        let event = event.as_object_mut().unwrap();
        assert_eq!(event.remove("conversation").unwrap(), "c");
        assert!(event.remove("run").unwrap().is_string());
    }
    let expected = [
        json!({"type": "call_started", "id": "1", "name": "multiply", "arguments": TWO_AND_THREE}),
        json!({"type": "call_ended", "id": "1", "status": "done", "text": "6", "error": null}),
        json!({"type": "step_ended"}),
        json!({"type": "text", "text": "Six."}),
        json!({"type": "step_ended"}),
        json!({"type": "finished", "stop": "answer", "answer": "Six."}),
    ];
    assert_eq!(events, expected);
}

#[tokio::test]
async fn a_client_gets_a_pending_call_in_the_shape_of_one_that_starts() {
    let events = client_json(ScriptedModel::new().reply(reply_of([call("guarded", "1", r#"{"a":"2","b":3}"#)]))).await;
    let expected = json!([{"id": "1", "name": "guarded", "arguments": r#"{"a":2,"b":3}"#, "need": "approval"}]);
    assert_eq!(events.last().unwrap()["pending"], expected);
}

#[tokio::test]
async fn a_client_is_told_the_parent_of_a_nested_call_that_waits() {
    let turn = pausing(Shop::default().code()).run(script_plan(FULFIL));
    let last = turn.stream().for_client().collect::<Vec<_>>().await.pop().unwrap();
    let ClientEventKind::Paused { pending, .. } = last.kind else { panic!("{last:?}") };
    assert_eq!(pending[0].name, "charge");
    assert_eq!(pending[0].parent.as_deref(), Some("c0"));
}

#[tokio::test]
async fn client_events_are_read_back_from_their_json() {
    for event in client_json(ScriptedModel::new().call("guarded", TWO_AND_THREE)).await {
        let read: ClientEvent = serde_json::from_str(&event.to_string()).unwrap();
        assert_eq!(serde_json::to_value(read).unwrap(), event);
    }
}

#[tokio::test]
async fn client_events_hold_no_reasoning_and_no_providers_json() {
    let reply = Reply::new("Hello.").with_reasoning("db-7 is weak").with_native("other", r#"{"signature": "db-7"}"#);
    let text = json!(client_json(ScriptedModel::new().reply(reply)).await).to_string();
    assert_has(&text, &["Hello."]);
    assert!(!text.contains("db-7"), "{text}");
}

#[tokio::test]
async fn client_events_hold_only_the_kinds_of_errors() {
    let model = ScriptedModel::new().call("fails", "{}").error(ModelError::new(ModelErrorKind::Unavailable, "db-7"));
    let text = json!(client_json(model).await).to_string();
    assert_has(&text, &[r#""error":"failed""#, r#""error":"model""#]);
    assert!(!text.contains("db-7"), "{text}");
}

#[tokio::test]
async fn client_events_hold_no_providers_reason_for_stopping() {
    let events =
        client_json(ScriptedModel::new().reply(Reply::default().with_finish(Finish::Failed("db-7".into())))).await;
    assert_eq!(events.last().unwrap()["stop"], "unfinished");
}

/// Each streamed call's arguments, gathered by id, must be those of the call that then has that id.
async fn assert_fragments_name_their_calls(format: &str, fixture: &str) {
    // The same reply twice, so that the second one's ids are all taken.
    let names = [fixture, fixture, "answer.json"];
    let server = Server::scripted(names.map(|name| Response::fixture(format, name))).await;
    let agent = Agent::builder(server.model(format).build().unwrap()).tools(registry_of([multiply_tool()]));
    let mut stream = agent.build().unwrap().run("Go.").stream().for_client();
    let mut gathered = std::collections::BTreeMap::<String, String>::new();
    while let Some(event) = stream.next().await {
        if let ClientEventKind::Arguments { id, fragment, .. } = event.kind {
            *gathered.entry(id.unwrap()).or_default() += &fragment;
        }
    }
    let run = stream.finish().await.unwrap();
    for step in &run.steps()[..2] {
        let streamed = step.reply().calls().iter().filter(|call| gathered.contains_key(call.id()));
        assert_ne!(streamed.count(), 0, "{format} {fixture}");
    }
    for (id, arguments) in gathered {
        let result = run.results().find(|result| result.call().id() == id).expect("a call has this id");
        assert_eq!(arguments, result.call().original_arguments(), "{format} {fixture}");
    }
}

#[tokio::test]
async fn argument_fragments_carry_the_id_of_their_call_in_every_format() {
    for format in FORMATS {
        assert_fragments_name_their_calls(format, "calls.sse").await;
    }
}

#[tokio::test]
async fn argument_fragments_carry_the_id_that_a_call_without_one_of_its_own_gets() {
    assert_fragments_name_their_calls("chat", "quirk-no-index-no-id.sse").await;
    assert_fragments_name_their_calls("chat", "quirk-no-index-same-id.sse").await;
}
