//! The life of one call: through the gates, to the tool, and out through the hooks.

use std::sync::atomic::{AtomicU32, Ordering};

use tokio::time::Instant;
use tracing::Instrument;

use super::events::Ending;
use super::gates::Admission;
use super::{Executor, Prior, Settled, Terms, limits, trace};
use crate::call::{ToolCall, ToolResult};
use crate::sync::unless;
use crate::tool::{Checked, OnDuplicate, Tool};

impl Executor {
    pub(crate) async fn settle(&self, call: &ToolCall, prior: &Prior, terms: &Terms<'_>) -> Settled {
        let span = trace::span(call);
        let is_bare =
            matches!(prior, Prior::None) && terms.journal.is_none() && span.is_disabled() && !terms.is_cancelled();
        // The common case decodes once, boxes nothing, and takes no lock.
        if is_bare
            && let Some(tool) = self.registry().ready(call.name())
            && self.is_ungated(tool)
            && !needs_supervisor(tool, terms)
        {
            let ending = Ending::start(self, terms, call);
            let mut result = self.run_in_place(tool, call, None, terms).await;
            if self.config.after.is_empty() {
                result.cut_to(self.config.max_output_bytes);
            } else {
                result = Box::pin(self.finish(result)).await;
            }
            ending.end(&result);
            return Settled::Done(result);
        }
        Box::pin(self.settle_in_full(call, prior, terms).instrument(span)).await
    }

    async fn settle_in_full(&self, call: &ToolCall, prior: &Prior, terms: &Terms<'_>) -> Settled {
        let admission = match prior {
            Prior::Waiting => return Settled::Held,
            Prior::Given(result) => Admission::Refused(result.clone()),
            _ => match unless(terms.cancelled(), self.admit(call, prior, terms)).await {
                Err(admission) => admission,
                Ok(stop) => Admission::Refused(self.refuse(call, stop.not_run())),
            },
        };
        let admission = match (admission, terms.journal) {
            (Admission::Run(tool, checked), Some(journal)) => match journal.starting(&checked.for_history).await {
                // Writing can take a while.
                Ok(()) if terms.is_cancelled() => {
                    Admission::Refused(ToolResult::of(checked.for_history, Err(terms.cancelled().await.not_run())))
                }
                Ok(()) => Admission::Run(tool, checked),
                Err(error) => Admission::Refused(ToolResult::of(checked.for_history, Err(error))),
            },
            (admission, _) => admission,
        };
        let (result, ending) = match admission {
            Admission::Wait(call, need) => return Settled::Waiting(call, need),
            Admission::Refused(result) => {
                let ending = Ending::start(self, terms, result.call());
                (result, Some(ending))
            }
            Admission::Run(tool, checked) => {
                let ending = Ending::start(self, terms, &checked.for_tool);
                trace::record_arguments(self, &checked.for_tool);
                if needs_supervisor(&tool, terms) {
                    self.run_supervised(tool, checked, terms, ending).await
                } else {
                    (self.run_in_place(&tool, call, Some(&checked), terms).await, Some(ending))
                }
            }
        };
        let result = self.finish(result).await;
        trace::record_result(self, &result);
        if let Some(journal) = terms.journal {
            journal.settled(&result).await;
        }
        if let Some(ending) = ending {
            ending.end(&result);
        }
        Settled::Done(result)
    }

    /// Runs a tool that can simply be dropped when its time is up.
    async fn run_in_place(
        &self,
        tool: &Tool,
        call: &ToolCall,
        checked: Option<&Checked>,
        terms: &Terms<'_>,
    ) -> ToolResult {
        let (started, attempts) = (Instant::now(), AtomicU32::new(0));
        let timeout = tool.timeout().or(self.config.timeout);
        let attempt = || async {
            match checked {
                Some(checked) => Box::pin(tool.invoke_checked(checked, &terms.state)).await,
                None => tool.invoke(call, &terms.state).await,
            }
        };
        let work = self.config.retry.run(tool, || started.checked_add(timeout?), &attempts, attempt);
        let mut result = match unless(work, unless(terms.cancelled(), limits::expiry(timeout))).await {
            Ok(result) => result,
            Err(Ok(stop) | Err(stop)) => {
                let mut result = tool.refuse(call, stop.outcome_unknown());
                result.attempts = attempts.load(Ordering::Relaxed);
                result
            }
        };
        result.latency = started.elapsed();
        result
    }

    pub(super) async fn finish(&self, result: ToolResult) -> ToolResult {
        let mut result = self.run_after_hooks(result).await;
        result.cut_to(self.config.max_output_bytes);
        result
    }

    fn refuse(&self, call: &ToolCall, error: crate::call::ToolError) -> ToolResult {
        match self.registry().get(call.name()) {
            Some(tool) => tool.refuse(call, error),
            None => ToolResult::new(call, Err(error)),
        }
    }
}

#[inline]
fn needs_supervisor(tool: &Tool, terms: &Terms<'_>) -> bool {
    let settings = tool.attributes();
    terms.detached
        || settings.blocking
        // Only a supervisor can tell a call that ran from one that was still waiting for its lock.
        || settings.locking != crate::tool::Locking::None
        || settings.on_duplicate != OnDuplicate::Allow
        || tool.is_cancellable()
        || tool.takes_control()
}
