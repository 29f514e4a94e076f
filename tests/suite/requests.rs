//! What a request says, where that depends on the model or on the conversation so far.

use serde_json::{Value, json};
use toolwright::model::{Capabilities, Effort, ModelErrorKind, Settings};
use toolwright::providers::{Anthropic, HttpModel, HttpModelBuilder, OpenAiChat};
use toolwright::{Agent, AgentBuilder, Attachment, Dialect, Tool, ToolOutput, Toolset};

use crate::server::{FORMATS, Response, Server};
use crate::support::*;

async fn answering(format: &str) -> Server {
    Server::scripted([Response::fixture(format, "answer.json")]).await
}

fn agent(server: &Server, model: HttpModelBuilder) -> AgentBuilder {
    Agent::builder(model.base_url(&server.url).api_key("").build().unwrap()).tools(registry_of([multiply_tool()]))
}

fn last(server: &Server) -> Value {
    server.received().last().unwrap().body()
}

#[tokio::test]
async fn a_date_in_a_models_name_is_not_its_version() {
    let server = answering("chat").await;
    let old =
        ["gpt-4o-2024-08-06", "gpt-4o-mini-2024-07-18", "gpt-35-turbo", "gpt-5-2025-08-07", "gpt-audio-2025-08-28"];
    let new = ["gpt-5.4-2026-03-05", "gpt-5.6-mini", "gpt-6"];
    for name in old.into_iter().chain(new) {
        agent(&server, HttpModel::builder(OpenAiChat::new(), name)).build().unwrap().run("Go.").await.unwrap();
        assert_eq!(last(&server)["reasoning_effort"] == "none", new.contains(&name), "{name}");
    }
}

#[tokio::test]
async fn thinking_is_turned_off_only_where_it_can_be() {
    let server = answering("anthropic").await;
    for (name, expected) in [("claude-opus-5-5", json!([null, "low"])), ("claude-haiku-5-5", json!(["disabled", null]))]
    {
        let agent = agent(&server, HttpModel::builder(Anthropic::new(), name)).build().unwrap();
        agent.run("Go.").settings(Settings::new().effort(Effort::None)).await.unwrap();
        assert_eq!(json!([last(&server)["thinking"]["type"], last(&server)["output_config"]["effort"]]), expected);
    }
}

#[tokio::test]
async fn a_withheld_hosted_tool_is_not_offered() {
    let hosted =
        [(Dialect::OpenAiResponses, "responses"), (Dialect::Anthropic, "anthropic"), (Dialect::Gemini, "gemini")];
    for (dialect, format) in hosted {
        let server = answering(format).await;
        let tools = registry_of([multiply_tool(), Tool::hosted("web", dialect, json!({"type": "browse"}))]);
        let agent = agent(&server, server.model(format)).tools(tools).callable_if(|tool, _| tool.name() != "web");
        let outcome = agent.build().unwrap().run("Go.").await;
        if format == "anthropic" {
            assert_eq!(outcome.unwrap_err().model_error().unwrap().kind(), ModelErrorKind::Unsupported);
        } else {
            let tools = last(&server)["tools"].to_string();
            assert!(tools.contains("multiply") && !tools.contains("browse"), "{tools}");
        }
    }
}

#[tokio::test]
async fn a_results_attachment_that_the_model_cannot_take_is_put_in_words() {
    let files = [("image/png", "png"), ("image/svg+xml", "<svg/>"), ("application/zip", "zip")];
    let output = files.into_iter().fold(ToolOutput::new("See."), |output, (kind, content)| {
        output.with_attachment(Attachment::from_bytes(kind, content.as_bytes()).with_name("a"))
    });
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

#[tokio::test]
async fn deepseek_gets_its_reasoning_field_on_every_reply() {
    let server = answering("chat").await;
    for (name, expected) in [("deepseek-v4", json!("")), ("gpt-4.1", Value::Null)] {
        let mut conversation =
            agent(&server, HttpModel::builder(OpenAiChat::new(), name)).build().unwrap().conversation();
        conversation.prompt("One.").await.unwrap();
        conversation.prompt("Two.").await.unwrap();
        assert_eq!(last(&server)["messages"][1]["reasoning_content"], expected);
    }
}

#[tokio::test]
async fn a_late_tool_that_claude_cannot_defer_gives_up_the_signed_reasoning() {
    let hosted = Tool::hosted("web", Dialect::Anthropic, json!({"name": "web"}));
    for (first, late) in [(None, multiply_tool()), (Some(multiply_tool()), hosted)] {
        let (server, set) = (answering("anthropic").await, Toolset::builder("set").build());
        first.into_iter().for_each(|tool| set.add(tool).unwrap());
        let agent = agent(&server, server.model("anthropic")).tools(registry_of([set.clone()]));
        let mut conversation = agent.build().unwrap().conversation();
        conversation.prompt("One.").await.unwrap();
        set.add(late).unwrap();
        conversation.prompt("Two.").await.unwrap();
        assert_eq!(last(&server)["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");
        let sent = server.received().remove(1);
        assert!(sent.head.contains("thinking-binding-controls") && !sent.text.contains("defer_loading"));
    }
}

#[tokio::test]
async fn an_answer_past_anthropics_strict_budget_is_asked_for_in_words() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Three<T> {
        _a: Option<T>,
        _b: Option<T>,
        _c: Option<T>,
    }
    let server = answering("anthropic").await;
    let agent = agent(&server, server.model("anthropic")).settings(Settings::new().answer_retries(0)).build().unwrap();
    let ways =
        || (last(&server)["output_config"]["format"].is_object(), last(&server).to_string().contains("final answer"));
    agent.run("Go.").expect_answer::<Three<Three<bool>>>().await.unwrap();
    assert_eq!(ways(), (true, false));
    agent.run("Go.").expect_answer::<Three<Three<Three<bool>>>>().await.unwrap();
    assert_eq!(ways(), (false, true));
}

#[tokio::test]
async fn sampling_options_reach_each_format() {
    for format in FORMATS {
        let server = answering(format).await;
        let older = HttpModel::builder(Anthropic::new().version("2023-06-01"), "claude-haiku-5-5");
        let agent = agent(&server, if format == "anthropic" { older } else { server.model(format) }).build().unwrap();
        agent.run("Go.").settings(Settings::new().temperature(0.5).top_p(0.25)).await.unwrap();
        let top_p = if format == "gemini" { r#""topP":0.25"# } else { r#""top_p":0.25"# };
        assert_has(&server.received()[0].text, &[r#""temperature":0.5"#, top_p]);
    }
}
