//! A running tool's line to whoever runs it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Inject, StateMap, Tool, ToolCall, ToolError};
use crate::sync::Watched;

/// How many updates a result lists, so that a chatty tool cannot exhaust memory.
const MAX_LISTED_UPDATES: usize = 1_000;

/// What a running tool can reach: progress, updates, cancellation and injected values.
///
/// Take it as `&Context` or `Context`. Its methods work from sync tools too. Clones are cheap, and one that is kept
/// after the call has ended does nothing.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    call: ToolCall,
    tool: Tool,
    state: StateMap,
    link: Option<Box<dyn Link>>,
    status: Watched<Status>,
}

#[derive(Default)]
struct Status {
    stop: Option<Stop>,
    begun: bool,
    ended: bool,
    critical: usize,
    updates: Vec<String>,
}

/// Why a call was told to stop.
type Stop = ToolError;

/// The executor's end of a context.
pub(crate) trait Link: Send + Sync {
    fn progress(&self, progress: Progress);
    /// False when the update did not go to the model, so that the result should list it.
    fn update(&self, message: &str) -> bool;
}

impl Context {
    pub(crate) fn new(call: ToolCall, tool: Tool, state: StateMap, link: Option<Box<dyn Link>>) -> Self {
        Self(Arc::new(Shared { call, tool, state, link, status: Watched::default() }))
    }

    /// The call that is being answered.
    pub fn call(&self) -> &ToolCall {
        &self.0.call
    }

    /// Any injectable value, such as a [`State`](crate::State) or an [`Instance`](crate::Instance).
    pub fn get<T: Inject>(&self) -> Result<T, ToolError> {
        T::inject(self)
    }

    /// Reports progress to people. It never reaches the model.
    pub fn progress(&self, progress: impl Into<Progress>) {
        if let Some(link) = self.0.link.as_ref().filter(|_| !self.has_ended()) {
            link.progress(progress.into());
        }
    }

    /// Tells the model something while the tool runs on.
    ///
    /// Under an executor the first update answers the call and releases the turn. Later ones, and the final value,
    /// reach the model as calls of their own. Where the turn cannot be released (the direct call, MCP, a `&mut self`
    /// method) the result is the final value, and [lists](crate::ToolResult::updates) the updates.
    pub fn update(&self, message: impl Into<String>) {
        let message = message.into();
        if !self.has_ended() && !self.0.link.as_ref().is_some_and(|link| link.update(&message)) {
            self.0.status.update(|status| {
                status.updates.truncate(MAX_LISTED_UPDATES - 1);
                status.updates.push(message);
            });
        }
    }

    /// Whether the call was cancelled or has timed out. A sync tool cannot be stopped, so a long one should ask.
    pub fn is_cancelled(&self) -> bool {
        self.0.status.read(|status| status.stop.is_some())
    }

    /// Waits until the call is cancelled or times out.
    ///
    /// An async tool is then polled once more and dropped. To clean up with further awaits, take
    /// [`uninterruptible`](Self::uninterruptible) at once.
    pub async fn cancelled(&self) {
        self.stopped().await;
    }

    /// Keeps the tool from being dropped for as long as the guard lives.
    pub fn uninterruptible(&self) -> Uninterruptible {
        self.0.status.update(|status| status.critical += 1);
        Uninterruptible(self.clone())
    }

    pub(crate) fn tool(&self) -> &Tool {
        &self.0.tool
    }

    /// The run's value, or else the innermost toolset's or registry's.
    pub(crate) fn state<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.0.state.get().or_else(|| self.0.tool.owner_states().next())
    }

    /// The first reason stands.
    pub(crate) fn stop(&self, reason: Stop) {
        self.0.status.update(|status| _ = status.stop.get_or_insert(reason));
    }

    pub(crate) async fn stopped(&self) -> Stop {
        self.0.status.until(|status| status.stop.clone()).await
    }

    /// Waits until the call is to stop and is outside any critical stretch.
    pub(crate) async fn interruptible(&self) -> Stop {
        self.0.status.until(|status| status.stop.clone().filter(|_| status.critical == 0)).await
    }

    /// Marks the start of the user's code, unless the call was stopped first.
    pub(crate) fn begin(&self) -> Result<(), ToolError> {
        let stop = self.0.status.update(|status| {
            status.begun |= status.stop.is_none();
            status.stop.clone()
        });
        stop.map_or(Ok(()), |stop| Err(self.interrupted(stop)))
    }

    pub(crate) fn stop_reason(&self) -> Option<Stop> {
        self.0.status.read(|status| status.stop.clone())
    }

    pub(crate) fn is_critical(&self) -> bool {
        self.0.status.read(|status| status.critical > 0)
    }

    /// `stop`, saying truthfully whether the tool had started.
    pub(crate) fn interrupted(&self, stop: Stop) -> ToolError {
        if self.0.status.read(|status| status.begun) { stop.outcome_unknown() } else { stop.not_run() }
    }

    /// Ends the call, and gives the updates that its result should list.
    pub(crate) fn end(&self) -> Vec<String> {
        self.0.status.update(|status| {
            status.ended = true;
            std::mem::take(&mut status.updates)
        })
    }

    fn has_ended(&self) -> bool {
        self.0.status.read(|status| status.ended)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("call", &self.call().id()).finish_non_exhaustive()
    }
}

/// A critical stretch of a tool, from [`Context::uninterruptible`].
#[derive(Debug)]
#[must_use = "the stretch ends when this is dropped"]
pub struct Uninterruptible(Context);

impl Drop for Uninterruptible {
    fn drop(&mut self) {
        self.0.0.status.update(|status| status.critical -= 1);
    }
}

/// How far a tool has come. Make one from `(done, total)`, from a message, or with [`Progress::new`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// How many units of work are done.
    pub done: Option<u64>,
    /// How many there are in all.
    pub total: Option<u64>,
    /// What the tool is doing.
    pub message: Option<String>,
}

impl Progress {
    /// `done` units of work, out of `total` if that is known.
    pub fn new(done: u64, total: impl Into<Option<u64>>) -> Self {
        Self { done: Some(done), total: total.into(), message: None }
    }

    /// Says what the tool is doing.
    #[must_use]
    pub fn with_message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }
}

impl From<(u64, u64)> for Progress {
    fn from((done, total): (u64, u64)) -> Self {
        Self::new(done, total)
    }
}

impl From<String> for Progress {
    fn from(message: String) -> Self {
        Self::default().with_message(message)
    }
}

impl From<&str> for Progress {
    fn from(message: &str) -> Self {
        Self::default().with_message(message)
    }
}
