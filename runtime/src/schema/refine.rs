//! What an application adds to a parameter's schema at run time.

use super::keywords::{
    VALUE_DOCS, allows_type_of, annotate, choices, has_type, listed_values, sort_keywords, take_annotations,
};
use super::sites::each_site;
use super::union::union;
use crate::json::{Json, OwnedJson};

#[derive(Clone, PartialEq)]
pub(crate) enum Refinement {
    Description(String),
    /// The only values that it, or each of its items, may have.
    Choices(Vec<OwnedJson>),
}

/// Refines the property at `path` of a schema in normal form.
pub(crate) fn refine(root: &mut OwnedJson, path: &str, refinement: &Refinement) -> Result<(), String> {
    let before = root.clone();
    let mut outcomes = Vec::new();
    each_site(root, &mut |site, schema| {
        if site.property().is_none() || site.path() != path {
            return;
        }
        outcomes.push(match refinement {
            Refinement::Description(text) => {
                schema.set("description", text.clone());
                sort_keywords(schema);
                Ok(())
            }
            Refinement::Choices(values) => limit_to(schema, values, &before),
        });
    });
    if outcomes.is_empty() {
        return Err(format!("it has no parameter `{path}`"));
    }
    outcomes.into_iter().collect::<Result<(), String>>().map_err(|fault| format!("parameter `{path}`: {fault}"))
}

fn limit_to(schema: &mut OwnedJson, values: &[OwnedJson], root: &OwnedJson) -> Result<(), String> {
    if values.is_empty() {
        return Err("it was given no choices, so no call could pass".into());
    }
    if has_type(schema, "array")
        && let Some(items) = schema.get_mut("items")
    {
        return limit_to(items, values, root);
    }
    let alternatives = choices(schema, root);
    if let Some(value) = values.iter().find(|value| !alternatives.iter().any(|choice| takes(choice, value))) {
        return Err(format!("its type does not take the choice {}", value.to_text()));
    }
    if let Some(default) = schema.get("default")
        && !default.is_null()
        && !values.contains(default)
    {
        return Err(format!("its default, {}, is not one of its choices", default.to_text()));
    }
    let mut limited = union(alternatives.into_iter().filter_map(|choice| with_only(choice, values)).collect());
    annotate(&mut limited, take_annotations(schema));
    drop_docs_of_others(&mut limited, values);
    *schema = limited;
    Ok(())
}

/// The plain schema with only those of `values` that it takes, and with its null. None if that leaves no value.
fn with_only(schema: &OwnedJson, values: &[OwnedJson]) -> Option<OwnedJson> {
    let mut kept: Vec<_> = values.iter().filter(|value| takes(schema, value)).cloned().collect();
    if has_type(schema, "null") && !kept.contains(&Json::Null) {
        kept.push(Json::Null);
    }
    if kept.is_empty() {
        return None;
    }
    let mut schema = schema.clone();
    schema.remove("const");
    schema.set("enum", kept);
    Some(schema)
}

fn takes(schema: &OwnedJson, value: &OwnedJson) -> bool {
    // What is inside a list or an object is not looked at, so only a free-form parameter takes one as a choice.
    let is_container = matches!(value, Json::Array(_) | Json::Object(_));
    let has_its_type = if is_container { !schema.has("type") } else { allows_type_of(schema, value) };
    has_its_type && listed_values(schema).is_none_or(|listed| listed.contains(value))
}

fn drop_docs_of_others(schema: &mut OwnedJson, values: &[OwnedJson]) {
    let Some(docs) = schema.remove(VALUE_DOCS) else { return };
    let starts: Vec<_> = values.iter().filter_map(Json::as_str).map(|name| format!("- {name}: ")).collect();
    let mut kept: Vec<_> = docs.as_str().unwrap_or_default().lines().collect();
    kept.retain(|line| starts.iter().any(|start| line.starts_with(start)));
    if !kept.is_empty() {
        schema.set(VALUE_DOCS, kept.join("\n"));
    }
}
