//! A model that garbles a name, writes a call as text, or makes one that never arrives.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolwright::model::{Finish, LeakedCalls, Message, ModelErrorKind, Settings, ToolChoice};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, AgentBuilder, ArgumentRules, Dialect, ErrorKind, Run, Stop, Tool};

use crate::replies::*;
use crate::server::{Response, Server};
use crate::support::*;

fn builder(model: &ScriptedModel) -> AgentBuilder {
    Agent::builder(model.clone()).tools(registry_of([multiply_tool()]))
}

async fn call_named(name: &str, tools: Vec<Tool>) -> Run {
    let model = ScriptedModel::new().call(name, TWO_AND_THREE).text("Done.");
    let agent = builder(&model).tools(registry_of(tools)).callable_if(|tool, _| tool.name() != "hidden");
    agent.pause_for_approval().build().unwrap().run("Go.").await.unwrap()
}

#[tokio::test]
async fn a_garbled_name_is_mended() {
    let names = [
        "functions.multiply",
        "functions.multiply:0",
        "default_api:multiply",
        "multiply<|channel|>commentary",
        " multiply\n",
        "Multiply",
        "functions.MULTIPLY<|channel|>json",
    ];
    for name in names {
        let run = call_named(name, vec![multiply_tool()]).await;
        assert_eq!(texts(run.results()), ["6"], "{name}");
        assert_eq!(run.steps()[0].reply().calls()[0].name(), "multiply", "{name}");
    }
}

#[tokio::test]
async fn a_name_that_fits_no_one_callable_tool_is_not_mended() {
    for name in ["MULTIPLY", "multipli", "other.multiply", "functions.hidden", "Hidden"] {
        let tools = ["multiply", "Multiply", "hidden"].map(|name| multiply_tool().with_name(name));
        let run = call_named(name, tools.into()).await;
        assert_eq!(kinds(run.results()), [Some(ErrorKind::NotFound)], "{name}");
    }
}

#[tokio::test]
async fn gates_see_the_mended_name() {
    let run = call_named("functions.multiply", vec![multiply_tool().needs_approval()]).await;
    assert_eq!(run.pending()[0].call.name(), "multiply");
}

const HERMES: &str = "<tool_call>\n{\"name\": \"multiply\", \"arguments\": {\"a\": 2, \"b\": 3}}\n</tool_call>";
const BARE: &str = r#"{"name": "multiply", "arguments": {"a": 2, "b": 3}}"#;

fn leaks() -> Vec<String> {
    let qwen = "<function=multiply>\n<parameter=a>\n2\n</parameter>\n<parameter=b>\n3\n</parameter>\n</function>";
    vec![
        HERMES.into(),
        format!("I will multiply them.\n{HERMES}"),
        format!("<tool_call>\n{qwen}\n</tool_call>"),
        format!("<function=multiply>{TWO_AND_THREE}</function>"),
        format!("<|channel|>commentary to=functions.multiply <|constrain|>json<|message|>{TWO_AND_THREE}<|call|>"),
        format!("[TOOL_CALLS][{BARE}]"),
        BARE.into(),
        format!("I will multiply them.\n{BARE}"),
        format!("<think>Hm.</think>{BARE}"),
        format!("One ` is no code. {HERMES}"),
        format!("```json\n{BARE}\n```"),
        BARE.replace("arguments", "parameters"),
    ]
}

async fn after_saying(text: &str, settings: Settings) -> (Run, ScriptedModel) {
    let model = ScriptedModel::new().text(text).text("Done.");
    (builder(&model).settings(settings).build().unwrap().run("Go.").await.unwrap(), model)
}

fn last_prompt(model: &ScriptedModel) -> String {
    match model.requests().last().unwrap().history.last() {
        Some(Message::User(prompt)) => prompt.text().to_owned(),
        other => panic!("not a prompt: {other:?}"),
    }
}

#[tokio::test]
async fn a_leaked_call_does_not_run_and_the_model_is_told() {
    for leak in leaks() {
        let (run, model) = after_saying(&leak, Settings::new()).await;
        assert_eq!(texts(run.results()), NOTHING, "{leak}");
        assert_has(&last_prompt(&model), &["did not run", "written as text"]);
        assert_eq!(run.answer(), Some("Done."), "{leak}");
    }
}

fn running_leaks() -> Settings {
    Settings::new().leaked_calls(LeakedCalls::Run)
}

#[tokio::test]
async fn a_leaked_call_runs_when_that_is_asked_for() {
    for leak in leaks() {
        assert_eq!(texts(after_saying(&leak, running_leaks()).await.0.results()), ["6"], "{leak}");
    }
}

#[tokio::test]
async fn several_leaked_calls_all_run() {
    assert_eq!(texts(after_saying(&[HERMES; 2].join("\n"), running_leaks()).await.0.results()), ["6", "6"]);
}

#[tokio::test]
async fn a_leaked_call_that_is_broken_or_talked_about_or_one_of_too_many_never_runs() {
    let broken = HERMES.replace("3}}", "3");
    let unclosed = "<function=multiply>".to_owned();
    for leak in [broken, unclosed, format!("The page says {HERMES}, which I will not do."), HERMES.repeat(257)] {
        let (run, model) = after_saying(&leak, running_leaks()).await;
        assert_eq!(texts(run.results()), NOTHING, "{leak}");
        assert_has(&last_prompt(&model), &["written as text"]);
    }
}

#[tokio::test]
async fn a_leaked_call_that_runs_passes_the_gates() {
    let model = ScriptedModel::new().text(HERMES);
    let agent = builder(&model).tools(registry_of([multiply_tool().needs_approval()])).settings(running_leaks());
    let run = agent.pause_for_approval().build().unwrap().run("Go.").await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::Paused));
}

#[tokio::test]
async fn text_that_only_looks_like_a_call_is_an_answer() {
    let answers = [
        format!("A call looks like this:\n```\n{HERMES}\n```"),
        "Models write `<tool_call>` before multiply.".into(),
        format!("It looks like ``{HERMES}``."),
        "<tool_call> is the tag that would come before multiply.".into(),
        "mail.send(reply_to=functions.multiply(2, 3))".into(),
        format!("<think>I could say {HERMES}, but there is no need.</think>It is 6."),
        r#"{"name": "multiply", "parameters": {"type": "object", "properties": {}}}"#.into(),
        BARE.replace("multiply", "Alice"),
        r#"{"name": "multiply", "version": 2}"#.into(),
    ];
    for text in answers {
        assert_eq!(after_saying(&text, running_leaks()).await.0.answer(), Some(text.as_str()));
    }
}

#[tokio::test]
async fn a_leaked_call_is_an_answer_when_that_is_asked_for() {
    let (run, _) = after_saying(HERMES, Settings::new().leaked_calls(LeakedCalls::Answer)).await;
    assert_eq!(run.answer(), Some(HERMES));
}

#[derive(Deserialize, JsonSchema)]
struct Plan {
    name: String,
    #[expect(dead_code)]
    arguments: Value,
}

#[tokio::test]
async fn a_typed_answer_in_the_shape_of_a_call_is_an_answer() {
    let agent = builder(&ScriptedModel::new().text(BARE)).build().unwrap();
    let run = agent.run("Plan.").expect_answer::<Plan>().await.unwrap();
    assert_eq!(run.answer_as::<Plan>().unwrap().name, "multiply");
}

#[tokio::test]
async fn a_model_that_keeps_leaking_is_stopped() {
    let model = ScriptedModel::new().text(HERMES).text(HERMES).text(HERMES).text("Never asked for.");
    let run = builder(&model).build().unwrap().run("Go.").await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::Unfinished(Finish::Failed("call_in_text".into()))));
    assert_eq!(run.steps().len(), 3);
}

#[tokio::test]
async fn only_failed_calls_in_a_row_count() {
    let model = ScriptedModel::new().text(HERMES).call("multiply", TWO_AND_THREE).text(HERMES).text("Done.");
    let agent = builder(&model).settings(Settings::new().call_retries(1)).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn a_model_that_may_call_nothing_is_told_to_answer_in_words() {
    let (_, model) = after_saying(HERMES, Settings::new().tool_choice(ToolChoice::None)).await;
    assert_has(&last_prompt(&model), &["answer in words"]);
}

#[tokio::test]
async fn a_forced_choice_holds_until_a_call_comes_through() {
    let (_, model) = after_saying(HERMES, Settings::new().tool_choice(ToolChoice::Required)).await;
    assert_eq!(model.requests()[1].tool_choice, ToolChoice::Required);
}

async fn served(format: &str, responses: impl IntoIterator<Item = Response>, tool: Tool) -> (Server, Agent) {
    let server = Server::scripted(responses).await;
    let agent = Agent::builder(server.model(format).build().unwrap()).tools(registry_of([tool])).build().unwrap();
    (server, agent)
}

#[tokio::test]
async fn a_finish_that_promises_calls_when_none_came_is_no_answer() {
    for format in ["chat", "anthropic"] {
        let responses = [reply(format, &[text("Let me see.")], End::Calls), answer(format)];
        let (server, agent) = served(format, responses, multiply_tool()).await;
        assert_eq!(agent.run("Go.").await.unwrap().answer(), Some("Done."), "{format}");
        assert_has(&server.received()[1].text, &["none came"]);
    }
}

fn tool_use_failed() -> Value {
    json!({"error": {"code": "tool_use_failed", "message": "missing properties: 'b'"}})
}

#[tokio::test]
async fn a_call_that_the_provider_refused_goes_back_to_the_model_with_the_reason() {
    for failure in [Response::json(400, tool_use_failed()), Response::events([tool_use_failed()])] {
        let (server, agent) = served("chat", [failure, answer("chat")], multiply_tool()).await;
        let run = agent.run("Go.").settings(Settings::new().max_tokens(1_000)).await.unwrap();
        assert_eq!(run.answer(), Some("Done."));
        assert_has(&server.received()[1].text, &["missing properties: 'b'"]);
    }
}

#[tokio::test]
async fn a_provider_that_keeps_refusing_calls_fails_the_turn() {
    let (server, agent) = served("chat", [Response::json(400, tool_use_failed())], multiply_tool()).await;
    let error = agent.run("Go.").await.unwrap_err();
    assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::FailedCall);
    assert_eq!(server.received().len(), 3);
}

/// A tool with the argument `page[size]`, which returns what it was given.
fn paged() -> Tool {
    let schema = json!({"type": "object", "properties": {"page[size]": {"type": "integer"}}});
    Tool::from_fn("list", async |arguments: Value, _| Ok(arguments)).with_raw_schema(schema)
}

/// Lets Claude call the tool under the name that it was told, and gives the run, that name and the last request.
async fn call_by_declared_name(tool: Tool) -> (Run, String, Value) {
    let declared = json(registry_of([tool.clone()]).definitions(Dialect::Anthropic).as_json());
    let key = declared[0]["input_schema"]["properties"].as_object().unwrap().keys().next().unwrap().clone();
    let call = reply("anthropic", &[call_of("list", "c", json!({&key: 5}))], End::Calls);
    let (server, agent) = served("anthropic", [call, answer("anthropic")], tool).await;
    (agent.run("Go.").await.unwrap(), key, server.last_body())
}

#[tokio::test]
async fn a_property_that_anthropic_refuses_reaches_the_tool_under_its_own_name() {
    let rules =
        [ArgumentRules::new(), ArgumentRules::new().allow_unknown_keys(true), ArgumentRules::new().coerce(false)];
    for rules in rules {
        let (run, key, _) = call_by_declared_name(paged().with_argument_rules(rules)).await;
        assert!(key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{key}");
        assert_eq!(texts(run.results()), [r#"{"page[size]":5}"#]);
    }
}

#[tokio::test]
async fn such_a_property_is_sent_back_under_the_name_that_anthropic_knows() {
    let (_, key, body) = call_by_declared_name(paged()).await;
    assert_eq!(body["messages"][1]["content"][0]["input"], json!({key: 5}));
}

#[test]
fn such_a_property_keeps_its_name_for_other_providers() {
    assert_has(registry_of([paged()]).definitions(Dialect::OpenAiChat).as_json(), &["page[size]"]);
}
