//! What each provider is sent of deferred tools, and how much that and scripts save.

use serde_json::{Value, json};
use toolwright::code::CodeMode;
use toolwright::model::{Compaction, Model, ModelError, Reply, Request, Settings, ToolChoice};
use toolwright::providers::{Adapter, Anthropic, Gemini, ModelFacts, OpenAi, OpenAiChat};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, AgentBuilder, Registry, Tool, ToolCall};

use crate::search::{described, public_tools};
use crate::server::{Response, Server};
use crate::shop::script_call;
use crate::support::*;

/// Each format, with a model that has deferred loading if any has.
const RECIPIENTS: [(&str, &str); 4] =
    [("anthropic", "claude-haiku-5-5"), ("responses", "gpt-5.6"), ("chat", "gpt-4.1"), ("gemini", "gemini-3-flash")];

/// Replies as its inner model does, and keeps the body that a provider would have been sent.
struct Writing<M> {
    model: M,
    format: &'static str,
    name: &'static str,
    bodies: Trace,
}

impl<M: Model> Model for Writing<M> {
    fn name(&self) -> &str {
        self.name
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let written = match self.format {
            "anthropic" => Anthropic::new().request(self.name, &request),
            "responses" => OpenAi::new().request(self.name, &request),
            "chat" => OpenAiChat::new().request(self.name, &request),
            _ => Gemini::new().request(self.name, &request),
        };
        self.bodies.push(written?.body);
        self.model.respond(request).await
    }
}

fn writing(model: impl Model, (format, name): (&'static str, &'static str)) -> (AgentBuilder, Trace) {
    let bodies = Trace::default();
    (Agent::builder(Writing { model, format, name, bodies: bodies.clone() }), bodies)
}

fn tools() -> Registry {
    let deferred = registry_of([multiply_tool(), described("brew", "Makes oolong.")]);
    Registry::builder().with(described("now", "Tells the time.")).with_deferred(deferred).build().unwrap()
}

fn search_and_call() -> ScriptedModel {
    ScriptedModel::new()
        .reply(reply_of([call("search_tools", "c1", r#"{"query":"multiply"}"#)]))
        .reply(reply_of([call("multiply", "c2", r#"{"a":2,"b":3}"#)]))
        .text("Six.")
}

/// The three bodies of a run that finds `multiply` and calls it.
async fn texts_of_run(recipient: (&'static str, &'static str)) -> Vec<String> {
    let (agent, bodies) = writing(search_and_call(), recipient);
    agent.tools(tools()).build().unwrap().run("Go.").await.unwrap();
    bodies.entries()
}

async fn bodies(format: &'static str, name: &'static str) -> Vec<Value> {
    texts_of_run((format, name)).await.iter().map(|text| json(text)).collect()
}

/// The opt-in SDK check reads this snapshot.
#[tokio::test]
async fn request_bodies_with_deferred_tools() {
    let mut lines = Vec::new();
    for recipient in RECIPIENTS {
        lines.extend(texts_of_run(recipient).await.iter().map(|body| format!("{} {body}", recipient.0)));
    }
    insta::assert_snapshot!("deferred", lines.join("\n"));
}

#[tokio::test]
async fn no_provider_is_sent_a_tool_that_was_never_found() {
    for recipient in RECIPIENTS {
        assert!(!texts_of_run(recipient).await.concat().contains("oolong"), "{recipient:?}");
    }
}

fn names_where(body: &Value, keep: impl Fn(&Value) -> bool) -> Vec<&str> {
    body["tools"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|tool| keep(tool))
        .map(|tool| tool["name"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn claude_gets_a_found_tool_by_reference_outside_the_cached_tools() {
    let bodies = bodies("anthropic", "claude-sonnet-4-5").await;
    for body in &bodies {
        assert_eq!(names_where(body, |tool| tool["defer_loading"] != true), ["now", "search_tools"]);
        assert!(!names_where(body, |tool| tool["defer_loading"] == true).is_empty());
    }
    let result = &bodies[2]["messages"][2]["content"][0]["content"];
    assert_eq!(*result, json!([{"type": "tool_reference", "tool_name": "multiply"}]));
}

#[tokio::test]
async fn finding_a_tool_neither_announces_it_nor_voids_claudes_reasoning() {
    let last = texts_of_run(("anthropic", "claude-opus-5-5")).await.remove(2);
    assert!(!last.contains("tool_addition") && !last.contains("block_binding"), "{last}");
}

#[tokio::test]
async fn gpt_gets_a_found_tool_in_the_history_and_its_list_stays_the_same() {
    let bodies = bodies("responses", "gpt-5.4").await;
    assert_eq!(bodies[2]["tools"], bodies[0]["tools"]);
    let input = &bodies[2]["input"];
    assert_eq!(input[3]["type"], "additional_tools");
    assert_eq!(input[3]["tools"][0]["name"], "multiply");
    assert_eq!(input[4]["namespace"], "multiply");
}

#[tokio::test]
async fn a_model_without_deferred_loading_gets_a_found_tool_appended() {
    for (format, name) in [("anthropic", "claude-opus-4-1"), ("responses", "gpt-5.4-nano"), ("responses", "llama")] {
        let last = bodies(format, name).await.remove(2);
        assert_eq!(names_where(&last, |_| true), ["now", "search_tools", "multiply"]);
        assert!(!last.to_string().contains("defer_loading") && !last.to_string().contains("namespace"), "{last}");
    }
}

#[tokio::test]
async fn a_user_can_say_whether_a_model_has_deferred_loading() {
    for (like, has_it) in [("claude-opus-4-1", true), ("claude-sonnet-4-5", false)] {
        let server = Server::scripted([Response::fixture("anthropic", "answer.json")]).await;
        let model = server.model("anthropic").facts(ModelFacts::of(like).with_deferred_loading(has_it));
        Agent::builder(model.build().unwrap()).tools(tools()).build().unwrap().run("Go.").await.unwrap();
        assert_eq!(server.received()[0].text.contains("defer_loading"), has_it, "{like}");
    }
}

/// The last body of a second turn with these settings, after one that found `multiply` and a save.
async fn body_of_next_turn(recipient: (&'static str, &'static str), settings: Settings) -> Value {
    let first = Agent::builder(search_and_call()).tools(tools()).build().unwrap().run("Go.").await.unwrap();
    let (agent, bodies) = writing(ScriptedModel::new().text("Done."), recipient);
    let mut conversation = agent.tools(tools()).build().unwrap().restore(reloaded(&first));
    conversation.prompt("Again.").refresh().settings(settings).await.unwrap();
    json(&bodies.entries().pop().unwrap())
}

#[tokio::test]
async fn saving_and_refreshing_leave_the_start_of_the_request_as_it_was() {
    for (recipient, key) in RECIPIENTS.into_iter().zip(["messages", "input"]) {
        let before = json(&texts_of_run(recipient).await[2]);
        let after = body_of_next_turn(recipient, Settings::new()).await;
        assert_eq!(after["tools"], before["tools"]);
        assert!(after[key].as_array().unwrap().starts_with(before[key].as_array().unwrap()), "{after}");
    }
}

#[tokio::test]
async fn a_tool_whose_search_is_compacted_away_is_declared_as_usual() {
    for recipient in &RECIPIENTS[..2] {
        let body = body_of_next_turn(*recipient, Settings::new().compaction(Compaction::drop_results_past(1))).await;
        assert_eq!(names_where(&body, |tool| tool["defer_loading"] != true), ["now", "search_tools", "multiply"]);
    }
}

#[tokio::test]
async fn a_found_tool_that_gpt_is_forced_to_call_is_declared_as_usual() {
    let body = body_of_next_turn(RECIPIENTS[1], Settings::new().tool_choice(ToolChoice::Tool("multiply".into()))).await;
    assert_eq!(names_where(&body, |_| true), ["now", "search_tools", "multiply"]);
}

#[tokio::test]
async fn a_tool_that_is_declared_already_stays_where_it_is_when_a_search_finds_it() {
    for (recipient, key) in RECIPIENTS.into_iter().zip(["messages", "input"]) {
        let model = ScriptedModel::new().call("multiply", TWO_AND_THREE).text("Six.");
        let (agent, bodies) = writing(model.call("search_tools", r#"{"query": "multiply"}"#).text("Done."), recipient);
        let mut conversation = agent.tools(tools()).build().unwrap().conversation();
        let forced = Settings::new().tool_choice(ToolChoice::Tool("multiply".into()));
        conversation.prompt("One.").settings(forced).await.unwrap();
        conversation.prompt("Two.").await.unwrap();
        let [.., before, after] = &bodies.entries().iter().map(|text| json(text)).collect::<Vec<_>>()[..] else {
            panic!()
        };
        assert_eq!(after["tools"], before["tools"]);
        assert!(after[key].as_array().unwrap().starts_with(before[key].as_array().unwrap()), "{after}");
    }
}

#[tokio::test]
async fn chat_is_sent_no_more_than_its_128_tools_and_keeps_those_found_last() {
    let tools = registry_of((0..140).map(|n| described(&format!("t{n}"), &format!("Of group{}.", n / 20)).deferred()));
    let search = |group| json!({"query": format!("group{group}"), "limit": 20}).to_string();
    let model = [0, 1, 2, 3, 4, 5, 0, 6]
        .into_iter()
        .fold(ScriptedModel::new(), |model, group| model.call("search_tools", search(group)));
    let (agent, bodies) = writing(model.text("Done."), RECIPIENTS[2]);
    agent.tools(tools).build().unwrap().run("Go.").await.unwrap();

    let mut body = json(&bodies.entries().pop().unwrap());
    let names: Vec<_> =
        body["tools"].as_array_mut().unwrap().iter_mut().map(|tool| tool["function"]["name"].take()).collect();
    assert_eq!(names.len(), 128);
    assert_eq!(["t0", "t20", "t139"].map(|name| names.contains(&json!(name))), [true, false, true]);
}

// The figures

/// The bytes of each request of a run in which the model makes these calls, a list a step.
async fn sizes(recipient: (&'static str, &'static str), tools: Registry, steps: &[Vec<ToolCall>]) -> Vec<usize> {
    let model = steps.iter().fold(ScriptedModel::new(), |model, calls| model.reply(reply_of(calls.clone())));
    let (agent, bodies) = writing(model.text("Done."), recipient);
    let run = agent.tools(tools).settings(Settings::new().max_steps(99)).build().unwrap().run("Go.").await.unwrap();
    assert!(!run.results().any(|result| result.is_error()), "{:?}", texts(run.results()));
    bodies.entries().iter().map(String::len).collect()
}

#[tokio::test]
#[ignore = "needs the public set of tools"]
async fn public_set_requests_are_a_fiftieth_with_deferring() {
    let all = registry_of(public_tools().into_iter().take(1_000));
    let deferred = Registry::builder().with_deferred(all.clone()).build().unwrap();
    let search = [vec![call("search_tools", "c1", r#"{"query": "weather"}"#)]];
    for recipient in RECIPIENTS {
        let whole = sizes(recipient, all.clone(), &[]).await[0];
        let searching = sizes(recipient, deferred.clone(), &search).await;
        println!("{}: {whole} bytes in full; deferred, before and after a search: {searching:?}", recipient.0);
        assert!(searching[1] * 50 < whole);
    }
}

#[tokio::test]
async fn a_task_of_fifty_calls_sends_far_less_as_a_script() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Id {
        id: u32,
    }
    let order = async |Id { id }, _| Ok(json!({"id": id, "cents": 60, "notes": "x".repeat(1_000)}));
    let tools = registry_of([Tool::from_fn("order", order).with_description("Show an order.").read_only()]);
    let steps: Vec<_> =
        (0..50).map(|id| vec![call("order", &format!("c{id}"), &json!({"id": id}).to_string())]).collect();
    let code = "let sum = 0; for (let id = 0; id < 50; id++) sum += (await tools.order({id})).cents; return sum;";

    let total = async |tools, steps: &[_]| sizes(RECIPIENTS[0], tools, steps).await.iter().sum::<usize>();
    let one_by_one = total(tools.clone(), &steps).await;
    let together = total(tools.clone(), &[steps.concat()]).await;
    let as_script = total(registry_of([CodeMode::new(tools)]), &[vec![script_call(code)]]).await;
    println!("bytes sent: {one_by_one} one by one, {together} in one reply, {as_script} as a script");
    assert!(as_script * 10 < together);
}
