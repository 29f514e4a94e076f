//! From a function's parameters to one schema for its arguments.

use super::glue::Parameter;
use crate::json::{Json, OwnedJson, object};
use crate::schema::docs::Docs;
use crate::schema::{Deriver, branches, has_type, normalise};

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
    for (parameter, part) in parameters.iter().zip(&parts) {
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
    let (mut grouped, mut is_open) = (Vec::<OwnedJson>::new(), false);
    for (parameter, part) in parameters.iter().zip(parts).filter_map(|(parameter, part)| Some((parameter, part?))) {
        match grouped.pop_if(|_| is_open && !parameter.flatten) {
            Some(last) => grouped.push(crate::schema::merge(last, part)),
            None => grouped.push(part),
        }
        is_open = !parameter.flatten;
    }
    grouped
}

/// An object schema that holds just this parameter.
fn named(parameter: &Parameter, mut schema: OwnedJson, listed_docs: &[(String, String)]) -> OwnedJson {
    if !schema.is_object() {
        schema = object! {};
    }
    let about = &parameter.about;
    let bare = |name: &str| name.trim_start_matches('_').to_owned();
    let listed = listed_docs
        .iter()
        .find(|(name, _)| [parameter.name, about.rust_name].iter().any(|own| bare(own) == bare(name)));
    let candidates =
        [about.description.clone(), Some(Docs::parse(about.docs).description), listed.map(|(_, text)| text.clone())];
    schema.set_some("description", candidates.into_iter().flatten().find(|text| !text.is_empty()));
    schema.set_some("default", about.default.clone());
    schema.set_some("examples", (!about.examples.is_empty()).then(|| about.examples.clone()));
    // A bound never loosens the range of the type itself.
    for (keyword, value) in &about.keywords {
        let bound = |json: &OwnedJson| json.as_num();
        let is_looser = match (*keyword, schema.get(keyword).and_then(bound).zip(bound(value))) {
            ("minimum", Some((own, given))) => given < own,
            ("maximum", Some((own, given))) => given > own,
            _ => false,
        };
        if !is_looser {
            schema.set(*keyword, value.clone());
        }
    }
    let mut part = object! {"properties": Json::Object(vec![(parameter.name.into(), schema)])};
    part.set_some("required", (!parameter.optional).then(|| vec![Json::from(parameter.name)]));
    part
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
            let choices = if schema.has("anyOf") { branches(schema) } else { std::slice::from_ref(schema) };
            choices.iter().any(|choice| !choice.has("type") || types.iter().any(|name| has_type(choice, name)))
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
