//! The registry, its views, and tools made without a macro.

use serde_json::{Value, json};
use toolwright::{Dialect, ErrorKind, Registry, RegistryError, Tool, ToolCall, Toolset, tool};

use crate::support::*;

#[tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// A new toolset each time, which holds `add`.
fn math() -> Toolset {
    Toolset::builder("math").with(add_tool()).build()
}

// Building

#[test]
fn the_same_tool_is_kept_once() {
    let registry = registry_of([multiply_tool(), add_tool(), multiply_tool()]);
    assert_eq!(registry.len(), 2);
    assert_eq!(registry.names(), ["add", "multiply"]);
}

#[test]
fn the_same_tool_in_two_toolsets_is_kept_once() {
    assert_eq!(registry_of([math(), math()]).len(), 1);
}

#[test]
fn different_tools_of_one_name_are_an_error() {
    let built = Registry::builder().with(add_tool()).with(multiply_tool().with_name("add")).build();
    assert_eq!(built.unwrap_err(), RegistryError::Duplicate("add".into()));
}

#[test]
fn an_invalid_name_is_an_error() {
    let built = Registry::builder().with(add_tool().with_name("a.b")).build();
    assert_eq!(built.unwrap_err(), RegistryError::InvalidName("a.b".into()));
}

#[test]
fn a_schema_that_describes_no_object_is_an_error() {
    for schema in ["{", "[]", r#"{"type": "string"}"#] {
        let built = Registry::builder().with(Tool::declared("x", schema)).build();
        assert!(matches!(built, Err(RegistryError::InvalidTool { .. })), "{schema} gave {built:?}");
    }
}

// Equality

#[test]
fn equality_ignores_the_order_of_the_tools() {
    assert_eq!(registry_of([add_tool(), multiply_tool()]), registry_of([multiply_tool(), add_tool()]));
}

#[test]
fn another_tool_of_the_same_name_makes_registries_differ() {
    assert_ne!(registry_of([add_tool()]), registry_of([multiply_tool().with_name("add")]));
}

#[test]
fn a_tools_settings_make_registries_differ() {
    assert_ne!(registry_of([add_tool()]), registry_of([add_tool().needs_approval()]));
}

#[test]
fn a_toolset_around_a_tool_makes_registries_differ() {
    assert_ne!(registry_of([add_tool()]), registry_of([math()]));
}

#[test]
fn equality_ignores_that_a_toolset_was_added_twice() {
    let shared = math();
    assert_eq!(registry_of([shared.clone()]), registry_of([shared.clone(), shared]));
}

#[test]
fn toolsets_that_were_built_apart_make_registries_differ() {
    assert_ne!(registry_of([math()]), registry_of([math()]));
}

// Removing and replacing

fn math_and_multiply() -> Registry {
    Registry::builder().with(math()).with(multiply_tool()).build().unwrap()
}

fn add_that_multiplies() -> Tool {
    multiply_tool().with_name("add")
}

#[test]
fn replace_returns_the_old_tool() {
    let mut registry = math_and_multiply();
    assert_eq!(registry.replace(add_that_multiplies()).unwrap(), add_tool());
}

#[test]
fn a_replacement_takes_the_old_tools_place() {
    let mut registry = math_and_multiply();
    registry.replace(add_that_multiplies()).unwrap();
    assert_eq!(registry.tools()[0].name(), "add");
    assert_eq!(call_now(&registry, "add", TWO_AND_THREE).text(), "6");
}

#[test]
fn remove_returns_the_tool_only_once() {
    let mut registry = math_and_multiply();
    assert_eq!(registry.remove("multiply"), Some(multiply_tool()));
    assert_eq!(registry.remove("multiply"), None);
}

#[test]
fn a_removed_tool_cannot_be_replaced() {
    let mut registry = math_and_multiply();
    registry.remove("multiply");
    assert_eq!(registry.replace(multiply_tool()).unwrap_err(), RegistryError::NotFound("multiply".into()));
}

#[test]
fn changes_to_a_clone_leave_the_original_alone() {
    let original = math_and_multiply();
    let mut changed = original.clone();
    changed.replace(add_that_multiplies()).unwrap();
    changed.remove("multiply").unwrap();
    assert_eq!(call_now(&changed, "add", TWO_AND_THREE).text(), "6");
    assert_eq!(call_now(&original, "add", TWO_AND_THREE).text(), "5");
    assert_eq!(original.len(), 2);
}

// Views

/// Holds `in_add` and `multiply`, in nested toolsets.
fn nested() -> Registry {
    let inner = Toolset::builder("inner").prefix("in").with(add_tool()).build();
    registry_of([Toolset::builder("outer").with(inner).with(multiply_tool()).build()])
}

#[test]
fn a_prefixed_view_renames_every_tool() {
    assert_eq!(nested().prefixed("x").unwrap().names(), ["x_in_add", "x_multiply"]);
}

#[test]
fn a_filtered_view_keeps_the_tools_that_match() {
    assert_eq!(nested().filter(Tool::is_read_only).names(), ["multiply"]);
}

#[test]
fn a_view_leaves_its_registry_alone() {
    let registry = nested();
    let _views = [registry.prefixed("x").unwrap(), registry.filter(Tool::is_read_only), registry.hide(["multiply"])];
    assert_eq!(registry.names(), ["in_add", "multiply"]);
}

#[test]
fn a_hidden_tool_is_not_declared() {
    let view = nested().hide(["multiply"]);
    assert_eq!(view.definitions(Dialect::Gemini).len(), 1);
}

#[test]
fn a_hidden_tool_cannot_be_called() {
    let view = nested().hide(["multiply"]);
    assert_eq!(call_now(&view, "multiply", TWO_AND_THREE).text(), "Error: tool \"multiply\" does not exist");
}

// Unknown names

#[test]
fn an_unknown_name_gets_the_nearest_as_a_suggestion() {
    let result = call_now(&registry_of([multiply_tool()]), "multipy", "{'a': 1");
    assert_eq!(kind(&result), Some(ErrorKind::NotFound));
    assert_eq!(result.text(), "Error: tool \"multipy\" does not exist; did you mean \"multiply\"?");
}

#[test]
fn broken_arguments_for_an_unknown_name_become_valid_for_the_history() {
    let result = call_now(&registry_of([multiply_tool()]), "multipy", "{'a': 1");
    assert_eq!(result.call().arguments(), "{}");
}

// Tools made without a macro

fn without_macros() -> Registry {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Person {
        name: String,
    }
    let raw_schema = json!({"properties": {"n": {"type": "integer"}}});
    registry_of([
        Tool::from_blocking_fn("greet", |person: Person, _| Ok(format!("Hello, {}.", person.name))),
        Tool::from_fn("raw", async |arguments: Value, _| Ok(arguments)).with_raw_schema(raw_schema),
        Tool::declared("later", json!({"type": "object"})),
        Tool::hosted("web", Dialect::OpenAiResponses, json!({"type": "web_search"})),
    ])
}

#[test]
fn a_closure_can_be_a_tool() {
    let result = call_now(&without_macros(), "greet", "{name: 'Ada'}");
    assert_eq!(result.text(), "Hello, Ada.");
}

#[test]
fn arguments_are_mended_by_a_raw_schema() {
    let result = call_now(&without_macros(), "raw", r#"{"n": 2.0}"#);
    assert_eq!(result.text(), r#"{"n":2}"#);
}

#[test]
fn calling_a_tool_that_is_only_declared_is_an_error() {
    let result = call_now(&without_macros(), "later", "{}");
    assert_eq!(result.text(), "Error: tool \"later\" has no implementation");
}

#[test]
fn calling_a_hosted_tool_says_that_the_provider_runs_it() {
    let result = call_now(&without_macros(), "web", "{}");
    assert_has(result.text(), &["the provider runs it"]);
}

#[test]
fn a_hosted_tool_is_declared_to_its_provider_as_given() {
    let definitions = without_macros().definitions(Dialect::OpenAiResponsesStrict);
    let text = definitions.as_json();
    assert!(text.ends_with(r#"{"type":"web_search"}]"#), "{text}");
}

#[test]
fn a_hosted_tool_is_not_declared_to_another_provider() {
    assert_eq!(without_macros().definitions(Dialect::Anthropic).len(), 3);
}

// Ids

#[tool]
fn own_id(call: &ToolCall) -> &str {
    call.id()
}

#[test]
fn a_call_without_an_id_gets_a_ulid() {
    const ULID_ALPHABET: &str = "0123456789abcdefghjkmnpqrstvwxyz";
    let result = run(own_id_tool(), "");
    let ulid = result.text().strip_prefix("tc_").unwrap();
    assert_eq!(ulid.len(), 26, "{ulid}");
    assert!(ulid.starts_with("01"), "{ulid} does not begin with a time of this era");
    for character in ulid.chars() {
        assert!(ULID_ALPHABET.contains(character), "{character:?} in {ulid}");
    }
}

#[test]
fn the_tool_and_its_result_see_the_same_generated_id() {
    let result = run(own_id_tool(), "");
    assert_eq!(result.call().id(), result.text());
}

#[test]
fn a_call_with_an_empty_id_does_not_share_it_with_another() {
    let with_an_empty_id = ToolCall::new("a", "").with_id("");
    let without_an_id = ToolCall::new("a", "");
    assert_ne!(with_an_empty_id.id(), without_an_id.id());
}

// The direct call, and approval

#[tool(needs_approval = |amount, note| *amount > 100 || note.is_some())]
fn pay(#[arg(default = 500)] amount: u32, note: Option<&str>) -> String {
    format!("{amount} {note:?}")
}

#[test]
fn the_direct_call_runs_a_call_that_needs_no_approval() {
    assert_eq!(run(pay_tool(), r#"{"amount": 5}"#).text(), "5 None");
}

#[test]
fn the_direct_call_denies_a_tool_that_always_needs_approval() {
    let result = run(add_tool().needs_approval(), TWO_AND_THREE);
    assert_eq!(kind(&result), Some(ErrorKind::Denied));
}

#[test]
fn a_condition_for_approval_sees_default_arguments() {
    assert_eq!(kind(&run(pay_tool(), "{}")), Some(ErrorKind::Denied));
}

#[test]
fn a_condition_for_approval_sees_mended_arguments() {
    assert_eq!(kind(&run(pay_tool(), "{Amount: '101'}")), Some(ErrorKind::Denied));
}

#[test]
fn a_condition_for_approval_sees_optional_arguments() {
    assert_eq!(kind(&run(pay_tool(), r#"{"amount": 1, "note": "x"}"#)), Some(ErrorKind::Denied));
}

#[test]
fn a_condition_for_approval_that_panics_denies_the_call() {
    let result = run(add_tool().needs_approval_if(|_| panic!()), TWO_AND_THREE);
    assert_eq!(kind(&result), Some(ErrorKind::Denied));
}

// Definitions

fn definitions() -> toolwright::Definitions {
    registry_of([multiply_tool()]).definitions(Dialect::OpenAiChat)
}

#[test]
fn definitions_serialise_to_their_own_json_text() {
    let definitions = definitions();
    assert_eq!(serde_json::to_string(&definitions).unwrap(), definitions.as_json());
}

#[test]
fn definitions_serialise_to_the_same_json_as_a_value() {
    let definitions = definitions();
    assert_eq!(serde_json::to_value(&definitions).unwrap(), json(definitions.as_json()));
}

#[test]
fn definitions_can_be_pretty_printed() {
    let pretty = serde_json::to_string_pretty(&definitions()).unwrap();
    assert!(pretty.lines().count() > 10, "{pretty}");
}
