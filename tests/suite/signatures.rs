//! The shapes of functions and attributes that larger programs have.

use std::borrow::Cow;
use std::collections::HashSet;
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolwright::{ArgumentRules, Dialect, ErrorKind, Executor, Icon, Registry, State, Tool, ToolCall, tool, toolbox};

use crate::support::*;

fn property(tool: &Tool, name: &str) -> Value {
    tool.schema().to_value()["properties"][name].clone()
}

// Futures

#[test]
#[expect(clippy::manual_async_fn)]
fn a_function_that_returns_a_future_is_an_async_tool() {
    #[tool]
    fn opaque(word: &str) -> impl Future<Output = Result<String, String>> + Send {
        async move { Ok(word.to_owned()) }
    }
    #[tool]
    fn boxed(word: String) -> BoxFuture<'static, String> {
        Box::pin(async { word })
    }
    #[tool]
    fn pinned<'a>(word: &'a str) -> Pin<Box<dyn Future<Output = &'a str> + Send + 'a>> {
        Box::pin(async move { word })
    }
    for tool in [opaque_tool(), boxed_tool(), pinned_tool()] {
        assert!(!tool.is_blocking());
        assert_eq!(run(tool, r#"{"word": "tea"}"#).text(), "tea");
    }
}

// Patterns

#[derive(Deserialize, JsonSchema)]
struct Span {
    from: u32,
    to: u32,
}

#[tool(needs_approval = |to| *to > 100)]
fn length(#[arg(flatten)] Span { from, mut to }: Span) -> u32 {
    to -= from;
    to
}

#[test]
fn a_flattened_parameter_may_be_taken_apart() {
    assert_eq!(run(length_tool(), r#"{"from": 2, "to": 5}"#).text(), "3");
}

#[test]
fn an_approval_closure_may_name_a_field_that_was_taken_out() {
    assert_eq!(kind(&run(length_tool(), r#"{"from": 2, "to": 500}"#)), Some(ErrorKind::Denied));
}

// Approval

#[tool(needs_approval = |amount, limit| *amount > **limit)]
fn pay(amount: u32, _limit: State<u32>) -> u32 {
    amount
}

#[test]
fn an_approval_closure_reads_the_registrys_state() {
    let registry = Registry::builder().with(pay_tool()).state(10_u32).build().unwrap();
    assert_eq!(call_now(&registry, "pay", r#"{"amount": 10}"#).text(), "10");
    assert_eq!(kind(&call_now(&registry, "pay", r#"{"amount": 11}"#)), Some(ErrorKind::Denied));
}

#[tokio::test]
async fn an_approval_closure_reads_the_tenants_state_before_the_registrys() {
    let executor = Executor::new(Registry::builder().with(pay_tool()).state(1000_u32).build().unwrap());
    let results = executor.run([ToolCall::new("pay", r#"{"amount": 11}"#)]).state(10_u32).await;
    assert_eq!(kinds(&results), [Some(ErrorKind::Denied)]);
}

#[test]
fn a_call_needs_approval_when_its_closures_state_is_missing() {
    assert_eq!(kind(&run(pay_tool(), r#"{"amount": 0}"#)), Some(ErrorKind::Denied));
}

// Options

#[test]
fn a_name_may_be_a_constant() {
    const NAME: &str = "from_constant";
    #[tool(name = NAME)]
    fn named() {}
    assert_eq!(named_tool().name(), NAME);
}

#[test]
fn a_constant_name_that_providers_refuse_fails_the_registry() {
    const NAME: &str = "two words";
    #[tool(name = NAME)]
    fn named() {}
    assert!(Registry::builder().with(named_tool()).build().is_err());
}

#[test]
fn a_flag_may_be_set_to_true_or_false() {
    #[tool(read_only = false, idempotent = true, needs_approval = false)]
    fn flagged(#[arg(flatten = false)] _count: u8) {}
    let tool = flagged_tool();
    assert!(!tool.is_read_only());
    assert!(tool.is_idempotent());
    assert!(!tool.may_need_approval());
    assert!(property(&tool, "count").is_object());
}

#[test]
fn a_rule_that_is_false_overrides_the_registrys() {
    #[tool(allow_unknown_keys = false)]
    fn closed(_a: u8) {}
    let open = ArgumentRules::new().allow_unknown_keys(true);
    let registry = Registry::builder().with(closed_tool()).argument_rules(open).build().unwrap();
    assert!(call_now(&registry, "closed", r#"{"a": 1, "b": 2}"#).is_error());
}

// Conditions

struct Optional;

#[toolbox(prefix = "")]
impl Optional {
    #[cfg_attr(all(test, not(miri)), tool(read_only), doc = "Here.")]
    fn on(&self, #[cfg_attr(test, arg(default = 4))] count: u8) -> u8 {
        count
    }

    #[cfg_attr(not(test), tool)]
    fn off(&self, #[arg(default = 4)] count: u8) -> u8 {
        count
    }
}

#[test]
fn a_conditional_marker_makes_a_tool_only_when_its_condition_holds() {
    assert_eq!(registry_of([Optional]).names(), ["on"]);
    assert_eq!(Optional.off(1), 1);
}

#[test]
fn conditional_options_and_docs_apply() {
    let registry = registry_of([Optional]);
    assert_eq!(call_now(&registry, "on", "{}").text(), "4");
    assert_eq!(registry.get("on").unwrap().description(), Some("Here."));
}

#[test]
fn a_free_function_may_be_a_tool_under_a_condition() {
    #[cfg_attr(test, tool)]
    fn free(#[cfg_attr(test, arg(max = 3))] _count: u8) {}
    assert!(run(free_tool(), r#"{"count": 4}"#).is_error());
}

// Run-time data

struct Database {
    tables: Vec<String>,
}

#[toolbox(prefix = "")]
impl Database {
    #[tool(description = format!("Count the rows of one of {} tables.", self.tables.len()))]
    fn count(&self, #[arg(choices = &self.tables, description = self.tables.join(" or "))] table: &str) -> usize {
        table.len()
    }
}

fn database() -> Registry {
    registry_of([Database { tables: vec!["orders".into(), "users".into()] }])
}

#[test]
fn descriptions_may_come_from_the_toolbox() {
    let tool = database().get("count").unwrap();
    assert_eq!(tool.description(), Some("Count the rows of one of 2 tables."));
    assert_eq!(property(&tool, "table")["description"], "orders or users");
}

#[test]
fn choices_from_the_toolbox_are_declared() {
    assert_eq!(property(&database().get("count").unwrap(), "table")["enum"], json!(["orders", "users"]));
}

#[test]
fn choices_from_the_toolbox_are_enforced() {
    assert_eq!(call_now(&database(), "count", r#"{"table": "users"}"#).text(), "5");
    assert_has(call_now(&database(), "count", r#"{"table": "keys"}"#).text(), &["one of", "orders"]);
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Region {
    East,
    West,
}

#[tool]
fn deploy(regions: Vec<Region>) -> String {
    format!("{regions:?}")
}

#[test]
fn choices_narrow_an_enum_in_a_list() {
    let tool = deploy_tool().with_choices("regions", ["east"]);
    assert_eq!(run(tool.clone(), r#"{"regions": ["east"]}"#).text(), "[East]");
    assert!(run(tool, r#"{"regions": ["west"]}"#).is_error());
}

#[test]
fn choices_that_cannot_hold_fail_the_registry_with_the_reason() {
    let cases = [
        (deploy_tool().with_choices("region", ["east"]), "no parameter `region`"),
        (deploy_tool().with_choices("regions", NOTHING), "no choices"),
        (deploy_tool().with_choices("regions", ["north"]), "does not take the choice \"north\""),
    ];
    for (tool, reason) in cases {
        assert_has(&Registry::builder().with(tool).build().unwrap_err().to_string(), &[reason]);
    }
}

// Defaults

fn next_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::SeqCst)
}

#[test]
fn a_default_that_changes_is_not_in_the_schema() {
    fn today() -> u32 {
        20_000
    }
    #[derive(Deserialize, JsonSchema)]
    struct Ticket {
        #[serde(default = "next_id")]
        _serial: u32,
    }
    #[tool]
    fn open(#[arg(default = next_id())] _id: u32, #[arg(default = today())] _day: u32, _ticket: Ticket) {}
    assert!(!open_tool().schema().to_string().contains("default"), "{}", open_tool().schema());
}

#[test]
fn a_default_that_changes_is_new_at_each_call() {
    #[tool]
    fn open(#[arg(default = next_id())] id: u32) -> u32 {
        id
    }
    assert_ne!(run(open_tool(), "{}").text(), run(open_tool(), "{}").text());
}

#[test]
fn a_default_that_is_a_hash_set_is_shown_sorted() {
    fn letters() -> HashSet<char> {
        ('a'..='h').collect()
    }
    #[derive(Deserialize, JsonSchema)]
    struct Field {
        #[serde(default = "letters")]
        _letters: HashSet<char>,
    }
    #[tool]
    fn spell(#[arg(default = letters())] _letters: HashSet<char>, _field: Field) {}
    let sorted = json!(Vec::from_iter('a'..='h'));
    assert_eq!(property(&spell_tool(), "letters")["default"], sorted);
    assert_eq!(property(&spell_tool(), "field")["properties"]["_letters"]["default"], sorted);
}

#[test]
fn a_fields_default_date_is_not_in_the_schema() {
    fn today() -> String {
        "2026-12-26".into()
    }
    #[derive(Deserialize, JsonSchema)]
    struct Report {
        #[serde(default = "today")]
        #[schemars(extend("format" = "date"))]
        _day: String,
    }
    #[tool]
    fn show(_report: Report) {}
    assert!(!show_tool().schema().to_string().contains("2026"), "{}", show_tool().schema());
}

// Types that only look wrong

#[test]
fn a_struct_with_a_lifetime_that_does_not_borrow_is_a_parameter() {
    #[derive(Deserialize, JsonSchema)]
    struct Query<'a> {
        text: Cow<'a, str>,
    }
    #[tool]
    fn search(query: Query<'_>) -> String {
        query.text.into_owned()
    }
    assert_eq!(run(search_tool(), r#"{"query": {"text": "tea"}}"#).text(), "tea");
}

#[test]
fn a_type_of_the_users_named_context_is_an_argument_if_it_can_be_decoded() {
    #[derive(Deserialize, JsonSchema)]
    struct Context(u8);
    #[tool(needs_approval = |first| first.0 > 5)]
    fn sum(first: Context, second: &Context, third: Option<Context>) -> u8 {
        first.0 + second.0 + third.map_or(0, |third| third.0)
    }
    assert_eq!(run(sum_tool(), r#"{"first": 1, "second": 2}"#).text(), "3");
}

// Descriptions

#[test]
fn brackets_that_are_no_link_stay_in_a_description() {
    /// File "[Bug] crash", match [Aa]* or [a-z](x|y), bind [fe80::a].
    #[tool]
    fn file() {}
    assert_eq!(file_tool().description(), Some(r#"File "[Bug] crash", match [Aa]* or [a-z](x|y), bind [fe80::a]."#));
}

#[test]
fn rustdoc_links_lose_their_brackets() {
    /// See [`Span`], [std::fmt], [next_id()] and [the type](Span).
    #[tool]
    fn see() {}
    assert_eq!(see_tool().description(), Some("See `Span`, std::fmt, next_id() and the type."));
}

#[test]
fn an_explicit_description_is_never_altered() {
    const TEXT: &str = "See [`Span`].\n\n# Examples\n[a](B::c)";
    #[tool(description = TEXT)]
    fn see(#[arg(description = TEXT)] _a: u8) {}
    assert_eq!(see_tool().description(), Some(TEXT));
    assert_eq!(property(&see_tool(), "a")["description"], TEXT);
}

// What MCP clients are told

#[tool(
    destructive = false,
    open_world = false,
    icons = [Icon::new("https://example.com/a.png").with_media_type("image/png").with_size("48x48")],
    meta = json!({"ui": {"card": true}})
)]
pub fn hinted() {}

#[test]
fn hints_icons_and_meta_are_declared_to_mcp() {
    let declared = json(registry_of([hinted_tool()]).definitions(Dialect::Mcp).as_json())[0].take();
    assert_eq!(declared["annotations"], json!({"destructiveHint": false, "openWorldHint": false}));
    let icon = json!({"src": "https://example.com/a.png", "mimeType": "image/png", "sizes": ["48x48"]});
    assert_eq!(declared["icons"], json!([icon]));
    assert_eq!(declared["_meta"], json!({"ui": {"card": true}}));
}

#[test]
fn a_hint_set_to_false_is_told_from_one_left_out() {
    assert!(hinted_tool().is_non_destructive());
    assert_eq!(hinted_tool().is_open_world(), Some(false));
    assert!(!multiply_tool().is_non_destructive());
    assert_eq!(multiply_tool().is_open_world(), None);
}

#[test]
fn meta_that_is_no_object_fails_the_registry() {
    let error = Registry::builder().with(hinted_tool().with_meta("card")).build().unwrap_err();
    assert_has(&error.to_string(), &["`meta` is not a JSON object"]);
}
