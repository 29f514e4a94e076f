//! An object's keys: repeats, aliases, spelling, nulls, and what is missing or unknown.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::{Mender, Tolerance, UnknownKey};
use crate::arguments::Repair;
use crate::arguments::checker::{ANY, Extra, Node, NodeId};
use crate::arguments::faults::PathSegment;
use crate::arguments::kinds::Kinds;
use crate::arguments::spelling::{sole, spelling};
use crate::arguments::wording;
use crate::json::{Entries, Json};

const MAX_UNKNOWN_KEYS: usize = 8;

impl<'a> Mender<'_, 'a> {
    pub(super) fn object(&mut self, id: NodeId, entries: &mut Entries<'a>) {
        let (checker, node) = (self.options.checker, self.options.checker.node(id));
        if self.options.tolerance >= Tolerance::Adapt {
            self.rename_keys(id, entries);
        }
        self.drop_repeats(entries);
        if self.options.tolerance >= Tolerance::Adapt {
            self.drop_absent(node, entries);
        }
        let present = presence(node, entries);
        for (property, _) in node.properties.iter().zip(&present).filter(|(property, is)| property.required && !**is) {
            let expected = || format!("missing; expected {}", wording::expected(checker, checker.node(property.node)));
            self.key_fault(property.name.clone().into(), expected);
        }
        for (key, value) in entries {
            let named = node.property(key).map(|property| property.node);
            let mut schemas: Vec<_> = named.into_iter().chain(node.matching(key)).collect();
            if schemas.is_empty() {
                schemas.push(node.other_key(key).unwrap_or_else(|| self.unknown(id, key.clone(), &present)));
            }
            schemas.into_iter().for_each(|schema| self.inside(PathSegment::Key(key.clone()), schema, value));
            if self.gave_up() {
                return;
            }
        }
    }

    fn unknown(&mut self, id: NodeId, key: Cow<'a, str>, present: &[bool]) -> NodeId {
        let node = self.options.checker.node(id);
        let is_new =
            |unknown_keys: &[UnknownKey<'_>]| !unknown_keys.iter().any(|other| other.object == id && other.key == key);
        if !self.speculative && self.unknown_keys.len() < MAX_UNKNOWN_KEYS && is_new(&self.unknown_keys) {
            self.unknown_keys.push(UnknownKey { object: id, path: self.path.clone(), key: key.to_string() });
        }
        if !(self.options.open && node.extra == Extra::Unstated) {
            let is_present =
                |name: &str| node.properties.iter().zip(present).any(|(other, &is)| is && other.name == name);
            self.key_fault(key.clone(), || wording::unknown_key(node, &key, is_present));
        }
        ANY
    }

    fn key_fault(&mut self, key: Cow<'a, str>, words: impl FnOnce() -> String) {
        self.path.push(PathSegment::Key(key));
        self.fault(words);
        self.path.pop();
    }

    fn rename_keys(&mut self, id: NodeId, entries: &mut Entries<'a>) {
        let node = self.options.checker.node(id);
        let present = presence(node, entries);
        for (key, _) in entries.iter_mut().filter(|(key, _)| node.property(key).is_none()) {
            if !self.options.aliases.is_empty()
                && let Some(name) = self.options.aliases.get(&(id, key.to_string()))
            {
                *key = name.clone().into();
                self.repairs.note(Repair::Alias);
            } else if self.options.tolerance == Tolerance::Coerce && !node.properties.is_empty() {
                let (wanted, is_taken) = (spelling(key), node.other_key(key).is_some());
                let alike = node.properties.iter().zip(&present).filter(|(property, _)| property.spelling == wanted);
                // A map takes the key as it is, unless that would leave the call short of a required one.
                if let Some((property, false)) = sole(alike).filter(|(property, _)| !is_taken || property.required) {
                    *key = property.name.clone().into();
                    self.repairs.note(Repair::KeySpelling);
                }
            }
        }
    }

    fn drop_repeats(&mut self, entries: &mut Entries<'a>) {
        if entries.len() < 2 {
            return;
        }
        let mut first_of = HashMap::with_capacity(entries.len());
        let mut repeats = Vec::new();
        for (index, (key, value)) in entries.iter().enumerate() {
            let Entry::Occupied(mut first) = first_of.entry(key.as_ref()) else {
                first_of.insert(key.as_ref(), (value, None));
                continue;
            };
            let (earlier, text): &mut (&Json<'_>, Option<String>) = first.get_mut();
            if *text.get_or_insert_with(|| earlier.canonical()) != value.canonical() {
                self.key_fault(key.clone(), || {
                    format!("given twice, as {} and {}", wording::got(earlier), wording::got(value))
                });
            } else if self.options.tolerance == Tolerance::Coerce {
                repeats.push(index);
            } else {
                self.key_fault(key.clone(), || "given twice".into());
            }
        }
        if !repeats.is_empty() {
            self.repairs.note(Repair::RepeatedKey);
            let mut indices = 0..;
            entries.retain(|_| indices.next().is_some_and(|index| repeats.binary_search(&index).is_err()));
        }
    }

    /// Strict dialects make every key required, so null is how a model leaves one out.
    fn drop_absent(&mut self, node: &Node, entries: &mut Entries<'a>) {
        let (coercion, coerces) = (self.coercion(), self.options.tolerance == Tolerance::Coerce);
        entries.retain_mut(|(key, value)| {
            let Some(property) = node.property(key).filter(|property| !property.required) else { return true };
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

fn presence(node: &Node, entries: &Entries<'_>) -> Vec<bool> {
    node.properties.iter().map(|property| entries.iter().any(|(key, _)| *key == property.name)).collect()
}
