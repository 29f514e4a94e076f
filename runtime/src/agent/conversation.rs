//! A history that lasts across prompts, with its background work.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::reply::ReplyListener;
use super::store::Recorder;
use super::{Agent, AgentError, ReplyStatus, Run};
use crate::call::Scope;
use crate::executor::{Executor, Jobs, Templates};
use crate::model::Message;

/// An agent with a history and running calls that last across prompts.
///
/// Nothing happens between its turns but the background calls themselves. Their results enter the history before the
/// next request, or get a [reply](Self::reply) of their own. Dropping it ends those calls.
///
/// ```
/// # async fn example(agent: toolwright::Agent) -> Result<(), toolwright::AgentError> {
/// let mut conversation = agent.conversation();
/// conversation.prompt("Start the export.").await?;
/// conversation.wait_idle().await?;
/// let saved = conversation.save().to_json();
/// let mut later = agent.restore(toolwright::Run::from_json(&saved)?);
/// later.prompt("How did it go?").await?;
/// # Ok(()) }
/// ```
pub struct Conversation {
    pub(super) agent: Agent,
    /// A fork, so that the running calls are this conversation's alone.
    pub(super) executor: Executor,
    pub(super) run: Run,
    pub(super) scope: Scope,
    pub(super) recorder: Option<Recorder>,
    pub(super) reply_listener: Option<ReplyListener>,
    /// Whether it was asked to take an owner other than the one that it has.
    has_refused_owner: bool,
}

impl Conversation {
    pub(super) fn new(agent: Agent, mut run: Run, recorder: Option<Recorder>) -> Self {
        run.give_up_running_calls();
        let mut executor = agent.executor().fork();
        if let Some(recorder) = recorder.clone() {
            executor.set_on_final_result(Arc::new(move |result| {
                let recorder = recorder.clone();
                Box::pin(async move { recorder.record_arrival(result).await })
            }));
        }
        Self { agent, executor, run, scope: Scope::new(), recorder, reply_listener: None, has_refused_owner: false }
    }

    /// Runs every turn in `scope`, on top of any state given before. A turn's own values win.
    #[must_use]
    pub fn with_scope(mut self, scope: Scope) -> Self {
        self.scope = scope.within(&self.scope);
        self
    }

    /// Gives every turn's tools a value to take as [`State<T>`](crate::State).
    #[must_use]
    pub fn with_state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.scope = self.scope.with_state(value);
        self
    }

    /// Gives it an owner's key, such as a user's id, by which a store [lists](Agent::list) it.
    ///
    /// The key is stored by the next turn. A conversation that has another owner keeps it, and every turn, write or
    /// reload of this copy then fails with an error of kind `Settings`. Reading it is not guarded: compare
    /// [`Run::owner`] with the user who is asking.
    #[must_use]
    pub fn with_owner(mut self, key: impl Into<String>) -> Self {
        if self.run.set_owner(key).is_err() {
            self.has_refused_owner = true;
        }
        self
    }

    /// Sets the texts about background work that neither a toolset nor the agent sets.
    #[must_use]
    pub fn with_templates(mut self, templates: &Templates) -> Self {
        self.executor.set_templates(self.agent.executor().templates().or(templates));
        self
    }

    /// Reports each reply to background results, with the ids of those results.
    #[must_use]
    pub fn on_reply(mut self, listener: impl Fn(&[String], ReplyStatus) + Send + Sync + 'static) -> Self {
        self.reply_listener = Some(Arc::new(listener));
        self
    }

    /// Waits until background results are owed a [reply](Self::reply), and is true, or until none can come.
    ///
    /// It is safe to drop, so it suits a `select!` beside the user's input.
    pub async fn wait_for_results(&self) -> bool {
        self.is_between_turns() && (!self.run.waiting_results().is_empty() || self.jobs().wait_for_update().await)
    }

    /// The messages so far, as any provider accepts them.
    pub fn history(&self) -> &[Message] {
        self.run.history()
    }

    /// The last turn.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The last turn, to decide on its pending calls.
    pub fn run_mut(&mut self) -> &mut Run {
        &mut self.run
    }

    /// Its running calls.
    pub fn jobs(&self) -> &Jobs {
        self.executor.jobs()
    }

    /// The state to store and [restore](Agent::restore), with any results that are waiting. This is also how a
    /// conversation serialises. Once restored, a call that was still running is reported as having an unknown outcome.
    pub fn save(&self) -> Run {
        let mut run = self.run.clone();
        run.hold(self.jobs().waiting_updates());
        run
    }

    pub(super) fn check_owner(&self) -> Result<(), AgentError> {
        if self.has_refused_owner { Err(AgentError::another_owner()) } else { Ok(()) }
    }

    fn is_between_turns(&self) -> bool {
        self.run.open_step().is_none()
    }

    pub(super) fn owes_reply(&self) -> bool {
        self.is_between_turns() && !self.run.waiting_results().is_empty()
    }
}

impl Serialize for Conversation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.save().serialize(serializer)
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conversation")
            .field("id", &self.run.conversation_id())
            .field("run", &self.run)
            .finish_non_exhaustive()
    }
}
