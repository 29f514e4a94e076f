//! Drives a run on tokio: asks the model, runs the calls, keeps the store up to date, and tells the listener.
//!
//! It uses nothing that a user's own driver could not. The tests hold it to that by compiling this file outside the
//! crate.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures_util::future::{Either, select};

use crate::{
    AgentError, ErrorKind, Executor, NestedRecords, Next, Run, RunEvent, Scope, Step, ToolCall, ToolError, ToolResult,
    WithoutHandler,
    model::{Delta, Model, Reply, Request},
    store::{Recorder, StoreError, StoreErrorKind},
};

pub(crate) struct Driver<'d, M> {
    pub(crate) run: &'d mut Run,
    pub(crate) model: &'d M,
    pub(crate) executor: &'d Executor,
    pub(crate) scope: &'d Scope,
    /// The scope of the step that follows these.
    pub(crate) narrow: &'d (dyn Fn(&[Step]) -> Scope + Sync),
    pub(crate) should_stop: &'d (dyn Fn(&[Step]) -> bool + Sync),
    pub(crate) without_handler: WithoutHandler,
    pub(crate) recorder: Option<&'d Recorder>,
    pub(crate) listener: Option<Listener>,
    /// How often it may ask the model before it leaves the run to be resumed.
    pub(crate) most_requests: usize,
}

#[derive(Clone)]
pub(crate) struct Listener {
    pub(crate) send: Arc<dyn Fn(RunEvent) + Send + Sync>,
    /// Whether the model is asked to stream. Otherwise each reply is heard as one piece.
    pub(crate) wants_deltas: bool,
}

impl<M: Model> Driver<'_, M> {
    /// Goes on until the run stops, pauses or fails, or until it may not ask the model again.
    pub(crate) async fn drive(mut self) -> Result<(), AgentError> {
        let cancel = self.scope.cancel_token();
        let mut announced_steps = self.ended_steps().len();
        let mut requests = 0;
        loop {
            if !cancel.is_cancelled() {
                self.run_open_calls().await?;
            }
            if cancel.is_cancelled() {
                self.run.abandon();
            }
            let next = self.run.next();
            for step in &self.ended_steps()[announced_steps..] {
                self.send(RunEvent::StepEnded(step.clone()));
            }
            announced_steps = self.ended_steps().len();
            if next != Next::Ask || requests == self.most_requests {
                return Ok(());
            }
            requests += 1;

            let reply = match select(pin!(cancel.cancelled()), pin!(self.ask())).await {
                Either::Left(_) => continue,
                Either::Right((reply, _)) => reply,
            };
            self.receive(reply)?;
        }
    }

    fn receive(&mut self, reply: Result<Reply, AgentError>) -> Result<(), AgentError> {
        let steps_before = self.run.steps().len();
        match reply {
            Ok(reply) => self.run.receive(reply)?,
            Err(error) => self.recover(error)?,
        }
        let has_new_step = self.run.steps().len() > steps_before;
        if has_new_step && self.run.stop().is_none() && (self.should_stop)(self.run.steps()) {
            self.run.stop_on_condition();
        }
        Ok(())
    }

    /// Gives the error back, unless it is a model's and the run can go on after it.
    fn recover(&mut self, error: AgentError) -> Result<(), AgentError> {
        let Some(cause) = error.model_error() else { return Err(error) };
        if self.run.recover(cause) { Ok(()) } else { Err(error) }
    }

    async fn ask(&mut self) -> Result<Reply, AgentError> {
        self.executor.prepare().await?;
        self.run.post(self.executor.jobs().take_updates());
        self.run.plan_request(self.executor, &(self.narrow)(self.run.steps()))?;
        // Whatever the model is about to read is stored first.
        self.record().await?;

        let request = self.run.planned_request();
        match &self.listener {
            Some(listener) if !request.is_summary() => self.ask_aloud(request, listener).await,
            _ => Ok(self.model.respond(request).await?),
        }
    }

    /// The listener hears the reply as it streams in, or else as one piece at its end.
    async fn ask_aloud(&self, request: Request<'_>, listener: &Listener) -> Result<Reply, AgentError> {
        let has_streamed = AtomicBool::new(false);
        let call_ids = Mutex::new(Vec::new());
        let forward = |mut delta: Delta| {
            has_streamed.store(true, Ordering::Relaxed);
            if let Delta::Call { id, .. } = &mut delta {
                let mut earlier = call_ids.lock().unwrap_or_else(PoisonError::into_inner);
                *id = self.run.next_call_id(id, &earlier);
                earlier.push(id.clone());
            }
            (listener.send)(RunEvent::Delta(delta));
        };
        let streamed = request.streaming(&forward);
        let reply = self.model.respond(if listener.wants_deltas { streamed } else { request }).await?;
        if !has_streamed.load(Ordering::Relaxed) {
            streamed.emit(Delta::Reasoning(reply.reasoning().to_owned()));
            streamed.emit(Delta::Text(reply.text().to_owned()));
        }
        Ok(reply)
    }

    async fn run_open_calls(&mut self) -> Result<(), AgentError> {
        let calls = self.run.open_calls();
        if calls.is_empty() {
            return Ok(());
        }
        if let Err(error) = self.record().await {
            if error.kind() == StoreErrorKind::Conflict {
                self.run.concede();
            }
            return Err(error.into());
        }

        let narrowed_scope = (self.narrow)(self.ended_steps());
        let ids_and_budgets = self.run.scope();
        let ledger =
            Ledger { run: tokio::sync::Mutex::new(self.run), recorder: self.recorder, failure: OnceLock::new() };
        let mut batch = self
            .executor
            .run(calls)
            .scope(narrowed_scope)
            .scope(ids_and_budgets)
            .on_start(|call| ledger.claim(call))
            .on_nested(|records| ledger.note_nested(records))
            .on_result(|result| ledger.settle(result));
        if let Some(Listener { send, .. }) = self.listener.clone() {
            batch = batch.on_event(move |event| send(RunEvent::Call(event)));
        }
        let pending = batch.until_paused(self.without_handler).await.pending;
        let failure = ledger.failure.into_inner();

        for waiting in pending {
            self.run.pause(waiting, self.executor)?;
        }
        match failure {
            Some(error) => {
                // Moves a finished step into the history.
                self.run.next();
                Err(error.into())
            }
            None => Ok(()),
        }
    }

    /// The steps whose calls all have results.
    fn ended_steps(&self) -> &[Step] {
        match self.run.steps() {
            [ended @ .., last] if last.results().len() < last.reply().calls().len() => ended,
            all => all,
        }
    }

    async fn record(&self) -> Result<(), StoreError> {
        match self.recorder {
            Some(recorder) => recorder.record(self.run).await,
            None => Ok(()),
        }
    }

    fn send(&self, event: RunEvent) {
        if let Some(listener) = &self.listener {
            (listener.send)(event);
        }
    }
}

/// Writes each call's start and result into the run as they happen, and from there into the store.
struct Ledger<'l> {
    run: tokio::sync::Mutex<&'l mut Run>,
    recorder: Option<&'l Recorder>,
    /// The first write that failed.
    failure: OnceLock<StoreError>,
}

impl Ledger<'_> {
    async fn claim(&self, call: ToolCall) -> Result<(), ToolError> {
        let mut run = self.run.lock().await;
        run.start_call(call.id()).map_err(ToolError::internal)?;
        self.record(&run).await.map_err(refusal_to_start)
    }

    async fn note_nested(&self, records: NestedRecords) -> Result<(), ToolError> {
        let mut run = self.run.lock().await;
        run.note_nested(records).map_err(ToolError::internal)?;
        self.record(&run).await.map_err(refusal_to_start)
    }

    async fn settle(&self, result: ToolResult) {
        let mut run = self.run.lock().await;
        if run.settle(result).is_ok() {
            // A result that is not written now is written with the next change.
            _ = self.record(&run).await;
        }
    }

    async fn record(&self, run: &Run) -> Result<(), StoreError> {
        let Some(recorder) = self.recorder else { return Ok(()) };
        let recorded = recorder.record(run).await;
        if let Err(failure) = &recorded {
            self.failure.get_or_init(|| failure.clone());
        }
        recorded
    }
}

/// The error of a call whose start could not be stored.
fn refusal_to_start(failure: StoreError) -> ToolError {
    let refusal = match failure.kind() {
        StoreErrorKind::Conflict => ToolError::cancelled("another process has taken over the run").outcome_unknown(),
        _ => ToolError::new(ErrorKind::Unavailable, "the call could not be recorded; the call did not run"),
    };
    refusal.with_source(failure)
}
