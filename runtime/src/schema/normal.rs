//! Any JSON Schema to the normal form that checking and lowering both read.
//!
//! In normal form a schema is an object, and is one of: a `$ref` to `#/$defs/NAME`, an `anyOf`, or plain keywords.
//! Only annotations stand beside the first two. An `allOf` holds just what could not be merged.

use std::collections::HashMap;

use super::keywords::{
    annotate, has_type, is_annotation, is_any, is_never, never, reference, sort_keywords, subschemas,
};
use super::merge::merge;
use super::union::union;
use crate::json::{Json, OwnedJson, object};

/// How many JSON values the repeats of one inlined definition may add.
const INLINE_BUDGET: usize = 1_500;
const MAX_NESTING: usize = 100;
/// How many JSON values may be built in all, so that no schema can exhaust the host.
const FUEL: usize = 2_000_000;
const DROPPED: [&str; 8] = ["$schema", "$id", "$anchor", "$comment", "$defs", "definitions", "title", "discriminator"];

pub(crate) struct Normal {
    pub(crate) schema: OwnedJson,
    /// References that lead outside the document or nowhere. They allow any value.
    pub(crate) unresolved: Vec<String>,
}

pub(crate) fn normalise(document: &OwnedJson) -> Result<Normal, String> {
    let mut uses = HashMap::new();
    count_references(document, &mut uses);
    let mut state = Normaliser { document, uses, targets: Vec::new(), unresolved: Vec::new(), depth: 0, fuel: FUEL };
    let root = state.schema(document)?;
    let mut schema = state.expand(root)?;
    let mut definitions = object! {};
    let mut wanted = Vec::new();
    collect_references(&schema, &mut wanted);
    while let Some(name) = wanted.pop() {
        let Some(index) = state.named(&name).filter(|_| !definitions.has(&name)) else { continue };
        let body = state.body(index)?;
        collect_references(&body, &mut wanted);
        definitions.set(name, body);
    }
    if !definitions.entries().is_empty() {
        definitions.entries_mut().sort_by(|left, right| left.0.cmp(&right.0));
        schema.set("$defs", definitions);
    }
    Ok(Normal { schema, unresolved: state.unresolved })
}

struct Normaliser<'d> {
    document: &'d OwnedJson,
    uses: HashMap<&'d str, usize>,
    targets: Vec<Target<'d>>,
    unresolved: Vec<String>,
    depth: usize,
    fuel: usize,
}

/// Something that a `$ref` points at.
struct Target<'d> {
    source: &'d OwnedJson,
    name: String,
    body: Option<OwnedJson>,
    /// How many times it is being normalised right now.
    entered: usize,
    recursive: bool,
}

impl<'d> Normaliser<'d> {
    fn schema(&mut self, source: &OwnedJson) -> Result<OwnedJson, String> {
        match source {
            Json::Bool(false) => return Ok(never()),
            Json::Object(_) => {}
            _ => return Ok(object! {}),
        }
        if self.depth >= MAX_NESTING {
            return Err(format!("the schema is nested more than {MAX_NESTING} levels deep"));
        }
        self.depth += 1;
        let mut schema = self.own_keywords(source)?;
        for part in self.parts(source)? {
            schema = self.combine(schema, part)?;
        }
        if let Some(extra) = schema.remove("unevaluatedProperties") {
            close_with(&mut schema, &extra);
        }
        if source.at("nullable") == &Json::Bool(true) {
            schema = union(vec![schema, object! {"type": "null"}]);
        }
        drop_idle_keywords(&mut schema);
        sort_keywords(&mut schema);
        self.depth -= 1;
        Ok(schema)
    }

    fn own_keywords(&mut self, source: &OwnedJson) -> Result<OwnedJson, String> {
        let mut entries = Vec::new();
        for (key, value) in source.entries() {
            if DROPPED.contains(&key.as_ref())
                || ["$ref", "allOf", "anyOf", "oneOf", "nullable"].contains(&key.as_ref())
            {
                continue;
            }
            self.spend(value.size())?;
            let mut value = value.clone();
            for inner in subschemas(key, &mut value) {
                *inner = self.schema(inner)?;
            }
            entries.push((key.clone(), value));
        }
        let mut schema = Json::Object(entries);
        modernise(&mut schema);
        Ok(schema)
    }

    /// The schemas that must hold beside the schema's own keywords.
    fn parts(&mut self, source: &OwnedJson) -> Result<Vec<OwnedJson>, String> {
        let mut parts = Vec::new();
        if let Some(pointer) = source.at("$ref").as_str() {
            parts.push(self.follow(pointer)?);
        }
        for part in source.at("allOf").items() {
            parts.push(self.schema(part)?);
        }
        for choices in ["oneOf", "anyOf"].into_iter().filter_map(|keyword| source.get(keyword)) {
            parts.push(union(choices.items().iter().map(|choice| self.schema(choice)).collect::<Result<_, _>>()?));
        }
        Ok(parts)
    }

    fn combine(&mut self, mut left: OwnedJson, mut right: OwnedJson) -> Result<OwnedJson, String> {
        if !is_any(&left) && !is_any(&right) {
            for side in [&mut left, &mut right] {
                *side = self.expand(side.take())?;
                for branch in side.get_mut("anyOf").map(Json::items_mut).unwrap_or_default() {
                    *branch = self.expand(branch.take())?;
                }
            }
        }
        // It speaks of the merged whole, so it waits until the parts are in.
        let unevaluated = left.remove("unevaluatedProperties");
        let mut merged = merge(left, right);
        merged.set_some("unevaluatedProperties", unevaluated);
        self.spend(merged.size())?;
        Ok(merged)
    }

    /// Replaces a reference by its target's body, where that can be had.
    fn expand(&mut self, mut schema: OwnedJson) -> Result<OwnedJson, String> {
        let target = reference(&schema).and_then(|name| self.named(name));
        let Some(index) = target.filter(|&index| self.targets[index].entered < 2) else { return Ok(schema) };
        schema.remove("$ref");
        let mut body = self.body(index)?;
        annotate(&mut body, schema);
        Ok(body)
    }

    fn follow(&mut self, pointer: &str) -> Result<OwnedJson, String> {
        let Some(source) = resolve(self.document, pointer) else {
            self.unresolved.push(pointer.to_owned());
            return Ok(object! {});
        };
        self.spend(self.targets.len() / 16)?;
        let known = self.targets.iter().position(|target| std::ptr::eq(target.source, source));
        let index = known.unwrap_or_else(|| self.add_target(pointer, source));
        let target = &mut self.targets[index];
        target.recursive |= target.entered > 0;
        if !target.recursive && self.depth < MAX_NESTING / 2 {
            let body = self.body(index)?;
            let repeats = self.uses.get(pointer).map_or(0, |uses| uses - 1);
            if !self.targets[index].recursive && body.size() * repeats <= INLINE_BUDGET.max(repeats * 16) {
                return Ok(body);
            }
        }
        Ok(object! {"$ref": format!("#/$defs/{}", self.targets[index].name)})
    }

    fn add_target(&mut self, pointer: &str, source: &'d OwnedJson) -> usize {
        let last = pointer.rsplit_once('/').map_or("Root", |(_, last)| last);
        let mut name = last.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while self.named(&name).is_some() {
            name = format!("{name}_{}", self.targets.len());
        }
        self.targets.push(Target { source, name, body: None, entered: 0, recursive: false });
        self.targets.len() - 1
    }

    fn named(&self, name: &str) -> Option<usize> {
        self.targets.iter().position(|target| target.name == name)
    }

    fn body(&mut self, index: usize) -> Result<OwnedJson, String> {
        if self.targets[index].body.is_none() {
            self.targets[index].entered += 1;
            let body = self.schema(self.targets[index].source)?;
            self.targets[index].entered -= 1;
            self.targets[index].body = Some(body);
        }
        let body = self.targets[index].body.clone().unwrap_or_default();
        self.spend(body.size())?;
        Ok(body)
    }

    fn spend(&mut self, values: usize) -> Result<(), String> {
        self.fuel = self.fuel.checked_sub(values).ok_or("the schema is too large")?;
        Ok(())
    }
}

/// Rewrites the spellings of older drafts, and the booleans and gaps that would need a special case later.
fn modernise(schema: &mut OwnedJson) {
    if matches!(schema.at("items"), Json::Array(_)) {
        let tuple = schema.remove("items");
        schema.set_some("prefixItems", tuple);
        if schema.at("additionalItems") == &Json::Bool(false) {
            schema.set("items", never());
        }
    }
    schema.remove("additionalItems");
    if is_never(schema.at("items")) {
        schema.remove("items");
        let length = schema.at("prefixItems").items().len() as u64;
        schema.set("maxItems", schema.at("maxItems").as_u64().map_or(length, |most| most.min(length)));
    }
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if matches!(schema.at(exclusive), Json::Bool(_)) && schema.remove(exclusive) == Some(Json::Bool(true)) {
            let bound = schema.remove(inclusive);
            schema.set_some(exclusive, bound);
        }
    }
    if is_never(schema.at("additionalProperties")) {
        schema.set("additionalProperties", false);
    }
    if let Json::Object(entries) = schema {
        entries.retain(|(key, value)| match key.as_ref() {
            "required" => !value.items().is_empty(),
            "properties" | "patternProperties" => value.is_object(),
            "enum" | "prefixItems" => matches!(value, Json::Array(_)),
            "description" | "pattern" | "format" => value.as_str().is_some(),
            key => key == "const" || is_annotation(key) || !value.is_null(),
        });
    }
}

/// Removes constraints on types that the schema does not allow. `min_len` sets one for each type that has a length.
fn drop_idle_keywords(schema: &mut OwnedJson) {
    schema.get_mut("anyOf").map(Json::items_mut).unwrap_or_default().iter_mut().for_each(drop_idle_keywords);
    let by_type: [(&[&str], &[&str]); 4] = [
        (&["string"], &["minLength", "maxLength", "pattern"]),
        (&["array"], &["minItems", "maxItems"]),
        (&["object"], &["minProperties", "maxProperties"]),
        (&["number", "integer"], &["minimum", "maximum"]),
    ];
    for (types, keywords) in by_type {
        if schema.has("type") && !types.iter().any(|name| has_type(schema, name)) {
            keywords.iter().for_each(|keyword| _ = schema.remove(keyword));
        }
    }
}

fn close_with(schema: &mut OwnedJson, extra: &OwnedJson) {
    if let Some(choices) = schema.get_mut("anyOf") {
        choices.items_mut().iter_mut().for_each(|choice| close_with(choice, extra));
    } else if !schema.has("additionalProperties") && !schema.has("$ref") {
        schema.set("additionalProperties", extra.clone());
    }
}

fn resolve<'d>(document: &'d OwnedJson, pointer: &str) -> Option<&'d OwnedJson> {
    let path = pointer.strip_prefix('#').filter(|path| path.is_empty() || path.starts_with('/'))?;
    path.split('/').skip(1).try_fold(document, |at, step| {
        let step = percent_decoded(step).replace("~1", "/").replace("~0", "~");
        at.get(&step).or_else(|| at.items().get(step.parse::<usize>().ok()?))
    })
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let byte = part.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(byte.unwrap_or(b'%'));
        bytes.extend(&part.as_bytes()[if byte.is_some() { 2 } else { 0 }..]);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn each_reference<'d>(json: &'d OwnedJson, found: &mut dyn FnMut(&'d str)) {
    json.items().iter().for_each(|item| each_reference(item, found));
    for (key, value) in json.entries() {
        match value.as_str() {
            Some(pointer) if key == "$ref" => found(pointer),
            _ => each_reference(value, found),
        }
    }
}

fn count_references<'d>(json: &'d OwnedJson, uses: &mut HashMap<&'d str, usize>) {
    each_reference(json, &mut |pointer| *uses.entry(pointer).or_default() += 1);
}

pub(super) fn collect_references(json: &OwnedJson, names: &mut Vec<String>) {
    each_reference(json, &mut |pointer| names.extend(pointer.strip_prefix("#/$defs/").map(str::to_owned)));
}
