//! A run that is about to start, and the ways to wait for it.

mod drive;
mod end;
mod options;
mod owed_reply;
mod start;

use std::fmt;
use std::future::IntoFuture;
use std::pin::Pin;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tracing::Instrument;

pub(super) use options::Start;
use options::{Extent, Options};

use super::driver::Listener;
use super::{AgentError, AgentErrorKind, Conversation, Run, RunStream, trace};
use crate::call::{CancelToken, Origin, Scope, fresh_id};
use crate::model::{Model, Prompt, Settings};
use crate::sync::BoxFuture;
use crate::tool::Holds;

/// A run that has not started. Set what is particular to it, and then await it, [stream](Self::stream) it or
/// [block](Self::blocking) on it.
#[must_use = "a turn does nothing until it is awaited"]
pub struct Turn<'c> {
    conversation: Ownership<'c>,
    start: Start,
    options: Options,
}

/// Whether a turn has its conversation to itself.
enum Ownership<'c> {
    /// It ends with the turn.
    Owned(Box<Conversation>),
    Borrowed(&'c mut Conversation),
}

impl Ownership<'_> {
    fn get(&mut self) -> &mut Conversation {
        match self {
            Self::Owned(conversation) => conversation,
            Self::Borrowed(conversation) => conversation,
        }
    }

    fn into_run(self) -> Run {
        match self {
            Self::Owned(conversation) => conversation.run,
            Self::Borrowed(conversation) => conversation.run.clone(),
        }
    }
}

impl Conversation {
    /// A turn for the user's next prompt. It cancels the calls that are still pending from the last turn.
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

    /// Replies to background results as they come, until nothing is running or the conversation pauses.
    pub async fn wait_idle(&mut self) -> Result<Vec<Run>, AgentError> {
        let mut replies = Vec::new();
        while self.wait_for_results().await {
            replies.push(self.reply().await?);
        }
        Ok(replies)
    }
}

impl<'c> Turn<'c> {
    pub(super) fn alone(conversation: Conversation, start: Start) -> Self {
        let options = Options { extent: Extent::LastRun, ..Options::default() };
        Self { conversation: Ownership::Owned(Box::new(conversation)), start, options }
    }

    fn within(conversation: &'c mut Conversation, start: Start) -> Self {
        Self { conversation: Ownership::Borrowed(conversation), start, options: Options::default() }
    }

    /// Uses a profile's tools instead of the default ones. A conversation keeps the profile of its first turn.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.options.profile = Some(name.into());
        self
    }

    /// Sets limits, budgets and sampling for this run, on top of the agent's.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.options.settings = settings.or(&self.options.settings);
        self
    }

    /// Runs this turn in `scope`, on top of any state and token given before. The ids are the run's own.
    pub fn scope(mut self, scope: Scope) -> Self {
        self.options.scope = scope.within(&self.options.scope);
        self
    }

    /// Gives this run's tools a value to take as [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.options.scope = self.options.scope.with_state(value);
        self
    }

    /// Stops the run, with a valid history, when `token` is cancelled.
    pub fn cancel_on(mut self, token: CancelToken) -> Self {
        self.options.scope = self.options.scope.cancel_on(token);
        self
    }

    /// Gives the conversation the agent's instructions and tools as they are now, instead of those that it began with.
    ///
    /// Use it after a deploy. Where that changes anything, the provider's cache starts again, and Claude's earlier
    /// reasoning is dropped. Where it does not, it costs nothing, so a service can ask for it on every turn.
    pub fn refresh(mut self) -> Self {
        self.options.refreshes = true;
        self
    }

    /// Asks for a final answer of type `T`, to read with [`Run::answer_as`].
    ///
    /// It is mended and checked as arguments are, and goes back to the model when it is wrong.
    pub fn expect_answer<T: DeserializeOwned + JsonSchema + Send + 'static>(mut self) -> Self {
        self.options.expect_answer = Some(match self.start {
            Start::Resume => Run::expect_answer_after_prompt::<T>,
            _ => Run::expect_answer::<T>,
        });
        self
    }

    /// Gives the new run an id of your own, so that a job which is tried again can tell whether its prompt was stored.
    ///
    /// An id that the conversation has had is an error of kind `Settings`. A run that is resumed keeps the id that it has.
    pub fn run_id(mut self, id: impl Into<String>) -> Self {
        self.options.run_id = id.into();
        self
    }

    /// Ends the turn after one request to the model and that reply's calls, for a job queue or a workflow engine.
    ///
    /// Unless the run has a [`stop`](Run::stop) by then, any process can resume it, and a stream has no event for its
    /// end. Background calls are waited for, since the next step may be made elsewhere.
    pub fn one_step(mut self) -> Self {
        self.options.extent = Extent::Step;
        self
    }

    /// Runs as a stream of events.
    pub fn stream(self) -> RunStream<'c> {
        self.events(true)
    }

    /// Runs to the end on a runtime of its own, for programs that have none.
    ///
    /// Background calls do not outlive that runtime. A sync tool that is stuck past its time-out is left behind.
    pub fn blocking(mut self) -> Result<Run, AgentError> {
        // It may run on another thread, which knows nothing of the locks that a tool on this one holds.
        self.options.scope = Holds::around(&self.options.scope).added_to(self.options.scope);
        crate::sync::block_on(self.into_future()).map_err(|error| AgentError::new(AgentErrorKind::Io, error))?
    }

    /// Without `wants_deltas` the model is not asked to stream, and each reply comes as one piece.
    pub(crate) fn events(mut self, wants_deltas: bool) -> RunStream<'c> {
        let origin = self.choose_ids();
        RunStream::new(origin, |outlet| {
            self.options.listener = Some(Listener { send: Arc::new(move |event| outlet.send(event)), wants_deltas });
            self.run_to_end()
        })
    }

    /// Fixes the run's id before it starts, so that its stream and its span can name it.
    fn choose_ids(&mut self) -> Origin {
        let run = &self.conversation.get().run;
        if let Start::Resume = self.start {
            self.options.run_id = run.id().to_owned();
        } else if self.options.run_id.is_empty() {
            self.options.run_id = fresh_id("run_");
        }
        Origin {
            conversation: Some(run.conversation_id().to_owned()),
            run: Some(self.options.run_id.clone()),
            parent: None,
        }
    }

    fn run_to_end(self) -> BoxFuture<'c, Result<Run, AgentError>> {
        let Self { conversation: mut ownership, start, options } = self;
        Box::pin(async move {
            let conversation = ownership.get();
            let span =
                trace::run_span(conversation.agent.0.model.name(), conversation.run.conversation_id(), &options.run_id);
            let steps_before = if let Start::Resume = start { conversation.run.steps().len() } else { 0 };

            let outcome = conversation.take_turn(start, &options).instrument(span.clone()).await;

            // A turn that ended before its run began leaves the last run in the conversation.
            let has_begun = conversation.run.id() == options.run_id;
            let new_steps = if has_begun { &conversation.run.steps()[steps_before..] } else { &[] };
            trace::record_run(&span, new_steps, outcome.as_ref().err());
            let is_between_steps =
                options.extent == Extent::Step && outcome.is_ok() && conversation.run.stop().is_none();
            if let Some(listener) = &options.listener
                && !is_between_steps
            {
                (listener.send)(conversation.last_event(outcome.as_ref().err(), &options));
            }
            match outcome {
                Ok(()) => Ok(ownership.into_run()),
                Err(error) => Err(error.with_run(ownership.into_run())),
            }
        })
    }
}

impl<'c> IntoFuture for Turn<'c> {
    type Output = Result<Run, AgentError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'c>>;

    fn into_future(mut self) -> Self::IntoFuture {
        self.choose_ids();
        self.run_to_end()
    }
}

impl fmt::Debug for Turn<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("start", &self.start).finish_non_exhaustive()
    }
}
