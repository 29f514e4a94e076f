//! `list`, `schema` and `check`.

use serde::Serialize;

use super::console::{out, out_json, out_line};
use super::{CommandResult, EarlyExit};
use crate::registry::{Registry, Report};
use crate::schema::{Dialect, Schema, is_required};
use crate::tool::Tool;

#[derive(Serialize)]
struct ToolListing<'t> {
    name: &'t str,
    title: Option<&'t str>,
    description: Option<&'t str>,
    flags: Vec<&'static str>,
    effects: &'t [String],
    tags: &'t [String],
    parameters: &'t Schema,
    output: Option<&'t Schema>,
}

fn flags(tool: &Tool) -> Vec<&'static str> {
    let all = [
        (tool.is_read_only(), "read_only"),
        (tool.is_idempotent(), "idempotent"),
        (tool.is_destructive(), "destructive"),
        (tool.is_cancellable(), "cancellable"),
        (tool.may_need_approval(), "needs_approval"),
        (tool.is_hosted(), "hosted"),
    ];
    all.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ListFormat {
    Text,
    Json,
}

pub(super) fn list(registry: &Registry, format: ListFormat) -> CommandResult {
    match format {
        ListFormat::Text => list_as_text(&registry.tools()),
        ListFormat::Json => list_as_json(&registry.tools()),
    }
}

fn list_as_json(tools: &[Tool]) -> CommandResult {
    let listed = tools.iter().map(|tool| ToolListing {
        name: tool.name(),
        title: tool.title(),
        description: tool.description(),
        flags: flags(tool),
        effects: tool.effects(),
        tags: tool.tags(),
        parameters: &tool.lowered(Dialect::Mcp).schema,
        output: tool.output_schema(),
    });
    out_json(&listed.collect::<Vec<_>>())
}

fn list_as_text(tools: &[Tool]) -> CommandResult {
    for tool in tools {
        let schema = &tool.lowered(Dialect::Mcp).schema.0;
        let parameter = |name: &str| format!("{name}{}", if is_required(schema, name) { "" } else { "?" });
        let parameters: Vec<_> = schema.at("properties").entries().iter().map(|(name, _)| parameter(name)).collect();
        let flags = flags(tool).iter().map(|flag| format!(" [{flag}]")).collect::<String>();
        out_line(&format!("{}({}){flags}", tool.name(), parameters.join(", ")))?;
        if let Some(description) = tool.description() {
            let first_paragraph = description.split("\n\n").next().unwrap_or_default();
            out_line(&format!("    {}", first_paragraph.replace('\n', " ")))?;
        }
    }
    Ok(())
}

pub(super) fn schema(registry: &Registry, dialect: Dialect) -> CommandResult {
    out_json(&registry.definitions(dialect))
}

pub(super) fn check(registry: &Registry, dialects: &[Dialect]) -> CommandResult {
    let dialects = if dialects.is_empty() { Dialect::ALL } else { dialects };
    let reports: Vec<_> = dialects.iter().map(|dialect| (*dialect, registry.check(*dialect))).collect();
    if let [(_, report)] = &reports[..] {
        out(&report.to_string())?;
    } else {
        print_reports(&reports)?;
    }
    if reports.iter().all(|(_, report)| report.is_ok()) { Ok(()) } else { Err(EarlyExit::AlreadyReported) }
}

/// What holds in every dialect is said once, and the rest under each dialect's name.
fn print_reports(reports: &[(Dialect, Report)]) -> CommandResult {
    let Some((_, first)) = reports.first() else { return Ok(()) };
    let is_common = |finding| reports.iter().all(|(_, report)| report.findings().contains(finding));
    for finding in first.findings() {
        if is_common(finding) {
            out_line(&finding.to_string())?;
        }
    }
    for (dialect, report) in reports {
        let status = if report.is_ok() { "ok" } else { "has faults" };
        let bytes: usize = report.sizes().iter().map(|(_, bytes)| bytes).sum();
        out_line(&format!("{dialect}: {status}, {bytes} bytes"))?;
        for finding in report.findings() {
            if !is_common(finding) {
                out_line(&format!("    {finding}"))?;
            }
        }
    }
    Ok(())
}
