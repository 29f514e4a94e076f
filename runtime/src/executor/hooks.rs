//! Running the user's hooks, and all that happens to a result on its way out.

use std::pin::pin;

use super::config::BeforeHook;
use super::{BeforeCall, Executor};
use crate::call::{ErrorKind, Scope, ToolCall, ToolError, ToolResult};
use crate::sync::{catch, catching};
use crate::tool::Tool;

/// Gives the new arguments, if the hook changed them.
pub(super) async fn run_before_hook(
    hook: &BeforeHook,
    call: &ToolCall,
    tool: Option<&Tool>,
    scope: &Scope,
) -> Result<Option<String>, ToolError> {
    let verdict = match hook {
        BeforeHook::Sync(hook) => catch(|| hook(call, tool)).map_err(failed_check)?,
        BeforeHook::Async(hook) => run_check(async { hook(call.clone(), tool.cloned(), scope.clone()).await }).await?,
    };
    match verdict {
        BeforeCall::Continue => Ok(None),
        BeforeCall::Arguments(arguments) => Ok(Some(arguments)),
        BeforeCall::Cancel(reason) => Err(ToolError::cancelled(reason)),
    }
}

/// Runs the user's code that a call must pass before it starts. A panic in it denies the call.
pub(super) async fn run_check<T>(check: impl Future<Output = T>) -> Result<T, ToolError> {
    catching(pin!(check)).await.map_err(failed_check)
}

fn failed_check(panic: String) -> ToolError {
    ToolError::denied("a check on it failed").with_source(panic)
}

/// The error for a result that a hook or a middleware lost by panicking.
pub(super) fn withheld(panic: String) -> ToolError {
    let message = "the result was withheld, because a check on it failed; the call may have run";
    ToolError::new(ErrorKind::Denied, message).with_source(panic)
}

impl Executor {
    /// Whether [`finish`](Self::finish) would do no more than cut a result to size.
    #[inline]
    pub(super) fn only_cuts_results(&self, scope: &Scope) -> bool {
        self.config.after.is_empty()
            && self.config.secrets.is_empty()
            && self.user_registry().secrets().is_empty()
            && scope.secrets().is_empty()
    }

    /// Masks secrets, lets the `after_call` hooks have their say, and cuts the text to size.
    pub(super) async fn finish(&self, mut result: ToolResult, scope: &Scope) -> ToolResult {
        self.secrets(scope).mask_result(&mut result);
        for hook in &self.config.after {
            let before = result.clone();
            result = match catching(Box::pin(async move { hook(result, scope.clone()).await })).await {
                Ok(replaced) => replaced.in_place_of(&before),
                Err(panic) => before.with_outcome(Err(withheld(panic))),
            };
        }
        result.cut_to(self.config.max_output_bytes);
        result
    }
}
