//! Making a tool's plan.

use std::collections::HashSet;
use std::sync::OnceLock;

use super::input::Purpose;
use super::parameter::Parameter;
use super::plan::{DeclaredOutput, EMPTY, Flattened, OutputPlan, Plan};
use super::trials::{Trials, probe_call};
use super::{Body, Exit, Locking, Needs, OnDuplicate, Restored, Tool, signature};
#[cfg(feature = "validate")]
use crate::arguments::FullValidator;
use crate::arguments::{Backtracking, Checker};
use crate::json::{Json, OwnedJson, object};
use crate::name::is_mcp_name;
use crate::schema::{
    CONFIRM_KEY, Dialect, Lowered, RawSchema, Reading, Refinement, Schema, distinct_nulls, is_never, lower, merge,
    normalise, read_written, refine, sort_defaults, within_budget,
};
use crate::sync::catch;

impl Tool {
    /// The error says why the tool cannot be used.
    #[inline]
    pub(crate) fn plan(&self) -> Result<&Plan, &str> {
        let plan = self.0.definition.plan.get_or_init(|| catch(|| self.make_plan()).flatten());
        plan.as_ref().map_err(String::as_str)
    }

    pub(crate) fn plan_or_empty(&self) -> &Plan {
        self.plan().unwrap_or(&EMPTY)
    }

    pub(crate) fn lowered(&self, dialect: Dialect) -> &Lowered {
        let (plan, open) = (self.plan_or_empty(), self.rules().is_open());
        let reading = Reading { open, distinct_null: plan.checker.distinct_nulls.first() };
        plan.lowered[dialect as usize][usize::from(open)]
            .get_or_init(|| Box::new(lower(&plan.normal, dialect, reading)))
    }

    /// Why the tool cannot be used, if it cannot.
    pub(crate) fn flaw(&self) -> Option<&str> {
        match self.plan() {
            Err(flaw) => Some(flaw),
            #[cfg(feature = "validate")]
            Ok(plan) if self.rules().validates_fully() => {
                let validator = plan.full.get_or_init(|| FullValidator::compile(&plan.schema.0));
                if let Some(OutputPlan::Declared(declared)) = &plan.output {
                    // Compiled now, so that no call's budget pays for it. Its flaw shows with each output.
                    _ = declared.full_validator();
                }
                validator.as_ref().err().map(String::as_str)
            }
            Ok(_) => None,
        }
    }

    fn make_plan(&self) -> Result<Plan, String> {
        if let Body::Hosted(_, declaration) = &self.0.definition.body {
            written(declaration)?;
            return Ok(Plan::without_arguments());
        }
        if self.attributes().meta.as_ref().is_some_and(|meta| !meta.is_object()) {
            return Err("its `meta` is not a JSON object".into());
        }
        if self.attributes().mcp_name.as_deref().is_some_and(|name| !is_mcp_name(name)) {
            return Err("its `mcp_name` is not 1 to 128 letters, digits, `_`, `-` and `.`".into());
        }
        let (parameters, output) = match self.peek(&probe_call(String::new()), Purpose::Describe) {
            Exit::Described { parameters, output } => (parameters, output),
            Exit::Failed(error) => {
                return Err(match error.source() {
                    Some(source) => source.to_string(),
                    None => error.to_string(),
                });
            }
            _ => (Vec::new(), None),
        };
        let mut plan = self.plan_arguments(&parameters)?;
        plan.needs = parameters.iter().map(|parameter| parameter.needs).max().unwrap_or(Needs::Nothing);
        if self.is_canned() {
            plan.needs = Needs::Control;
        }
        plan.output = match &self.attributes().output_schema {
            Some(schema) => Some(declare_output(&written(schema)?)?),
            None => output.map(|of| OutputPlan::Derived(of, OnceLock::new())),
        };
        plan.is_plain = plan.needs == Needs::Nothing
            && self.attributes().locking == Locking::None
            && self.attributes().output_schema.is_none();
        Ok(plan)
    }

    fn plan_arguments(&self, parameters: &[Parameter]) -> Result<Plan, String> {
        if let Some(parameter) = parameters.iter().find(|parameter| parameter.is_injected && parameter.has_options) {
            return Err(format!("parameter `{}` is injected, so `#[arg]` does not apply to it", parameter.name));
        }
        if parameters.iter().any(|parameter| parameter.has_key("")) {
            return Err("the model needs a name for its `_` parameter; write one, such as `_unused`".into());
        }
        let probe = |position, lead: &str| self.expected_fields(position, lead);
        let (derived, keys) = signature::derive(parameters, &self.attributes().argument_docs, &probe)?;
        let aliases = aliases(parameters);
        check_distinct(&keys, &aliases)?;
        let flattened = flattened(parameters, &keys);
        let mut plan = match &self.attributes().raw_schema {
            Some(raw) => {
                let schema = written(raw)?;
                within_budget(&schema, || self.plan_raw(schema.clone()))?
            }
            None => self.plan_derived(derived, parameters, &Trials { tool: self, flattened: &flattened })?,
        };
        for (position, parameter) in parameters.iter().enumerate() {
            if parameter.flatten {
                for key in &keys[position] {
                    plan.checker.assign(key, position);
                }
            } else if !parameter.is_injected {
                plan.checker.assign(parameter.name, position);
            }
        }
        let from_the_model = parameters.iter().filter(|parameter| !parameter.is_injected).count();
        if let [only] = &flattened[..]
            && from_the_model == 1
            && !only.is_optional
        {
            plan.whole = Some(only.position);
        }
        Ok(Plan { aliases, flattened, ..plan })
    }

    fn plan_raw(&self, mut schema: OwnedJson) -> Result<Plan, String> {
        let restored = &self.attributes().restored;
        let normal = if restored.is_some() { normalise(&schema)? } else { read_written(&schema)? };
        let root = self.refined(self.object_root(normal.schema, Some(&mut schema))?)?;
        if !self.attributes().refinements.is_empty() {
            schema = root.clone();
        }
        let mut checker = Checker::compile(&root, false);
        checker.distinct_nulls = match restored {
            Some(Restored { distinct_null }) => distinct_null.iter().cloned().collect(),
            None => distinct_nulls(&root),
        };
        Ok(Plan { gaps: normal.gaps, ..Plan::new(schema, root, checker) })
    }

    fn plan_derived(&self, derived: OwnedJson, parameters: &[Parameter], trials: &Trials<'_>) -> Result<Plan, String> {
        let mut root = self.refined(self.object_root(derived, None)?)?;
        sort_defaults(&mut root);
        let mut enforced = root.clone();
        trials.mark_formats(&mut enforced);
        let mut checker = within_budget(&enforced, || Ok(Checker::compile(&enforced, true)))?;
        if let Some(fault) = checker.pattern_faults.pop() {
            return Err(fault);
        }
        // A variant that the choices leave out would pass for an alias.
        if self.attributes().refinements.iter().any(|(_, refinement)| matches!(refinement, Refinement::Choices(_))) {
            checker.takes_variant_aliases = false;
        }
        checker.distinct_nulls = trials.distinct_nulls(&root, parameters);
        Ok(Plan { backtracking: Backtracking::of(&checker), ..Plan::new(root.clone(), root, checker) })
    }

    fn refined(&self, mut root: OwnedJson) -> Result<OwnedJson, String> {
        for (path, refinement) in &self.attributes().refinements {
            refine(&mut root, path, refinement)?;
        }
        Ok(root)
    }

    /// Holds the root to an object, and adds the confirmation of a duplicate where the tool asks for one.
    fn object_root(&self, mut normal: OwnedJson, written: Option<&mut OwnedJson>) -> Result<OwnedJson, String> {
        let definitions = normal.remove("$defs");
        let mut extra = object! {"type": "object"};
        if self.attributes().on_duplicate == OnDuplicate::Confirm {
            if normal.at("properties").has(CONFIRM_KEY) {
                return Err(format!("`on_duplicate = confirm` needs the parameter name `{CONFIRM_KEY}` for itself"));
            }
            let description = "Set to true only to start this tool again while an earlier call of it is still running.";
            let property = object! {"type": "boolean", "description": description, "default": false};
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

/// `keys` has the root keys of each parameter.
fn flattened(parameters: &[Parameter], keys: &[Vec<String>]) -> Vec<Flattened> {
    let mut flattened = Vec::new();
    for (position, parameter) in parameters.iter().enumerate() {
        if parameter.flatten {
            flattened.push(Flattened {
                position,
                own_keys: keys[position].clone(),
                keys_of_others: [keys[..position].concat(), keys[position + 1..].concat()].concat(),
                is_optional: parameter.is_optional_group(),
            });
        }
    }
    flattened
}

/// Each alias, with the name that it stands for.
fn aliases(parameters: &[Parameter]) -> Vec<(String, String)> {
    let mut aliases = Vec::new();
    for parameter in parameters {
        for &alias in &parameter.about.aliases {
            aliases.push((alias.to_owned(), parameter.name.to_owned()));
        }
    }
    aliases
}

fn check_distinct(keys: &[Vec<String>], aliases: &[(String, String)]) -> Result<(), String> {
    let mut seen = HashSet::new();
    for key in keys.iter().flatten().chain(aliases.iter().map(|(alias, _)| alias)) {
        if !seen.insert(key) {
            return Err(format!("two parameters are named `{key}`"));
        }
    }
    Ok(())
}

fn written(schema: &RawSchema) -> Result<OwnedJson, String> {
    match &schema.0 {
        Ok(json) if json.is_object() => Ok(json.clone()),
        Ok(Json::Bool(true)) => Ok(object! {}),
        Ok(_) => Err("its schema is not a JSON object".into()),
        Err(flaw) => Err(flaw.clone()),
    }
}

fn declare_output(schema: &OwnedJson) -> Result<OutputPlan, String> {
    let checker = within_budget(schema, || Ok(Checker::compile(&normalise(schema)?.schema, false)))?;
    Ok(OutputPlan::Declared(Box::new(DeclaredOutput {
        checker,
        schema: Schema(schema.clone()),
        #[cfg(feature = "validate")]
        full: OnceLock::new(),
    })))
}
