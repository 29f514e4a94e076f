//! The quick ways of checking common values give the same verdicts as the full check.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolwright::{ErrorKind, tool};

use crate::support::*;

fn takes(schema: Value, value: &str) -> bool {
    let tool = raw_tool(json!({"type": "object", "properties": {"v": schema}, "required": ["v"]}));
    !run(tool, &format!(r#"{{"v": {value}}}"#)).is_error()
}

fn pattern() -> impl Strategy<Value = String> {
    const CLASSES: [&str; 16] = [
        "a", "1", "-", "_", ".", r"\.", r"\d", r"\w", r"\W", "[a-c]", "[a1-]", "[^a]", "[+-1]", r"[\d.]", "(a|1)",
        "a|1",
    ];
    const COUNTS: [&str; 9] = ["", "", "?", "*", "+", "+?", "{2}", "{1,2}", "{2,}"];
    vec((select(&CLASSES[..]), select(&COUNTS[..])), 0..3).prop_map(|pieces| {
        let row: String = pieces.iter().map(|(class, count)| format!("{class}{count}")).collect();
        format!("^{row}$")
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_anchored_pattern_takes_what_json_schema_takes(pattern in pattern(), texts in vec("[ad1_.,+-]{0,3}", 12)) {
        let schema = json!({"type": "string", "pattern": pattern});
        let oracle = jsonschema::validator_for(&schema).unwrap();
        for text in texts {
            let value = json!(text);
            prop_assert_eq!(takes(schema.clone(), &value.to_string()), oracle.is_valid(&value), "{}", value);
        }
    }

    #[test]
    fn a_length_is_counted_in_characters(text in "[aé€🚀]{0,9}", least in 0..4_usize, most in 3..8_usize) {
        let schema = json!({"type": "string", "minLength": least, "maxLength": most});
        let fits = (least..=most).contains(&text.chars().count());
        prop_assert_eq!(takes(schema, &json!(text).to_string()), fits);
    }

    #[test]
    fn flattened_parameters_get_their_entries_in_any_order(
        order in Just(ENTRIES.to_vec()).prop_shuffle(),
        separator in select(&[",", " , ", ",\n  "][..]),
    ) {
        let result = run(find_tool(), &format!(" {{ {} }} ", order.join(separator)));
        let expected = json!(["tea", {"shop": "north", "open": true}, {"limit": 5, "tags": ["a"]}, {"x": 1, "y": 2}]);
        prop_assert_eq!(json(result.text()), expected);
    }
}

const ENTRIES: [&str; 7] = [
    r#""query": "tea""#,
    r#""shop": "north""#,
    r#""open": true"#,
    r#""limit": 5"#,
    r#""tags": ["a"]"#,
    r#""x": 1"#,
    r#""y": 2"#,
];

#[derive(Deserialize, Serialize, JsonSchema)]
struct Place {
    shop: String,
    open: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Page {
    limit: u32,
    tags: Vec<String>,
}

#[tool]
fn find(
    query: &str,
    #[arg(flatten)] place: Place,
    #[arg(flatten)] page: Page,
    #[arg(flatten)] others: BTreeMap<String, u8>,
) -> Value {
    json!([query, place, page, others])
}

#[tool]
fn blend(#[arg(min = 0.1, max = 0.7)] share: f64) -> f64 {
    share
}

#[test]
fn a_float_may_equal_its_bounds() {
    for share in ["0.1", "0.7", "0.70", "7e-1"] {
        assert_eq!(kind(&run(blend_tool(), &format!(r#"{{"share": {share}}}"#))), None, "{share}");
    }
}

#[test]
fn a_float_just_past_a_bound_is_refused() {
    for share in ["0.09999999999999", "0.70000000000001", "0.7000000000000001", "1", "-0.1"] {
        let result = run(blend_tool(), &format!(r#"{{"share": {share}}}"#));
        assert_eq!(kind(&result), Some(ErrorKind::InvalidArguments), "{share}");
    }
}

#[test]
fn a_listed_string_must_also_have_the_form_that_is_asked_for() {
    let schema = json!({"enum": ["tea", "coffee"], "maxLength": 3});
    assert!(takes(schema.clone(), r#""tea""#));
    assert!(!takes(schema, r#""coffee""#));
}

#[test]
fn the_gap_between_two_branches_ranges_is_refused() {
    let schema = json!({"anyOf": [{"type": "integer", "maximum": 1}, {"type": "integer", "minimum": 3}]});
    assert!(takes(schema.clone(), "1"));
    assert!(takes(schema.clone(), "3"));
    assert!(!takes(schema, "2"));
}

#[test]
fn a_tag_is_not_taken_for_one_that_it_begins_with() {
    let variant = |tag: &str, size: &str| {
        let properties = json!({"kind": {"const": tag}, "size": {"type": size}});
        json!({"type": "object", "properties": properties, "required": ["kind", "size"]})
    };
    let schema = json!({"anyOf": [variant("box", "boolean"), variant("boxes", "array")]});
    assert!(takes(schema.clone(), r#"{"kind": "boxes", "size": []}"#));
    assert!(!takes(schema, r#"{"kind": "boxed", "size": true}"#));
}

#[test]
fn a_tag_inside_an_earlier_value_does_not_choose_the_branch() {
    let variant = |tag: &str, size: &str| {
        let properties = json!({"kind": {"const": tag}, "inner": {}, "size": {"type": size}});
        json!({"type": "object", "properties": properties, "required": ["kind", "size"]})
    };
    let schema = json!({"anyOf": [variant("box", "boolean"), variant("bag", "integer")]});
    assert!(takes(schema.clone(), r#"{"inner": {"kind": "box"}, "size": 3, "kind": "bag"}"#));
    assert!(!takes(schema, r#"{"inner": {"kind": "box"}, "size": true, "kind": "bag"}"#));
}

#[test]
fn keys_that_differ_only_far_into_them_are_told_apart() {
    #[tool]
    fn span(delivery_window_in_hours_from: Option<u8>, delivery_window_in_hours_upto: Option<u8>) -> String {
        format!("{delivery_window_in_hours_from:?} {delivery_window_in_hours_upto:?}")
    }
    assert_eq!(run(span_tool(), r#"{"delivery_window_in_hours_upto": 4}"#).text(), "None Some(4)");
}
