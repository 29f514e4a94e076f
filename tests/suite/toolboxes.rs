//! `#[toolbox]`, `#[prepare]` and instances.

use std::cell::Cell;

use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Context, Dialect, ErrorKind, Instance, Registry, Tool, ToolCall, Toolset, tool, toolbox};

use crate::support::*;

#[derive(Default)]
struct Notes {
    lines: Vec<String>,
    loads: u32,
    failures_left: u32,
}

#[toolbox]
impl Notes {
    #[prepare]
    async fn load(&mut self, tools: &mut Vec<Tool>) -> std::io::Result<()> {
        pass(1).await;
        self.loads += 1;
        tools.push(count_tool());
        if self.loads <= self.failures_left { Err(std::io::Error::other("disk away")) } else { Ok(()) }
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

#[tokio::test(start_paused = true)]
async fn methods_get_exclusive_access_and_one_preparation() {
    let notes = Instance::new(Notes::default());
    let registry = registry_of([notes.clone()]);
    assert_eq!(registry.definitions(Dialect::Mcp).len(), 3);
    assert_eq!(
        (registry.names(), notes.read().await.loads),
        (vec!["Notes_add".into(), "Notes_first".into(), "Notes_v".into()], 0)
    );
    let add = ToolCall::new("Notes_add", r#"{"text": "tea"}"#);
    assert_eq!(texts(&join_all((0..3).map(|_| registry.call(&add))).await), ["1", "2", "3"]);
    assert_eq!(notes.read().await.loads, 1);
    assert_eq!(
        ["Notes_first", "Notes_v", "Notes_count"].map(|name| call_now(&registry, name, "").text().to_owned()),
        ["tea", "1", "3"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_preparation_names_the_toolbox_and_is_tried_again() {
    let registry = registry_of([Notes { failures_left: 2, ..Notes::default() }]);
    assert_eq!(registry.prepare().await.unwrap_err().to_string(), "\"Notes\" could not be prepared: disk away");
    assert!(!registry.contains("Notes_count"));
    let version = ToolCall::new("Notes_v", "{}");
    assert_eq!(kind(&registry.call(&version).await), Some(ErrorKind::Unavailable));
    assert_eq!(registry.call(&version).await.text(), "1");
}

#[tokio::test(start_paused = true)]
async fn late_tools_are_callable_and_offered_from_the_start() {
    assert_eq!(registry_of([Notes::default()]).call(&ToolCall::new("Notes_count", "")).await.text(), "0");
    let model = ScriptedModel::new().text("Hello.");
    Agent::builder(model.clone()).tools(registry_of([Notes::default()])).build().unwrap().run("Hi.").await.unwrap();
    assert_eq!(model.requests()[0].tools, ["Notes_add", "Notes_first", "Notes_v", "Notes_count"]);
}

#[tokio::test(start_paused = true)]
async fn a_late_clash_is_a_failure_to_prepare() {
    let registry =
        Registry::builder().with(Notes::default()).with(multiply_tool().with_name("Notes_count")).build().unwrap();
    assert_has(&registry.prepare().await.unwrap_err().to_string(), &["\"Notes\" could not be prepared", "Notes_count"]);
    assert_eq!(call_now(&registry, "Notes_count", r#"{"a": 2, "b": 3}"#).text(), "6");
    assert_eq!(kind(&call_now(&registry, "Notes_v", "")), Some(ErrorKind::Unavailable));
}

#[tokio::test(start_paused = true)]
async fn instances_have_their_own_prefix_state_and_added_tools() {
    let (home, work) = (Instance::with_prefix(Notes::default(), "home"), Instance::with_prefix(Notes::default(), ""));
    let registry = registry_of([home.clone(), work.clone()]);
    let clear = Tool::from_fn("clear", async |_: Value, context: Context| {
        Ok(context.get::<Instance<Notes>>()?.write().await.lines.pop())
    });
    home.add(clear).unwrap();
    work.add(multiply_tool()).unwrap();
    assert!(work.add(multiply_tool().with_name("add")).is_err());
    registry.call(&ToolCall::new("home_add", r#"{"text": "tea"}"#)).await;
    assert_eq!(registry.call(&ToolCall::new("count", "")).await.text(), "0");
    assert_eq!(call_now(&registry, "home_clear", "{}").text(), "\"tea\"");
    assert_eq!(call_now(&registry, "multiply", r#"{"a": 2, "b": 3}"#).text(), "6");
}

#[tokio::test(start_paused = true)]
async fn hiding_tools_leaves_their_toolsets_lifecycle_alone() {
    let notes = Instance::new(Notes::default());
    let view = registry_of([Toolset::builder("outer").with(notes.clone()).build()]).filter(|_| false);
    view.prepare().await.unwrap();
    assert_eq!((view.len(), notes.read().await.loads), (0, 1));
    assert_eq!(kind(&call_now(&view, "Notes_count", "")), Some(ErrorKind::NotFound));
}

#[test]
fn a_generic_impl_goes_by_its_declared_bounds() {
    struct Holder<T>(T);
    #[toolbox(prefix = "held")]
    impl<T: Serialize + Clone> Holder<T> {
        #[tool]
        async fn get(&self) -> T {
            self.0.clone()
        }
    }
    let registry = registry_of([Holder("text".to_owned())]);
    assert_eq!(call_now(&registry, "held_get", "").text(), "\"text\"");
    assert!(registry.get("held_get").unwrap().output_schema().is_none());
}

#[test]
fn a_toolbox_without_shared_methods_need_not_be_sync_and_survives_a_panic() {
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
    let registry = registry_of([Tally(Cell::new(0))]);
    assert_eq!(kind(&call_now(&registry, "bump", "")), Some(ErrorKind::Internal));
    assert_eq!(call_now(&registry, "bump", "").text(), "2");
}
