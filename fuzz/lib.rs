//! What each fuzz target does with its input, and what must hold afterwards.

mod proportion;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use futures_util::FutureExt;
use proportion::{expanded, in_proportion};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolwright::model::{Compaction, LeakedCalls, ModelError, ModelErrorKind, Reply, Settings};
use toolwright::providers::{Adapter, Anthropic, Gemini, OpenAi, OpenAiChat};
use toolwright::{ArgumentRules, Dialect, ErrorKind, Registry, Run, Tool, ToolCall, ToolResult, tool};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Shape {
    Dot,
    Circle {
        #[serde(alias = "r")]
        radius: f64,
    },
    Group {
        items: Vec<Shape>,
    },
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
enum Id {
    Number(u64),
    Names(Vec<String>),
    Pair { left: i8, right: Option<bool> },
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Priority {
    Low,
    High,
    Custom(u8),
}

/// serde backtracks through this one.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
enum Formula {
    Number(i64),
    Scaled { of: Box<Formula>, by: i64 },
    Named { of: Box<Formula>, name: String },
    Pair(Box<Formula>, Box<Formula>),
    List(Vec<Formula>),
}

#[tool]
#[allow(clippy::too_many_arguments)]
fn everything(
    query: Option<&str>,
    #[arg(default = 10, min = 1, max = 100)] limit: u32,
    #[arg(default)] ids: Vec<String>,
    priority: Option<Priority>,
    shape: Option<Shape>,
    id: Option<Id>,
    #[arg(default)] counts: BTreeMap<u16, i64>,
    content: Option<Value>,
    formula: Option<Formula>,
) -> impl Serialize {
    (query.map(str::to_owned), limit, ids, priority, shape, id, counts, content, formula)
}

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::builder().with(everything_tool()).build().unwrap());

fn call(registry: &Registry, name: &str, text: &str) -> ToolResult {
    let result = in_proportion(text.len(), || registry.call(&ToolCall::new(name, text)).now_or_never().unwrap());
    assert_ne!(result.error().map(|error| error.kind()), Some(ErrorKind::Internal), "{result:?}");
    assert!(result.call().arguments().trim_start().starts_with('{'));
    assert_json(result.call().arguments());
    assert!(!result.is_error() || result.text().len() < 3_000);
    result
}

fn assert_json(text: &str) {
    serde_json::from_str::<IgnoredAny>(text).unwrap_or_else(|error| panic!("{error}: {text}"));
}

/// What ran must run again from the history, unmended and with the same values.
pub fn arguments(text: &str) {
    let first = call(&REGISTRY, "everything", &expanded(text));
    if !first.is_error() {
        let again = call(&REGISTRY, "everything", first.call().arguments());
        assert_eq!((again.text(), again.call().repairs()), (first.text(), &[][..]));
    }
}

/// The first line is a schema, and each further line is arguments for it. A space before it asks for full validation.
pub fn schema(text: &str) {
    let text = expanded(text);
    let mut lines = text.lines();
    let schema = lines.next().unwrap_or_default();
    let rules = ArgumentRules::new().full_validation(schema.starts_with(' '));
    let build = || {
        let tool = Tool::from_fn("raw", async |_: Value, _| Ok(())).with_raw_schema(schema);
        Registry::builder().argument_rules(rules).with(tool).build()
    };
    let Ok(registry) = in_proportion(schema.len(), build) else { return };
    for dialect in Dialect::ALL {
        in_proportion(schema.len(), || {
            assert_eq!(registry.definitions(*dialect).len(), 1);
            assert!(registry.definitions(*dialect).as_json().starts_with("[{"));
            _ = registry.check(*dialect);
        });
    }
    for arguments in lines.take(4) {
        call(&registry, "raw", arguments);
    }
}

/// Reads the text as a whole body, and as a stream with an event a line.
pub fn reply(adapter: &dyn Adapter, text: &str) {
    let mut reader = adapter.stream_reader();
    let read = text.lines().try_for_each(|data| reader.event(data, &|_| {}).map(drop));
    for reply in [adapter.read(text), read.and_then(|()| reader.finish())].into_iter().flatten() {
        let mut run = Run::new("prompt", Settings::new().leaked_calls(LeakedCalls::Run)).unwrap();
        run.request(&REGISTRY).unwrap();
        run.receive(reply).unwrap();
        go_on(run);
    }
}

pub fn state(text: &str) {
    let Ok(mut run) = Run::from_json(text) else { return };
    run.pending().iter().take(1).for_each(|pending| run.deny(pending.call.id(), "no").unwrap());
    run.next();
    go_on(run);
}

/// Whatever a run has been through, it can be saved, loaded, compacted, and sent to every provider.
fn go_on(mut run: Run) {
    run.abandon();
    let mut run = Run::from_json(&run.to_json()).unwrap();
    let view = if run.steps().len() % 2 == 0 { Compaction::summarize_past } else { Compaction::drop_results_past };
    run.begin("next", Settings::new().compaction(view(u64::MAX))).unwrap();
    write_for_every_provider(&mut run);
    if run.recover(&ModelError::new(ModelErrorKind::ContextOverflow, "too long")) {
        write_for_every_provider(&mut run);
        run.receive(Reply::new("summary")).unwrap();
        Run::from_json(&run.to_json()).unwrap();
    }
}

fn write_for_every_provider(run: &mut Run) {
    let request = run.request(&REGISTRY).unwrap();
    let adapters: [&dyn Adapter; 4] = [&OpenAiChat::new(), &OpenAi::new(), &Anthropic::new(), &Gemini::new()];
    for adapter in adapters {
        assert_json(&adapter.request("claude-opus-5-5", &request).unwrap().body);
    }
}
