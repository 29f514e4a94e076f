//! Supervised calls: holding the turn, releasing it at the first update, and reporting from the background.

use std::collections::VecDeque;
use std::sync::Arc;

use tracing::Instrument;

use super::control::Home;
use super::duplicates::{self, Ticket};
use super::events::{Emitter, Ending};
use super::jobs::{Job, Keeper, MAX_WAITING_UPDATES, follow_up};
use super::supervise::Supervision;
use super::templates::{Occasion, TemplateValues};
use super::{CallEvent, Executor, Jobs, Terms, limits};
use crate::call::{Progress, ToolCall, ToolError, ToolResult};
use crate::sync::{BoxFuture, Watched, unless};
use crate::tool::{Checked, Link, Tool};

/// Updates on their way from the tool to its supervisor.
type Outbox = Watched<VecDeque<String>>;

struct Reporter {
    id: String,
    emitter: Emitter,
    /// None when the call cannot release the turn.
    outbox: Option<Arc<Outbox>>,
}

impl Link for Reporter {
    fn progress(&self, progress: Progress) {
        self.emitter.emit(CallEvent::Progressed { id: self.id.clone(), progress });
    }

    fn update(&self, message: &str) -> bool {
        self.emitter.emit(CallEvent::Updated { id: self.id.clone(), message: message.to_owned() });
        let Some(outbox) = &self.outbox else { return false };
        outbox.update(|waiting| {
            if waiting.len() >= MAX_WAITING_UPDATES {
                // The first may be the one that answers the call.
                waiting.remove(1);
            }
            waiting.push_back(message.to_owned());
        });
        true
    }
}

/// A call whose last result has not been given. Dropping it stops the tool.
struct Flight {
    ticket: Arc<Ticket>,
    outbox: Arc<Outbox>,
    shown: ToolCall,
    supervision: BoxFuture<'static, ToolResult>,
    /// The last result, when it came while updates were still waiting.
    last: Option<ToolResult>,
}

impl Drop for Flight {
    fn drop(&mut self) {
        let job = &self.ticket.0;
        job.context.stop(ToolError::cancelled("the call is over"));
        job.context.end();
        job.settle();
    }
}

impl Flight {
    /// The next update, and after them all the last result as the error.
    async fn next(&mut self) -> Result<String, ToolResult> {
        if self.last.is_none() {
            let has_update = self.outbox.until(|waiting| (!waiting.is_empty()).then_some(()));
            self.last = unless(&mut self.supervision, has_update).await.ok();
        }
        match self.outbox.update(VecDeque::pop_front) {
            Some(update) => Ok(update),
            None => Err(self
                .last
                .take()
                .unwrap_or_else(|| ToolResult::of(self.shown.clone(), Err(ToolError::internal("lost"))))),
        }
    }
}

impl Executor {
    /// The result that answers the call, and its ending unless the call runs on.
    pub(super) async fn run_supervised(
        &self,
        tool: Tool,
        checked: Checked,
        terms: &Terms<'_>,
        ending: Ending,
    ) -> (ToolResult, Option<Ending>) {
        let shown = checked.for_history.clone();
        let mut flight = match self.launch(&tool, checked, terms) {
            Ok(flight) => flight,
            Err(error) => return (ToolResult::of(shown, Err(error)), Some(ending)),
        };
        let job = flight.ticket.0.clone();
        let turn_limit = async {
            job.context.stop(limits::expiry(self.config.timeout.filter(|_| tool.timeout().is_none())).await);
            job.overdue.cancel();
        };
        let cancellation = async { job.context.stop(terms.cancelled().await) };
        let watchers = async {
            futures_util::future::join(turn_limit, cancellation).await;
            std::future::pending::<std::convert::Infallible>().await
        };
        let Ok(first) = unless(flight.next(), watchers).await;
        match first {
            Err(result) => (result, Some(ending)),
            Ok(message) => {
                let result = self.interim(&tool, shown.clone(), &shown, &message);
                // With jobs of its own, so that the task does not keep this executor's alive.
                let executor = Self { jobs: Jobs::new(), ..self.clone() };
                let reports = async move { _ = unless(job.killed.cancelled(), executor.report(flight, ending)).await };
                tokio::spawn(reports.in_current_span());
                (result, None)
            }
        }
    }

    fn launch(&self, tool: &Tool, checked: Checked, terms: &Terms<'_>) -> Result<Flight, ToolError> {
        let outbox = Arc::<Outbox>::default();
        let can_release = terms.can_release && tool.attributes().locking != crate::tool::Locking::Exclusive;
        let reporter = Reporter {
            id: checked.for_tool.id().to_owned(),
            emitter: Emitter::new(self, terms),
            outbox: can_release.then(|| outbox.clone()),
        };
        let origin = Arc::downgrade(self.jobs.table());
        let owner = tool
            .inherited()
            .all::<Keeper>()
            .find_map(|keeper| keeper.0.upgrade())
            .unwrap_or_else(|| self.jobs.table().clone());
        let mut state = terms.state.clone();
        state.insert(Home(origin.clone()));
        let job = Arc::new(Job {
            key: duplicates::key(tool, &checked.for_tool),
            tool: tool.clone(),
            context: tool.context(checked.for_tool, &state, Some(Box::new(reporter))),
            origin,
            owner: Arc::downgrade(&owner),
            settled: false.into(),
            overdue: Default::default(),
            killed: Default::default(),
        });
        let (ticket, replaced) = self.enter(&job, &owner, checked.confirms_duplicate, terms.is_shared)?;
        let (shown, timeout) = (checked.for_history, tool.timeout().or(self.config.timeout));
        let supervision =
            Supervision { ticket: ticket.clone(), replaced, shown: shown.clone(), retry: self.config.retry, timeout };
        Ok(Flight { ticket, outbox, shown, supervision: Box::pin(supervision.run()), last: None })
    }

    /// Posts each later update, and then the last result, as a call and result of its own.
    async fn report(&self, mut flight: Flight, ending: Ending) {
        let (job, shown) = (flight.ticket.0.clone(), flight.shown.clone());
        for number in 1_u64.. {
            match flight.next().await {
                Ok(message) => {
                    let call = follow_up(&shown, &format!("update_{number}"));
                    job.post(self.finish(self.interim(&job.tool, call, &shown, &message)).await);
                    // A tool that floods updates must not keep this task from yielding.
                    tokio::task::coop::consume_budget().await;
                }
                Err(mut result) => {
                    result.call = follow_up(&shown, "final");
                    let result = self.finish(result).await;
                    job.post(result.clone());
                    return ending.end(&result);
                }
            }
        }
    }

    fn interim(&self, tool: &Tool, call: ToolCall, original: &ToolCall, message: &str) -> ToolResult {
        let values = TemplateValues { name: tool.name(), id: original.id(), message };
        let mut result = ToolResult::of(call, Ok(self.templates.render(Occasion::Update, Some(tool), &values).into()));
        result.attempts = 1;
        result.interim()
    }
}
