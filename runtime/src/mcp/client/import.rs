//! A server's tools as [`Tool`]s.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::call::{MakeCall, RemoteTool};
use super::options::ClientOptions;
use super::wire::Mirror;
use super::{McpWarning, McpWarningKind};
use crate::budget;
use crate::json::{Json, clip};
use crate::name::{portable, starts_like_a_name};
use crate::schema::STEPS_PER_BYTE;
use crate::tool::Tool;

/// The steps that reading a server's schemas may take in all, besides those that each tool has of its own.
const SHARED_STEPS: usize = 256_000_000;
const STEPS_PER_TOOL: usize = 25_000;

const READ_ONLY: &str = "readOnlyHint";
const DESTRUCTIVE: &str = "destructiveHint";
const IDEMPOTENT: &str = "idempotentHint";
const OPEN_WORLD: &str = "openWorldHint";

#[derive(Default)]
pub(super) struct Imported {
    pub(super) tools: Vec<Tool>,
    /// Each of those by the server's own name, with the arguments that its calls repeat in headers.
    pub(super) callable: HashMap<String, Vec<Mirror>>,
    /// One for each tool that is not among them.
    pub(super) warnings: Vec<McpWarning>,
}

/// Reads one list. A tool that cannot be used is left out, so that it does not take the server's others with it.
pub(super) struct Importer {
    options: Arc<ClientOptions>,
    make_call: MakeCall,
    needs_mirrors: bool,
    names: HashSet<String>,
    shared_steps: usize,
}

struct LeftOut {
    kind: McpWarningKind,
    reason: String,
}

fn unusable(reason: impl Into<String>) -> LeftOut {
    LeftOut { kind: McpWarningKind::Unusable, reason: reason.into() }
}

impl Importer {
    pub(super) fn new(options: Arc<ClientOptions>, make_call: MakeCall, needs_mirrors: bool) -> Self {
        Self { options, make_call, needs_mirrors, names: HashSet::new(), shared_steps: SHARED_STEPS }
    }

    /// Takes the JSON text of each tool.
    pub(super) fn import_all(mut self, listed: &[String]) -> Imported {
        let mut imported = Imported::default();
        for text in listed {
            let listed = Json::parse(text).unwrap_or_default();
            let name = listed.text("name");
            if self.options.disabled_tools.iter().any(|disabled| disabled == name) {
                continue;
            }
            match self.import(&listed, text.len()) {
                Ok((tool, mirrors)) => {
                    imported.tools.push(tool);
                    imported.callable.insert(name.to_owned(), mirrors);
                }
                Err(LeftOut { kind, reason }) => {
                    let (server, tool) = (self.options.name.clone(), Some(clip(name, 200).into_owned()));
                    imported.warnings.push(McpWarning { kind, server, tool, reason });
                }
            }
        }
        imported
    }

    fn import(&mut self, listed: &Json<'_>, length: usize) -> Result<(Tool, Vec<Mirror>), LeftOut> {
        if listed.text("name").is_empty() {
            return Err(unusable("it has no name"));
        }
        if listed.at("execution").at("taskSupport").is("required") {
            return Err(unusable("it can only be called as a task"));
        }
        let tool = self.define(listed);
        if !self.names.insert(tool.name().to_owned()) {
            return Err(unusable("another has its name"));
        }
        // The first `flaw()` reads the schema and keeps its verdict, so a spent budget shows in the second.
        _ = budget::within(self.shared_steps + STEPS_PER_TOOL + STEPS_PER_BYTE * length, || {
            tool.flaw();
            self.shared_steps = self.shared_steps.min(budget::left());
        });
        if let Some(flaw) = tool.flaw() {
            return Err(unusable(flaw));
        }
        if let Some(lock) = &self.options.pin
            && let Some(departure) = lock.departure(&self.name_in_registry(&tool), &tool)
        {
            return Err(LeftOut { kind: McpWarningKind::Withheld, reason: departure.into() });
        }
        if !self.needs_mirrors {
            return Ok((tool, Vec::new()));
        }
        Ok((tool, Mirror::all_in(listed.at("inputSchema")).map_err(unusable)?))
    }

    fn define(&self, listed: &Json<'_>) -> Tool {
        let remote_name = listed.text("name");
        let output_schema = listed.at("outputSchema");
        // The closure keeps the server's own name, which is how the mapping is reversed.
        let remote = RemoteTool { name: remote_name.into(), has_output_schema: output_schema.is_object() };
        let make_call = self.make_call.clone();
        let call = move |arguments: Map<String, Value>, context| make_call(remote.clone(), arguments.into(), context);
        let input_schema = match listed.at("inputSchema") {
            Json::Null => json!({"type": "object"}),
            schema => schema.to_value(),
        };
        let annotations = listed.at("annotations");
        let title = listed.at("title").as_str().or(annotations.at("title").as_str()).unwrap_or(remote_name);
        let mut tool = Tool::from_fn(local_name(remote_name, &self.options.prefix), call)
            .with_title(title)
            .with_description(listed.text("description"))
            .with_raw_schema(input_schema)
            .with_argument_rules(self.options.rules);
        if output_schema.is_object() {
            tool = tool.with_output_schema(output_schema.to_value());
        }
        let hints = hints_in(annotations);
        tool = if self.options.trusts_hints { as_hinted(tool, &hints) } else { tool.destructive() };
        tool.set(|attributes| attributes.server_hints = hints)
    }

    fn name_in_registry(&self, tool: &Tool) -> String {
        match self.options.prefix.as_str() {
            "" => tool.name().to_owned(),
            prefix => format!("{prefix}_{}", tool.name()),
        }
    }
}

/// A name that every provider takes, once the prefix stands before it.
fn local_name(remote_name: &str, prefix: &str) -> String {
    // Providers take 64 characters, and one is kept for an underscore.
    let room = 63_usize.saturating_sub(prefix.len());
    let mut name = portable(remote_name, room).into_owned();
    if prefix.is_empty() && !starts_like_a_name(&name) {
        name.insert(0, '_');
    }
    name
}

fn hints_in(annotations: &Json<'_>) -> BTreeMap<String, bool> {
    let mut hints = BTreeMap::new();
    for name in [READ_ONLY, DESTRUCTIVE, IDEMPOTENT, OPEN_WORLD] {
        if let Json::Bool(value) = annotations.at(name) {
            hints.insert(name.to_owned(), *value);
        }
    }
    hints
}

/// An absent hint has the default that MCP gives it.
fn as_hinted(mut tool: Tool, hints: &BTreeMap<String, bool>) -> Tool {
    if hints.get(IDEMPOTENT) == Some(&true) {
        tool = tool.idempotent();
    }
    if hints.get(READ_ONLY) == Some(&true) {
        tool.read_only()
    } else if hints.get(DESTRUCTIVE) == Some(&false) {
        tool
    } else {
        tool.destructive()
    }
}
