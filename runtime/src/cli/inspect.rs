//! `list`, `schema` and `check`.

use serde::Serialize;

use super::console::{out, out_json, out_line};
use super::{Exit, Outcome};
use crate::registry::Registry;
use crate::schema::{Dialect, Schema, is_required};
use crate::tool::Tool;

#[derive(Serialize)]
struct Listed<'t> {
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

pub(super) fn list(registry: &Registry, json: bool) -> Outcome {
    let tools = registry.tools();
    if json {
        let listed = tools.iter().map(|tool| Listed {
            name: tool.name(),
            title: tool.title(),
            description: tool.description(),
            flags: flags(tool),
            effects: tool.effects(),
            tags: tool.tags(),
            parameters: &tool.lowered(Dialect::Mcp).schema,
            output: tool.output_schema(),
        });
        return out_json(&listed.collect::<Vec<_>>());
    }
    for tool in &tools {
        let schema = &tool.lowered(Dialect::Mcp).schema.0;

        let parameter = |name: &str| format!("{name}{}", if is_required(schema, name) { "" } else { "?" });
        let parameters: Vec<_> = schema.at("properties").entries().iter().map(|(name, _)| parameter(name)).collect();
        let flags = flags(tool).iter().map(|flag| format!(" [{flag}]")).collect::<String>();
        out_line(&format!("{}({}){flags}", tool.name(), parameters.join(", ")))?;
        let summary = tool.description().and_then(|text| text.split("\n\n").next());
        summary.map_or(Ok(()), |summary| out_line(&format!("    {}", summary.replace('\n', " "))))?;
    }
    Ok(())
}

pub(super) fn schema(registry: &Registry, dialect: Dialect) -> Outcome {
    out_json(&registry.definitions(dialect))
}

pub(super) fn check(registry: &Registry, dialects: &[Dialect]) -> Outcome {
    let dialects = if dialects.is_empty() { Dialect::ALL } else { dialects };
    let reports: Vec<_> = dialects.iter().map(|dialect| (dialect, registry.check(*dialect))).collect();
    if let [(_, report)] = &reports[..] {
        out(&report.to_string())?;
    } else {
        // What holds in every dialect is said once.
        let is_common = |finding| reports.iter().all(|(_, report)| report.findings().contains(finding));
        let common =
            reports.iter().take(1).flat_map(|(_, report)| report.findings()).filter(|finding| is_common(finding));
        common.map(ToString::to_string).try_for_each(|finding| out_line(&finding))?;
        for (dialect, report) in &reports {
            let bytes: usize = report.sizes().iter().map(|(_, bytes)| bytes).sum();
            out_line(&format!("{dialect}: {}, {bytes} bytes", if report.is_ok() { "ok" } else { "has faults" }))?;
            report
                .findings()
                .iter()
                .filter(|finding| !is_common(finding))
                .try_for_each(|finding| out_line(&format!("    {finding}")))?;
        }
    }
    if reports.iter().all(|(_, report)| report.is_ok()) { Ok(()) } else { Err(Exit::Failure(None)) }
}
