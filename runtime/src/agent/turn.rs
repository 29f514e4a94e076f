//! A run that is about to start, and the ways to wait for it.

use std::future::IntoFuture;
use std::pin::Pin;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::driver::Driver;
use super::run::{AnswerFormat, check_budget};
use super::stream::Outlet;
use super::{AgentError, AgentErrorKind, Conversation, Entry, ReplyStatus, Run, RunEvent, RunStream, Stop};
use crate::call::CancelToken;
use crate::executor::{CallEvent, Executor, Prior, Sink, Terms};
use crate::model::{Model, Prompt, Settings};
use crate::sync::{BoxFuture, unless};

const OPENING: &str = "[The conversation begins. You speak first.]";

pub(super) enum Start {
    Prompt(Prompt),
    Open,
    Resume,
    /// A reply to the background results that are waiting.
    Reply,
}

enum Home<'c> {
    Alone(Box<Conversation>),
    In(&'c mut Conversation),
}

/// A run that has not started. Set what is particular to it, and then await it, [stream](Self::stream) it or
/// [block](Self::blocking) on it.
#[must_use = "a turn does nothing until it is awaited"]
pub struct Turn<'c> {
    home: Home<'c>,
    start: Start,
    options: Options,
}

struct Options {
    profile: Option<String>,
    settings: Settings,
    format: Option<AnswerFormat>,
    terms: Terms<'static>,
}

impl<'c> Turn<'c> {
    pub(super) fn alone(conversation: Conversation, start: Start) -> Self {
        Self::new(Home::Alone(Box::new(conversation)), start)
    }

    pub(super) fn within(conversation: &'c mut Conversation, start: Start) -> Self {
        Self::new(Home::In(conversation), start)
    }

    fn new(home: Home<'c>, start: Start) -> Self {
        Self {
            home,
            start,
            options: Options { profile: None, settings: Settings::new(), format: None, terms: Terms::PLAIN },
        }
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

    /// Gives this run's tools a value to take as [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.options.terms.state.insert(value);
        self
    }

    /// Stops the run, with a valid history, when `token` is cancelled.
    pub fn cancel_on(mut self, token: CancelToken) -> Self {
        self.options.terms.cancel = Some(token);
        self
    }

    /// Asks for a final answer of type `T`, to read with [`Run::answer_as`].
    ///
    /// It is mended and checked as arguments are, and goes back to the model when it is wrong.
    pub fn expect_answer<T: DeserializeOwned + JsonSchema + Send + 'static>(mut self) -> Self {
        self.options.format = Some(AnswerFormat::of::<T>());
        self
    }

    /// Runs as a stream of events.
    pub fn stream(self) -> RunStream<'c> {
        self.events(true)
    }

    /// Runs to the end on a runtime of its own, for programs that have none.
    ///
    /// Background calls do not outlive that runtime. A sync tool that is stuck past its time-out is left behind.
    pub fn blocking(self) -> Result<Run, AgentError> {
        crate::sync::block_on(self.go(None)).map_err(|error| AgentError::new(AgentErrorKind::Io, error))?
    }

    /// Without `wants_deltas` the model is not asked to stream, and each reply comes as one piece.
    pub(crate) fn events(self, wants_deltas: bool) -> RunStream<'c> {
        RunStream::new(wants_deltas, |outlet| self.go(Some(outlet)))
    }

    fn go(self, outlet: Option<Outlet>) -> BoxFuture<'c, Result<Run, AgentError>> {
        let Self { mut home, start, options } = self;
        Box::pin(async move {
            let (conversation, is_alone) = match &mut home {
                Home::Alone(conversation) => (&mut **conversation, true),
                Home::In(conversation) => (&mut **conversation, false),
            };
            let outcome = conversation.take_turn(start, options, outlet, is_alone).await;
            let run = match home {
                Home::Alone(conversation) => conversation.run,
                Home::In(conversation) => conversation.run.clone(),
            };
            match outcome {
                Ok(()) => Ok(run),
                Err(error) => Err(error.with_run(run)),
            }
        })
    }
}

impl<'c> IntoFuture for Turn<'c> {
    type Output = Result<Run, AgentError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'c>>;

    fn into_future(self) -> Self::IntoFuture {
        self.go(None)
    }
}

impl Conversation {
    async fn take_turn(
        &mut self,
        start: Start,
        options: Options,
        outlet: Option<Outlet>,
        is_alone: bool,
    ) -> Result<(), AgentError> {
        let executor = self.executor_for(options.profile)?;
        self.run.hold_mail(executor.jobs().take_updates());
        let mut report = self.report_on(&start);
        let (state, waits_for_approval) = (options.terms.state.or(&self.state), self.agent.0.pauses);
        let sink = self.sink(outlet.clone());
        let terms =
            Terms { state, sink, can_wait: true, waits_for_approval, detached: outlet.is_some(), ..options.terms };
        // Results from outside pass the hooks first, since a new prompt or a cancellation would close their step.
        for given in self.run.planned().iter().flatten().filter(|planned| matches!(planned.prior, Prior::Given(_))) {
            self.run.settle(executor.settle(&given.call, &given.prior, &terms).await.into_result(&given.call))?;
        }
        // If it is cancelled while its tools are prepared, the driver stops the run.
        if !unless(self.start(start, options.settings, &executor), terms.cancelled()).await.unwrap_or(Ok(true))? {
            return Ok(());
        }
        if let Some(format) = options.format {
            self.run.set_format(format, self.agent.0.model.capabilities().structured_output)?;
        }

        if std::mem::take(&mut self.is_fresh) {
            self.run.mark_unrecorded();
        }

        let started = tokio::time::Instant::now();
        Driver {
            agent: &self.agent,
            executor,
            run: &mut self.run,
            terms,
            outlet,
            started,
            is_driving: true,
            has_lost_log: false,
        }
        .drive(is_alone)
        .await?;
        if self.run.stop() != Some(&Stop::Cancelled) {
            report.ends_as(ReplyStatus::Completed);
        }
        Ok(())
    }

    /// Passes calls' events to the stream, and a background call's end to the log, since it may come between turns.
    fn sink(&self, outlet: Option<Outlet>) -> Option<Sink> {
        let (recorder, conversation) = (self.agent.0.recorder.clone(), self.run.conversation_id().to_owned());
        (outlet.is_some() || recorder.is_some()).then(|| {
            Arc::new(move |event| {
                if let (Some(recorder), CallEvent::Ended { id, result, .. }) = (&recorder, &event)
                    && result.call().id() != id
                {
                    drop(recorder.record(&conversation, Entry::Mail(result.clone())));
                }
                outlet.iter().for_each(|outlet| outlet.send(RunEvent::Call(event.clone())));
            }) as _
        })
    }

    fn executor_for(&mut self, profile: Option<String>) -> Result<Executor, AgentError> {
        if !self.run.history().is_empty() && profile.is_some() && profile != self.run.profile {
            let message = "a conversation keeps the profile that it began with; start another one, or narrow it with `callable_if`";
            return Err(AgentError::new(AgentErrorKind::Settings, message));
        }
        let profile = profile.or_else(|| self.run.profile.clone());
        let executor = self.executor.with_tools_of(self.agent.profile(profile.as_deref())?);
        self.run.profile = profile;
        Ok(executor)
    }

    /// Brings the run to its first step. False when there is nothing to do.
    async fn start(&mut self, start: Start, settings: Settings, executor: &Executor) -> Result<bool, AgentError> {
        let prompt = match &start {
            Start::Resume => {
                let settings = settings.or(&self.run.settings).or(&self.agent.0.settings);
                check_budget(&settings)?;
                self.run.settings = settings;
                let is_open = self.run.stop().is_none_or(|stop| *stop == Stop::Paused);
                if is_open {
                    executor.prepare().await.map_err(|error| AgentError::new(AgentErrorKind::Prepare, error))?;
                    self.run.reattach(executor.registry())?;
                }
                return Ok(is_open);
            }
            Start::Reply if !self.owes_reply() => return Ok(false),
            Start::Reply => {
                let ids: Vec<_> = self.run.mail().iter().map(|result| result.call().id()).collect();
                let tool = self.run.mail().first().and_then(|result| executor.registry().get(result.call().name()));
                executor.templates().deferred_reply_text(tool.as_ref(), &ids.join(", ")).into()
            }
            Start::Open => OPENING.into(),
            Start::Prompt(prompt) => prompt.clone(),
        };
        // Changed instructions would void the provider's signatures, so those of the first turn stay unless replaced.
        let kept = Settings { instructions: self.run.settings.instructions.clone(), ..Settings::new() };
        self.run.begin(prompt, settings.or(&kept).or(&self.agent.0.settings))?;
        if matches!(start, Start::Open) {
            self.run.mark_opening();
        }
        Ok(true)
    }
}
