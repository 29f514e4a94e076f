//! The agent that every check uses: a model that follows the plan in its prompt, and tools that note their effects.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use toolwright::model::{Message, Model, ModelError, ModelErrorKind, Reply, Request, Settings};
use toolwright::{Agent, AgentBuilder, Context, Registry, ToolCall, ToolError, toolbox};

use crate::effects::{Act, Effects};

/// A prompt: the calls of each step.
#[derive(Default, Serialize, Deserialize)]
pub struct Plan(Vec<Vec<(String, String)>>);

impl Plan {
    /// Adds a step, whose calls each take this long.
    pub fn then(mut self, tools: &[&str], millis: u64) -> Self {
        let arguments = format!(r#"{{"millis":{millis}}}"#);
        self.0.push(tools.iter().map(|tool| (tool.to_string(), arguments.clone())).collect());
        self
    }

    /// Steps that each give a result of this size.
    pub fn of_dumps(steps: usize, bytes: usize) -> Self {
        Self(
            (0..steps).map(|page| vec![("dump".to_owned(), format!(r#"{{"page":{page},"bytes":{bytes}}}"#))]).collect(),
        )
    }

    pub fn prompt(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

struct Planner;

impl Model for Planner {
    fn name(&self) -> &str {
        "planner"
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        for (messages_since, message) in request.history().iter().rev().enumerate() {
            let Message::User(prompt) = message else { continue };
            let Plan(steps) = serde_json::from_str(prompt.text()).unwrap_or_default();
            let Some(calls) = steps.get(messages_since / 2) else { return Ok(Reply::new("Done.")) };
            let mut reply = Reply::default();
            for (tool, arguments) in calls {
                reply = reply.with_call(ToolCall::new(tool, arguments));
            }
            return Ok(reply);
        }
        Err(ModelError::new(ModelErrorKind::BadRequest, "there is no prompt"))
    }
}

struct Shop(Effects);

#[toolbox(prefix = "")]
impl Shop {
    /// Look up an order.
    #[tool(read_only)]
    async fn look_up(&self, millis: u64, context: Context) -> Result<String, ToolError> {
        self.act(millis, &context).await
    }

    /// Write to the customer.
    #[tool]
    async fn notify(&self, millis: u64, context: Context) -> Result<String, ToolError> {
        self.act(millis, &context).await
    }

    /// Refund an order.
    #[tool(needs_approval)]
    async fn refund(&self, millis: u64, context: Context) -> Result<String, ToolError> {
        self.act(millis, &context).await
    }

    /// Give a page of letters that do not compress well.
    #[tool]
    async fn dump(&self, page: u64, bytes: usize) -> String {
        let mut letters = fastrand::Rng::with_seed(page);
        std::iter::repeat_with(|| letters.alphanumeric()).take(bytes).collect()
    }

    async fn act(&self, millis: u64, context: &Context) -> Result<String, ToolError> {
        let (conversation, call) = (context.scope().conversation_id().unwrap_or_default(), context.call());
        self.0.note(conversation, call.id(), Act::Started, call.arguments()).map_err(ToolError::internal)?;
        tokio::time::sleep(Duration::from_millis(millis)).await;
        self.0.note(conversation, call.id(), Act::Finished, call.arguments()).map_err(ToolError::internal)?;
        Ok(receipt(call))
    }
}

/// What a call that succeeds gives.
pub fn receipt(call: &ToolCall) -> String {
    format!("receipt for {}", call.id())
}

pub fn agent(effects: &Effects) -> Result<AgentBuilder> {
    let tools = Registry::builder().with(Shop(effects.clone())).build()?;
    Ok(Agent::builder(Planner).tools(tools).settings(Settings::new().max_steps(1_000)).pause_for_approval())
}
