//! Limits on how many calls of a tool run at once, and how often.

mod counters;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep};

use crate::call::{Scope, ToolError};
use crate::sync::{Raced, catch, if_any, lock, race};
use counters::{Counter, Counters, Reservation, Rule};

type KeyFn = Arc<dyn Fn(&Scope) -> Option<String> + Send + Sync>;

/// A cap on a tool's concurrent calls, or a rate limit, which an [`Executor`](crate::Executor) keeps.
///
/// It counts the calls of all conversations together, or [for each tenant](Self::per). A call past it waits within its
/// time-out. One that could not start in time gets an error of kind `RateLimited`, with the delay if that is known.
/// Clones share their count, so one limit can cover several tools. Each process counts for itself.
///
/// ```
/// use std::time::Duration;
/// use toolwright::{Limit, Scope, tool};
///
/// struct Tenant(String);
///
/// fn tenant(scope: &Scope) -> Option<String> {
///     Some(scope.state::<Tenant>()?.0.clone())
/// }
///
/// /// Search the web.
/// #[tool(limits = [Limit::concurrent(8), Limit::rate(10, Duration::from_secs(60)).per(tenant)])]
/// async fn search(query: &str) {}
/// ```
#[derive(Clone)]
#[must_use]
pub struct Limit {
    rule: Rule,
    key: Option<KeyFn>,
    max_wait: Option<Duration>,
    counters: Arc<Mutex<Counters>>,
}

/// What lets one call past its tool's limits. Dropping it frees the call's places.
#[derive(Default)]
pub(crate) struct Passes {
    places: Vec<OwnedSemaphorePermit>,
    starts: Vec<Reservation>,
}

impl Limit {
    /// At most so many calls at once; 0 counts as 1. A call counts until its tool really ends, in the background too.
    pub fn concurrent(calls: usize) -> Self {
        Self::new(Rule::Concurrent(calls.max(1)))
    }

    /// At most so many calls in any `period`; 0 counts as 1. Each retry counts.
    pub fn rate(calls: usize, period: Duration) -> Self {
        Self::new(Rule::Rate { calls: calls.max(1), period })
    }

    fn new(rule: Rule) -> Self {
        Self { rule, key: None, max_wait: None, counters: Arc::default() }
    }

    /// Counts apart for each key, such as a tenant's id. Calls without a key count together.
    pub fn per(self, key: impl Fn(&Scope) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { key: Some(Arc::new(key)), ..self }
    }

    /// Refuses a call rather than let it wait longer than this. With zero, no call waits.
    pub fn max_wait(self, wait: Duration) -> Self {
        Self { max_wait: Some(wait), ..self }
    }

    /// Limits are passed in this order. A tenant that waits for its own limit then holds no place that all share, and
    /// a call that has waited out a rate limit is not held up again.
    pub(super) fn rank(&self) -> (bool, bool) {
        (self.key.is_none(), matches!(self.rule, Rule::Rate { .. }))
    }

    fn counter(&self, scope: &Scope) -> Result<Counter, ToolError> {
        let key = match &self.key {
            Some(key_of) => catch(|| key_of(scope)).map_err(ToolError::panicked)?,
            None => None,
        };
        Ok(lock(&self.counters).get(key, self.rule))
    }

    fn refusal(&self, tool: &str, delay: Option<Duration>) -> ToolError {
        let advice = match delay {
            Some(delay) => format!("try again in {}s", delay.as_secs_f64().ceil()),
            None => "try again later".into(),
        };
        ToolError::rate_limited(format_args!("tool \"{tool}\" is limited to {}; {advice}", self.rule), delay).not_run()
    }

    /// How a lock file shows it.
    pub(crate) fn words(&self) -> String {
        match self.key {
            Some(_) => format!("{} for each key", self.rule),
            None => self.rule.to_string(),
        }
    }
}

impl Passes {
    /// Waits until the call may pass `limit`. It does not wait for a start that lies past the `deadline`.
    pub(crate) async fn wait_for(
        &mut self,
        limit: &Limit,
        tool: &str,
        scope: &Scope,
        deadline: Option<Instant>,
    ) -> Result<(), ToolError> {
        match limit.counter(scope)? {
            Counter::Places(places) => {
                // Unconstrained, so that a free place is never missed for want of tokio's own budget.
                let place = tokio::task::unconstrained(places.acquire_owned());
                match race(place, if_any(limit.max_wait.map(sleep))).await {
                    Raced::Finished(place) => self.places.push(place.map_err(ToolError::internal)?),
                    Raced::Interrupted(()) => return Err(limit.refusal(tool, None)),
                }
            }
            Counter::Starts(starts) => {
                let reservation = starts.reserve();
                let delay = reservation.delay();
                let is_too_late = limit.max_wait.is_some_and(|most| delay > most)
                    || deadline.is_some_and(|deadline| delay >= deadline.saturating_duration_since(Instant::now()));
                if !delay.is_zero() {
                    if is_too_late {
                        return Err(limit.refusal(tool, Some(delay)));
                    }
                    sleep(delay).await;
                }
                self.starts.push(reservation);
            }
        }
        Ok(())
    }

    /// Counts the call against the rate limits for good. One that never starts gives its turns back.
    pub(crate) fn start(&mut self) {
        for reservation in self.starts.drain(..) {
            reservation.keep();
        }
    }
}

/// Limits are equal when they say the same, whatever they have counted.
impl PartialEq for Limit {
    fn eq(&self, other: &Self) -> bool {
        self.rule == other.rule && self.key.is_some() == other.key.is_some() && self.max_wait == other.max_wait
    }
}

impl fmt::Debug for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Limit").field(&self.words()).finish()
    }
}
