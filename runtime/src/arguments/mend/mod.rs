//! The slow path's walk: checks a tree against the schema, coerces what has one reading, and collects every fault.

mod object;
mod union;

use std::collections::HashMap;

use super::checker::{Checker, Node, NodeId};
use super::coerce::{Coercion, respelled};
use super::faults::{Faults, Step};
use super::kinds::Kinds;
use super::lenient::Leniency;
use super::repair::{Repair, Repairs};
use super::wording;
use crate::json::{Json, Num};

/// How far the walk may go to make a value fit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    /// Change nothing, and take `5.0` for an integer, as JSON Schema does.
    Judge,
    /// Change nothing.
    Check,
    /// Only what the declared schemas themselves invite: aliases, and null for a value left out.
    Adapt,
    Coerce,
}

/// For an object's schema and a key, the property that the key stands for.
pub(super) type Aliases = HashMap<(NodeId, String), String>;

#[derive(Clone, Copy)]
pub(super) struct Terms<'c> {
    pub(super) checker: &'c Checker,
    pub(super) aliases: &'c Aliases,
    pub(super) effort: Effort,
    /// Whether keys that the schema does not name are let through.
    pub(super) open: bool,
    pub(super) parsed: bool,
    pub(super) leniency: Leniency,
}

/// A key that the schema does not name, which the Rust type may yet know as an alias.
pub(super) struct Stranger<'a> {
    pub(super) object: NodeId,
    pub(super) path: Vec<Step<'a>>,
    pub(super) key: String,
}

pub(super) struct Walk<'c, 'a> {
    terms: Terms<'c>,
    path: Vec<Step<'a>>,
    /// In a trial only success matters, so the walk stops at the first fault and words nothing.
    trial: bool,
    failed: bool,
    /// Bounds the work that nested unions can cause.
    fuel: usize,
    pub(super) faults: Faults,
    pub(super) repairs: Repairs,
    pub(super) strangers: Vec<Stranger<'a>>,
}

impl<'c, 'a> Walk<'c, 'a> {
    pub(super) fn run(terms: Terms<'c>, node: NodeId, value: &mut Json<'a>) -> Self {
        let mut walk = Self {
            terms,
            path: Vec::new(),
            trial: false,
            failed: false,
            fuel: 200_000 + 64 * value.size(),
            faults: Faults::default(),
            repairs: Repairs::default(),
            strangers: Vec::new(),
        };
        walk.value(node, value);
        if walk.fuel == 0 {
            walk.faults = Faults::default();
            walk.faults.add(&[], || "the value could be read in too many ways to check; send a simpler one".into());
        }
        walk
    }

    fn value(&mut self, id: NodeId, value: &mut Json<'a>) {
        if !self.spend(1) || self.gave_up() {
            return;
        }
        let node = self.terms.checker.node(id);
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
                    self.inside(Step::Index(index), node.item(index), item);
                }
            }
            _ => {}
        }
        if !self.gave_up() {
            self.constraints(node, value);
        }
    }

    fn kind_of(&self, value: &Json<'a>) -> Kinds {
        let is_whole = self.terms.effort == Effort::Judge && matches!(value.as_num(), Some(Num::Int(_)));
        if is_whole { Kinds::INTEGER } else { Kinds::of(value) }
    }

    fn inside(&mut self, step: Step<'a>, node: NodeId, value: &mut Json<'a>) {
        self.path.push(step);
        self.value(node, value);
        self.path.pop();
    }

    fn convert(&mut self, node: &Node, value: &mut Json<'a>) -> bool {
        if self.terms.effort < Effort::Coerce {
            return false;
        }
        let coercion = self.coercion();
        if node.kinds.has(Kinds::NULL) && coercion.means_no_value(node, value) {
            *value = Json::Null;
            self.repairs.note(Repair::NoValue);
            return true;
        }
        let was_text = value.as_str().is_some();
        let converted = coercion.convert(node, value, &mut self.repairs);
        if converted && was_text && !self.trial {
            // What was one string is now a tree, which has earned its own fuel.
            self.fuel += 64 * value.size();
        }
        converted
    }

    fn coercion(&self) -> Coercion<'c> {
        let depth = self.terms.leniency.depth.saturating_sub(self.path.len());
        let leniency = Leniency { unclosed_root: false, depth, ..self.terms.leniency };
        Coercion { checker: self.terms.checker, parsed: self.terms.parsed, leniency }
    }

    fn constraints(&mut self, node: &Node, value: &mut Json<'a>) {
        if let Some(limits) = node.limits.as_ref().filter(|limits| !limits.allows(value)) {
            match respelled(node, value).filter(|other| self.terms.effort == Effort::Coerce && limits.allows(other)) {
                Some(other) => {
                    *value = other;
                    self.repairs.note(Repair::ValueSpelling);
                }
                None => return self.mismatch(node, value),
            }
        }
        if let Some(((least, most), number)) = node.width.zip(value.as_num())
            && !(number >= Num::Int(least) && number <= Num::Int(most))
        {
            self.fault(|| format!("expected an integer from {least} to {most}, got {}", wording::got(value)));
        }
        // The bound on nesting ends a cycle of `allOf` references, which consumes no input.
        if !node.also.is_empty() && self.terms.leniency.depth > self.path.len() {
            let outer = self.terms;
            self.terms = Terms { effort: Effort::Judge, open: true, ..outer };
            self.terms.leniency.depth -= 1;
            node.also.iter().for_each(|&other| self.value(other, value));
            self.terms = outer;
        }
    }

    fn mismatch(&mut self, node: &Node, value: &Json<'a>) {
        let checker = self.terms.checker;
        self.fault(|| wording::mismatch(checker, node, value));
    }

    fn fault(&mut self, words: impl FnOnce() -> String) {
        self.failed = true;
        if !self.trial {
            self.faults.add(&self.path, words);
        }
    }

    fn gave_up(&self) -> bool {
        self.trial && self.failed
    }

    fn spend(&mut self, fuel: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(fuel);
        self.failed |= self.fuel == 0;
        self.fuel > 0
    }
}
