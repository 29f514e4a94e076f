//! What a limit has counted, for each key.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::sync::lock;
use crate::text::counted;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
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
            Rule::Rate { calls, period } => {
                Self::Starts(Arc::new(Starts { calls, period, epoch: Instant::now(), times: Mutex::default() }))
            }
        }
    }

    /// Whether a new one would do as well.
    fn is_idle(&self) -> bool {
        match self {
            Self::Places(places) => Arc::strong_count(places) == 1,
            Self::Starts(starts) => {
                Arc::strong_count(starts) == 1 && lock(&starts.times).back().is_none_or(|last| starts.is_past(*last))
            }
        }
    }
}

/// The starts of the last period, and those that are promised.
pub(super) struct Starts {
    calls: usize,
    period: Duration,
    epoch: Instant,
    /// In order, as the time since `epoch`.
    times: Mutex<VecDeque<Duration>>,
}

impl Starts {
    /// The earliest start that keeps to the rate, behind all that are promised.
    pub(super) fn reserve(self: Arc<Self>) -> Reservation {
        let mut times = lock(&self.times);
        while times.front().is_some_and(|first| self.is_past(*first)) {
            times.pop_front();
        }
        let mut time = self.epoch.elapsed().max(times.back().copied().unwrap_or_default());
        if let Some(position) = times.len().checked_sub(self.calls) {
            time = time.max(times[position].saturating_add(self.period));
        }
        times.push_back(time);
        drop(times);
        Reservation { starts: self, time, is_kept: false }
    }

    /// Whether a start no longer counts.
    fn is_past(&self, time: Duration) -> bool {
        time.saturating_add(self.period) <= self.epoch.elapsed()
    }
}

/// A promised start, which is given back if it is dropped without being [kept](Self::keep).
pub(super) struct Reservation {
    starts: Arc<Starts>,
    time: Duration,
    is_kept: bool,
}

impl Reservation {
    pub(super) fn delay(&self) -> Duration {
        self.time.saturating_sub(self.starts.epoch.elapsed())
    }

    pub(super) fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.is_kept {
            return;
        }
        let mut times = lock(&self.starts.times);
        if let Ok(position) = times.binary_search(&self.time) {
            times.remove(position);
        }
    }
}
