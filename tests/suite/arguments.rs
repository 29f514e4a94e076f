//! What is mended and what is refused. `arguments.jsonl` is model-written and model-labelled.

use std::sync::LazyLock;

use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolwright::{ArgumentRules, ErrorKind, Registry, Repair, Tool, ToolCall, Toolset, tool};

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

#[test]
fn every_labelled_case_has_its_outcome() {
    let cases: Vec<_> = include_str!("arguments.jsonl").lines().map(json).collect();
    let is_wrong = |case: &Value| {
        let raw = case["raw"].as_str().unwrap();
        let result = call_now(&TOOLS, case["tool"].as_str().unwrap(), raw);
        assert!(json(result.call().arguments()).is_object() && result.call().original_arguments() == raw);
        let is_right = match case["error"].as_array() {
            None => !result.is_error() && json(result.text()) == case["expect"],
            Some(parts) => {
                kind(&result) == Some(ErrorKind::InvalidArguments)
                    && parts.iter().all(|part| result.text().contains(part.as_str().unwrap()))
            }
        };
        (!is_right).then(|| format!("{}: {}", case["id"], result.text()))
    };
    assert_eq!((cases.len(), cases.iter().filter_map(is_wrong).collect::<Vec<_>>()), (104, vec![]));
}

#[test]
fn the_rules_reach_beyond_the_labelled_cases() {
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

#[test]
fn camel_case_is_another_spelling() {
    #[tool]
    fn find(max_results: u8) -> u8 {
        max_results
    }
    assert_eq!(run(find_tool(), r#"{"maxResults": 3}"#).text(), "3");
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
fn history_keeps_the_text_as_sent_mended_or_a_stand_in() {
    let kept = |raw| {
        let result = call_now(&TOOLS, "search", raw);
        (result.call().arguments().to_owned(), result.call().repairs().to_vec())
    };
    assert_eq!(kept(r#" { "query":  "a" } "#), (r#" { "query":  "a" } "#.into(), vec![]));
    assert_eq!(kept(r#"{"limit":  0}"#), (r#"{"limit":  0}"#.into(), vec![]));
    assert_eq!(
        kept(r#"{"limit": "0",}"#),
        (r#"{"limit":0}"#.into(), vec![Repair::TrailingComma, Repair::QuotedScalar])
    );
    assert_eq!(kept(r#"{"query": "a"#), ("{}".into(), vec![]));
}

#[test]
fn a_destructive_tool_does_not_get_the_missing_brace() {
    let raw = r#"{"path": "a", "content": "b""#;
    assert!(!run(write_file_tool(), raw).is_error());
    assert_has(run(write_file_tool().destructive(), raw).text(), &["cut off"]);
}

#[test]
fn parsed_arguments_have_lost_their_source_text() {
    let parsed = |name, arguments| TOOLS.call(&ToolCall::from_value(name, &arguments)).now_or_never().unwrap();
    assert!(parsed("search", json!({"query": 3.10})).is_error());
    assert!(parsed("transfer", json!({"account": 9_007_199_254_740_992.0, "amount": 1})).is_error());
    assert_eq!(
        json(parsed("search", json!({"query": 3, "limit": 5.0})).text()),
        json!({"query": "3", "limit": 5, "exact": null})
    );
}

#[test]
fn repair_and_coercion_can_be_turned_off_and_the_innermost_rule_wins() {
    #[tool(repair = true, allow_unknown_keys)]
    fn lenient(n: u8) -> u8 {
        n
    }
    let off = ArgumentRules::new().repair(false);
    let set = Toolset::builder("set").with(transfer_tool()).argument_rules(ArgumentRules::new().coerce(false)).build();
    let registry =
        Registry::builder().with(search_tool()).with(lenient_tool()).with(set).argument_rules(off).build().unwrap();
    let fails = |name, raw| call_now(&registry, name, raw).is_error();
    assert!(fails("search", "{'query': 'a'}") && !fails("search", r#"{"query": "a", "limit": "3"}"#));
    assert!(
        fails("transfer", r#"{"account": 1, "amount": "3"}"#) && fails("transfer", r#"{"Account": 1, "amount": 3}"#)
    );
    assert_eq!(call_now(&registry, "lenient", "{N: 1, other: 2}").text(), "1");
}

#[test]
fn limits_are_settable() {
    let rules = ArgumentRules::new().max_bytes(40).max_depth(3);
    let any = || Tool::from_fn("any", async |it: Value, _| Ok(it)).with_argument_rules(rules);
    assert_eq!(run(any(), r#"{"a":[[1]]}"#).text(), r#"{"a":[[1]]}"#);
    for raw in [r#"{"a":[[[1]]]}"#, "{a:[[[1]]]}"] {
        assert_has(run(any(), raw).text(), &["more than 3 levels"]);
    }
    assert_has(run(any(), &format!(r#"{{"a": "{}"}}"#, "x".repeat(40))).text(), &["the limit is 40"]);
}

/// Quadratic work on any of these would not end within the suite's time.
#[test]
fn a_megabyte_of_anything_gets_a_short_answer() {
    let keys: String = (0..100_000).map(|index| format!("\"k{index}\":1,")).collect();
    let pieces =
        ["\"", "'", "[", "{", "}", "```", "\\", "<|\"|>", "<a>", "{}", "/*", " \"a\" ", "\"x\":1,", "\"a\", b"];
    for body in pieces.map(|piece| piece.repeat((1 << 20) / piece.len())).into_iter().chain([keys]) {
        for raw in
            [body.clone(), format!("{{{body}}}"), format!("{{\"query\": \"{body}"), format!("{{\"ids\": [{body}")]
        {
            let result = call_now(&TOOLS, "search", &raw);
            assert!(result.text().len() < 2_500 || !result.is_error(), "{}", &raw[..40]);
            assert_ne!(kind(&result), Some(ErrorKind::Internal));
        }
    }
}

#[test]
fn full_validation_is_only_for_those_who_ask() {
    let schema =
        json!({"type": "object", "properties": {"a": {"type": "integer"}, "b": {}}, "dependentRequired": {"a": ["b"]}});
    #[tool(full_validation, raw_schema = json!({"$ref": "http://127.0.0.1:9/schema.json"}))]
    fn remote(_arguments: Value) {}
    let tool = Tool::from_fn("raw", async |_: Value, _| Ok(())).with_raw_schema(schema);
    assert!(!run(tool.clone(), r#"{"a": 1}"#).is_error());
    let full = registry_of([Toolset::builder("set")
        .with(tool)
        .argument_rules(ArgumentRules::new().full_validation(true))
        .build()]);
    assert_has(call_now(&full, "raw", r#"{"a": "1"}"#).text(), &["\"b\" is a required property"]);
    assert!(!call_now(&full, "raw", r#"{"a": "1", "b": 2}"#).is_error());
    assert_has(&Registry::builder().with(remote_tool()).build().unwrap_err().to_string(), &["never fetched"]);
}
