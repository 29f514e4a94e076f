//! Any JSON Schema to the normal form that checking and lowering both read.
//!
//! In normal form a schema is an object, and is one of: a `$ref` to `#/$defs/NAME`, an `anyOf`, or plain keywords.
//! Only annotations stand beside the first two. An `allOf` holds just what could not be merged.

use std::collections::{HashMap, HashSet};

use super::conditions::declare_conditional_keys;
use super::cost::{cost_of_a_pass, within_budget};
use super::gaps::{Gap, GapKind, closes_out, is_valid, may_overlap};
use super::keywords::{
    annotate, has_type, is_annotation, is_any, is_never, never, reference, sort_keywords, subschemas,
};
use super::merge::merge;
use super::pointer::{REFERENCES, collect_references, count_references, resolve};
use super::sites::join_path;
use super::union::union;
use crate::budget;
use crate::json::{Json, OwnedJson, clip, object};

/// How many JSON values the repeats of one inlined definition may add.
const INLINE_BUDGET: usize = 1_500;
/// A definition whose repeats would weigh more than this is not inlined, however few values it has.
const INLINE_WEIGHT: usize = 1 << 20;
const MAX_NESTING: usize = 100;
/// The same for the JSON of the normal form, in which a property takes two levels.
const MAX_JSON_DEPTH: usize = 256;
const DROPPED: [&str; 10] = [
    "$schema",
    "$id",
    "$anchor",
    "$dynamicAnchor",
    "$recursiveAnchor",
    "$comment",
    "$defs",
    "definitions",
    "title",
    "discriminator",
];
const COMBINATORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "nullable"];

pub(crate) struct Normal {
    pub(crate) schema: OwnedJson,
    pub(crate) gaps: Vec<Gap>,
}

pub(crate) fn normalise(document: &OwnedJson) -> Result<Normal, String> {
    within_budget(document, || normal_form(document))
}

fn normal_form(document: &OwnedJson) -> Result<Normal, String> {
    spend(cost_of_a_pass(document))?;
    let mut uses = HashMap::new();
    count_references(document, &mut uses);
    let mut normaliser =
        Normaliser { document, uses, targets: Vec::new(), gaps: Vec::new(), path: String::new(), depth: 0 };
    let root = normaliser.schema(document)?;
    let mut schema = normaliser.expand(root)?;
    let mut definitions = object! {};
    let mut wanted = Vec::new();
    collect_references(&schema, &mut wanted);
    while let Some(name) = wanted.pop() {
        spend(budget::VALUE)?;
        if definitions.has(&name) {
            continue;
        }
        let Some(index) = normaliser.target_named(&name) else { continue };
        let body = normaliser.body(index)?.schema.clone();
        collect_references(&body, &mut wanted);
        definitions.set(name, body);
    }
    if !definitions.entries().is_empty() {
        definitions.entries_mut().sort_by(|left, right| left.0.cmp(&right.0));
        schema.set("$defs", definitions);
    }
    check_depth(&schema)?;
    spend(cost_of_a_pass(&schema))?;
    Ok(Normal { schema, gaps: normaliser.gaps })
}

/// The error has no words, since [`within_budget`] gives its own.
fn spend(steps: usize) -> Result<(), String> {
    if budget::affords(steps) { Ok(()) } else { Err(String::new()) }
}

/// References and merges can make a schema deeper than it was written.
fn check_depth(schema: &OwnedJson) -> Result<(), String> {
    if schema.depth() > MAX_JSON_DEPTH {
        return Err(format!("with its references filled in, the schema is more than {MAX_JSON_DEPTH} levels deep"));
    }
    Ok(())
}

struct Normaliser<'d> {
    document: &'d OwnedJson,
    /// How often each pointer appears in a `$ref`.
    uses: HashMap<&'d str, usize>,
    targets: Vec<RefTarget<'d>>,
    gaps: Vec<Gap>,
    /// The properties that lead to the schema in hand.
    path: String,
    depth: usize,
}

/// Something that a `$ref` points at.
struct RefTarget<'d> {
    source: &'d OwnedJson,
    name: String,
    body: Option<Body>,
    /// How many times it is being normalised right now.
    entered: usize,
    recursive: bool,
}

/// A target in normal form, measured once.
struct Body {
    schema: OwnedJson,
    size: usize,
    weight: usize,
    depth: usize,
}

impl Body {
    /// Whether it is worth writing out at `depth`, and so many more times.
    fn is_small(&self, repeats: usize, depth: usize) -> bool {
        self.size * repeats <= INLINE_BUDGET.max(repeats * 16)
            && self.weight * repeats <= INLINE_WEIGHT.max(repeats * 2_048)
            && depth + self.depth <= MAX_NESTING
    }
}

impl<'d> Normaliser<'d> {
    fn schema(&mut self, source: &OwnedJson) -> Result<OwnedJson, String> {
        spend(budget::VALUE)?;
        match source {
            Json::Bool(false) => return Ok(never()),
            Json::Object(_) => {}
            Json::Bool(true) | Json::Null => return Ok(object! {}),
            _ => {
                self.note(GapKind::Invalid(clip(&source.to_text(), 80).into_owned()));
                return Ok(object! {});
            }
        }
        if self.depth >= MAX_NESTING {
            return Err(format!("the schema is nested more than {MAX_NESTING} levels deep"));
        }
        self.depth += 1;
        let mut schema = self.own_keywords(source)?;
        for part in self.parts(source)? {
            schema = self.combine(schema, part)?;
        }
        declare_conditional_keys(&mut schema);
        branches_mut(&mut schema).iter_mut().for_each(declare_conditional_keys);
        if let Some(extra) = schema.remove("unevaluatedProperties") {
            close_with(&mut schema, &extra);
        }
        if source.at("nullable") == &Json::Bool(true) {
            schema = union(vec![schema, object! {"type": "null"}]);
        }
        drop_inapplicable_keywords(&mut schema);
        sort_keywords(&mut schema);
        self.depth -= 1;
        Ok(schema)
    }

    fn own_keywords(&mut self, source: &OwnedJson) -> Result<OwnedJson, String> {
        let mut entries = Vec::new();
        for (key, value) in source.entries() {
            if !is_valid(key, value) {
                // Some generators write null for a keyword that they leave out.
                if !value.is_null() {
                    self.note(GapKind::Invalid(format!("\"{key}\": {}", clip(&value.to_text(), 80))));
                }
                continue;
            }
            if [&DROPPED[..], &REFERENCES, &COMBINATORS].iter().any(|keywords| keywords.contains(&key.as_ref())) {
                continue;
            }
            let mut value = value.clone();
            if key == "properties" {
                self.properties(&mut value)?;
            } else {
                for inner in subschemas(key, &mut value) {
                    *inner = self.schema(inner)?;
                }
            }
            entries.push((key.clone(), value));
        }
        let mut schema = Json::Object(entries);
        modernise(&mut schema);
        Ok(schema)
    }

    fn properties(&mut self, properties: &mut OwnedJson) -> Result<(), String> {
        for (name, property) in properties.entries_mut() {
            let inner_path = join_path(&self.path, name);
            spend(inner_path.len())?;
            let outer_path = std::mem::replace(&mut self.path, inner_path);
            *property = self.schema(property)?;
            self.path = outer_path;
        }
        Ok(())
    }

    fn note(&mut self, kind: GapKind) {
        if budget::affords(self.path.len()) {
            self.gaps.push(Gap { path: self.path.clone(), kind });
        }
    }

    /// The schemas that must hold beside the schema's own keywords.
    fn parts(&mut self, source: &OwnedJson) -> Result<Vec<OwnedJson>, String> {
        let mut parts = Vec::new();
        for keyword in REFERENCES {
            if let Some(pointer) = source.at(keyword).as_str() {
                parts.push(self.follow(pointer)?);
            }
        }
        for part in source.at("allOf").items() {
            parts.push(self.schema(part)?);
        }
        for keyword in ["oneOf", "anyOf"] {
            let mut choices = Vec::new();
            for choice in source.at(keyword).items() {
                choices.push(self.schema(choice)?);
            }
            if keyword == "oneOf" && may_overlap(&choices) {
                self.note(GapKind::OverlappingOneOf);
            }
            if !choices.is_empty() {
                parts.push(union(choices));
            }
        }
        Ok(parts)
    }

    fn combine(&mut self, mut left: OwnedJson, mut right: OwnedJson) -> Result<OwnedJson, String> {
        if !is_any(&left) && !is_any(&right) {
            for side in [&mut left, &mut right] {
                *side = self.expand(side.take())?;
                for branch in branches_mut(side) {
                    *branch = self.expand(branch.take())?;
                }
            }
        }
        if closes_out(&left, &right) || closes_out(&right, &left) {
            self.note(GapKind::ClosedPart);
        }
        // It speaks of the merged whole, so it waits until the parts are in.
        let unevaluated = left.remove("unevaluatedProperties");
        let mut merged = merge(left, right);
        merged.set_some("unevaluatedProperties", unevaluated);
        check_depth(&merged)?;
        spend(budget::VALUE)?;
        Ok(merged)
    }

    /// Replaces a reference by its target's body, where that can be had.
    fn expand(&mut self, mut schema: OwnedJson) -> Result<OwnedJson, String> {
        let Some(index) = reference(&schema).and_then(|name| self.target_named(name)) else { return Ok(schema) };
        // A recursive definition is unrolled once, and no further.
        if self.targets[index].entered >= 2 {
            return Ok(schema);
        }
        schema.remove("$ref");
        let mut body = self.body(index)?.schema.clone();
        annotate(&mut body, schema);
        Ok(body)
    }

    /// The body of the target if it is small enough to inline, or else a reference in normal form.
    fn follow(&mut self, pointer: &str) -> Result<OwnedJson, String> {
        let Some(source) = resolve(self.document, pointer) else {
            self.note(GapKind::Unresolved(pointer.to_owned()));
            return Ok(object! {});
        };
        spend(self.targets.len() / 2)?;
        let known = self.targets.iter().position(|target| std::ptr::eq(target.source, source));
        let index = known.unwrap_or_else(|| self.add_target(pointer, source));
        let target = &mut self.targets[index];
        if target.entered > 0 {
            target.recursive = true;
        }
        if !target.recursive && self.depth < MAX_NESTING / 2 {
            let repeats = self.uses.get(pointer).map_or(0, |uses| uses - 1);
            let depth = self.depth;
            let is_small = self.body(index)?.is_small(repeats, depth);
            // Building the body may have shown that it is recursive.
            if is_small && !self.targets[index].recursive {
                return Ok(self.body(index)?.schema.clone());
            }
        }
        Ok(object! {"$ref": format!("#/$defs/{}", self.targets[index].name)})
    }

    fn add_target(&mut self, pointer: &str, source: &'d OwnedJson) -> usize {
        let last = pointer.rsplit_once('/').map_or("Root", |(_, last)| last);
        let mut name = last.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while self.target_named(&name).is_some() {
            name = format!("{name}_{}", self.targets.len());
        }
        self.targets.push(RefTarget { source, name, body: None, entered: 0, recursive: false });
        self.targets.len() - 1
    }

    fn target_named(&self, name: &str) -> Option<usize> {
        budget::charge(self.targets.len() / 2);
        self.targets.iter().position(|target| target.name == name)
    }

    fn body(&mut self, index: usize) -> Result<&Body, String> {
        spend(budget::VALUE)?;
        let body = match self.targets[index].body.take() {
            Some(body) => body,
            None => {
                self.targets[index].entered += 1;
                let schema = self.schema(self.targets[index].source)?;
                self.targets[index].entered -= 1;
                check_depth(&schema)?;
                Body { size: schema.size(), weight: schema.weight(), depth: schema.depth(), schema }
            }
        };
        Ok(self.targets[index].body.insert(body))
    }
}

/// Rewrites the spellings of older drafts, and the booleans and gaps that would need a special case later.
fn modernise(schema: &mut OwnedJson) {
    if matches!(schema.at("items"), Json::Array(_)) {
        let tuple = schema.remove("items");
        schema.set_some("prefixItems", tuple);
        match schema.remove("additionalItems") {
            Some(Json::Bool(false)) => schema.set("items", never()),
            Some(rest) if rest.is_object() => schema.set("items", rest),
            _ => {}
        }
    }
    schema.remove("additionalItems");
    if is_never(schema.at("items")) {
        schema.remove("items");
        let length = schema.at("prefixItems").items().len() as u64;
        schema.set("maxItems", schema.at("maxItems").as_u64().map_or(length, |most| most.min(length)));
    }
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let Json::Bool(is_exclusive) = *schema.at(exclusive) else { continue };
        schema.remove(exclusive);
        if is_exclusive {
            let bound = schema.remove(inclusive);
            schema.set_some(exclusive, bound);
        }
    }
    if is_never(schema.at("additionalProperties")) {
        schema.set("additionalProperties", false);
    }
    for keyword in ["required", "type"] {
        if let Some(Json::Array(names)) = schema.get_mut(keyword) {
            let mut seen = HashSet::new();
            names.retain(|name| seen.insert(name.to_text()));
        }
    }
    if let Json::Object(entries) = schema {
        entries.retain(|(key, value)| match key.as_ref() {
            "required" => !value.items().is_empty(),
            key => key == "const" || is_annotation(key) || !value.is_null(),
        });
    }
}

/// Removes constraints on types that the schema does not allow. `min_len` sets one for each type that has a length.
fn drop_inapplicable_keywords(schema: &mut OwnedJson) {
    for branch in branches_mut(schema) {
        drop_inapplicable_keywords(branch);
    }
    let by_type: [(&[&str], &[&str]); 4] = [
        (&["string"], &["minLength", "maxLength", "pattern"]),
        (&["array"], &["minItems", "maxItems"]),
        (&["object"], &["minProperties", "maxProperties"]),
        (&["number", "integer"], &["minimum", "maximum"]),
    ];
    for (types, keywords) in by_type {
        if schema.has("type") && !types.iter().any(|name| has_type(schema, name)) {
            for keyword in keywords {
                schema.remove(keyword);
            }
        }
    }
}

fn branches_mut(schema: &mut OwnedJson) -> &mut [OwnedJson] {
    match schema.get_mut("anyOf") {
        Some(branches) => branches.items_mut(),
        None => &mut [],
    }
}

/// Makes `extra` the `additionalProperties` of each choice that has none.
fn close_with(schema: &mut OwnedJson, extra: &OwnedJson) {
    if let Some(choices) = schema.get_mut("anyOf") {
        for choice in choices.items_mut() {
            close_with(choice, extra);
        }
    } else if !schema.has("additionalProperties") && !schema.has("$ref") && !budget::is_spent() {
        schema.set("additionalProperties", extra.clone());
    }
}
