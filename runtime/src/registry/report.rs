//! What [`Registry::check`](super::Registry::check) finds.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Catalog;
use super::definitions::Lowering;
use crate::json::OwnedJson;
use crate::schema::{Dialect, branches};
use crate::tool::Tool;

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The model is told less than it could be: a description is missing, or a constraint or strictness is lost.
    Warning,
    /// The provider would refuse the request, a declared constraint is not enforced, or a tool gets the wrong state.
    Fault,
}

/// One thing that a check found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The tool's name; empty for the list as a whole.
    pub tool: String,
    /// The place in the arguments, such as `items[].sku`; empty for the tool as a whole.
    pub path: String,
    /// What was found.
    pub message: String,
}

/// A registry's tools as one provider would take them. It prints as a list, so `assert!(report.is_ok(), "{report}")`
/// makes a good test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    findings: Vec<Finding>,
    sizes: Vec<(String, usize)>,
}

/// Keywords that only full validation enforces.
const FULL_ONLY: [&str; 7] =
    ["not", "if", "contains", "propertyNames", "dependentRequired", "dependentSchemas", "dependencies"];

impl Report {
    /// Whether there is no fault. There may be warnings.
    pub fn is_ok(&self) -> bool {
        self.findings.iter().all(|finding| finding.severity != Severity::Fault)
    }

    /// Every fault and warning, in the order of the tools.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Each tool's name, with the bytes that its declaration takes.
    pub fn sizes(&self) -> &[(String, usize)] {
        &self.sizes
    }

    pub(super) fn of(catalog: &Catalog, dialect: Dialect) -> Self {
        let mut report = Self::default();
        for declared in catalog.offer.declarations(dialect) {
            report.sizes.push((declared.tool.name().to_owned(), declared.json.to_text().len()));
            if !declared.tool.is_hosted() {
                report.check_tool(&declared, dialect);
            }
        }
        for tool in catalog.offer.tools() {
            if tool.hosted_by().is_some_and(|(family, _)| family != dialect.family()) {
                report.add(Severity::Warning, tool.name(), "", "left out, because another provider hosts it".into());
            } else if tool.is_hosted() && tool.may_need_approval() {
                let message = "left out, because it needs approval and the provider would run it without asking";
                report.add(Severity::Warning, tool.name(), "", message.into());
            }
        }
        if let Some(most) = dialect.max_tools().filter(|most| report.sizes.len() > *most) {
            report.add(
                Severity::Fault,
                "",
                "",
                format!("there are {} tools, and a request takes {most}", report.sizes.len()),
            );
        }
        for fault in &catalog.faults {
            report.add(Severity::Fault, "", "", fault.error.to_string());
        }
        for tool in &catalog.shadowed {
            let message = "added twice with different state, and only ever gets the first; give one toolset a prefix";
            report.add(Severity::Fault, tool, "", message.into());
        }
        report
    }

    fn check_tool(&mut self, declared: &Lowering<'_>, dialect: Dialect) {
        let (tool, name) = (declared.tool, declared.tool.name());
        if tool.description().is_none() {
            self.add(Severity::Warning, name, "", "no description".into());
        }
        if declared.dialect != dialect {
            self.add(
                Severity::Warning,
                name,
                "",
                "sent non-strict, because the request's strict budget is spent".into(),
            );
        }
        for note in &tool.lowered(declared.dialect).notes {
            self.add(
                if note.refused { Severity::Fault } else { Severity::Warning },
                name,
                &note.path,
                note.message.clone(),
            );
        }
        let plan = tool.plan_or_empty();
        for pointer in &plan.unresolved {
            self.add(
                Severity::Fault,
                name,
                "",
                format!("the reference {pointer} is not followed, so it allows any value"),
            );
        }
        if !tool.rules().validates_fully() {
            for pattern in &plan.checker.bad_patterns {
                self.add(
                    Severity::Fault,
                    name,
                    "",
                    format!("the pattern {pattern} is enforced only by full validation"),
                );
            }
        }
        self.check_schema(tool, &plan.normal, "");
        for (name, schema) in plan.normal.at("$defs").entries() {
            self.check_schema(tool, schema, name);
        }
    }

    fn check_schema(&mut self, tool: &Tool, schema: &OwnedJson, path: &str) {
        for keyword in FULL_ONLY.iter().filter(|keyword| schema.has(keyword) && !tool.rules().validates_fully()) {
            self.add(Severity::Warning, tool.name(), path, format!("`{keyword}` is enforced only by full validation"));
        }
        for (name, property) in schema.at("properties").entries() {
            let inner = if path.is_empty() { name.to_string() } else { format!("{path}.{name}") };
            if path.is_empty() && !property.has("description") && !property.has("const") {
                self.add(Severity::Warning, tool.name(), &inner, "no description".into());
            }
            self.check_schema(tool, property, &inner);
        }
        if let Some(items) = schema.get("items") {
            self.check_schema(tool, items, &format!("{path}[]"));
        }
        for branch in branches(schema) {
            self.check_schema(tool, branch, path);
        }
    }

    fn add(&mut self, severity: Severity, tool: &str, path: &str, message: String) {
        let finding = Finding { severity, tool: tool.to_owned(), path: path.to_owned(), message };
        if !self.findings.iter().rev().take_while(|other| other.tool == tool).any(|other| *other == finding) {
            self.findings.push(finding);
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.severity == Severity::Fault { "fault" } else { "warning" })?;
        [&self.tool, &self.path, &self.message]
            .iter()
            .filter(|part| !part.is_empty())
            .try_for_each(|part| write!(f, ": {part}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        self.sizes.iter().try_for_each(|(tool, bytes)| writeln!(f, "{bytes:>7} bytes  {tool}"))
    }
}
