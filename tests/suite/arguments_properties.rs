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
    let item = (tricky(5), any::<u32>(), -1_000_000..1_000_000).prop_map(|(sku, quantity, cents)| {
        let price = f64::from(cents) / 100.0;
        json!({"sku": sku, "quantity": quantity, "price": price})
    });
    (tricky(8), vec(item, 0..3), prop::option::of(tricky(8))).prop_map(|(name, items, note)| {
        let customer = json!({"name": name, "email": null});
        json!({"customer": customer, "items": items, "note": note})
    })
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
        let list = (inner.clone(), any::<bool>())
            .prop_map(|(items, unique)| json!({"type": "array", "items": items, "maxItems": 2, "uniqueItems": unique}));
        let tuple = inner.clone().prop_map(|first| json!({"type": "array", "prefixItems": [first], "items": false}));
        let record = (inner.clone(), inner.clone()).prop_map(|(a, b)| {
            let properties = json!({"a": a, "b": b});
            json!({"type": "object", "properties": properties, "required": ["a", "b"], "additionalProperties": false})
        });
        let map = inner
            .clone()
            .prop_map(|values| json!({"type": "object", "additionalProperties": values, "minProperties": 1}));
        let union = (inner.clone(), inner.clone()).prop_map(|(a, b)| json!({"anyOf": [a, b]}));
        let intersection = inner.prop_map(|a| {
            let small = json!({"type": ["integer", "string", "array"], "maximum": 3, "maxLength": 2});
            json!({"allOf": [a, small]})
        });
        prop_oneof![list, tuple, record, map, union, intersection]
    })
}

/// The schema of a tool whose one parameter, `v`, has this schema.
fn root_around(schema: Value) -> Value {
    let list = json!({"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#/$defs/list"}]}});
    json!({"type": "object", "properties": {"v": schema}, "required": ["v"], "$defs": {"list": list}})
}

/// A tool named `raw` that gives back its arguments.
fn identity_tool(schema: &Value) -> Tool {
    Tool::from_fn("raw", async |it: Value, _| Ok(it)).with_raw_schema(schema)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn valid_input_is_unchanged(order in order(), is_pretty: bool) {
        let text = if is_pretty { format!("{order:#}") } else { order.to_string() };
        let result = call_now(&TOOLS, "order", &text);
        prop_assert_eq!(json(result.text()), order);
        prop_assert_eq!(result.call().arguments(), text);
        prop_assert_eq!(result.call().repairs(), &[]);
    }

    #[test]
    fn a_float_is_the_nearest_one_to_its_text(
        texts in vec(r"-?(0|[1-9][0-9]{0,12})(\.[0-9]{1,16})?(e-?[0-9])?", 20),
    ) {
        #[tool]
        fn bits(numbers: Vec<f64>) -> String {
            format!("{numbers:?}")
        }
        let expected: Vec<f64> = texts.iter().map(|text| text.parse().unwrap()).collect();
        let result = run(bits_tool(), &format!(r#"{{"numbers": [{}]}}"#, texts.join(",")));
        prop_assert_eq!(result.text(), format!("{expected:?}"));
    }

    #[test]
    fn integer_bounds_hold_at_their_edges(
        least in -3..3,
        most in -3..3,
        number in -4..4,
        half in prop::sample::select(&["", ".5"][..]),
    ) {
        let bounded = format!(r#"{{"type": "integer", "minimum": {least}{half}, "maximum": {most}}}"#);
        let schema = format!(r#"{{"properties": {{"n": {bounded}}}}}"#);
        let fits = jsonschema::is_valid(&json(&schema), &json!({"n": number}));
        let tool = Tool::from_fn("raw", async |it: Value, _| Ok(it)).with_raw_schema(schema);
        prop_assert_eq!(run(tool, &format!(r#"{{"n": {number}}}"#)).is_error(), !fits);
    }

    #[test]
    fn repairing_the_packaging_leaves_every_value_alone(order in order()) {
        let text = order.to_string();
        let unclosed = text.strip_suffix('}').unwrap();
        let fenced_with_trailing_comma = format!("```json\n{unclosed},}}\n```");
        let result = call_now(&TOOLS, "order", &fenced_with_trailing_comma);
        prop_assert_eq!(json(result.text()), order);
    }

    #[test]
    fn no_prefix_runs_with_a_shortened_value(order in order(), account: u64) {
        for (name, whole) in [("order", order), ("transfer", json!({"account": account, "amount": 120}))] {
            let text = whole.to_string();
            for (end, _) in text.char_indices() {
                let prefix = &text[..end];
                let result = call_now(&TOOLS, name, prefix);
                if result.is_error() {
                    continue;
                }
                let sent = json(result.call().arguments());
                for (key, value) in sent.as_object().unwrap() {
                    prop_assert_eq!(value, &whole[key], "{}", prefix);
                }
            }
        }
    }

    #[test]
    fn nothing_panics(text in tricky(24)) {
        for name in GALLERY.names() {
            for raw in [text.clone(), format!("{{\"value\": {text}}}")] {
                let result = call_now(&GALLERY, &name, &raw);
                if let Some(kind) = kind(&result) {
                    prop_assert_eq!(kind, ErrorKind::InvalidArguments, "{} {}: {:?}", name, raw, result);
                }
            }
        }
    }

    #[test]
    fn the_checker_agrees_with_the_jsonschema_crate(schema in schema(), values in vec(value(), 40)) {
        let root = root_around(schema);
        let oracle = jsonschema::validator_for(&root).unwrap();
        let registry = registry_of([identity_tool(&root).with_argument_rules(ArgumentRules::new().coerce(false))]);
        for value in values {
            let arguments = json!({"v": value});
            let is_accepted = !call_now(&registry, "raw", &arguments.to_string()).is_error();
            prop_assert_eq!(is_accepted, oracle.is_valid(&arguments), "{} against {}", arguments, root);
        }
    }

    #[test]
    fn coercion_leaves_what_the_schema_allows_alone(schema in schema(), values in vec(value(), 40)) {
        let root = root_around(schema);
        let oracle = jsonschema::validator_for(&root).unwrap();
        let registry = registry_of([identity_tool(&root)]);
        for value in values {
            let arguments = json!({"v": value});
            if oracle.is_valid(&arguments) {
                let result = call_now(&registry, "raw", &arguments.to_string());
                prop_assert_eq!(&json(result.text()), &arguments, "against {}", root);
            }
        }
    }

    #[test]
    fn coercion_gives_only_what_the_schema_allows(schema in schema(), values in vec(value(), 40)) {
        let root = root_around(schema);
        let oracle = jsonschema::validator_for(&root).unwrap();
        let registry = registry_of([identity_tool(&root)]);
        for value in values {
            let arguments = json!({"v": value});
            let result = call_now(&registry, "raw", &arguments.to_string());
            if !result.is_error() {
                let received = json(result.text());
                prop_assert!(oracle.is_valid(&received), "{} against {} became {}", arguments, root, received);
            }
        }
    }
}
