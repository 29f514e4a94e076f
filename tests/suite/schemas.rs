//! Lowering, and the registry's report on it.

use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolwright::{Dialect, Registry, Report, Severity, Tool};

use crate::dialect_rules::declared;
use crate::gallery::GALLERY;
use crate::support::*;

#[test]
fn the_gallery_in_each_dialect() {
    for dialect in Dialect::ALL {
        let definitions = GALLERY.definitions(*dialect);
        let tools: Vec<&RawValue> = serde_json::from_str(definitions.as_json()).unwrap();
        let lines: Vec<&str> = tools.iter().map(|tool| tool.get()).collect();
        insta::assert_snapshot!(dialect.to_string(), lines.join("\n"));
    }
}

#[test]
fn nested_fields_keep_their_declared_order() {
    for dialect in Dialect::ALL {
        let definitions = GALLERY.definitions(*dialect);
        let places = ["zebra", "middle", "y", "x", "apple"]
            .map(|key| definitions.as_json().find(&format!("\"{key}\":")).unwrap());
        assert!(places.is_sorted(), "{dialect}");
    }
}

#[test]
fn definitions_are_made_once_for_each_dialect() {
    for dialect in Dialect::ALL {
        let first = GALLERY.definitions(*dialect);
        let second = GALLERY.definitions(*dialect);
        assert!(std::ptr::eq(first.as_json(), second.as_json()), "{dialect}");
    }
}

#[test]
fn lowering_leaves_a_tools_own_schema_alone() {
    let before = GALLERY.get("nested").unwrap().schema().to_string();
    for dialect in Dialect::ALL {
        _ = GALLERY.definitions(*dialect);
    }
    assert_eq!(GALLERY.get("nested").unwrap().schema().to_string(), before);
}

/// A registry of one tool, `raw`, which has this schema.
fn registry_with_schema(schema: Value) -> Registry {
    registry_of([Tool::from_fn("raw", async |_: Value, _| Ok(())).with_raw_schema(schema)])
}

/// Thirty levels that each refer twice to the next, so that there are 2^30 paths to the integer at the bottom.
fn heavily_shared_schema() -> Value {
    let mut levels = serde_json::Map::new();
    for level in 0..30 {
        let next = json!({"$ref": format!("#/$defs/L{}", level + 1)});
        levels.insert(format!("L{level}"), json!({"type": "object", "properties": {"a": next, "b": next}}));
    }
    levels.insert("L30".into(), json!({"type": "integer"}));
    json!({"$ref": "#/$defs/L0", "$defs": levels})
}

#[test]
fn heavily_shared_types_do_not_blow_up() {
    let registry = registry_with_schema(heavily_shared_schema());
    for dialect in Dialect::ALL {
        assert!(registry.definitions(*dialect).as_json().len() < 200_000, "{dialect}");
    }
}

#[test]
fn heavily_shared_types_are_checked_to_the_bottom() {
    let registry = registry_with_schema(heavily_shared_schema());
    let nested = |leaf| format!("{}{leaf}{}", r#"{"a":"#.repeat(30), "}".repeat(30));
    assert!(!call_now(&registry, "raw", &nested("1")).is_error());
    assert!(call_now(&registry, "raw", &nested("[]")).is_error());
}

/// Schemas whose parameter `v` is defined as itself.
fn looping_schemas() -> [Value; 3] {
    let loops = [
        json!({"$ref": "#/$defs/a"}),
        json!({"anyOf": [{"$ref": "#/$defs/a"}, {"type": "null"}]}),
        json!({"allOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/a"}], "minimum": 1}),
    ];
    loops.map(|looping| json!({"properties": {"v": {"$ref": "#/$defs/a"}}, "$defs": {"a": looping}}))
}

#[test]
fn a_schema_that_loops_can_be_lowered() {
    for schema in looping_schemas() {
        let registry = registry_with_schema(schema.clone());
        for dialect in Dialect::ALL {
            assert_eq!(registry.definitions(*dialect).len(), 1, "{dialect} {schema}");
        }
    }
}

#[test]
fn a_value_checked_against_a_loop_is_refused() {
    for schema in looping_schemas() {
        let registry = registry_with_schema(schema.clone());
        assert!(call_now(&registry, "raw", r#"{"v": 0}"#).is_error(), "{schema}");
    }
}

/// A registry of so many copies of the tool, named `t0`, `t1` and so on.
fn copies(count: usize, tool: Tool) -> Registry {
    registry_of((0..count).map(|index| tool.clone().with_name(format!("t{index}"))))
}

fn count_strict_for_anthropic(registry: &Registry) -> usize {
    declared(registry, Dialect::AnthropicStrict).iter().filter(|(_, _, is_strict)| *is_strict).count()
}

fn tool_with_two_optional_parameters() -> Tool {
    Tool::declared("t", json!({"properties": {"a": {"type": "string"}, "b": {"type": "string"}}}))
}

#[test]
fn tools_past_anthropics_budget_of_tools_are_sent_non_strict() {
    assert_eq!(count_strict_for_anthropic(&copies(25, multiply_tool())), 20);
}

#[test]
fn tools_past_anthropics_budget_of_unions_are_sent_non_strict() {
    assert_eq!(count_strict_for_anthropic(&copies(20, GALLERY.get("wide").unwrap())), 16);
}

#[test]
fn tools_past_anthropics_budget_of_optional_parameters_are_sent_non_strict() {
    assert_eq!(count_strict_for_anthropic(&copies(20, tool_with_two_optional_parameters())), 12);
}

#[test]
fn the_report_names_a_tool_past_anthropics_budget() {
    let report = copies(20, tool_with_two_optional_parameters()).check(Dialect::AnthropicStrict);
    assert_has(&report.to_string(), &["t12: sent non-strict, because the request's strict budget"]);
}

#[test]
fn more_tools_than_openai_takes_fail_the_check() {
    assert!(!copies(129, multiply_tool()).check(Dialect::OpenAiChat).is_ok());
}

/// The report on two of the gallery's tools, and on one with a faulty parameter named `a b`.
fn report_with_a_fault() -> Report {
    let odd = Tool::declared("odd", json!({"properties": {"a b": {"$ref": "other.json", "description": "Odd."}}}))
        .with_description("Odd.");
    let chosen = GALLERY.filter(|tool| ["constrained", "map"].contains(&tool.name()));
    Registry::builder().with(chosen).with(odd).build().unwrap().check(Dialect::AnthropicStrict)
}

#[test]
fn the_report_names_tool_and_path() {
    let report = report_with_a_fault();
    insta::assert_snapshot!(report);
}

#[test]
fn a_fault_fails_the_check() {
    let report = report_with_a_fault();
    assert!(!report.is_ok());
    let mut faults = report.findings().iter().filter(|finding| finding.severity == Severity::Fault);
    assert!(faults.any(|fault| fault.path == "a b"), "{report}");
}

#[test]
fn the_gallery_passes_the_check_in_each_dialect() {
    for dialect in Dialect::ALL {
        let report = GALLERY.check(*dialect);
        assert!(report.is_ok(), "{dialect}: {report}");
    }
}

#[test]
fn the_report_gives_the_size_of_each_declaration() {
    let registry = registry_of([multiply_tool()]);
    let bytes = registry.definitions(Dialect::Anthropic).as_json().len() - "[]".len();
    assert_eq!(registry.check(Dialect::Anthropic).sizes(), [("multiply".to_owned(), bytes)]);
}
