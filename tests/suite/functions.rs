//! `#[tool]` on functions.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolwright::{
    Attachment, Context, ErrorKind, Inject, Registry, State, ToolCall, ToolError, ToolOutput, ToolResult, tool,
};

use crate::support::*;

#[derive(Serialize, JsonSchema)]
struct Hit {
    title: String,
}

/// Search the [`Catalogue`](Registry), as [the guide](https://example.com/g) and [`Hit`] say, within [0, 1].
///
/// # Arguments
///
/// * `exact` - Whether to match
///   whole words.
///
/// # Errors
///
/// Never.
///
/// # Examples
///
/// ```
/// # hidden();
/// ```
///
/// # Notes
///
/// Slow.
#[tool(read_only, title = "Search", version = "2")]
async fn search(
    /// Words to look for.
    query: &str,
    /// Most hits to return.
    #[arg(default = 10, min = 1, max = 100)]
    limit: u32,
    exact: Option<bool>,
    call: &ToolCall,
) -> Result<Vec<Hit>, ToolError> {
    Ok(vec![Hit { title: format!("{query} {limit} {exact:?} {}", call.name()) }])
}

#[tokio::test]
async fn a_function_becomes_a_tool_and_stays_callable() {
    insta::assert_snapshot!(format!("{:#}", search_tool().schema()));
    let hits = search("a", 1, None, &ToolCall::new("x", "")).await.unwrap();
    assert_eq!(hits[0].title, "a 1 None x");
}

#[test]
fn calling_the_tool_runs_the_function() {
    assert_eq!(run(search_tool(), r#"{"query": "tea"}"#).text(), r#"[{"title":"tea 10 None search"}]"#);
}

#[test]
fn the_description_is_the_doc_comment_without_what_is_for_rust_readers() {
    let description = "Search the `Catalogue`, as the guide (https://example.com/g) and `Hit` say, within [0, 1].\n\n\
                       # Notes\n\nSlow.";
    assert_eq!(search_tool().description(), Some(description));
}

#[test]
fn the_attribute_sets_the_title() {
    assert_eq!(search_tool().title(), Some("Search"));
}

#[test]
fn the_attribute_sets_the_version() {
    assert_eq!(search_tool().version(), Some("2"));
}

#[test]
fn the_return_type_gives_the_output_schema() {
    let schema = search_tool().output_schema().unwrap().to_value();
    assert_eq!(schema["items"]["required"], json!(["title"]));
}

#[test]
fn docs_may_be_included_from_a_file() {
    #[doc = include_str!("fixtures/included.md")]
    #[tool]
    fn included(_word: String) {}
    assert_eq!(included_tool().description(), Some("From a file."));
    assert_eq!(included_tool().schema().to_value()["properties"]["word"]["description"], "A word.");
}

#[test]
fn the_attribute_may_replace_what_the_function_says_of_itself() {
    /// Not this.
    #[tool(name = "other-name", description = "This.")]
    fn replaced() {}
    assert_eq!(replaced_tool().name(), "other-name");
    assert_eq!(replaced_tool().description(), Some("This."));
}

type Maybe = Option<u8>;

#[tool]
fn awkward<'a>(
    text: &'a str,
    note: Option<&'a str>,
    ids: &[u8],
    path: &Path,
    mut count: u8,
    r#type: Maybe,
    _unused: bool,
) -> String {
    count += 1;
    format!("{text} {note:?} {ids:?} {} {count} {type:?}", path.display())
}

#[test]
fn a_parameter_is_required_unless_its_type_is_an_option() {
    assert_eq!(awkward_tool().schema().to_value()["required"], json!(["text", "ids", "path", "count", "unused"]));
}

#[test]
fn borrowed_and_awkwardly_named_parameters_get_their_arguments() {
    let arguments = r#"{"text": "a\nb", "ids": [1], "path": "/x", "count": 1, "unused": true, "type": 3}"#;
    assert_eq!(run(awkward_tool(), arguments).text(), "a\nb None [1] /x 2 Some(3)");
}

#[test]
fn a_string_without_escapes_is_borrowed_from_the_call() {
    #[tool]
    fn is_borrowed(text: &str, call: &ToolCall) -> bool {
        call.arguments().as_bytes().as_ptr_range().contains(&text.as_ptr())
    }
    assert_eq!(run(is_borrowed_tool(), r#"{"text": "plain"}"#).text(), "true");
}

#[derive(Debug, Deserialize, JsonSchema)]
enum Unserialisable {
    A,
}

const MOST: u64 = 5_000_000_000;

#[tool]
fn options(
    #[arg(
        rename = "q",
        alias = "query",
        description = "Text.",
        example = "tea",
        pattern = "^t",
        min_len = 2,
        max_len = 4
    )]
    text: String,
    #[arg(default = "en")] language: &str,
    #[arg(default = "x")] owned: String,
    #[arg(default, max_len = 1)] tags: &[String],
    #[arg(default = Unserialisable::A)] choice: Unserialisable,
    #[arg(default = -1, min = -5_000_000_000, max = MOST)] number: i64,
) -> String {
    format!("{text} {language} {owned} {tags:?} {choice:?} {number}")
}

#[test]
fn arg_options_shape_the_schema_and_the_call() {
    insta::assert_snapshot!(format!("{:#}", options_tool().schema()));
    assert_eq!(run(options_tool(), r#"{"query": "tea"}"#).text(), "tea en x [] A -1");
}

#[test]
fn the_constraints_in_arg_options_are_enforced() {
    let refusal = run(options_tool(), r#"{"q": "a", "tags": ["a", "b"], "number": 5000000001}"#);
    assert_has(
        refusal.text(),
        &[
            "q: expected a string with 2 to 4 characters, matching ^t",
            "tags: expected an array with at most 1 item",
            "to 5000000000",
        ],
    );
}

#[test]
fn an_argument_under_both_its_name_and_its_alias_is_refused() {
    assert_has(run(options_tool(), r#"{"q": "tea", "query": "tin"}"#).text(), &["q: given twice"]);
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Page {
    size: u8,
    after: Option<String>,
}

#[tool]
fn list(zone: String, #[arg(flatten)] page: Page, all: bool) -> String {
    format!("{zone} {} {:?} {all}", page.size, page.after)
}

#[test]
fn flattened_fields_take_their_parameters_place_in_the_schema() {
    let schema = list_tool().schema().to_string();
    let places = ["zone", "size", "after", "all"].map(|key| schema.find(key).unwrap());
    assert!(places.is_sorted(), "{schema}");
}

#[test]
fn flattened_fields_are_arguments_beside_named_ones() {
    assert_eq!(run(list_tool(), r#"{"all": true, "size": 2, "zone": "eu"}"#).text(), "eu 2 None true");
}

#[test]
fn an_unknown_key_beside_flattened_fields_is_refused() {
    assert_has(run(list_tool(), r#"{"all": true, "size": 2, "zone": "eu", "x": 1}"#).text(), &["x: unknown key"]);
}

#[test]
fn a_flattened_field_may_not_share_a_parameters_name() {
    #[tool]
    fn clash(_size: u8, #[arg(flatten)] _page: Page) {}
    let error = Registry::builder().with(clash_tool()).build().unwrap_err();
    assert_has(&error.to_string(), &["two parameters are named `size`"]);
}

struct Shop(&'static str);

/// It could be decoded too, and must not be.
#[derive(Deserialize, JsonSchema)]
struct User(String);

impl Inject for User {
    fn inject(context: &Context) -> Result<Self, ToolError> {
        Ok(Self(format!("user of {}", context.get::<State<Shop>>()?.0)))
    }
}

#[tool]
fn who(call: ToolCall, user: User, n: u8, shop: State<Shop>, again: &User, _: &Context) -> String {
    format!("{} {} {n} {} {}", call.arguments(), user.0, shop.0, again.0)
}

fn registry_with_a_shop() -> Registry {
    Registry::builder().with(who_tool()).state(Shop("Leaf")).build().unwrap()
}

#[test]
fn injected_parameters_are_not_in_the_schema() {
    assert_eq!(who_tool().schema().to_value()["properties"].as_object().unwrap().len(), 1);
}

#[test]
fn injected_parameters_come_from_the_context() {
    let result = call_now(&registry_with_a_shop(), "who", "{n: 1}");
    assert_eq!(result.text(), r#"{"n":1} user of Leaf 1 Leaf user of Leaf"#);
}

#[test]
fn the_model_cannot_supply_an_injected_parameter() {
    let result = call_now(&registry_with_a_shop(), "who", r#"{"n": 1, "user": "root"}"#);
    assert_has(result.text(), &["user: unknown key"]);
}

#[test]
fn missing_state_is_an_error_that_names_its_type() {
    assert_has(run(who_tool(), r#"{"n": 1}"#).text(), &["no state of type", "Shop"]);
}

/// What the model is told by a tool with this return type and this body.
macro_rules! text_of {
    ($returned:ty, $body:expr) => {{
        #[tool]
        fn give() -> $returned {
            $body
        }
        run(give_tool(), "{}").text().to_owned()
    }};
}

#[test]
fn returned_text_reaches_the_model_unquoted() {
    assert_eq!(text_of!(String, "a \"b\"".into()), "a \"b\"");
    assert_eq!(text_of!(&'static str, "plain"), "plain");
    assert_eq!(text_of!(std::io::Result<String>, Ok("read".into())), "read");
}

#[test]
fn a_returned_unit_reaches_the_model_as_done() {
    assert_eq!(text_of!(Result<(), ToolError>, Ok(())), "Done.");
}

#[test]
fn any_other_returned_value_reaches_the_model_as_json() {
    #[derive(Serialize)]
    struct NoSchema(u8);
    assert_eq!(text_of!(Option<u8>, None), "null");
    assert_eq!(text_of!(NoSchema, NoSchema(3)), "3");
    assert_eq!(text_of!(impl Serialize, (1, "a")), r#"[1,"a"]"#);
}

#[test]
fn a_returned_error_reaches_the_model_as_it_is_displayed() {
    struct OnlyDisplay;
    impl std::fmt::Display for OnlyDisplay {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("shown")
        }
    }
    assert_eq!(text_of!(Result<u8, OnlyDisplay>, Err(OnlyDisplay)), "Error: shown");
    assert_eq!(text_of!(Result<u8, String>, Err("text".into())), "Error: text");
    assert_eq!(text_of!(anyhow::Result<String>, Err(anyhow::anyhow!("any"))), "Error: any");
    assert_eq!(text_of!(Result<u8, ToolError>, Ok("x".parse::<u8>()? + 1)), "Error: invalid digit found in string");
}

#[tool]
fn chart() -> ToolOutput {
    ToolOutput::new("Chart.").with_attachment(Attachment::from_bytes("image/png", [1, 2]))
}

#[test]
fn a_tool_output_carries_its_attachments() {
    assert_eq!(run(chart_tool(), "").attachments()[0].bytes(), Some(&[1, 2][..]));
}

#[test]
fn a_tool_output_has_no_schema() {
    assert!(chart_tool().output_schema().is_none());
}

#[test]
fn an_error_keeps_its_source() {
    #[tool]
    fn read() -> std::io::Result<()> {
        Err(std::io::ErrorKind::NotFound.into())
    }
    let result = run(read_tool(), "{}");
    let source = result.error().unwrap().source().unwrap().downcast_ref::<std::io::Error>();
    assert_eq!(source.unwrap().kind(), std::io::ErrorKind::NotFound);
}

#[track_caller]
fn assert_only_the_source_has(detail: &str, result: &ToolResult) {
    assert_eq!(kind(result), Some(ErrorKind::Internal));
    let serialised = serde_json::to_string(result).unwrap();
    assert!(!serialised.contains(detail), "{serialised}");
    assert_has(&result.error().unwrap().source().unwrap().to_string(), &[detail]);
}

#[test]
fn the_detail_of_a_panic_is_kept_from_the_model() {
    #[tool]
    fn panics() {
        panic!("secret")
    }
    assert_only_the_source_has("secret", &run(panics_tool(), "{}"));
}

#[test]
fn the_detail_of_an_internal_error_is_kept_from_the_model() {
    #[tool]
    fn hides() -> Result<(), ToolError> {
        Err(ToolError::internal("secret"))
    }
    assert_only_the_source_has("secret", &run(hides_tool(), "{}"));
}

#[tool(raw_schema = json!({"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}, "required": ["n"]}))]
fn raw(arguments: Value, _call: &ToolCall) -> Value {
    arguments
}

#[test]
fn arguments_are_mended_to_fit_a_raw_schema() {
    assert_eq!(run(raw_tool(), "{'n': '5'}").text(), r#"{"n":5}"#);
}

#[test]
fn arguments_are_checked_against_a_raw_schema() {
    let refusal = run(raw_tool(), r#"{"n": 10, "m": 1}"#);
    assert_has(refusal.text(), &["n: expected an integer of at most 9, got 10", "m: unknown key"]);
}

#[test]
fn a_raw_value_gets_the_arguments_verbatim() {
    #[tool(raw_schema = r#"{"type": "object"}"#)]
    #[expect(clippy::boxed_local, reason = "a `RawValue` is unsized")]
    fn verbatim(arguments: Box<serde_json::value::RawValue>) -> String {
        arguments.get().to_owned()
    }
    assert_eq!(run(verbatim_tool(), r#"{"x": 1.50}"#).text(), r#"{"x": 1.50}"#);
}

#[test]
fn a_declared_output_schema_is_enforced() {
    #[tool(output_schema = json!({"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}}))]
    fn give(n: f64) -> Value {
        json!({"n": n})
    }
    assert_eq!(run(give_tool(), r#"{"n": 1}"#).text(), r#"{"n":1.0}"#);
    assert_eq!(kind(&run(give_tool(), r#"{"n": -1}"#)), Some(ErrorKind::InvalidOutput));
}
