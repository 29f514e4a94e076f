//! What [`Registry::check`](super::Registry::check) finds.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::definitions::Lowering;
use super::{Catalog, Finding, Severity, enforcement};
use crate::schema::{Dialect, each_site};

/// A registry's tools as one provider would take them. It prints as a list, so `assert!(report.is_ok(), "{report}")`
/// makes a good test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    findings: Vec<Finding>,
    sizes: Vec<(String, usize)>,
}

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
        let mut seen = HashSet::new();
        report.findings.retain(|finding| seen.insert(finding.to_string()));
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
        for finding in enforcement::findings(tool) {
            self.add(finding.severity, name, &finding.path, finding.message);
        }
        each_site(&mut tool.plan_or_empty().normal.clone(), &mut |site, schema| {
            let is_parameter = site.depth() == 1 && site.property().is_some();
            if is_parameter && !schema.has("description") && !schema.has("const") {
                self.add(Severity::Warning, name, &site.path(), "no description".into());
            }
        });
    }

    fn add(&mut self, severity: Severity, tool: &str, path: &str, message: String) {
        self.findings.push(Finding { severity, tool: tool.to_owned(), path: path.to_owned(), message });
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        self.sizes.iter().try_for_each(|(tool, bytes)| writeln!(f, "{bytes:>7} bytes  {tool}"))
    }
}
