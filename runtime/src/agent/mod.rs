//! The loop: a state machine without I/O, its tokio driver, and conversations.

mod as_tool;
mod builder;
mod client;
mod conversation;
mod driver;
mod event;
mod reply;
mod run;
mod step_model;
pub mod store;
mod stored;
mod stream;
mod trace;
mod turn;

use std::fmt;
use std::sync::Arc;

pub use builder::AgentBuilder;
pub use client::{ClientEvent, ClientEventKind, ClientPending, ClientStream};
pub use conversation::Conversation;
pub use event::RunEvent;
pub use reply::ReplyStatus;
pub use run::{AgentError, AgentErrorKind, Next, Run, Step, Stop};
pub(crate) use run::{CallState, Header, OpenStep};
use store::Recorder;
pub use stream::RunStream;
use turn::Start;
pub use turn::Turn;

use crate::call::fresh_id;
use crate::executor::Executor;
use crate::model::{AnyModel, Model, Prompt};

/// A model and its tools: it asks, runs the calls, returns the results, and repeats until there is an answer.
///
/// An agent keeps nothing between runs, and clones are cheap. For a history that lasts, start a
/// [`conversation`](Self::conversation).
///
/// ```
/// use toolwright::model::Echo;
/// use toolwright::{Agent, Registry, tool};
///
/// /// Multiply two integers.
/// #[tool]
/// fn multiply(a: i64, b: i64) -> i64 { a * b }
///
/// let registry = Registry::builder().with(multiply_tool()).build()?;
/// let agent = Agent::builder(Echo).tools(registry).build()?;
/// let run = agent.run(r#"{"tool_calls": [{"name": "multiply", "arguments": {"a": 6, "b": 7}}]}"#).blocking()?;
/// assert_eq!(run.answer(), Some("42"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Agent(Arc<builder::AgentConfig>);

impl Agent {
    /// Starts an agent for this model.
    pub fn builder(model: impl Model) -> AgentBuilder {
        AgentBuilder::new(AnyModel::new(model))
    }

    /// A run for one prompt. Await it, or set more on it first.
    ///
    /// Background calls that are still running when it ends are [drained](crate::Jobs::drain), unless a toolset
    /// owns them.
    pub fn run(&self, prompt: impl Into<Prompt>) -> Turn<'static> {
        Turn::alone(self.conversation(), Start::Prompt(prompt.into()))
    }

    /// Goes on with a run that paused or met an error, in this process or another.
    pub fn resume(&self, run: Run) -> Turn<'static> {
        Turn::alone(self.restore(run), Start::Resume)
    }

    /// Starts a conversation.
    pub fn conversation(&self) -> Conversation {
        self.conversation_with_id(fresh_id("cv_"))
    }

    /// Starts a conversation under an id of your own. If a store has that id already, its first turn is a conflict.
    pub fn conversation_with_id(&self, id: impl Into<String>) -> Conversation {
        self.restore(Run::blank(id.into()))
    }

    /// Takes up the conversation that `run` ended, [saved](Conversation::save) or loaded from a store.
    ///
    /// The agent may have another model or provider than the one that began it. The conversation keeps its
    /// instructions and its tools' declarations until a turn [refreshes](Turn::refresh) them.
    pub fn restore(&self, run: Run) -> Conversation {
        Conversation::new(self.clone(), run, self.new_recorder())
    }

    /// The executor of the default tools. Its [events](Executor::events) cover every run of this agent.
    pub fn executor(&self) -> &Executor {
        &self.0.executor
    }

    fn new_recorder(&self) -> Option<Recorder> {
        self.0.recorder.as_ref().map(Recorder::fork)
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("model", &self.0.model).field("executor", self.executor()).finish_non_exhaustive()
    }
}
