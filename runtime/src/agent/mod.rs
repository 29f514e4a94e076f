//! The loop: a state machine without I/O, its tokio driver, and conversations.

mod builder;
mod conversation;
mod driver;
mod error;
mod record;
mod run;
mod stream;
mod turn;

use std::fmt;
use std::sync::Arc;

pub use builder::AgentBuilder;
pub use conversation::{Conversation, ReplyStatus};
pub use error::{AgentError, AgentErrorKind};
pub(crate) use record::{Entry, Recorder, Snapshot, Unrecorded};
pub(crate) use run::{DeclaredTool, Recovered, Recovery};
pub use run::{Next, PendingCall, Run, Step, Stop};
pub use stream::{RunEvent, RunStream};
pub use turn::Turn;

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
pub struct Agent(Arc<builder::Config>);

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
        Turn::alone(self.conversation(), turn::Start::Prompt(prompt.into()))
    }

    /// Goes on with a run that paused or met an error, in this process or another.
    pub fn resume(&self, run: Run) -> Turn<'static> {
        Turn::alone(self.restore(run), turn::Start::Resume)
    }

    /// Starts a conversation.
    pub fn conversation(&self) -> Conversation {
        self.restore(Run::blank())
    }

    /// Takes up the conversation that `run` ended, [saved](Conversation::save) or loaded from a log.
    ///
    /// The agent may have another model or provider than the one that began it.
    pub fn restore(&self, run: Run) -> Conversation {
        Conversation::new(self.clone(), run)
    }

    /// The executor of the default tools. Its [events](Executor::events) cover every run of this agent.
    pub fn executor(&self) -> &Executor {
        &self.0.executor
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("model", &self.0.model).field("executor", self.executor()).finish_non_exhaustive()
    }
}
