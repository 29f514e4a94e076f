//! What a tool's value or error becomes.

use std::time::Duration;

use anyhow::Context as _;
use serde::Serialize;
use serde_json::json;
use toolwright::{
    Attachment, ErrorKind, ErrorText, IntoToolError, Registry, Tool, ToolError, ToolOutput, ToolResult, Toolset, tool,
    toolbox,
};

use crate::support::*;

fn image() -> Attachment {
    Attachment::from_bytes("image/png", *b"PNG")
}

fn returning<T: Serialize + Clone + Send + Sync + 'static>(value: T) -> ToolResult {
    run(Tool::from_fn("give", move |(), _| std::future::ready(Ok(value.clone()))), "{}")
}

// Attachments

#[test]
fn an_output_inside_an_option_is_that_output() {
    #[tool]
    fn chart() -> Option<ToolOutput> {
        Some(ToolOutput::new("The chart.").with_attachment(image()))
    }
    let result = run(chart_tool(), "{}");
    assert_eq!(result.text(), "The chart.");
    assert_eq!(result.attachments(), [image()]);
}

#[test]
fn a_list_of_attachments_is_attached() {
    let result = returning(vec![image(), image()]);
    assert_eq!(result.text(), "");
    assert_eq!(result.attachments(), [image(), image()]);
}

#[test]
fn a_text_beside_an_attachment_is_its_caption() {
    let result = returning(("A cat.".to_owned(), image()));
    assert_eq!(result.text(), "A cat.");
    assert_eq!(result.attachments(), [image()]);
}

#[test]
fn an_attachment_in_a_field_leaves_a_mention_in_the_json() {
    #[derive(Clone, Serialize)]
    struct Page {
        number: u8,
        scan: Attachment,
    }
    let result = returning(Page { number: 1, scan: image() });
    assert_eq!(result.text(), r#"{"number":1,"scan":"[attachment 1: image/png]"}"#);
    assert_eq!(result.attachments(), [image()]);
}

#[derive(Clone, Serialize)]
struct Numbered<T> {
    number: u8,
    #[serde(flatten)]
    content: T,
}

#[test]
fn a_flattened_attachment_is_mentioned_under_a_key() {
    let result = returning(Numbered { number: 1, content: image() });
    assert_eq!(result.text(), r#"{"number":1,"attachment":"[attachment 1: image/png]"}"#);
    assert_eq!(result.attachments(), [image()]);
}

#[test]
fn an_attachment_beside_an_enums_tag_is_mentioned_under_a_key() {
    #[derive(Clone, Serialize)]
    #[serde(tag = "kind")]
    enum Found {
        Scan(Attachment),
    }
    let result = returning(Found::Scan(image()));
    assert_eq!(result.text(), r#"{"kind":"Scan","attachment":"[attachment 1: image/png]"}"#);
    assert_eq!(result.attachments(), [image()]);
}

#[test]
fn a_flattened_output_has_its_text_under_a_key() {
    let result = returning(Numbered { number: 1, content: ToolOutput::new("A cat.").with_attachment(image()) });
    assert_eq!(result.text(), r#"{"number":1,"text":"A cat."}"#);
    assert_eq!(result.attachments(), [image()]);
}

#[test]
fn a_flattened_json_output_gives_its_keys() {
    let content = ToolOutput::json(&json!({"pages": [2, 3]})).unwrap();
    assert_eq!(returning(Numbered { number: 1, content }).text(), r#"{"number":1,"pages":[2,3]}"#);
}

#[test]
fn a_json_output_inside_a_value_keeps_every_digit() {
    let largest = ToolOutput::json(&[u128::MAX]).unwrap();
    assert_eq!(returning(Some(largest)).text(), format!("[{}]", u128::MAX));
}

#[test]
fn a_result_with_attachments_is_still_saved_whole() {
    let result = returning(vec![image()]);
    assert_eq!(serde_json::from_str::<ToolResult>(&serde_json::to_string(&result).unwrap()).unwrap(), result);
}

// Results inside results

type Lookup = Result<Option<Result<u8, String>>, ToolError>;

#[tool]
fn twice(fails: bool) -> Result<Result<String, std::fmt::Error>, String> {
    Ok(if fails { Err(std::fmt::Error) } else { Ok("fine".into()) })
}

#[tool]
fn aliased(fails: bool) -> Lookup {
    Ok(Some(if fails { Err("no".into()) } else { Ok(5) }))
}

#[test]
fn an_inner_error_is_a_failure() {
    assert_eq!(kind(&run(twice_tool(), r#"{"fails": true}"#)), Some(ErrorKind::Failed));
    assert_eq!(run(aliased_tool(), r#"{"fails": true}"#).text(), "Error: no");
}

#[test]
fn an_inner_success_is_the_value_itself() {
    assert_eq!(run(twice_tool(), r#"{"fails": false}"#).text(), "fine");
    assert_eq!(run(aliased_tool(), r#"{"fails": false}"#).text(), "5");
}

#[test]
fn the_output_schema_is_that_of_the_inner_value() {
    assert_eq!(aliased_tool().output_schema().unwrap().to_value()["type"], json!(["integer", "null"]));
}

#[test]
fn an_inner_error_that_can_only_be_serialised_is_a_failure_too() {
    #[derive(Serialize)]
    struct Code(u8);
    #[tool]
    fn coded() -> Option<Result<u8, Code>> {
        Some(Err(Code(7)))
    }
    assert_eq!(run(coded_tool(), "{}").text(), "Error: 7");
}

#[test]
fn a_closures_inner_error_is_a_failure() {
    assert_eq!(returning(Some(Err::<u8, _>("no"))).text(), "Error: no");
}

#[test]
fn a_list_of_results_is_a_success_that_shows_each() {
    assert_eq!(returning(vec![Ok(1), Err("no")]).text(), r#"[{"Ok":1},{"Err":"no"}]"#);
}

// Numbers

#[test]
fn a_number_that_is_not_finite_is_an_invalid_output() {
    for result in [returning(f64::NAN), returning(vec![Some(f32::INFINITY)]), returning([("mean", f64::NAN)])] {
        assert_eq!(kind(&result), Some(ErrorKind::InvalidOutput));
        assert_has(result.text(), &["the tool ran", "it holds the number"]);
    }
}

// A summary with data

#[tool(output_schema = json!({"properties": {"ids": {"maxItems": 2}}}))]
pub fn find(count: u8) -> Result<ToolOutput, ToolError> {
    ToolOutput::new("Found some.").with_data(&json!({"ids": Vec::from_iter(0..count)}))
}

#[test]
fn the_model_reads_the_summary_and_programs_the_data() {
    let result = run(find_tool(), r#"{"count": 2}"#);
    assert_eq!(result.text(), "Found some.");
    assert_eq!(result.data(), Some(r#"{"ids":[0,1]}"#));
}

#[test]
fn the_output_schema_holds_for_the_data() {
    assert_eq!(kind(&run(find_tool(), r#"{"count": 3}"#)), Some(ErrorKind::InvalidOutput));
}

#[test]
fn a_serialised_value_is_its_own_data() {
    assert_eq!(returning([1, 2]).data(), Some("[1,2]"));
}

#[test]
fn secrets_are_masked_in_data() {
    let output = Tool::from_fn("output", async |(), _| ToolOutput::new("Done.").with_data(&["key-1234"]));
    let error = Tool::from_fn("error", async |(), _| Err::<(), _>(ToolError::failed("no").with_data(&["key-1234"])));
    let registry = Registry::builder().with_all([output, error]).secret("key-1234").build().unwrap();
    assert_eq!(call_now(&registry, "output", "{}").data(), Some(r#"["[secret]"]"#));
    assert_eq!(call_now(&registry, "error", "{}").error().unwrap().data(), Some(r#"["[secret]"]"#));
}

// An error type of the user's

#[derive(Debug)]
struct Busy;

impl std::fmt::Display for Busy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("pool 7 is exhausted")
    }
}

impl std::error::Error for Busy {}

impl IntoToolError for Busy {
    fn into_tool_error(self) -> ToolError {
        let error = ToolError::new(ErrorKind::Unavailable, "the shop is busy");
        error.with_retry_after(Duration::from_secs(2)).with_data(&json!({"queue": 40}))
    }
}

#[tool]
fn busy() -> Result<(), Busy> {
    Err(Busy)
}

#[test]
fn an_error_type_states_its_own_kind_advice_and_data() {
    let result = run(busy_tool(), "{}");
    let error = result.error().unwrap();
    assert_eq!(result.text(), "Error: the shop is busy");
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(error.retry_after(), Some(Duration::from_secs(2)));
    assert_eq!(error.data(), Some(r#"{"queue":40}"#));
}

#[test]
fn an_error_type_speaks_for_itself_also_in_a_box() {
    #[tool]
    fn boxed() -> Result<(), Box<Busy>> {
        Err(Box::new(Busy))
    }
    assert_eq!(run(boxed_tool(), "{}").text(), "Error: the shop is busy");
}

// How much of an error the model reads

#[tool]
fn connect() -> anyhow::Result<()> {
    Err(Busy).context("cannot connect")
}

fn text_with(setting: ErrorText, tool: Tool) -> String {
    let registry = Registry::builder().with(tool.with_name("tool")).error_text(setting).build().unwrap();
    call_now(&registry, "tool", "{}").text().to_owned()
}

const HIDDEN: &str = "Error: the tool failed because of an internal error";

#[test]
fn by_default_the_model_reads_only_the_outer_message() {
    assert_eq!(run(connect_tool(), "{}").text(), "Error: cannot connect");
}

#[test]
fn causes_can_be_shown() {
    assert_eq!(text_with(ErrorText::Causes, connect_tool()), "Error: cannot connect: pool 7 is exhausted");
}

#[test]
fn the_causes_of_an_error_that_cannot_cross_threads_are_shown_too() {
    #[tool]
    fn boxed() -> Result<(), Box<dyn std::error::Error>> {
        Ok(connect()?)
    }
    assert_eq!(text_with(ErrorText::Causes, boxed_tool()), "Error: cannot connect: pool 7 is exhausted");
}

#[test]
fn the_cause_of_an_internal_error_is_never_shown() {
    let internal = Tool::from_fn("", async |(), _| Err::<(), _>(ToolError::internal(connect().unwrap_err())));
    assert_eq!(text_with(ErrorText::Causes, internal), HIDDEN);
}

#[test]
fn every_converted_message_can_be_hidden() {
    #[tool]
    fn displayed() -> Result<(), u16> {
        Err(500)
    }
    let text = Tool::from_fn("", async |(), _| Err::<(), _>("pool 7".into()));
    for tool in [connect_tool(), displayed_tool(), text] {
        assert_eq!(text_with(ErrorText::Hidden, tool), HIDDEN);
    }
}

#[test]
fn a_message_that_was_meant_for_the_model_is_not_hidden() {
    assert_eq!(text_with(ErrorText::Hidden, busy_tool()), "Error: the shop is busy");
}

#[test]
fn a_hidden_message_is_kept_for_the_application() {
    let result = run(connect_tool().with_error_text(ErrorText::Hidden), "{}");
    assert_eq!(result.error().unwrap().source().unwrap().to_string(), "cannot connect");
}

#[test]
fn a_hidden_error_still_says_that_its_outcome_is_unknown() {
    let unsure = Tool::from_fn("", async |(), _| Err::<(), _>(ToolError::from(Busy).outcome_unknown()));
    let text = text_with(ErrorText::Hidden, unsure);
    assert_eq!(text, format!("{HIDDEN}; the call had started, and its outcome is unknown"));
}

#[test]
fn the_innermost_error_setting_wins() {
    #[tool(error_text = message)]
    fn own() -> Result<(), String> {
        Err("said".into())
    }
    let toolset = Toolset::builder("db").with(own_tool()).with(connect_tool()).error_text(ErrorText::Causes).build();
    let registry = Registry::builder().with(toolset).error_text(ErrorText::Hidden).build().unwrap();
    assert_eq!(call_now(&registry, "own", "{}").text(), "Error: said");
    assert_has(call_now(&registry, "connect", "{}").text(), &["pool 7"]);
}

#[test]
fn a_prepare_hooks_error_is_hidden_too() {
    struct Store;
    #[toolbox(prefix = "")]
    impl Store {
        #[prepare]
        fn open(&self) -> Result<(), String> {
            Err("password refused".into())
        }

        #[tool]
        fn get(&self) {}
    }
    let registry = Registry::builder().with(Store).error_text(ErrorText::Hidden).build().unwrap();
    for name in ["get", "unknown"] {
        assert_has(call_now(&registry, name, "{}").text(), &["could not be prepared: the tool failed because of"]);
    }
}
