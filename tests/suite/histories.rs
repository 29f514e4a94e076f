//! Whatever has gone wrong in a conversation, its next request is one that the provider accepts.

use std::sync::Mutex;

use serde_json::{Value, json};
use toolwright::model::{Compaction, Fallback, Message, ModelErrorKind, Reply, Settings};
use toolwright::providers::{HttpModel, Models};
use toolwright::{Agent, Run, Toolset};

use crate::history_rules::{check, signature};
use crate::replies::*;
use crate::server::{FORMATS, Response, Server, model};
use crate::support::*;

fn random_piece(random: &mut fastrand::Rng, body: &Value) -> Vec<Piece> {
    let id = format!("id{}", random.u32(..));
    let arguments = json!({"a": 2, "b": 3});
    vec![match random.u8(..10) {
        0 => text(""),
        1 => text("\n"),
        2 => text("Some words."),
        3 => text(r#"<tool_call>{"name": "multiply", "arguments": {}}</tool_call>"#),
        4 | 5 => Piece::Thinking(signature(body, usize::MAX)),
        6 => call_of("multiply", &id, arguments),
        7 => call_of("no such tool", "0", arguments),
        8 => Piece::HostedCall(id),
        _ => return vec![Piece::HostedCall(id.clone()), Piece::HostedResult(id)],
    }]
}

fn random_response(format: &str, random: &mut fastrand::Rng, body: &Value) -> Response {
    let end = match random.u8(..12) {
        0 | 1 => return Response::new(503, ""),
        2 => return overflow(format),
        3 => End::Cut,
        4 => End::Refused,
        5 | 6 => End::Paused,
        7 | 8 => End::Calls,
        _ => End::Done,
    };
    let pieces: Vec<_> = (0..random.u8(..4)).flat_map(|_| random_piece(random, body)).collect();
    reply(format, &pieces, end)
}

/// A model that replies at random, and notes each request that breaks a rule.
async fn unruly_model(format: &'static str, seed: u64, faults: Trace) -> HttpModel {
    let random = Mutex::new(fastrand::Rng::with_seed(seed));
    let url = Server::answering(move |request| {
        let body = request.body();
        if let Err(rule) = check(format, &body) {
            faults.push(format!("{format}, seed {seed}: {rule}: {}", request.text));
        }
        random_response(format, &mut random.lock().unwrap(), &body)
    });
    model(format, &url.await).max_retries(0).build().unwrap()
}

/// Takes turns that may fail, with tools that come late, and with saving and loading between them.
async fn converse_at_random(model: Fallback, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let late = Toolset::builder("late").build();
    late.add(multiply_tool()).unwrap();
    let mut settings = Settings::new().max_steps(4);
    if seed.is_multiple_of(3) {
        let views = [Compaction::drop_results_past(300), Compaction::summarize_past(300)];
        settings = settings.compaction(random.choice(views).unwrap());
    }
    let agent = Agent::builder(model).tools(registry_of([late.clone()])).settings(settings).build().unwrap();
    let mut conversation = agent.conversation();
    for turn in 0..8 {
        match random.u8(..4) {
            0 => late.add(multiply_tool().with_name(format!("late_{turn}"))).unwrap(),
            1 => conversation = agent.restore(reloaded(conversation.run())),
            _ => {}
        }
        _ = match random.u8(..5) {
            0 => conversation.resume().await,
            1 => conversation.prompt("").await,
            _ => conversation.prompt("Go on.").await,
        };
        assert_valid(conversation.history());
    }
}

#[tokio::test]
async fn every_request_is_valid_after_random_failures() {
    let faults = Trace::default();
    for format in FORMATS {
        for seed in 0..60 {
            converse_at_random(Fallback::new(unruly_model(format, seed, faults.clone()).await), seed).await;
        }
    }
    assert_eq!(faults.entries().first(), None);
}

#[tokio::test]
async fn every_request_is_valid_when_two_providers_take_turns_at_random() {
    let faults = Trace::default();
    for (first, second) in [("anthropic", "gemini"), ("gemini", "anthropic"), ("responses", "chat"), ("gemini", "chat")]
    {
        for seed in 0..30 {
            let first = unruly_model(first, seed, faults.clone()).await;
            let second = unruly_model(second, seed + 100, faults.clone()).await;
            let kinds = [ModelErrorKind::Unavailable, ModelErrorKind::ContextOverflow];
            converse_at_random(Fallback::new(first).or_on(kinds, second), seed).await;
        }
    }
    assert_eq!(faults.entries().first(), None);
}

/// The body of the last request of two turns, in which the server gives these responses and then answers.
async fn last_request(format: &str, mut responses: Vec<Response>) -> Value {
    responses.push(answer(format));
    let server = Server::scripted(responses).await;
    let agent = Agent::builder(server.model(format).build().unwrap()).tools(registry_of([multiply_tool()]));
    let mut conversation = agent.build().unwrap().conversation();
    conversation.prompt("One.").await.unwrap();
    conversation.prompt("Two.").await.unwrap();
    server.last_body()
}

#[tokio::test]
async fn reasoning_that_nothing_follows_is_not_sent_back() {
    for format in FORMATS {
        let lone = reply(format, &[Piece::Thinking("SIGNED".into()), text("")], End::Done);
        let sent = last_request(format, vec![lone]).await.to_string();
        assert!(!sent.contains("SIGNED"), "{format}: {sent}");
    }
}

#[tokio::test]
async fn a_hosted_call_that_is_answered_after_a_pause_is_kept() {
    let paused = reply("anthropic", &[Piece::HostedCall("s1".into())], End::Paused);
    let answered = reply("anthropic", &[Piece::HostedResult("s1".into()), text("Found.")], End::Done);
    let body = last_request("anthropic", vec![paused, answered]).await;
    assert_eq!(body["messages"][1]["content"][0]["id"], "s1");
    assert_eq!(body["messages"][2]["content"][0]["tool_use_id"], "s1");
}

#[tokio::test]
async fn each_request_begins_as_the_one_before_it_did() {
    for (format, key) in FORMATS.into_iter().zip(["messages", "input", "messages", "contents"]) {
        let server = Server::scripted([Response::fixture(format, "calls.json"), answer(format)]).await;
        let agent = Agent::builder(server.model(format).build().unwrap()).tools(registry_of([multiply_tool()]));
        let agent = agent.instructions("Be brief.").build().unwrap();
        let run = agent.run("One.").await.unwrap();
        agent.restore(reloaded(&run)).prompt("Two.").await.unwrap();

        let bodies: Vec<_> = server.received().iter().map(|request| request.body()).collect();
        for pair in bodies.windows(2) {
            assert!(pair[1][key].as_array().unwrap().starts_with(pair[0][key].as_array().unwrap()), "{format}");
            assert_eq!(pair[1]["tools"], pair[0]["tools"], "{format}");
        }
    }
}

#[tokio::test]
async fn a_step_that_was_sent_before_is_sent_with_the_results_that_a_hook_gives_it_now() {
    let server = Server::scripted([Response::fixture("chat", "calls.json"), answer("chat")]).await;
    let agent = Agent::builder(server.model("chat").build().unwrap()).tools(registry_of([multiply_tool()]));
    let agent = agent.before_step(async |request, _| {
        let mut history = request.history().to_vec();
        if let [_, _, Message::Results(results), _, _] = &mut history[..] {
            *results = results.iter().map(|result| result.clone().with_outcome(Ok("hidden".into()))).collect();
        }
        request.with_history(history)
    });
    let mut conversation = agent.build().unwrap().conversation();
    conversation.prompt("One.").await.unwrap();
    conversation.prompt("Two.").await.unwrap();
    assert_eq!(server.last_body()["messages"][2]["content"], "hidden");
}

#[tokio::test]
async fn a_history_that_the_model_began_is_valid_for_gemini() {
    let server = Server::scripted([answer("gemini")]).await;
    let run = Run::from_history([Message::Assistant(Reply::new("Welcome."))]).unwrap();
    Agent::builder(server.model("gemini").build().unwrap()).build().unwrap().restore(run).prompt("Hi.").await.unwrap();
    assert_eq!(check("gemini", &server.last_body()), Ok(()));
}

#[tokio::test]
async fn two_replies_in_a_row_are_one_turn_for_gemini() {
    let server = Server::scripted([answer("gemini")]).await;
    let said = |text| Message::Assistant(Reply::new(text));
    let run = Run::from_history([Message::User("Hi.".into()), said("One."), said("Two.")]).unwrap();
    Agent::builder(server.model("gemini").build().unwrap()).build().unwrap().restore(run).prompt("So?").await.unwrap();
    assert_eq!(server.last_body()["contents"][1]["parts"], json!([{"text": "One."}, {"text": "Two."}]));
}

/// Runs a call with reasoning on the first model, and gives the request with which the second goes on.
async fn moved(from: &str, to: &str) -> Value {
    let server = Server::scripted([Response::fixture("chat", "calls.json"), answer("chat")]).await;
    let agent = |name: &str| {
        let model = Models::new().builder(name).unwrap().base_url(&server.url).api_key("").build().unwrap();
        Agent::builder(model).tools(registry_of([multiply_tool()]))
    };
    let one_step = agent(from).settings(Settings::new().max_steps(1)).build().unwrap();
    let run = one_step.run("One.").await.unwrap();
    agent(to).build().unwrap().restore(reloaded(&run)).prompt("Two.").await.unwrap();
    server.last_body()
}

#[tokio::test]
async fn reasoning_goes_back_only_to_the_model_that_wrote_it() {
    let from = "deepseek:deepseek-v4";
    assert_eq!(moved(from, from).await["messages"][1]["reasoning_content"], "OPAQUE");
    for to in ["mistral:deepseek-v4", "xai:grok-4.7", "deepseek:deepseek-chat"] {
        let sent = moved(from, to).await.to_string();
        assert!(!sent.contains("OPAQUE"), "{to}: {sent}");
    }
}

#[tokio::test]
async fn mistral_gets_ids_of_nine_characters() {
    let messages = moved("xai:grok-4.7", "mistral:mistral-large").await["messages"].take();
    let id = messages[1]["tool_calls"][0]["id"].as_str().unwrap();
    assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
    assert_eq!(messages[2]["tool_call_id"], id);
}

#[tokio::test]
async fn mistral_gets_no_prompt_straight_after_a_result() {
    let body = moved("xai:grok-4.7", "mistral:mistral-large").await;
    let roles: Vec<_> = body["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "tool", "assistant", "user"]);
}
