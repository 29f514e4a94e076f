//! Helpers that several test modules share.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use toolwright::model::{Message, Reply};
use toolwright::{Context, ErrorKind, Registry, Tool, ToolCall, ToolError, ToolResult, ToolSource, tool};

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
    calls.into_iter().fold(Reply::default(), Reply::with_call)
}

pub fn kind(result: &ToolResult) -> Option<ErrorKind> {
    result.error().map(ToolError::kind)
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

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

/// What happened, in order.
#[derive(Clone, Default)]
pub struct Trace(Arc<Mutex<Vec<String>>>);

impl Trace {
    pub fn push(&self, entry: impl Into<String>) {
        self.0.lock().unwrap().push(entry.into());
    }

    pub fn entries(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn text(&self) -> String {
        self.entries().join(" ")
    }

    /// A tool that takes any arguments and `seconds`, notes `+ID` and `-ID` around that, and returns its arguments.
    pub fn tool(&self, name: &str, seconds: u64) -> Tool {
        let trace = self.clone();
        Tool::from_fn(name, move |arguments: serde_json::Map<String, Value>, context: Context| {
            let trace = trace.clone();
            async move {
                trace.push(format!("+{}", context.call().id()));
                if seconds > 0 {
                    pass(seconds).await;
                }
                trace.push(format!("-{}", context.call().id()));
                Ok(arguments)
            }
        })
    }
}

/// Each call has a unique id, an object for arguments, and exactly one result in the very next message.
#[track_caller]
pub fn assert_valid(history: &[Message]) {
    let (mut ids, mut messages) = (HashSet::new(), history.iter());
    while let Some(message) = messages.next() {
        match message {
            Message::Assistant(reply) if !reply.calls().is_empty() => {
                let Some(Message::Results(results)) = messages.next() else {
                    panic!("calls without results: {history:#?}")
                };
                assert!(results.iter().map(ToolResult::call).eq(reply.calls()), "{history:#?}");
                assert!(
                    reply.calls().iter().all(|call| ids.insert(call.id()) && json(call.arguments()).is_object()),
                    "{history:#?}"
                );
            }
            Message::Results(_) => panic!("results without calls: {history:#?}"),
            _ => {}
        }
    }
}

pub fn results_in(history: &[Message]) -> Vec<&ToolResult> {
    history
        .iter()
        .flat_map(|message| if let Message::Results(results) = message { &results[..] } else { &[] })
        .collect()
}

/// The program in `probe.rs`, with no log or key of the machine's own.
pub fn probe(arguments: &[&str]) -> std::process::Command {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_probe"));
    command.args(arguments).env_clear().stdin(std::process::Stdio::null());
    command
}
