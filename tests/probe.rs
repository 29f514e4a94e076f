//! A program on the ready-made command line, for the tests that need a process of their own.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use serde_json::{Value, json};
use toolwright::cli::Cli;
use toolwright::code::CodeMode;
use toolwright::mcp::McpClient;
use toolwright::model::Echo;
use toolwright::{
    Agent, Attachment, Context, Decision, Executor, Registry, Tool, ToolCall, ToolError, ToolOutput, Toolset, tool,
};

/// Multiply two integers.
#[tool(read_only, title = "Multiply")]
fn multiply(a: i64, b: i64) -> Value {
    json!({"product": a * b})
}

/// Repeat a text.
#[tool]
fn say(text: &str, #[arg(default = 1)] times: usize) -> String {
    text.repeat(times)
}

/// Add a line to a file, and with `hang` never return.
#[tool]
fn mark(path: &Path, #[arg(default)] hang: bool) -> std::io::Result<()> {
    writeln!(std::fs::File::options().create(true).append(true).open(path)?, "{}", std::process::id())?;
    while std::hint::black_box(hang) {
        std::thread::park();
    }
    Ok(())
}

/// Work in the background.
#[tool]
async fn job(
    #[arg(default = 20)] step_millis: u64,
    #[arg(default)] linger_millis: u64,
    context: &Context,
) -> &'static str {
    for done in [0, 50, 100] {
        context.progress((done, 100));
        tokio::time::sleep(std::time::Duration::from_millis(step_millis)).await;
    }
    context.update("nearly");
    if linger_millis > 0 {
        tokio::time::sleep(std::time::Duration::from_millis(linger_millis)).await;
    }
    "finished"
}

/// Panic with a text.
#[tool]
fn shout(text: &str) {
    panic!("{text}")
}

/// End the process.
#[tool]
fn die() {
    std::process::exit(3)
}

/// The tools that the MCP conformance suite asks for.
fn conformance() -> Registry {
    let file = |kind: &str| Attachment::from_bytes(kind, *b"content");
    let fixed =
        |name: &str, output: ToolOutput| Tool::from_fn(name, move |_: Value, _| std::future::ready(Ok(output.clone())));
    let mixed = ToolOutput::new("Mixed:").with_attachment(file("image/png")).with_attachment(file("application/json"));
    let progress = async |_: Value, context: Context| {
        [0, 50, 100].into_iter().for_each(|done| context.progress((done, 100)));
        Ok(())
    };
    let late = Toolset::builder("late").build();
    let growing = late.clone();
    let grow = move |_: Value, _| {
        let new = multiply_tool().with_name(format!("late_{}", fastrand::u32(..)));
        std::future::ready(growing.add(new).map_err(ToolError::failed))
    };
    let schema = include_str!("conformance-schema.json");
    let tools = [
        fixed("test_simple_text", "This is a simple text response for testing.".into()),
        fixed("test_image_content", file("image/png").into()),
        fixed("test_audio_content", file("audio/wav").into()),
        fixed("test_embedded_resource", file("text/plain").into()),
        fixed("test_multiple_content_types", mixed),
        Tool::from_fn("test_error_handling", async |_: Value, _| Err::<(), _>("This tool fails on purpose.".into())),
        Tool::from_fn("test_tool_with_progress", progress),
        fixed("test_streaming_elicitation", ().into()).needs_approval(),
        Tool::from_fn("test_trigger_tool_change", grow),
        fixed("test_logging_tool", ().into()),
        fixed("json_schema_2020_12_tool", ().into()).with_raw_schema(schema),
        fixed("test_header", ().into())
            .with_raw_schema(json!({"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}})),
    ];
    let tools = tools.map(|tool| tool.with_description("For the conformance suite."));
    Registry::builder().with_all(tools).with(late).build().expect("valid tools")
}

/// What the conformance suite asks of a client: the calls that it names, or else one of each tool.
#[tokio::main]
async fn be_a_client(url: String) -> ExitCode {
    let tools = Registry::builder().with(McpClient::http("suite", url)).build().expect("a valid name");
    if tools.prepare().await.is_err() {
        return ExitCode::FAILURE;
    }
    let context = std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or_default();
    let context: Value = serde_json::from_str(&context).unwrap_or_default();
    let mut calls = Vec::new();
    for call in context["toolCalls"].as_array().into_iter().flatten() {
        let name = format!("suite_{}", call["name"].as_str().expect("a name"));
        calls.push(ToolCall::from_value(name, &call["arguments"]));
    }
    if calls.is_empty() {
        for name in tools.names() {
            let arguments = match name.as_str() {
                "suite_add_numbers" => r#"{"a": 5, "b": 3}"#,
                "suite_valid_tool" => r#"{"region": "west"}"#,
                _ => "{}",
            };
            calls.push(ToolCall::new(name, arguments));
        }
    }
    for call in &calls {
        eprintln!("{}: {}", call.name(), tools.call(call).await.text());
    }
    ExitCode::SUCCESS
}

fn main() -> ExitCode {
    let registry = |tools: Vec<Tool>| Registry::builder().with_all(tools).build().expect("valid tools");
    let guarded = mark_tool().with_name("guarded").needs_approval();
    let tools = registry(vec![multiply_tool(), say_tool(), mark_tool(), guarded, job_tool(), die_tool()]);
    if std::env::var_os("PROBE_CODE").is_some() {
        let tools = Registry::builder().with(CodeMode::new(tools)).build().expect("a valid name");
        return Cli::from_agent(Agent::builder(Echo).tools(tools).build().expect("no profiles")).run();
    }
    if std::env::var_os("PROBE_PLAIN").is_some() {
        return toolwright::cli::main(tools);
    }
    if let Some(url) = std::env::args().nth(1).filter(|_| std::env::var_os("MCP_CONFORMANCE_SCENARIO").is_some()) {
        return be_a_client(url);
    }
    let strict = Executor::builder(registry(vec![multiply_tool(), shout_tool(), say_tool().needs_approval()]))
        .on_approval(async |_, _| Decision::deny("the handler says no"))
        .build();
    let faulty = registry(vec![Tool::declared("odd", json!({"properties": {"a b": {"$ref": "other.json"}}}))]);
    let agent = Agent::builder(Echo).tools(tools).profile("faulty", faulty).profile("conformance", conformance());
    if std::env::var_os("PROBE_STRICT").is_some() {
        return Cli::new(strict).run();
    }
    Cli::from_agent(agent.build().expect("distinct profiles")).name("probe", "1.2.3").run()
}
