//! One of a tool's limits in a lock file. These types are part of version 1 of the format.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::tool::{Limit, Rule, Tool};

/// Such as `{"concurrent": 4, "per_key": true, "max_wait_ms": 500}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LockedLimit {
    #[serde(flatten)]
    cap: Cap,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    per_key: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    conditional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_wait_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Cap {
    Concurrent(usize),
    Rate { calls: usize, period_ms: u64 },
    PerRun(usize),
}

impl LockedLimit {
    pub(super) fn all_of(tool: &Tool) -> BTreeSet<Self> {
        let mut limits: BTreeSet<_> = tool.attributes().limits.iter().map(Self::of).collect();
        if let Some(calls) = tool.attributes().max_calls_per_run {
            limits.insert(Self { cap: Cap::PerRun(calls), per_key: false, conditional: false, max_wait_ms: None });
        }
        limits
    }

    fn of(limit: &Limit) -> Self {
        let cap = match limit.rule() {
            Rule::Concurrent(calls) => Cap::Concurrent(calls),
            Rule::Rate { calls, period } => Cap::Rate { calls, period_ms: milliseconds(period) },
        };
        Self {
            cap,
            per_key: limit.is_per_key(),
            conditional: limit.is_conditional(),
            max_wait_ms: limit.longest_wait().map(milliseconds),
        }
    }

    pub(super) fn without_wait(self) -> Self {
        Self { max_wait_ms: None, ..self }
    }
}

pub(super) fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
