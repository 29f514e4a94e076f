//! Helpers that several test modules share.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use toolwright::model::{Message, Reply};
use toolwright::{Context, ErrorKind, Registry, Run, Tool, ToolCall, ToolError, ToolResult, ToolSource, tool};

/// Arguments for a tool of two integers, such as `multiply`.
pub const TWO_AND_THREE: &str = r#"{"a": 2, "b": 3}"#;

/// An empty list of texts. Unlike `is_empty`, a comparison with it shows what was there instead.
pub const NOTHING: [&str; 0] = [];

/// Multiply two integers.
#[tool(read_only)]
pub async fn multiply(a: i64, b: i64) -> i64 {
    a * b
}

pub fn registry_of(tools: impl IntoIterator<Item = impl ToolSource>) -> Registry {
    Registry::builder().with_all(tools).build().unwrap()
}

/// The direct call of a tool that never waits, which needs no runtime.
pub fn call_now(registry: &Registry, name: &str, arguments: &str) -> ToolResult {
    registry.call(&ToolCall::new(name, arguments)).now_or_never().unwrap()
}

/// The direct call of `tool`, in a registry of its own.
pub fn run(tool: Tool, arguments: &str) -> ToolResult {
    call_now(&registry_of([tool.clone()]), tool.name(), arguments)
}

pub fn call(name: &str, id: &str, arguments: &str) -> ToolCall {
    ToolCall::new(name, arguments).with_id(id)
}

/// Calls without arguments, each with its position as its id.
pub fn calls(names: &[&str]) -> Vec<ToolCall> {
    names.iter().enumerate().map(|(index, name)| call(name, &index.to_string(), "{}")).collect()
}

pub fn reply_of(calls: impl IntoIterator<Item = ToolCall>) -> Reply {
    let mut reply = Reply::default();
    for call in calls {
        reply = reply.with_call(call);
    }
    reply
}

/// The kind of the result's error, or `None` for a success.
pub fn kind(result: &ToolResult) -> Option<ErrorKind> {
    result.error().map(ToolError::kind)
}

pub fn kinds<'r>(results: impl IntoIterator<Item = &'r ToolResult>) -> Vec<Option<ErrorKind>> {
    results.into_iter().map(kind).collect()
}

pub fn call_ids<'r>(results: impl IntoIterator<Item = &'r ToolResult>) -> Vec<&'r str> {
    results.into_iter().map(|result| result.call().id()).collect()
}

pub fn texts<'r>(results: impl IntoIterator<Item = &'r ToolResult>) -> Vec<&'r str> {
    results.into_iter().map(ToolResult::text).collect()
}

pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// The run as another process would have it: saved as JSON, and read back.
pub fn reloaded(run: &Run) -> Run {
    Run::from_json(&run.to_json()).unwrap()
}

/// How many tasks the test's runtime has.
pub fn alive_tasks() -> usize {
    tokio::runtime::Handle::current().metrics().num_alive_tasks()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// The result is an error which admits that the call may have had its effect.
#[track_caller]
pub fn assert_outcome_unknown(result: &ToolResult) {
    let Some(error) = result.error() else { panic!("not an error: {result:?}") };
    assert!(error.is_outcome_unknown(), "the outcome is known: {result:?}");
}

/// What happened, in order.
#[derive(Clone, Default)]
pub struct Trace(Arc<Mutex<Vec<String>>>);

impl Trace {
    pub fn push(&self, entry: impl Into<String>) {
        self.0.lock().unwrap().push(entry.into());
    }

    /// Notes `start ID`.
    pub fn start(&self, call: &ToolCall) {
        self.push(format!("start {}", call.id()));
    }

    /// Notes `end ID`.
    pub fn end(&self, call: &ToolCall) {
        self.push(format!("end {}", call.id()));
    }

    pub fn entries(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    /// The ids of the calls that started, in that order.
    pub fn started(&self) -> Vec<String> {
        self.ids_after("start ")
    }

    /// The ids of the calls that ran to their end, in that order.
    pub fn finished(&self) -> Vec<String> {
        self.ids_after("end ")
    }

    fn ids_after(&self, prefix: &str) -> Vec<String> {
        let mut ids = Vec::new();
        for entry in self.entries() {
            if let Some(id) = entry.strip_prefix(prefix) {
                ids.push(id.to_owned());
            }
        }
        ids
    }

    /// A tool that notes its start, waits for `seconds`, notes its end, and returns whatever arguments it was given.
    pub fn tool(&self, name: &str, seconds: u64) -> Tool {
        let trace = self.clone();
        Tool::from_fn(name, move |arguments: serde_json::Map<String, Value>, context: Context| {
            let trace = trace.clone();
            async move {
                trace.start(context.call());
                if seconds > 0 {
                    pass(seconds).await;
                }
                trace.end(context.call());
                Ok(arguments)
            }
        })
    }
}

/// Each call has a unique id, an object for arguments, and exactly one result in the very next message.
#[track_caller]
pub fn assert_valid(history: &[Message]) {
    let mut ids = HashSet::new();
    let mut messages = history.iter();
    while let Some(message) = messages.next() {
        match message {
            Message::Assistant(reply) if !reply.calls().is_empty() => {
                let Some(Message::Results(results)) = messages.next() else {
                    panic!("calls without results: {history:#?}")
                };
                let answered = results.iter().map(ToolResult::call);
                assert!(answered.eq(reply.calls()), "the results do not match the calls: {history:#?}");
                for call in reply.calls() {
                    let id = call.id();
                    assert!(ids.insert(id), "the id {id:?} is used twice: {history:#?}");
                    assert!(json(call.arguments()).is_object(), "the arguments of {id:?} are no object: {history:#?}");
                }
            }
            Message::Results(_) => panic!("results without calls: {history:#?}"),
            _ => {}
        }
    }
}

pub fn results_in(history: &[Message]) -> Vec<&ToolResult> {
    let mut all = Vec::new();
    for message in history {
        if let Message::Results(results) = message {
            all.extend(results.iter());
        }
    }
    all
}

/// The program in `probe.rs`, with no log or key of the machine's own.
pub fn probe(arguments: &[&str]) -> std::process::Command {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_probe"));
    command.args(arguments).env_clear().stdin(std::process::Stdio::null());
    command
}

/// Runs the calling test again in a child process, where `test` has 512 MiB of memory and a stack of 2 MiB.
///
/// Too much of either aborts the child. Endless work is ended by a cap on processor time, which no passing test nears.
#[track_caller]
pub fn contained<F: FnOnce() + Send + 'static>(test: F) {
    const IS_CHILD: &str = "TOOLWRIGHT_TEST_IS_CONTAINED";
    if std::env::var_os(IS_CHILD).is_some() {
        return std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
    }
    let name = std::any::type_name::<F>().trim_start_matches("suite::").trim_end_matches("::{{closure}}");
    let output = std::process::Command::new("sh")
        .args(["-c", r#"ulimit -d 524288 && ulimit -t 240 && exec "$0" --exact "$1" --nocapture"#])
        .arg(std::env::current_exe().unwrap())
        .arg(name)
        .env(IS_CHILD, "1")
        .env("RUST_BACKTRACE", "0")
        .output()
        .unwrap();
    let said = format!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && said.contains("1 passed"), "{}:\n{said}", output.status);
}

/// Runs a future on a runtime with one worker, for a test that is [`contained`].
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// A tool that takes whatever `schema` allows, and says `ran`.
pub fn raw_tool(schema: Value) -> Tool {
    Tool::from_fn("raw", async |_: Value, _| Ok("ran")).with_raw_schema(schema)
}

/// An object with `count` keys such as `k7`.
pub fn keyed(count: usize, value: impl Fn(usize) -> Value) -> Value {
    Value::Object((0..count).map(|index| (format!("k{index}"), value(index))).collect())
}

/// A reference to the definition `k7`, or whichever has this index.
pub fn reference(index: usize) -> Value {
    serde_json::json!({"$ref": format!("#/$defs/k{index}")})
}
