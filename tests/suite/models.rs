//! What is known of each model, the presets, and errors by their kind.

use serde_json::{Value, json};
use toolwright::model::{Compaction, Effort, ModelError, ModelErrorKind, Settings};
use toolwright::providers::{Anthropic, HttpModel, HttpModelBuilder, ModelFacts, Models};
use toolwright::{Agent, Dialect, Tool};

use crate::replies::*;
use crate::server::{FORMATS, Received, Response, Server};
use crate::support::*;

fn named(name: &str) -> HttpModelBuilder {
    Models::new().builder(name).unwrap()
}

/// The first request of a run, to a server that refuses it.
async fn request(model: HttpModelBuilder, tools: Vec<Tool>, settings: Settings) -> Received {
    let server = Server::scripted([Response::new(400, "")]).await;
    let model = model.base_url(&server.url).api_key("secret").build().unwrap();
    let agent = Agent::builder(model).tools(registry_of(tools)).settings(settings).build().unwrap();
    agent.run("Go.").stream().finish().await.unwrap_err();
    server.received().remove(0)
}

async fn body_at(model: HttpModelBuilder, effort: Effort) -> Value {
    request(model, Vec::new(), Settings::new().effort(effort)).await.body()
}

#[tokio::test]
async fn claude_is_asked_to_think_in_its_own_way() {
    let adaptive = json!({"type": "adaptive"});
    let cases = [
        ("claude-sonnet-5-5", Effort::None, json!({"type": "between_tools"}), Value::Null),
        ("claude-sonnet-5-6", Effort::None, Value::Null, json!("low")),
        ("claude-haiku-4-5-20251001", Effort::Low, json!({"type": "enabled", "budget_tokens": 2_048}), Value::Null),
        ("claude-haiku-4-5", Effort::Max, json!({"type": "enabled", "budget_tokens": 8_000}), Value::Null),
        ("claude-opus-4-5", Effort::Max, Value::Null, json!("high")),
        ("claude-opus-4-8", Effort::Max, adaptive.clone(), json!("max")),
        ("us.anthropic.claude-sonnet-4-6-v1:0", Effort::XHigh, adaptive.clone(), json!("max")),
        ("claude-opus-5-9", Effort::Max, adaptive, json!("high")),
    ];
    for (name, effort, thinking, word) in cases {
        let body = body_at(named(&format!("anthropic:{name}")), effort).await;
        assert_eq!(body["thinking"], thinking, "{name}");
        assert_eq!(body["output_config"]["effort"], word, "{name}");
    }
}

#[tokio::test]
async fn openai_is_sent_the_nearest_effort_that_the_model_takes() {
    let cases = [
        ("gpt-5", Effort::None, Some("minimal")),
        ("gpt-5-mini-2025-08-07", Effort::Max, Some("high")),
        ("o3", Effort::Max, Some("high")),
        ("gpt-5.4", Effort::Max, Some("xhigh")),
        ("gpt-5.6-sol", Effort::Max, Some("max")),
        ("gpt-5.6-sol", Effort::Minimal, Some("low")),
        ("gpt-6-sol", Effort::None, Some("none")),
        ("gpt-6-astra", Effort::None, Some("low")),
        ("gpt-6.1-sol", Effort::None, Some("low")),
        ("gpt-4.1", Effort::High, None),
        ("gpt-5.9", Effort::None, None),
        ("gpt-5.9", Effort::Minimal, Some("low")),
        ("never-heard-of", Effort::Max, Some("high")),
    ];
    for (name, effort, word) in cases {
        assert_eq!(
            body_at(named(&format!("openai:{name}")), effort).await["reasoning"]["effort"].as_str(),
            word,
            "{name}"
        );
    }
}

#[tokio::test]
async fn gemini_is_sent_the_nearest_level_or_budget_that_the_model_takes() {
    let cases = [
        ("gemini-3-flash", Effort::None, json!({"thinkingLevel": "MINIMAL"})),
        ("gemini-3.1-pro-preview", Effort::None, json!({"thinkingLevel": "LOW"})),
        ("gemini-3.8-flash", Effort::None, json!({"thinkingLevel": "LOW"})),
        ("gemini-3-pro-preview", Effort::Medium, json!({"thinkingLevel": "HIGH"})),
        ("gemini-4-argon", Effort::Max, json!({"thinkingLevel": "HIGH"})),
        ("gemini-4-neon", Effort::Max, json!({"thinkingLevel": "XHIGH"})),
        ("gemini-2.5-pro", Effort::None, json!({"thinkingBudget": 128})),
        ("gemini-2.5-flash", Effort::None, json!({"thinkingBudget": 0})),
        ("gemini-2.0-flash", Effort::High, Value::Null),
    ];
    for (name, effort, config) in cases {
        let body = body_at(named(&format!("gemini:{name}")), effort).await;
        assert_eq!(body["generationConfig"]["thinkingConfig"], config, "{name}");
    }
}

#[tokio::test]
async fn gpt_5_5_takes_tools_on_chat_with_its_default_reasoning() {
    let sent = request(named("openai-chat:gpt-5.5"), vec![multiply_tool()], Settings::new().effort(Effort::High)).await;
    assert_eq!(sent.body()["reasoning_effort"], Value::Null);
}

#[tokio::test]
async fn a_server_that_refuses_efforts_gets_one_only_for_a_model_known_to_take_it() {
    assert_eq!(body_at(named("groq:qwen/qwen3-32b"), Effort::None).await["reasoning_effort"], "none");
    assert_eq!(body_at(named("groq:llama-3.3-70b"), Effort::High).await["reasoning_effort"], Value::Null);
    assert_eq!(body_at(named("groq:openai/gpt-oss-120b"), Effort::Max).await["reasoning_effort"], "high");
}

#[tokio::test]
async fn a_user_can_say_what_a_model_takes() {
    let models = Models::new().facts("ours", ModelFacts::of("qwen").with_efforts(&[Effort::Max, Effort::None]));
    assert_eq!(body_at(models.builder("vllm:ours").unwrap(), Effort::None).await["reasoning_effort"], "none");
    assert_eq!(body_at(models.builder("vllm:ours").unwrap(), Effort::Low).await["reasoning_effort"], "max");
}

#[tokio::test]
async fn a_deployment_can_have_the_facts_of_its_model() {
    let model = named("anthropic:support-eu").facts(ModelFacts::of("claude-sonnet-5-5"));
    assert_eq!(body_at(model, Effort::None).await["thinking"]["type"], "between_tools");
}

#[tokio::test]
async fn the_output_limit_is_in_the_field_that_the_server_reads() {
    let old_field = ["ollama:x", "vllm:x", "llamacpp:x", "openrouter:x", "deepseek:x", "mistral:x"];
    let by_model = ["openai-chat:qwen3:8b", "openai-chat:deepseek-chat", "openai-chat:mistral-large-latest"];
    let new_field = ["openai-chat:gpt-5", "azure-chat:x", "groq:x", "xai:x"];
    for name in [&old_field[..], &by_model, &new_field].concat() {
        let body = request(named(name), Vec::new(), Settings::new().max_output_tokens(7)).await.body();
        let (read, refused) = match new_field.contains(&name) {
            true => ("max_completion_tokens", "max_tokens"),
            false => ("max_tokens", "max_completion_tokens"),
        };
        assert_eq!(body[read], 7, "{name}");
        assert_eq!(body[refused], Value::Null, "{name}");
    }
}

#[tokio::test]
async fn mistral_gets_no_stream_options() {
    assert_eq!(request(named("mistral:x"), Vec::new(), Settings::new()).await.body()["stream_options"], Value::Null);
}

/// Each preset, its key variable, and the path of its requests.
const PRESETS: [(&str, &str, &str); 10] = [
    ("ollama", "OLLAMA_API_KEY", "/v1/chat/completions"),
    ("vllm", "VLLM_API_KEY", "/v1/chat/completions"),
    ("llamacpp", "LLAMACPP_API_KEY", "/v1/chat/completions"),
    ("openrouter", "OPENROUTER_API_KEY", "/api/v1/chat/completions"),
    ("groq", "GROQ_API_KEY", "/openai/v1/chat/completions"),
    ("deepseek", "DEEPSEEK_API_KEY", "/v1/chat/completions"),
    ("mistral", "MISTRAL_API_KEY", "/v1/chat/completions"),
    ("xai", "XAI_API_KEY", "/v1/chat/completions"),
    ("azure", "AZURE_OPENAI_API_KEY", "/openai/v1/responses"),
    ("azure-chat", "AZURE_OPENAI_API_KEY", "/openai/v1/chat/completions"),
];

/// The head of the request that the command line makes, with OpenAI's key and these variables in its environment.
async fn head_of_chat(server: &Server, arguments: &[&str], variables: &[(&str, &str)]) -> String {
    let mut command = probe(&[&["chat", "Go.", "--no-log"], arguments].concat());
    command.env("OPENAI_API_KEY", "key-of-openai").envs(variables.iter().copied());
    let output = tokio::process::Command::from(command).output().await.unwrap();
    server.received().pop().unwrap_or_else(|| panic!("no request: {output:?}")).head
}

#[tokio::test]
async fn a_preset_sends_its_own_key_to_its_own_path() {
    for (preset, variable, path) in PRESETS {
        let server = Server::scripted([Response::new(400, "")]).await;
        let arguments = ["--model", &format!("{preset}:x"), "--base-url", &server.url];
        let head = head_of_chat(&server, &arguments, &[(variable, "own-key")]).await;
        let header = if preset.starts_with("azure") { "\napi-key: own-key" } else { "authorization: Bearer own-key" };
        assert_has(&head, &[&format!("POST {path} "), header]);
    }
}

#[tokio::test]
async fn a_preset_never_sends_another_vendors_key() {
    for (preset, ..) in PRESETS {
        let server = Server::scripted([Response::new(400, "")]).await;
        let head = head_of_chat(&server, &["--model", &format!("{preset}:x"), "--base-url", &server.url], &[]).await;
        assert!(!head.contains("key-of-openai"), "{preset}: {head}");
    }
}

#[tokio::test]
async fn a_preset_finds_its_server_in_the_environment() {
    for (model, variable) in [("ollama:x", "OLLAMA_BASE_URL"), ("azure:x", "AZURE_OPENAI_ENDPOINT")] {
        let server = Server::scripted([Response::new(400, "")]).await;
        let variables = [(variable, server.url.as_str()), ("AZURE_OPENAI_API_KEY", "own-key")];
        assert_has(&head_of_chat(&server, &["--model", model], &variables).await, &["POST /"]);
    }
}

#[test]
fn a_hosted_preset_without_a_key_names_its_variable() {
    assert_has(named("groq:x").api_key("").build().unwrap_err().message(), &["GROQ_API_KEY"]);
}

#[tokio::test]
async fn anthropic_is_asked_to_cache_when_there_are_tools_or_as_the_switch_says() {
    let cases = [
        (Anthropic::new(), vec![multiply_tool()], true),
        (Anthropic::new(), Vec::new(), false),
        (Anthropic::new().caching(false), vec![multiply_tool()], false),
        (Anthropic::new().caching(true), Vec::new(), true),
    ];
    for (adapter, tools, is_cached) in cases {
        let body = request(HttpModel::builder(adapter, "claude-opus-5-5"), tools, Settings::new()).await.body();
        assert_eq!(body["cache_control"] == json!({"type": "ephemeral"}), is_cached, "{body}");
    }
}

#[tokio::test]
async fn instructions_lead_the_input_where_they_would_not_be_cached() {
    let body = request(named("openai:gpt-6.2-sol"), Vec::new(), Settings::new().instructions("Be brief.")).await.body();
    assert_eq!(body["input"][0], json!({"role": "developer", "content": "Be brief."}));
    assert_eq!(body["instructions"], Value::Null);
}

fn with_search() -> Vec<Tool> {
    vec![multiply_tool(), Tool::hosted("web", Dialect::Gemini, json!({"googleSearch": {}}))]
}

#[tokio::test]
async fn gemini_3_is_told_to_allow_hosted_tools_beside_functions() {
    let body = request(named("gemini:gemini-3-flash"), with_search(), Settings::new()).await.body();
    assert_eq!(body["toolConfig"]["includeServerSideToolInvocations"], true);
}

#[tokio::test]
async fn a_tuned_gemini_is_asked_at_its_own_path_and_no_other() {
    for (name, path) in
        [("tunedModels/a", "/v1beta/tunedModels/a:"), ("tunedModels/../a", "/models/tunedModels%2F..%2Fa:")]
    {
        assert_has(&request(named(&format!("gemini:{name}")), Vec::new(), Settings::new()).await.head, &[path]);
    }
}

/// The opt-in SDK check reads this snapshot: the forms that only some models or some steps are sent.
#[tokio::test]
async fn request_bodies_by_model() {
    let models = [
        ("anthropic", "anthropic:claude-sonnet-5-5", Effort::None),
        ("anthropic", "anthropic:claude-haiku-4-5", Effort::Low),
        ("anthropic", "anthropic:claude-opus-4-8", Effort::XHigh),
        ("responses", "openai:gpt-6.2-sol", Effort::Max),
        ("responses", "openai:gpt-4.1", Effort::Low),
        ("chat", "openai-chat:gpt-5", Effort::None),
        ("chat", "ollama:qwen3", Effort::Low),
        ("gemini", "gemini:gemini-4-neon", Effort::Max),
        ("gemini", "gemini:gemini-2.5-pro", Effort::None),
    ];
    let mut lines = Vec::new();
    for (format, name, effort) in models {
        let settings = Settings::new().instructions("Be brief.").effort(effort).max_output_tokens(5_000);
        lines.push(format!("{format} {}", request(named(name), with_search(), settings).await.text));
    }
    // The block is replayed as it came. Its keys are sorted, so that serde_json's `preserve_order` changes nothing.
    let paused =
        json!({"stop_reason": "pause_turn", "container": {"id": "box"}, "content": [{"text": "So", "type": "text"}]});
    for (format, unfinished) in [("anthropic", paused), ("gemini", crate::streams::broken_off())] {
        let server = Server::scripted([Response::json(200, unfinished), answer(format)]).await;
        Agent::builder(server.model(format).build().unwrap()).build().unwrap().run("Go.").await.unwrap();
        lines.push(format!("{format} {}", server.received()[1].text));
    }
    for format in FORMATS {
        let server = Server::scripted(["calls.json", "answer.json"].map(|name| Response::fixture(format, name))).await;
        let agent = Agent::builder(server.model(format).build().unwrap()).tools(registry_of([multiply_tool()]));
        let settings = Settings::new().compaction(Compaction::summarize_past(1));
        let mut conversation = agent.settings(settings).build().unwrap().conversation();
        conversation.prompt("One.").await.unwrap();
        conversation.prompt("Two.").await.unwrap();
        lines.extend(server.received()[2..].iter().map(|request| format!("{format} {}", request.text)));
    }
    insta::assert_snapshot!("by_model", lines.join("\n"));
}

/// The error of a run that always gets this response, and how many requests it made.
async fn failure(format: &str, response: Response) -> (ModelError, usize) {
    let server = Server::scripted([response.header("retry-after-ms: 1")]).await;
    let error = Agent::builder(server.model(format).build().unwrap()).build().unwrap().run("Go.").await.unwrap_err();
    (error.model_error().unwrap().clone(), server.received().len())
}

#[tokio::test]
async fn an_overflow_is_recognised_and_not_retried() {
    let messages = [
        (400, "This model's maximum context length is 8192 tokens."),
        (400, "This model's maximum prompt length is 8192 but the request contains 9000 tokens."),
        (400, "input length and `max_tokens` exceed context limit"),
        (500, "the request exceeds the available context size, try increasing it"),
        (413, "<html>Request Entity Too Large</html>"),
    ];
    let mut responses = FORMATS.map(overflow).to_vec();
    responses.extend(messages.map(|(status, message)| Response::new(status, message)));
    for response in responses {
        let (error, tries) = failure("chat", response).await;
        assert_eq!(error.kind(), ModelErrorKind::ContextOverflow, "{error}");
        assert_eq!(tries, 1, "{error}");
    }
}

#[tokio::test]
async fn words_about_a_window_are_no_overflow_in_a_quoted_request_or_a_rate_limit() {
    for (status, kind) in [(422, ModelErrorKind::BadRequest), (429, ModelErrorKind::RateLimited)] {
        let (error, _) = failure("chat", Response::new(status, "It is too large for my context window.")).await;
        assert_eq!(error.kind(), kind);
    }
}

#[tokio::test]
async fn no_kind_of_spent_quota_is_retried() {
    let codes = [
        "insufficient_quota",
        "billing_hard_limit_reached",
        "credit_balance_exhausted",
        "organization_spend_limit_exceeded",
        "project_spend_limit_exceeded",
        "organization_usage_limit_exceeded",
        "usage_limit_reached",
    ];
    let mut errors = codes.map(|code| json!({"code": code})).to_vec();
    errors.push(json!({"details": [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}]}));
    for error in errors {
        let (failure, tries) = failure("chat", Response::json(429, json!({"error": error}))).await;
        assert_eq!(failure.kind(), ModelErrorKind::RateLimited, "{error}");
        assert_eq!(tries, 1, "{error}");
    }
}

#[tokio::test]
async fn a_stream_that_fails_is_retried_only_if_that_may_help() {
    let codes =
        [("bio_policy", 1), ("misalignment_policy_violation", 1), ("image_parse_error", 1), ("server_error", 3)];
    for (code, expected_tries) in codes {
        let failed = json!({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}});
        assert_eq!(failure("responses", Response::events([failed])).await.1, expected_tries, "{code}");
    }
}

#[tokio::test]
async fn an_error_names_its_provider_and_model() {
    let (error, _) = failure("anthropic", Response::new(400, "No.")).await;
    assert_eq!(error.provider(), Some("anthropic"));
    assert_eq!(error.model(), Some("claude-haiku-5-5"));
    assert_eq!(error.to_string(), "bad request: No. (HTTP 400) (model anthropic:claude-haiku-5-5)");
}
