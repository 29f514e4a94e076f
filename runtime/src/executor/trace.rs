//! `tracing` spans, named and attributed by OpenTelemetry's GenAI conventions.

use tracing::Span;
use tracing::field::{Empty, debug};

use super::Executor;
use crate::call::{Scope, ToolCall, ToolResult};
use crate::json::clip;

#[inline]
pub(super) fn span(call: &ToolCall) -> Span {
    // A model chose the name and the id, and a subscriber may print them to a terminal.
    tracing::info_span!(
        "execute_tool",
        otel.name = %format_args!("execute_tool {}", clip(call.name(), 128).escape_debug()),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = &*clip(call.name(), 128),
        gen_ai.tool.call.id = &*clip(call.id(), 128),
        "gen_ai.tool.type" = "function",
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
    )
}

pub(super) fn record_arguments(executor: &Executor, call: &ToolCall, scope: &Scope) {
    if executor.config.trace_content {
        let masked = executor.secrets(scope).masked(call.arguments());
        Span::current().record("gen_ai.tool.call.arguments", masked.as_deref().unwrap_or(call.arguments()));
    }
}

pub(super) fn record_result(executor: &Executor, result: &ToolResult) {
    if let Some(error) = result.error() {
        let span = Span::current();
        span.record("error.type", debug(error.kind()));
        span.record("otel.status_code", "ERROR");
    }
    if executor.config.trace_content {
        Span::current().record("gen_ai.tool.call.result", result.text());
    }
}
