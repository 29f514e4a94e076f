//! Everything about a tool's arguments that is worked out once.

use std::sync::{LazyLock, OnceLock};

use super::{Needs, SchemaFn};
#[cfg(feature = "validate")]
use crate::arguments::FullValidator;
use crate::arguments::{Backtracking, Checker};
use crate::json::{OwnedJson, object};
use crate::schema::{Deriver, Dialect, Gap, Lowered, Schema, normalise, stand_in_names};
use crate::sync::catch;

pub(crate) struct Plan {
    pub(super) schema: Schema,
    /// The schema in normal form.
    pub(crate) normal: OwnedJson,
    pub(crate) checker: Checker,
    pub(super) backtracking: Option<Backtracking>,
    pub(crate) gaps: Vec<Gap>,
    /// Pairs of an alias and the root key that it stands for.
    pub(crate) aliases: Vec<(String, String)>,
    /// The same for the names under which a provider is told of keys that it would refuse.
    pub(super) stand_in_names: Vec<(String, String)>,
    pub(super) flattened: Vec<Flattened>,
    /// The position of a flattened parameter that is all the arguments.
    pub(super) whole: Option<usize>,
    pub(crate) needs: Needs,
    /// Whether a call is nothing but the body: it has no context, no lock to take and no output to check.
    pub(super) is_plain: bool,
    pub(super) output: Option<OutputPlan>,
    #[cfg(feature = "validate")]
    pub(super) full: OnceLock<Result<FullValidator, String>>,
    /// For each dialect, closed and open to unknown keys.
    pub(super) lowered: [[OnceLock<Box<Lowered>>; 2]; Dialect::COUNT],
}

/// A parameter whose fields are arguments themselves.
pub(super) struct Flattened {
    pub(super) position: usize,
    /// Empty for a map.
    pub(super) own_keys: Vec<String>,
    pub(super) keys_of_others: Vec<String>,
    /// Whether it may be left out whole.
    pub(super) is_optional: bool,
}

impl Flattened {
    pub(super) fn owns(&self, key: &str) -> bool {
        let is_among = |keys: &[String]| keys.iter().any(|other| other == key);
        if self.own_keys.is_empty() { !is_among(&self.keys_of_others) } else { is_among(&self.own_keys) }
    }
}

pub(super) enum OutputPlan {
    Derived(SchemaFn, OnceLock<Option<Schema>>),
    Declared(Box<DeclaredOutput>),
}

pub(super) struct DeclaredOutput {
    pub(super) schema: Schema,
    pub(super) checker: Checker,
    #[cfg(feature = "validate")]
    pub(super) full: OnceLock<Result<FullValidator, String>>,
}

#[cfg(feature = "validate")]
impl DeclaredOutput {
    pub(super) fn full_validator(&self) -> &Result<FullValidator, String> {
        self.full.get_or_init(|| FullValidator::compile(&self.schema.0))
    }
}

/// Stands in for the plan of a tool that has none, and lends its checker to probes.
pub(super) static EMPTY: LazyLock<Plan> = LazyLock::new(Plan::without_arguments);

impl Plan {
    pub(super) fn without_arguments() -> Self {
        let schema = object! {"type": "object", "properties": object! {}};
        Self::new(schema.clone(), schema.clone(), Checker::compile(&schema, false))
    }

    pub(super) fn new(schema: OwnedJson, normal: OwnedJson, checker: Checker) -> Self {
        Self {
            schema: Schema(schema),
            checker,
            stand_in_names: stand_in_names(&normal),
            normal,
            backtracking: None,
            gaps: Vec::new(),
            aliases: Vec::new(),
            flattened: Vec::new(),
            whole: None,
            needs: Needs::Nothing,
            is_plain: false,
            output: None,
            #[cfg(feature = "validate")]
            full: OnceLock::new(),
            lowered: Default::default(),
        }
    }

    pub(super) fn output_schema(&self) -> Option<&Schema> {
        match self.output.as_ref()? {
            OutputPlan::Declared(declared) => Some(&declared.schema),
            OutputPlan::Derived(of, schema) => {
                // A type whose `JsonSchema` panics has no output schema.
                schema.get_or_init(|| catch(|| derive_output(*of)).unwrap_or(None)).as_ref()
            }
        }
    }
}

fn derive_output(of: SchemaFn) -> Option<Schema> {
    let mut deriver = Deriver::for_output();
    let mut root = deriver.derive(of, &|_| None);
    if !root.is_object() {
        root = object! {};
    }
    let normal = normalise(&deriver.finish(root)).ok()?;
    Some(Schema(normal.schema))
}
