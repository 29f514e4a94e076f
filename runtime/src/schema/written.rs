//! Reading a schema of arguments that was written by hand.

use super::keywords::takes_null;
use super::normal::{Normal, normalise};
use super::sites::each_site;
use crate::json::{Json, OwnedJson, object};

/// The normal form, in which an object with `properties` is closed, but for the keys that its author surely meant.
pub(crate) fn read_written(schema: &OwnedJson) -> Result<Normal, String> {
    let mut normal = normalise(schema)?;
    each_site(&mut normal.schema, &mut |site, schema| {
        let names_no_key = schema.get("properties").is_some_and(|properties| properties.entries().is_empty());
        // At the root that is a tool without parameters. Anywhere else it is how generators write "any object".
        if names_no_key && site.depth() > 0 && !schema.has("additionalProperties") {
            schema.set("additionalProperties", true);
        }
    });
    Ok(normal)
}

/// The paths of the optional properties whose null may mean something else than leaving them out.
pub(crate) fn distinct_nulls(normal: &OwnedJson) -> Vec<String> {
    let mut paths = Vec::new();
    each_site(&mut normal.clone(), &mut |site, schema| {
        let defaults_to_null = schema.get("default").is_some_and(Json::is_null);
        if site.is_optional_property() && !defaults_to_null && takes_null(schema, normal) {
            paths.push(site.path());
        }
    });
    paths
}

/// Names as properties the keys that only a condition speaks of, which a closed object would otherwise refuse.
pub(super) fn declare_conditional_keys(schema: &mut OwnedJson) {
    if !schema.has("properties") || schema.has("additionalProperties") {
        return;
    }
    let mut names = Vec::new();
    conditional_keys(schema, &mut names);
    let Some(properties) = schema.get_mut("properties") else { return };
    for name in names {
        if !properties.has(&name) {
            properties.set(name, object! {});
        }
    }
}

fn conditional_keys(schema: &OwnedJson, names: &mut Vec<String>) {
    for (keyword, value) in schema.entries() {
        match keyword.as_ref() {
            "if" | "then" | "else" => all_keys(value, names),
            "allOf" => value.items().iter().for_each(|part| conditional_keys(part, names)),
            "dependentSchemas" | "dependentRequired" | "dependencies" => {
                for (name, dependent) in value.entries() {
                    names.push(name.to_string());
                    names.extend(dependent.items().iter().filter_map(Json::as_str).map(str::to_owned));
                    all_keys(dependent, names);
                }
            }
            _ => {}
        }
    }
}

fn all_keys(schema: &OwnedJson, names: &mut Vec<String>) {
    names.extend(schema.at("properties").entries().iter().map(|(name, _)| name.to_string()));
    names.extend(schema.at("required").items().iter().filter_map(Json::as_str).map(str::to_owned));
    for branch in schema.at("anyOf").items() {
        all_keys(branch, names);
    }
    conditional_keys(schema, names);
}
