//! Seeded properties of reading arguments.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::{Value, json};
use toolwright::{ArgumentRules, ErrorKind, Tool, tool};

use crate::arguments::TOOLS;
use crate::gallery::GALLERY;
use crate::support::*;

const TRICKY: [&str; 22] = [
    "\"", "'", "\\", "{", "}", "[", "]", ",", ":", "\n", " ", "```", "<|\"|>", "null", "None", "é🚀", "1", "-",
    "value", "//", "\\u", "e",
];

fn tricky(most: usize) -> impl Strategy<Value = String> {
    vec(prop::sample::select(&TRICKY[..]), 0..most).prop_map(|pieces| pieces.concat())
}

fn order() -> impl Strategy<Value = Value> {
    let item = (tricky(5), any::<u32>(), -1_000_000..1_000_000).prop_map(
        |(sku, quantity, cents)| json!({"sku": sku, "quantity": quantity, "price": f64::from(cents) / 100.0}),
    );
    (tricky(8), vec(item, 0..3), prop::option::of(tricky(8))).prop_map(
        |(name, items, note)| json!({"customer": {"name": name, "email": null}, "items": items, "note": note}),
    )
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(json!(null)),
        any::<bool>().prop_map(Value::from),
        (-2..6).prop_map(Value::from),
        Just(json!(1.5)),
        "[ab]{0,3}".prop_map(Value::from)
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map("[ab]", inner, 0..3).prop_map(|map| json!(map))
        ]
    })
}

/// Schemas on which JSON Schema and this library mean the same: objects say whether they are closed.
fn schema() -> impl Strategy<Value = Value> {
    let leaves = [
        json!(true),
        json!({"type": "null"}),
        json!({"type": ["boolean", "string"], "maxLength": 1}),
        json!({"type": "integer", "minimum": 0, "exclusiveMaximum": 4}),
        json!({"type": "number", "multipleOf": 1.5}),
        json!({"type": "string", "minLength": 2, "pattern": "^a"}),
        json!({"enum": ["a", 1, null, [1]]}),
        json!({"const": "b"}),
        json!({"maximum": 2}),
        json!({"$ref": "#/$defs/list"}),
    ];
    prop::sample::select(leaves.to_vec()).prop_recursive(2, 8, 2, |inner| {
        let pair = || (inner.clone(), inner.clone());
        prop_oneof![
            (inner.clone(), any::<bool>()).prop_map(|(items, unique)| json!({"type": "array", "items": items, "maxItems": 2, "uniqueItems": unique})),
            inner.clone().prop_map(|first| json!({"type": "array", "prefixItems": [first], "items": false})),
            pair().prop_map(|(a, b)| json!({"type": "object", "properties": {"a": a, "b": b}, "required": ["a", "b"], "additionalProperties": false})),
            inner.clone().prop_map(|values| json!({"type": "object", "additionalProperties": values, "minProperties": 1})),
            pair().prop_map(|(a, b)| json!({"anyOf": [a, b]})),
            inner.clone().prop_map(|a| json!({"allOf": [a, {"type": ["integer", "string", "array"], "maximum": 3, "maxLength": 2}]})),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn valid_input_is_unchanged(order in order(), is_pretty: bool) {
        let text = if is_pretty { format!("{order:#}") } else { order.to_string() };
        let result = call_now(&TOOLS, "order", &text);
        prop_assert_eq!((json(result.text()), result.call().arguments(), result.call().repairs()), (order, &*text, &[][..]));
    }

    #[test]
    fn a_float_is_the_nearest_one_to_its_text(texts in vec(r"-?(0|[1-9][0-9]{0,12})(\.[0-9]{1,16})?(e-?[0-9])?", 20)) {
        #[tool]
        fn bits(numbers: Vec<f64>) -> String {
            format!("{numbers:?}")
        }
        let expected: Vec<f64> = texts.iter().map(|text| text.parse().unwrap()).collect();
        let result = run(bits_tool(), &format!(r#"{{"numbers": [{}]}}"#, texts.join(",")));
        prop_assert_eq!(result.text(), format!("{expected:?}"));
    }

    #[test]
    fn integer_bounds_hold_at_their_edges(least in -3..3, most in -3..3, number in -4..4, half in prop::sample::select(&["", ".5"][..])) {
        let schema = format!(r#"{{"properties": {{"n": {{"type": "integer", "minimum": {least}{half}, "maximum": {most}}}}}}}"#);
        let fits = jsonschema::is_valid(&json(&schema), &json!({"n": number}));
        let tool = Tool::from_fn("raw", async |it: Value, _| Ok(it)).with_raw_schema(schema);
        prop_assert_eq!(run(tool, &format!(r#"{{"n": {number}}}"#)).is_error(), !fits);
    }

    #[test]
    fn repairing_the_packaging_leaves_every_value_alone(order in order()) {
        let text = order.to_string();
        let result = call_now(&TOOLS, "order", &format!("```json\n{},}}\n```", &text[..text.len() - 1]));
        prop_assert_eq!(json(result.text()), order);
    }

    #[test]
    fn no_prefix_runs_with_a_shortened_value(order in order(), account: u64) {
        for (name, whole) in [("order", order), ("transfer", json!({"account": account, "amount": 120}))] {
            let text = whole.to_string();
            for (end, _) in text.char_indices() {
                let result = call_now(&TOOLS, name, &text[..end]);
                if !result.is_error() {
                    let sent = json(result.call().arguments());
                    prop_assert!(sent.as_object().unwrap().iter().all(|(key, value)| whole[key] == *value), "{}", &text[..end]);
                }
            }
        }
    }

    #[test]
    fn nothing_panics(text in tricky(24)) {
        for name in GALLERY.names() {
            for raw in [text.clone(), format!("{{\"value\": {text}}}")] {
                let result = call_now(&GALLERY, &name, &raw);
                prop_assert!(matches!(kind(&result), None | Some(ErrorKind::InvalidArguments)), "{} {}: {:?}", name, raw, result);
            }
        }
    }

    #[test]
    fn the_checker_agrees_with_the_jsonschema_crate(schema in schema(), values in vec(value(), 40)) {
        let list = json!({"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#/$defs/list"}]}});
        let root = json!({"type": "object", "properties": {"v": schema}, "required": ["v"], "$defs": {"list": list}});
        let oracle = jsonschema::validator_for(&root).unwrap();
        let tool = Tool::from_fn("raw", async |it: Value, _| Ok(it)).with_raw_schema(&root);
        let registry = registry_of([tool.clone().with_argument_rules(ArgumentRules::new().coerce(false)), tool.with_name("mending")]);
        for arguments in values.into_iter().map(|value| json!({"v": value})) {
            let (text, is_valid) = (arguments.to_string(), oracle.is_valid(&arguments));
            prop_assert_eq!(!call_now(&registry, "raw", &text).is_error(), is_valid, "{} against {}", text, root);
            let mended = call_now(&registry, "mending", &text);
            let is_sound = if is_valid { json(mended.text()) == arguments } else { mended.is_error() || oracle.is_valid(&json(mended.text())) };
            prop_assert!(is_sound, "{} against {}: {}", text, root, mended.text());
        }
    }
}
