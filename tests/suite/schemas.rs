//! Lowering, and the registry's report on it.

use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolwright::{Dialect, Registry, Severity, Tool};

use crate::dialect_rules::declared;
use crate::gallery::GALLERY;
use crate::support::*;

#[test]
fn the_gallery_in_each_dialect() {
    for dialect in Dialect::ALL {
        let definitions = GALLERY.definitions(*dialect);
        let lines: Vec<&RawValue> = serde_json::from_str(definitions.as_json()).unwrap();
        insta::assert_snapshot!(
            dialect.to_string(),
            lines.iter().map(|line| line.get()).collect::<Vec<_>>().join("\n")
        );
    }
}

#[test]
fn nested_fields_keep_their_declared_order_and_lowering_changes_nothing() {
    let before = GALLERY.get("nested").unwrap().schema().to_string();
    for dialect in Dialect::ALL {
        let definitions = GALLERY.definitions(*dialect);
        let places = ["zebra", "middle", "y", "x", "apple"]
            .map(|key| definitions.as_json().find(&format!("\"{key}\":")).unwrap());
        assert!(places.is_sorted(), "{dialect}");
        assert!(std::ptr::eq(definitions.as_json(), GALLERY.definitions(*dialect).as_json()));
    }
    assert_eq!(GALLERY.get("nested").unwrap().schema().to_string(), before);
}

#[test]
fn heavily_shared_types_do_not_blow_up() {
    let level = |n: usize| json!({"type": "object", "properties": {"a": {"$ref": format!("#/$defs/L{}", n + 1)}, "b": {"$ref": format!("#/$defs/L{}", n + 1)}}});
    let levels: serde_json::Map<_, _> =
        (0..30).map(|n| (format!("L{n}"), level(n))).chain([("L30".into(), json!({"type": "integer"}))]).collect();
    let registry = registry_of([Tool::from_fn("deep", async |_: Value, _| Ok(()))
        .with_raw_schema(json!({"$ref": "#/$defs/L0", "$defs": levels}))]);
    assert!(Dialect::ALL.iter().all(|dialect| registry.definitions(*dialect).as_json().len() < 200_000));
    let nested = |leaf| format!("{}{leaf}{}", r#"{"a":"#.repeat(30), "}".repeat(30));
    assert!(
        !call_now(&registry, "deep", &nested("1")).is_error() && call_now(&registry, "deep", &nested("[]")).is_error()
    );
}

#[test]
fn schemas_that_loop_neither_hang_nor_overflow() {
    let loops = [
        json!({"$ref": "#/$defs/a"}),
        json!({"anyOf": [{"$ref": "#/$defs/a"}, {"type": "null"}]}),
        json!({"allOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/a"}], "minimum": 1}),
    ];
    for looping in loops {
        let schema = json!({"properties": {"v": {"$ref": "#/$defs/a"}}, "$defs": {"a": looping}});
        let registry = registry_of([Tool::from_fn("loops", async |_: Value, _| Ok(())).with_raw_schema(schema)]);
        assert!(Dialect::ALL.iter().all(|dialect| registry.definitions(*dialect).len() == 1));
        assert!(call_now(&registry, "loops", r#"{"v": 0}"#).is_error());
    }
}

#[test]
fn tools_past_anthropics_budget_are_sent_non_strict() {
    let many =
        |count: usize, tool: Tool| registry_of((0..count).map(|index| tool.clone().with_name(format!("t{index}"))));
    let strict = |registry: &Registry| {
        declared(registry, Dialect::AnthropicStrict).iter().filter(|(.., strict)| *strict).count()
    };
    assert_eq!(strict(&many(25, multiply_tool())), 20);
    assert_eq!(strict(&many(20, GALLERY.get("wide").unwrap())), 16);
    let optional =
        many(20, Tool::declared("t", json!({"properties": {"a": {"type": "string"}, "b": {"type": "string"}}})));
    assert_eq!(strict(&optional), 12);
    assert_has(
        &optional.check(Dialect::AnthropicStrict).to_string(),
        &["t12: sent non-strict, because the request's strict budget"],
    );
    assert!(!many(129, multiply_tool()).check(Dialect::OpenAiChat).is_ok());
}

#[test]
fn the_report_names_tool_and_path() {
    let odd = Tool::declared("odd", json!({"properties": {"a b": {"$ref": "other.json", "description": "Odd."}}}))
        .with_description("Odd.");
    let chosen = GALLERY.filter(|tool| ["constrained", "map"].contains(&tool.name()));
    let report = Registry::builder().with(chosen.clone()).with(odd).build().unwrap().check(Dialect::AnthropicStrict);
    insta::assert_snapshot!(report);
    assert!(!report.is_ok() && report.findings().iter().any(|it| it.severity == Severity::Fault && it.path == "a b"));
    assert!(Dialect::ALL.iter().all(|dialect| GALLERY.check(*dialect).is_ok()));
    let alone = registry_of([multiply_tool()]);
    let bytes = alone.definitions(Dialect::Anthropic).as_json().len() - "[]".len();
    assert_eq!(alone.check(Dialect::Anthropic).sizes(), [("multiply".to_owned(), bytes)]);
}
