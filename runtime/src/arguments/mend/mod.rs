//! The slow path's walk: checks a tree against the schema, coerces what has one reading, and collects every fault.

mod object;
mod union;
mod variant;

use std::collections::HashMap;

use super::checker::{Checker, IntegerWidth, Node, NodeId};
use super::coerce::Coercion;
use super::faults::{Faults, PathSegment};
use super::kinds::Kinds;
use super::lenient::Leniency;
use super::repair::{Repair, Repairs};
use super::wording;
use crate::budget;
use crate::json::{Json, Lexer, Num};
use variant::may_be_an_enum;
pub(super) use variant::{NamePlace, UnknownVariant};

/// How far the walk may go to make a value fit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tolerance {
    /// Change nothing, and take `5.0` for an integer, as JSON Schema does.
    Validate,
    /// Change nothing.
    Check,
    /// Only what the declared schemas themselves invite: aliases, `5.0` for an integer, and null for a value left out.
    Adapt,
    Coerce,
}

#[derive(Default)]
pub(super) struct Aliases {
    /// For an object's schema and a key, the property that the key stands for.
    pub(super) keys: HashMap<(NodeId, String), String>,
    /// For an enum's schema and a name, the one or two variants that the name may stand for.
    pub(super) variants: HashMap<(NodeId, String), Vec<String>>,
}

#[derive(Clone, Copy)]
pub(super) struct MendOptions<'c> {
    pub(super) checker: &'c Checker,
    pub(super) aliases: &'c Aliases,
    pub(super) tolerance: Tolerance,
    /// Whether keys that the schema does not name are let through.
    pub(super) open: bool,
    /// Whether numbers have lost their source text.
    pub(super) parsed: bool,
    pub(super) leniency: Leniency,
}

/// A key that the schema does not name, which the Rust type may yet know as an alias.
pub(super) struct UnknownKey<'a> {
    /// The schema of the object that holds it.
    pub(super) object: NodeId,
    pub(super) path: Vec<PathSegment<'a>>,
    pub(super) key: String,
}

pub(super) struct Mender<'c, 'a> {
    options: MendOptions<'c>,
    path: Vec<PathSegment<'a>>,
    /// While a branch is being tried only success matters, so the walk stops at the first fault and words nothing.
    speculative: bool,
    failed: bool,
    pub(super) faults: Faults,
    pub(super) repairs: Repairs,
    pub(super) unknown_keys: Vec<UnknownKey<'a>>,
    pub(super) unknown_variants: Vec<UnknownVariant<'a>>,
}

impl<'c, 'a> Mender<'c, 'a> {
    pub(super) fn run(options: MendOptions<'c>, node: NodeId, value: &mut Json<'a>) -> Self {
        let mut mender = Self {
            options,
            path: Vec::new(),
            speculative: false,
            failed: false,
            faults: Faults::default(),
            repairs: Repairs::default(),
            unknown_keys: Vec::new(),
            unknown_variants: Vec::new(),
        };
        mender.value(node, value);
        mender
    }

    fn value(&mut self, id: NodeId, value: &mut Json<'a>) {
        if self.gave_up() || !budget::affords(value.own_weight()) {
            return;
        }
        let checker = self.options.checker;
        let node = checker.node(id);
        if is_obvious(node, value) {
            return;
        }
        let may_be_alias = checker.takes_variant_aliases && self.options.tolerance >= Tolerance::Adapt;
        if may_be_alias && may_be_an_enum(checker, node) && self.aliased_variant(id, value) {
            return;
        }
        if !node.branches.is_empty() {
            return self.union(node, value);
        }
        if !node.kinds.has(self.kind_of(value)) && !self.convert(node, value) {
            return self.mismatch(node, value);
        }
        match value {
            Json::Object(entries) => self.object(id, entries),
            Json::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.inside(PathSegment::Index(index), node.item(index), item);
                    if self.gave_up() {
                        return;
                    }
                }
            }
            _ => {}
        }
        if !self.gave_up() {
            self.check_constraints(node, value);
        }
    }

    fn kind_of(&self, value: &Json<'a>) -> Kinds {
        let is_whole = self.options.tolerance == Tolerance::Validate && matches!(value.as_num(), Some(Num::Int(_)));
        if is_whole { Kinds::INTEGER } else { Kinds::of(value) }
    }

    fn inside(&mut self, segment: PathSegment<'a>, node: NodeId, value: &mut Json<'a>) {
        self.path.push(segment);
        self.value(node, value);
        self.path.pop();
    }

    fn convert(&mut self, node: &Node, value: &mut Json<'a>) -> bool {
        let is_whole_number = node.kinds.has(Kinds::INTEGER) && matches!(value.as_num(), Some(Num::Int(_)));
        let needed = if is_whole_number { Tolerance::Adapt } else { Tolerance::Coerce };
        if self.options.tolerance < needed {
            return false;
        }
        let coercion = self.coercion();
        if node.kinds.has(Kinds::NULL) && coercion.means_no_value(node, value) {
            *value = Json::Null;
            self.repairs.note(Repair::NoValue);
            return true;
        }
        coercion.convert(node, value, &mut self.repairs)
    }

    fn coercion(&self) -> Coercion<'c> {
        let depth = self.options.leniency.depth.saturating_sub(self.path.len());
        let leniency = Leniency { unclosed_root: false, depth, ..self.options.leniency };
        Coercion { checker: self.options.checker, parsed: self.options.parsed, leniency }
    }

    fn check_constraints(&mut self, node: &Node, value: &mut Json<'a>) {
        if let Some(constraints) = &node.constraints
            && !constraints.allows(value)
        {
            if self.options.tolerance == Tolerance::Coerce
                && let Some(other) = node.listed().and_then(|listed| listed.respelled(value))
                && constraints.allows(&other)
            {
                *value = other;
                self.repairs.note(Repair::ValueSpelling);
            } else {
                return self.mismatch(node, value);
            }
        }
        if let Some(IntegerWidth { min, max }) = node.width
            && let Some(number) = value.as_num()
            && !(Num::Int(min)..=Num::Int(max)).contains(&number)
        {
            self.fault(|| format!("expected an integer from {min} to {max}, got {}", wording::got(value)));
        }
        if node.is_f32 && value.as_num().is_some_and(|number| (number.as_f64() as f32).is_infinite()) {
            self.fault(|| "the number is too large".into());
        }
        // The bound on nesting ends a cycle of `allOf` references, which consumes no input.
        if !node.all_of.is_empty() && self.options.leniency.depth > self.path.len() {
            let outer = self.options;
            self.options = MendOptions { tolerance: Tolerance::Validate, open: true, ..outer };
            self.options.leniency.depth -= 1;
            for &other in &node.all_of {
                self.value(other, value);
            }
            self.options = outer;
        }
    }

    fn mismatch(&mut self, node: &Node, value: &Json<'a>) {
        let checker = self.options.checker;
        self.fault(|| wording::mismatch(checker, node, value));
    }

    fn fault(&mut self, words: impl FnOnce() -> String) {
        self.failed = true;
        if !self.speculative {
            self.faults.add(&self.path, words);
        }
    }

    fn gave_up(&self) -> bool {
        (self.speculative && self.failed) || budget::is_spent()
    }
}

/// Whether it is a string or a short integer that needs no further look.
fn is_obvious(node: &Node, value: &Json<'_>) -> bool {
    match value {
        // A union may have other plans for it.
        _ if !node.branches.is_empty() => false,
        Json::String(_) => node.obvious.kinds.has(Kinds::STRING),
        Json::Number(text) => {
            let Some(number) = Lexer::new(text).small_integer() else { return false };
            let fits_width = |width: IntegerWidth| (width.min..=width.max).contains(&number.into());
            node.obvious.integers.contains(&number) && node.width.is_none_or(fits_width)
        }
        _ => false,
    }
}
