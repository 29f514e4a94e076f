//! Values that are replaced wherever text leaves a tool.

use serde_json::json;
use toolwright::log::RunLog;
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, Attachment, BeforeCall, Context, Executor, Registry, Scope, Tool, ToolError, ToolOutput, ToolResult,
    Toolset, tool,
};

use crate::spans::recorded_spans;
use crate::support::*;

const KEY: &str = "sk-live-123";

/// The direct call of a tool with this outcome, in a registry with these secrets.
fn masked(secrets: &[&str], outcome: Result<ToolOutput, ToolError>) -> ToolResult {
    let mut builder = Registry::builder().with(Tool::from_fn("leak", move |(), _| std::future::ready(outcome.clone())));
    for secret in secrets {
        builder = builder.secret(secret);
    }
    call_now(&builder.build().unwrap(), "leak", "{}")
}

#[test]
fn a_secret_is_replaced_in_a_result() {
    assert_eq!(masked(&[KEY], Ok(format!("{KEY} and {KEY}!").into())).text(), "[secret] and [secret]!");
}

#[test]
fn a_secret_is_replaced_in_an_error_and_its_source() {
    let result = masked(&[KEY], Err(std::io::Error::other(format!("401 for {KEY}")).into()));
    assert_eq!(result.text(), "Error: 401 for [secret]");
    assert!(!format!("{result:?}").contains(KEY));
}

#[test]
fn a_source_without_a_secret_keeps_its_type() {
    let result = masked(&[KEY], Err(std::io::Error::other("gone").into()));
    assert!(result.error().unwrap().source().unwrap().is::<std::io::Error>());
}

#[test]
fn a_secret_is_replaced_as_json_escapes_it() {
    let password = "pa\"ss\\word\n";
    let result = masked(&[password], ToolOutput::json(&json!({"password": password})));
    assert_eq!(result.text(), r#"{"password":"[secret]"}"#);
    assert!(result.is_json());
}

#[test]
fn json_that_a_replacement_breaks_is_no_longer_called_json() {
    assert!(!masked(&["1234"], ToolOutput::json(&json!({"pin": 1234}))).is_json());
}

#[test]
fn no_part_of_two_secrets_that_overlap_is_left() {
    assert_eq!(masked(&["abcd", "cdef"], Ok("<abcdef>".into())).text(), "<[secret]>");
}

#[test]
fn a_long_secret_is_replaced_where_an_error_quotes_only_its_start() {
    let key = format!("sk-{}", "0123456789".repeat(20));
    let output = json!({"count": key});
    let tool = Tool::from_fn("leak", move |(), _| std::future::ready(Ok(output.clone())))
        .with_output_schema(json!({"properties": {"count": {"type": "integer"}}}));
    let result = call_now(&Registry::builder().with(tool).secret(key).build().unwrap(), "leak", "{}");
    assert_has(result.text(), &["breaks its schema", "[secret]"]);
    assert!(!result.text().contains("0123"), "{}", result.text());
}

#[test]
fn an_empty_secret_replaces_nothing() {
    assert_eq!(masked(&[""], Ok("text".into())).text(), "text");
}

#[test]
fn a_secret_is_replaced_in_text_attachments_links_and_file_names() {
    let output = ToolOutput::new("See these.")
        .with_attachment(Attachment::from_bytes("text/plain", format!("key={KEY}")).with_name(KEY))
        .with_attachment(Attachment::from_url("image/png", format!("https://example.com/a?key={KEY}")));
    let expected = [
        Attachment::from_bytes("text/plain", "key=[secret]").with_name("[secret]"),
        Attachment::from_url("image/png", "https://example.com/a?key=[secret]"),
    ];
    assert_eq!(masked(&[KEY], Ok(output)).attachments(), expected);
}

#[tool]
async fn chatty(context: &Context) -> Result<(), ToolError> {
    context.progress(format!("using {KEY}"));
    context.update(format!("first {KEY}"));
    context.update(format!("second {KEY}"));
    Err(ToolError::internal(format!("detail {KEY}")))
}

#[tool]
async fn plain() -> &'static str {
    KEY
}

#[test]
fn a_secret_is_replaced_in_the_updates_that_the_direct_call_lists() {
    let registry = registry_of([Toolset::builder("set").with(chatty_tool()).secret(KEY).build()]);
    assert_eq!(call_now(&registry, "chatty", "{}").updates(), ["first [secret]", "second [secret]"]);
}

#[tokio::test]
async fn an_executor_replaces_its_own_secrets_its_registrys_and_the_scopes() {
    let registry = || Registry::builder().with(plain_tool());
    let unmasked = registry().build().unwrap();
    let of_executor = Executor::builder(unmasked.clone()).secret(KEY).build();
    let of_registry = Executor::new(registry().secret(KEY).build().unwrap().hide(["other"]));
    assert_eq!(texts(&of_executor.run(calls(&["plain"])).await), ["[secret]"]);
    assert_eq!(texts(&of_registry.run(calls(&["plain"])).await), ["[secret]"]);
    let in_scope = Executor::new(unmasked).run(calls(&["plain"])).scope(Scope::new().with_secret(KEY)).await;
    assert_eq!(texts(&in_scope), ["[secret]"]);
}

#[tokio::test]
async fn a_secret_is_replaced_before_the_text_is_cut() {
    let executor = Executor::builder(registry_of([plain_tool()])).secret(KEY).max_output_bytes(5).build();
    assert_eq!(executor.run(calls(&["plain"])).await[0].full_text(), "[secret]");
}

#[tokio::test]
async fn a_middleware_never_sees_a_secret() {
    let executor = Executor::builder(registry_of([plain_tool()]))
        .secret(KEY)
        .around_call(async |call, _, next| ToolResult::new(&call, Ok(next.run().await.text().to_uppercase().into())));
    assert_eq!(texts(&executor.build().run(calls(&["plain"])).await), ["[SECRET]"]);
}

fn leaking_agent() -> toolwright::AgentBuilder {
    let model = ScriptedModel::new().reply(reply_of(calls(&["plain", "chatty"]))).text("Done.");
    Agent::builder(model).tools(registry_of([plain_tool(), chatty_tool()]))
}

#[tokio::test]
async fn no_event_of_a_run_holds_a_secret() {
    let mut stream = leaking_agent().build().unwrap().run("Go.").scope(Scope::new().with_secret(KEY)).stream();
    let mut heard = String::new();
    while let Some(event) = stream.next().await {
        heard += &format!("{event:?}\n");
    }
    assert_has(&heard, &["using [secret]", "first [secret]", "second [secret]", "detail [secret]"]);
    assert!(!heard.contains(KEY), "{heard}");
}

#[tokio::test]
async fn the_paused_event_holds_no_secret_that_a_hook_put_into_the_arguments() {
    let executor = Executor::builder(registry_of([Trace::default().tool("pay", 0).needs_approval()]))
        .before_call(|_, _| BeforeCall::Arguments(json!({"key": KEY}).to_string()))
        .secret(KEY);
    let agent = Agent::builder(ScriptedModel::new().call("pay", "{}")).tools(executor.build()).pause_for_approval();
    let event = agent.build().unwrap().run("Go.").stream().for_client().next().await.unwrap();
    assert_eq!(serde_json::to_value(event).unwrap()["pending"][0]["arguments"], r#"{"key":"[secret]"}"#);
}

#[tokio::test]
async fn no_secret_reaches_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let agent = leaking_agent().log(RunLog::open(folder.path().join("log.sqlite")).unwrap()).build().unwrap();
    agent.run("Go.").scope(Scope::new().with_secret(KEY)).await.unwrap();
    let mut stored = String::new();
    for file in std::fs::read_dir(folder.path()).unwrap() {
        stored += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
    }
    assert_has(&stored, &["detail [secret]"]);
    assert!(!stored.contains(KEY));
}

#[tokio::test]
async fn no_span_holds_a_secret_even_one_that_a_hook_put_into_the_arguments() {
    let executor = Executor::builder(registry_of([Trace::default().tool("echo", 0)]))
        .before_call(|_, _| BeforeCall::Arguments(json!({"key": KEY}).to_string()))
        .secret(KEY)
        .trace_content(true)
        .build();
    let spans = recorded_spans(executor.run(calls(&["echo"]))).await;
    assert_eq!(spans[0].fields["gen_ai.tool.call.arguments"], r#"{"key":"[secret]"}"#);
    assert_eq!(spans[0].fields["gen_ai.tool.call.result"], r#"{"key":"[secret]"}"#);
}

#[tokio::test]
async fn a_secret_is_replaced_in_the_error_of_a_prepare_hook() {
    let database = Toolset::builder("database").secret(KEY).prepare(async || Err(format!("bad password {KEY}").into()));
    let error = registry_of([database.build()]).prepare().await.unwrap_err();
    assert_eq!(error.to_string(), "\"database\" could not be prepared: bad password [secret]");
}
