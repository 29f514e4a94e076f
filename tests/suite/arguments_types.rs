//! Mending and checking through each of serde's ways to shape a type.

use std::sync::atomic::{AtomicU32, Ordering};

use schemars::JsonSchema;
use serde::Deserialize;
use toolwright::{ErrorKind, tool};

use crate::gallery::GALLERY;
use crate::support::*;

#[test]
fn values_are_mended_through_any_shape() {
    let cases = [
        ("documented", r#""Very-High""#, r#""very_high""#),
        ("optional_enum", r#""None""#, "null"),
        ("external", r#""unit""#, r#""Unit""#),
        ("external", r#"{"fields": {"B": "1"}}"#, r#"{"Fields": {"b": 1, "a": null}}"#),
        ("external", r#"{"Pair": ["1", "true"]}"#, r#"{"Pair": [1, true]}"#),
        ("internal", r#"{"radius": 2.0, "Kind": "CIRCLE"}"#, r#"{"kind": "circle", "radius": 2}"#),
        ("internal", r#""{'kind': 'dot'}""#, r#"{"kind": "dot"}"#),
        ("internal", r#"{"kind": "circle", "r": "2"}"#, r#"{"kind": "circle", "radius": 2}"#),
        ("adjacent", r#"{"t": "Many", "c": "4"}"#, r#"{"t": "Many", "c": [4]}"#),
        ("untagged", r#""5""#, "5"),
        ("untagged", r#"{"ex": 1, "y": "2"}"#, r#"{"x": 1, "y": 2}"#),
        ("flat", r#"{"id": "1", "ex": 2, "Y": 3}"#, r#"{"id": 1, "x": 2, "y": 3}"#),
        ("flat_enum", r#"{"id": 1, "kind": "at", "x": "1", "y": 2}"#, r#"{"id": 1, "kind": "at", "x": 1, "y": 2}"#),
        ("flat_map", r#"{"id": 1, "any": "true"}"#, r#"{"id": 1, "any": true}"#),
        (
            "tree",
            r#"{"value": 1, "children": {"value": "2", "children": null}}"#,
            r#"{"value": 1, "children": [{"value": 2, "children": []}]}"#,
        ),
        (
            "expression",
            r#"{"op": "not", "inner": {"op": "Leaf", "n": "1"}}"#,
            r#"{"op": "Not", "inner": {"op": "Leaf", "n": 1}}"#,
        ),
        ("renamed", r#"{"first_name": "A", "n": null}"#, r#"{"firstName": "A", "n": 7}"#),
        (
            "map",
            r#"{"a": {"ex": 1, "y": 2}, "A": {"ex": 3, "y": 4}}"#,
            r#"{"a": {"x": 1, "y": 2}, "A": {"x": 3, "y": 4}}"#,
        ),
        ("integer_keys", r#"{1: "false"}"#, r#"{"1": false}"#),
    ];
    for (name, sent, received) in cases {
        let result = call_now(&GALLERY, name, &format!(r#"{{"value": {sent}}}"#));
        assert!(!result.is_error() && json(result.text()) == json(received), "{name} {sent}: {}", result.text());
    }
}

#[test]
fn faults_are_found_through_any_shape() {
    let cases = [
        ("internal", r#"{"kind": "circle", "radius": 1, "z": 1}"#, "value.z: unknown key"),
        ("internal", r#"{"kind": "dot", "z": 1}"#, "value.z: unknown key"),
        ("internal", r#"{"kind": "circle", "radius": 10}"#, "value.radius: expected an integer from 0 to 9"),
        ("internal", r#"{"kind": "circle", "r": 10}"#, "value.r"),
        ("internal", r#"{"kind": "square"}"#, r#"value.kind: expected one of "dot", "circle", "at", got "square""#),
        ("internal", r#"["circle", 1]"#, "value: expected"),
        ("external", r#"{"Fields": {"b": 1, "z": 1}}"#, "value.Fields.z: unknown key"),
        ("external", r#"{"New": 1, "Pair": [1, true]}"#, "value"),
        ("adjacent", r#"{"t": "At", "c": {"x": 1, "y": 2, "z": 3}}"#, "value.c.z: unknown key"),
        ("untagged", r#"{"x": 1, "y": 2, "z": 3}"#, "value.z: unknown key"),
        ("flat", r#"{"id": 1, "x": 1, "y": 2, "z": 3}"#, "value.z: unknown key"),
        ("flat", r#"{"id": 1, "y": 2, "z": 3}"#, "value.x: missing"),
        ("flat_enum", r#"{"id": 1, "kind": "dot", "radius": 1}"#, "value.radius: unknown key"),
        ("renamed", r#"{"firstName": "A", "z": 1}"#, "value.z: unknown key"),
        ("nested", r#"{"middle": [], "empty": {"z": 1}}"#, "value.empty.z: unknown key"),
        (
            "tree",
            r#"{"value": 1, "children": [{"value": 1, "children": [{"value": 256}]}]}"#,
            "value.children[0].children[0].value",
        ),
        (
            "constrained",
            r#"{"code": "A", "stars": 1, "list": [1, 1], "needed": true}"#,
            "value.code: expected a string with 1 to 3",
        ),
        ("constrained", r#"{"code": "a", "stars": 6, "list": [1, 1], "needed": true}"#, "value.stars"),
        (
            "constrained",
            r#"{"code": "a", "stars": 1, "list": [1], "needed": true}"#,
            "value.list: expected an array with 2 to",
        ),
        ("constrained", r#"{"code": "a", "stars": 1, "list": [1, 4], "needed": true}"#, "value.list[1]"),
        ("constrained", r#"{"code": "a", "stars": 1, "list": [1, 1]}"#, "value.needed: missing"),
        ("map", r#"{"a": {"x": 1, "y": 1}, "a": {"x": 2, "y": 1}}"#, "value.a: given twice"),
        ("integer_keys", r#"{"1": true, "01": false}"#, "not a plain number"),
        ("set", "[1, 1]", "without repeats"),
        ("tuple", r#"[1, "a", 2]"#, "exactly 2 items"),
        ("address", r#""1.2.3""#, "value: invalid IPv4"),
        ("float", "1e60", "too large"),
    ];
    for (name, sent, fault) in cases {
        let result = call_now(&GALLERY, name, &format!(r#"{{"value": {sent}}}"#));
        assert!(
            kind(&result) == Some(ErrorKind::InvalidArguments) && result.text().contains(fault),
            "{name} {sent}: {}",
            result.text()
        );
    }
}

#[test]
fn a_value_with_two_readings_is_refused() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code)]
    enum Either {
        Number(u8),
        Names(Vec<String>),
    }
    #[tool]
    fn take(_value: Either) {}
    assert_has(run(take_tool(), r#"{"value": "5"}"#).text(), &["more than one way"]);
}

#[test]
fn a_custom_deserialize_runs_once_on_valid_input_and_its_refusal_has_a_path() {
    static DECODED: AtomicU32 = AtomicU32::new(0);
    #[derive(Deserialize, JsonSchema)]
    #[serde(try_from = "u8")]
    struct Even(u8);
    impl TryFrom<u8> for Even {
        type Error = &'static str;
        fn try_from(number: u8) -> Result<Self, Self::Error> {
            DECODED.fetch_add(1, Ordering::Relaxed);
            if number.is_multiple_of(2) { Ok(Self(number)) } else { Err("must be even") }
        }
    }
    #[tool]
    fn sum(#[arg(max_len = 3)] numbers: Vec<Even>) -> u8 {
        numbers.iter().map(|even| even.0).sum()
    }
    assert_eq!((run(sum_tool(), r#"{"numbers": [2]}"#).text(), DECODED.load(Ordering::Relaxed)), ("2", 1));
    assert_has(run(sum_tool(), r#"{"numbers": ["2", 3]}"#).text(), &["numbers[1]: must be even"]);
}

#[test]
fn the_deepest_allowed_nesting_fits_the_stack() {
    let nest = |levels: usize, leaf: &str| {
        format!(r#"{{"value": {}{leaf}{}}}"#, r#"{"op":"Not","inner":"#.repeat(levels), "}".repeat(levels))
    };
    assert!(!call_now(&GALLERY, "expression", &nest(126, r#"{"op": "Leaf", "n": "1"}"#)).is_error());
    assert_has(call_now(&GALLERY, "expression", &nest(127, r#"{"op": "Leaf", "n": 1}"#)).text(), &["128 levels"]);
}

#[test]
fn a_catch_all_variant_does_not_swallow_a_misspelling() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Level {
        #[serde(alias = "hi")]
        High,
        #[serde(other)]
        Unknown,
    }
    #[tool]
    fn take(level: Level) -> String {
        format!("{level:?}")
    }
    assert_eq!(
        ["HIGH", "hi"].map(|sent| run(take_tool(), &format!(r#"{{"level": "{sent}"}}"#)).text().to_owned()),
        ["High"; 2]
    );
    assert!(run(take_tool(), r#"{"level": "urgent"}"#).is_error());
}

#[test]
fn an_alias_keeps_its_fields_constraints_at_any_depth() {
    #[derive(Deserialize, JsonSchema)]
    struct Page {
        #[serde(alias = "n")]
        #[schemars(range(max = 10))]
        size: Option<u32>,
        #[serde(alias = "then")]
        next: Option<Box<Page>>,
    }
    #[tool(allow_unknown_keys)]
    fn take(page: Page) -> Option<u32> {
        page.next.map_or(page.size, |next| next.size)
    }
    assert_has(run(take_tool(), r#"{"page": {"n": 999}}"#).text(), &["page.size: expected"]);
    assert_eq!(run(take_tool(), r#"{"page": {"then": {"n": 3}}}"#).text(), "3");
}

#[test]
fn a_root_union_may_have_a_field_named_as_its_wrapper() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "type")]
    enum Command {
        Run { arguments: Vec<String> },
    }
    #[tool]
    fn take(#[arg(flatten)] command: Command) -> usize {
        let Command::Run { arguments } = command;
        arguments.len()
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "type")]
    #[expect(dead_code)]
    enum Either {
        Run { arguments: Vec<String> },
        Stop,
    }
    #[tool]
    fn either(#[arg(flatten)] _command: Either) {}
    assert_eq!(run(take_tool(), r#"{"type": "Run", "arguments": ["a"]}"#).text(), "1");
    assert_eq!(run(either_tool(), r#"{"arguments": {"type": "Run", "arguments": []}}"#).text(), "Done.");
}
