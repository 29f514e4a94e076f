//! The four wire formats, over loopback.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolwright::model::{Delta, Effort, Finish, Model, ModelErrorKind, Prompt, Settings, ToolChoice, Usage};
use toolwright::providers::{Anthropic, HttpModel, Models, OpenAiChat};
use toolwright::{
    Agent, AgentBuilder, Attachment, Dialect, Registry, Run, RunEvent, Stop, Tool, ToolOutput, Toolset, tool,
};

use crate::server::{Ending, FORMATS, Response, Server};
use crate::support::*;

async fn serving(format: &str, names: &[&str]) -> (Server, AgentBuilder) {
    let server =
        Server::scripted(names.iter().map(|name| Response::fixture(format, name).ending(Ending::Bytewise))).await;
    let agent = Agent::builder(server.model(format).build().unwrap()).tools(registry_of([multiply_tool()]));
    (server, agent)
}

#[tokio::test]
async fn each_format_runs_the_loop_streamed_and_not() {
    for (format, name) in FORMATS.iter().flat_map(|format| [(format, "calls.json"), (format, "calls.sse")]) {
        let (server, agent) = serving(format, &[name, "answer.json"]).await;
        let mut stream = agent.build().unwrap().run("Go.").stream();
        let (mut text, mut arguments) = (String::new(), String::new());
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
        assert_eq!(
            (texts(run.results()), &*text, run.answer()),
            (vec!["6", "20"], "Größe ✓Done.", Some("Done.")),
            "{format} {name}"
        );
        assert_eq!(arguments, if name.ends_with("sse") { r#"{"a":2,"b":3}"# } else { "" });
        let first = run.steps()[0].reply();
        assert_eq!(
            (first.usage(), first.model()),
            (Some(Usage::new(50, 7).with_cache(30, if *format == "gemini" { 0 } else { 20 })), Some("m-1"))
        );
        let replayed = server.received()[1].text.replace('\\', "");
        assert_has(&replayed, &["\"OPAQUE\"", r#"{"a":4,"b":5}"#]);
    }
}

#[tokio::test]
async fn each_quirk_still_gives_both_calls() {
    for format in FORMATS {
        let folder = std::fs::read_dir(format!("{}/suite/fixtures/{format}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        for name in folder
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .filter(|name| name.starts_with("quirk"))
        {
            let (server, agent) = serving(format, &[&name, "answer.json"]).await;
            let run = agent.build().unwrap().run("Go.").await.unwrap();
            assert_valid(run.history());
            assert_eq!(texts(run.results()), ["6", "20"], "{format} {name}");
            let sent = String::from_utf8(Response::fixture(format, &name).body).unwrap();
            assert!(
                ["OPAQUE", "SIGNED"]
                    .iter()
                    .all(|state| server.received()[1].text.contains(state) == sent.contains(state)),
                "{format} {name}"
            );
        }
    }
}

#[tokio::test]
async fn no_call_runs_from_a_cut_refused_or_failed_reply() {
    let failed = |reason: &str| ("failed.json", Finish::Failed(reason.into()));
    let own = [("anthropic", failed("schema_enforcement_failed")), ("gemini", failed("MALFORMED_FUNCTION_CALL"))];
    let shared = FORMATS
        .iter()
        .flat_map(|format| [(*format, ("cut.sse", Finish::Cut)), (*format, ("refused.json", Finish::Refused))]);
    for (format, (name, finish)) in shared.chain(own) {
        let (server, agent) = serving(format, &[name, "answer.json"]).await;
        let mut conversation = agent.build().unwrap().conversation();
        let run = conversation.prompt("Go.").await.unwrap();
        assert_eq!(run.stop(), Some(&Stop::Unfinished(finish)), "{format} {name}");
        assert!(run.results().all(|result| result.attempts() == 0));
        assert_valid(conversation.prompt("Again.").await.unwrap().history());
        assert!(!server.received()[1].text.contains("unsigned"));
        if (format, name) == ("anthropic", "failed.json") {
            assert!(!server.received()[1].text.contains("assistant"));
        }
    }
}

#[tokio::test]
async fn a_paused_turn_is_appended_and_asked_again() {
    let (server, agent) = serving("anthropic", &["pause.json", "answer.json"]).await;
    assert_eq!(agent.build().unwrap().run("Go.").await.unwrap().answer(), Some("Done."));
    assert_eq!(server.received()[1].body()["messages"][1]["content"][0]["type"], "server_tool_use");
}

#[tokio::test]
async fn a_history_moves_to_another_provider_without_its_opaque_state() {
    for (from, to) in FORMATS.iter().flat_map(|from| FORMATS.map(|to| (*from, to))) {
        let run = serving(from, &["calls.json", "answer.json"]).await.1.build().unwrap().run("Go.").await.unwrap();
        let (server, agent) = serving(to, &["answer.json"]).await;
        agent.build().unwrap().restore(Run::from_json(&run.to_json()).unwrap()).prompt("More.").await.unwrap();
        let sent = server.received().remove(0).text;
        assert_has(&sent, &["Größe", "\"20\"", "More."]);
        assert_eq!(
            (sent.contains("OPAQUE"), sent.contains("skip_thought_signature")),
            (from == to, from != to && to == "gemini"),
            "{from} {to}"
        );
    }
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Answer {
    product: i64,
}

/// The bodies of a run that uses every feature. The opt-in SDK check reads these snapshots.
#[tokio::test]
async fn request_bodies() {
    /// Draw the product.
    #[tool(name = "multiply")]
    async fn draw(a: i64, b: i64) -> Result<ToolOutput, String> {
        let picture =
            ToolOutput::new((a * b).to_string()).with_attachment(Attachment::from_bytes("image/png", *b"png"));
        if a == 2 {
            Ok(picture.with_attachment(Attachment::from_bytes("video/mp4", *b"mp4")))
        } else {
            Err("too large".into())
        }
    }
    for format in FORMATS {
        let (server, agent) = serving(format, &["calls.json", "answer.json"]).await;
        let late = Toolset::builder("late").build();
        let tools = Registry::builder()
            .with(draw_tool())
            .with(multiply_tool().with_name("withheld"))
            .with(late.clone())
            .build()
            .unwrap();
        let settings = Settings::new()
            .instructions("Be brief.")
            .max_output_tokens(500)
            .effort(Effort::Low)
            .show_reasoning(true)
            .parallel_calls(false)
            .answer_retries(0);
        let mut conversation = agent
            .tools(tools)
            .settings(settings)
            .callable_if(|tool, _| tool.name() != "withheld")
            .build()
            .unwrap()
            .conversation();
        let attachments = [
            Attachment::from_url("image/png", "https://example.com/a.png"),
            Attachment::from_bytes("application/pdf", *b"pdf").with_name("a.pdf"),
            Attachment::from_bytes("text/plain", *b"words"),
        ];
        let prompt = attachments.into_iter().fold(Prompt::new("Go."), Prompt::with_attachment);
        conversation
            .prompt(prompt)
            .settings(Settings::new().tool_choice(ToolChoice::Tool("multiply".into())))
            .await
            .unwrap();
        late.add(multiply_tool().with_name("late")).unwrap();
        conversation.prompt("As JSON.").expect_answer::<Answer>().stream().finish().await.unwrap();
        let shown =
            |request: &crate::server::Received| format!("{}\n{}", request.head.lines().next().unwrap(), request.text);
        insta::assert_snapshot!(format, server.received().iter().map(shown).collect::<Vec<_>>().join("\n"));
        assert_eq!(server.received()[2].head.contains("mid-conversation-tool-changes"), format == "anthropic");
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

#[tokio::test]
async fn asking_for_what_a_model_lacks_fails_before_any_request() {
    let server = Server::scripted([Response::fixture("chat", "answer.json")]).await;
    let claude = || HttpModel::builder(Anthropic::new(), "claude-opus-5-5");
    let gpt = || HttpModel::builder(OpenAiChat::new(), "gpt-5.6");
    let agent = |model: toolwright::providers::HttpModelBuilder| {
        Agent::builder(model.base_url(&server.url).api_key("").build().unwrap())
            .tools(registry_of([multiply_tool()]))
            .build()
            .unwrap()
    };
    let turns = [
        agent(claude()).run("Go.").settings(Settings::new().tool_choice(ToolChoice::Required)),
        agent(claude()).run("Go.").settings(Settings::new().temperature(0.5)),
        agent(claude()).run(Prompt::new("Go.").with_attachment(Attachment::from_bytes("audio/wav", [0]))),
        agent(claude()).run(Prompt::new("Go.").with_attachment(Attachment::from_bytes("video/mp4", [0]))),
        agent(gpt()).run("Go.").settings(Settings::new().effort(Effort::High)),
    ];
    for turn in turns {
        assert_eq!(turn.await.unwrap_err().model_error().unwrap().kind(), ModelErrorKind::Unsupported);
    }
    agent(gpt()).run("Go.").await.unwrap();
    assert_eq!(
        server.received().iter().map(|request| request.body()["reasoning_effort"].clone()).collect::<Vec<Value>>(),
        ["none"]
    );
}

#[test]
fn models_are_found_by_name_or_alias() {
    let models = Models::new().alias("fast", "small").alias("small", "openai-chat:qwen:7b").alias("loop", "loop");
    let models = models.configure(|model| model.base_url("http://127.0.0.1:9"));
    for (name, model) in
        [("fast", "qwen:7b"), ("echo", "echo"), ("openai:a", "a"), ("anthropic:b", "b"), ("gemini:c", "c")]
    {
        assert_eq!(models.resolve(name).unwrap().name(), model);
    }
    assert!(
        ["loop", "openai:", "other:x"]
            .iter()
            .all(|name| models.resolve(name).unwrap_err().kind() == ModelErrorKind::UnknownModel)
    );
}
