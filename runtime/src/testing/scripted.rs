//! A model that follows a script.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::call::ToolCall;
use crate::model::{Capabilities, Message, Model, ModelError, ModelErrorKind, Reply, Request, ToolChoice};
use crate::sync::lock;

/// A model that gives the replies that it was told to, in order, and records its requests.
///
/// Clones share the script and the record, so keep one to look at. A request past the script's end is an error.
///
/// ```
/// use toolwright::Agent;
/// use toolwright::testing::ScriptedModel;
///
/// let model = ScriptedModel::new().call("search", r#"{"query": "tea"}"#).text("Nothing found.");
/// let run = Agent::builder(model.clone()).build()?.run("Find tea.").blocking()?;
/// assert_eq!((run.answer(), model.requests().len()), (Some("Nothing found."), 2));
/// # Ok::<(), toolwright::AgentError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScriptedModel {
    script: Arc<Mutex<VecDeque<Result<Reply, ModelError>>>>,
    requests: Arc<Mutex<Vec<RecordedRequest>>>,
    capabilities: Capabilities,
}

/// What a [`ScriptedModel`] was asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordedRequest {
    /// The system prompt.
    pub instructions: Option<String>,
    /// The messages.
    pub history: Vec<Message>,
    /// The names of the declared tools, in order.
    pub tools: Vec<String>,
    /// The names that could be called, when that was not all.
    pub callable: Option<Vec<String>>,
    /// The tool choice.
    pub tool_choice: ToolChoice,
}

impl ScriptedModel {
    /// An empty script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a reply of text alone.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.reply(Reply::new(text))
    }

    /// Adds a reply with one call.
    pub fn call(self, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        self.reply(Reply::default().with_call(ToolCall::new(name, arguments)))
    }

    /// Adds any reply, such as one with several calls or with ids of your own.
    pub fn reply(self, reply: Reply) -> Self {
        lock(&self.script).push_back(Ok(reply));
        self
    }

    /// Adds a failure.
    pub fn error(self, error: ModelError) -> Self {
        lock(&self.script).push_back(Err(error));
        self
    }

    /// Sets what it says it can do.
    pub fn with_capabilities(self, capabilities: Capabilities) -> Self {
        Self { capabilities, ..self }
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<RecordedRequest> {
        lock(&self.requests).clone()
    }
}

impl Model for ScriptedModel {
    fn name(&self) -> &str {
        "scripted"
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        lock(&self.requests).push(RecordedRequest {
            instructions: request.instructions().map(str::to_owned),
            history: request.history().to_vec(),
            tools: request.tools().iter().map(|tool| tool.name().to_owned()).collect(),
            callable: request.callable().map(<[_]>::to_vec),
            tool_choice: request.tool_choice().clone(),
        });
        lock(&self.script)
            .pop_front()
            .unwrap_or_else(|| Err(ModelError::new(ModelErrorKind::BadRequest, "the script has no more replies")))
    }
}
