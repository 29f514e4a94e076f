//! What a script can do with tools, and what comes back.

use std::time::Duration;

use serde_json::json;
use toolwright::code::CodeMode;
use toolwright::mcp::{McpRequest, McpServer};
use toolwright::{
    Attachment, ErrorKind, Executor, Policy, Registry, Scheduling, State, Tool, ToolError, ToolOutput, Toolset, tool,
};

use crate::shop::*;
use crate::support::*;

async fn text_of(code: &str) -> String {
    run_script(registry_of([multiply_tool(), double_tool()]), code).await.text().to_owned()
}

/// Double a large integer.
#[tool]
fn double(n: u64) -> u128 {
    2 * u128::from(n)
}

// Calls

#[tokio::test]
async fn a_call_gives_parsed_json() {
    let result = run_script(Shop::default().tools(), "return (await tools.ship({to: ['Oslo']})).to[0];").await;
    assert_eq!(result.text(), "Oslo");
}

#[tokio::test]
async fn text_that_looks_like_json_stays_a_string() {
    let tools = registry_of([Tool::from_fn("word", async |(), _| Ok("[1]"))]);
    assert_eq!(run_script(tools, "return typeof await tools.word();").await.text(), "string");
}

#[tokio::test]
async fn a_call_gives_an_outputs_data_rather_than_its_text() {
    let output =
        ToolOutput::new("One row.").with_data(&[7]).unwrap().with_attachment(Attachment::from_bytes("a/b", [1]));
    let tools = registry_of([Tool::from_fn("rows", move |(), _| std::future::ready(Ok(output.clone())))]);
    assert_eq!(run_script(tools, "return (await tools.rows())[0];").await.text(), "7");
}

#[tokio::test]
async fn a_script_gets_the_whole_of_a_result_that_a_model_would_get_cut() {
    let tools = registry_of([Tool::from_fn("large", async |(), _| Ok("x".repeat(1_000_000)))]);
    assert_eq!(run_script(tools, "return (await tools.large()).length;").await.text(), "1000000");
}

#[tokio::test]
async fn a_failed_call_throws_with_its_kind_and_data() {
    let fails = async |(), _| Err::<(), _>(ToolError::new(ErrorKind::NotFound, "no such order").with_data(&[7]));
    let code = "try { await tools.order(); } catch (e) { return [e instanceof ToolError, e.message, e.kind, e.data]; }";
    let result = run_script(registry_of([Tool::from_fn("order", fails)]), code).await;
    assert_eq!(json(result.text()), json!([true, "order: no such order", "not_found", [7]]));
}

#[tokio::test]
async fn a_misspelt_tool_is_named_with_a_near_one() {
    assert_has(&text_of("await tools.multipy({});").await, &["does not exist", "multiply"]);
}

#[tokio::test]
async fn a_call_that_is_not_awaited_still_runs() {
    let shop = Shop::default();
    run_script(shop.tools(), "tools.ship({}); return 1;").await;
    assert_eq!(shop.effects(), [SHIPPED]);
}

#[tokio::test]
async fn the_failure_of_a_call_that_is_not_awaited_is_reported() {
    assert_has(&text_of("tools.multiply({}); return 1;").await, &["Nothing caught an error at line 1", "multiply"]);
}

#[tokio::test]
async fn a_main_function_that_is_not_awaited_and_throws_fails_the_script() {
    let text = text_of("async function main() { await tools.multiply({}); }\nmain();").await;
    assert_has(&text, &["Error: the script failed at line 1: ToolError"]);
}

#[tokio::test]
async fn calls_that_have_not_started_when_a_script_throws_never_do() {
    let shop = Shop::default();
    run_script(shop.tools(), "tools.ship({}); throw new Error('stop');").await;
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn tools_in_a_script_have_the_state_of_the_registry_around_it() {
    #[tool]
    fn shop_name(name: State<&'static str>) -> &'static str {
        *name
    }
    let tools = Registry::builder().with(CodeMode::new(registry_of([shop_name_tool()]))).state("Leaf").build().unwrap();
    assert_eq!(Executor::new(tools).call(&script_call("return await tools.shop_name();")).await.text(), "Leaf");
}

#[tokio::test]
async fn a_script_runs_in_the_direct_call() {
    let tools = registry_of([CodeMode::new(registry_of([multiply_tool()]))]);
    assert_eq!(tools.call(&script_call("return await tools.multiply({a: 2, b: 3});")).await.text(), "6");
}

#[tokio::test]
async fn the_executors_policy_holds_in_a_script() {
    let shop = Shop::default();
    let executor = Executor::builder(shop.code()).policy(Policy::new().deny_names(["reserve"])).build();
    assert_has(executor.call(&script_call(FULFIL)).await.text(), &["policy forbids"]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_tool_that_is_hidden_from_an_mcp_caller_cannot_be_called_in_a_script() {
    let shop = Shop::default();
    let server = McpServer::new(shop.code()).visible_if(|tool, _| tool.name() != "ship");
    let params = json!({"name": "run_code", "arguments": {"code": "await tools.ship({});"}});
    assert_eq!(server.call_tool(params, McpRequest::new()).await.unwrap()["isError"], true);
    assert_eq!(shop.effects(), NOTHING);
}

// Overlap

/// How long three calls of ten seconds take in `Promise.all`.
async fn time_of_three(tool: Tool, scheduling: Scheduling) -> Duration {
    let tools = registry_of([CodeMode::new(registry_of([tool]))]);
    let executor = Executor::builder(tools).scheduling(scheduling).build();
    let result = executor.call(&script_call("await Promise.all([1, 2, 3].map(() => tools.slow({})));")).await;
    assert!(!result.is_error(), "{result:?}");
    result.latency()
}

#[tokio::test(start_paused = true)]
async fn promise_all_overlaps_calls_that_only_read() {
    assert_eq!(time_of_three(Trace::default().tool("slow", 10).read_only(), Scheduling::Safe).await.as_secs(), 10);
}

#[tokio::test(start_paused = true)]
async fn promise_all_does_not_overlap_calls_that_write() {
    assert_eq!(time_of_three(Trace::default().tool("slow", 10), Scheduling::Safe).await.as_secs(), 30);
}

#[tokio::test(start_paused = true)]
async fn promise_all_follows_the_executors_scheduling() {
    let reader = Trace::default().tool("slow", 10).read_only();
    assert_eq!(time_of_three(reader, Scheduling::Sequential).await.as_secs(), 30);
}

// Output

#[tokio::test]
async fn what_is_printed_comes_before_what_is_returned() {
    assert_eq!(text_of("console.log('a', {b: new Set([1])}); return [2];").await, "a {\"b\":[1]}\n[2]");
}

#[tokio::test]
async fn the_returned_value_is_the_results_data() {
    assert_eq!(run_script(Registry::default(), "console.log(1); return {a: 2};").await.data(), Some(r#"{"a":2}"#));
}

#[tokio::test]
async fn a_script_without_output_says_so_and_warns_against_running_it_again() {
    let text = text_of("await tools.double({n: 1});").await;
    assert_has(&text, &["printed and returned nothing", "would repeat them"]);
}

#[tokio::test]
async fn a_map_whose_keys_are_objects_is_returned_as_pairs() {
    assert_eq!(text_of("return new Map([[{a: 1}, 2], [{a: 3}, 4]]);").await, r#"[[{"a":1},2],[{"a":3},4]]"#);
}

#[tokio::test]
async fn a_failed_promise_any_names_its_errors() {
    assert_has(&text_of("await Promise.any([tools.multipy({})]);").await, &["AggregateError", "does not exist"]);
}

#[tokio::test]
async fn a_script_in_a_markdown_fence_is_told_so() {
    assert_has(&text_of("```js\nreturn 1;\n```").await, &["without a Markdown fence"]);
}

#[tokio::test]
async fn brackets_that_do_not_match_are_an_error_at_the_scripts_last_line() {
    for code in ["if (true) {\nreturn 1;", "let a = 1;\nreturn [a"] {
        assert_has(&text_of(code).await, &["at line 2: SyntaxError", "brackets do not match"]);
    }
}

#[tokio::test]
async fn an_error_comes_back_with_its_line_and_what_was_printed() {
    let text = text_of("console.log('so far');\nconst a = null;\nreturn [1].map(() => a.b);").await;
    assert_has(&text, &["at line 3: TypeError", "so far"]);
}

#[tokio::test]
async fn a_failed_call_has_the_line_on_which_it_was_made() {
    assert_has(
        &text_of("\nconst p = tools.multiply({a: 'x'});\n\nawait p;").await,
        &["at line 2: ToolError: multiply"],
    );
}

#[tokio::test]
async fn a_syntax_error_has_its_line() {
    assert_has(&text_of("let a = 1;\nlet b: number = 2;").await, &["at line 2: SyntaxError"]);
}

#[tokio::test]
async fn a_promise_that_never_settles_is_an_error() {
    assert_has(&text_of("await new Promise(() => {});").await, &["nothing will settle"]);
}

#[tokio::test]
async fn a_promise_in_the_arguments_is_an_error_and_no_empty_object() {
    assert_has(&text_of("await tools.multiply({a: Promise.resolve(1), b: 1});").await, &["await it first"]);
}

#[tokio::test]
async fn half_a_character_is_replaced() {
    assert_eq!(text_of(r"console.log('\ud83d'); return '\ud83d';").await, "\u{fffd}\n\u{fffd}");
}

// Large integers

#[tokio::test]
async fn a_large_integer_stays_exact_on_its_way_in_and_out() {
    let code = "const n = await tools.double({n: 9007199254740993n}); return [typeof n, await tools.double({n})];";
    assert_eq!(text_of(code).await, r#"["bigint",36028797018963972]"#);
}

#[tokio::test]
async fn a_literal_that_would_be_rounded_is_refused_with_its_line() {
    for literal in
        ["9007199254740993", "9_007_199_254_740_993", "0x20000000000001", "9007199254740993.0", &"9".repeat(50)]
    {
        assert_has(&text_of(&format!("\nreturn `${{{literal}}}`;")).await, &["at line 2", "BigInt"]);
    }
}

#[tokio::test]
async fn long_digits_in_a_string_a_comment_or_a_fraction_are_no_literal() {
    let code = "// 9007199254740993\nreturn ['9007199254740993', 0.50000000000000000000, 9007199254740991];";
    assert_eq!(text_of(code).await, r#"["9007199254740993",0.5,9007199254740991]"#);
}

#[tokio::test]
async fn a_computed_integer_that_may_be_rounded_is_neither_passed_nor_returned() {
    for code in [
        "await tools.double({n: 2 ** 53 + 1});",
        "await tools.double({n: Object(2 ** 53 + 1)});",
        "await tools.double({n: BigInt(1234567890123 * 1000003)});",
        "return 2 ** 53 + 1;",
    ] {
        assert_has(&text_of(code).await, &["Error", "may have been rounded"]);
    }
}

#[tokio::test]
async fn a_scripts_own_json_keeps_large_integers() {
    assert_eq!(text_of("return JSON.stringify(JSON.parse('[9007199254740993]'));").await, "[9007199254740993]");
}

#[tokio::test]
async fn a_conversion_that_would_round_an_integer_throws() {
    for conversion in [
        "Number(9007199254740993n)",
        "Number(123456789012345678901234567n)",
        "Number('9007199254740993')",
        "Number('9007199254740993.0')",
        "Number('0x1234567890abcdef')",
        "Number(['9007199254740993'])",
        "new Number('9007199254740993')",
        "parseInt('9007199254740993')",
        "parseInt('9007199254740993 items')",
        "parseInt('1234567890e12345', 16)",
        "parseFloat('9007199254740993 euros')",
    ] {
        assert_has(&text_of(&format!("return 'id' + {conversion};")).await, &["too large for a number"]);
    }
}

#[tokio::test]
async fn other_conversions_work_as_usual() {
    let code = "return [Number(), Number(7n), ['1.5'].map(Number), parseInt('f', 16), (1).constructor === Number];";
    assert_eq!(text_of(code).await, "[0,7,[1.5],15,true]");
}

#[tokio::test]
async fn a_float_with_an_exponent_is_converted_however_large() {
    assert_eq!(text_of("return String([Number('6.02e23'), parseFloat('1E30 m')]);").await, "6.02e+23,1e+30");
}

#[tokio::test]
async fn big_ints_are_made_from_safe_numbers_and_any_digits() {
    let code = "return [BigInt(7), BigInt('9007199254740993'), BigInt.asUintN(8, 257n), 1n.constructor === BigInt];";
    assert_eq!(text_of(code).await, "[7,9007199254740993,1,true]");
}

#[tokio::test]
async fn not_a_number_and_iterators_are_returned_for_what_they_are() {
    assert_eq!(text_of("return [0 / 0, new Map([[1, 2]]).keys()];").await, r#"["NaN",[1]]"#);
}

#[tokio::test]
async fn not_a_number_is_not_passed_as_null() {
    assert_has(&text_of("await tools.multiply({a: 0 / 0, b: 1});").await, &[r#"NaN at "a" cannot be written"#]);
}

// Pausing

#[tokio::test]
async fn a_script_pauses_for_approval_and_resumes_without_running_anything_again() {
    let shop = Shop::default();
    let run = pausing(shop.code()).run(script_plan(FULFIL)).await.unwrap();
    assert_eq!(pending_names(&run), ["charge"]);
    assert_eq!(pausing(shop.code()).resume(approved(&run)).await.unwrap().answer(), Some("charged 60"));
    assert_eq!(shop.effects(), [RESERVED, CHARGED, SHIPPED]);
}

#[tokio::test]
async fn a_script_cannot_catch_the_pause() {
    let shop = Shop::default();
    let code = "try { await tools.charge({cents: 60}); } finally { await tools.ship({}); }";
    pausing(shop.code()).run(script_plan(code)).await.unwrap();
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn a_script_can_catch_a_denial() {
    let agent = pausing(Shop::default().code());
    let code = "return await tools.charge({cents: 60}).catch(error => error.kind);";
    let mut run = agent.run(script_plan(code)).await.unwrap();
    run.deny("c0/1", "no").unwrap();
    assert_eq!(agent.resume(run).await.unwrap().answer(), Some("denied"));
}

#[tokio::test]
async fn calls_in_promise_all_wait_together() {
    let code = "await Promise.all([1, 2].map(cents => tools.charge({cents})));";
    let run = pausing(Shop::default().code()).run(script_plan(code)).await.unwrap();
    assert_eq!(pending_names(&run), ["charge", "charge"]);
}

#[tokio::test]
async fn a_call_that_was_held_behind_a_pending_one_is_refused_if_its_tool_has_changed() {
    let shop = Shop::default();
    let code = "await Promise.all([tools.charge({cents: 60}), tools.ship({})]);";
    let run = approved(&pausing(shop.code()).run(script_plan(code)).await.unwrap());
    let deployed = CodeMode::new(registry_of([shop.charge(), shop.tool("ship").with_version("2")]));
    let run = pausing(registry_of([deployed])).resume(run).await.unwrap();
    assert_has(first_result(&run).text(), &["ship: its tool has changed"]);
    assert_eq!(shop.effects(), [CHARGED]);
}

#[tokio::test]
async fn the_tool_of_a_held_call_is_saved_once_however_often_the_script_pauses() {
    let agent = pausing(Shop::default().code());
    let code = "await Promise.all([tools.charge({cents: 1}), tools.charge({cents: 2}), tools.ship({})]);";
    let mut run = agent.run(script_plan(code)).await.unwrap();
    run.approve("c0/1").unwrap();
    let run = agent.resume(run).await.unwrap();
    assert_eq!(run.to_json().matches(r#"{"contract":"#).count(), 3);
}

#[tokio::test]
async fn a_denial_in_promise_all_does_not_stop_the_other_calls() {
    let shop = Shop::default();
    let agent = pausing(shop.code());
    let code = "await Promise.all([tools.charge({cents: 60}), tools.ship({})]);";
    let mut run = agent.run(script_plan(code)).await.unwrap();
    run.deny("c0/1", "no").unwrap();
    agent.resume(run).await.unwrap();
    assert_eq!(shop.effects(), [SHIPPED]);
}

#[tokio::test(start_paused = true)]
async fn a_replay_sees_parallel_results_and_random_numbers_as_the_first_run_did() {
    let (shop, trace) = (Shop::default(), Trace::default());
    let tools = registry_of([trace.tool("slow", 9).read_only(), trace.tool("quick", 1).read_only(), shop.charge()]);
    let code = "let cents = Math.floor(Math.random() * 1e9);
        await Promise.all([tools.slow({}).then(() => cents *= 2), tools.quick({}).then(() => cents += 1)]);
        console.log('once');
        return await tools.charge({cents});";
    let agent = pausing(registry_of([CodeMode::new(tools)]));
    let run = agent.run(script_plan(code)).await.unwrap();
    let cents = json(run.pending()[0].call.arguments())["cents"].take();
    assert_eq!(agent.resume(approved(&run)).await.unwrap().answer().unwrap(), format!("once\ncharged {cents}"));
    assert_eq!(trace.started().len(), 2);
}

#[tokio::test]
async fn a_script_whose_replay_diverges_is_stopped() {
    let shop = Shop::default();
    let run = approved(&pausing(shop.code()).run(script_plan(FULFIL)).await.unwrap());
    let tampered = toolwright::Run::from_json(&run.to_json().replace("cents: 60", "cents: 6000")).unwrap();
    let run = pausing(shop.code()).resume(tampered).await.unwrap();
    assert_has(first_result(&run).text(), &["diverged"]);
    assert_eq!(shop.effects(), [RESERVED]);
}

// Preparing

#[tokio::test]
async fn tools_that_a_hook_adds_are_shown_once_prepared() {
    let late = Toolset::builder("late").prepare(async || Ok(vec![multiply_tool()])).build();
    let tools = registry_of([CodeMode::new(registry_of([late]))]);
    tools.prepare().await.unwrap();
    assert_has(tools.get("run_code").unwrap().description().unwrap(), &["multiply(args"]);
}

#[test]
fn a_tool_that_comes_later_still_is_shown() {
    let set = Toolset::builder("set").build();
    let tools = registry_of([CodeMode::new(registry_of([set.clone()]))]);
    set.add(multiply_tool()).unwrap();
    assert_has(tools.get("run_code").unwrap().description().unwrap(), &["multiply(args"]);
}

#[test]
fn an_adjusted_tool_is_still_described_anew() {
    let set = Toolset::builder("set").build();
    let tools = registry_of([CodeMode::new(registry_of([set.clone()])).adjust_tool(|tool| tool.with_name("script"))]);
    set.add(multiply_tool()).unwrap();
    assert_has(tools.get("script").unwrap().description().unwrap(), &["multiply(args"]);
}

#[tokio::test]
async fn the_hook_of_tools_that_are_canned_does_not_run() {
    let database = Toolset::builder("database").with(multiply_tool()).prepare(async || Err("it is real".into()));
    let mut inner = registry_of([database.build()]);
    inner.replace(toolwright::testing::canned(inner.get("multiply").unwrap(), "6")).unwrap();
    registry_of([CodeMode::new(inner)]).prepare().await.unwrap();
}
