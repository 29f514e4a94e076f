//! The registry, its views, and tools made without a macro.

use serde_json::{Value, json};
use toolwright::{Dialect, ErrorKind, Registry, RegistryError, Tool, ToolCall, Toolset, tool};

use crate::support::*;

#[tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

const PAIR: &str = r#"{"a": 2, "b": 3}"#;

#[test]
fn the_same_tool_is_kept_once_and_a_different_one_is_an_error() {
    let registry = registry_of([multiply_tool(), add_tool(), multiply_tool()]);
    assert_eq!((registry.len(), registry.names()), (2, vec!["add".into(), "multiply".into()]));
    let clash = Registry::builder().with(add_tool()).with(multiply_tool().with_name("add")).build();
    assert_eq!(clash.unwrap_err(), RegistryError::Duplicate("add".into()));
    assert_eq!(
        Registry::builder().with(add_tool().with_name("a.b")).build().unwrap_err(),
        RegistryError::InvalidName("a.b".into())
    );
    for schema in ["{", "[]", r#"{"type": "string"}"#] {
        assert!(matches!(
            Registry::builder().with(Tool::declared("x", schema)).build(),
            Err(RegistryError::InvalidTool { .. })
        ));
    }
}

#[test]
fn equality_goes_by_tools_and_toolsets_in_any_order() {
    let set = || Toolset::builder("math").with(add_tool()).build();
    let shared = set();
    assert_eq!(registry_of([add_tool(), multiply_tool()]), registry_of([multiply_tool(), add_tool()]));
    assert_ne!(registry_of([add_tool()]), registry_of([multiply_tool().with_name("add")]));
    assert_ne!(registry_of([add_tool()]), registry_of([add_tool().needs_approval()]));
    assert_ne!(registry_of([add_tool()]), registry_of([shared.clone()]));
    assert_eq!(registry_of([shared.clone()]), registry_of([shared.clone(), shared.clone()]));
    assert_ne!(registry_of([shared.clone()]), registry_of([set()]));
    assert_eq!(registry_of([shared, set()]).len(), 1);
}

#[test]
fn remove_and_replace_leave_clones_alone() {
    let original = Registry::builder()
        .with(Toolset::builder("math").with(add_tool()).build())
        .with(multiply_tool())
        .build()
        .unwrap();
    let mut changed = original.clone();
    assert_eq!(changed.replace(multiply_tool().with_name("add")).unwrap(), add_tool());
    assert_eq!(changed.tools()[0].name(), "add");
    assert_eq!((changed.remove("multiply"), changed.remove("multiply")), (Some(multiply_tool()), None));
    assert_eq!(changed.replace(multiply_tool()).unwrap_err(), RegistryError::NotFound("multiply".into()));
    assert_eq!([call_now(&changed, "add", PAIR).text(), call_now(&original, "add", PAIR).text()], ["6", "5"]);
    assert_eq!(original.len(), 2);
}

#[test]
fn views_prefix_filter_and_hide() {
    let inner = Toolset::builder("inner").prefix("in").with(add_tool()).build();
    let registry = registry_of([Toolset::builder("outer").with(inner).with(multiply_tool()).build()]);
    assert_eq!(registry.prefixed("x").unwrap().names(), ["x_in_add", "x_multiply"]);
    assert_eq!(registry.filter(Tool::is_read_only).names(), ["multiply"]);
    let hidden = registry.hide(["multiply"]);
    assert_eq!(hidden.definitions(Dialect::Gemini).len(), 1);
    assert_eq!(call_now(&hidden, "multiply", PAIR).text(), "Error: tool \"multiply\" does not exist");
}

#[test]
fn an_unknown_name_gets_the_nearest_and_a_valid_history_entry() {
    let result = call_now(&registry_of([multiply_tool()]), "multipy", "{'a': 1");
    assert_eq!(result.text(), "Error: tool \"multipy\" does not exist; did you mean \"multiply\"?");
    assert_eq!((kind(&result), result.call().arguments()), (Some(ErrorKind::NotFound), "{}"));
}

#[test]
fn tools_can_be_closures_declared_or_hosted() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Name {
        name: String,
    }
    let registry = registry_of([
        Tool::from_blocking_fn("greet", |it: Name, _| Ok(format!("Hello, {}.", it.name))),
        Tool::from_fn("raw", async |it: Value, _| Ok(it))
            .with_raw_schema(json!({"properties": {"n": {"type": "integer"}}})),
        Tool::declared("later", json!({"type": "object"})),
        Tool::hosted("web", Dialect::OpenAiResponses, json!({"type": "web_search"})),
    ]);
    assert_eq!(call_now(&registry, "greet", "{name: 'Ada'}").text(), "Hello, Ada.");
    assert_eq!(call_now(&registry, "raw", r#"{"n": 2.0}"#).text(), r#"{"n":2}"#);
    assert_eq!(call_now(&registry, "later", "{}").text(), "Error: tool \"later\" has no implementation");
    assert_has(call_now(&registry, "web", "{}").text(), &["the provider runs it"]);
    assert!(registry.definitions(Dialect::OpenAiResponsesStrict).as_json().ends_with(r#"{"type":"web_search"}]"#));
    assert_eq!(registry.definitions(Dialect::Anthropic).len(), 3);
}

#[test]
fn a_call_without_an_id_gets_a_ulid_that_everyone_sees() {
    #[tool]
    fn id(call: &ToolCall) -> &str {
        call.id()
    }
    let result = run(id_tool(), "");
    let ulid = result.text().strip_prefix("tc_").unwrap();
    assert!(
        ulid.len() == 26
            && ulid.starts_with("01")
            && ulid.chars().all(|c| "0123456789abcdefghjkmnpqrstvwxyz".contains(c)),
        "{ulid}"
    );
    assert_eq!(result.call().id(), result.text());
    assert_ne!(ToolCall::new("a", "").with_id("").id(), ToolCall::new("a", "").id());
}

#[test]
fn the_direct_call_never_runs_what_needs_approval() {
    #[tool(needs_approval = |amount, note| *amount > 100 || note.is_some())]
    fn pay(#[arg(default = 500)] amount: u32, note: Option<&str>) -> String {
        format!("{amount} {note:?}")
    }
    assert_eq!(run(pay_tool(), r#"{"amount": 5}"#).text(), "5 None");
    for arguments in ["{}", "{Amount: '101'}", r#"{"amount": 1, "note": "x"}"#] {
        assert_eq!(kind(&run(pay_tool(), arguments)), Some(ErrorKind::Denied), "{arguments}");
    }
    assert_eq!(kind(&run(add_tool().needs_approval(), PAIR)), Some(ErrorKind::Denied));
    assert_eq!(kind(&run(add_tool().needs_approval_if(|_| panic!()), PAIR)), Some(ErrorKind::Denied));
}

#[test]
fn definitions_serialise_alike_through_any_serializer() {
    let definitions = registry_of([multiply_tool()]).definitions(Dialect::OpenAiChat);
    assert_eq!(serde_json::to_string(&definitions).unwrap(), definitions.as_json());
    assert_eq!(serde_json::to_value(&definitions).unwrap(), json(definitions.as_json()));
    assert!(serde_json::to_string_pretty(&definitions).unwrap().lines().count() > 10);
}
