//! Paying in advance for serde's backtracking.
//!
//! serde tries each variant of an untagged enum in turn. Where two read the same part of a value, a recursive enum
//! doubles the work at each level, and nothing can stop it once it has begun. So its attempts are first made on the
//! schema, where they draw on the budget. A type may refuse what its schema allows, so no attempt counts as the last.

use std::collections::HashSet;

use super::checker::{Checker, Node, NodeId};
use super::kinds::Kinds;
use super::lenient::{MAX_VALUES, cost_of_reading};
use crate::budget;
use crate::json::{Json, MAX_DEPTH};

/// The steps of an attempt, which most often ends in an error with its message.
const ATTEMPT: usize = 4 * budget::VALUE;

pub(crate) struct Backtracking {
    /// Every key and choice in the schema. Any other may be an alias.
    names: HashSet<String>,
}

impl Backtracking {
    /// None for a type that serde reads in linear time.
    pub(crate) fn of(checker: &Checker) -> Option<Self> {
        if !checker.has_definitions || !checker.branch_pairs().any(|(one, other)| read_alike(checker, one, other)) {
            return None;
        }
        let mut names = HashSet::new();
        for node in checker.nodes() {
            names.extend(node.properties.iter().map(|property| property.name.clone()));
            names.extend(node.values().unwrap_or_default().iter().filter_map(Json::as_str).map(str::to_owned));
        }
        Some(Self { names })
    }

    /// Whether the budget covers the most that decoding `text` can take. A text that has passed its check has none.
    pub(crate) fn is_affordable(&self, checker: &Checker, text: &str) -> bool {
        if budget::left() == budget::UNLIMITED {
            return true;
        }
        if !budget::affords(cost_of_reading(text)) {
            return false;
        }
        // serde copies a whole value before its first attempt, so only a text that is JSON to the end can be tried.
        let Ok(value) = Json::parse_up_to(text, MAX_DEPTH, MAX_VALUES) else { return false };
        Attempts { checker, names: &self.names }.attempt(checker.root, &value);
        !budget::is_spent()
    }
}

/// Whether both branches of a union may read one list or object inside a value.
fn read_alike(checker: &Checker, one: &Node, other: &Node) -> bool {
    // serde also reads a struct from a list.
    let reads_lists = |node: &Node| node.kinds.has(Kinds::ARRAY) || !node.properties.is_empty();
    if one.kinds.has(Kinds::ARRAY) || other.kinds.has(Kinds::ARRAY) {
        return reads_lists(one) && reads_lists(other);
    }
    if !one.kinds.has(Kinds::OBJECT) || !other.kinds.has(Kinds::OBJECT) {
        return false;
    }
    let mut shares_a_container = one.takes_other_keys() || other.takes_other_keys();
    for property in &one.properties {
        let Some(namesake) = other.property(&property.name) else { continue };
        let (own, others) = (checker.node(property.node), checker.node(namesake.node));
        if own.is_const() && others.is_const() && own.tag() != others.tag() {
            return false;
        }
        if own.kinds.has(Kinds::CONTAINER) && others.kinds.has(Kinds::CONTAINER) {
            shares_a_container = true;
        }
    }
    shares_a_container
}

struct Attempts<'c> {
    checker: &'c Checker,
    names: &'c HashSet<String>,
}

impl Attempts<'_> {
    /// False if the type surely refuses the value, which ends the attempt around it.
    fn attempt(&self, id: NodeId, value: &Json<'_>) -> bool {
        let node = self.checker.node(id);
        if !Kinds::of(value).has(Kinds::CONTAINER) {
            // Nothing lies below it to be read twice, so it counts once however many variants try it.
            let may_take = |choice: &Node| choice.kinds.has(Kinds::of(value)) && !self.is_another_choice(choice, value);
            return budget::affords(value.own_weight()) && self.checker.choices(node).any(may_take);
        }
        if !node.branches.is_empty() {
            return self.union(node, value);
        }
        if !budget::affords(ATTEMPT + value.own_weight()) {
            return false;
        }
        match value {
            Json::Array(items) if node.kinds.has(Kinds::ARRAY) => {
                items.iter().enumerate().all(|(index, item)| self.attempt(node.item(index), item))
            }
            Json::Array(items) if !node.properties.is_empty() => {
                node.properties.iter().zip(items).all(|(property, item)| self.attempt(property.node, item))
            }
            Json::Object(entries) if node.kinds.has(Kinds::OBJECT) => {
                entries.iter().all(|(key, inner)| self.entry(node, key, inner))
            }
            _ => false,
        }
    }

    fn union(&self, union: &Node, value: &Json<'_>) -> bool {
        // The copy that the attempts are made on.
        budget::charge(value.weight() / 8);
        let mut may_succeed = false;
        for &branch in &union.branches {
            if !self.has_another_tag(self.checker.node(branch), value) && self.attempt(branch, value) {
                may_succeed = true;
            }
        }
        may_succeed
    }

    fn entry(&self, object: &Node, key: &str, value: &Json<'_>) -> bool {
        if let Some(id) = object.property(key).map(|property| property.node).or_else(|| object.other_key(key)) {
            return self.attempt(id, value);
        }
        if !self.names.contains(key) {
            for property in &object.properties {
                self.attempt(property.node, value);
            }
        }
        true
    }

    /// A tagged enum goes straight to its variant, wherever the tag stands.
    fn has_another_tag(&self, branch: &Node, value: &Json<'_>) -> bool {
        branch.properties.iter().any(|property| {
            let tag = self.checker.node(property.node);
            tag.is_const() && self.is_another_choice(tag, value.at(&property.name))
        })
    }

    fn is_another_choice(&self, node: &Node, value: &Json<'_>) -> bool {
        let (Some(listed), Some(text)) = (node.listed(), value.as_str()) else { return false };
        !listed.has_string(text) && self.names.contains(text)
    }
}
