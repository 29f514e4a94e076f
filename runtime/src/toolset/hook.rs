//! Running a prepare hook: one try at a time, which all callers share and which outlives any of them.

use std::future::ready;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::Instant;
use tracing::Instrument;

use crate::call::{CancelToken, ErrorKind, ToolError};
use crate::sync::{BoxFuture, Raced, Watched, catching, lock, park_on, race};
use crate::tool::Tool;

/// A try that is older than this, and whose first caller has gone, is taken to hang.
const HANGS_AFTER: Duration = Duration::from_secs(300);

tokio::task_local! {
    /// The tries whose hooks wait for the code that runs here.
    static TRIES_AROUND: Vec<Arc<Try>>;
}

pub(super) type Hook = Arc<dyn Fn() -> BoxFuture<'static, Result<Vec<Tool>, ToolError>> + Send + Sync>;

pub(super) struct Prepare {
    hook: Hook,
    runs_on: RunsOn,
    done: Arc<AtomicBool>,
    latest: Mutex<Option<Arc<Try>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RunsOn {
    Task,
    BlockingPool,
}

/// One run of the hook.
struct Try {
    started: Instant,
    first_caller_waits: AtomicBool,
    /// Drops an async hook.
    give_up: CancelToken,
    ending: Watched<Option<Ending>>,
}

#[derive(Clone)]
enum Ending {
    Finished(Result<(), ToolError>),
    /// It was dropped with its runtime, so its callers try again.
    Dropped,
}

/// What a caller does about the latest try.
enum Role {
    Starts(Arc<Try>),
    Joins(Arc<Try>),
}

impl Prepare {
    pub(super) fn new(hook: Hook, runs_on: RunsOn) -> Self {
        Self { hook, runs_on, done: Arc::default(), latest: Mutex::default() }
    }

    #[inline]
    pub(super) fn is_done(&self) -> bool {
        self.done.load(Ordering::Acquire)
    }

    /// Waits for the outcome of the try that is running, or of a new one. `add` takes the tools that the hook gives.
    pub(super) async fn run(
        &self,
        add: impl FnOnce(Vec<Tool>) -> Result<(), ToolError> + Send + 'static,
    ) -> Result<(), ToolError> {
        loop {
            let running = match self.role() {
                None => return Ok(()),
                Some(Role::Starts(own)) => return self.start(own, add).await,
                Some(Role::Joins(running)) => running,
            };
            if tries_around().iter().any(|around| Arc::ptr_eq(around, &running)) {
                return Err(ToolError::failed("its hook waits for a call that needs it prepared"));
            }
            if running.hangs() {
                running.give_up.cancel();
                running.ending().await;
            } else if let Ending::Finished(outcome) = running.ending().await {
                return outcome;
            }
        }
    }

    /// None once a try has succeeded.
    fn role(&self) -> Option<Role> {
        let mut latest = lock(&self.latest);
        if let Some(running) = &*latest
            && running.ending.read(Option::is_none)
        {
            return Some(Role::Joins(running.clone()));
        }
        if self.is_done() {
            return None;
        }
        let own = Try {
            started: Instant::now(),
            first_caller_waits: AtomicBool::new(true),
            give_up: CancelToken::new(),
            ending: Watched::default(),
        };
        Some(Role::Starts(latest.insert(Arc::new(own)).clone()))
    }

    async fn start(
        &self,
        own: Arc<Try>,
        add: impl FnOnce(Vec<Tool>) -> Result<(), ToolError> + Send + 'static,
    ) -> Result<(), ToolError> {
        let _waits = FirstCaller(&own);
        let hook = self.hook.clone();
        let done = self.done.clone();
        let running = Running(own.clone());
        let mut around = tries_around();
        around.push(own.clone());
        let work = async move {
            let outcome = running.0.until_given_up(hook).await.and_then(add);
            done.store(outcome.is_ok(), Ordering::Release);
            running.end(Ending::Finished(outcome));
        };
        self.detach(Box::pin(TRIES_AROUND.scope(around, work).in_current_span())).await;
        match own.ending().await {
            Ending::Finished(outcome) => outcome,
            Ending::Dropped => Err(ToolError::cancelled("its runtime has shut down")),
        }
    }

    /// Leaves `work` to a thread or a task. Without a runtime there is neither, and it is done here.
    async fn detach(&self, mut work: BoxFuture<'static, ()>) {
        let Ok(runtime) = Handle::try_current() else { return work.await };
        if self.runs_on == RunsOn::BlockingPool {
            runtime.spawn_blocking(|| park_on(work));
            return;
        }
        // Work that ends in its first poll needs no task.
        if let Raced::Interrupted(()) = race(&mut work, ready(())).await {
            runtime.spawn(work);
        }
    }
}

impl Drop for Prepare {
    fn drop(&mut self) {
        if let Some(latest) = &*lock(&self.latest) {
            latest.give_up.cancel();
        }
    }
}

impl Try {
    async fn until_given_up(&self, hook: Hook) -> Result<Vec<Tool>, ToolError> {
        match race(catching(Box::pin(async { hook().await })), self.give_up.cancelled()).await {
            Raced::Finished(outcome) => outcome.map_err(ToolError::panicked)?,
            Raced::Interrupted(()) => {
                Err(ToolError::new(ErrorKind::Timeout, format_args!("its hook took more than {HANGS_AFTER:?}")))
            }
        }
    }

    fn hangs(&self) -> bool {
        !self.first_caller_waits.load(Ordering::Relaxed) && self.started.elapsed() >= HANGS_AFTER
    }

    async fn ending(&self) -> Ending {
        self.ending.until(Option::clone).await
    }
}

fn tries_around() -> Vec<Arc<Try>> {
    TRIES_AROUND.try_with(Vec::clone).unwrap_or_default()
}

/// Notes when the caller that started a try stops waiting for it.
struct FirstCaller<'t>(&'t Try);

impl Drop for FirstCaller<'_> {
    fn drop(&mut self) {
        self.0.first_caller_waits.store(false, Ordering::Relaxed);
    }
}

/// Ends a try exactly once, even if its work is dropped.
struct Running(Arc<Try>);

impl Running {
    fn end(&self, ending: Ending) {
        self.0.ending.update(|known| _ = known.get_or_insert(ending));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end(Ending::Dropped);
    }
}
