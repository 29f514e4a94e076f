//! The `tracing` spans of runs, requests and calls.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use toolwright::model::{ModelError, ModelErrorKind, Reply, Usage};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Executor, ExecutorBuilder};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::nested::relay_tool;
use crate::support::*;

#[derive(Clone, Debug)]
pub struct RecordedSpan {
    name: &'static str,
    parent: Option<&'static str>,
    pub fields: BTreeMap<&'static str, String>,
}

impl Visit for RecordedSpan {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.fields.insert(field.name(), value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.fields.insert(field.name(), format!("{value:?}"));
    }
}

#[derive(Clone, Default)]
struct Recording(Arc<Mutex<Vec<(Id, RecordedSpan)>>>);

impl<S: tracing::Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recording {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let parent = context.span(id).unwrap().parent().map(|parent| parent.name());
        let mut span = RecordedSpan { name: attributes.metadata().name(), parent, fields: BTreeMap::new() };
        attributes.record(&mut span);
        self.0.lock().unwrap().push((id.clone(), span));
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        let mut spans = self.0.lock().unwrap();
        let (_, span) = spans.iter_mut().rfind(|(other, _)| other == id).unwrap();
        values.record(span);
    }
}

/// The spans that `work` makes on this thread, in the order in which they begin.
pub async fn recorded_spans(work: impl IntoFuture) -> Vec<RecordedSpan> {
    // With a single subscriber, tracing would let another test's thread decide that a span is of no interest.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let recording = Recording::default();
    let _guard = tracing::subscriber::set_default(tracing_subscriber::registry().with(recording.clone()));
    work.await;
    recording.0.lock().unwrap().iter().map(|(_, span)| span.clone()).collect()
}

// Calls

fn multiplier() -> ExecutorBuilder {
    Executor::builder(registry_of([multiply_tool()]))
}

async fn span_of_call(executor: ExecutorBuilder, arguments: &str) -> RecordedSpan {
    recorded_spans(executor.build().call(&call("multiply", "c1", arguments))).await.remove(0)
}

#[tokio::test]
async fn a_calls_span_follows_the_genai_conventions_with_or_without_content() {
    for has_content in [false, true] {
        let span = span_of_call(multiplier().trace_content(has_content), TWO_AND_THREE).await;
        assert_eq!(span.fields["otel.name"], "execute_tool multiply");
        assert_eq!(span.fields["gen_ai.tool.name"], "multiply");
        assert_eq!(span.fields["gen_ai.tool.call.id"], "c1");
    }
}

#[tokio::test]
async fn a_calls_span_holds_no_content_unless_asked() {
    let span = format!("{:?}", span_of_call(multiplier(), r#"{"a": 111, "b": 2}"#).await);
    assert!(!span.contains("111"), "{span}");
    assert!(!span.contains("222"), "{span}");
}

#[tokio::test]
async fn a_calls_span_holds_its_arguments_and_result_on_request() {
    let span = span_of_call(multiplier().trace_content(true), TWO_AND_THREE).await;
    assert_eq!(span.fields["gen_ai.tool.call.arguments"], TWO_AND_THREE);
    assert_eq!(span.fields["gen_ai.tool.call.result"], "6");
}

#[tokio::test]
async fn a_failed_calls_span_has_an_error_status() {
    assert_eq!(span_of_call(multiplier(), "{}").await.fields["otel.status_code"], "ERROR");
}

#[tokio::test]
async fn a_nested_calls_span_lies_inside_that_of_its_parent() {
    let executor = Executor::new(registry_of([relay_tool(), multiply_tool()]));
    let spans = recorded_spans(executor.call(&call("relay", "top", r#"{"name": "multiply"}"#))).await;
    let tree: Vec<_> = spans.iter().map(|span| (span.fields["gen_ai.tool.call.id"].as_str(), span.parent)).collect();
    assert_eq!(tree, [("top", None), ("top/1", Some("execute_tool"))]);
}

// Runs and requests

fn two_steps() -> ScriptedModel {
    let first = reply_of([call("multiply", "1", TWO_AND_THREE)]).with_usage(Usage::new(10, 2).with_cache(30, 20));
    ScriptedModel::new().reply(first.with_model("m-1")).reply(Reply::new("Six.").with_usage(Usage::new(5, 1)))
}

async fn spans_of_run(model: ScriptedModel) -> Vec<RecordedSpan> {
    let agent = Agent::builder(model).tools(multiplier().build()).build().unwrap();
    recorded_spans(agent.conversation_with_id("ticket-7").prompt("Go.")).await
}

#[tokio::test]
async fn requests_and_calls_lie_inside_their_runs_span() {
    let tree: Vec<_> = spans_of_run(two_steps()).await.iter().map(|span| (span.name, span.parent)).collect();
    let run = Some("invoke_agent");
    assert_eq!(tree, [("invoke_agent", None), ("chat", run), ("execute_tool", run), ("chat", run)]);
}

#[tokio::test]
async fn a_requests_span_names_the_model_and_counts_cached_tokens_as_input() {
    let fields = spans_of_run(two_steps()).await.remove(1).fields;
    assert_eq!(fields["otel.name"], "chat scripted");
    assert_eq!(fields["gen_ai.response.model"], "m-1");
    assert_eq!(fields["gen_ai.response.finish_reasons"], "tool_call");
    assert_eq!(fields["gen_ai.usage.input_tokens"], "60");
    assert_eq!(fields["gen_ai.usage.cache_read.input_tokens"], "30");
    assert_eq!(fields["gen_ai.usage.output_tokens"], "2");
}

#[tokio::test]
async fn a_runs_span_names_the_conversation_and_sums_the_usage() {
    let fields = spans_of_run(two_steps()).await.remove(0).fields;
    assert_eq!(fields["gen_ai.conversation.id"], "ticket-7");
    assert_eq!(fields["gen_ai.usage.input_tokens"], "65");
    assert_eq!(fields["gen_ai.usage.output_tokens"], "3");
    assert_eq!(fields.get("otel.status_code"), None);
}

#[tokio::test]
async fn a_resumed_runs_span_counts_only_its_own_requests() {
    let tools = registry_of([multiply_tool().needs_approval()]);
    let agent = Agent::builder(two_steps()).tools(tools).pause_for_approval().build().unwrap();
    let mut run = agent.run("Go.").await.unwrap();
    run.approve("1").unwrap();
    assert_eq!(recorded_spans(agent.resume(run)).await[0].fields["gen_ai.usage.input_tokens"], "5");
}

#[tokio::test]
async fn a_providers_failure_marks_the_spans_of_the_request_and_the_run() {
    let spans = spans_of_run(ScriptedModel::new().error(ModelError::new(ModelErrorKind::RateLimited, "slow"))).await;
    assert_eq!(spans[0].fields["otel.status_code"], "ERROR");
    assert_eq!(spans[1].fields["otel.status_code"], "ERROR");
    assert_eq!(spans[1].fields["error.type"], "RateLimited");
}
