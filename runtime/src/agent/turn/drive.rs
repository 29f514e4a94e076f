//! Handing a turn's run to the driver, and leaving it in order however that ends.

use std::sync::Arc;

use tokio::time::Instant;

use super::options::{Extent, Options};
use crate::agent::driver::Driver;
use crate::agent::step_model::StepModel;
use crate::agent::store::Recorder;
use crate::agent::{Agent, AgentError, Conversation, Run, Step};
use crate::call::{Scope, ToolResult};
use crate::executor::{Executor, Nest};
use crate::sync::{alongside, catch};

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
    pub(super) async fn drive(
        &mut self,
        executor: &Executor,
        scope: &Scope,
        options: &Options,
    ) -> Result<(), AgentError> {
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
        if !scope.secrets().is_empty() {
            in_progress.run.require_checked_answers();
        }
        if options.extent != Extent::Run {
            in_progress.run.post(end_background_calls(executor, scope, options.extent).await);
        }
        in_progress.has_ended = true;
        outcome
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
