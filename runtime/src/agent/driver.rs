//! Drives a run on tokio: asks the model, runs the calls, keeps the log, and tells the listener.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::stream::Outlet;
use super::{Agent, AgentError, AgentErrorKind, Entry, Next, Recorder, Run, RunEvent, Step, Stop, Unrecorded};
use crate::call::{ErrorKind, ToolCall, ToolError, ToolResult};
use crate::executor::{Executor, Journal, Need, Planned, Settled, Terms};
use crate::model::{Delta, Model, Reply};
use crate::sync::{BoxFuture, catch, lock, unless};
use crate::tool::Tool;

pub(super) struct Driver<'d> {
    pub(super) agent: &'d Agent,
    pub(super) executor: Executor,
    pub(super) run: &'d mut Run,
    pub(super) terms: Terms<'static>,
    pub(super) outlet: Option<Outlet>,
    pub(super) started: Instant,
    /// Cleared when the run is left in order. If it is still set at drop, the caller dropped the future.
    pub(super) is_driving: bool,
    /// Set once another process has taken over the run. What this one made of it is then not written.
    pub(super) has_lost_log: bool,
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        self.run.duration = self.run.duration.saturating_add(self.started.elapsed());
        if self.is_driving {
            self.run.halt(Stop::Cancelled);
        }
    }
}

impl Driver<'_> {
    /// `is_alone` says that no conversation outlives the run, so that its background calls must end with it.
    pub(super) async fn drive(mut self, is_alone: bool) -> Result<(), AgentError> {
        let outcome = self.steps().await;
        if is_alone {
            self.drain().await;
        }
        self.is_driving = false;
        if self.has_lost_log {
            return outcome;
        }
        let recorded = self.record(outcome.as_ref().err().map(ToString::to_string)).await;
        outcome.and(recorded)
    }

    async fn steps(&mut self) -> Result<(), AgentError> {
        let mut reported = self.run.steps().len() - usize::from(self.run.planned().is_some());
        loop {
            if self.terms.is_cancelled() {
                self.run.halt(Stop::Cancelled);
            }
            if let Some(planned) = self.run.planned() {
                self.record(None).await?;
                self.execute(&planned).await?;
                if self.terms.is_cancelled() {
                    continue;
                }
                self.run.close_if_settled(true);
                if self.run.planned().is_some() {
                    return Ok(());
                }
            }
            for step in &self.run.steps()[reported..] {
                self.outlet.iter().for_each(|outlet| outlet.send(RunEvent::StepEnded(step.clone())));
            }
            reported = self.run.steps().len();
            if self.run.next() != Next::Ask {
                return Ok(());
            }
            let terms = self.terms.clone();
            if let Err(reply) = unless(terms.cancelled(), self.ask()).await {
                self.run.receive(reply?)?;
                let holds =
                    |steps: &[Step]| self.agent.0.stop_when.iter().any(|holds| catch(|| holds(steps)).unwrap_or(true));
                if self.run.stop().is_none() && holds(self.run.steps()) {
                    self.run.halt(Stop::Condition);
                }
            }
        }
    }

    async fn ask(&mut self) -> Result<Reply, AgentError> {
        let config = &self.agent.0;
        self.executor.prepare().await.map_err(|error| AgentError::new(AgentErrorKind::Prepare, error))?;
        self.run.post(self.executor.jobs().take_updates());
        {
            let allows = |tool: &Tool, steps: &[Step]| {
                config.callable_if.iter().all(|allows| catch(|| allows(tool, steps)).unwrap_or(false))
            };
            self.run.plan_step(self.executor.registry(), (!config.callable_if.is_empty()).then_some(&allows))?;
        }
        config.model.capabilities().check(config.model.name(), &self.run.planned_request())?;
        self.record(None).await?;
        let has_streamed = AtomicBool::new(false);
        let listener = |delta: Delta| {
            has_streamed.store(true, Ordering::Relaxed);
            self.outlet.iter().for_each(|outlet| outlet.send(RunEvent::Delta(delta.clone())));
        };
        let mut request = self.run.planned_request();
        if self.outlet.as_ref().is_some_and(|outlet| outlet.wants_deltas) {
            request = request.streaming(&listener);
        }
        let reply = config.model.respond(request).await?;
        if self.outlet.is_some() && !has_streamed.load(Ordering::Relaxed) {
            // A model that does not stream still shows its reply.
            let whole = self.run.planned_request().streaming(&listener);
            whole.emit(Delta::Reasoning(reply.reasoning().to_owned()));
            whole.emit(Delta::Text(reply.text().to_owned()));
        }
        Ok(if reply.model().is_some() { reply } else { reply.with_model(config.model.name()) })
    }

    async fn execute(&mut self, planned: &[Planned]) -> Result<(), AgentError> {
        let conversation = self.run.conversation_id().to_owned();
        let ledger = Ledger {
            run: Mutex::new(self.run),
            recorder: self.agent.0.recorder.as_ref(),
            conversation,
            failure: Mutex::default(),
        };
        let settled = self.executor.run_planned(planned, &Terms { journal: Some(&ledger), ..self.terms.clone() }).await;
        for settled in &settled {
            // Whoever answers it may act at once, so after a crash its outcome is unknown.
            if let Settled::Waiting(call, Need::Answer) = settled {
                _ = ledger.record(|| Entry::Starting(call.clone())).await;
            }
        }
        let failure = lock(&ledger.failure).take();
        for settled in settled {
            if let Settled::Waiting(call, need) = settled {
                self.run.mark_waiting(call, need);
            }
        }
        failure.map_or(Ok(()), |failure| {
            self.has_lost_log = failure.is_conflict;
            self.run.close_if_settled(true);
            Err(log_error(&failure))
        })
    }

    async fn drain(&mut self) {
        let jobs = self.executor.jobs();
        let stop_on_cancel = async {
            jobs.stop_all(self.terms.cancelled().await.message());
            std::future::pending::<std::convert::Infallible>().await
        };
        let Ok(results) = unless(jobs.drain(), stop_on_cancel).await;
        self.run.post(results);
    }

    async fn record(&mut self, error: Option<String>) -> Result<(), AgentError> {
        let Some(recorder) = &self.agent.0.recorder else { return Ok(()) };
        let entry = Entry::Snapshot(Box::new(self.run.snapshot(error)));
        recorder.record(self.run.conversation_id(), entry).await.map_err(|failure| log_error(&failure))?;
        self.run.mark_recorded();
        Ok(())
    }
}

fn log_error(failure: &Unrecorded) -> AgentError {
    AgentError::new(AgentErrorKind::Io, format!("the run log could not be written: {}", failure.message))
}

/// Writes each call's fate into the run as it happens, and into the log.
struct Ledger<'l> {
    run: Mutex<&'l mut Run>,
    recorder: Option<&'l Arc<dyn Recorder>>,
    conversation: String,
    failure: Mutex<Option<Unrecorded>>,
}

impl Ledger<'_> {
    async fn record(&self, entry: impl FnOnce() -> Entry) -> Result<(), Unrecorded> {
        let Some(recorder) = self.recorder else { return Ok(()) };
        if let Some(conflict) = lock(&self.failure).clone().filter(|failure| failure.is_conflict) {
            return Err(conflict);
        }
        recorder
            .record(&self.conversation, entry())
            .await
            .inspect_err(|failure| _ = lock(&self.failure).get_or_insert(failure.clone()))
    }
}

impl Journal for Ledger<'_> {
    fn starting<'a>(&'a self, call: &'a ToolCall) -> BoxFuture<'a, Result<(), ToolError>> {
        Box::pin(async move {
            let refusal = |failure: Unrecorded| {
                let error = if failure.is_conflict {
                    ToolError::cancelled("another process has taken over the run").outcome_unknown()
                } else {
                    ToolError::new(ErrorKind::Unavailable, "the call could not be recorded").not_run()
                };
                error.with_source(failure.message)
            };
            self.record(|| Entry::Starting(call.clone())).await.map_err(refusal)?;
            lock(&self.run).mark_started(call.id());
            Ok(())
        })
    }

    fn settled<'a>(&'a self, result: &'a ToolResult) -> BoxFuture<'a, ()> {
        _ = lock(&self.run).settle(result.clone());
        Box::pin(async move { _ = self.record(|| Entry::Settled(result.clone())).await })
    }
}
