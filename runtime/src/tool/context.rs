//! A running tool's line to whoever runs it.

use std::fmt;
use std::sync::Arc;

use crate::call::{CancelToken, Progress, Scope, ToolCall, ToolError};
use crate::sync::Watched;

/// How many updates a result lists, so that a chatty tool cannot exhaust memory.
pub(crate) const MAX_LISTED_UPDATES: usize = 1_000;

/// What a running tool can reach: its scope, progress, updates, cancellation and injected values.
///
/// Take it as `&Context` or `Context`. Its methods work from sync tools too. Clones are cheap, and one that is kept
/// after the call has ended does nothing.
#[derive(Clone)]
pub struct Context(Arc<ContextParts>);

struct ContextParts {
    call: ToolCall,
    scope: Scope,
    /// Cancels `scope` when the call is told to stop.
    stop_token: CancelToken,
    link: Option<Box<dyn Link>>,
    lifecycle: Watched<Lifecycle>,
}

#[derive(Default)]
struct Lifecycle {
    /// Why the call was told to stop.
    stop: Option<ToolError>,
    begun: bool,
    ended: bool,
    /// How many [`Uninterruptible`] guards are alive.
    critical: usize,
    was_ever_critical: bool,
    updates: Vec<String>,
}

/// The executor's end of a context.
pub(crate) trait Link: Send + Sync {
    fn progress(&self, progress: Progress);
    fn update(&self, message: String);
}

impl Context {
    pub(crate) fn new(call: ToolCall, scope: Scope, link: Option<Box<dyn Link>>) -> Self {
        // A call in the background outlives its turn, so it does not share the turn's token.
        let stop_token = CancelToken::new();
        let scope = scope.cancelled_only_by(stop_token.clone());
        Self(Arc::new(ContextParts { call, scope, stop_token, link, lifecycle: Watched::default() }))
    }

    /// The call that is being answered.
    pub fn call(&self) -> &ToolCall {
        &self.0.call
    }

    /// The call's scope. It is cancelled when the call is told to stop, and under an executor once the call is over.
    pub fn scope(&self) -> &Scope {
        &self.0.scope
    }

    /// Reports progress to people. It never reaches the model.
    pub fn progress(&self, progress: impl Into<Progress>) {
        if let Some(link) = &self.0.link
            && !self.has_ended()
        {
            link.progress(progress.into());
        }
    }

    /// Tells the model something while the tool runs on.
    ///
    /// Under an executor the first update answers the call and releases the turn. Later ones, and the final value,
    /// reach the model as calls of their own. Where the turn cannot be released (the direct call, MCP, a `&mut self`
    /// method) the result is the final value, and [lists](crate::ToolResult::updates) the updates.
    pub fn update(&self, message: impl Into<String>) {
        if self.has_ended() {
            return;
        }
        let message = message.into();
        match &self.0.link {
            Some(link) => link.update(message),
            None => self.0.lifecycle.update(|lifecycle| {
                lifecycle.updates.truncate(MAX_LISTED_UPDATES - 1);
                lifecycle.updates.push(message);
            }),
        }
    }

    /// Whether the call was cancelled or has timed out. A sync tool cannot be stopped, so a long one should ask.
    pub fn is_cancelled(&self) -> bool {
        self.0.lifecycle.read(|lifecycle| lifecycle.stop.is_some())
    }

    /// Waits until the call is cancelled or times out.
    ///
    /// An async tool is then polled once more and dropped. To clean up with further awaits, take
    /// [`uninterruptible`](Self::uninterruptible) at once.
    pub async fn cancelled(&self) {
        self.stopped().await;
    }

    /// Keeps the tool from being dropped for as long as the guard lives, even if its run or its executor is.
    pub fn uninterruptible(&self) -> Uninterruptible {
        self.0.lifecycle.update(|lifecycle| {
            lifecycle.critical += 1;
            lifecycle.was_ever_critical = true;
        });
        Uninterruptible(self.clone())
    }

    /// The first reason stands.
    pub(crate) fn stop(&self, reason: ToolError) {
        self.0.lifecycle.update(|lifecycle| _ = lifecycle.stop.get_or_insert(reason));
        self.0.stop_token.cancel();
    }

    pub(crate) async fn stopped(&self) -> ToolError {
        self.0.lifecycle.until(|lifecycle| lifecycle.stop.clone()).await
    }

    /// Waits until the call is to stop and is outside any critical stretch.
    pub(crate) async fn interruptible(&self) -> ToolError {
        self.0.lifecycle.until(|lifecycle| if lifecycle.critical == 0 { lifecycle.stop.clone() } else { None }).await
    }

    /// Marks the start of the user's code, unless the call was stopped first.
    pub(crate) fn begin(&self) -> Result<(), ToolError> {
        let stop = self.0.lifecycle.update(|lifecycle| {
            if lifecycle.stop.is_none() {
                lifecycle.begun = true;
            }
            lifecycle.stop.clone()
        });
        match stop {
            Some(stop) => Err(self.interrupted(stop)),
            None => Ok(()),
        }
    }

    pub(crate) fn stop_reason(&self) -> Option<ToolError> {
        self.0.lifecycle.read(|lifecycle| lifecycle.stop.clone())
    }

    pub(crate) fn was_ever_critical(&self) -> bool {
        self.0.lifecycle.read(|lifecycle| lifecycle.was_ever_critical)
    }

    pub(crate) fn is_critical(&self) -> bool {
        self.0.lifecycle.read(|lifecycle| lifecycle.critical > 0)
    }

    /// `stop`, saying truthfully whether the tool had started.
    pub(crate) fn interrupted(&self, stop: ToolError) -> ToolError {
        if self.0.lifecycle.read(|lifecycle| lifecycle.begun) { stop.outcome_unknown() } else { stop.not_run() }
    }

    /// Ends the call, and gives the updates that its result should list.
    pub(crate) fn end(&self) -> Vec<String> {
        self.0.lifecycle.update(|lifecycle| {
            lifecycle.ended = true;
            std::mem::take(&mut lifecycle.updates)
        })
    }

    fn has_ended(&self) -> bool {
        self.0.lifecycle.read(|lifecycle| lifecycle.ended)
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
        self.0.0.lifecycle.update(|lifecycle| lifecycle.critical -= 1);
    }
}
