//! Telling listeners of a call.

use std::sync::Arc;

use super::events::Channel;
use super::{CallEvent, CallStatus, Caller, Executor};
use crate::call::{Origin, Progress, Secrets, ToolCall, ToolError, ToolResult};

/// Sends events to the executor's listeners and to the caller's own.
#[derive(Clone)]
pub(super) struct Emitter {
    channel: Channel,
    listener: Option<Arc<dyn Fn(CallEvent) + Send + Sync>>,
    origin: Origin,
    secrets: Secrets,
}

impl Emitter {
    pub(super) fn new(executor: &Executor, caller: &Caller<'_>) -> Self {
        Self {
            channel: executor.config.events.clone(),
            listener: caller.listener.clone(),
            origin: caller.scope.origin(),
            secrets: executor.secrets(&caller.scope),
        }
    }

    pub(super) fn progressed(&self, id: &str, progress: Progress) {
        self.emit(CallEvent::Progressed { id: id.to_owned(), progress, origin: self.origin.clone() });
    }

    pub(super) fn updated(&self, id: &str, update_id: Option<String>, message: String) {
        self.emit(CallEvent::Updated { id: id.to_owned(), update_id, message, origin: self.origin.clone() });
    }

    fn ended(&self, id: &str, result: ToolResult) {
        let status = CallStatus::of(&result);
        let result = self.secrets.with_masked_call(result);
        self.emit(CallEvent::Ended { id: id.to_owned(), status, result, origin: self.origin.clone() });
    }

    fn emit(&self, event: CallEvent) {
        if let Some(listener) = &self.listener {
            listener(event.clone());
        }
        self.channel.send(event);
    }
}

impl Executor {
    /// For a suspended call that will never be resumed. `parent` is the id of the call that made it.
    pub(crate) fn emit_end(&self, result: ToolResult, parent: Option<String>, caller: &Caller<'_>) {
        let mut emitter = Emitter::new(self, caller);
        emitter.origin.parent = parent;
        let id = result.call().id().to_owned();
        emitter.ended(&id, result);
    }
}

/// Emits a call's end exactly once, even if the call is dropped. It is empty when no one listens.
pub(super) struct Ending(Option<Box<(Emitter, ToolCall)>>);

impl Ending {
    /// Emits the call's start.
    #[inline]
    pub(super) fn start(executor: &Executor, caller: &Caller<'_>, call: &ToolCall) -> Self {
        if caller.listener.is_none() && !executor.config.events.may_have_listeners() {
            return Self(None);
        }
        Self::start_aloud(executor, caller, call)
    }

    fn start_aloud(executor: &Executor, caller: &Caller<'_>, call: &ToolCall) -> Self {
        let emitter = Emitter::new(executor, caller);
        let call = emitter.secrets.masked_call(call);
        emitter.emit(CallEvent::Started { call: call.clone(), origin: emitter.origin.clone() });
        Self(Some(Box::new((emitter, call))))
    }

    /// For a suspended call, whose start was emitted before the pause.
    pub(super) fn resume(executor: &Executor, caller: &Caller<'_>, call: &ToolCall) -> Self {
        Self(Some(Box::new((Emitter::new(executor, caller), call.clone()))))
    }

    /// Leaves the end to whoever resumes the call.
    pub(super) fn suspend(mut self) {
        self.0 = None;
    }

    #[inline]
    pub(super) fn end(mut self, result: &ToolResult) {
        if let Some(started) = self.0.take() {
            let (emitter, call) = *started;
            emitter.ended(call.id(), result.clone());
        }
    }
}

impl Drop for Ending {
    #[inline]
    fn drop(&mut self) {
        if let Some(started) = self.0.take() {
            let (emitter, call) = *started;
            let error = ToolError::cancelled("its caller went away").outcome_unknown();
            emitter.ended(call.id(), ToolResult::new(&call, Err(error)));
        }
    }
}
