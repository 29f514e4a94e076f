//! Where features meet: scripts, sub-agents, MCP, search, compaction, secrets and limits. This file has what they share.

mod compacted;
mod cut;
mod external;
mod mounted;
mod outcomes;
mod pauses;
mod secrets;
mod served;

use std::time::Duration;

use serde_json::{Map, Value, json};
use toolwright::code::CodeMode;
use toolwright::mcp::{McpRequest, McpServer};
use toolwright::model::Model;
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, AgentBuilder, Executor, Registry, Run, RunEvent, Tool, ToolCall, ToolSource, Turn};

use crate::mcp_client::eventually;
use crate::support::*;

/// A time-out within which a script and its sub-agent reach their tool, even on a busy machine.
const SHORT: Duration = Duration::from_secs(2);
const ASK_CLERK: &str = "return await tools.clerk({prompt: 'Bill Ada.'});";

fn saying(name: &str, text: impl Into<String>) -> Tool {
    let text: String = text.into();
    Tool::from_fn(name, move |_: Map<String, Value>, _| std::future::ready(Ok(text.clone())))
}

/// Notes `stopped` when it is dropped.
struct Stopping(Trace);

impl Drop for Stopping {
    fn drop(&mut self) {
        self.0.push("stopped");
    }
}

/// A tool `charge` that notes `started`, never ends, and notes `stopped` when it is dropped.
fn hanging_charge(trace: &Trace) -> Tool {
    let trace = trace.clone();
    Tool::from_fn("charge", move |_: Map<String, Value>, _| {
        let trace = trace.clone();
        async move {
            trace.push("started");
            let _stopping = Stopping(trace);
            std::future::pending::<()>().await;
            Ok("done")
        }
    })
}

async fn wait_for(trace: &Trace, entry: &str) {
    eventually(|| trace.entries().iter().any(|noted| noted == entry)).await;
}

fn scripts(tools: impl IntoIterator<Item = impl ToolSource>) -> Registry {
    registry_of([CodeMode::new(registry_of(tools))])
}

fn clerk(model: impl Model, tools: impl Into<Executor>) -> Tool {
    Agent::builder(model).tools(tools).build().unwrap().as_tool("clerk", "Bills a customer.")
}

fn clerk_call() -> ToolCall {
    call("clerk", "clerk", r#"{"prompt": "Bill Ada."}"#)
}

/// A clerk's model, which charges once.
fn charging() -> ScriptedModel {
    ScriptedModel::new().call("charge", r#"{"cents":60}"#).text("Billed.")
}

/// A model that makes this call, and then answers.
fn calling(call: ToolCall) -> ScriptedModel {
    ScriptedModel::new().reply(reply_of([call])).text("Done.")
}

fn pausing_agent(model: impl Model, tools: impl Into<Executor>) -> AgentBuilder {
    Agent::builder(model).tools(tools).pause_for_approval()
}

fn all_it_read(model: &ScriptedModel) -> String {
    let histories: Vec<_> = model.requests().into_iter().map(|request| request.history).collect();
    serde_json::to_string(&histories).unwrap()
}

async fn events_of(turn: Turn<'_>) -> (Vec<RunEvent>, Run) {
    let mut stream = turn.stream();
    let mut events = Vec::new();
    while let Some(event) = stream.next().await {
        events.push(event);
    }
    (events, stream.finish().await.unwrap())
}

/// The text that an MCP client gets for a script.
async fn served_script(server: McpServer, code: &str) -> String {
    let params = json!({"name": "run_code", "arguments": {"code": code}});
    let result = server.call_tool(params, McpRequest::new()).await.unwrap();
    result["content"][0]["text"].as_str().unwrap().to_owned()
}
