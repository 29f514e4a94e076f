//! Names of enum variants that the schema does not list, and that the Rust type may know as aliases.

use super::Mender;
use crate::arguments::Repair;
use crate::arguments::checker::{Checker, Extra, Node, NodeId, Property};
use crate::arguments::faults::PathSegment;
use crate::json::Json;

const MAX_UNKNOWN_VARIANTS: usize = 8;

/// Where a value has its variant's name.
#[derive(Clone, PartialEq)]
pub(in crate::arguments) enum NamePlace {
    /// It is the name, or an object with that as its one key.
    Outside,
    Tag(String),
}

pub(in crate::arguments) struct UnknownVariant<'a> {
    pub(in crate::arguments) node: NodeId,
    pub(in crate::arguments) path: Vec<PathSegment<'a>>,
    pub(in crate::arguments) place: NamePlace,
    pub(in crate::arguments) name: String,
}

impl NamePlace {
    fn read<'v>(&self, value: &'v Json<'_>) -> Option<&'v str> {
        match (self, value.entries()) {
            (Self::Tag(key), _) => value.get(key)?.as_str(),
            (Self::Outside, [(key, _)]) => Some(key),
            (Self::Outside, _) => value.as_str(),
        }
    }

    pub(in crate::arguments) fn write(&self, value: &mut Json<'_>, name: &str) {
        match (self, value.entries_mut()) {
            (Self::Tag(key), _) => value.set(key.clone(), name.to_owned()),
            (Self::Outside, [(key, _)]) => *key = name.to_owned().into(),
            (Self::Outside, _) => *value = name.to_owned().into(),
        }
    }

    /// The names that the schema has for this place.
    pub(in crate::arguments) fn names<'c>(&self, checker: &'c Checker, node: &'c Node) -> Vec<&'c str> {
        let mut names = Vec::new();
        for choice in checker.choices(node) {
            match (self, &choice.properties[..]) {
                (Self::Tag(key), _) => names.extend(choice.property(key).and_then(|tag| checker.node(tag.node).tag())),
                (Self::Outside, [only]) if only.required && choice.extra == Extra::Refused => names.push(&*only.name),
                (Self::Outside, _) => names.extend(choice.values().unwrap_or_default().iter().filter_map(Json::as_str)),
            }
        }
        names
    }
}

impl<'a> Mender<'_, 'a> {
    /// Mends a value whose variant is named by a known alias. False for any other value.
    pub(super) fn aliased_variant(&mut self, id: NodeId, value: &mut Json<'a>) -> bool {
        let Some((place, name)) = unlisted_name(self.options.checker, id, value) else { return false };
        let Some(variants) = self.options.aliases.variants.get(&(id, name.clone())) else {
            let is_new = !self.unknown_variants.iter().any(|other| other.node == id && other.name == name);
            if !self.speculative && is_new && self.unknown_variants.len() < MAX_UNKNOWN_VARIANTS {
                self.unknown_variants.push(UnknownVariant { node: id, path: self.path.clone(), place, name });
            }
            return false;
        };
        // Where serde does not show whose alias it is, the value must suit each variant that it may be.
        for variant in variants {
            place.write(value, variant);
            self.value(id, value);
        }
        if variants.len() == 1 {
            self.repairs.note(Repair::Alias);
        } else {
            place.write(value, &name);
        }
        true
    }
}

#[inline]
pub(super) fn may_be_an_enum(checker: &Checker, node: &Node) -> bool {
    !node.branches.is_empty()
        || node.values().is_some()
        || node.properties.len() == 1
        || node.properties.iter().any(|property| is_tag(checker, property))
}

fn is_tag(checker: &Checker, property: &Property) -> bool {
    checker.node(property.node).tag().is_some()
}

fn unlisted_name(checker: &Checker, id: NodeId, value: &Json<'_>) -> Option<(NamePlace, String)> {
    let node = checker.node(id);
    if node.branches.is_empty() && node.values().is_none() && !value.is_object() {
        return None;
    }
    let mut places = vec![NamePlace::Outside];
    for property in checker.choices(node).flat_map(|choice| &choice.properties) {
        let is_known = |place: &NamePlace| matches!(place, NamePlace::Tag(key) if *key == property.name);
        if is_tag(checker, property) && !places.iter().any(is_known) {
            places.push(NamePlace::Tag(property.name.clone()));
        }
    }
    for place in places {
        let Some(name) = place.read(value) else { continue };
        let names = place.names(checker, node);
        if !names.is_empty() && !names.contains(&name) {
            return Some((place, name.to_owned()));
        }
    }
    None
}
