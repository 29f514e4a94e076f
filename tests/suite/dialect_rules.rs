//! Each provider's rules, written apart from the lowering and tried on the gallery.

use serde_json::{Map, Value, json};
use toolwright::{ArgumentRules, Dialect, Registry};

use crate::gallery::GALLERY;
use crate::support::*;

/// Each tool's name, schema and strictness.
pub fn declared(registry: &Registry, dialect: Dialect) -> Vec<(String, Value, bool)> {
    let declarations = json(registry.definitions(dialect).as_json());
    let mut tools = Vec::new();
    for declaration in declarations.as_array().unwrap() {
        let tool = declaration.get("function").unwrap_or(declaration);
        let schema_keys = ["parameters", "input_schema", "parametersJsonSchema", "inputSchema"];
        let schema = schema_keys.iter().find_map(|key| tool.get(key)).unwrap();
        tools.push((tool["name"].as_str().unwrap().to_owned(), schema.clone(), tool["strict"] == true));
    }
    tools
}

const OPENAI_STRICT: &[Dialect] = &[Dialect::OpenAiChatStrict, Dialect::OpenAiResponsesStrict];

/// A tool's lowered schema, or a schema inside it. It displays as itself and where it was found.
struct Node {
    dialect: Dialect,
    tool: String,
    is_strict: bool,
    schema: Value,
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}: {:#}", self.dialect, self.tool, self.schema)
    }
}

impl Node {
    fn has(&self, keyword: &str) -> bool {
        self.schema.get(keyword).is_some()
    }

    fn allows_type(&self, name: &str) -> bool {
        match &self.schema["type"] {
            Value::Array(names) => names.contains(&json!(name)),
            single => single == name,
        }
    }

    /// Every keyword must be one of `allowed`, or one that gives a schema its structure.
    #[track_caller]
    fn assert_keywords_among(&self, allowed: &str) {
        let structure = "type description properties required additionalProperties items enum anyOf $ref $defs";
        let known: Vec<&str> = structure.split(' ').chain(allowed.split(' ')).collect();
        for keyword in self.schema.as_object().unwrap().keys() {
            assert!(known.contains(&keyword.as_str()), "`{keyword}` in {self}");
        }
    }
}

/// The schema of each of the gallery's tools in each of these dialects.
fn roots(dialects: &[Dialect]) -> Vec<Node> {
    let mut roots = Vec::new();
    for &dialect in dialects {
        for (tool, schema, is_strict) in declared(&GALLERY, dialect) {
            roots.push(Node { dialect, tool, is_strict, schema });
        }
    }
    roots
}

/// The schemas directly inside this one.
fn children(schema: &Value) -> Vec<&Value> {
    let mut children = Vec::new();
    for keyword in ["properties", "patternProperties", "$defs"] {
        if let Some(named) = schema[keyword].as_object() {
            children.extend(named.values());
        }
    }
    for keyword in ["anyOf", "prefixItems"] {
        if let Some(listed) = schema[keyword].as_array() {
            children.extend(listed);
        }
    }
    if let Some(items) = schema.get("items") {
        children.push(items);
    }
    if let Some(extra) = schema.get("additionalProperties")
        && *extra != false
    {
        children.push(extra);
    }
    children
}

/// The roots, and every schema inside them.
fn nodes(dialects: &[Dialect]) -> Vec<Node> {
    let mut unvisited = roots(dialects);
    let mut nodes = Vec::new();
    while let Some(node) = unvisited.pop() {
        for child in children(&node.schema) {
            unvisited.push(Node { schema: child.clone(), tool: node.tool.clone(), ..node });
        }
        nodes.push(node);
    }
    nodes
}

/// The nodes of the tools that are declared strict.
fn strict_nodes(dialects: &[Dialect]) -> Vec<Node> {
    let mut nodes = nodes(dialects);
    nodes.retain(|node| node.is_strict);
    nodes
}

#[test]
fn a_lowered_schema_is_json_schema() {
    for root in roots(Dialect::ALL) {
        assert!(jsonschema::meta::is_valid(&root.schema), "{root}");
    }
}

#[test]
fn the_root_is_an_object_with_properties() {
    for root in roots(Dialect::ALL) {
        assert_eq!(root.schema["type"], "object", "{root}");
        assert!(root.schema["properties"].is_object(), "{root}");
    }
}

#[test]
fn only_mcp_gets_a_union_at_the_root() {
    for root in roots(Dialect::ALL) {
        if root.dialect != Dialect::Mcp {
            assert!(!root.has("anyOf"), "{root}");
        }
    }
}

#[test]
fn only_a_recursive_type_has_definitions() {
    for root in roots(Dialect::ALL) {
        let is_recursive = ["tree", "root_tree", "expression"].contains(&root.tool.as_str());
        assert_eq!(root.has("$defs"), is_recursive, "{root}");
    }
}

#[test]
fn no_schema_is_a_boolean() {
    for node in nodes(Dialect::ALL) {
        assert!(node.schema.is_object(), "{node}");
    }
}

#[test]
fn the_keywords_that_schemars_adds_are_gone() {
    for node in nodes(Dialect::ALL) {
        for keyword in ["$schema", "title", "oneOf", "allOf"] {
            assert!(!node.has(keyword), "`{keyword}` in {node}");
        }
    }
}

#[test]
fn only_a_string_has_a_format() {
    for node in nodes(Dialect::ALL) {
        if node.has("format") {
            assert!(node.allows_type("string"), "{node}");
        }
    }
}

#[test]
fn an_array_has_a_schema_for_its_items() {
    for node in nodes(Dialect::ALL) {
        if node.allows_type("array") {
            assert!(node.schema["items"].is_object(), "{node}");
        }
    }
}

#[test]
fn a_union_has_several_branches() {
    for node in nodes(Dialect::ALL) {
        if let Some(branches) = node.schema["anyOf"].as_array() {
            assert!(branches.len() > 1, "{node}");
        }
    }
}

#[test]
fn required_is_never_empty() {
    for node in nodes(Dialect::ALL) {
        assert_ne!(node.schema["required"], json!([]), "{node}");
    }
}

#[test]
fn a_nullable_enum_lists_null() {
    for node in nodes(Dialect::ALL) {
        if node.allows_type("null")
            && let Some(values) = node.schema["enum"].as_array()
        {
            assert!(values.contains(&Value::Null), "{node}");
        }
    }
}

#[test]
fn a_strict_schema_is_typed_throughout() {
    for node in strict_nodes(Dialect::ALL) {
        assert!(node.has("type") || node.has("anyOf") || node.has("$ref"), "{node}");
    }
}

#[test]
fn a_strict_object_is_closed() {
    for node in strict_nodes(Dialect::ALL) {
        if node.allows_type("object") {
            assert_eq!(node.schema["additionalProperties"], false, "{node}");
        }
    }
}

#[test]
fn strict_openai_gets_only_the_keywords_it_knows() {
    for node in strict_nodes(OPENAI_STRICT) {
        node.assert_keywords_among("const pattern format minimum maximum minItems maxItems minLength maxLength");
    }
}

#[test]
fn strict_openai_gets_every_property_as_required() {
    for node in strict_nodes(OPENAI_STRICT) {
        let properties = node.schema["properties"].as_object().map_or(0, Map::len);
        let required = node.schema["required"].as_array().map_or(0, Vec::len);
        assert_eq!(required, properties, "{node}");
    }
}

#[test]
fn strict_openai_gets_nothing_beside_a_reference() {
    for node in strict_nodes(OPENAI_STRICT) {
        if node.has("$ref") {
            assert_eq!(node.schema.as_object().unwrap().len(), 1, "{node}");
        }
    }
}

#[test]
fn strict_anthropic_gets_only_the_keywords_it_knows() {
    for node in strict_nodes(&[Dialect::AnthropicStrict]) {
        node.assert_keywords_among("const default pattern format minItems");
    }
}

#[test]
fn strict_anthropic_gets_no_reference() {
    for node in strict_nodes(&[Dialect::AnthropicStrict]) {
        assert!(!node.has("$ref"), "{node}");
    }
}

#[test]
fn strict_anthropic_gets_no_min_items_above_one() {
    for node in strict_nodes(&[Dialect::AnthropicStrict]) {
        if let Some(least) = node.schema["minItems"].as_u64() {
            assert!(least < 2, "{node}");
        }
    }
}

#[test]
fn strict_anthropic_gets_one_type_for_an_enum() {
    for node in strict_nodes(&[Dialect::AnthropicStrict]) {
        if node.has("enum") {
            assert!(node.schema["type"].is_string(), "{node}");
        }
    }
}

#[test]
fn gemini_gets_only_the_keywords_it_knows() {
    for node in nodes(&[Dialect::Gemini]) {
        node.assert_keywords_among("format prefixItems minItems maxItems minimum maximum");
    }
}

#[test]
fn gemini_gets_no_large_max_items() {
    for node in nodes(&[Dialect::Gemini]) {
        if let Some(most) = node.schema["maxItems"].as_u64() {
            assert!(most < 960, "{node}");
        }
    }
}

/// Writes values that a schema allows, as a constrained model might.
struct Sampler<'s> {
    root: &'s Value,
    random: &'s mut fastrand::Rng,
}

impl Sampler<'_> {
    /// From about here on, a recursive value is brought to an end.
    const DEEP: usize = 5;

    fn value(&mut self, schema: &Value, depth: usize) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.root.pointer(reference.trim_start_matches('#')).unwrap();
            return self.value(target, depth);
        }
        if let Some(branches) = schema["anyOf"].as_array() {
            let branch = self.pick(branches, depth);
            return self.value(branch, depth);
        }
        if let Some(value) = schema.get("const") {
            return value.clone();
        }
        if let Some(values) = schema["enum"].as_array() {
            return self.pick(values, depth).clone();
        }
        let type_name = match &schema["type"] {
            Value::Array(names) => self.pick(names, depth),
            single => single,
        };
        match type_name.as_str() {
            Some("object") => self.object(schema, depth),
            Some("array") => self.array(schema, depth),
            Some("string") if schema["format"] == "ipv4" => json!("127.0.0.1"),
            Some("string") => json!("a"),
            Some("integer" | "number") => json!(1),
            Some("boolean") => json!(self.random.bool()),
            _ => Value::Null,
        }
    }

    fn pick<'v>(&mut self, choices: &'v [Value], depth: usize) -> &'v Value {
        if depth > Self::DEEP { &choices[0] } else { &choices[self.random.usize(..choices.len())] }
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let mut object = Map::new();
        if let Some(properties) = schema["properties"].as_object() {
            for (key, property) in properties {
                let is_required = schema["required"].as_array().is_some_and(|keys| keys.contains(&json!(key)));
                if is_required || self.random.bool() {
                    object.insert(key.clone(), self.value(property, depth + 1));
                }
            }
        }
        if schema["additionalProperties"].is_object() {
            object.insert("1".into(), self.value(&schema["additionalProperties"], depth + 1));
        }
        object.into()
    }

    fn array(&mut self, schema: &Value, depth: usize) -> Value {
        let length = match schema["minItems"].as_u64() {
            Some(least) => least as usize,
            None if depth < Self::DEEP => 1,
            None => 0,
        };
        let mut items = Vec::new();
        for index in 0..length {
            let item = schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
            items.push(self.value(item, depth + 1));
        }
        items.into()
    }
}

/// A rule that the dialect can state only in words is still enforced, so a sample may break it.
fn has_a_rule_in_words(schema: &Value) -> bool {
    let text = schema.to_string();
    text.contains("minItems: 2") || text.contains("required: ")
}

#[test]
fn whatever_a_lowered_schema_allows_decodes() {
    let mut random = fastrand::Rng::with_seed(7);
    let unmended = ArgumentRules::new().repair(false).coerce(false);
    let registry = Registry::builder().with(GALLERY.clone()).argument_rules(unmended).build().unwrap();
    for dialect in Dialect::ALL {
        for (name, schema, _) in declared(&registry, *dialect) {
            if has_a_rule_in_words(&schema) {
                continue;
            }
            let oracle = jsonschema::validator_for(&schema).unwrap();
            let mut sampler = Sampler { root: &schema, random: &mut random };
            for _ in 0..20 {
                let arguments = sampler.value(&schema, 0);
                assert!(oracle.is_valid(&arguments), "{dialect} {name}: {arguments}");
                let result = call_now(&registry, &name, &arguments.to_string());
                assert!(!result.is_error(), "{dialect} {name}: {arguments}: {}", result.text());
            }
        }
    }
}
