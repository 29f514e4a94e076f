//! Running a batch of nested calls, and writing what becomes of each into the journal.

use std::collections::HashMap;
use std::sync::Arc;

use super::nest::Halt;
use super::plan::{CallPlan, Planner};
use super::{Nest, RecordKind, Suspension};
use crate::call::{CallState, ToolCall, ToolError, ToolResult};
use crate::executor::{CallEvent, CallOutcome, Caller, Executor};
use crate::sync::lock;
use crate::tool::Tool;

/// The calls of a batch that go to the executor, by their nested ids.
type Running<'c> = HashMap<String, RunningCall<'c>>;

struct RunningCall<'c> {
    /// The id that the tool knows it by.
    given_id: &'c str,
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
        for (plan, given) in plans.iter().zip(calls) {
            if let CallPlan::Run(call) = plan {
                let is_resumed = call.suspension::<Suspension>().is_some();
                running.insert(call.id().to_owned(), RunningCall { given_id: given.id(), is_resumed });
                to_run.push(call.clone());
            }
        }
        let nested_caller = self.caller_for(&executor, &running, caller);
        let mut ran = executor.settle_all(&to_run, &nested_caller).await.into_iter();

        let mut outcomes = Vec::new();
        for (plan, given) in plans.into_iter().zip(calls) {
            outcomes.push(match plan {
                CallPlan::Run(call) => {
                    self.take_outcome(&executor, &call, ran.next().unwrap_or(CallOutcome::Held), given)
                }
                CallPlan::Known(result) => {
                    let result = renamed(result, given.id());
                    caller.report(&result).await;
                    CallOutcome::Done(result)
                }
                CallPlan::Held => CallOutcome::Held,
            });
        }
        outcomes
    }

    /// The caller for the nested batch. It writes to the journal, and passes all on to the hooks of `tools_caller`.
    fn caller_for<'c>(
        &'c self,
        executor: &'c Executor,
        running: &'c Running<'_>,
        tools_caller: &'c Caller<'_>,
    ) -> Caller<'c> {
        let mut caller = Caller::new(self.kind);
        caller.scope = tools_caller.scope.clone().without_state::<Arc<Self>>().inside(&self.call, &self.scope);
        caller.place = Some(self.place.clone());
        caller.listener = match (self.listener.clone(), tools_caller.listener.clone()) {
            (Some(outer), Some(own)) => Some(Arc::new(move |event: CallEvent| {
                own(event.clone());
                outer(event);
            })),
            (outer, own) => outer.or(own),
        };
        caller.on_start = Some(Box::new(move |call| Box::pin(self.claim(executor, call, running, tools_caller))));
        caller.on_result = Some(Box::new(move |result| Box::pin(self.record(executor, result, running, tools_caller))));
        caller
    }

    async fn claim(
        &self,
        executor: &Executor,
        call: ToolCall,
        running: &Running<'_>,
        tools_caller: &Caller<'_>,
    ) -> Result<(), ToolError> {
        let RunningCall { given_id, is_resumed } = running[call.id()];
        if !is_resumed {
            self.place.journal.check_size(executor.config.nesting)?;
        }
        if let Some(claim) = &tools_caller.on_start {
            claim(call.clone().with_id(given_id)).await?;
        }
        self.place.journal.write(call.id(), RecordKind::State(CallState::Started));
        self.place.journal.until_recorded().await
    }

    async fn record(&self, executor: &Executor, result: ToolResult, running: &Running<'_>, tools_caller: &Caller<'_>) {
        let call = result.call().clone();
        let is_capped = |tool: Tool| tool.attributes().max_calls_per_run.is_some();
        if !result.may_have_run() && executor.all_tools().get(call.name()).is_some_and(is_capped) {
            for allowance in self.allowances() {
                allowance.take_back_call(call.name());
            }
        }
        let for_journal = executor.secrets(&tools_caller.scope).with_masked_call(result.clone());
        self.place.journal.write(call.id(), RecordKind::State(CallState::Done(for_journal)));
        // If this fails, so does the start of every later call.
        _ = self.place.journal.until_recorded().await;
        tools_caller.report(&renamed(result, running[call.id()].given_id)).await;
    }

    /// A result goes to the tool. For any other outcome, this writes where `call` stands, and pauses a tool that can.
    fn take_outcome(
        &self,
        executor: &Executor,
        call: &ToolCall,
        outcome: CallOutcome,
        given: &ToolCall,
    ) -> CallOutcome {
        let new_state = match outcome {
            CallOutcome::Done(result) => return CallOutcome::Done(renamed(result, given.id())),
            CallOutcome::Pending(pending) => Some(CallState::Waiting { call: pending.call, need: pending.need }),
            CallOutcome::Suspended(suspension) => Some(CallState::Suspended { call: suspension.call.clone() }),
            CallOutcome::Held => None,
        };
        if let Some(tool) = executor.all_tools().get(call.name()) {
            self.place.journal.write_contract(call.id(), &tool);
        }
        if let Some(state) = new_state {
            self.place.journal.write(call.id(), RecordKind::State(state));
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
