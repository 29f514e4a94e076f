//! Running a batch of nested calls, and writing what becomes of each into the journal.

use std::collections::HashMap;
use std::sync::Arc;

use super::nest::Halt;
use super::plan::{Plan, Planner};
use super::{Nest, RecordKind, Suspension};
use crate::call::{CallState, ToolCall, ToolError, ToolResult};
use crate::executor::{CallEvent, CallOutcome, Caller, Executor};
use crate::sync::lock;
use crate::tool::Tool;

/// The calls of a batch that go to the executor, by their nested ids.
type Running<'c> = HashMap<String, RunningCall<'c>>;

struct RunningCall<'c> {
    /// The id that the tool knows it by.
    own_id: &'c str,
    is_resumed: bool,
}

impl Nest {
    /// Like [`Executor::settle_all`], but a call that waits is only held: it is the outermost caller's to report.
    pub(in crate::executor) async fn settle_all(
        &self,
        executor: &Executor,
        calls: &[ToolCall],
        caller: &Caller<'_>,
    ) -> Vec<CallOutcome> {
        let executor = executor.inside(&self.executor);
        let secrets = executor.secrets(&caller.scope);
        let plans =
            Planner { nest: self, executor: &executor, scope: &caller.scope, secrets: &secrets }.plan_all(calls);

        let mut to_run = Vec::new();
        let mut running = Running::new();
        for (plan, own) in plans.iter().zip(calls) {
            if let Plan::Run(call) = plan {
                let is_resumed = call.suspension::<Suspension>().is_some();
                running.insert(call.id().to_owned(), RunningCall { own_id: own.id(), is_resumed });
                to_run.push(call.clone());
            }
        }
        let nested_caller = self.caller_for(&executor, &running, caller);
        let mut ran = executor.settle_all(&to_run, &nested_caller).await.into_iter();

        let mut outcomes = Vec::new();
        for (plan, own) in plans.into_iter().zip(calls) {
            outcomes.push(match plan {
                Plan::Run(call) => self.take_outcome(&executor, &call, ran.next().unwrap_or(CallOutcome::Held), own),
                Plan::Known(result) => {
                    let result = renamed(result, own.id());
                    caller.report(&result).await;
                    CallOutcome::Done(result)
                }
                Plan::Held => CallOutcome::Held,
            });
        }
        outcomes
    }

    fn caller_for<'c>(&'c self, executor: &'c Executor, running: &'c Running<'_>, own: &'c Caller<'_>) -> Caller<'c> {
        let mut caller = Caller::new(self.kind);
        caller.scope = own.scope.clone().without_state::<Arc<Self>>().inside(&self.call, &self.scope);
        caller.place = Some(self.place.clone());
        caller.listener = match (self.listener.clone(), own.listener.clone()) {
            (Some(outer), Some(own)) => Some(Arc::new(move |event: CallEvent| {
                own(event.clone());
                outer(event);
            })),
            (outer, own) => outer.or(own),
        };
        caller.on_start = Some(Box::new(move |call| Box::pin(self.claim(executor, call, running, own))));
        caller.on_result = Some(Box::new(move |result| Box::pin(self.record(executor, result, running, own))));
        caller
    }

    async fn claim(
        &self,
        executor: &Executor,
        call: ToolCall,
        running: &Running<'_>,
        own: &Caller<'_>,
    ) -> Result<(), ToolError> {
        let running = &running[call.id()];
        if !running.is_resumed {
            self.place.book.check_size(executor.config.nesting)?;
        }
        if let Some(claim) = &own.on_start {
            claim(call.clone().with_id(running.own_id)).await?;
        }
        self.place.book.write(call.id(), RecordKind::State(CallState::Started));
        self.place.book.recorded().await
    }

    async fn record(&self, executor: &Executor, result: ToolResult, running: &Running<'_>, own: &Caller<'_>) {
        let call = result.call().clone();
        let is_capped = |tool: Tool| tool.attributes().max_calls_per_run.is_some();
        if !result.may_have_run() && executor.all_tools().get(call.name()).is_some_and(is_capped) {
            for allowance in self.allowances() {
                allowance.take_back_call(call.name());
            }
        }
        let mut for_journal = result.clone();
        // A tool, unlike a model, may have put a secret into the arguments.
        for_journal.call = executor.secrets(&own.scope).masked_call(&call).presentable();
        self.place.book.write(call.id(), RecordKind::State(CallState::Done(for_journal)));
        // If this fails, so does the start of every later call.
        _ = self.place.book.recorded().await;
        own.report(&renamed(result, running[call.id()].own_id)).await;
    }

    /// A result goes to the tool. For any other outcome, this writes where `call` stands, and pauses a tool that can.
    fn take_outcome(&self, executor: &Executor, call: &ToolCall, outcome: CallOutcome, own: &ToolCall) -> CallOutcome {
        let new_state = match outcome {
            CallOutcome::Done(result) => return CallOutcome::Done(renamed(result, own.id())),
            CallOutcome::Pending(pending) => Some(CallState::Waiting { call: pending.call, need: pending.need }),
            CallOutcome::Suspended(suspension) => Some(CallState::Suspended { call: suspension.call.clone() }),
            CallOutcome::Held => None,
        };
        if let Some(tool) = executor.all_tools().get(call.name()) {
            self.place.book.write_contract(call.id(), &tool);
        }
        if let Some(state) = new_state {
            self.place.book.write(call.id(), RecordKind::State(state));
        }
        if self.kind.waits_for_answers() {
            lock(&self.activity).halt.get_or_insert(Halt::Paused);
        }
        CallOutcome::Held
    }
}

fn renamed(mut result: ToolResult, id: &str) -> ToolResult {
    result.call = result.call.with_id(id);
    result
}
