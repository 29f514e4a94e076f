//! An object's keys: repeats, aliases, spelling, nulls, and what is missing or unknown.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Mender, Tolerance, UnknownKey};
use crate::arguments::Repair;
use crate::arguments::checker::{ANY, Extra, Node, NodeId, Property};
use crate::arguments::faults::PathSegment;
use crate::arguments::kinds::Kinds;
use crate::arguments::spelling::{sole, spelling};
use crate::arguments::wording;
use crate::budget;
use crate::json::{Entries, Json};

const MAX_UNKNOWN_KEYS: usize = 8;

/// The value that a key came with first.
struct FirstValue<'v, 'a> {
    value: &'v Json<'a>,
    /// Made only if the key repeats, and then only once.
    canonical: Option<String>,
}

impl<'a> Mender<'_, 'a> {
    pub(super) fn object(&mut self, id: NodeId, entries: &mut Entries<'a>) {
        let checker = self.options.checker;
        let node = checker.node(id);
        if !budget::affords(node.cost_of_matching(entries.len())) {
            return;
        }
        if has_just_the_required_keys(node, entries) {
            for ((key, value), property) in entries.iter_mut().zip(&node.properties) {
                self.inside(PathSegment::Key(key.clone()), property.node, value);
            }
            return;
        }
        if self.options.tolerance >= Tolerance::Adapt {
            self.rename_keys(id, entries);
        }
        self.drop_repeats(entries);
        if self.options.tolerance >= Tolerance::Adapt {
            self.drop_absent(node, entries);
        }
        let present = presence(node, entries);
        for (property, &is_present) in node.properties.iter().zip(&present) {
            if !property.required || is_present {
                continue;
            }
            let expected = || format!("missing; expected {}", wording::expected(checker, checker.node(property.node)));
            self.key_fault(property.name.clone().into(), expected);
        }
        for (key, value) in entries {
            let named = node.property(key).map(|property| property.node);
            let by_pattern: Vec<_> = node.matching(key).collect();
            for &schema in named.iter().chain(&by_pattern) {
                self.inside(PathSegment::Key(key.clone()), schema, value);
            }
            if named.is_none() && by_pattern.is_empty() {
                let schema = node.other_key(key);
                if schema.is_none() {
                    self.unknown_key(id, key.clone(), &present);
                }
                self.inside(PathSegment::Key(key.clone()), schema.unwrap_or(ANY), value);
            }
            if self.gave_up() {
                return;
            }
        }
    }

    /// Keeps the key for the search for aliases, and refuses it unless the tool allows unknown keys.
    fn unknown_key(&mut self, id: NodeId, key: Cow<'a, str>, present: &[bool]) {
        let node = self.options.checker.node(id);
        let is_new = !self.unknown_keys.iter().any(|other| other.object == id && other.key == key);
        if !self.speculative && self.unknown_keys.len() < MAX_UNKNOWN_KEYS && is_new {
            self.unknown_keys.push(UnknownKey { object: id, path: self.path.clone(), key: key.to_string() });
        }
        if !(self.options.open && node.extra == Extra::Unstated) {
            let is_present = |name: &str| {
                node.properties.iter().zip(present).any(|(other, &was_sent)| was_sent && other.name == name)
            };
            self.key_fault(key.clone(), || wording::unknown_key(node, &key, is_present));
        }
    }

    fn key_fault(&mut self, key: Cow<'a, str>, words: impl FnOnce() -> String) {
        self.path.push(PathSegment::Key(key));
        self.fault(words);
        self.path.pop();
    }

    fn rename_keys(&mut self, id: NodeId, entries: &mut Entries<'a>) {
        let node = self.options.checker.node(id);
        if entries.iter().all(|(key, _)| node.property(key).is_some()) {
            return;
        }
        let present = presence(node, entries);
        for (key, _) in entries {
            if node.property(key).is_some() {
                continue;
            }
            if !self.options.aliases.keys.is_empty()
                && let Some(name) = self.options.aliases.keys.get(&(id, key.to_string()))
            {
                *key = name.clone().into();
                self.repairs.note(Repair::Alias);
            } else if self.options.tolerance == Tolerance::Coerce
                && let Some(property) = misspelt_property(node, key, &present)
            {
                *key = property.name.clone().into();
                self.repairs.note(Repair::KeySpelling);
            }
        }
    }

    fn drop_repeats(&mut self, entries: &mut Entries<'a>) {
        if are_few_and_distinct(entries) {
            return;
        }
        let mut first_values = HashMap::with_capacity(entries.len());
        let mut repeats = Vec::new();
        for (index, (key, value)) in entries.iter().enumerate() {
            let Some(first) = first_values.get_mut(key.as_ref()) else {
                first_values.insert(key.as_ref(), FirstValue { value, canonical: None });
                continue;
            };
            let canonical = first.canonical.get_or_insert_with(|| first.value.canonical());
            if *canonical != value.canonical() {
                self.key_fault(key.clone(), || {
                    format!("given twice, as {} and {}", wording::got(first.value), wording::got(value))
                });
            } else if self.options.tolerance == Tolerance::Coerce {
                repeats.push(index);
            } else {
                self.key_fault(key.clone(), || "given twice".into());
            }
        }
        if !repeats.is_empty() {
            self.repairs.note(Repair::RepeatedKey);
            let mut index = 0;
            entries.retain(|_| {
                let is_repeat = repeats.binary_search(&index).is_ok();
                index += 1;
                !is_repeat
            });
        }
    }

    /// Strict dialects make every key required, so null is how a model leaves one out.
    fn drop_absent(&mut self, node: &Node, entries: &mut Entries<'a>) {
        let coercion = self.coercion();
        let coerces = self.options.tolerance == Tolerance::Coerce;
        entries.retain_mut(|(key, value)| {
            let Some(property) = node.property(key) else { return true };
            if property.required {
                return true;
            }
            let schema = self.options.checker.node(property.node);
            let takes_null = self.options.checker.choices(schema).any(|choice| {
                choice.kinds.has(Kinds::NULL)
                    && choice.constraints.as_ref().is_none_or(|constraints| constraints.allows(&Json::Null))
            });
            if (value.is_null() && !takes_null) || (coerces && coercion.means_no_value(schema, value)) {
                self.repairs.note(Repair::NoValue);
                *value = Json::Null;
                return takes_null;
            }
            true
        });
    }
}

/// The one property that `key` is another spelling of, unless that was sent too.
fn misspelt_property<'n>(node: &'n Node, key: &str, present: &[bool]) -> Option<&'n Property> {
    if node.properties.is_empty() {
        return None;
    }
    let wanted = spelling(key);
    let alike = node.properties.iter().zip(present).filter(|(property, _)| property.spelling == wanted);
    let (property, &is_present) = sole(alike)?;
    // A map takes the key as it is, unless that would leave the call short of a required one.
    let belongs_to_map = node.other_key(key).is_some() && !property.required;
    if is_present || belongs_to_map { None } else { Some(property) }
}

/// For each of the node's properties, whether it was sent.
fn presence(node: &Node, entries: &Entries<'_>) -> Vec<bool> {
    node.properties.iter().map(|property| entries.iter().any(|(key, _)| *key == property.name)).collect()
}

/// Whether the keys are the node's own, in its order and all required, so that none needs looking up or mending.
fn has_just_the_required_keys(node: &Node, entries: &Entries<'_>) -> bool {
    let mut pairs = entries.iter().zip(&node.properties);
    node.patterns.is_empty()
        && entries.len() == node.properties.len()
        && pairs.all(|((key, _), property)| property.required && *key == property.name)
}

/// Comparing each pair of a few keys is quicker than hashing them.
fn are_few_and_distinct(entries: &Entries<'_>) -> bool {
    let is_new = |position: usize| entries[..position].iter().all(|(key, _)| *key != entries[position].0);
    entries.len() <= 16 && (0..entries.len()).all(is_new)
}
