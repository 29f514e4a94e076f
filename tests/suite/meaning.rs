//! Nothing that a model sent is lost, and nothing that it left out is made up.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Dialect, ErrorKind, Tool, tool};

use crate::support::*;

fn report(tool: Tool, dialect: Dialect) -> String {
    registry_of([tool]).check(dialect).to_string()
}

fn is_strict(tool: Tool) -> bool {
    json(registry_of([tool]).definitions(Dialect::OpenAiResponsesStrict).as_json())[0]["strict"] == true
}

#[track_caller]
fn assert_refused(tool: Tool, arguments: &str, words: &[&str]) {
    let result = run(tool, arguments);
    assert_eq!(kind(&result), Some(ErrorKind::InvalidArguments), "{}", result.text());
    assert_has(result.text(), words);
}

/// A tool whose only argument, `value`, has this type, and which shows what it got.
macro_rules! showing {
    ($kind:ty) => {{
        #[tool]
        fn show(value: $kind) -> String {
            format!("{value:?}")
        }
        show_tool()
    }};
}

// Null and absent

#[tool]
fn query(#[arg(default = Some(100))] max_rows: Option<u32>) -> String {
    format!("{max_rows:?}")
}

#[tool]
fn edit(assignee: Option<Option<u8>>) -> String {
    format!("{assignee:?}")
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<u8>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "shown by `Debug`")]
struct Patch {
    #[serde(default, deserialize_with = "present")]
    assignee: Option<Option<u8>>,
}

#[test]
fn a_nested_option_tells_absent_from_null_from_a_value() {
    let cases = [("{}", "None"), (r#"{"assignee": null}"#, "Some(None)"), (r#"{"assignee": 3}"#, "Some(Some(3))")];
    for (arguments, expected) in cases {
        assert_eq!(run(edit_tool(), arguments).text(), expected);
    }
}

#[test]
fn an_empty_text_does_not_clear_a_value() {
    assert_refused(edit_tool(), r#"{"assignee": ""}"#, &["assignee"]);
}

#[test]
fn a_tool_is_not_strict_where_null_and_absent_can_differ() {
    let raw = Tool::declared("raw", json!({"properties": {"due": {"type": ["string", "null"]}}}));
    for tool in [query_tool(), edit_tool(), showing!(Patch), showing!(Vec<Patch>), raw] {
        assert!(!is_strict(tool.clone()), "{}", tool.schema());
    }
}

#[test]
fn a_tool_stays_strict_where_null_and_absent_are_the_same() {
    #[tool]
    fn plain(_a: Option<u8>, #[arg(default = None)] _b: Option<u8>, #[arg(default = 3)] _c: u8, _d: Option<Window>) {}
    assert!(is_strict(plain_tool()));
}

#[test]
fn the_check_names_the_null_that_costs_strictness() {
    assert_has(&report(query_tool(), Dialect::OpenAiChatStrict), &["query: max_rows: sent non-strict", "null"]);
}

#[tokio::test]
async fn a_saved_conversation_remembers_which_null_is_distinct() {
    let agent = Agent::builder(ScriptedModel::new().text("Hello.")).tools(registry_of([edit_tool()])).build().unwrap();
    assert_has(&reloaded(&agent.run("Hi.").await.unwrap()).to_json(), &[r#""distinct_null":"assignee""#]);
}

#[test]
fn a_default_that_cannot_be_shown_still_costs_strictness() {
    #[derive(Debug, Deserialize, JsonSchema)]
    enum Order {
        Newest,
        Oldest,
    }
    fn newest() -> Option<Order> {
        Some(Order::Newest)
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "shown by `Debug`")]
    struct Listing {
        window: Window,
        plain: Option<Order>,
        #[serde(default = "newest")]
        order: Option<Order>,
    }
    assert_has(&report(showing!(Listing), Dialect::OpenAiChatStrict), &["value.order: sent non-strict"]);
}

#[test]
fn the_usual_attributes_of_an_optional_field_keep_a_tool_strict() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "shown by `Debug`")]
    struct Usual {
        #[serde(default)]
        shown: Option<u8>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        skipped: Option<u8>,
    }
    assert!(is_strict(showing!(Usual)));
}

#[test]
fn the_check_reports_a_nested_option_field_whose_null_serde_drops() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "shown by `Debug`")]
    struct Bare {
        assignee: Option<Option<u8>>,
    }
    assert_has(&report(showing!(Bare), Dialect::Mcp), &["value.assignee: serde reads null as `None`"]);
    assert!(!report(edit_tool(), Dialect::Mcp).contains("serde reads null"));
}

#[test]
fn a_null_that_clears_is_not_dropped_with_half_of_a_flattened_option() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "shown by `Debug`")]
    struct Change {
        title: String,
        #[serde(default, deserialize_with = "present")]
        assignee: Option<Option<u8>>,
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "shown by `Debug`")]
    struct Request {
        #[serde(flatten)]
        change: Option<Change>,
    }
    #[tool]
    fn change(#[arg(flatten)] _change: Option<Change>) {}
    assert_refused(showing!(Request), r#"{"value": {"assignee": null}}"#, &["assignee"]);
    assert_refused(change_tool(), r#"{"assignee": null}"#, &["title"]);
}

// Flattened options

/// A day of February.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "u8")]
struct Day(#[expect(dead_code, reason = "shown by `Debug`")] u8);

impl TryFrom<u8> for Day {
    type Error = &'static str;

    fn try_from(day: u8) -> Result<Self, Self::Error> {
        if day <= 29 { Ok(Self(day)) } else { Err("no such day") }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "shown by `Debug`")]
struct Window {
    from: Day,
    to: Day,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "shown by `Debug`")]
struct Search {
    text: String,
    #[serde(flatten)]
    only: Option<Window>,
}

#[test]
fn a_flattened_option_that_fails_to_decode_is_refused() {
    assert_refused(showing!(Search), r#"{"value": {"text": "a", "from": 1, "to": 30}}"#, &[]);
}

#[test]
fn half_of_a_flattened_option_is_refused() {
    assert_refused(showing!(Search), r#"{"value": {"text": "a", "from": 1}}"#, &["from"]);
}

#[test]
fn a_flattened_option_may_come_whole_or_not_at_all() {
    assert_has(run(showing!(Search), r#"{"value": {"text": "a"}}"#).text(), &["only: None"]);
    assert_has(run(showing!(Search), r#"{"value": {"text": "a", "from": 1, "to": 2}}"#).text(), &["only: Some"]);
}

#[tool]
fn list(_page: u8, #[arg(flatten)] window: Option<Window>) -> String {
    format!("{window:?}")
}

#[test]
fn a_flattened_optional_parameter_may_be_left_out_whole() {
    for arguments in [r#"{"page": 1}"#, r#"{"page": 1, "from": null, "to": null}"#] {
        assert_eq!(run(list_tool(), arguments).text(), "None");
    }
}

#[test]
fn half_of_a_flattened_optional_parameter_is_refused() {
    assert_refused(list_tool(), r#"{"page": 1, "from": 1}"#, &["to"]);
}

#[test]
fn a_flattened_map_still_takes_the_other_keys() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "shown by `Debug`")]
    struct Labelled {
        id: u8,
        #[serde(flatten)]
        labels: BTreeMap<String, Value>,
    }
    assert_has(run(showing!(Labelled), r#"{"value": {"id": 1, "a": [2]}}"#).text(), &[r#""a": Array"#]);
}

// Enums

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "shown by `Debug`")]
enum Delete {
    Before { table: String, before: Day },
    All { table: String },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "shown by `Debug`")]
enum SmallerFirst {
    All { table: String },
    Before { table: String, before: u8 },
}

#[test]
fn an_untagged_enum_does_not_fall_through_to_a_variant_that_ignores_a_key() {
    assert_refused(showing!(Delete), r#"{"value": {"table": "a", "before": 30}}"#, &["before"]);
    assert_refused(showing!(SmallerFirst), r#"{"value": {"table": "a", "before": 3}}"#, &["before"]);
}

#[test]
fn an_untagged_enum_takes_each_variant_that_loses_nothing() {
    assert_has(run(showing!(Delete), r#"{"value": {"table": "a", "before": 3}}"#).text(), &["Before"]);
    assert_has(run(showing!(Delete), r#"{"value": {"table": "a"}}"#).text(), &["All"]);
}

#[test]
fn the_check_reports_a_variant_that_an_earlier_one_hides() {
    assert_has(&report(showing!(SmallerFirst), Dialect::Mcp), &["`before`", "put larger variants first"]);
}

#[test]
fn a_tags_alias_is_accepted() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "kind", rename_all = "lowercase")]
    #[expect(dead_code, reason = "shown by `Debug`")]
    enum Shape {
        Square {
            side: u8,
        },
        #[serde(alias = "round")]
        Circle {
            radius: u8,
        },
    }
    assert_eq!(run(showing!(Shape), r#"{"value": {"kind": "round", "radius": 2}}"#).text(), "Circle { radius: 2 }");
    assert_refused(showing!(Shape), r#"{"value": {"kind": "oval", "radius": 2}}"#, &["kind"]);
}

/// serde copies all of a tagged variant before it reads any of it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "op")]
#[expect(dead_code, reason = "shown by `Debug`")]
enum Operation {
    Twice { first: Exact, then: Delete },
    Many { searches: Vec<Search> },
    Days { choice: DaysOrNone },
    Scale { factor: f32 },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "shown by `Debug`")]
struct Exact {
    table: String,
    before: Day,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "shown by `Debug`")]
enum DaysOrNone {
    Some { days: Vec<Day> },
    None {},
}

fn operation(value: Value) -> String {
    json!({"value": value}).to_string()
}

#[test]
fn a_valid_object_does_not_vouch_for_another_with_the_same_keys() {
    let twice = json!({"op": "Twice", "first": {"table": "a", "before": 1}, "then": {"table": "a", "before": 30}});
    assert_refused(showing!(Operation), &operation(twice), &["before"]);
}

fn many_searches() -> Vec<Value> {
    let mut searches = vec![json!({"text": "a", "from": 1, "to": 2}); 3_000];
    searches[0] = json!({"text": "without a window"});
    searches
}

#[test]
fn a_long_valid_list_is_not_too_large_to_audit() {
    let result = run(showing!(Operation), &operation(json!({"op": "Many", "searches": many_searches()})));
    assert!(!result.is_error(), "{}", result.text());
}

#[test]
fn one_lost_value_in_a_long_list_is_found() {
    let mut searches = many_searches();
    searches[2_500]["to"] = 30.into();
    assert_refused(showing!(Operation), &operation(json!({"op": "Many", "searches": searches})), &["searches[2500]"]);
}

#[test]
fn a_long_list_that_is_lost_for_its_last_item_is_found() {
    let days = [vec![1; 2_000], vec![30]].concat();
    assert_refused(showing!(Operation), &operation(json!({"op": "Days", "choice": {"days": days}})), &["days"]);
}

#[test]
fn a_number_too_large_for_its_type_does_not_become_infinity() {
    assert_refused(showing!(Operation), &operation(json!({"op": "Scale", "factor": 1e300})), &["too large"]);
}

#[test]
fn a_lost_key_is_found_although_a_tag_elsewhere_has_its_name() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "shown by `Debug`")]
    struct Filter {
        op: String,
        limit: u8,
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "shown by `Debug`")]
    struct Query {
        after: Option<Operation>,
        #[serde(flatten)]
        filter: Option<Filter>,
    }
    assert_refused(showing!(Query), r#"{"value": {"op": "Scale"}}"#, &["\"op\" would be ignored"]);
}

#[test]
fn a_wrong_tag_of_an_optional_enum_is_answered_with_the_right_ones() {
    #[tool]
    fn apply(#[arg(flatten)] _operation: Option<Operation>) {}
    assert_refused(apply_tool(), r#"{"op": "Shrink", "factor": 1}"#, &["op: expected one of", "Scale"]);
}

// Types that read something else than their schema says

fn from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "shown by `Debug`")]
struct Mismatched {
    #[serde(deserialize_with = "from_text")]
    count: u8,
}

#[test]
fn a_deserialize_with_that_changes_the_type_is_explained_at_the_call() {
    assert_refused(showing!(Mismatched), r#"{"value": {"count": 1}}"#, &["#[schemars(with"]);
}

#[test]
fn a_deserialize_with_that_changes_the_type_is_a_fault_of_the_check() {
    assert_has(&report(showing!(Mismatched), Dialect::Mcp), &["fault: show: value.count", "#[schemars(with"]);
}

// Tools without parameters

#[test]
fn a_destructive_tool_without_parameters_refuses_any() {
    #[tool(destructive)]
    fn wipe() {}
    assert_refused(wipe_tool(), r#"{"dry_run": true}"#, &["dry_run"]);
    assert_eq!(run(wipe_tool(), "").text(), "Done.");
}

// Formats

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "shown by `Debug`")]
struct Contact {
    #[schemars(email)]
    mail: Option<String>,
    #[schemars(url)]
    site: Option<String>,
}

#[test]
fn text_that_is_no_email_address_or_url_is_refused() {
    assert_refused(showing!(Contact), r#"{"value": {"mail": "ask Bo"}}"#, &["value.mail", "email"]);
    assert_refused(showing!(Contact), r#"{"value": {"site": "the home page"}}"#, &["value.site", "URL"]);
}

#[test]
fn unusual_email_addresses_and_urls_pass() {
    let cases =
        [("o'neil+x@例え.jp", "https://例え.jp/a?b#c"), ("root@localhost", "mailto:a@b.c"), ("a@[::1]", "file:///a")];
    for (mail, site) in cases {
        let result = run(showing!(Contact), &json!({"value": {"mail": mail, "site": site}}).to_string());
        assert!(!result.is_error(), "{}", result.text());
    }
}

#[test]
fn a_type_that_checks_its_own_format_has_the_last_word() {
    #[derive(Debug, Deserialize)]
    #[serde(try_from = "String")]
    struct Link;

    impl TryFrom<String> for Link {
        type Error = &'static str;

        fn try_from(text: String) -> Result<Self, Self::Error> {
            if text.contains(' ') { Err("a link has no spaces") } else { Ok(Self) }
        }
    }

    impl JsonSchema for Link {
        fn schema_name() -> std::borrow::Cow<'static, str> {
            "Link".into()
        }

        fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
            schemars::json_schema!({"type": "string", "format": "uri"})
        }
    }
    assert_eq!(run(showing!(Link), r#"{"value": "../relative"}"#).text(), "Link");
}
