//! From a function's parameters to one schema for its arguments.

use super::parameter::Parameter;
use crate::json::{Json, OwnedJson, object};
use crate::schema::docs::Docs;
use crate::schema::{Deriver, alternatives, branches, choices, has_type, normalise};

/// Given a parameter's position and the start of a JSON text, names the fields of the struct expected next.
pub(super) type Probe<'p> = &'p dyn Fn(usize, &str) -> Option<&'static [&'static str]>;

/// The schema in normal form, and for each parameter the root keys that are its own.
pub(super) fn derive(
    parameters: &[Parameter],
    listed_docs: &[(String, String)],
    probe: Probe<'_>,
) -> Result<(OwnedJson, Vec<Vec<String>>), String> {
    let mut deriver = Deriver::for_input();
    let mut parts = Vec::new();
    for (position, parameter) in parameters.iter().enumerate() {
        let Some(of) = parameter.schema else {
            parts.push(None);
            continue;
        };
        let schema = deriver.derive(of, &|lead| probe(position, lead));
        parts.push(Some(if parameter.flatten { schema } else { named(parameter, schema, listed_docs) }));
    }
    let document = deriver.finish(object! {});
    let normal = |parts: Vec<OwnedJson>| {
        let mut document = document.clone();
        document.set("type", "object");
        document.set("allOf", parts);
        normalise(&document).map(|normal| normal.schema)
    };
    let mut keys = Vec::new();
    for (parameter, part) in parameters.iter().zip(&mut parts) {
        if let Some(part) = part
            && parameter.is_optional_group()
        {
            *part = or_nothing(part, &document);
        }
        keys.push(match part {
            Some(part) if parameter.flatten => root_keys(&normal(vec![part.clone()])?),
            Some(_) => vec![parameter.name.to_owned()],
            None => Vec::new(),
        });
    }
    let mut root = normal(group(parameters, parts))?;
    root.remove("description");
    if keys.iter().all(Vec::is_empty) && !parameters.iter().any(|parameter| parameter.flatten) {
        root.set("properties", object! {});
    }
    check_constraints(parameters, &root)?;
    Ok((root, keys))
}

/// Joins each run of named parameters into one object, so that merging takes time in step with their number.
fn group(parameters: &[Parameter], parts: Vec<Option<OwnedJson>>) -> Vec<OwnedJson> {
    let mut grouped = Vec::new();
    let mut named = None;
    for (parameter, part) in parameters.iter().zip(parts) {
        let Some(part) = part else { continue };
        if parameter.flatten {
            grouped.extend(named.take());
            grouped.push(part);
        } else {
            named = Some(match named {
                Some(earlier) => crate::schema::merge(earlier, part),
                None => part,
            });
        }
    }
    grouped.extend(named);
    grouped
}

/// The schema of a flattened `Option`, which also takes an object without its keys. `document` has the definitions.
///
/// That a struct comes whole or not at all is left to decoding: a union at the root would cost every call a wrapper.
fn or_nothing(schema: &OwnedJson, document: &OwnedJson) -> OwnedJson {
    let mut present = choices(schema, document);
    present.retain(|choice| !choice.at("type").is("null"));
    if let [only] = present[..]
        && !only.has("oneOf")
    {
        let mut schema = only.clone();
        schema.remove("required");
        return schema;
    }
    let mut alternatives: Vec<_> = present.into_iter().cloned().collect();
    alternatives.push(object! {"properties": object! {}});
    object! {"anyOf": alternatives}
}

/// An object schema that holds just this parameter.
fn named(parameter: &Parameter, mut schema: OwnedJson, listed_docs: &[(String, String)]) -> OwnedJson {
    if !schema.is_object() {
        schema = object! {};
    }
    let about = &parameter.about;
    schema.set_some("description", description(parameter, listed_docs));
    schema.set_some("default", about.default.clone());
    if !about.examples.is_empty() {
        schema.set("examples", about.examples.clone());
    }
    for (keyword, value) in &about.keywords {
        if !is_looser(&schema, keyword, value) {
            schema.set(*keyword, value.clone());
        }
    }
    let mut part = object! {"properties": Json::Object(vec![(parameter.name.into(), schema)])};
    if !parameter.optional {
        part.set("required", vec![Json::from(parameter.name)]);
    }
    part
}

/// From `#[arg]`, or else the parameter's doc comment, or else the function's `# Arguments` list.
fn description(parameter: &Parameter, listed_docs: &[(String, String)]) -> Option<String> {
    let about = &parameter.about;
    let own_names = [parameter.name, about.rust_name].map(|name| name.trim_start_matches('_'));
    let listed = listed_docs.iter().find(|(name, _)| own_names.contains(&name.trim_start_matches('_')));
    let candidates =
        [about.description.clone(), Some(Docs::parse(about.docs).description), listed.map(|(_, text)| text.clone())];
    candidates.into_iter().flatten().find(|text| !text.is_empty())
}

/// Whether a bound would loosen the range of the type itself.
fn is_looser(schema: &OwnedJson, keyword: &str, bound: &OwnedJson) -> bool {
    let (Some(own), Some(given)) = (schema.at(keyword).as_num(), bound.as_num()) else { return false };
    match keyword {
        "minimum" => given < own,
        "maximum" => given > own,
        _ => false,
    }
}

fn root_keys(schema: &OwnedJson) -> Vec<String> {
    let objects = branches(schema).iter().chain([schema]);
    let mut keys: Vec<_> =
        objects.flat_map(|object| object.at("properties").entries()).map(|(key, _)| key.to_string()).collect();
    keys.sort();
    keys.dedup();
    keys
}

/// A constraint on a type that it cannot apply to would be advertised and never enforced.
fn check_constraints(parameters: &[Parameter], root: &OwnedJson) -> Result<(), String> {
    let object = branches(root).first().unwrap_or(root);
    for parameter in parameters {
        let schema = object.at("properties").at(parameter.name);
        let can_be = |types: &[&str]| {
            alternatives(schema)
                .iter()
                .any(|choice| !choice.has("type") || types.iter().any(|name| has_type(choice, name)))
        };
        for (keyword, _) in &parameter.about.keywords {
            let (option, types): (_, &[&str]) = match *keyword {
                "minimum" | "maximum" => ("`min` and `max` need a number", &["integer", "number"]),
                "pattern" => ("`pattern` needs a string", &["string"]),
                _ => ("`min_len` and `max_len` need a string, a list or a map", &["string", "array", "object"]),
            };
            if !can_be(types) {
                return Err(format!("parameter `{}`: {option}", parameter.name));
            }
        }
    }
    Ok(())
}
