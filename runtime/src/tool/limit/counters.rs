//! What a limit has counted, for each key.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::rate::Starts;
use crate::text::counted;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rule {
    Concurrent(usize),
    Rate { calls: usize, period: Duration },
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Concurrent(calls) => write!(f, "{} at once", counted(*calls, "call")),
            Self::Rate { calls, period } => write!(f, "{} in {period:?}", counted(*calls, "call")),
        }
    }
}

#[derive(Default)]
pub(super) struct Counters {
    by_key: HashMap<Option<String>, Counter>,
    /// How many were left when the idle ones were last dropped.
    left_by_sweep: usize,
}

/// Clones are the same counter.
#[derive(Clone)]
pub(super) enum Counter {
    Places(Arc<Semaphore>),
    Starts(Arc<Starts>),
}

impl Counters {
    pub(super) fn get(&mut self, key: Option<String>, rule: Rule) -> Counter {
        // Tenants come and go.
        if self.by_key.len() > 2 * self.left_by_sweep + 16 {
            self.by_key.retain(|_, counter| !counter.is_idle());
            self.left_by_sweep = self.by_key.len();
        }
        self.by_key.entry(key).or_insert_with(|| Counter::new(rule)).clone()
    }
}

impl Counter {
    fn new(rule: Rule) -> Self {
        match rule {
            Rule::Concurrent(calls) => Self::Places(Arc::new(Semaphore::new(calls.min(Semaphore::MAX_PERMITS)))),
            Rule::Rate { calls, period } => Self::Starts(Arc::new(Starts::new(calls, period))),
        }
    }

    /// Whether a new one would do as well.
    fn is_idle(&self) -> bool {
        match self {
            Self::Places(places) => Arc::strong_count(places) == 1,
            Self::Starts(starts) => Arc::strong_count(starts) == 1 && starts.are_all_past(),
        }
    }
}
