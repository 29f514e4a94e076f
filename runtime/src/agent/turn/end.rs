//! Telling the store and the listener how a turn has ended.

use super::options::Options;
use crate::agent::store::StoreErrorKind;
use crate::agent::{AgentError, Conversation, RunEvent, Stop};
use crate::call::{Scope, Secrets};

impl Conversation {
    /// Gives the turn's own error if it has one, and otherwise the store's.
    pub(super) async fn record_end(
        &self,
        outcome: Result<(), AgentError>,
        options: &Options,
    ) -> Result<(), AgentError> {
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

    pub(super) fn last_event(&self, error: Option<&AgentError>, options: &Options) -> RunEvent {
        let origin = self.run.ids().origin();
        if let Some(error) = error {
            return RunEvent::Failed { kind: error.kind(), message: self.masked_message(error, options), origin };
        }
        // A run has no stop only where it had failed before, and this turn found nothing to reply to.
        match self.run.stop().unwrap_or(&Stop::Cancelled) {
            Stop::Paused => {
                let secrets = self.secrets(&options.scope);
                let mut pending = self.run.pending();
                for waiting in &mut pending {
                    waiting.call = secrets.masked_call(&waiting.call);
                }
                RunEvent::Paused { pending, origin }
            }
            stop => {
                let answer = self.run.answer().map(str::to_owned);
                RunEvent::Finished { stop: stop.clone(), answer, usage: self.run.usage(), origin }
            }
        }
    }

    fn masked_message(&self, error: &AgentError, options: &Options) -> String {
        let mut message = error.to_string();
        self.secrets(&options.scope).mask(&mut message);
        message
    }

    /// All that hold in a turn with this scope of its own.
    pub(in crate::agent) fn secrets(&self, scope: &Scope) -> Secrets {
        let executor = self.agent.profile(self.run.profile()).unwrap_or(&self.executor);
        executor.secrets(&scope.within(&self.scope))
    }
}
