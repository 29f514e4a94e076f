//! The results of background calls that no one has collected yet.

use std::collections::{BTreeMap, VecDeque};

use crate::call::ToolResult;

/// How many results wait uncollected before the oldest update is dropped. Final results are never dropped.
pub(super) const MAX_WAITING_UPDATES: usize = 256;

#[derive(Default)]
pub(super) struct Inbox {
    /// By order of arrival.
    results: BTreeMap<u64, ToolResult>,
    arrivals: u64,
    /// Which of them are updates.
    updates: VecDeque<u64>,
}

impl Inbox {
    pub(super) fn push(&mut self, result: ToolResult) {
        self.arrivals += 1;
        if result.is_interim() {
            self.updates.push_back(self.arrivals);
        }
        self.results.insert(self.arrivals, result);
        if self.results.len() > MAX_WAITING_UPDATES
            && let Some(oldest) = self.updates.pop_front()
        {
            self.results.remove(&oldest);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.results.is_empty()
    }

    pub(super) fn waiting(&self) -> Vec<ToolResult> {
        self.results.values().cloned().collect()
    }

    pub(super) fn take(&mut self) -> Vec<ToolResult> {
        std::mem::take(self).results.into_values().collect()
    }
}
