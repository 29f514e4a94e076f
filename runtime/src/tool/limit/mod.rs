//! Limits on how many calls of a tool run at once, and how often.

mod counters;
mod rate;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};

use crate::call::{Scope, ToolError};
use crate::sync::{Raced, catch, if_any, lock, race};
pub(crate) use counters::Rule;
use counters::{Counter, Counters};
use rate::{Reservation, Starts};

type KeyFn = Arc<dyn Fn(&Scope) -> Option<String> + Send + Sync>;
type Condition = Arc<dyn Fn(&Scope) -> bool + Send + Sync>;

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
    /// Rises in the order in which limits are made.
    number: u64,
    rule: Rule,
    key: Option<KeyFn>,
    condition: Option<Condition>,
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
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        Self {
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
            rule,
            key: None,
            condition: None,
            max_wait: None,
            counters: Arc::default(),
        }
    }

    /// Counts apart for each key, such as a tenant's id. Calls without a key count together.
    pub fn per(self, key: impl Fn(&Scope) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { key: Some(Arc::new(key)), ..self }
    }

    /// Holds only for the calls whose scope meets `condition`, such as those of one plan. Others pass uncounted.
    pub fn only_if(self, condition: impl Fn(&Scope) -> bool + Send + Sync + 'static) -> Self {
        Self { condition: Some(Arc::new(condition)), ..self }
    }

    /// Refuses a call rather than let it wait longer than this. With zero, no call waits.
    pub fn max_wait(self, wait: Duration) -> Self {
        Self { max_wait: Some(wait), ..self }
    }

    pub(crate) fn rule(&self) -> Rule {
        self.rule
    }

    pub(crate) fn is_per_key(&self) -> bool {
        self.key.is_some()
    }

    pub(crate) fn is_conditional(&self) -> bool {
        self.condition.is_some()
    }

    pub(crate) fn longest_wait(&self) -> Option<Duration> {
        self.max_wait
    }

    /// Limits are passed in this order. A tenant that waits for its own limit then holds no place that all share, and
    /// two tools that share limits cannot each hold what the other waits for.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        (self.key.is_none(), self.is_rate(), self.number)
    }

    pub(crate) fn is_rate(&self) -> bool {
        matches!(self.rule, Rule::Rate { .. })
    }

    fn holds_for(&self, scope: &Scope) -> Result<bool, ToolError> {
        match &self.condition {
            Some(condition) => catch(|| condition(scope)).map_err(ToolError::panicked),
            None => Ok(true),
        }
    }

    fn counter(&self, scope: &Scope) -> Result<Counter, ToolError> {
        let key = match &self.key {
            Some(key_of) => catch(|| key_of(scope)).map_err(ToolError::panicked)?,
            None => None,
        };
        Ok(lock(&self.counters).get(key, self.rule))
    }

    async fn wait_for_place(&self, places: Arc<Semaphore>, tool: &str) -> Result<OwnedSemaphorePermit, ToolError> {
        match self.within_max_wait(places.acquire_owned()).await {
            Some(place) => place.map_err(ToolError::internal),
            None => Err(self.refusal(tool, None)),
        }
    }

    async fn wait_for_turn(
        &self,
        starts: Arc<Starts>,
        tool: &str,
        deadline: Option<Instant>,
    ) -> Result<Reservation, ToolError> {
        let mut reservation = starts.reserve();
        let delay = reservation.delay;
        if delay.is_zero() {
            // A turn is free, so even a limit that lets no call wait lets this one pass.
            reservation.wait().await;
            return Ok(reservation);
        }
        let is_past_max_wait = self.max_wait.is_some_and(|most| delay > most);
        let time_left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let is_past_deadline = time_left.is_some_and(|left| delay >= left);
        if is_past_max_wait || is_past_deadline {
            return Err(self.refusal(tool, Some(delay)));
        }
        match self.within_max_wait(reservation.wait()).await {
            Some(()) => Ok(reservation),
            None => Err(self.refusal(tool, None)),
        }
    }

    /// None if `wait` takes too long.
    async fn within_max_wait<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        // Unconstrained, so that what is free is never missed for want of tokio's own budget.
        match race(tokio::task::unconstrained(wait), if_any(self.max_wait.map(sleep))).await {
            Raced::Finished(output) => Some(output),
            Raced::Interrupted(()) => None,
        }
    }

    fn refusal(&self, tool: &str, delay: Option<Duration>) -> ToolError {
        let advice = match delay {
            Some(delay) => format!("try again in {}s", delay.as_secs_f64().ceil()),
            None => "try again later".into(),
        };
        ToolError::rate_limited(format_args!("tool \"{tool}\" is limited to {}; {advice}", self.rule), delay).not_run()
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
        if !limit.holds_for(scope)? {
            return Ok(());
        }
        match limit.counter(scope)? {
            Counter::Places(places) => self.places.push(limit.wait_for_place(places, tool).await?),
            Counter::Starts(starts) => self.starts.push(limit.wait_for_turn(starts, tool, deadline).await?),
        }
        Ok(())
    }

    /// Counts the call against the rate limits for good. One that never starts gives its turns back.
    pub(crate) fn start(&mut self) {
        for reservation in self.starts.drain(..) {
            reservation.start();
        }
    }
}

/// Limits are equal when they say the same, whatever they have counted.
impl PartialEq for Limit {
    fn eq(&self, other: &Self) -> bool {
        self.rule == other.rule
            && self.is_per_key() == other.is_per_key()
            && self.is_conditional() == other.is_conditional()
            && self.max_wait == other.max_wait
    }
}

impl fmt::Debug for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let for_whom = if self.is_per_key() { " for each key" } else { "" };
        f.debug_tuple("Limit").field(&format!("{}{for_whom}", self.rule)).finish()
    }
}
