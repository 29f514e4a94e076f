//! The four wire formats, over loopback.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolwright::model::{Delta, Effort, Finish, Model, ModelErrorKind, Prompt, Settings, ToolChoice, Usage};
use toolwright::providers::{Anthropic, HttpModel, HttpModelBuilder, Models, OpenAiChat};
use toolwright::{
    Agent, AgentBuilder, Attachment, Dialect, Registry, Run, RunEvent, Stop, Tool, ToolOutput, Toolset, tool,
};

use crate::server::{Ending, FORMATS, Received, Response, Server, closed_url};
use crate::support::*;

/// A server that gives these fixtures in turn, a byte at a time, and an agent with `multiply` that talks to it.
async fn serving(format: &str, names: &[&str]) -> (Server, AgentBuilder) {
    let responses = names.iter().map(|name| Response::fixture(format, name).ending(Ending::Bytewise));
    let server = Server::scripted(responses).await;
    let agent = Agent::builder(server.model(format).build().unwrap()).tools(registry_of([multiply_tool()]));
    (server, agent)
}

/// The same reply, whole and as events: some text, opaque state, and calls for 2 × 3 and 4 × 5.
const CALLS: [&str; 2] = ["calls.json", "calls.sse"];

/// What came of a streamed run.
struct Streamed {
    run: Run,
    /// The deltas of text, joined.
    text: String,
    /// The deltas of the first call's arguments, joined.
    arguments: String,
    second_request: Received,
}

/// Streams a run in which the model gives this fixture and then answers.
async fn stream_run(format: &str, name: &str) -> Streamed {
    let (server, agent) = serving(format, &[name, "answer.json"]).await;
    let mut stream = agent.build().unwrap().run("Go.").stream();
    let mut text = String::new();
    let mut arguments = String::new();
    while let Some(event) = stream.next().await {
        match event {
            RunEvent::Delta(Delta::Text(more)) => text += &more,
            RunEvent::Delta(Delta::Arguments { index: 0, name, fragment }) if name == "multiply" => {
                arguments += &fragment
            }
            _ => {}
        }
    }
    let run = stream.finish().await.unwrap();
    Streamed { run, text, arguments, second_request: server.received().remove(1) }
}

#[tokio::test]
async fn each_format_runs_the_loop_streamed_and_not() {
    for format in FORMATS {
        for name in CALLS {
            let run = stream_run(format, name).await.run;
            assert_eq!(texts(run.results()), ["6", "20"], "{format} {name}");
            assert_eq!(run.answer(), Some("Done."), "{format} {name}");
        }
    }
}

#[tokio::test]
async fn the_text_of_every_reply_arrives_as_deltas() {
    for format in FORMATS {
        for name in CALLS {
            assert_eq!(stream_run(format, name).await.text, "Größe ✓Done.", "{format} {name}");
        }
    }
}

#[tokio::test]
async fn arguments_arrive_as_deltas_only_from_events() {
    for format in FORMATS {
        assert_eq!(stream_run(format, "calls.sse").await.arguments, r#"{"a":2,"b":3}"#, "{format}");
        assert_eq!(stream_run(format, "calls.json").await.arguments, "", "{format}");
    }
}

#[tokio::test]
async fn a_reply_has_its_usage() {
    for format in FORMATS {
        let cache_writes = if format == "gemini" { 0 } else { 20 };
        let usage = Usage::new(50, 7).with_cache(30, cache_writes);
        for name in CALLS {
            let run = stream_run(format, name).await.run;
            assert_eq!(run.steps()[0].reply().usage(), Some(usage), "{format} {name}");
        }
    }
}

#[tokio::test]
async fn a_reply_names_the_model_that_wrote_it() {
    for format in FORMATS {
        for name in CALLS {
            let run = stream_run(format, name).await.run;
            assert_eq!(run.steps()[0].reply().model(), Some("m-1"), "{format} {name}");
        }
    }
}

#[tokio::test]
async fn a_reply_is_sent_back_with_its_opaque_state() {
    for format in FORMATS {
        for name in CALLS {
            let request = stream_run(format, name).await.second_request;
            // Some formats hold arguments as JSON inside a string.
            let unescaped = request.text.replace('\\', "");
            assert_has(&unescaped, &["\"OPAQUE\"", r#"{"a":4,"b":5}"#]);
        }
    }
}

/// The names of the format's fixtures that stray from its usual shape.
fn quirks(format: &str) -> Vec<String> {
    let folder = format!("{}/suite/fixtures/{format}", env!("CARGO_MANIFEST_DIR"));
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.starts_with("quirk") {
            names.push(name);
        }
    }
    names
}

#[tokio::test]
async fn each_quirk_still_gives_both_calls() {
    for format in FORMATS {
        for name in quirks(format) {
            let (_, agent) = serving(format, &[&name, "answer.json"]).await;
            let run = agent.build().unwrap().run("Go.").await.unwrap();
            assert_valid(run.history());
            assert_eq!(texts(run.results()), ["6", "20"], "{format} {name}");
        }
    }
}

#[tokio::test]
async fn each_quirk_is_sent_back_with_the_opaque_state_it_came_with() {
    for format in FORMATS {
        for name in quirks(format) {
            let (server, agent) = serving(format, &[&name, "answer.json"]).await;
            agent.build().unwrap().run("Go.").await.unwrap();
            let reply = String::from_utf8(Response::fixture(format, &name).body).unwrap();
            let sent_back = server.received().remove(1).text;
            for state in ["OPAQUE", "SIGNED"] {
                assert_eq!(sent_back.contains(state), reply.contains(state), "{format} {name}: {state}");
            }
        }
    }
}

/// The fixture must stop the run for this reason and run no call, and the conversation must be able to go on.
async fn assert_unfinished(format: &str, name: &str, finish: Finish) {
    let (server, agent) = serving(format, &[name, "answer.json"]).await;
    let mut conversation = agent.build().unwrap().conversation();
    let run = conversation.prompt("Go.").await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::Unfinished(finish)), "{format}");
    for result in run.results() {
        assert_eq!(result.attempts(), 0, "{format}: a call ran");
    }

    assert_valid(conversation.prompt("Again.").await.unwrap().history());
    let sent = server.received().remove(1).text;
    assert!(!sent.contains("unsigned"), "{format}: reasoning without a signature was sent back: {sent}");
}

#[tokio::test]
async fn no_call_runs_from_a_cut_reply() {
    for format in FORMATS {
        assert_unfinished(format, "cut.sse", Finish::Cut).await;
    }
}

#[tokio::test]
async fn no_call_runs_from_a_refused_reply() {
    for format in FORMATS {
        assert_unfinished(format, "refused.json", Finish::Refused).await;
    }
}

#[tokio::test]
async fn no_call_runs_from_a_failed_reply() {
    assert_unfinished("anthropic", "failed.json", Finish::Failed("schema_enforcement_failed".into())).await;
}

#[tokio::test]
async fn a_call_that_gemini_finds_malformed_does_not_run_and_the_model_is_asked_again() {
    let (_, agent) = serving("gemini", &["failed.json", "answer.json"]).await;
    let run = agent.build().unwrap().run("Go.").await.unwrap();
    assert_eq!(run.steps()[0].results()[0].attempts(), 0);
    assert_eq!(run.answer(), Some("Done."));
}

#[tokio::test]
async fn a_failed_reply_is_not_sent_back_to_anthropic() {
    let (server, agent) = serving("anthropic", &["failed.json", "answer.json"]).await;
    let mut conversation = agent.build().unwrap().conversation();
    conversation.prompt("Go.").await.unwrap();
    conversation.prompt("Again.").await.unwrap();
    let sent = server.received().remove(1).text;
    assert!(!sent.contains("assistant"), "{sent}");
}

#[tokio::test]
async fn a_paused_turn_is_appended_and_asked_again() {
    let (server, agent) = serving("anthropic", &["pause.json", "answer.json"]).await;
    assert_eq!(agent.build().unwrap().run("Go.").await.unwrap().answer(), Some("Done."));
    assert_eq!(server.received()[1].body()["messages"][1]["content"][0]["type"], "server_tool_use");
}

/// Saves a run made in one format, goes on with it in another, and gives the body that the second provider gets.
async fn moved_history(from: &str, to: &str) -> String {
    let (_, first_agent) = serving(from, &["calls.json", "answer.json"]).await;
    let saved = first_agent.build().unwrap().run("Go.").await.unwrap().to_json();
    let (server, second_agent) = serving(to, &["answer.json"]).await;
    let mut conversation = second_agent.build().unwrap().restore(Run::from_json(&saved).unwrap());
    conversation.prompt("More.").await.unwrap();
    server.received().remove(0).text
}

#[tokio::test]
async fn a_history_moves_between_any_two_providers() {
    for from in FORMATS {
        for to in FORMATS {
            assert_has(&moved_history(from, to).await, &["Größe", "\"20\"", "More."]);
        }
    }
}

#[tokio::test]
async fn opaque_state_goes_only_to_the_provider_it_came_from() {
    for from in FORMATS {
        for to in FORMATS {
            assert_eq!(moved_history(from, to).await.contains("OPAQUE"), from == to, "from {from} to {to}");
        }
    }
}

#[tokio::test]
async fn only_gemini_gets_a_stand_in_signature_for_another_providers_calls() {
    for from in FORMATS {
        for to in FORMATS {
            let has_stand_in = moved_history(from, to).await.contains("skip_thought_signature");
            let needs_stand_in = to == "gemini" && from != "gemini";
            assert_eq!(has_stand_in, needs_stand_in, "from {from} to {to}");
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Answer {
    product: i64,
}

/// Draw the product.
#[tool(name = "multiply")]
async fn draw(a: i64, b: i64) -> Result<ToolOutput, String> {
    if a != 2 {
        return Err("too large".into());
    }
    Ok(ToolOutput::new((a * b).to_string())
        .with_attachment(Attachment::from_bytes("image/png", *b"png"))
        .with_attachment(Attachment::from_bytes("video/mp4", *b"mp4")))
}

/// The three requests of a conversation that uses every feature. A tool is added before the last.
async fn requests_with_every_feature(format: &str) -> Vec<Received> {
    let (server, agent) = serving(format, &["calls.json", "answer.json"]).await;
    let late = Toolset::builder("late").build();
    let withheld = multiply_tool().with_name("withheld");
    let tools = Registry::builder().with(draw_tool()).with(withheld).with(late.clone()).build().unwrap();
    let settings = Settings::new()
        .instructions("Be brief.")
        .max_output_tokens(500)
        .effort(Effort::Low)
        .show_reasoning(true)
        .parallel_calls(false)
        .answer_retries(0);
    let agent = agent.tools(tools).settings(settings).callable_if(|tool, _| tool.name() != "withheld");
    let mut conversation = agent.build().unwrap().conversation();

    let prompt = Prompt::new("Go.")
        .with_attachment(Attachment::from_url("image/png", "https://example.com/a.png"))
        .with_attachment(Attachment::from_bytes("application/pdf", *b"pdf").with_name("a.pdf"))
        .with_attachment(Attachment::from_bytes("text/plain", *b"words"));
    let must_multiply = Settings::new().tool_choice(ToolChoice::Tool("multiply".into()));
    conversation.prompt(prompt).settings(must_multiply).await.unwrap();

    late.add(multiply_tool().with_name("late")).unwrap();
    conversation.prompt("As JSON.").expect_answer::<Answer>().stream().finish().await.unwrap();
    server.received()
}

/// The opt-in SDK check reads these snapshots.
#[tokio::test]
async fn request_bodies() {
    for format in FORMATS {
        let mut lines = Vec::new();
        for request in requests_with_every_feature(format).await {
            let request_line = request.head.lines().next().unwrap();
            lines.push(request_line.to_owned());
            lines.push(request.text);
        }
        insta::assert_snapshot!(format, lines.join("\n"));
    }
}

#[tokio::test]
async fn only_anthropic_gets_a_beta_header_for_a_late_tool() {
    for format in FORMATS {
        let requests = requests_with_every_feature(format).await;
        assert_eq!(requests[2].head.contains("mid-conversation-tool-changes"), format == "anthropic", "{format}");
    }
}

#[tokio::test]
async fn hosted_tools_pass_through_to_their_own_provider() {
    let hosted =
        [(Dialect::OpenAiResponses, "responses"), (Dialect::Anthropic, "anthropic"), (Dialect::Gemini, "gemini")];
    for (_, format) in hosted {
        let (server, agent) = serving(format, &["answer.json"]).await;
        let tools = registry_of(hosted.map(|(dialect, name)| Tool::hosted(name, dialect, json!({"of": name}))));
        agent.tools(tools).build().unwrap().run("Go.").await.unwrap();
        assert_eq!(server.received()[0].body()["tools"], json!([{"of": format}]));
    }
}

fn opus() -> HttpModelBuilder {
    HttpModel::builder(Anthropic::new(), "claude-opus-5-5")
}

fn gpt_on_chat() -> HttpModelBuilder {
    HttpModel::builder(OpenAiChat::new(), "gpt-5.6")
}

/// A server that always answers, and an agent with `multiply` that talks to it as this model.
async fn serving_as(model: HttpModelBuilder) -> (Server, Agent) {
    let server = Server::scripted([Response::fixture("chat", "answer.json")]).await;
    let model = model.base_url(&server.url).api_key("").build().unwrap();
    let agent = Agent::builder(model).tools(registry_of([multiply_tool()])).build().unwrap();
    (server, agent)
}

/// The run must fail as unsupported, before any request.
async fn assert_unsupported(model: HttpModelBuilder, prompt: Prompt, settings: Settings) {
    let (server, agent) = serving_as(model).await;
    let error = agent.run(prompt).settings(settings).await.unwrap_err();
    assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::Unsupported, "{error}");
    assert_eq!(server.received().len(), 0);
}

#[tokio::test]
async fn a_tool_choice_that_the_model_lacks_fails_before_any_request() {
    assert_unsupported(opus(), Prompt::new("Go."), Settings::new().tool_choice(ToolChoice::Required)).await;
}

#[tokio::test]
async fn a_temperature_that_the_model_lacks_fails_before_any_request() {
    assert_unsupported(opus(), Prompt::new("Go."), Settings::new().temperature(0.5)).await;
}

#[tokio::test]
async fn an_attachment_that_the_model_cannot_take_fails_before_any_request() {
    for media_type in ["audio/wav", "video/mp4"] {
        let prompt = Prompt::new("Go.").with_attachment(Attachment::from_bytes(media_type, [0]));
        assert_unsupported(opus(), prompt, Settings::new()).await;
    }
}

#[tokio::test]
async fn an_effort_that_the_model_lacks_beside_tools_fails_before_any_request() {
    assert_unsupported(gpt_on_chat(), Prompt::new("Go."), Settings::new().effort(Effort::High)).await;
}

#[tokio::test]
async fn a_model_that_cannot_reason_beside_tools_is_asked_for_no_effort() {
    let (server, agent) = serving_as(gpt_on_chat()).await;
    agent.run("Go.").await.unwrap();
    let requests = server.received();
    assert_eq!(requests.len(), 1);
    assert_eq!(requests[0].body()["reasoning_effort"], "none");
}

fn models() -> Models {
    Models::new()
        .alias("fast", "small")
        .alias("small", "openai-chat:qwen:7b")
        .alias("loop", "loop")
        .configure(|model| model.base_url(closed_url()))
}

#[test]
fn a_model_is_found_by_name() {
    for (name, model) in [("echo", "echo"), ("openai:a", "a"), ("anthropic:b", "b"), ("gemini:c", "c")] {
        assert_eq!(models().resolve(name).unwrap().name(), model);
    }
}

#[test]
fn a_model_is_found_through_a_chain_of_aliases() {
    assert_eq!(models().resolve("fast").unwrap().name(), "qwen:7b");
}

#[test]
fn a_name_that_leads_to_no_model_is_an_unknown_model() {
    for name in ["loop", "openai:", "other:x"] {
        assert_eq!(models().resolve(name).unwrap_err().kind(), ModelErrorKind::UnknownModel, "{name}");
    }
}
