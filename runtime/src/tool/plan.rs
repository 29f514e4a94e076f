//! Everything about a tool's arguments that is worked out once.

use std::sync::{LazyLock, OnceLock};

use super::{Needs, SchemaFn};
use crate::arguments::Checker;
#[cfg(feature = "validate")]
use crate::arguments::FullValidator;
use crate::json::{OwnedJson, object};
use crate::schema::{Deriver, Dialect, Lowered, Schema, normalise};
use crate::sync::catch;

/// The property that `on_duplicate = confirm` adds.
pub(super) const CONFIRM_KEY: &str = "confirm_duplicate";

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
    pub(crate) needs: Needs,
    pub(super) output: Option<OutputPlan>,
    #[cfg(feature = "validate")]
    pub(super) full: OnceLock<Result<FullValidator, String>>,
    /// For each dialect, closed and open to unknown keys.
    pub(super) lowered: [[OnceLock<Box<Lowered>>; 2]; Dialect::COUNT],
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

/// Stands in for the plan of a tool that has none, and lends its checker to probes.
pub(super) static EMPTY: LazyLock<Plan> = LazyLock::new(|| {
    let schema = object! {"type": "object", "properties": object! {}};
    Plan::new(schema.clone(), schema, false)
});

impl Plan {
    pub(super) fn new(schema: OwnedJson, normal: OwnedJson, typed: bool) -> Self {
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
