//! A history that lasts across prompts, with its background work.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::turn::Start;
use super::{Agent, AgentError, Run, Turn};
use crate::call::StateMap;
use crate::executor::{Executor, Jobs, Templates};
use crate::model::{Message, Prompt};
use crate::sync::catch;

/// What became of the reply that waiting background results are owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReplyStatus {
    /// Results are waiting, and share one reply. One of the other three follows.
    Scheduled,
    /// The model replied to them.
    Completed,
    /// The reply was cancelled, dropped or failed. The results are in the history.
    Interrupted,
    /// The user spoke first, so the results went along with that prompt.
    Skipped,
}

type Listener = Arc<dyn Fn(&[String], ReplyStatus) + Send + Sync>;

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
    pub(super) state: StateMap,
    /// Until its first turn, its run may have been recorded in another log than this agent's.
    pub(super) is_fresh: bool,
    listener: Option<Listener>,
}

impl Conversation {
    pub(super) fn new(agent: Agent, mut run: Run) -> Self {
        run.give_up_background_calls();
        Self {
            executor: agent.executor().fork(),
            agent,
            run,
            state: StateMap::default(),
            is_fresh: true,
            listener: None,
        }
    }

    /// Gives every turn's tools a value to take as [`State<T>`](crate::State).
    #[must_use]
    pub fn with_state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.state.insert(value);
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
        self.listener = Some(Arc::new(listener));
        self
    }

    /// A turn for the user's next prompt. Calls that are still pending from the last turn are abandoned.
    pub fn prompt(&mut self, prompt: impl Into<Prompt>) -> Turn<'_> {
        Turn::within(self, Start::Prompt(prompt.into()))
    }

    /// A turn in which the model speaks first. Tools marked `ignore_on_enter` cannot be called in it.
    pub fn open(&mut self) -> Turn<'_> {
        Turn::within(self, Start::Open)
    }

    /// Goes on with the last turn, after a pause or an error.
    pub fn resume(&mut self) -> Turn<'_> {
        Turn::within(self, Start::Resume)
    }

    /// One reply to all the background results that are waiting. With none, the outcome is the last turn's.
    pub fn reply(&mut self) -> Turn<'_> {
        Turn::within(self, Start::Reply)
    }

    /// Waits until background results are owed a [reply](Self::reply), and is true, or until none can come.
    ///
    /// It is safe to drop, so it suits a `select!` beside the user's input.
    pub async fn wait_for_results(&self) -> bool {
        self.is_between_turns() && (!self.run.mail().is_empty() || self.jobs().wait_for_update().await)
    }

    /// Replies to background results as they come, until nothing is running or the conversation pauses.
    pub async fn wait_idle(&mut self) -> Result<Vec<Run>, AgentError> {
        let mut replies = Vec::new();
        while self.wait_for_results().await {
            replies.push(self.reply().await?);
        }
        Ok(replies)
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
        run.hold_mail(self.jobs().waiting_updates());
        run
    }

    fn is_between_turns(&self) -> bool {
        self.run.planned().is_none()
    }

    pub(super) fn owes_reply(&self) -> bool {
        self.is_between_turns() && !self.run.mail().is_empty()
    }

    pub(super) fn report_on(&self, start: &Start) -> Report {
        let ids = || self.run.mail().iter().map(|result| result.call().id().to_owned()).collect();
        let listener = self.listener.clone().filter(|_| self.owes_reply() && !matches!(start, Start::Resume));
        let mut report = Report(listener.map(|listener| (listener, ids())));
        report.tell(ReplyStatus::Scheduled);
        if !matches!(start, Start::Reply) {
            report.ends_as(ReplyStatus::Skipped);
        }
        report
    }
}

/// Tells the listener exactly once how a scheduled reply ended.
pub(super) struct Report(Option<(Listener, Vec<String>)>);

impl Report {
    fn tell(&self, status: ReplyStatus) {
        self.0.iter().for_each(|(listener, ids)| _ = catch(|| listener(ids, status)));
    }

    pub(super) fn ends_as(&mut self, status: ReplyStatus) {
        self.tell(status);
        self.0 = None;
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.tell(ReplyStatus::Interrupted);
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
