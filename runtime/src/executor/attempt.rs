//! One try of a supervised call: waiting for its turn, and running its tool on a task or thread of its own.

use std::future::ready;
use std::pin::pin;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::Nest;
use super::duplicates::Registration;
use super::jobs::Job;
use crate::call::{ErrorKind, Scope, ToolCall, ToolError, ToolOutput, ToolResult};
use crate::sync::{Raced, catch, park_on, race, race_interruption_first};
use crate::tool::{Access, Clock, Locking, OnDuplicate, Passes, Tool};

pub(super) enum Attempt {
    NotStarted(ToolError),
    Ran(Result<ToolOutput, ToolError>),
}

/// What a call holds from its start until its tool really ends.
struct Permits {
    limits: Passes,
    _toolbox: Option<Access>,
    _thread: Option<OwnedSemaphorePermit>,
}

/// How a try gets to where its tool runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// A task waits for the permits, since a caller that is slow to poll would sit on what it had been given.
    /// Meanwhile the rest of the batch can still cancel or replace the call.
    Task,
    /// A sync call that waits for nothing, and that nothing could stop first, takes a thread at once if one is free.
    Thread,
}

impl Route {
    pub(super) fn of(tool: &Tool, scope: &Scope) -> Self {
        let may_wait = !tool.attributes().limits.is_empty() || tool.attributes().locking != Locking::None;
        let may_be_stopped =
            scope.has_cancel_token() || tool.is_cancellable() || tool.duplicate_policy() != OnDuplicate::Allow;
        if tool.is_blocking() && !may_wait && !may_be_stopped { Self::Thread } else { Self::Task }
    }
}

impl Attempt {
    pub(super) async fn make(registration: Arc<Registration>, route: Route, deadline: Option<Instant>) -> Self {
        if route == Route::Thread
            && let Some(thread) = registration.0.tool.threads().for_a_call_if_free()
        {
            let permits = Permits { limits: Passes::default(), _toolbox: None, _thread: Some(thread) };
            return start_on_a_thread(registration, permits).await;
        }
        let task = tokio::spawn(Box::pin(wait_and_run(registration, deadline)).in_current_span());
        task.await.unwrap_or_else(|error| Self::Ran(Err(ToolError::internal(error))))
    }

    pub(super) fn into_result(self, call: ToolCall) -> ToolResult {
        match self {
            Self::NotStarted(refusal) => ToolResult::of(call, Err(refusal)),
            Self::Ran(outcome) => ToolResult::of(call, outcome).tried_once(),
        }
    }
}

async fn wait_and_run(registration: Arc<Registration>, deadline: Option<Instant>) -> Attempt {
    let job = registration.0.clone();
    let permits = match race_interruption_first(wait_for_permits(&job, deadline), job.context.stopped()).await {
        Raced::Finished(Ok(permits)) => permits,
        Raced::Finished(Err(refusal)) => return Attempt::NotStarted(refusal),
        Raced::Interrupted(reason) => return Attempt::NotStarted(job.context.interrupted(reason)),
    };
    if job.tool.is_blocking() {
        start_on_a_thread(registration, permits).await
    } else {
        start(registration, permits).await
    }
}

async fn start_on_a_thread(registration: Arc<Registration>, permits: Permits) -> Attempt {
    let span = Span::current();
    let work = move || span.in_scope(|| park_on(start(registration, permits)));
    // tokio panics if the system gives it no thread at all.
    match catch(|| tokio::task::spawn_blocking(work)) {
        Ok(thread) => thread.await.unwrap_or_else(|error| Attempt::Ran(Err(ToolError::internal(error)))),
        Err(panic) => Attempt::Ran(Err(ToolError::internal(panic))),
    }
}

/// The thread comes last, so that no call takes one only to wait on it.
async fn wait_for_permits(job: &Job, deadline: Option<Instant>) -> Result<Permits, ToolError> {
    let Job { tool, context, .. } = job;
    let mut limits = Passes::default();
    for limit in &tool.attributes().limits {
        // A suspended call took its turn when it first started.
        if limit.is_rate() && Nest::of(context.scope()).is_some_and(|nest| nest.is_resumed) {
            continue;
        }
        limits.wait_for(limit, tool.name(), context.scope(), deadline).await?;
    }
    let toolbox = tool.access(context, Clock::Tokio).await?;
    let thread = if tool.is_blocking() { Some(tool.threads().for_a_call().await?) } else { None };
    Ok(Permits { limits, _toolbox: toolbox, _thread: thread })
}

async fn start(registration: Arc<Registration>, mut permits: Permits) -> Attempt {
    if let Err(stop) = registration.0.context.begin() {
        return Attempt::NotStarted(stop);
    }
    permits.limits.start();
    Attempt::Ran(run(&registration.0).await)
}

async fn run(job: &Job) -> Result<ToolOutput, ToolError> {
    let Job { tool, context, .. } = job;
    let mut running = pin!(tool.run(context));
    let outcome = loop {
        let reason = match race(running.as_mut(), context.interruptible()).await {
            Raced::Finished(outcome) => break outcome,
            Raced::Interrupted(reason) => reason,
        };
        // One more poll lets the tool see the cancellation, and then return or become uninterruptible.
        if let Raced::Finished(outcome) = race(running.as_mut(), ready(())).await {
            break outcome;
        }
        if !context.is_critical() {
            return Err(context.interrupted(reason));
        }
    };
    match (outcome, context.stop_reason()) {
        // A tool that gives up when told to does not know that the reason was its time-out.
        (Err(error), Some(stop)) if error.kind() == ErrorKind::Cancelled && stop.kind() == ErrorKind::Timeout => {
            Err(if error.is_outcome_unknown() { stop.outcome_unknown() } else { stop })
        }
        (outcome, _) => outcome,
    }
}
