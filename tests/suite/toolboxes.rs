//! `#[toolbox]`, `#[prepare]` and instances.

use std::cell::Cell;

use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, Context, Dialect, ErrorKind, Instance, Registry, Tool, ToolCall, ToolResult, Toolset, tool, toolbox,
};

use crate::support::*;

#[derive(Default)]
struct Notes {
    lines: Vec<String>,
    loads: u32,
    /// How many of the first loads fail.
    failing_loads: u32,
}

#[toolbox]
impl Notes {
    #[prepare]
    async fn load(&mut self, tools: &mut Vec<Tool>) -> std::io::Result<()> {
        pass(1).await;
        self.loads += 1;
        tools.push(count_tool());
        if self.loads <= self.failing_loads { Err(std::io::Error::other("disk away")) } else { Ok(()) }
    }

    /// Keep a note.
    #[tool]
    async fn add(&mut self, text: String) -> usize {
        let length = self.lines.len();
        pass(1).await;
        self.lines.push(text);
        length + 1
    }

    #[tool(read_only)]
    fn first(&self) -> &str {
        self.line(0)
    }

    #[tool(name = "v")]
    fn version() -> u8 {
        1
    }

    fn line(&self, index: usize) -> &str {
        &self.lines[index]
    }
}

#[tool]
async fn count(notes: Instance<Notes>) -> usize {
    notes.read().await.lines.len()
}

const TEA: &str = r#"{"text": "tea"}"#;

/// The direct call of a tool that may wait, if only for its preparation.
async fn call_tool(registry: &Registry, name: &str, arguments: &str) -> ToolResult {
    registry.call(&ToolCall::new(name, arguments)).await
}

// Methods

async fn add_three_notes_at_once(registry: &Registry) -> Vec<ToolResult> {
    let add = ToolCall::new("Notes_add", TEA);
    join_all([registry.call(&add), registry.call(&add), registry.call(&add)]).await
}

async fn with_three_notes() -> Registry {
    let registry = registry_of([Notes::default()]);
    add_three_notes_at_once(&registry).await;
    registry
}

#[test]
fn the_marked_methods_become_tools_under_the_types_name() {
    let registry = registry_of([Instance::new(Notes::default())]);
    assert_eq!(registry.definitions(Dialect::Mcp).len(), 3);
    assert_eq!(registry.names(), ["Notes_add", "Notes_first", "Notes_v"]);
}

#[tokio::test(start_paused = true)]
async fn a_mut_method_gets_exclusive_access() {
    let registry = registry_of([Instance::new(Notes::default())]);
    let results = add_three_notes_at_once(&registry).await;
    assert_eq!(texts(&results), ["1", "2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn a_shared_method_sees_what_a_mut_method_wrote() {
    assert_eq!(call_now(&with_three_notes().await, "Notes_first", "").text(), "tea");
}

#[tokio::test(start_paused = true)]
async fn a_function_without_a_receiver_is_a_tool_too() {
    assert_eq!(call_now(&with_three_notes().await, "Notes_v", "").text(), "1");
}

// Preparation

#[tokio::test(start_paused = true)]
async fn listing_the_tools_prepares_nothing() {
    let notes = Instance::new(Notes::default());
    let registry = registry_of([notes.clone()]);
    _ = registry.definitions(Dialect::Mcp);
    _ = registry.names();
    assert_eq!(notes.read().await.loads, 0);
}

#[tokio::test(start_paused = true)]
async fn simultaneous_calls_share_one_preparation() {
    let notes = Instance::new(Notes::default());
    add_three_notes_at_once(&registry_of([notes.clone()])).await;
    assert_eq!(notes.read().await.loads, 1);
}

fn failing_to_load_twice() -> Registry {
    registry_of([Notes { failing_loads: 2, ..Notes::default() }])
}

#[tokio::test(start_paused = true)]
async fn a_failed_preparation_names_the_toolbox() {
    let error = failing_to_load_twice().prepare().await.unwrap_err();
    assert_eq!(error.to_string(), "\"Notes\" could not be prepared: disk away");
}

#[tokio::test(start_paused = true)]
async fn a_failed_preparation_adds_no_tools() {
    let registry = failing_to_load_twice();
    registry.prepare().await.unwrap_err();
    assert!(!registry.contains("Notes_count"));
}

#[tokio::test(start_paused = true)]
async fn a_failed_preparation_is_tried_again_at_each_call() {
    let registry = failing_to_load_twice();
    registry.prepare().await.unwrap_err();
    let at_the_second_load = call_tool(&registry, "Notes_v", "{}").await;
    assert_eq!(kind(&at_the_second_load), Some(ErrorKind::Unavailable));
    let at_the_third_load = call_tool(&registry, "Notes_v", "{}").await;
    assert_eq!(at_the_third_load.text(), "1");
}

// Late tools: those that a preparation adds

#[tokio::test(start_paused = true)]
async fn a_late_tool_is_given_its_toolboxs_instance() {
    assert_eq!(call_now(&with_three_notes().await, "Notes_count", "").text(), "3");
}

#[tokio::test(start_paused = true)]
async fn a_late_tool_can_be_the_first_to_be_called() {
    let registry = registry_of([Notes::default()]);
    assert_eq!(call_tool(&registry, "Notes_count", "").await.text(), "0");
}

#[tokio::test(start_paused = true)]
async fn a_late_tool_is_offered_in_the_first_request() {
    let model = ScriptedModel::new().text("Hello.");
    let agent = Agent::builder(model.clone()).tools(registry_of([Notes::default()])).build().unwrap();
    agent.run("Hi.").await.unwrap();
    assert_eq!(model.requests()[0].tools, ["Notes_add", "Notes_first", "Notes_v", "Notes_count"]);
}

/// `multiply` already has the name that the late tool will want.
fn with_a_late_clash() -> Registry {
    Registry::builder().with(Notes::default()).with(multiply_tool().with_name("Notes_count")).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_late_clash_is_a_failure_to_prepare() {
    let error = with_a_late_clash().prepare().await.unwrap_err();
    assert_has(&error.to_string(), &["\"Notes\" could not be prepared", "Notes_count"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_late_clash_the_earlier_tool_keeps_the_name() {
    let registry = with_a_late_clash();
    registry.prepare().await.unwrap_err();
    assert_eq!(call_now(&registry, "Notes_count", TWO_AND_THREE).text(), "6");
}

#[tokio::test(start_paused = true)]
async fn after_a_late_clash_the_toolbox_is_unavailable() {
    let registry = with_a_late_clash();
    registry.prepare().await.unwrap_err();
    assert_eq!(kind(&call_now(&registry, "Notes_v", "")), Some(ErrorKind::Unavailable));
}

// Instances

/// Two instances of one toolbox, in one registry.
struct TwoNotebooks {
    /// Has the prefix "home".
    home: Instance<Notes>,
    /// Has no prefix.
    work: Instance<Notes>,
    registry: Registry,
}

fn two_notebooks() -> TwoNotebooks {
    let home = Instance::with_prefix(Notes::default(), "home");
    let work = Instance::with_prefix(Notes::default(), "");
    let registry = registry_of([home.clone(), work.clone()]);
    TwoNotebooks { home, work, registry }
}

#[tokio::test(start_paused = true)]
async fn instances_have_their_own_state() {
    let TwoNotebooks { registry, .. } = two_notebooks();
    assert_eq!(call_tool(&registry, "home_add", TEA).await.text(), "1");
    assert_eq!(call_tool(&registry, "count", "").await.text(), "0");
}

#[tokio::test(start_paused = true)]
async fn a_tool_added_to_an_instance_belongs_to_that_instance() {
    let TwoNotebooks { home, registry, .. } = two_notebooks();
    let clear = Tool::from_fn("clear", async |_: Value, context: Context| {
        let notes = context.get::<Instance<Notes>>()?;
        Ok(notes.write().await.lines.pop())
    });
    home.add(clear).unwrap();
    call_tool(&registry, "home_add", TEA).await;
    assert_eq!(call_now(&registry, "home_clear", "{}").text(), "\"tea\"");
}

#[tokio::test(start_paused = true)]
async fn a_tool_added_to_an_instance_without_a_prefix_keeps_its_name() {
    let TwoNotebooks { work, registry, .. } = two_notebooks();
    work.add(multiply_tool()).unwrap();
    registry.prepare().await.unwrap();
    assert_eq!(call_now(&registry, "multiply", TWO_AND_THREE).text(), "6");
}

#[tokio::test(start_paused = true)]
async fn a_tool_cannot_be_added_under_the_name_of_a_method() {
    let TwoNotebooks { work, registry, .. } = two_notebooks();
    assert!(work.add(multiply_tool().with_name("add")).is_err());
    assert_eq!(call_tool(&registry, "add", TEA).await.text(), "1", "the method keeps the name");
}

// Views

fn view_without_tools(notes: &Instance<Notes>) -> Registry {
    let outer = Toolset::builder("outer").with(notes.clone()).build();
    registry_of([outer]).filter(|_| false)
}

#[tokio::test(start_paused = true)]
async fn a_toolbox_is_prepared_although_its_tools_are_hidden() {
    let notes = Instance::new(Notes::default());
    view_without_tools(&notes).prepare().await.unwrap();
    assert_eq!(notes.read().await.loads, 1);
}

#[tokio::test(start_paused = true)]
async fn a_filter_hides_late_tools_too() {
    let view = view_without_tools(&Instance::new(Notes::default()));
    view.prepare().await.unwrap();
    assert_eq!(view.len(), 0);
    assert_eq!(kind(&call_now(&view, "Notes_count", "")), Some(ErrorKind::NotFound));
}

// Bounds

struct Holder<T>(T);

#[toolbox(prefix = "held")]
impl<T: Serialize + Clone> Holder<T> {
    #[tool]
    async fn get(&self) -> T {
        self.0.clone()
    }
}

#[test]
fn a_generic_output_goes_by_its_declared_bounds_so_even_a_string_is_json() {
    let registry = registry_of([Holder("text".to_owned())]);
    assert_eq!(call_now(&registry, "held_get", "").text(), "\"text\"");
}

#[test]
fn a_generic_output_has_no_schema_unless_its_bounds_promise_one() {
    let registry = registry_of([Holder("text".to_owned())]);
    assert!(registry.get("held_get").unwrap().output_schema().is_none());
}

/// Not `Sync`, for its `Cell`. Its tool panics when the count reaches 1.
struct Tally(Cell<u8>);

#[toolbox(prefix = "")]
impl Tally {
    #[tool]
    fn bump(&mut self) -> u8 {
        self.0.set(self.0.get() + 1);
        assert_ne!(self.0.get(), 1);
        self.0.get()
    }
}

#[test]
fn a_toolbox_without_shared_methods_need_not_be_sync() {
    let registry = registry_of([Tally(Cell::new(1))]);
    assert_eq!(call_now(&registry, "bump", "").text(), "2");
}

#[test]
fn a_toolbox_survives_a_panic_in_a_method() {
    let registry = registry_of([Tally(Cell::new(0))]);
    assert_eq!(kind(&call_now(&registry, "bump", "")), Some(ErrorKind::Internal));
    assert_eq!(call_now(&registry, "bump", "").text(), "2");
}
