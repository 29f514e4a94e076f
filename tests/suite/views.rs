//! What is sent is a view of what is stored: `before_step`, owned requests, and refreshing.

use std::sync::Arc;

use serde_json::json;
use toolwright::model::{
    Delta, Echo, Message, Model, ModelError, ModelErrorKind, OwnedRequest, Reply, Request, Settings,
};
use toolwright::providers::{Anthropic, HttpModel};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, AgentBuilder, Dialect, Run, RunEvent, Tool, Toolset};

use crate::server::{Response, Server};
use crate::support::*;

fn two_steps() -> ScriptedModel {
    ScriptedModel::new().call("multiply", TWO_AND_THREE).text("Six.")
}

fn builder(model: impl Model) -> AgentBuilder {
    Agent::builder(model).tools(registry_of([multiply_tool()]))
}

#[tokio::test]
async fn a_hook_changes_the_history_that_is_sent_and_not_the_one_that_is_kept() {
    let model = two_steps();
    let agent = builder(model.clone()).before_step(async |request, _| {
        let only_the_prompt = request.history()[..1].to_vec();
        request.with_history(only_the_prompt)
    });
    let run = agent.build().unwrap().run("Go.").await.unwrap();
    assert_eq!(model.requests()[1].history.len(), 1);
    assert_eq!(run.history().len(), 4);
}

#[tokio::test]
async fn a_hook_gives_one_request_instructions_from_the_scope() {
    let model = two_steps();
    let agent = builder(model.clone()).instructions("Be brief.").before_step(async |request, scope| {
        let is_first = request.history().len() == 1;
        Ok(if is_first { request.with_instructions(*scope.state::<&str>().unwrap()) } else { request })
    });
    agent.build().unwrap().run("Go.").state("Greet Ada.").await.unwrap();
    assert_eq!(model.requests()[0].instructions.as_deref(), Some("Greet Ada."));
    assert_eq!(model.requests()[1].instructions.as_deref(), Some("Be brief."));
}

#[tokio::test]
async fn a_hooks_settings_reach_the_provider_and_are_not_saved() {
    let server = Server::scripted([Response::fixture("chat", "answer.json")]).await;
    let agent = builder(server.model("chat").build().unwrap())
        .before_step(async |request, _| Ok(request.with_settings(Settings::new().temperature(0.25))));
    let run = agent.build().unwrap().run("Go.").await.unwrap();
    assert_eq!(server.received()[0].body()["temperature"], 0.25);
    assert_eq!(*run.settings(), Settings::new());
}

#[tokio::test]
async fn a_history_that_parts_a_call_from_its_result_is_never_sent() {
    let model = two_steps();
    let agent = builder(model.clone()).before_step(async |request, _| {
        let last = request.history().last().cloned();
        request.with_history(last.into_iter().collect())
    });
    let error = agent.build().unwrap().run("Go.").await.unwrap_err();
    assert_has(&error.to_string(), &["the history is not valid: message 0 answers no call"]);
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_hook_that_panics_fails_the_turn() {
    let agent = builder(Echo).before_step(async |_, _| panic!("broken")).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap_err().model_error().unwrap().kind(), ModelErrorKind::BadRequest);
}

/// Sends each request on as it is read back from JSON.
struct ThroughJson<M>(M);

impl<M: Model> Model for ThroughJson<M> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn capabilities(&self) -> toolwright::model::Capabilities {
        self.0.capabilities()
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let text = serde_json::to_string(&request.to_owned_request()).unwrap();
        let read: OwnedRequest = serde_json::from_str(&text).unwrap();
        self.0.respond(read.in_place_of(request)).await
    }
}

#[tokio::test]
async fn a_request_that_went_through_json_has_the_same_body_in_every_format() {
    for format in crate::server::FORMATS {
        let server = Server::scripted([0, 1].map(|_| Response::fixture(format, "answer.json"))).await;
        let model = Arc::new(server.model(format).build().unwrap());
        let tools = crate::gallery::GALLERY.clone();
        let settings = Settings::new().instructions("Be brief.").max_output_tokens(99).answer_retries(0);
        for agent in [Agent::builder(model.clone()), Agent::builder(ThroughJson(model))] {
            let agent = agent.tools(tools.clone()).settings(settings.clone()).build().unwrap();
            agent.run("Go.").expect_answer::<Vec<u8>>().await.unwrap();
        }
        assert_eq!(server.received()[1].text, server.received()[0].text, "{format}");
    }
}

#[tokio::test]
async fn a_model_that_rewrites_requests_still_streams() {
    let server = Server::scripted(["calls.sse", "answer.json"].map(|name| Response::fixture("chat", name))).await;
    let mut stream = builder(ThroughJson(server.model("chat").build().unwrap())).build().unwrap().run("Go.").stream();
    let mut fragments = 0;
    while let Some(event) = stream.next().await {
        fragments += usize::from(matches!(event, RunEvent::Delta(Delta::Arguments { .. })));
    }
    assert!(fragments > 0);
}

/// The fixture was written by version 1 of the format. It must open, whole, for good, so never write it again.
#[test]
fn a_request_saved_in_version_1_is_still_read_whole() {
    let saved = include_str!("fixtures/state/request-v1.json");
    let request: OwnedRequest = serde_json::from_str(saved).unwrap();
    assert_eq!(serde_json::to_value(&request).unwrap(), json(saved));
    assert!(matches!(request.history(), [Message::User(_), Message::Assistant(_), Message::Results(_), ..]));
}

#[test]
fn a_request_for_a_summary_saved_in_version_1_is_still_one() {
    let saved = include_str!("fixtures/state/request-v1-summary.json");
    let request: OwnedRequest = serde_json::from_str(saved).unwrap();
    assert_eq!(serde_json::to_value(&request).unwrap(), json(saved));
    assert!(request.as_request().is_summary());
}

#[test]
fn a_request_from_a_newer_version_is_refused() {
    let mut saved = json(include_str!("fixtures/state/request-v1.json"));
    saved["version"] = json!(2);
    let error = serde_json::from_str::<OwnedRequest>(&saved.to_string()).unwrap_err();
    assert_has(&error.to_string(), &["has version 2"]);
}

// Refreshing

fn lookup(key: &str) -> Tool {
    Tool::declared("lookup", json!({"properties": {key: {"type": "string"}}}))
}

/// A conversation with Claude, begun with `old_key`, `multiply` and old instructions.
async fn begun() -> Run {
    let agent =
        deployed(&answering().await, "old_key", "Old rules.").tools(registry_of([lookup("old_key"), multiply_tool()]));
    reloaded(&agent.build().unwrap().run("Hello.").await.unwrap())
}

async fn answering() -> Server {
    Server::scripted([0, 1].map(|_| Response::fixture("anthropic", "answer.json"))).await
}

fn deployed(server: &Server, key: &str, instructions: &str) -> AgentBuilder {
    let model = HttpModel::builder(Anthropic::new(), "claude-sonnet-5-5").base_url(&server.url).api_key("");
    Agent::builder(model.build().unwrap()).tools(registry_of([lookup(key)])).instructions(instructions)
}

#[tokio::test]
async fn a_restored_conversation_keeps_its_declarations_and_instructions() {
    let server = answering().await;
    deployed(&server, "new_key", "New rules.").build().unwrap().restore(begun().await).prompt("Hi.").await.unwrap();
    assert_has(&server.received()[0].text, &["old_key", "Old rules.", "multiply"]);
}

#[tokio::test]
async fn refreshing_gives_a_conversation_todays_declarations_and_instructions_from_then_on() {
    let server = answering().await;
    let agent = deployed(&server, "new_key", "New rules.").build().unwrap();
    let refreshed = agent.restore(begun().await).prompt("Hi.").refresh().await.unwrap();
    agent.restore(reloaded(&refreshed)).prompt("Again.").await.unwrap();
    for request in server.received() {
        assert_eq!(request.body()["system"], "New rules.");
        assert_eq!(request.body()["tools"], json(agent.executor().definitions(Dialect::Anthropic).as_json()));
    }
}

#[tokio::test]
async fn after_a_refresh_claude_is_told_to_drop_the_reasoning_that_it_signed() {
    let server = answering().await;
    let agent = deployed(&server, "new_key", "Old rules.").build().unwrap();
    agent.restore(begun().await).prompt("Hi.").refresh().await.unwrap();
    assert_has(&server.received()[0].text, &["drop_block"]);
}

#[tokio::test]
async fn a_refresh_that_changes_nothing_leaves_the_request_as_it_was() {
    let server = answering().await;
    let tools = registry_of([lookup("old_key"), multiply_tool()]);
    let agent = deployed(&server, "old_key", "Old rules.").tools(tools).build().unwrap();
    let earlier = begun().await;
    agent.restore(earlier.clone()).prompt("Hi.").await.unwrap();
    agent.restore(earlier).prompt("Hi.").refresh().await.unwrap();
    assert_eq!(server.received()[1].text, server.received()[0].text);
}

#[tokio::test]
async fn a_paused_run_can_be_refreshed_as_it_resumes() {
    let model = two_steps();
    let agent = |other: Toolset| {
        let tools = toolwright::Registry::builder().with(multiply_tool().needs_approval()).with(other).build().unwrap();
        Agent::builder(model.clone()).tools(tools).pause_for_approval().build().unwrap()
    };
    let mut run = agent(Toolset::builder("old").with(lookup("key")).build()).run("Go.").await.unwrap();
    let id = run.pending()[0].call.id().to_owned();
    run.approve(&id).unwrap();
    let run = agent(Toolset::builder("empty").build()).resume(reloaded(&run)).refresh().await.unwrap();
    assert_eq!(texts(run.results()), ["6"]);
    assert_eq!(model.requests()[1].tools, ["multiply"]);
}
