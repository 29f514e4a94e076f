//! What an agent and its conversations do with the store outside a turn.

use super::store::{Filter, Listing, Recorder};
use super::{Agent, AgentError, AgentErrorKind, Conversation, Run};
use crate::call::{Scope, Secrets};

impl Agent {
    /// Takes up the conversation with this id from the agent's [store](super::AgentBuilder::store), if that has it.
    ///
    /// A run that paused loads with its pending calls. See [`Recorder::load`] for one that was in mid-call. While
    /// that run is [live](super::store::RunState::Running) in another process, a turn of this copy is a conflict.
    pub async fn load(&self, conversation: &str) -> Result<Option<Conversation>, AgentError> {
        self.load_with(self.recorder()?.fork(), conversation).await
    }

    /// The stored conversations that pass `filter`, newest first, each with its state and its pending calls.
    pub async fn list(&self, filter: Filter) -> Result<Vec<Listing>, AgentError> {
        Ok(self.recorder()?.store.list(&filter).await?)
    }

    /// Deletes a stored conversation, and says whether there was one.
    ///
    /// Its id can never be used again. A turn that is running in it starts no further call.
    pub async fn delete(&self, conversation: &str) -> Result<bool, AgentError> {
        Ok(self.recorder()?.store.delete(conversation).await?)
    }

    async fn load_with(&self, recorder: Recorder, conversation: &str) -> Result<Option<Conversation>, AgentError> {
        let loaded = recorder.load(conversation).await?;
        Ok(loaded.map(|run| Conversation::new(self.clone(), run, Some(recorder))))
    }

    fn recorder(&self) -> Result<&Recorder, AgentError> {
        self.0.recorder.as_ref().ok_or_else(no_store)
    }
}

impl Conversation {
    /// A new copy from the store, as [`Agent::load`] gives it, for which only the entries since this one are read.
    pub async fn reload(&self) -> Result<Option<Conversation>, AgentError> {
        self.check_owner()?;
        let recorder = self.recorder()?.fork_with_cursor().await;
        self.agent.load_with(recorder, self.run.conversation_id()).await
    }

    /// Stores the decisions that were made on [`run_mut`](Self::run_mut), and leaves it to any process to resume.
    pub async fn record(&mut self) -> Result<(), AgentError> {
        self.check_owner()?;
        let recorder = self.recorder()?.with_full_patience();
        recorder.respect_lease(self.run.conversation_id()).await?;
        let secrets = self.secrets(&Scope::new());
        mask_answers(&mut self.run, &secrets, Some(&recorder)).await?;
        Ok(recorder.record(&self.run).await?)
    }

    /// For a conversation that was just loaded, and whose process died or dropped its turn in mid-call: lets those
    /// calls start again when it is resumed, if all are `read_only` or `idempotent`. Otherwise their outcome stays unknown.
    ///
    /// They pass every gate again. A call starts three times at most, and not again once it has made nested calls.
    pub async fn repeat_safe_calls(&mut self) -> Result<(), AgentError> {
        self.check_owner()?;
        let recorder = self.recorder()?.with_full_patience();
        let calls = recorder.calls_cut_off().await?;
        if calls.is_empty() {
            return Ok(());
        }
        recorder.respect_lease(self.run.conversation_id()).await?;
        let executor = self.agent.profile(self.run.profile())?;
        executor.prepare().await?;
        let is_safe = |name| executor.all_tools().get(name).is_some_and(|tool| tool.is_safe_to_repeat());
        if !calls.iter().all(|call| is_safe(call.name())) {
            return Ok(());
        }
        if let Some(run) = recorder.repeat_calls(self.run.conversation_id(), &calls).await? {
            self.run = run;
            self.run.give_up_running_calls();
        }
        Ok(())
    }

    fn recorder(&self) -> Result<&Recorder, AgentError> {
        self.recorder.as_ref().ok_or_else(no_store)
    }
}

/// Done before the run is stored, since [`Run::answer_call`] knows no secrets.
pub(super) async fn mask_answers(
    run: &mut Run,
    secrets: &Secrets,
    recorder: Option<&Recorder>,
) -> Result<(), AgentError> {
    if !run.has_secret_in_an_answer(secrets) {
        return Ok(());
    }
    let stored = match recorder {
        Some(recorder) => recorder.stored_answers(run.conversation_id()).await?,
        None => Vec::new(),
    };
    run.mask_answers(secrets, &stored);
    Ok(())
}

fn no_store() -> AgentError {
    AgentError::new(AgentErrorKind::Settings, "the agent has no store; give it one with `AgentBuilder::store`")
}
