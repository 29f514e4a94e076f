//! What a request says, where that depends on the model or on the conversation so far.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolwright::model::{Capabilities, Effort, ModelErrorKind, Settings};
use toolwright::providers::{Anthropic, HttpModel, HttpModelBuilder, OpenAiChat};
use toolwright::{Agent, AgentBuilder, AgentError, Attachment, Dialect, Run, Tool, ToolOutput, Toolset};

use crate::server::{FORMATS, Received, Response, Server};
use crate::support::*;

async fn answering(format: &str) -> Server {
    Server::scripted([Response::fixture(format, "answer.json")]).await
}

fn agent(server: &Server, model: HttpModelBuilder) -> AgentBuilder {
    Agent::builder(model.base_url(&server.url).api_key("").build().unwrap()).tools(registry_of([multiply_tool()]))
}

/// The body of a run of this model over Chat Completions.
async fn chat_body(name: &str) -> Value {
    let server = answering("chat").await;
    let agent = agent(&server, HttpModel::builder(OpenAiChat::new(), name)).build().unwrap();
    agent.run("Go.").await.unwrap();
    server.last_body()
}

#[tokio::test]
async fn a_date_in_a_models_name_is_not_its_version() {
    let old =
        ["gpt-4o-2024-08-06", "gpt-4o-mini-2024-07-18", "gpt-35-turbo", "gpt-5-2025-08-07", "gpt-audio-2025-08-28"];
    for name in old {
        assert_ne!(chat_body(name).await["reasoning_effort"], "none", "{name}");
    }
}

#[tokio::test]
async fn a_new_gpt_is_known_by_its_version_and_asked_for_no_effort() {
    for name in ["gpt-5.4-2026-03-05", "gpt-5.6-mini", "gpt-6"] {
        assert_eq!(chat_body(name).await["reasoning_effort"], "none", "{name}");
    }
}

/// The body of a run that asks this Claude for no effort.
async fn body_without_effort(name: &str) -> Value {
    let server = answering("anthropic").await;
    let agent = agent(&server, HttpModel::builder(Anthropic::new(), name)).build().unwrap();
    agent.run("Go.").settings(Settings::new().effort(Effort::None)).await.unwrap();
    server.last_body()
}

#[tokio::test]
async fn no_effort_turns_thinking_off_where_it_can_be() {
    let body = body_without_effort("claude-haiku-5-5").await;
    assert_eq!(body["thinking"]["type"], "disabled");
    assert_eq!(body["output_config"]["effort"], Value::Null);
}

#[tokio::test]
async fn no_effort_is_low_effort_where_thinking_cannot_be_turned_off() {
    let body = body_without_effort("claude-opus-5-5").await;
    assert_eq!(body["thinking"]["type"], Value::Null);
    assert_eq!(body["output_config"]["effort"], "low");
}

/// Runs an agent that has `multiply` and a hosted tool of the type `browse`, and may not call the hosted one.
async fn run_withholding_hosted(server: &Server, format: &str, dialect: Dialect) -> Result<Run, AgentError> {
    let tools = registry_of([multiply_tool(), Tool::hosted("web", dialect, json!({"type": "browse"}))]);
    let agent = agent(server, server.model(format)).tools(tools).callable_if(|tool, _| tool.name() != "web");
    agent.build().unwrap().run("Go.").await
}

#[tokio::test]
async fn a_withheld_hosted_tool_is_not_offered() {
    for (format, dialect) in [("responses", Dialect::OpenAiResponses), ("gemini", Dialect::Gemini)] {
        let server = answering(format).await;
        run_withholding_hosted(&server, format, dialect).await.unwrap();
        let tools = server.last_body()["tools"].to_string();
        assert!(tools.contains("multiply"), "{format}: {tools}");
        assert!(!tools.contains("browse"), "{format}: {tools}");
    }
}

#[tokio::test]
async fn anthropic_cannot_withhold_a_hosted_tool() {
    let server = answering("anthropic").await;
    let error = run_withholding_hosted(&server, "anthropic", Dialect::Anthropic).await.unwrap_err();
    assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::Unsupported);
}

#[tokio::test]
async fn a_results_attachment_that_the_model_cannot_take_is_put_in_words() {
    let output = ToolOutput::new("See.")
        .with_attachment(Attachment::from_bytes("image/png", *b"png").with_name("a"))
        .with_attachment(Attachment::from_bytes("image/svg+xml", *b"<svg/>").with_name("a"))
        .with_attachment(Attachment::from_bytes("application/zip", *b"zip").with_name("a"));
    let tools = registry_of([Tool::from_fn("multiply", move |_: Value, _| std::future::ready(Ok(output.clone())))]);
    let mut blind = Capabilities::default();
    blind.images = false;
    for format in FORMATS {
        let server = Server::scripted(["calls.json", "answer.json"].map(|name| Response::fixture(format, name))).await;
        let agent = agent(&server, server.model(format).capabilities(blind)).tools(tools.clone());
        agent.build().unwrap().run("Go.").await.unwrap();
        assert_has(&server.received()[1].text, &["image/png, which this", "<svg/>", "application/zip, which this"]);
    }
}

/// A reply without reasoning, as it is sent back to this model over Chat Completions.
async fn replayed_reply(name: &str) -> Value {
    let server = answering("chat").await;
    let mut conversation = agent(&server, HttpModel::builder(OpenAiChat::new(), name)).build().unwrap().conversation();
    conversation.prompt("One.").await.unwrap();
    conversation.prompt("Two.").await.unwrap();
    server.last_body()["messages"][1].take()
}

#[tokio::test]
async fn only_deepseek_gets_its_reasoning_field_on_every_reply() {
    assert_eq!(replayed_reply("deepseek-v4").await["reasoning_content"], "");
    assert_eq!(replayed_reply("gpt-4.1").await["reasoning_content"], Value::Null);
}

/// Prompts Claude with this toolset, adds `late` to it, and gives the request for a second prompt.
async fn request_after_adding(set: Toolset, late: Tool) -> Received {
    let server = answering("anthropic").await;
    let agent = agent(&server, server.model("anthropic")).tools(registry_of([set.clone()]));
    let mut conversation = agent.build().unwrap().conversation();
    conversation.prompt("One.").await.unwrap();
    set.add(late).unwrap();
    conversation.prompt("Two.").await.unwrap();
    server.received().remove(1)
}

#[track_caller]
fn assert_gives_up_signed_reasoning(request: &Received) {
    assert_eq!(request.body()["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");
    assert_has(&request.head, &["thinking-binding-controls"]);
    assert!(!request.text.contains("defer_loading"), "{}", request.text);
}

#[tokio::test]
async fn a_first_tool_that_comes_late_gives_up_claudes_signed_reasoning() {
    let empty = Toolset::builder("set").build();
    assert_gives_up_signed_reasoning(&request_after_adding(empty, multiply_tool()).await);
}

#[tokio::test]
async fn a_hosted_tool_that_comes_late_gives_up_claudes_signed_reasoning() {
    let set = Toolset::builder("set").build();
    set.add(multiply_tool()).unwrap();
    let hosted = Tool::hosted("web", Dialect::Anthropic, json!({"name": "web"}));
    assert_gives_up_signed_reasoning(&request_after_adding(set, hosted).await);
}

/// Each level of nesting triples the number of optional fields.
#[derive(Deserialize, JsonSchema)]
struct Three<T> {
    _a: Option<T>,
    _b: Option<T>,
    _c: Option<T>,
}

/// The body of a run that asks Claude for an answer of this type.
async fn body_expecting<T: DeserializeOwned + JsonSchema + Send + 'static>() -> Value {
    let server = answering("anthropic").await;
    let agent = agent(&server, server.model("anthropic")).settings(Settings::new().answer_retries(0)).build().unwrap();
    agent.run("Go.").expect_answer::<T>().await.unwrap();
    server.last_body()
}

#[tokio::test]
async fn an_answer_within_anthropics_strict_budget_is_asked_for_by_schema() {
    let body = body_expecting::<Three<Three<bool>>>().await;
    assert!(body["output_config"]["format"].is_object(), "{body}");
    assert!(!body.to_string().contains("final answer"), "{body}");
}

#[tokio::test]
async fn an_answer_past_anthropics_strict_budget_is_asked_for_in_words() {
    let body = body_expecting::<Three<Three<Three<bool>>>>().await;
    assert!(!body["output_config"]["format"].is_object(), "{body}");
    assert_has(&body.to_string(), &["final answer"]);
}

#[tokio::test]
async fn sampling_options_reach_each_format() {
    for format in FORMATS {
        let server = answering(format).await;
        let model = match format {
            "anthropic" => HttpModel::builder(Anthropic::new().version("2023-06-01"), "claude-haiku-5-5"),
            _ => server.model(format),
        };
        let agent = agent(&server, model).build().unwrap();
        agent.run("Go.").settings(Settings::new().temperature(0.5).top_p(0.25)).await.unwrap();
        let top_p = if format == "gemini" { r#""topP":0.25"# } else { r#""top_p":0.25"# };
        assert_has(&server.received()[0].text, &[r#""temperature":0.5"#, top_p]);
    }
}
