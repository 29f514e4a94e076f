//! What one schema in normal form, the source, allows that another, the target, does not.
//!
//! Whatever cannot be proven to be allowed by the target counts as such an excess.

use std::collections::BTreeSet;

use super::scalars::{self, Plain, Size};
use crate::arguments::OwnConstraints;
use crate::budget;
use crate::json::{Json, Num, OwnedJson, clip};
use crate::schema::{
    FULL_ONLY, allows_type, allows_type_of, choices, is_any, is_never, is_required, join_path, listed_values,
    tag_entries, without_wording,
};

/// The most pairs of schemas that are compared inside one another.
const MAX_DEPTH: usize = 128;

static ANY: OwnedJson = Json::Object(Vec::new());

/// A whole schema, and how it is read.
#[derive(Clone, Copy)]
pub(super) struct Document<'s> {
    pub(super) root: &'s OwnedJson,
    /// Whether an object with `properties` takes other keys, if it does not say.
    pub(super) is_open: bool,
    /// Whether a `format` such as `int32` bounds a number, as it does a Rust type.
    pub(super) has_widths: bool,
}

/// Something that the source allows and the target does not.
pub(super) struct Excess {
    pub(super) path: String,
    pub(super) kind: ExcessKind,
}

#[derive(PartialEq)]
pub(super) enum ExcessKind {
    /// Leaving this key out.
    Absence,
    /// This key, with any value.
    Key,
    /// A key that the source does not name, with values that the target's property refuses.
    UnnamedKey,
    /// Values, in words such as `numbers above 9`.
    Values(String),
    /// Perhaps nothing, but this cannot be compared.
    Doubt(String),
}

pub(super) fn excesses(source: Document<'_>, target: Document<'_>) -> Vec<Excess> {
    let has_same_definitions = without_wording(&definitions(source)) == without_wording(&definitions(target));
    let mut walk = Walk { source, target, has_same_definitions, assumed: Vec::new() };
    walk.schemas(source.root, target.root, "")
}

fn definitions(document: Document<'_>) -> OwnedJson {
    Json::Object(vec![("$defs".into(), document.root.at("$defs").clone())])
}

struct Walk<'s> {
    source: Document<'s>,
    target: Document<'s>,
    has_same_definitions: bool,
    /// The pairs being compared. Met again inside themselves, they add nothing.
    assumed: Vec<(&'s OwnedJson, &'s OwnedJson)>,
}

/// The types that have too many values to list.
#[derive(Clone, Copy, PartialEq)]
enum Type {
    Integer,
    Fraction,
    String,
    Array,
    Object,
}

impl Type {
    const ALL: [Self; 5] = [Self::Integer, Self::Fraction, Self::String, Self::Array, Self::Object];

    fn is_allowed_by(self, schema: &OwnedJson) -> bool {
        let name = match self {
            Self::Integer => "integer",
            Self::Fraction => "number",
            Self::String => "string",
            Self::Array => "array",
            Self::Object => "object",
        };
        allows_type(schema, name)
    }

    fn words(self) -> &'static str {
        match self {
            Self::Integer => "integers",
            Self::Fraction => "fractions",
            Self::String => "strings",
            Self::Array => "lists",
            Self::Object => "objects",
        }
    }
}

impl<'s> Walk<'s> {
    fn schemas(&mut self, source: &'s OwnedJson, target: &'s OwnedJson, path: &str) -> Vec<Excess> {
        let is_assumed = self.assumed.iter().any(|pair| std::ptr::eq(pair.0, source) && std::ptr::eq(pair.1, target));
        if is_assumed || is_any(target) {
            return Vec::new();
        }
        if !budget::affords(budget::VALUE + path.len()) || self.assumed.len() >= MAX_DEPTH {
            return vec![excess("", ExcessKind::Doubt("a schema of this size".into()))];
        }
        self.assumed.push((source, target));
        let mut targets = choices(target, self.target.root);
        targets.retain(|target| !is_never(target));
        let mut found = Vec::new();
        for source in choices(source, self.source.root) {
            if !is_never(source) && budget::affords(budget::VALUE * targets.len()) {
                found.extend(self.choice(source, &targets, path));
            }
        }
        self.assumed.pop();
        found
    }

    /// Compares one plain schema with the choices of a union, a value or a type at a time.
    fn choice(&mut self, source: &'s OwnedJson, targets: &[&'s OwnedJson], path: &str) -> Vec<Excess> {
        let mut found = Vec::new();
        for value in self.refused_values(source, targets) {
            found.push(values(path, clip(&value.to_text(), 80)));
        }
        if listed_values(source).is_none() {
            for kind in Type::ALL.into_iter().filter(|kind| kind.is_allowed_by(source)) {
                found.extend(self.of_type(kind, source, targets, path));
            }
        }
        found
    }

    /// The source's listed values, or else its null and booleans, that no target takes.
    fn refused_values(&self, source: &'s OwnedJson, targets: &[&'s OwnedJson]) -> Vec<&'s OwnedJson> {
        static FEW: [OwnedJson; 3] = [Json::Null, Json::Bool(true), Json::Bool(false)];
        let mut refused: Vec<_> = listed_values(source).unwrap_or(&FEW).iter().collect();
        let constraints = OwnConstraints::of(source);
        refused.retain(|value| allows_type_of(source, value) && constraints.allow(value));
        for &target in targets {
            if refused.is_empty() || self.opaque_keyword(source, target).is_some() {
                continue;
            }
            let constraints = OwnConstraints::of(target);
            refused.retain(|value| {
                let is_taken = allows_type_of(target, value) && constraints.allow(value);
                !(is_taken && self.fits_form(value, source, target))
            });
        }
        refused
    }

    /// Whether a value of the source surely fits the target's format, and the schemas inside the target.
    fn fits_form(&self, value: &OwnedJson, source: &'s OwnedJson, target: &'s OwnedJson) -> bool {
        const INNER: [&str; 6] =
            ["properties", "required", "additionalProperties", "patternProperties", "items", "prefixItems"];
        match value {
            Json::Array(_) | Json::Object(_) => {
                !INNER.iter().any(|keyword| target.has(keyword)) || self.is_same(source, target)
            }
            Json::Number(text) if self.target.has_widths => {
                self.target.plain(target).holds_in_its_width(Num::parse(text))
            }
            Json::Number(_) | Json::String(_) => !target.has("format") || target.get("format") == source.get("format"),
            _ => true,
        }
    }

    /// The excess over whichever of the targets takes the most of the source's values of this type.
    fn of_type(&mut self, kind: Type, source: &'s OwnedJson, targets: &[&'s OwnedJson], path: &str) -> Vec<Excess> {
        let mut candidates = targets.to_vec();
        candidates.retain(|target| kind.is_allowed_by(target));
        let tags = tag_entries(source);
        // A variant of a tagged union is compared only with the variant that has the same tags.
        let has_twin = !tags.is_empty() && candidates.iter().any(|target| tag_entries(target) == tags);
        if has_twin {
            candidates.retain(|target| tag_entries(target) == tags);
        }
        let mut closest: Option<Vec<Excess>> = None;
        for target in candidates {
            let found = self.pair(kind, source, target, path);
            if found.is_empty() {
                return found;
            }
            if closest.as_ref().is_none_or(|closest| found.len() < closest.len()) {
                closest = Some(found);
            }
        }
        match closest {
            None => vec![values(path, kind.words())],
            Some(_) if !tags.is_empty() && !has_twin => {
                vec![values(path, format!("objects with {}", tags.trim_end_matches(',')))]
            }
            Some(found) => found,
        }
    }

    /// Compares the source's values of one type with one choice of the target.
    fn pair(&mut self, kind: Type, source: &'s OwnedJson, target: &'s OwnedJson, path: &str) -> Vec<Excess> {
        if listed_values(target).is_some() {
            return vec![values(path, format!("{} outside its list of values", kind.words()))];
        }
        let mut found = match kind {
            Type::Array => self.items(source, target, path),
            Type::Object => self.keys(source, target, path),
            Type::Integer | Type::Fraction | Type::String => Vec::new(),
        };
        let (plain_source, plain_target) = (self.source.plain(source), self.target.plain(target));
        let words = match kind {
            Type::Integer | Type::Fraction => scalars::numbers(plain_source, plain_target),
            Type::String => scalars::strings(plain_source, plain_target),
            Type::Array => scalars::sizes(Size::OF_LISTS, plain_source, plain_target),
            Type::Object => scalars::sizes(Size::OF_OBJECTS, plain_source, plain_target),
        };
        found.extend(words.into_iter().map(|words| values(path, words)));
        if let Some(keyword) = self.opaque_keyword(source, target) {
            found.push(excess(path, ExcessKind::Doubt(format!("`{keyword}`"))));
        }
        found
    }

    fn items(&mut self, source: &'s OwnedJson, target: &'s OwnedJson, path: &str) -> Vec<Excess> {
        let mut found = Vec::new();
        let is_unique = |schema: &OwnedJson| schema.at("uniqueItems") == &Json::Bool(true);
        if is_unique(target) && !is_unique(source) {
            found.push(values(path, "lists with repeats"));
        }
        let longest_prefix = source.at("prefixItems").items().len().max(target.at("prefixItems").items().len());
        let most = source.at("maxItems").as_u64().unwrap_or(u64::MAX);
        // The last position stands for all later ones.
        for position in (0..=longest_prefix).filter(|position| (*position as u64) < most) {
            found.extend(self.schemas(item(source, position), item(target, position), &format!("{path}[]")));
        }
        found
    }

    fn keys(&mut self, source: &'s OwnedJson, target: &'s OwnedJson, path: &str) -> Vec<Excess> {
        let (source_names, target_names) = (names(source), names(target));
        let mut found = self.patterns(source, target, path);
        if (source.has("patternProperties") || target.has("patternProperties")) && source_names != target_names {
            found.push(excess(path, ExcessKind::Doubt("a key beside `patternProperties`".into())));
        }
        for name in source_names.union(&target_names) {
            let path = join_path(path, name);
            if is_required(target, name) && !is_required(source, name) {
                found.push(excess(&path, ExcessKind::Absence));
            }
            let inner = self.key(name, source, target, &path);
            if source_names.contains(name) {
                found.extend(inner);
            } else if !inner.is_empty() {
                // The source takes this key only as it takes any other, so one line says it all.
                let is_refused = self.target.key(target, name).is_none();
                found.push(excess(&path, if is_refused { ExcessKind::Key } else { ExcessKind::UnnamedKey }));
            }
        }
        found.extend(self.other_keys(source, target, path));
        found
    }

    fn key(&mut self, name: &str, source: &'s OwnedJson, target: &'s OwnedJson, path: &str) -> Vec<Excess> {
        let Some(of_source) = self.source.key(source, name) else { return Vec::new() };
        match self.target.key(target, name) {
            Some(of_target) => self.schemas(of_source, of_target, path),
            None if is_never(of_source) => Vec::new(),
            None => vec![excess(path, ExcessKind::Key)],
        }
    }

    /// Compares what the two objects do with keys that neither names.
    fn other_keys(&mut self, source: &'s OwnedJson, target: &'s OwnedJson, path: &str) -> Vec<Excess> {
        let Some(of_source) = self.source.other_keys(source) else { return Vec::new() };
        match self.target.other_keys(target) {
            Some(of_target) => self.schemas(of_source, of_target, &join_path(path, "*")),
            None => vec![values(path, "keys that it does not name")],
        }
    }

    fn patterns(&mut self, source: &'s OwnedJson, target: &'s OwnedJson, path: &str) -> Vec<Excess> {
        let (of_source, of_target) = (source.at("patternProperties"), target.at("patternProperties"));
        let doubt = || vec![excess(path, ExcessKind::Doubt("`patternProperties`".into()))];
        if of_source.entries().len() != of_target.entries().len() {
            return doubt();
        }
        let mut found = Vec::new();
        for (pattern, schema) in of_source.entries() {
            let Some(in_target) = of_target.get(pattern) else { return doubt() };
            found.extend(self.schemas(schema, in_target, &join_path(path, "*")));
        }
        found
    }

    /// A keyword of the target that is not looked into, and that the source does not have just so.
    fn opaque_keyword(&self, source: &OwnedJson, target: &OwnedJson) -> Option<&'static str> {
        // Its meaning depends on all the others.
        if target.has("unevaluatedItems") && !self.is_same(source, target) {
            return Some("unevaluatedItems");
        }
        for group in FULL_ONLY.into_iter().chain([&["allOf"][..]]) {
            let only = |schema: &OwnedJson| {
                Json::Object(schema.entries().iter().filter(|(key, _)| group.contains(&&**key)).cloned().collect())
            };
            let demanded = only(target);
            if !demanded.entries().is_empty() && !self.is_same(&only(source), &demanded) {
                return Some(group[0]);
            }
        }
        None
    }

    fn is_same(&self, source: &OwnedJson, target: &OwnedJson) -> bool {
        let text = without_wording(target);
        without_wording(source) == text && (self.has_same_definitions || !text.contains("\"$ref\""))
    }
}

impl<'s> Document<'s> {
    fn plain(self, schema: &'s OwnedJson) -> Plain<'s> {
        Plain { schema, has_widths: self.has_widths }
    }

    /// The schema for this key's value. None if the object refuses the key.
    fn key(self, object: &'s OwnedJson, name: &str) -> Option<&'s OwnedJson> {
        match object.at("properties").get(name) {
            Some(property) => Some(property),
            None if is_required(object, name) && !object.has("additionalProperties") => Some(&ANY),
            None => self.other_keys(object),
        }
    }

    fn other_keys(self, object: &'s OwnedJson) -> Option<&'s OwnedJson> {
        match object.get("additionalProperties") {
            Some(Json::Bool(false)) => None,
            Some(schema) if schema.is_object() => Some(schema),
            None if object.has("properties") && !self.is_open => None,
            _ => Some(&ANY),
        }
    }
}

fn names(object: &OwnedJson) -> BTreeSet<&str> {
    let described = object.at("properties").entries().iter().map(|(name, _)| name.as_ref());
    described.chain(object.at("required").items().iter().filter_map(Json::as_str)).collect()
}

fn item(list: &OwnedJson, position: usize) -> &OwnedJson {
    list.at("prefixItems").items().get(position).or(list.get("items")).unwrap_or(&ANY)
}

fn excess(path: &str, kind: ExcessKind) -> Excess {
    Excess { path: path.to_owned(), kind }
}

fn values(path: &str, words: impl Into<String>) -> Excess {
    excess(path, ExcessKind::Values(words.into()))
}
