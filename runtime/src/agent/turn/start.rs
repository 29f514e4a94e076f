//! The stages of one turn, and bringing its run to the first step.

use std::sync::Arc;

use super::options::{Options, Start};
use crate::agent::driver::Listener;
use crate::agent::run::Cancelled;
use crate::agent::store::StoreErrorKind;
use crate::agent::stored::mask_answers;
use crate::agent::{AgentError, AgentErrorKind, Conversation, RunEvent, Stop};
use crate::call::{Scope, ToolCall};
use crate::executor::{Caller, CallerKind, Executor};
use crate::json::quoted;
use crate::model::{Model, Settings};
use crate::sync::{Raced, race};

impl Conversation {
    pub(super) async fn take_turn(&mut self, start: Start, options: &Options) -> Result<(), AgentError> {
        self.check_owner()?;
        let executor = self.executor_for(options.profile.as_deref())?;
        let scope = options.scope.within(&self.scope);
        if let Some(recorder) = &mut self.recorder {
            recorder.begin_turn(scope.cancel_token());
        }
        self.run.hold(executor.jobs().take_updates());
        if !matches!(start, Start::Resume) {
            self.check_run_id_is_new(&options.run_id).await?;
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
        mask_answers(&mut self.run, &executor.secrets(&scope), self.recorder.as_ref()).await?;
        self.pass_answers_through_hooks(&executor, &scope, options).await?;
        self.begin_and_end_suspended_calls(start, options, &executor, &scope).await?;

        self.drive_and_record(&executor, &scope, options).await?;
        if let Some(reply) = scheduled_reply {
            reply.end(self.reply_status());
        }
        Ok(())
    }

    /// The lease is held until the store has been told how the turn ended.
    async fn drive_and_record(
        &mut self,
        executor: &Executor,
        scope: &Scope,
        options: &Options,
    ) -> Result<(), AgentError> {
        let lease = self.recorder.as_ref().and_then(|recorder| recorder.hold_lease(self.run.conversation_id()));
        let outcome = self.drive(executor, &self.run.ids().within(scope), options).await;
        let outcome = self.record_end(outcome, options).await;
        if let Some(lease) = lease {
            lease.end();
        }
        outcome
    }

    /// Without a store, only the id of the last run is known.
    async fn check_run_id_is_new(&self, id: &str) -> Result<(), AgentError> {
        let is_taken = match &self.recorder {
            _ if id == self.run.id() => true,
            Some(recorder) => recorder.has_seen_run_id(id).await?,
            None => false,
        };
        if is_taken {
            let message = format!("the conversation has had a run with the id {} already", quoted(id));
            return Err(AgentError::new(AgentErrorKind::Settings, message));
        }
        Ok(())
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
        // Stored before the hooks see them, so that the store can tell them from results that a stale copy made up.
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

    /// A new run cancels the suspended calls of the last, whose start the listeners have heard.
    async fn begin_and_end_suspended_calls(
        &mut self,
        start: Start,
        options: &Options,
        executor: &Executor,
        scope: &Scope,
    ) -> Result<(), AgentError> {
        let cancelled = if let Start::Resume = start { Vec::new() } else { self.run.suspended_calls_as_cancelled() };
        if cancelled.is_empty() {
            return self.begin(start, options, executor, scope).await;
        }
        let mut caller = Caller::new(CallerKind::Application);
        caller.scope = self.run.ids().within(scope);
        if let Some(Listener { send, .. }) = options.listener.clone() {
            caller.listener = Some(Arc::new(move |event| send(RunEvent::Call(event))));
        }
        self.begin(start, options, executor, scope).await?;
        for Cancelled { result, parent } in cancelled {
            executor.emit_end(result, parent, &caller);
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
}
