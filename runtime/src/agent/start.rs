//! One turn of a conversation: bringing its run to the first step, handing it to the driver, and leaving it in order.

use std::sync::Arc;

use tokio::time::Instant;

use super::driver::{Driver, Listener};
use super::reply::ScheduledReply;
use super::step_model::StepModel;
use super::store::{Recorder, StoreError, StoreErrorKind};
use super::{Agent, AgentError, AgentErrorKind, Conversation, ReplyStatus, Run, RunEvent, Step, Stop};
use crate::call::{Scope, Secrets, ToolCall, ToolResult};
use crate::executor::{Executor, Nest};
use crate::json::quoted;
use crate::model::{Model, Prompt, Settings};
use crate::sync::{Raced, alongside, catch, race};

#[derive(Debug)]
pub(super) enum Start {
    Prompt(Prompt),
    Open,
    Resume,
    /// A reply to the background results that are waiting.
    Reply,
}

/// How far a turn goes, and so what becomes of its background calls.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Extent {
    /// To the run's stop or pause. Background calls go on in the conversation.
    #[default]
    Run,
    /// The same, but no conversation outlives it, so background calls are drained.
    LastRun,
    /// One request and its calls. Another process may go on from there, so background calls are waited for.
    Step,
}

type ExpectAnswer = fn(&mut Run, bool) -> Result<(), AgentError>;

#[derive(Default)]
pub(super) struct Options {
    /// Empty until it is chosen.
    pub(super) run_id: String,
    pub(super) profile: Option<String>,
    pub(super) settings: Settings,
    pub(super) scope: Scope,
    pub(super) expect_answer: Option<ExpectAnswer>,
    pub(super) refreshes: bool,
    pub(super) extent: Extent,
    pub(super) listener: Option<Listener>,
}

/// A run while a driver has it. If the turn is dropped meanwhile, the run is abandoned, so that its history is valid.
struct InProgress<'r> {
    run: &'r mut Run,
    started: Instant,
    has_ended: bool,
}

impl Drop for InProgress<'_> {
    fn drop(&mut self) {
        self.run.add_duration(self.started.elapsed());
        if !self.has_ended {
            self.run.abandon();
        }
    }
}

impl Conversation {
    pub(super) async fn take_turn(&mut self, start: Start, options: &Options) -> Result<(), AgentError> {
        let executor = self.executor_for(options.profile.as_deref())?;
        let scope = options.scope.within(&self.scope);
        if let Some(recorder) = &mut self.recorder {
            recorder.begin_turn(scope.cancel_token());
        }
        self.run.hold(executor.jobs().take_updates());
        if !matches!(start, Start::Resume) && self.has_had_run(&options.run_id).await? {
            let message = format!("the conversation has had a run with the id {} already", quoted(&options.run_id));
            return Err(AgentError::new(AgentErrorKind::Settings, message));
        }
        if matches!(start, Start::Reply) && !self.owes_reply() {
            return Ok(());
        }
        if let Some(recorder) = &self.recorder {
            recorder.respect_lease(self.run.conversation_id()).await?;
        }
        if matches!(start, Start::Resume) && self.run.stop().is_some_and(|stop| *stop != Stop::Paused) {
            // There is nothing to do, but the store may not know yet that the run was abandoned.
            return self.record_end(Ok(()), options).await;
        }
        if let Some(recorder) = &self.recorder {
            recorder.adopt_arrivals(&mut self.run).await?;
        }
        let scheduled_reply = self.announce_reply(&start);
        self.pass_answers_through_hooks(&executor, &scope, options).await?;
        self.begin(start, options, &executor, &scope).await?;

        let lease = self.recorder.as_ref().and_then(|recorder| recorder.hold_lease(self.run.conversation_id()));
        let outcome = self.drive(&executor, &self.run.ids().within(&scope), options).await;
        let outcome = self.record_end(outcome, options).await;
        if let Some(lease) = lease {
            lease.end();
        }
        outcome?;
        if let Some(reply) = scheduled_reply {
            reply.end(self.reply_status());
        }
        Ok(())
    }

    async fn has_had_run(&self, id: &str) -> Result<bool, StoreError> {
        match &self.recorder {
            Some(recorder) if id != self.run.id() => recorder.saw_run(id).await,
            _ => Ok(id == self.run.id()),
        }
    }

    fn executor_for(&mut self, chosen: Option<&str>) -> Result<Executor, AgentError> {
        if !self.run.history().is_empty() && chosen.is_some() && chosen != self.run.profile() {
            let message = "a conversation keeps the profile that it began with; start another one, or narrow it with `callable_if`";
            return Err(AgentError::new(AgentErrorKind::Settings, message));
        }
        let profile = chosen.or(self.run.profile()).map(str::to_owned);
        let executor = self.executor.with_tools_of(self.agent.profile(profile.as_deref())?);
        self.run.set_profile(profile);
        Ok(executor)
    }

    /// Gives the reply that this turn makes to waiting background results, if anyone listens.
    fn announce_reply(&self, start: &Start) -> Option<ScheduledReply> {
        if !self.owes_reply() || matches!(start, Start::Resume) {
            return None;
        }
        let reply = ScheduledReply::announce(self.reply_listener.clone()?, self.waiting_ids());
        if matches!(start, Start::Reply) {
            return Some(reply);
        }
        reply.end(ReplyStatus::Skipped);
        None
    }

    fn waiting_ids(&self) -> Vec<String> {
        self.run.waiting_results().iter().map(|result| result.call().id().to_owned()).collect()
    }

    fn reply_status(&self) -> ReplyStatus {
        let says_nothing = |step: &Step| step.reply().text().trim().is_empty() && step.reply().calls().is_empty();
        match self.run.stop() {
            Some(Stop::Cancelled) => ReplyStatus::Interrupted,
            Some(Stop::Answer) if self.run.steps().iter().all(says_nothing) => ReplyStatus::Skipped,
            _ => ReplyStatus::Completed,
        }
    }

    /// Done first, since a new prompt or a cancellation would close their step without any hook.
    async fn pass_answers_through_hooks(
        &mut self,
        executor: &Executor,
        scope: &Scope,
        options: &Options,
    ) -> Result<(), AgentError> {
        let answers: Vec<_> = self.run.open_calls().into_iter().filter(ToolCall::is_answered).collect();
        if answers.is_empty() {
            return Ok(());
        }
        // Stored as they were given, so that the store can tell them from results that a stale copy made up.
        if let Some(recorder) = &self.recorder
            && let Err(error) = recorder.record(&self.run).await
        {
            if error.kind() == StoreErrorKind::Conflict {
                self.run.concede();
            }
            return Err(error.into());
        }
        let mut batch = executor.run(answers).scope(self.run.ids().within(scope));
        if let Some(Listener { send, .. }) = options.listener.clone() {
            batch = batch.on_event(move |event| send(RunEvent::Call(event)));
        }
        for result in batch.await {
            self.run.settle(result)?;
        }
        Ok(())
    }

    async fn begin(
        &mut self,
        start: Start,
        options: &Options,
        executor: &Executor,
        scope: &Scope,
    ) -> Result<(), AgentError> {
        let settings = self.settings_for(&start, options);
        match start {
            Start::Prompt(prompt) => self.run.begin(prompt, settings)?,
            Start::Open => self.run.open(settings)?,
            Start::Reply => self.run.begin(self.deferred_reply_prompt(executor), settings)?,
            Start::Resume => {
                self.run.set_settings(settings)?;
                // If it is cancelled while its tools are prepared, the driver stops the run.
                if let Raced::Finished(prepared) = race(executor.prepare(), scope.cancelled()).await {
                    prepared?;
                    self.run.reattach(executor)?;
                }
            }
        }
        self.run.set_ids(self.run.conversation_id().to_owned(), &options.run_id);
        if options.refreshes {
            self.run.refresh_tools();
        }
        if let Some(expect_answer) = options.expect_answer {
            expect_answer(&mut self.run, self.agent.0.model.capabilities().structured_output)?;
        }
        Ok(())
    }

    /// The turn's own, then what is kept of the last run's, then the agent's.
    fn settings_for(&self, start: &Start, options: &Options) -> Settings {
        let last = self.run.settings();
        let mut kept = match start {
            Start::Resume => last.clone(),
            _ => Settings::new(),
        };
        // Changed instructions void the provider's signatures and cache, so they stay unless that is asked for.
        kept.instructions = if options.refreshes { None } else { last.instructions.clone() };
        options.settings.clone().or(&kept).or(&self.agent.0.settings)
    }

    fn deferred_reply_prompt(&self, executor: &Executor) -> String {
        let first = self.run.waiting_results().first();
        let tool = first.and_then(|result| executor.all_tools().get(result.call().name()));
        executor.templates().deferred_reply_text(tool.as_ref(), &self.waiting_ids().join(", "))
    }

    async fn drive(&mut self, executor: &Executor, scope: &Scope, options: &Options) -> Result<(), AgentError> {
        let agent = &self.agent;
        let recorder = self.recorder.as_ref().map(Recorder::for_driver);
        let mut in_progress = InProgress { run: &mut self.run, started: Instant::now(), has_ended: false };
        let driver = Driver {
            run: in_progress.run,
            model: &StepModel { agent: agent.clone(), scope: scope.clone() },
            executor,
            scope,
            narrow: &|steps| agent.narrow(scope, executor, steps),
            should_stop: &|steps| agent.should_stop(steps, scope),
            without_handler: agent.0.without_handler,
            recorder: recorder.as_ref(),
            listener: options.listener.clone(),
            most_requests: if options.extent == Extent::Step { 1 } else { usize::MAX },
        };
        let outcome = driver.drive().await;
        if options.extent != Extent::Run {
            in_progress.run.post(end_background_calls(executor, scope, options.extent).await);
        }
        in_progress.has_ended = true;
        outcome
    }

    /// Gives the turn's own error if it has one, and otherwise the store's.
    async fn record_end(&self, outcome: Result<(), AgentError>, options: &Options) -> Result<(), AgentError> {
        let Some(recorder) = &self.recorder else { return outcome };
        if self.run.history().is_empty() {
            return outcome;
        }
        let error = match outcome {
            Ok(()) => match recorder.record(&self.run).await {
                Ok(()) => return Ok(()),
                Err(error) => AgentError::from(error),
            },
            Err(error) => error,
        };
        // What this process made of a run that another has taken over is not written.
        if error.store_error().is_some_and(|error| error.kind() == StoreErrorKind::Conflict) {
            return Err(error);
        }
        let message = self.masked_message(&error, options);
        if recorder.record_failure(&self.run, &message).await.is_err() {
            recorder.record_failure_later(self.run.clone(), message);
        }
        Err(error)
    }

    pub(super) fn masked_message(&self, error: &AgentError, options: &Options) -> String {
        let mut message = error.to_string();
        self.secrets(options).mask(&mut message);
        message
    }

    pub(super) fn secrets(&self, options: &Options) -> Secrets {
        let executor = self.agent.profile(self.run.profile()).unwrap_or(&self.executor);
        executor.secrets(&options.scope.within(&self.scope))
    }
}

async fn end_background_calls(executor: &Executor, scope: &Scope, extent: Extent) -> Vec<ToolResult> {
    let stop_on_cancel = async {
        scope.cancelled().await;
        executor.jobs().stop_all("the run was cancelled");
    };
    if extent == Extent::LastRun {
        executor.jobs().stop_cancellable();
    }
    alongside(executor.finish_jobs_in_time(), stop_on_cancel).await
}

impl Agent {
    /// `scope`, narrowed by `callable_if` for the step that follows `steps`.
    fn narrow(&self, scope: &Scope, executor: &Executor, steps: &[Step]) -> Scope {
        if self.0.callable_if.is_empty() {
            return scope.clone();
        }
        let rules = self.0.callable_if.clone();
        let tools = executor.all_tools().clone();
        let steps: Arc<[Step]> = steps.into();
        scope.narrowed_by_tool(
            move |name| tools.get(name),
            move |tool, scope| rules.iter().all(|allows| allows(tool, &steps, scope)),
        )
    }

    fn should_stop(&self, steps: &[Step], scope: &Scope) -> bool {
        Nest::of(scope).is_some_and(|nest| nest.is_over_budget())
            || self.0.stop_when.iter().any(|holds| catch(|| holds(steps)).unwrap_or(true))
    }
}
