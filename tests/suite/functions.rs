//! `#[tool]` on functions.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolwright::{Attachment, Context, ErrorKind, Inject, Registry, State, ToolCall, ToolError, ToolOutput, tool};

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
    let tool = search_tool();
    let description = "Search the `Catalogue`, as the guide (https://example.com/g) and `Hit` say, within [0, 1].\n\n# Notes\n\nSlow.";
    assert_eq!((tool.description(), tool.title(), tool.version()), (Some(description), Some("Search"), Some("2")));
    insta::assert_snapshot!(format!("{:#}", tool.schema()));
    assert_eq!(tool.output_schema().unwrap().to_value()["items"]["required"], json!(["title"]));
    assert_eq!(run(tool, r#"{"query": "tea"}"#).text(), r#"[{"title":"tea 10 None search"}]"#);
    assert_eq!(search("a", 1, None, &ToolCall::new("x", "")).await.unwrap()[0].title, "a 1 None x");
}

#[test]
fn docs_may_be_included_or_replaced() {
    #[doc = include_str!("fixtures/included.md")]
    #[tool]
    fn included(_word: String) {}
    /// Not this.
    #[tool(name = "other-name", description = "This.")]
    fn replaced() {}
    assert_eq!(included_tool().description(), Some("From a file."));
    assert_eq!(included_tool().schema().to_value()["properties"]["word"]["description"], "A word.");
    assert_eq!((replaced_tool().name(), replaced_tool().description()), ("other-name", Some("This.")));
}

#[test]
fn parameters_may_borrow_and_have_awkward_names() {
    type Maybe = Option<u8>;
    #[tool]
    fn take<'a>(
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
    assert_eq!(take_tool().schema().to_value()["required"], json!(["text", "ids", "path", "count", "unused"]));
    let arguments = r#"{"text": "a\nb", "ids": [1], "path": "/x", "count": 1, "unused": true, "type": 3}"#;
    assert_eq!(run(take_tool(), arguments).text(), "a\nb None [1] /x 2 Some(3)");
}

#[test]
fn a_string_without_escapes_is_borrowed_from_the_call() {
    #[tool]
    fn is_borrowed(text: &str, call: &ToolCall) -> bool {
        call.arguments().as_bytes().as_ptr_range().contains(&text.as_ptr())
    }
    assert_eq!(run(is_borrowed_tool(), r#"{"text": "plain"}"#).text(), "true");
}

#[test]
fn arg_options_shape_the_schema_and_the_call() {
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
    insta::assert_snapshot!(format!("{:#}", options_tool().schema()));
    assert_eq!(run(options_tool(), r#"{"query": "tea"}"#).text(), "tea en x [] A -1");
    let refusal = run(options_tool(), r#"{"q": "a", "tags": ["a", "b"], "number": 5000000001}"#);
    assert_has(
        refusal.text(),
        &[
            "q: expected a string with 2 to 4 characters, matching ^t",
            "tags: expected an array with at most 1 item",
            "to 5000000000",
        ],
    );
    assert_has(run(options_tool(), r#"{"q": "tea", "query": "tin"}"#).text(), &["q: given twice"]);
}

#[test]
fn flattened_fields_are_arguments_beside_named_ones() {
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
    #[tool]
    fn clash(_size: u8, #[arg(flatten)] _page: Page) {}
    let schema = list_tool().schema().to_string();
    assert!(["zone", "size", "after", "all"].map(|key| schema.find(key)).is_sorted(), "{schema}");
    assert_eq!(run(list_tool(), r#"{"all": true, "size": 2, "zone": "eu"}"#).text(), "eu 2 None true");
    assert_has(run(list_tool(), r#"{"all": true, "size": 2, "zone": "eu", "x": 1}"#).text(), &["x: unknown key"]);
    assert_has(
        &Registry::builder().with(clash_tool()).build().unwrap_err().to_string(),
        &["two parameters are named `size`"],
    );
}

#[test]
fn injected_parameters_are_out_of_the_models_reach() {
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
    assert_eq!(who_tool().schema().to_value()["properties"].as_object().unwrap().len(), 1);
    let registry = Registry::builder().with(who_tool()).state(Shop("Leaf")).build().unwrap();
    assert_eq!(call_now(&registry, "who", "{n: 1}").text(), r#"{"n":1} user of Leaf 1 Leaf user of Leaf"#);
    assert_has(call_now(&registry, "who", r#"{"n": 1, "user": "root"}"#).text(), &["user: unknown key"]);
    assert_has(run(who_tool(), r#"{"n": 1}"#).text(), &["no state of type", "Shop"]);
}

#[test]
fn each_kind_of_return_value_reaches_the_model() {
    #[derive(Serialize)]
    struct NoSchema(u8);
    struct OnlyDisplay;
    impl std::fmt::Display for OnlyDisplay {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("shown")
        }
    }
    macro_rules! check {
        ($($returned:ty = $value:expr => $text:expr;)*) => {$({
            #[tool]
            fn give() -> $returned { $value }
            assert_eq!(run(give_tool(), "{}").text(), $text);
        })*};
    }
    check! {
        String = "a \"b\"".into() => "a \"b\"";
        &'static str = "plain" => "plain";
        Result<(), ToolError> = Ok(()) => "Done.";
        Option<u8> = None => "null";
        NoSchema = NoSchema(3) => "3";
        impl Serialize = (1, "a") => r#"[1,"a"]"#;
        Result<u8, OnlyDisplay> = Err(OnlyDisplay) => "Error: shown";
        Result<u8, String> = Err("text".into()) => "Error: text";
        anyhow::Result<String> = Err(anyhow::anyhow!("any")) => "Error: any";
        std::io::Result<String> = Ok("read".into()) => "read";
        Result<u8, ToolError> = Ok("x".parse::<u8>()? + 1) => "Error: invalid digit found in string";
    }
}

#[test]
fn outputs_carry_attachments_and_errors_keep_their_source() {
    #[tool]
    fn chart() -> ToolOutput {
        ToolOutput::new("Chart.").with_attachment(Attachment::from_bytes("image/png", [1, 2]))
    }
    #[tool]
    fn read() -> std::io::Result<()> {
        Err(std::io::ErrorKind::NotFound.into())
    }
    assert_eq!(run(chart_tool(), "").attachments()[0].bytes(), Some(&[1, 2][..]));
    assert!(chart_tool().output_schema().is_none());
    let result = run(read_tool(), "{}");
    let source = result.error().unwrap().source().unwrap().downcast_ref::<std::io::Error>();
    assert_eq!(source.unwrap().kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn the_detail_of_a_panic_or_an_internal_error_is_kept_from_the_model() {
    #[tool]
    fn panics() {
        panic!("secret")
    }
    #[tool]
    fn hides() -> Result<(), ToolError> {
        Err(ToolError::internal("secret"))
    }
    for result in [run(panics_tool(), "{}"), run(hides_tool(), "{}")] {
        assert_eq!(kind(&result), Some(ErrorKind::Internal));
        assert!(!serde_json::to_string(&result).unwrap().contains("secret"));
        assert_has(&result.error().unwrap().source().unwrap().to_string(), &["secret"]);
    }
}

#[test]
fn a_raw_schema_is_mended_and_checked_like_a_derived_one() {
    #[tool(raw_schema = json!({"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}, "required": ["n"]}))]
    fn raw(arguments: Value, _call: &ToolCall) -> Value {
        arguments
    }
    #[tool(raw_schema = r#"{"type": "object"}"#)]
    #[expect(clippy::boxed_local, reason = "a `RawValue` is unsized")]
    fn verbatim(arguments: Box<serde_json::value::RawValue>) -> String {
        arguments.get().to_owned()
    }
    assert_eq!(run(raw_tool(), "{'n': '5'}").text(), r#"{"n":5}"#);
    assert_has(
        run(raw_tool(), r#"{"n": 10, "m": 1}"#).text(),
        &["n: expected an integer of at most 9, got 10", "m: unknown key"],
    );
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
