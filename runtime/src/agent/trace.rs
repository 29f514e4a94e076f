//! `tracing` spans for runs and for requests, by OpenTelemetry's GenAI conventions. They hold no content.

use tracing::Span;
use tracing::field::{Empty, debug};

use super::{AgentError, Step};
use crate::call::Scope;
use crate::json::clip;
use crate::model::{Finish, ModelError, Reply, Request, Usage};

pub(super) fn run_span(model: &str, conversation: &str, run: &str) -> Span {
    tracing::info_span!(
        "invoke_agent",
        otel.name = "invoke_agent",
        gen_ai.operation.name = "invoke_agent",
        gen_ai.request.model = model,
        gen_ai.conversation.id = conversation,
        toolwright.run.id = run,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
    )
}

pub(super) fn request_span(model: &str, request: &Request<'_>, scope: &Scope) -> Span {
    tracing::info_span!(
        "chat",
        otel.name = %format_args!("chat {model}"),
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.request.model = model,
        gen_ai.request.max_tokens = request.max_output_tokens(),
        gen_ai.request.temperature = request.temperature(),
        gen_ai.request.top_p = request.top_p(),
        gen_ai.conversation.id = scope.conversation_id(),
        gen_ai.response.model = Empty,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
    )
}

/// `steps` are those made under this span, so that a run which was resumed counts nothing twice.
pub(super) fn record_run(span: &Span, steps: &[Step], error: Option<&AgentError>) {
    if span.is_disabled() {
        return;
    }
    if let Some(usage) = steps.iter().filter_map(|step| step.reply().usage()).reduce(|sum, usage| sum + usage) {
        record_usage(span, usage);
    }
    if let Some(error) = error {
        record_error(span, error.kind());
    }
}

pub(super) fn record_reply(span: &Span, outcome: &Result<Reply, ModelError>) {
    let reply = match outcome {
        Ok(reply) => reply,
        Err(error) => return record_error(span, error.kind()),
    };
    // A provider chose this name, and a subscriber may print it to a terminal.
    span.record("gen_ai.response.model", reply.model().map(|name| clip(name, 128)).as_deref());
    span.record("gen_ai.response.finish_reasons", finish_reason(reply));
    if let Some(usage) = reply.usage() {
        record_usage(span, usage);
    }
}

fn finish_reason(reply: &Reply) -> &'static str {
    match reply.finish() {
        Finish::Complete if !reply.calls().is_empty() => "tool_call",
        Finish::Complete | Finish::Continue => "stop",
        Finish::Cut => "length",
        Finish::Refused => "content_filter",
        Finish::Failed(_) => "error",
    }
}

fn record_usage(span: &Span, usage: Usage) {
    // The conventions count cached tokens as input too.
    span.record(
        "gen_ai.usage.input_tokens",
        usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write),
    );
    span.record("gen_ai.usage.output_tokens", usage.output);
    span.record("gen_ai.usage.cache_read.input_tokens", usage.cache_read);
    span.record("gen_ai.usage.cache_creation.input_tokens", usage.cache_write);
}

fn record_error(span: &Span, kind: impl std::fmt::Debug) {
    span.record("error.type", debug(kind));
    span.record("otel.status_code", "ERROR");
}
