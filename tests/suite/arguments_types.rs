//! Mending and checking through each of serde's ways to shape a type.

use std::cell::Cell;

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
        assert!(!result.is_error(), "{name} {sent}: {}", result.text());
        assert_eq!(json(result.text()), json(received), "{name} {sent}");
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
        assert_eq!(kind(&result), Some(ErrorKind::InvalidArguments), "{name} {sent}: {}", result.text());
        assert!(result.text().contains(fault), "{name} {sent}: {}", result.text());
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

thread_local! {
    /// How often this test's thread has decoded an `Even`.
    static EVENS_DECODED: Cell<u32> = const { Cell::new(0) };
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "u8")]
struct Even(u8);

impl TryFrom<u8> for Even {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        EVENS_DECODED.set(EVENS_DECODED.get() + 1);
        if number.is_multiple_of(2) { Ok(Self(number)) } else { Err("must be even") }
    }
}

#[tool]
fn sum(#[arg(max_len = 3)] numbers: Vec<Even>) -> u8 {
    numbers.iter().map(|even| even.0).sum()
}

#[test]
fn a_custom_deserialize_runs_once_on_valid_input() {
    EVENS_DECODED.set(0);
    assert_eq!(run(sum_tool(), r#"{"numbers": [2]}"#).text(), "2");
    assert_eq!(EVENS_DECODED.get(), 1);
}

#[test]
fn the_refusal_of_a_custom_deserialize_has_a_path() {
    assert_has(run(sum_tool(), r#"{"numbers": ["2", 3]}"#).text(), &["numbers[1]: must be even"]);
}

/// Arguments for the gallery's `expression`: the leaf inside so many `Not`s.
fn negated(times: usize, leaf: &str) -> String {
    let opening = r#"{"op":"Not","inner":"#.repeat(times);
    let closing = "}".repeat(times);
    format!(r#"{{"value": {opening}{leaf}{closing}}}"#)
}

#[test]
fn the_deepest_allowed_nesting_fits_the_stack() {
    let arguments = negated(126, r#"{"op": "Leaf", "n": "1"}"#);
    assert!(!call_now(&GALLERY, "expression", &arguments).is_error());
}

#[test]
fn nesting_one_level_too_deep_is_refused() {
    let arguments = negated(127, r#"{"op": "Leaf", "n": 1}"#);
    assert_has(call_now(&GALLERY, "expression", &arguments).text(), &["128 levels"]);
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Level {
    #[serde(alias = "hi")]
    High,
    #[serde(other)]
    Unknown,
}

#[tool]
fn show_level(level: Level) -> String {
    format!("{level:?}")
}

#[test]
fn a_catch_all_variant_does_not_swallow_another_spelling() {
    for arguments in [r#"{"level": "HIGH"}"#, r#"{"level": "hi"}"#] {
        assert_eq!(run(show_level_tool(), arguments).text(), "High", "{arguments}");
    }
}

#[test]
fn a_catch_all_variant_does_not_swallow_an_unknown_word() {
    assert!(run(show_level_tool(), r#"{"level": "urgent"}"#).is_error());
}

#[derive(Deserialize, JsonSchema)]
struct Page {
    #[serde(alias = "n")]
    #[schemars(range(max = 10))]
    size: Option<u32>,
    #[serde(alias = "then")]
    next: Option<Box<Page>>,
}

#[tool(allow_unknown_keys)]
fn page_size(page: Page) -> Option<u32> {
    match page.next {
        Some(next) => next.size,
        None => page.size,
    }
}

#[test]
fn an_alias_keeps_its_fields_constraints() {
    assert_has(run(page_size_tool(), r#"{"page": {"n": 999}}"#).text(), &["page.size: expected"]);
}

#[test]
fn an_alias_is_read_inside_another_alias() {
    assert_eq!(run(page_size_tool(), r#"{"page": {"then": {"n": 3}}}"#).text(), "3");
}

#[test]
fn a_root_enum_of_one_variant_may_have_a_field_named_arguments() {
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
    assert_eq!(run(take_tool(), r#"{"type": "Run", "arguments": ["a"]}"#).text(), "1");
}

#[test]
fn a_root_union_may_have_a_field_named_as_its_wrapper() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "type")]
    #[expect(dead_code)]
    enum Either {
        Run { arguments: Vec<String> },
        Stop,
    }
    #[tool]
    fn either(#[arg(flatten)] _command: Either) {}
    assert_eq!(run(either_tool(), r#"{"arguments": {"type": "Run", "arguments": []}}"#).text(), "Done.");
}
