//! `Registry::search`.

use proptest::prelude::*;
use serde_json::{Value, json};
use toolwright::{Registry, Tool, Toolset};

use crate::support::*;

pub fn described(name: &str, description: &str) -> Tool {
    Tool::from_fn(name, async |(), _| Ok("ran")).with_description(description)
}

fn found(registry: &Registry, query: &str) -> Vec<String> {
    registry.search(query, 5).iter().map(|tool| tool.name().to_owned()).collect()
}

#[test]
fn a_word_is_found_in_any_of_its_forms() {
    let registry = registry_of([described("a", "Refunds orders."), described("b", "Ships parcels.")]);
    assert_eq!(found(&registry, "refunding an order"), ["a"]);
}

#[test]
fn a_name_is_found_by_its_parts_and_as_a_whole() {
    let registry =
        registry_of(["getHTTPStatus", "list-GitHub_repos", "sha256", "parseURLs"].map(|name| described(name, "")));
    let cases =
        [("http", "getHTTPStatus"), ("github", "list-GitHub_repos"), ("sha 256", "sha256"), ("url", "parseURLs")];
    for (query, name) in cases {
        assert_eq!(found(&registry, query), [name]);
    }
}

#[test]
fn a_name_counts_for_more_than_a_description_and_that_for_more_than_a_parameter() {
    let tool = |name: &str, description: &str, parameter: &str| {
        Tool::declared(name, json!({"properties": {parameter: {"type": "string"}}})).with_description(description)
    };
    let registry =
        registry_of([tool("x", "Other.", "tea"), tool("y", "Tea.", "other"), tool("tea", "Other.", "other")]);
    assert_eq!(found(&registry, "teas"), ["tea", "y", "x"]);
}

#[test]
fn a_value_that_a_nested_parameter_lists_finds_its_tool() {
    let schema = json!({"properties": {"lines": {"type": "array", "items": {"enum": ["oolong"]}}}});
    assert_eq!(found(&registry_of([Tool::declared("order", schema), multiply_tool()]), "Oolong"), ["order"]);
}

#[test]
fn a_rare_word_counts_for_more_than_a_common_one() {
    let tools = [described("a", "List users."), described("b", "List files."), described("c", "Count invoices.")];
    assert_eq!(found(&registry_of(tools), "list invoices")[0], "c");
}

#[test]
fn a_tools_very_name_finds_it_first() {
    let registry = registry_of([described("list_users", "Lists users."), described("listUsers", "Other words.")]);
    assert_eq!(found(&registry, "listUsers")[0], "listUsers");
}

#[test]
fn an_acronym_is_split_from_a_word_whose_second_letter_is_s() {
    assert_eq!(found(&registry_of([described("listIAMUsers", "")]), "users"), ["listIAMUsers"]);
}

#[test]
fn a_small_word_in_a_name_tells_tools_apart() {
    let registry = registry_of([described("turn_off", "A light."), described("turn_on", "A light.")]);
    assert_eq!(found(&registry, "turn on the light")[0], "turn_on");
}

#[test]
fn text_in_other_scripts_finds_its_tools() {
    let cases = [
        ("查询指定城市的天气预报", "明天北京天气怎么样"),
        ("为订单办理退款", "我想退款"),
        ("ファイルを削除します", "古いファイルの削除"),
        ("이메일을 보냅니다", "이메일 전송"),
        ("ค้นหาร้านอาหารใกล้เคียง", "ร้านอาหาร"),
        ("Отправляет сообщения клиентам", "сообщение клиенту"),
        ("मौसम की जानकारी देता है", "आज का मौसम"),
        ("حجز تذكرة طيران", "تذكرة"),
        ("Berechnet die Größe", "größe"),
    ];
    let registry = registry_of(cases.iter().enumerate().map(|(n, (text, _))| described(&format!("t{n}"), text)));
    for (n, (_, query)) in cases.iter().enumerate() {
        assert_eq!(found(&registry, query)[0], format!("t{n}"), "{query}");
    }
}

#[test]
fn a_query_without_a_known_word_finds_nothing() {
    for query in ["", " ?! ", "the", "zebra"] {
        assert_eq!(found(&registry_of([multiply_tool()]), query), NOTHING);
    }
}

#[test]
fn equal_tools_come_in_their_order_and_no_more_than_were_asked_for() {
    let registry = registry_of((0..9).map(|n| described(&format!("t{n}"), "Brews tea.")));
    assert_eq!(found(&registry, "tea"), ["t0", "t1", "t2", "t3", "t4"]);
}

#[test]
fn a_tool_that_comes_after_a_search_is_found_by_the_next() {
    let set = Toolset::builder("set").build();
    let registry = registry_of([set.clone()]);
    assert_eq!(found(&registry, "integers"), NOTHING);
    set.add(multiply_tool()).unwrap();
    assert_eq!(found(&registry, "integers"), ["multiply"]);
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn any_text_with_a_word_finds_the_tool_that_it_describes(text in "(\\PC|[a-yа-я']){0,40}") {
        let text = format!("{text} zebra");
        prop_assert_eq!(found(&registry_of([described("a", &text)]), &text), ["a"]);
    }
}

fn public_lines(file: &str) -> Vec<Value> {
    let folder = std::env::var("TOOLWRIGHT_SEARCH").expect("TOOLWRIGHT_SEARCH names the folder");
    std::fs::read_to_string(format!("{folder}/{file}")).unwrap().lines().map(json).collect()
}

pub fn public_tools() -> Vec<Tool> {
    let tool = |line: Value| {
        Tool::declared(line["name"].as_str().unwrap(), line["parameters"].clone())
            .with_description(line["description"].as_str().unwrap())
    };
    public_lines("tools.jsonl").into_iter().map(tool).collect()
}

#[test]
#[ignore = "needs the public set of tools"]
fn public_set_recall_at_five_is_87_percent() {
    let registry = registry_of(public_tools());
    let queries = public_lines("queries.jsonl");
    let mut sum = 0.0;
    for query in &queries {
        let found = found(&registry, query["query"].as_str().unwrap());
        let relevant = query["relevant"].as_array().unwrap();
        sum += relevant.iter().filter(|name| found.iter().any(|found| *name == found)).count() as f64
            / relevant.len() as f64;
    }
    let recall = 100.0 * sum / queries.len() as f64;
    println!("recall at 5: {recall:.1}%");
    assert!(recall >= 87.0, "{recall}");
}
