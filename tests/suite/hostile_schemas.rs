//! Small schemas that ask for huge work. Each is handled, or refused with the name of a limit.

use serde_json::{Value, json};
use toolwright::mcp::McpClient;
use toolwright::{ArgumentRules, Dialect, Registry, Tool};

use crate::lock::lock_of;
use crate::mcp_client::listing_server;
use crate::server::Server;
use crate::support::*;

const PAST_THE_BUDGET: &str = "steps of work";

/// Declares and checks the tool in every dialect, and gives the length of its longest declaration.
fn declared_length(tool: Tool) -> usize {
    let registry = registry_of([tool]);
    let mut longest = 0;
    for &dialect in Dialect::ALL {
        registry.check(dialect);
        longest = longest.max(registry.definitions(dialect).as_json().len());
    }
    longest
}

fn refusal(tool: Tool) -> String {
    Registry::builder().with(tool).build().unwrap_err().to_string()
}

fn fully_validated(schema: Value) -> Tool {
    raw_tool(schema).with_argument_rules(ArgumentRules::new().full_validation(true))
}

fn nested_tuples() -> Value {
    let mut schema = json!({"type": "string"});
    for _ in 0..24 {
        schema = json!({"type": "array", "prefixItems": [schema, {"type": "null"}], "maxItems": 2});
    }
    json!({"properties": {"a": schema}})
}

/// 36 definitions, each 40 lists deep and ending in the one before.
fn chained_lists() -> Value {
    let definitions = keyed(36, |index| {
        let mut schema = if index == 0 { json!({"type": "string"}) } else { reference(index - 1) };
        for _ in 0..40 {
            schema = json!({"type": "array", "items": schema});
        }
        schema
    });
    let mut properties = serde_json::Map::new();
    for index in 0..36 {
        properties.insert(format!("p{index:02}"), reference(index));
    }
    json!({"properties": properties, "$defs": definitions})
}

/// 4,000 properties like `usage`, which refers to a definition of 1 MB.
fn long_description_behind(usage: Value) -> Value {
    let definition = json!({"type": "string", "description": "x".repeat(1 << 20)});
    json!({"properties": keyed(4_000, |_| usage.clone()), "$defs": {"k0": definition}})
}

fn large_patterns() -> Value {
    json!({"properties": keyed(100, |index| json!({"type": "string", "pattern": format!("(a{{500}}){{500}}{index}")}))})
}

#[test]
fn nested_tuples_do_not_double_at_each_level() {
    contained(|| assert!(declared_length(raw_tool(nested_tuples())) < 10_000));
}

#[test]
fn nested_tuples_in_an_output_schema_do_not_double_either() {
    contained(|| assert!(declared_length(raw_tool(json!({})).with_output_schema(nested_tuples())) < 10_000));
}

#[test]
fn tuples_do_not_multiply_a_schema_that_is_large_already() {
    contained(|| {
        let mut schema = json!({"properties": keyed(12, |_| json!({"$ref": "#/$defs/k0", "minLength": 1}))});
        for _ in 0..3 {
            schema = json!({"type": "array", "prefixItems": [schema, {"type": "null"}], "maxItems": 2});
        }
        let schema = json!({"properties": {"a": schema}, "$defs": {"k0": {"description": "x".repeat(100_000)}}});
        assert!(declared_length(raw_tool(schema)) < 2 * 12 * 100_000);
    });
}

#[test]
fn a_chain_of_deep_definitions_is_not_inlined_past_the_depth_limit() {
    contained(|| assert!(declared_length(raw_tool(chained_lists())) < 200_000));
}

#[test]
fn a_chain_of_definitions_that_must_be_merged_is_refused_for_its_depth() {
    contained(|| {
        let definitions = keyed(36, |index| {
            let mut schema = json!({"$ref": format!("#/$defs/k{}", index.max(1) - 1), "minItems": 1});
            for _ in 0..40 {
                schema = json!({"type": "array", "items": schema});
            }
            schema
        });
        let schema = json!({"properties": keyed(10, reference), "$defs": definitions});
        assert_has(&refusal(raw_tool(schema)), &["levels deep"]);
    });
}

#[test]
fn a_long_description_behind_many_references_is_sent_once() {
    contained(|| assert!(declared_length(raw_tool(long_description_behind(reference(0)))) < 2 << 20));
}

#[test]
fn a_long_description_that_must_be_copied_many_times_is_refused() {
    contained(|| {
        let schema = long_description_behind(json!({"$ref": "#/$defs/k0", "minLength": 1}));
        assert_has(&refusal(raw_tool(schema)), &[PAST_THE_BUDGET]);
    });
}

#[test]
fn patterns_that_compile_to_huge_machines_are_refused() {
    contained(|| assert_has(&refusal(raw_tool(large_patterns())), &[PAST_THE_BUDGET]));
}

#[test]
fn a_pattern_with_thousands_of_groups_is_refused() {
    contained(|| {
        let schema = json!({"properties": {"a": {"pattern": "(a)".repeat(5_000)}}});
        assert_has(&refusal(raw_tool(schema)), &[PAST_THE_BUDGET]);
    });
}

#[test]
fn huge_patterns_that_only_full_validation_reads_are_refused() {
    contained(|| assert_has(&refusal(fully_validated(json!({"not": large_patterns()}))), &[PAST_THE_BUDGET]));
}

#[test]
fn several_usual_patterns_with_unicode_classes_load_and_are_enforced() {
    let properties = keyed(8, |index| json!({"pattern": format!(r"^[\p{{L}} '-]{{1,{}}}$", 100 + index)}));
    assert_has(run(fully_validated(json!({"properties": properties})), r#"{"k7": "R2"}"#).text(), &["k7", "matching"]);
}

#[test]
fn one_long_pattern_is_compiled_once_for_all_its_properties() {
    contained(|| {
        let schema = json!({"properties": keyed(500, |_| json!({"type": "string", "pattern": "^.{0,9999}$"}))});
        assert_eq!(run(raw_tool(schema), r#"{"k7": "fits"}"#).text(), "ran");
    });
}

#[test]
fn a_long_name_above_many_properties_is_refused() {
    contained(|| {
        let inner = json!({"properties": keyed(4_000, |_| json!({"minimum": "wrong"}))});
        assert_has(&refusal(raw_tool(json!({"properties": {"n".repeat(1 << 20): inner}}))), &[PAST_THE_BUDGET]);
    });
}

#[test]
fn an_object_with_a_hundred_thousand_properties_is_refused() {
    contained(|| {
        let schema = json!({"properties": keyed(100_000, |_| json!({}))});
        assert_has(&refusal(raw_tool(schema)), &[PAST_THE_BUDGET]);
    });
}

#[test]
fn an_object_with_as_many_properties_as_a_provider_takes_loads() {
    contained(|| {
        let properties = keyed(5_000, |_| json!({"type": "string", "description": "What it is for."}));
        let required: Vec<_> = properties.as_object().unwrap().keys().collect();
        assert_eq!(registry_of([raw_tool(json!({"properties": properties, "required": required}))]).len(), 1);
    });
}

#[test]
fn a_large_schema_for_the_other_keys_of_many_branches_is_refused() {
    contained(|| {
        let branches: Vec<_> = (0..4_000).map(|index| json!({"minProperties": index})).collect();
        let schema = json!({"anyOf": branches, "unevaluatedProperties": {"description": "x".repeat(1 << 20)}});
        assert_has(&refusal(raw_tool(schema)), &[PAST_THE_BUDGET]);
    });
}

#[test]
fn many_references_to_a_wide_union_are_refused() {
    contained(|| {
        let wide: Vec<_> = (0..30_000).map(|index| json!({"minimum": index})).collect();
        let properties = keyed(3_000, |index| json!({"anyOf": [reference(0), {"const": index}]}));
        let schema = json!({"properties": properties, "$defs": {"k0": {"anyOf": wide}}});
        assert_has(&refusal(raw_tool(schema)), &[PAST_THE_BUDGET]);
    });
}

#[test]
fn a_thousand_definitions_in_a_row_are_declared() {
    contained(|| {
        let definitions = keyed(1_000, |index| json!({"type": "array", "items": reference((index + 1) % 1_000)}));
        let schema = json!({"properties": {"a": reference(0)}, "$defs": definitions});
        assert!(declared_length(raw_tool(schema)) < 100_000);
    });
}

/// So many definitions that each say `not` the one before. The first is a list of the last.
fn negations(count: usize) -> Tool {
    let definitions = keyed(count, |index| match index {
        0 => json!({"items": reference(count - 1)}),
        _ => json!({"not": reference(index - 1)}),
    });
    fully_validated(json!({"properties": {"a": reference(count - 1)}, "$defs": definitions}))
}

#[test]
fn full_validation_refuses_a_chain_of_references_that_could_overflow_the_stack() {
    contained(|| assert_has(&refusal(negations(2_000)), &["more than the limit of 2000 schemas"]));
}

#[test]
fn a_shorter_chain_at_each_level_of_a_deep_value_does_not_overflow_the_stack_either() {
    contained(|| {
        let arguments = format!(r#"{{"a": {}{}}}"#, "[".repeat(120), "]".repeat(120));
        assert_has(run(negations(990), &arguments).text(), &[PAST_THE_BUDGET]);
    });
}

#[test]
fn the_longest_chain_beside_unevaluated_properties_compiles() {
    contained(|| {
        let definitions = keyed(990, |index| match index {
            0 => json!({"type": "object"}),
            _ => json!({"allOf": [reference(index - 1)]}),
        });
        let chained = json!({"$ref": "#/$defs/k989", "unevaluatedProperties": false});
        let tool = fully_validated(json!({"properties": {"a": chained}, "$defs": definitions}));
        assert_eq!(run(tool, "{}").text(), "ran");
    });
}

#[test]
fn references_that_double_on_one_value_do_not_hang_full_validation() {
    contained(|| {
        let definitions = keyed(40, |index| match index {
            0 => json!({"type": "string"}),
            _ => json!({"if": true, "then": {"allOf": [reference(index - 1), {"not": {"not": reference(index - 1)}}]}}),
        });
        let schema = json!({"properties": {"a": reference(39)}, "$defs": definitions});
        assert_has(run(fully_validated(schema), r#"{"a": 1}"#).text(), &["invalid arguments"]);
    });
}

#[test]
fn locks_of_wide_unions_are_not_compared_for_ever() {
    contained(|| {
        let lock = |step: usize| {
            let branches: Vec<_> = (0..5_000).map(|index| json!({"pattern": format!("^{}$", index * step)})).collect();
            lock_of(&registry_of([raw_tool(json!({"properties": {"a": {"anyOf": branches}}}))]))
        };
        assert_has(&lock(2).compare(&lock(3)).to_string(), &["cannot be compared", PAST_THE_BUDGET]);
    });
}

#[test]
fn a_servers_hostile_tools_do_not_take_its_good_one_with_them() {
    contained(|| {
        let mut schemas = vec![large_patterns(); 40];
        schemas.push(json!({"properties": {"city": {"type": "string"}}}));
        let tools = schemas
            .iter()
            .enumerate()
            .map(|(index, schema)| json!({"name": format!("t{index}"), "inputSchema": schema}));
        let names = block_on(async {
            let url = Server::answering(listing_server(tools.collect())).await;
            let registry = registry_of([McpClient::http("far", url)]);
            registry.prepare().await.unwrap();
            registry.names()
        });
        assert_eq!(names, ["far_t40"]);
    });
}

#[test]
fn a_servers_tools_share_one_budget() {
    contained(|| {
        // Each is just within the budget of one schema.
        let schema = json!({"properties": {"a": {"pattern": "(a{250}){250}"}}});
        let tools = (0..1_000).map(|index| json!({"name": format!("t{index}"), "inputSchema": schema}));
        let loaded = block_on(async {
            let url = Server::answering(listing_server(tools.collect())).await;
            let registry = registry_of([McpClient::http("far", url)]);
            registry.prepare().await.unwrap();
            registry.len()
        });
        assert!((1..20).contains(&loaded), "{loaded}");
    });
}

/// Give the folder of `tools.jsonl` as `TOOLWRIGHT_SEARCH`.
#[test]
#[ignore = "needs the public set of tools"]
fn every_real_schema_loads_in_every_dialect() {
    let folder = std::env::var("TOOLWRIGHT_SEARCH").expect("TOOLWRIGHT_SEARCH names the folder");
    let lines = std::fs::read_to_string(format!("{folder}/tools.jsonl")).unwrap();
    let tools = lines
        .lines()
        .enumerate()
        .map(|(index, line)| fully_validated(json(line)["parameters"].take()).with_name(format!("t{index}")));
    let registry = registry_of(tools);
    for &dialect in Dialect::ALL {
        assert_eq!(registry.definitions(dialect).len(), 1_213);
    }
}
