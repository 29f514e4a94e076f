//! Whatever a tool's schema says that its calls are not held to.

use super::{Finding, Severity};
use crate::arguments::Format;
use crate::json::OwnedJson;
use crate::schema::{FULL_ONLY, GapKind, Site, allows_type, each_site, is_never};
use crate::tool::{MISMATCH_ADVICE, Tool};

/// Keywords that JSON Schema itself only describes a string with.
const CONTENT: [&str; 3] = ["contentEncoding", "contentMediaType", "contentSchema"];

pub(super) fn findings(tool: &Tool) -> Vec<Finding> {
    let mut findings = Findings { tool, list: Vec::new() };
    findings.gaps();
    let plan = tool.plan_or_empty();
    for fault in &plan.checker.pattern_faults {
        findings.add(Severity::Fault, "", fault.clone());
    }
    for key in &plan.checker.shadowed_keys {
        let message = format!(
            "an untagged enum may be read as an earlier variant without `{key}`, and such a call is refused; \
             put larger variants first"
        );
        findings.add(Severity::Warning, "", message);
    }
    each_site(&mut plan.normal.clone(), &mut |site, schema| {
        findings.keywords(site, schema);
        findings.format(site, schema);
        if tool.trials().is_some_and(|trials| site.depth() > 0 && trials.refuses_its_kind(site, schema)) {
            let message = format!("its type does not read what its schema asks for; {MISMATCH_ADVICE}");
            findings.add(Severity::Fault, &site.path(), message);
        }
        if tool.trials().is_some_and(|trials| trials.drops_its_null(site)) {
            let message = "serde reads null as `None` in this `Option<Option<T>>` field, as if it were left out; \
                           make it a parameter, or give it `#[serde(default, deserialize_with = ..)]`";
            findings.add(Severity::Warning, &site.path(), message.into());
        }
    });
    findings.list
}

struct Findings<'t> {
    tool: &'t Tool,
    list: Vec<Finding>,
}

impl Findings<'_> {
    fn gaps(&mut self) {
        let is_full = self.tool.rules().validates_fully();
        for gap in &self.tool.plan_or_empty().gaps {
            let (severity, message) = match &gap.kind {
                GapKind::Invalid(text) => {
                    (Severity::Fault, format!("`{text}` is not valid JSON Schema, and is left out"))
                }
                _ if is_full => continue,
                GapKind::Unresolved(pointer) => {
                    (Severity::Fault, format!("the reference {pointer} is not followed, so it allows any value"))
                }
                GapKind::OverlappingOneOf => {
                    (Severity::Warning, "only full validation refuses a value that fits two choices of `oneOf`".into())
                }
                GapKind::ClosedPart => {
                    let message = "only full validation holds one part's `additionalProperties` against another's keys";
                    (Severity::Warning, message.into())
                }
            };
            self.add(severity, &gap.path, message);
        }
    }

    fn keywords(&mut self, site: &Site, schema: &OwnedJson) {
        if !self.tool.rules().validates_fully() && !is_never(schema) {
            for keyword in FULL_ONLY.iter().map(|group| group[0]).filter(|keyword| schema.has(keyword)) {
                self.add(Severity::Warning, &site.path(), format!("`{keyword}` is enforced only by full validation"));
            }
        }
        for keyword in CONTENT.iter().filter(|keyword| schema.has(keyword)) {
            self.add(Severity::Warning, &site.path(), format!("`{keyword}` is not enforced"));
        }
    }

    fn format(&mut self, site: &Site, schema: &OwnedJson) {
        let Some(format) = schema.at("format").as_str() else { return };
        if !allows_type(schema, "string") {
            if Format::named(format).is_some() {
                self.add(Severity::Warning, &site.path(), format!("the format `{format}` applies only to a string"));
            }
            return;
        }
        let verdict = match self.tool.trials() {
            Some(trials) if Format::named(format).is_some() || trials.refuses_nonsense(site) => return,
            // Inside flatten, a trial cannot tell a type that parses its text from a `String`.
            Some(_) => "is enforced only if its type parses it",
            None => "is not enforced",
        };
        self.add(Severity::Warning, &site.path(), format!("the format `{format}` {verdict}"));
    }

    fn add(&mut self, severity: Severity, path: &str, message: String) {
        self.list.push(Finding { severity, tool: self.tool.name().to_owned(), path: path.to_owned(), message });
    }
}
