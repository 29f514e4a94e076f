//! Everything about a tool's arguments that is worked out once.

use std::collections::HashSet;
use std::sync::{LazyLock, OnceLock};

use super::definition::Body;
use super::glue::{Exit, Parameter, Purpose, SchemaFn};
use super::{Needs, OnDuplicate, Tool, ToolCall, signature};
#[cfg(feature = "validate")]
use crate::arguments::FullValidator;
use crate::arguments::{Checker, Decoder};
use crate::json::{Json, OwnedJson, object};
use crate::schema::{Deriver, Dialect, Lowered, RawSchema, Schema, is_never, lower, merge, normalise};
use crate::sync::catch;

/// The property that `on_duplicate = confirm` adds.
pub(crate) const CONFIRM_KEY: &str = "confirm_duplicate";

pub(crate) struct Plan {
    pub(super) schema: Schema,
    /// The schema in normal form.
    pub(crate) normal: OwnedJson,
    pub(crate) checker: Checker,
    pub(crate) unresolved: Vec<String>,
    pub(super) aliases: Vec<(String, String)>,
    /// For each flattened parameter: its position, and the root keys that belong to the others.
    pub(super) flattened: Vec<(usize, Vec<String>)>,
    /// The position of a flattened parameter that is all the arguments.
    pub(super) whole: Option<usize>,
    pub(super) needs: Needs,
    pub(super) output: Option<Output>,
    #[cfg(feature = "validate")]
    pub(super) full: OnceLock<Result<FullValidator, String>>,
    /// For each dialect, closed and open to unknown keys.
    lowered: [[OnceLock<Box<Lowered>>; 2]; Dialect::COUNT],
}

pub(super) enum Output {
    Derived(SchemaFn, OnceLock<Option<Schema>>),
    Declared(Box<DeclaredOutput>),
}

pub(super) struct DeclaredOutput {
    pub(super) schema: Schema,
    pub(super) checker: Checker,
    #[cfg(feature = "validate")]
    pub(super) full: OnceLock<Result<FullValidator, String>>,
}

/// Stands in for the plan of a tool that has none, and lends its checker to probes.
pub(super) static EMPTY: LazyLock<Plan> = LazyLock::new(|| {
    let schema = object! {"type": "object", "properties": object! {}};
    Plan::new(schema.clone(), schema, false)
});

impl Plan {
    fn new(schema: OwnedJson, normal: OwnedJson, typed: bool) -> Self {
        Self {
            schema: Schema(schema),
            checker: Checker::compile(&normal, typed),
            normal,
            unresolved: Vec::new(),
            aliases: Vec::new(),
            flattened: Vec::new(),
            whole: None,
            needs: Needs::Nothing,
            output: None,
            #[cfg(feature = "validate")]
            full: OnceLock::new(),
            lowered: Default::default(),
        }
    }

    pub(super) fn output_schema(&self) -> Option<&Schema> {
        match self.output.as_ref()? {
            Output::Declared(declared) => Some(&declared.schema),
            Output::Derived(of, schema) => {
                let derive = || {
                    let mut deriver = Deriver::for_output();
                    let root = deriver.derive(*of, &|_| None);
                    let root = if root.is_object() {
                        root
                    } else {
                        object! {}
                    };
                    normalise(&deriver.finish(root)).ok().map(|normal| Schema(normal.schema))
                };
                schema.get_or_init(|| catch(derive).ok().flatten()).as_ref()
            }
        }
    }
}

impl Tool {
    /// The error says why the tool cannot be used.
    #[inline]
    pub(crate) fn plan(&self) -> Result<&Plan, &str> {
        let plan = self.0.definition.plan.get_or_init(|| catch(|| self.make_plan()).and_then(|plan| plan));
        plan.as_ref().map_err(String::as_str)
    }

    pub(crate) fn plan_or_empty(&self) -> &Plan {
        self.plan().unwrap_or(&EMPTY)
    }

    pub(crate) fn lowered(&self, dialect: Dialect) -> &Lowered {
        let (plan, open) = (self.plan_or_empty(), self.rules().is_open());
        plan.lowered[dialect as usize][usize::from(open)].get_or_init(|| Box::new(lower(&plan.normal, dialect, open)))
    }

    /// Why the tool cannot be used, if it cannot.
    pub(crate) fn flaw(&self) -> Option<&str> {
        let plan = match self.plan() {
            Ok(plan) => plan,
            Err(flaw) => return Some(flaw),
        };
        #[cfg(feature = "validate")]
        if self.rules().validates_fully() {
            return plan.full.get_or_init(|| FullValidator::compile(&plan.schema.0)).as_ref().err().map(String::as_str);
        }
        _ = plan;
        None
    }

    fn make_plan(&self) -> Result<Plan, String> {
        let settings = self.settings();
        if let Body::Hosted(_, declaration) = &self.0.definition.body {
            let is_object = written(declaration)?.is_object();
            let plan = Plan::new(EMPTY.normal.clone(), EMPTY.normal.clone(), false);
            return if is_object { Ok(plan) } else { Err("its declaration is not a JSON object".into()) };
        }
        let (parameters, output) = match self.peek(&probe_call(String::new()), Purpose::Describe) {
            Exit::Described(parameters, output) => (parameters, output),
            Exit::Failed(error) => return Err(error.source().map_or_else(|| error.to_string(), ToString::to_string)),
            _ => (Vec::new(), None),
        };
        let mut plan = self.plan_arguments(&parameters)?;
        plan.needs = parameters.iter().map(|parameter| parameter.needs).max().unwrap_or(Needs::Nothing);
        if self.0.definition.stand_in.is_some() {
            plan.needs = Needs::Control;
        }
        plan.output = match &settings.output_schema {
            Some(schema) => Some(declare_output(written(schema)?)?),
            None => output.map(|of| Output::Derived(of, OnceLock::new())),
        };
        Ok(plan)
    }

    fn plan_arguments(&self, parameters: &[Parameter]) -> Result<Plan, String> {
        let settings = self.settings();
        if let Some(parameter) = parameters.iter().find(|parameter| parameter.is_injected && parameter.has_options) {
            return Err(format!("parameter `{}` is injected, so `#[arg]` does not apply to it", parameter.name));
        }
        let probe =
            |position, lead: &str| match self.peek(&probe_call(Decoder::probe_text(lead)), Purpose::Probe(position)) {
                Exit::Undecoded(error, _) => error.fields(),
                _ => None,
            };
        let (derived, keys) = signature::derive(parameters, &settings.argument_docs, &probe)?;
        let (mut schema, mut normal, unresolved) = match &settings.raw_schema {
            Some(raw) => {
                let normal = normalise(written(raw)?)?;
                (Some(written(raw)?.clone()), normal.schema, normal.unresolved)
            }
            None => (None, derived, Vec::new()),
        };
        let aliases = parameters.iter().flat_map(|parameter| {
            parameter.about.aliases.iter().map(|alias| ((*alias).to_owned(), parameter.name.to_owned()))
        });
        let aliases: Vec<_> = aliases.collect();
        let mut seen = HashSet::new();
        if let Some(key) =
            keys.iter().flatten().chain(aliases.iter().map(|(alias, _)| alias)).find(|key| !seen.insert(*key))
        {
            return Err(format!("two parameters are named `{key}`"));
        }
        normal = self.object_root(normal, schema.as_mut())?;
        let mut plan = Plan::new(schema.unwrap_or_else(|| normal.clone()), normal, settings.raw_schema.is_none());
        if let Some(pattern) = plan.checker.bad_patterns.first().filter(|_| settings.raw_schema.is_none()) {
            return Err(format!("the pattern `{pattern}` cannot be enforced; use regex-lite's syntax"));
        }
        let others = |own: usize| {
            keys.iter().enumerate().filter(move |(position, _)| *position != own).flat_map(|(_, keys)| keys)
        };
        let flattened = (0..parameters.len()).filter(|&position| parameters[position].flatten);
        plan.flattened = flattened.map(|position| (position, others(position).cloned().collect())).collect();
        if let ([(position, _)], 1) = (&plan.flattened[..], parameters.iter().filter(|it| !it.is_injected).count()) {
            plan.whole = Some(*position);
        }
        Ok(Plan { aliases, unresolved, ..plan })
    }

    /// Holds the root to an object, and adds the confirmation of a duplicate where the tool asks for one.
    fn object_root(&self, mut normal: OwnedJson, written: Option<&mut OwnedJson>) -> Result<OwnedJson, String> {
        let definitions = normal.remove("$defs");
        let mut extra = object! {"type": "object"};
        if self.settings().on_duplicate == OnDuplicate::Confirm {
            if normal.at("properties").has(CONFIRM_KEY) {
                return Err(format!("`on_duplicate = confirm` needs the parameter name `{CONFIRM_KEY}` for itself"));
            }
            let description = "Set to true only to start this tool again while an earlier call of it is still running.";
            let property = object! {"type": "boolean", "description": description};
            if !normal.has("properties") && !normal.has("anyOf") && !normal.has("additionalProperties") {
                extra.set("additionalProperties", true);
            }
            extra.set("properties", Json::Object(vec![(CONFIRM_KEY.into(), property.clone())]));
            if let Some(written) = written {
                let mut properties = written.get("properties").cloned().unwrap_or_else(|| object! {});
                properties.set(CONFIRM_KEY, property);
                written.set("properties", properties);
            }
        }
        let mut root = merge(normal, extra);
        root.set_some("$defs", definitions);
        if is_never(&root) {
            Err("its arguments are not a JSON object; flatten only a struct, a map or an enum".into())
        } else {
            Ok(root)
        }
    }
}

fn probe_call(text: String) -> ToolCall {
    ToolCall::identified("probe".into(), String::new(), text)
}

fn written(schema: &RawSchema) -> Result<&OwnedJson, String> {
    schema
        .0
        .as_ref()
        .map_err(String::clone)
        .and_then(|json| if json.is_object() { Ok(json) } else { Err("its schema is not a JSON object".into()) })
}

fn declare_output(schema: &OwnedJson) -> Result<Output, String> {
    Ok(Output::Declared(Box::new(DeclaredOutput {
        checker: Checker::compile(&normalise(schema)?.schema, false),
        schema: Schema(schema.clone()),
        #[cfg(feature = "validate")]
        full: OnceLock::new(),
    })))
}
