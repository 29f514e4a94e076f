//! Each keyword of a schema written by hand is enforced, or else reported.

use serde_json::{Value, json};
use toolwright::{ArgumentRules, Dialect, OnDuplicate, Severity, Tool, tool};

use crate::support::*;

fn raw(schema: Value) -> Tool {
    Tool::from_fn("raw", async |arguments: Value, _| Ok(arguments)).with_raw_schema(schema)
}

fn with_property(schema: Value) -> Tool {
    raw(json!({"properties": {"x": schema}, "$defs": {"N": {"type": "integer"}}}))
}

/// Each schema, with a value that breaks it.
fn every_assertion() -> Vec<(Value, Value)> {
    vec![
        (json!({"type": "null"}), json!([1, 2])),
        (json!({"enum": [1]}), json!(2)),
        (json!({"const": 1}), json!(2)),
        (json!({"multipleOf": 2}), json!(3)),
        (json!({"maximum": 1}), json!(2)),
        (json!({"exclusiveMaximum": 2}), json!(2)),
        (json!({"minimum": 3}), json!(2)),
        (json!({"exclusiveMinimum": 2}), json!(2)),
        (json!({"maxLength": 1}), json!("ab")),
        (json!({"minLength": 3}), json!("ab")),
        (json!({"pattern": "^b"}), json!("ab")),
        (json!({"format": "date"}), json!("ab")),
        (json!({"contentEncoding": "base64"}), json!("?")),
        (json!({"contentMediaType": "application/json"}), json!("{")),
        (json!({"items": {"type": "null"}}), json!([1])),
        (json!({"prefixItems": [{"type": "null"}]}), json!([1])),
        (json!({"items": [{}], "additionalItems": {"type": "null"}}), json!([1, 2])),
        (json!({"items": [{}], "additionalItems": false}), json!([1, 2])),
        (json!({"prefixItems": [{}], "unevaluatedItems": false}), json!([1, 2])),
        (json!({"maxItems": 1}), json!([1, 2])),
        (json!({"minItems": 3}), json!([1, 2])),
        (json!({"uniqueItems": true}), json!([1, 1])),
        (json!({"contains": {"const": 3}}), json!([1, 2])),
        (json!({"contains": {}, "maxContains": 1}), json!([1, 2])),
        (json!({"maxProperties": 0}), json!({"a": 1})),
        (json!({"minProperties": 2}), json!({"a": 1})),
        (json!({"required": ["b"]}), json!({"a": 1})),
        (json!({"patternProperties": {"^a": {"type": "null"}}}), json!({"a": 1})),
        (json!({"additionalProperties": false}), json!({"a": 1})),
        (json!({"unevaluatedProperties": false}), json!({"a": 1})),
        (json!({"propertyNames": {"minLength": 2}}), json!({"a": 1})),
        (json!({"dependentRequired": {"a": ["b"]}}), json!({"a": 1})),
        (json!({"dependentSchemas": {"a": {"required": ["b"]}}}), json!({"a": 1})),
        (json!({"dependencies": {"a": ["b"]}}), json!({"a": 1})),
        (json!({"if": {"minimum": 1}, "then": {"minimum": 5}}), json!(2)),
        (json!({"not": {"const": 2}}), json!(2)),
        (json!({"allOf": [{"minimum": 1}, {"maximum": 1}]}), json!(2)),
        (json!({"anyOf": [{"const": 1}, {"const": 3}]}), json!(2)),
        (json!({"oneOf": [{"minimum": 1}, {"maximum": 3}]}), json!(2)),
        (json!({"anyOf": [{"const": "a", "enum": ["b"]}]}), json!("a")),
        (json!({"items": {"anyOf": [{"type": "null", "enum": [1]}, {"const": 2}]}}), json!([null])),
        (json!({"items": {"type": "null"}, "allOf": [{"prefixItems": [{}]}]}), json!([1])),
        (json!({"properties": {"a": {}}, "anyOf": [{"additionalProperties": false}, {"const": 1}]}), json!({"a": 1})),
        (json!({"$ref": "#/$defs/N"}), json!("many")),
        (json!({"$dynamicRef": "#/$defs/N"}), json!("many")),
        (json!({"$dynamicRef": "#anchor"}), json!("many")),
    ]
}

#[test]
fn every_assertion_is_enforced_or_reported_at_its_path() {
    for (schema, value) in every_assertion() {
        let tool = with_property(schema.clone());
        let is_refused = run(tool.clone(), &json!({"x": value}).to_string()).is_error();
        let report = registry_of([tool]).check(Dialect::Mcp);
        let is_reported = report.findings().iter().any(|found| found.path == "x" && found.message != "no description");
        assert!(is_refused != is_reported, "{schema}: refused is {is_refused}, and the report is\n{report}");
    }
}

#[test]
fn what_is_no_json_schema_is_a_fault() {
    for schema in [json!({"type": "float"}), json!({"maximum": "10"}), json!({"required": true}), json!("string")] {
        let report = registry_of([with_property(schema)]).check(Dialect::Anthropic);
        let fault = report.findings().iter().find(|finding| finding.severity == Severity::Fault);
        assert_has(&fault.unwrap().message, &["not valid JSON Schema"]);
    }
}

#[test]
fn a_nested_object_with_empty_properties_takes_any_keys() {
    let tool = with_property(json!({"type": "object", "properties": {}}));
    assert_eq!(run(tool, r#"{"x": {"colour": "red"}}"#).text(), r#"{"x":{"colour":"red"}}"#);
}

#[test]
fn a_required_key_without_a_schema_is_declared() {
    let declared = registry_of([raw(json!({"properties": {}, "required": ["port"]}))]).definitions(Dialect::Anthropic);
    assert!(json(declared.as_json())[0]["input_schema"]["properties"]["port"].is_object());
}

#[test]
fn a_key_that_only_a_condition_names_is_accepted() {
    let schema = json!({"properties": {"kind": {}}, "if": {"required": ["kind"]}, "then": {"required": ["port"]}});
    assert!(!run(raw(schema), r#"{"kind": "sea", "port": "Leith"}"#).is_error());
}

#[test]
fn a_whole_number_with_a_fraction_is_an_integer_even_without_coercion() {
    let tool = multiply_tool().with_argument_rules(ArgumentRules::new().coerce(false));
    assert_eq!(run(tool, r#"{"a": 2.0, "b": 3}"#).text(), "6");
}

#[test]
fn a_pattern_with_a_unicode_class_is_enforced_with_the_validate_feature() {
    #[tool]
    fn greet(#[arg(pattern = r"^\p{L}+$")] _name: &str) {}
    assert_eq!(run(greet_tool(), r#"{"name": "Żofia"}"#).text(), "Done.");
    assert!(run(greet_tool(), r#"{"name": "R2"}"#).is_error());
}

#[test]
fn an_output_schema_may_be_true() {
    assert_eq!(run(multiply_tool().with_output_schema(json!(true)), TWO_AND_THREE).text(), "6");
}

#[test]
fn the_confirmation_of_a_duplicate_shows_its_default() {
    let schema = multiply_tool().on_duplicate(OnDuplicate::Confirm).schema().to_value();
    assert_eq!(schema["properties"]["confirm_duplicate"]["default"], false);
}
