//! Each provider's rules, written apart from the lowering and tried on the gallery.

use serde_json::{Map, Value, json};
use toolwright::Dialect;

use crate::gallery::GALLERY;
use crate::support::*;

/// Each tool's name, schema and strictness.
pub fn declared(registry: &toolwright::Registry, dialect: Dialect) -> Vec<(String, Value, bool)> {
    let read = |declaration: &Value| {
        let tool = declaration.get("function").unwrap_or(declaration);
        let schema =
            ["parameters", "input_schema", "parametersJsonSchema", "inputSchema"].iter().find_map(|key| tool.get(key));
        (tool["name"].as_str().unwrap().to_owned(), schema.unwrap().clone(), tool["strict"] == true)
    };
    json(registry.definitions(dialect).as_json()).as_array().unwrap().iter().map(read).collect()
}

fn nodes(schema: &Value) -> Vec<&Value> {
    let named = ["properties", "patternProperties", "$defs"]
        .iter()
        .filter_map(|key| schema[key].as_object())
        .flat_map(Map::values);
    let listed = ["anyOf", "prefixItems"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let single =
        schema.get("items").into_iter().chain(schema.get("additionalProperties").filter(|extra| **extra != false));
    named.chain(listed).chain(single).flat_map(nodes).chain([schema]).collect()
}

fn is(node: &Value, kind: &str) -> bool {
    node["type"] == kind || node["type"].as_array().is_some_and(|kinds| kinds.contains(&json!(kind)))
}

fn only(node: &Value, allowed: &str) -> bool {
    let structure = "type description properties required additionalProperties items enum anyOf $ref $defs";
    node.as_object().unwrap().keys().all(|key| structure.split(' ').chain(allowed.split(' ')).any(|word| word == key))
}

#[test]
fn the_gallery_keeps_every_dialects_rules() {
    for dialect in Dialect::ALL {
        for (name, schema, strict) in declared(&GALLERY, *dialect) {
            let check = |holds: bool, rule: &str| assert!(holds, "{dialect} {name}: {rule}: {schema:#}");
            check(jsonschema::meta::is_valid(&schema), "is JSON Schema");
            check(schema["type"] == "object" && schema["properties"].is_object(), "object root");
            check(*dialect == Dialect::Mcp || schema.get("anyOf").is_none(), "no root union");
            check(
                schema.get("$defs").is_some() == (name.contains("tree") || name == "expression"),
                "only recursion refers",
            );
            for node in nodes(&schema) {
                check(node.is_object(), "no boolean schema");
                check(
                    ["$schema", "title", "oneOf", "allOf"].iter().all(|key| node.get(key).is_none()),
                    "no generated keyword",
                );
                check(is(node, "string") || node.get("format").is_none(), "no numeric format");
                check(!is(node, "array") || node["items"].is_object(), "items");
                check(node["anyOf"].as_array().is_none_or(|branches| branches.len() > 1), "real unions");
                check(node["required"] != json!([]), "no empty required");
                check(
                    !is(node, "null") || node["enum"].as_array().is_none_or(|values| values.contains(&Value::Null)),
                    "nullable enum",
                );
                check(!strict || ["type", "anyOf", "$ref"].iter().any(|key| node.get(key).is_some()), "typed");
                check(!strict || !is(node, "object") || node["additionalProperties"] == false, "closed");
                let properties = node["properties"].as_object().map_or(0, Map::len);
                match dialect {
                    Dialect::OpenAiChatStrict | Dialect::OpenAiResponsesStrict if strict => {
                        check(
                            only(node, "const pattern format minimum maximum minItems maxItems minLength maxLength"),
                            "keywords",
                        );
                        check(node["required"].as_array().map_or(0, Vec::len) == properties, "all required");
                        check(node.get("$ref").is_none() || node.as_object().unwrap().len() == 1, "bare reference");
                    }
                    Dialect::AnthropicStrict if strict => {
                        check(
                            only(node, "const default pattern format minItems") && node.get("$ref").is_none(),
                            "keywords",
                        );
                        check(node["minItems"].as_u64().is_none_or(|least| least < 2), "minItems");
                        check(node.get("enum").is_none() || node["type"].is_string(), "an enum has one type");
                    }
                    Dialect::Gemini => {
                        check(only(node, "format prefixItems minItems maxItems minimum maximum"), "keywords");
                        check(node["maxItems"].as_u64().is_none_or(|most| most < 960), "maxItems");
                    }
                    _ => {}
                }
            }
        }
    }
}

/// A value that the schema allows, as a constrained model might write it.
fn sample(node: &Value, root: &Value, depth: usize, random: &mut fastrand::Rng) -> Value {
    let pick = |choices: &Vec<Value>, random: &mut fastrand::Rng| {
        choices[if depth > 5 { 0 } else { random.usize(..choices.len()) }].clone()
    };
    if let Some(pointer) = node["$ref"].as_str() {
        return sample(root.pointer(&pointer[1..]).unwrap(), root, depth, random);
    } else if let Some(branches) = node["anyOf"].as_array() {
        return sample(&pick(branches, random), root, depth, random);
    } else if let Some(value) = node.get("const").cloned().or_else(|| Some(pick(node["enum"].as_array()?, random))) {
        return value;
    }
    match node["type"].as_array().map_or_else(|| node["type"].clone(), |kinds| pick(kinds, random)).as_str() {
        Some("object") => {
            let is_required = |key: &str| node["required"].as_array().is_some_and(|keys| keys.contains(&json!(key)));
            let mut object = Map::new();
            for (key, inner) in node["properties"].as_object().into_iter().flatten() {
                if is_required(key) || random.bool() {
                    object.insert(key.clone(), sample(inner, root, depth + 1, random));
                }
            }
            if node["additionalProperties"].is_object() {
                object.insert("1".into(), sample(&node["additionalProperties"], root, depth + 1, random));
            }
            object.into()
        }
        Some("array") => {
            let length = node["minItems"].as_u64().unwrap_or(u64::from(depth < 5)) as usize;
            (0..length)
                .map(|index| sample(node["prefixItems"].get(index).unwrap_or(&node["items"]), root, depth + 1, random))
                .collect()
        }
        Some("string") => json!(if node["format"] == "ipv4" { "127.0.0.1" } else { "a" }),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(random.bool()),
        _ => Value::Null,
    }
}

#[test]
fn whatever_a_lowered_schema_allows_decodes() {
    let mut random = fastrand::Rng::with_seed(7);
    let unmended = toolwright::ArgumentRules::new().repair(false).coerce(false);
    let registry = toolwright::Registry::builder().with(GALLERY.clone()).argument_rules(unmended).build().unwrap();
    for dialect in Dialect::ALL {
        // A rule that the dialect can state only in words is still enforced, so a sample may break it.
        let is_worded =
            |schema: &Value| ["minItems: 2", "required: "].iter().any(|rule| schema.to_string().contains(rule));
        for (name, schema, _) in declared(&registry, *dialect).into_iter().filter(|(_, schema, _)| !is_worded(schema)) {
            let oracle = jsonschema::validator_for(&schema).unwrap();
            for arguments in (0..20).map(|_| sample(&schema, &schema, 0, &mut random)) {
                assert!(oracle.is_valid(&arguments), "{dialect} {name}: {arguments}");
                let result = call_now(&registry, &name, &arguments.to_string());
                assert!(!result.is_error(), "{dialect} {name}: {arguments}: {}", result.text());
            }
        }
    }
}
