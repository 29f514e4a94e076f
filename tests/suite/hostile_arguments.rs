//! Arguments and outputs that ask for huge work. Each is handled, or refused with the name of a limit.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::ThreadId;
use std::time::Duration;

use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use toolwright::{ArgumentRules, ErrorKind, Executor, Tool, ToolCall, ToolResult, tool};

use crate::support::*;

#[track_caller]
fn assert_past_the_budget(result: &ToolResult) {
    assert_eq!(kind(result), Some(ErrorKind::InvalidArguments), "{}", result.text());
    assert_has(result.text(), &["more than the limit of", "steps of work"]);
}

fn taking(schema: Value) -> Tool {
    raw_tool(json!({"properties": {"a": schema}}))
}

fn run_with(tool: Tool, value: Value) -> ToolResult {
    run(tool, &json!({"a": value}).to_string())
}

/// A list of lists, where each level fits two branches.
fn ambiguous_lists(extra: Value) -> Value {
    let branches = [1, 2].map(|most| json!({"type": "array", "items": reference(0), "maxItems": most}));
    let mut definition = extra;
    definition["anyOf"] = json!(branches);
    json!({"properties": {"padding": {}, "a": reference(0)}, "$defs": {"k0": definition}})
}

fn nested_lists(depth: usize, innermost: &str) -> String {
    format!("{}{innermost}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn a_bad_value_for_a_recursive_union_is_refused() {
    contained(|| {
        let arguments = format!(r#"{{"a": {}}}"#, nested_lists(47, "null"));
        assert_past_the_budget(&run(raw_tool(ambiguous_lists(json!({}))), &arguments));
    });
}

#[test]
fn padding_does_not_pay_for_a_bad_union() {
    contained(|| {
        let arguments = format!(r#"{{"padding": {}, "a": {}}}"#, json!(vec![0; 100_000]), nested_lists(47, "null"));
        assert_past_the_budget(&run(raw_tool(ambiguous_lists(json!({}))), &arguments));
    });
}

#[test]
fn full_validation_does_not_list_the_faults_of_every_way_through_a_recursive_union() {
    contained(|| {
        // Only full validation reads `not`, so only it finds the empty list at the bottom.
        let schema = ambiguous_lists(json!({"not": {"const": []}}));
        let tool = raw_tool(schema).with_argument_rules(ArgumentRules::new().full_validation(true));
        let result = run(tool, &format!(r#"{{"a": {}}}"#, nested_lists(48, "")));
        assert_past_the_budget(&result);
    });
}

fn fully_taking(schema: Value) -> Tool {
    taking(schema).with_argument_rules(ArgumentRules::new().full_validation(true))
}

#[test]
fn full_validation_does_not_copy_a_long_part_of_the_schema_into_each_of_many_faults() {
    contained(|| {
        let tool = fully_taking(json!({"items": {"not": {"type": "integer", "description": "x".repeat(200_000)}}}));
        assert_past_the_budget(&run_with(tool, json!(vec![0; 20_000])));
    });
}

#[test]
fn full_validation_does_not_copy_a_long_key_into_each_of_many_faults() {
    contained(|| {
        let tool = fully_taking(json!({"additionalProperties": {"items": {"not": {"type": "integer"}}}}));
        assert_past_the_budget(&run_with(tool, json!({"k".repeat(200_000): vec![0; 20_000]})));
    });
}

#[test]
fn a_pattern_that_gives_up_does_not_let_a_call_through_under_not() {
    let tool = fully_taking(json!({"not": {"pattern": "^(?:(a|aa)+(?=c)|.*DROP)"}}));
    assert_past_the_budget(&run_with(tool, json!("a".repeat(45) + " DROP")));
}

#[test]
fn arguments_that_were_put_into_a_string_again_and_again_are_refused() {
    contained(|| {
        let (mut before, mut after) = (r#"{"a":""#.to_owned(), r#""}"#.to_owned());
        let escaped = |text: &str| text.replace('\\', r"\u005c").replace('"', r"\u0022");
        for _ in 0..120 {
            (before, after) = (format!("\"{}", escaped(&before)), format!("{}\"", escaped(&after)));
        }
        let arguments = format!("{before}{}{after}", "x".repeat(8 << 20));
        assert_has(run(taking(json!({})), &arguments).text(), &["more than the limit of 4 times"]);
    });
}

static OPERATORS_READ: AtomicUsize = AtomicUsize::new(0);

#[derive(Deserialize, JsonSchema)]
enum Plus {
    Plus,
}

#[derive(Deserialize, JsonSchema)]
enum Minus {
    Minus,
}

fn counted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Plus, D::Error> {
    OPERATORS_READ.fetch_add(1, Ordering::Relaxed);
    Plus::deserialize(deserializer)
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it is only decoded")]
enum Formula {
    Number(i64),
    Sum {
        of: Box<Formula>,
        #[serde(deserialize_with = "counted")]
        op: Plus,
    },
    Difference {
        of: Box<Formula>,
        op: Minus,
    },
}

#[tool]
fn evaluate(_formula: Formula) -> &'static str {
    "ran"
}

fn nested_formula(depth: usize, before: &str, after: &str) -> String {
    format!(r#"{{"formula": {}1{}}}"#, before.repeat(depth), after.repeat(depth))
}

#[test]
fn serde_does_not_start_on_a_value_that_it_would_backtrack_through_for_ever() {
    contained(|| {
        assert_past_the_budget(&run(evaluate_tool(), &nested_formula(36, r#"{"of":"#, r#","op":"Minus"}"#)));
        assert!(OPERATORS_READ.load(Ordering::Relaxed) < 10);
    });
}

#[test]
fn a_little_backtracking_is_allowed() {
    assert_eq!(run(evaluate_tool(), &nested_formula(10, r#"{"of":"#, r#","op":"Minus"}"#)).text(), "ran");
}

#[test]
fn a_deep_untagged_value_that_needs_no_backtracking_is_read() {
    contained(|| assert_eq!(run(evaluate_tool(), &nested_formula(60, r#"{"op":"Minus","of":"#, "}")).text(), "ran"));
}

#[test]
fn a_long_flat_list_of_a_recursive_untagged_enum_is_read() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "it is only decoded")]
    enum Cell {
        Pair(Box<Cell>, Box<Cell>),
        List(Vec<Cell>),
        Text(String),
        Flag(bool),
        Number(u8),
    }
    #[tool]
    fn cells(a: Vec<Cell>) -> usize {
        a.len()
    }
    assert_eq!(run_with(cells_tool(), json!(vec![0; 60_000])).text(), "60000");
}

#[test]
fn a_deep_tagged_value_is_read_wherever_its_tags_stand() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "op")]
    #[expect(dead_code, reason = "it is only decoded")]
    enum Tagged {
        Plus { of: Option<Box<Tagged>> },
        Minus { of: Option<Box<Tagged>> },
    }
    #[tool]
    fn tagged(_formula: Tagged) -> &'static str {
        "ran"
    }
    let arguments = nested_formula(60, r#"{"of":"#, r#","op":"Minus"}"#).replace('1', "null");
    assert_eq!(run(tagged_tool(), &arguments).text(), "ran");
}

fn list_of_choices() -> Tool {
    let choices: Vec<_> = (0..10_000).map(|index| format!("choice_{index}x")).collect();
    taking(json!({"type": "array", "items": {"enum": choices}}))
}

#[test]
fn many_values_in_the_wrong_case_are_mended_without_a_search_of_all_choices() {
    contained(|| {
        let values: Vec<_> = (0..10_000).map(|index| format!("CHOICE_{index}X")).collect();
        // A search would take a step for each pair, which is far more than the text earns.
        let tool = list_of_choices().with_argument_rules(ArgumentRules::new().max_work(0));
        assert_eq!(run_with(tool, json!(values)).text(), "ran");
    });
}

#[test]
fn a_wide_pattern_on_a_long_text_is_refused() {
    contained(|| {
        let tool = taking(json!({"type": "string", "pattern": "[a-z0-9.]{1,255}@[a-z0-9.]{1,255}"}));
        assert_past_the_budget(&run_with(tool, json!("a".repeat(100_000))));
    });
}

#[test]
fn usual_patterns_take_a_long_text() {
    let patterns =
        [r"^[\s\S]{1,30000}$", r"^\S(.{0,29998}\S)?$", r"^(?:.|\n){1,30000}$", r"^(?!\s*$).+", r"^[^^]{1,30000}$"];
    for pattern in patterns {
        assert_eq!(run_with(taking(json!({"pattern": pattern})), json!("a".repeat(30_000))).text(), "ran", "{pattern}");
    }
}

#[test]
fn no_odd_syntax_hides_a_wide_repeat() {
    contained(|| {
        let patterns = [
            "^a{60000}|[^^]a{1,30000}@]",
            "^a{60000}|(?x)#[\na{1,30000}@]",
            "^(?:a|aa){1,9000}@",
            r"^(\x61|aaa){1,9000}@",
            r"^(\B|a){1,9000}@",
            "^(a{1,9000})*@",
        ];
        for pattern in patterns {
            assert_past_the_budget(&run_with(taking(json!({"pattern": pattern})), json!("a".repeat(25_000))));
        }
    });
}

#[test]
fn a_pattern_that_is_larger_than_it_looks_is_still_enforced() {
    let tool = taking(json!({"pattern": "(?x)#[\n^a{1,500}$"}));
    assert_eq!(kind(&run_with(tool, json!("b"))), Some(ErrorKind::InvalidArguments));
}

#[test]
fn a_backtracking_pattern_on_many_texts_is_refused() {
    contained(|| {
        let tool = taking(json!({"type": "array", "items": {"pattern": r"^(a|aa)*\1(?=b)"}}));
        assert_past_the_budget(&run_with(tool, json!(vec!["a".repeat(18); 50_000])));
    });
}

#[test]
fn a_pattern_with_lookaround_takes_a_long_list() {
    let tool = taking(json!({"type": "array", "items": {"pattern": r"^(?!\.)(?!.*\.\.)[\w.+-]+@[a-z.]+$"}}));
    assert_eq!(run_with(tool, json!(vec!["ada.lovelace@example.com"; 10_000])).text(), "ran");
}

#[test]
fn full_validation_names_the_pattern_that_a_value_does_not_match() {
    let result = run_with(fully_taking(json!({"if": true, "then": {"pattern": "^x"}})), json!("y"));
    assert_has(result.text(), &[r#"- a: the value does not match "^x""#]);
}

#[test]
fn many_values_against_a_wide_union_are_refused() {
    contained(|| {
        let branches: Vec<_> = (0..5_000).map(|index| json!({"minimum": index, "maximum": index})).collect();
        let tool = taking(json!({"type": "array", "items": {"anyOf": branches}}));
        assert_past_the_budget(&run_with(tool, json!(vec![4_999; 100_000])));
    });
}

#[test]
fn an_unknown_key_is_not_compared_with_a_huge_name() {
    contained(|| {
        let tool = raw_tool(json!({"properties": {"n".repeat(1 << 20): {}}}));
        assert_has(run(tool, &json!({"m".repeat(128): 1}).to_string()).text(), &["unknown key"]);
    });
}

#[test]
fn millions_of_small_values_that_need_mending_are_refused() {
    contained(|| {
        let arguments = format!("{{a: [{}]}}", "[0],".repeat(4_000_000));
        assert_has(run(taking(json!({})), &arguments).text(), &["more than the limit of 2000000 values"]);
    });
}

#[test]
fn the_work_limit_can_be_set() {
    let tool = taking(json!({"type": "string", "pattern": "[a-z]{1,255}$"}));
    let text = json!("a".repeat(1_000));
    assert_eq!(run_with(tool.clone(), text.clone()).text(), "ran");
    assert_past_the_budget(&run_with(tool.with_argument_rules(ArgumentRules::new().max_work(1_000)), text));
}

#[test]
fn an_output_that_is_too_costly_to_check_is_withheld() {
    contained(|| {
        let output = json(&format!(r#"{{"a": {}}}"#, nested_lists(47, "null")));
        let tool = Tool::from_fn("answer", move |(), _| std::future::ready(Ok(output.clone())));
        let result = run(tool.with_output_schema(ambiguous_lists(json!({}))), "{}");
        assert_has(result.text(), &["ran, but checking its output takes more than the limit of"]);
    });
}

/// A tool whose check is costly for a long `text`, and tells `on_read` when it has read that.
macro_rules! costly_tool {
    ($on_read:expr) => {{
        #[derive(JsonSchema)]
        struct Text(#[schemars(regex(pattern = "[a-z]{1,255}$"))] String);
        impl<'de> Deserialize<'de> for Text {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                if text.len() > 1_000 {
                    $on_read;
                }
                Ok(Self(text))
            }
        }
        #[tool]
        async fn costly(text: Text) -> usize {
            text.0.len()
        }
        costly_tool()
    }};
}

fn costly_call() -> ToolCall {
    ToolCall::new("costly", json!({"text": "a".repeat(2_000)}).to_string())
}

#[tokio::test]
async fn a_costly_check_is_made_off_the_async_worker() {
    static READERS: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());
    let registry = registry_of([costly_tool!(READERS.lock().unwrap().push(std::thread::current().id()))]);
    let gated = Executor::builder(registry.clone()).needs_approval_if(|_, _| false).build();
    let (call, plain) = (costly_call(), Executor::new(registry.clone()));
    for route in [registry.call(&call).boxed(), plain.call(&call).boxed(), gated.call(&call).boxed()] {
        READERS.lock().unwrap().clear();
        assert_eq!(route.await.text(), "2000");
        assert_ne!(READERS.lock().unwrap()[0], std::thread::current().id());
    }
}

#[tokio::test]
async fn a_call_that_times_out_in_its_check_did_not_run() {
    static HOLD: Mutex<()> = Mutex::new(());
    let registry = registry_of([costly_tool!(drop(HOLD.lock()))]);
    let executor = || Executor::builder(registry.clone()).timeout(Duration::from_millis(1));
    let release = hold(&HOLD);
    for executor in [executor().build(), executor().needs_approval_if(|_, _| false).build()] {
        assert_eq!(executor.call(&costly_call()).await.text(), "Error: timed out after 1ms; the call did not run");
    }
    drop(release);
}

/// Keeps the mutex locked until what it gives is dropped.
fn hold(mutex: &'static Mutex<()>) -> impl Sized {
    mutex.lock().unwrap()
}

#[test]
fn a_cheap_check_needs_no_thread() {
    let result = block_on(async { run(taking(json!({"type": "integer"})), "{a: '7'}") });
    assert_eq!(result.text(), "ran");
}
