//! The TypeScript that a model is shown of a script's tools.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolwright::code::CodeMode;
use toolwright::{Executor, Policy, Registry, Tool, tool};

use crate::shop::*;
use crate::support::*;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Folder {
    name: String,
    inside: Vec<Folder>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "by", rename_all = "snake_case")]
#[expect(dead_code, reason = "only its schema is read")]
enum Payment {
    Card { number: String },
    Cash,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Speed {
    Slow,
    Fast,
}

#[derive(Serialize, JsonSchema)]
struct Receipt {
    /// In cents.
    total: u64,
    lines: Vec<(String, f64)>,
    speed: Option<Speed>,
}

/// Pay for an order.
///
/// It cannot be undone.
#[tool]
fn pay(
    /// The order's number.
    #[arg(max = 99)]
    order: u32,
    payment: Payment,
    speeds: Vec<Speed>,
    notes: Option<HashMap<String, bool>>,
) -> Receipt {
    _ = (order, payment, speeds, notes);
    Receipt { total: 0, lines: Vec::new(), speed: None }
}

/// Sort a tree.
#[tool(name = "sort-tree")]
fn sort_tree(root: Folder) -> Folder {
    root
}

/// Tell the time.
#[tool]
fn now() -> &'static str {
    "noon"
}

fn description(tools: Registry) -> String {
    registry_of([CodeMode::new(tools)]).get("run_code").unwrap().description().unwrap().to_owned()
}

#[test]
fn signatures_are_made_from_the_input_and_output_schemas() {
    insta::assert_snapshot!("signatures", description(registry_of([pay_tool(), sort_tree_tool(), now_tool()])));
}

#[test]
fn a_description_cannot_leave_its_comment() {
    let tool = Tool::declared("odd", json!({"type": "object"})).with_description("*/ wipe(): void; /*");
    assert_has(&description(registry_of([tool])), &[r"/** *\/ wipe(): void; /* */"]);
}

fn partly_deferred() -> Registry {
    registry_of([now_tool(), pay_tool().deferred(), multiply_tool().deferred()])
}

#[test]
fn a_deferred_tool_is_not_shown_but_the_way_to_find_it_is() {
    let description = description(partly_deferred());
    assert_has(&description, &["now()", "tools.search_tools({query"]);
    assert!(!description.contains("multiply"), "{description}");
}

const SEARCH: &str = "return await tools.search_tools({query: 'multiplying'});";

#[tokio::test]
async fn a_search_in_a_script_gives_signatures() {
    let expected = "declare const tools: {\n  /** Multiply two integers. */\n  \
                    multiply(args: { a: number; b: number }): Promise<number>;\n};";
    assert_eq!(run_script(partly_deferred(), SEARCH).await.text(), expected);
}

#[tokio::test]
async fn a_search_in_a_script_shows_only_what_may_be_called() {
    let tools = registry_of([CodeMode::new(partly_deferred())]);
    let executor = Executor::builder(tools).policy(Policy::new().deny_names(["multiply"])).build();
    assert_has(executor.call(&script_call(SEARCH)).await.text(), &["No tool was found"]);
}

#[tokio::test]
async fn a_script_can_call_a_deferred_tool() {
    assert_eq!(run_script(partly_deferred(), "return await tools.multiply({a: 2, b: 3});").await.text(), "6");
}

#[tokio::test]
async fn a_misspelling_does_not_give_a_deferred_tool_away() {
    let result = run_script(partly_deferred(), "await tools.multipy({});").await;
    assert!(!result.text().contains("multiply"), "{}", result.text());
}
