//! Which calls of a batch overlap.

use futures_util::{StreamExt, stream};

use super::{CallOutcome, Caller, Executor, Scheduling};
use crate::call::ToolCall;

impl Executor {
    /// One outcome for each call, in order. Once a call waits, nothing past the next barrier runs.
    pub(super) async fn settle_all(&self, calls: &[ToolCall], caller: &Caller<'_>) -> Vec<CallOutcome> {
        let mut outcomes = Vec::with_capacity(calls.len());
        while outcomes.len() < calls.len() {
            let group_start = outcomes.len();
            match self.first_group(&calls[group_start..]) {
                [only] => outcomes.push(self.settle(only, caller).await),
                group => outcomes.extend(Box::pin(self.settle_together(group, caller)).await),
            }
            let is_waiting = outcomes[group_start..].iter().any(|outcome| !matches!(outcome, CallOutcome::Done(_)));
            if is_waiting {
                for call in &calls[outcomes.len()..] {
                    outcomes.push(Box::pin(self.settle_behind_barrier(call, caller)).await);
                }
            }
        }
        outcomes
    }

    /// The leading calls that may overlap, or else the first alone.
    fn first_group<'c>(&self, calls: &'c [ToolCall]) -> &'c [ToolCall] {
        let overlapping = calls.iter().take_while(|call| self.may_overlap(call)).count();
        &calls[..overlapping.max(1)]
    }

    fn may_overlap(&self, call: &ToolCall) -> bool {
        match self.config.scheduling {
            Scheduling::Safe => self.all_tools().get(call.original().name()).is_some_and(|tool| tool.is_concurrent()),
            Scheduling::Parallel => true,
            Scheduling::Sequential => false,
        }
    }

    async fn settle_together(&self, group: &[ToolCall], caller: &Caller<'_>) -> Vec<CallOutcome> {
        let settle = |position: usize| async move { (position, self.settle(&group[position], caller).await) };
        let running = stream::iter(0..group.len()).map(settle).buffer_unordered(self.config.max_parallel);
        let mut finished: Vec<_> = running.collect().await;
        finished.sort_by_key(|(position, _)| *position);
        finished.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// Does what can be done for a call without running anything.
    async fn settle_behind_barrier(&self, call: &ToolCall, caller: &Caller<'_>) -> CallOutcome {
        if call.is_answered() {
            return self.settle(call, caller).await;
        }
        match self.foresee_approval(call, caller).await {
            Some(pending) => CallOutcome::Pending(pending),
            None => CallOutcome::Held,
        }
    }
}
