//! Tools and models for the tests of nested calls.

use serde_json::{Value, json};
use toolwright::code::CodeMode;
use toolwright::model::{Echo, Message, Model, ModelError, Reply, Request, Usage};
use toolwright::{Agent, AgentBuilder, Context, Executor, Registry, Run, Tool, ToolCall, ToolResult};

use crate::support::*;

/// Its tools note each effect, such as `charge {"cents":60}`.
#[derive(Clone, Default)]
pub struct Shop(pub Trace);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Charge {
    cents: u64,
}

impl Shop {
    pub fn effects(&self) -> Vec<String> {
        self.0.entries()
    }

    /// A tool that gives back whatever arguments it gets.
    pub fn tool(&self, name: &str) -> Tool {
        let trace = self.0.clone();
        Tool::from_fn(name, move |arguments: serde_json::Map<String, Value>, context: Context| {
            trace.push(format!("{} {}", context.call().name(), json!(arguments)));
            std::future::ready(Ok(arguments))
        })
    }

    pub fn charge(&self) -> Tool {
        let trace = self.0.clone();
        let charge = move |Charge { cents }, _| {
            trace.push(format!("charge {}", json!({"cents": cents})));
            std::future::ready(Ok(format!("charged {cents}")))
        };
        Tool::from_fn("charge", charge).needs_approval()
    }

    /// `reserve`, `charge`, which needs approval, and `ship`.
    pub fn tools(&self) -> Registry {
        registry_of([self.tool("reserve"), self.charge(), self.tool("ship")])
    }

    pub fn code(&self) -> Registry {
        registry_of([CodeMode::new(self.tools())])
    }

    /// A registry with `clerk`, an agent that has the shop's tools.
    pub fn clerk(&self) -> Registry {
        registry_of([planner(self.tools()).build().unwrap().as_tool("clerk", "Bills a customer.")])
    }
}

pub const RESERVED: &str = "reserve {}";
pub const CHARGED: &str = r#"charge {"cents":60}"#;
pub const SHIPPED: &str = "ship {}";

/// A script that reserves, charges and ships.
pub const FULFIL: &str =
    "await tools.reserve({}); const receipt = await tools.charge({cents: 60}); await tools.ship({}); return receipt;";

/// A plan that does the same, a step each.
pub fn fulfil_plan() -> String {
    json!([[["reserve", {}]], [["charge", {"cents": 60}]], [["ship", {}]]]).to_string()
}

/// The tokens of each of a [`Planner`]'s replies.
pub const REPLY_TOKENS: u64 = 100;

/// A model whose prompt lists its steps, each a list of `[name, arguments]`. After them it says the last results.
///
/// Like many real ones, it numbers its calls from 0 in each conversation.
pub struct Planner;

impl Model for Planner {
    fn name(&self) -> &str {
        "planner"
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let history = request.history();
        let start = history.iter().rposition(|message| matches!(message, Message::User(_))).unwrap();
        let Message::User(prompt) = &history[start] else { unreachable!() };
        let steps: Vec<Vec<(String, Value)>> = serde_json::from_str(prompt.text()).unwrap_or_default();
        let reply = match steps.get((history.len() - start) / 2) {
            Some(step) => {
                let numbered = step.iter().zip(results_in(history).len()..);
                reply_of(numbered.map(|((name, arguments), id)| call(name, &format!("c{id}"), &arguments.to_string())))
            }
            None => Echo.respond(request).await?,
        };
        Ok(reply.with_usage(Usage::new(REPLY_TOKENS, 0)))
    }
}

pub fn planner(tools: impl Into<Executor>) -> AgentBuilder {
    Agent::builder(Planner).tools(tools)
}

pub fn pausing(tools: impl Into<Executor>) -> Agent {
    planner(tools).pause_for_approval().build().unwrap()
}

/// A plan of one call.
pub fn plan(name: &str, arguments: Value) -> String {
    json!([[[name, arguments]]]).to_string()
}

pub fn script_plan(code: &str) -> String {
    plan("run_code", json!({"code": code}))
}

pub fn clerk_plan(prompt: &str) -> String {
    plan("clerk", json!({"prompt": prompt}))
}

pub fn script_call(code: &str) -> ToolCall {
    call("run_code", "script", &json!({"code": code}).to_string())
}

pub async fn run_script(tools: Registry, code: &str) -> ToolResult {
    Executor::new(registry_of([CodeMode::new(tools)])).call(&script_call(code)).await
}

pub fn pending_names(run: &Run) -> Vec<String> {
    run.pending().iter().map(|pending| pending.call.name().to_owned()).collect()
}

/// The run as another process would have it, with every pending call approved.
pub fn approved(run: &Run) -> Run {
    let mut run = reloaded(run);
    for pending in run.pending() {
        run.approve(pending.call.id()).unwrap();
    }
    reloaded(&run)
}

#[track_caller]
pub fn first_result(run: &Run) -> &ToolResult {
    run.results().next().unwrap()
}
