//! What is mended and what is refused. `arguments.jsonl` is model-written and model-labelled.

use std::sync::LazyLock;

use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolwright::{ArgumentRules, ErrorKind, Registry, Repair, Tool, ToolCall, ToolResult, Toolset, tool};

use crate::server::closed_url;
use crate::support::*;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Priority {
    Low,
    Normal,
    High,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Customer {
    name: String,
    email: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Item {
    sku: String,
    quantity: u32,
    price: f64,
}

#[tool]
fn none() -> Value {
    json!({})
}

#[tool]
fn search(query: String, #[arg(default = 10, min = 1, max = 100)] limit: u32, exact: Option<bool>) -> Value {
    json!({"query": query, "limit": limit, "exact": exact})
}

#[tool]
fn write_file(path: String, content: String) -> Value {
    json!({"path": path, "content": content})
}

#[tool]
fn tag(ids: Vec<String>, priority: Priority) -> Value {
    json!({"ids": ids, "priority": priority})
}

#[tool]
fn order(customer: Customer, items: Vec<Item>, note: Option<String>) -> Value {
    json!({"customer": customer, "items": items, "note": note})
}

#[tool]
fn transfer(account: u64, amount: i64) -> Value {
    json!({"account": account, "amount": amount})
}

pub static TOOLS: LazyLock<Registry> = LazyLock::new(|| {
    registry_of([none_tool(), search_tool(), write_file_tool(), tag_tool(), order_tool(), transfer_tool()])
});

fn labelled_cases() -> Vec<Value> {
    let cases: Vec<_> = include_str!("arguments.jsonl").lines().map(json).collect();
    assert_eq!(cases.len(), 104);
    cases
}

fn call_case(case: &Value) -> ToolResult {
    call_now(&TOOLS, case["tool"].as_str().unwrap(), case["raw"].as_str().unwrap())
}

#[test]
fn a_case_labelled_with_values_runs_with_those_values() {
    for case in labelled_cases() {
        if case["error"].is_array() {
            continue;
        }
        let result = call_case(&case);
        assert!(!result.is_error(), "{}: {}", case["id"], result.text());
        assert_eq!(json(result.text()), case["expect"], "{}", case["id"]);
    }
}

#[test]
fn a_case_labelled_with_an_error_is_refused_in_those_words() {
    for case in labelled_cases() {
        let Some(parts) = case["error"].as_array() else { continue };
        let result = call_case(&case);
        assert_eq!(kind(&result), Some(ErrorKind::InvalidArguments), "{}: {}", case["id"], result.text());
        for part in parts {
            assert!(result.text().contains(part.as_str().unwrap()), "{}: no {part} in {}", case["id"], result.text());
        }
    }
}

#[test]
fn every_labelled_case_leaves_an_object_in_the_history() {
    for case in labelled_cases() {
        let result = call_case(&case);
        assert!(json(result.call().arguments()).is_object(), "{}", case["id"]);
    }
}

#[test]
fn every_labelled_case_keeps_its_original_text() {
    for case in labelled_cases() {
        let result = call_case(&case);
        assert_eq!(result.call().original_arguments(), case["raw"].as_str().unwrap(), "{}", case["id"]);
    }
}

#[test]
fn text_with_one_reading_is_mended_beyond_the_labelled_cases() {
    let mended = [
        ("\u{feff}{\"query\": \"a\"}", "a"),
        ("{\"query\": \"a\" // why\n}", "a"),
        ("<tool_call>\n{\"query\": \"a\"}\n</tool_call>", "a"),
        ("```JSON\r\n{\"query\": \"a\"\r\n```", "a"),
        ("{“query”: “a”}", "a"),
        ("{'query': 'what's on'}", "what's on"),
        (r#"{"query": "say "hi", then go"}"#, r#"say "hi", then go"#),
        (r#"{"query": "d["k"]"}"#, r#"d["k"]"#),
        (r#"{"query": ""kiosk" origin"}"#, r#""kiosk" origin"#),
        (r#"{"input": {"arguments": "{'query': 'a'}"}}"#, "a"),
        (r#"{"query": "a"}{}{"query":"a"}"#, "a"),
        (r#"{"query": -0.0}"#, "-0.0"),
        (r#"{"query": "name = "bob"\nprint(name)"}"#, "name = \"bob\"\nprint(name)"),
        (r#"{\"query\": \"a\"}"#, "a"),
        ("``` json\n{\"query\": \"a\"}\n```\nHope that helps.", "a"),
        (r#"`{"query": "a"}`"#, "a"),
    ];
    for (raw, query) in mended {
        assert_eq!(json(call_now(&TOOLS, "search", raw).text())["query"], query, "{raw}");
    }
}

#[test]
fn doubtful_text_is_refused_beyond_the_labelled_cases() {
    let refused = [
        ("tag", r#"{"ids": ["a" "b"], "priority": "low"}"#),
        ("tag", r#"{"ids": ["a""b"], "priority": "low"}"#),
        ("tag", r#"{"ids": "", "priority": "low"}"#),
        ("search", "{'query': 'echo '/*' done', 'limit': 2}"),
        ("search", "{\n'query': 'src = '//example.com/x.js'',\n}"),
        ("search", r#"{"query": "a" // greeting, "limit": 3}"#),
        ("search", r#"{"query": "Start with "```rust and then the code"#),
        ("search", r#"{"query": "a"}```"limit": 3"#),
        ("write_file", r#"{"path": "C:\temp\new.txt", "content": "C:\Data"}"#),
        ("search", r#"{"query": "a" "exact": true}"#),
        ("search", r#"{"query": "a" + "b"}"#),
        ("search", r#"{"query": "don\'t"}"#),
        ("search", r#"{"query": "\\server\share"}"#),
        ("search", r#"{"query": "a"}, "limit": 3}"#),
        ("search", r#"{"query": "a", "exact": tru"#),
        ("search", r#"{"query": "a"}{"query": "a""#),
        ("search", "```\n{\"query\": \"a\"}\n```\n```\n{\"query\": \"b\"}\n```"),
        ("transfer", r#"{"account": 1, "amount": "1.000"}"#),
        ("transfer", r#"{"account": "007", "amount": 1}"#),
        ("transfer", r#"{"account": 1, "amount": 1e999999999999999999999}"#),
        ("order", r#"{"customer": ["A", null], "items": []}"#),
        ("order", r#"{"customer": {"name": "A"}, "items": [{"sku": "a", "quantity": 1, "price": 1e999}]}"#),
    ];
    for (name, raw) in refused {
        assert_eq!(kind(&call_now(&TOOLS, name, raw)), Some(ErrorKind::InvalidArguments), "{raw}");
    }
}

#[tool]
fn find(max_results: u8) -> u8 {
    max_results
}

#[test]
fn camel_case_is_another_spelling() {
    assert_eq!(run(find_tool(), r#"{"maxResults": 3}"#).text(), "3");
}

#[test]
fn two_spellings_of_one_key_are_refused() {
    assert!(run(find_tool(), r#"{"maxResults": 3, "MAX_RESULTS": 4}"#).is_error());
}

#[test]
fn a_refusal_says_what_was_expected_and_what_came() {
    let raw = r#"{"customer": {"nane": "A"}, "items": [{"sku": "A", "quantity": -1, "price": "cheap"}, {"sku": [], "quantity": 5000000000}], "x y": 1}"#;
    let cut = call_now(&TOOLS, "write_file", r#"{"path": "a", "content": "hal"#);
    let choice = call_now(&TOOLS, "tag", r#"{"ids": [], "priority": "urgent"}"#);
    insta::assert_snapshot!(texts([&call_now(&TOOLS, "order", raw), &cut, &choice]).join("\n\n"));
}

#[test]
fn history_keeps_valid_text_as_it_was_sent() {
    let raw = r#" { "query":  "a" } "#;
    let result = call_now(&TOOLS, "search", raw);
    assert_eq!(result.call().arguments(), raw);
    assert_eq!(result.call().repairs(), []);
}

#[test]
fn history_keeps_refused_json_as_it_was_sent() {
    let raw = r#"{"limit":  0}"#;
    let result = call_now(&TOOLS, "search", raw);
    assert_eq!(result.call().arguments(), raw);
    assert_eq!(result.call().repairs(), []);
}

#[test]
fn history_keeps_mended_text_with_its_repairs() {
    let result = call_now(&TOOLS, "search", r#"{"limit": "0",}"#);
    assert_eq!(result.call().arguments(), r#"{"limit":0}"#);
    assert_eq!(result.call().repairs(), [Repair::TrailingComma, Repair::QuotedScalar]);
}

#[test]
fn history_keeps_an_empty_object_for_unreadable_text() {
    let result = call_now(&TOOLS, "search", r#"{"query": "a"#);
    assert_eq!(result.call().arguments(), "{}");
    assert_eq!(result.call().repairs(), []);
}

#[test]
fn a_destructive_tool_does_not_get_the_missing_brace() {
    let raw = r#"{"path": "a", "content": "b""#;
    assert!(!run(write_file_tool(), raw).is_error());
    assert_has(run(write_file_tool().destructive(), raw).text(), &["cut off"]);
}

/// Calls with arguments that are already parsed, and so have lost their source text.
fn call_parsed(name: &str, arguments: Value) -> ToolResult {
    TOOLS.call(&ToolCall::from_value(name, &arguments)).now_or_never().unwrap()
}

#[test]
fn a_parsed_fraction_does_not_become_a_string() {
    assert!(call_parsed("search", json!({"query": 3.10})).is_error());
}

#[test]
fn a_parsed_float_that_may_have_been_rounded_does_not_become_an_integer() {
    assert!(call_parsed("transfer", json!({"account": 9_007_199_254_740_992.0, "amount": 1})).is_error());
}

#[test]
fn a_small_parsed_whole_number_is_coerced() {
    let result = call_parsed("search", json!({"query": 3, "limit": 5.0}));
    assert_eq!(json(result.text()), json!({"query": "3", "limit": 5, "exact": null}));
}

/// The registry turns repair off. `transfer` is in a toolset that turns coercion off, and `lenient` has its own rules.
fn layered_rules() -> Registry {
    #[tool(repair = true, allow_unknown_keys)]
    fn lenient(n: u8) -> u8 {
        n
    }
    let set = Toolset::builder("set").with(transfer_tool()).argument_rules(ArgumentRules::new().coerce(false)).build();
    let no_repair = ArgumentRules::new().repair(false);
    Registry::builder().with(search_tool()).with(lenient_tool()).with(set).argument_rules(no_repair).build().unwrap()
}

#[test]
fn a_registry_can_turn_repair_off() {
    assert!(call_now(&layered_rules(), "search", "{'query': 'a'}").is_error());
}

#[test]
fn turning_repair_off_leaves_coercion_on() {
    assert!(!call_now(&layered_rules(), "search", r#"{"query": "a", "limit": "3"}"#).is_error());
}

#[test]
fn without_coercion_a_quoted_number_is_refused() {
    assert!(call_now(&layered_rules(), "transfer", r#"{"account": 1, "amount": "3"}"#).is_error());
}

#[test]
fn without_coercion_a_respelt_key_is_refused() {
    assert!(call_now(&layered_rules(), "transfer", r#"{"Account": 1, "amount": 3}"#).is_error());
}

#[test]
fn a_tools_own_rules_win_over_the_registrys() {
    assert_eq!(call_now(&layered_rules(), "lenient", "{N: 1, other: 2}").text(), "1");
}

/// Gives back any arguments of at most 40 bytes and 3 levels.
fn limited_tool() -> Tool {
    let rules = ArgumentRules::new().max_bytes(40).max_depth(3);
    Tool::from_fn("any", async |it: Value, _| Ok(it)).with_argument_rules(rules)
}

#[test]
fn the_depth_limit_can_be_set() {
    assert_eq!(run(limited_tool(), r#"{"a":[[1]]}"#).text(), r#"{"a":[[1]]}"#);
    for raw in [r#"{"a":[[[1]]]}"#, "{a:[[[1]]]}"] {
        assert_has(run(limited_tool(), raw).text(), &["more than 3 levels"]);
    }
}

#[test]
fn the_size_limit_can_be_set() {
    let raw = format!(r#"{{"a": "{}"}}"#, "x".repeat(40));
    assert_has(run(limited_tool(), &raw).text(), &["the limit is 40"]);
}

/// Quadratic work on any of these would not end within the suite's time.
#[test]
fn a_megabyte_of_anything_gets_a_short_answer() {
    let pieces =
        ["\"", "'", "[", "{", "}", "```", "\\", "<|\"|>", "<a>", "{}", "/*", " \"a\" ", "\"x\":1,", "\"a\", b"];
    let mut bodies = Vec::new();
    for piece in pieces {
        bodies.push(piece.repeat((1 << 20) / piece.len()));
    }
    let distinct_keys: String = (0..100_000).map(|index| format!("\"k{index}\":1,")).collect();
    bodies.push(distinct_keys);

    for body in bodies {
        let in_object = format!("{{{body}}}");
        let in_string = format!("{{\"query\": \"{body}");
        let in_array = format!("{{\"ids\": [{body}");
        for raw in [body, in_object, in_string, in_array] {
            let result = call_now(&TOOLS, "search", &raw);
            assert_ne!(kind(&result), Some(ErrorKind::Internal), "{}", &raw[..40]);
            if result.is_error() {
                assert!(result.text().len() < 2_500, "{}", &raw[..40]);
            }
        }
    }
}

/// Its schema requires `b` beside `a`, by a keyword that only full validation knows.
fn dependent_tool() -> Tool {
    let schema = json!({
        "type": "object",
        "properties": {"a": {"type": "integer"}, "b": {}},
        "dependentRequired": {"a": ["b"]},
    });
    Tool::from_fn("raw", async |_: Value, _| Ok(())).with_raw_schema(schema)
}

#[test]
fn full_validation_is_off_by_default() {
    assert!(!run(dependent_tool(), r#"{"a": 1}"#).is_error());
}

#[test]
fn full_validation_checks_the_mended_arguments_against_every_keyword() {
    let rules = ArgumentRules::new().full_validation(true);
    let registry = registry_of([Toolset::builder("set").with(dependent_tool()).argument_rules(rules).build()]);
    assert_has(call_now(&registry, "raw", r#"{"a": "1"}"#).text(), &["\"b\" is a required property"]);
    assert!(!call_now(&registry, "raw", r#"{"a": "1", "b": 2}"#).is_error());
}

#[test]
fn full_validation_never_fetches_a_remote_reference() {
    #[tool(full_validation, raw_schema = json!({"$ref": format!("{}/schema.json", closed_url())}))]
    fn remote(_arguments: Value) {}
    let error = Registry::builder().with(remote_tool()).build().unwrap_err();
    assert_has(&error.to_string(), &["never fetched"]);
}
