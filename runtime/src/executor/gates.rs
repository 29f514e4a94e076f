//! What stands between a call and its tool: policies, hooks and approval. Each fails closed.

use serde::{Deserialize, Serialize};

use super::{Executor, Planned, Prior, Settled, Terms, limits};
use crate::call::{ErrorKind, ToolCall, ToolError, ToolResult};
use crate::sync::{catch, catching};
use crate::tool::{Checked, Tool};

/// What a `before_call` hook says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BeforeCall {
    /// Go on with the call as it is.
    Continue,
    /// Go on with this JSON text as the arguments, which are checked again. The history keeps the model's own.
    Arguments(String),
    /// Do not run this call. The model reads `Cancelled: ` and the reason.
    Cancel(String),
}

/// What an approval handler says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Run the call.
    Approve,
    /// Do not run it, and tell the model why.
    Deny(String),
    /// Leave it to a person: an agent's run pauses, and an MCP server asks its client. Elsewhere the call is denied.
    Later,
}

impl Decision {
    /// A denial with this reason.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny(reason.into())
    }
}

/// What a pending call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Need {
    /// A person's approval.
    Approval,
    /// Its result, which comes from elsewhere.
    Answer,
}

pub(super) enum Admission {
    Run(Tool, Checked),
    Refused(ToolResult),
    Wait(ToolCall, Need),
}

impl ToolError {
    pub(crate) fn denied(reason: &str) -> Self {
        Self::new(ErrorKind::Denied, format_args!("the call was denied: {reason}"))
    }
}

impl Executor {
    /// Whether nothing at all stands between this tool and its calls.
    #[inline]
    pub(super) fn is_ungated(&self, tool: &Tool) -> bool {
        let config = &self.config;
        config.before.is_empty()
            && config.ask_if.is_empty()
            && !tool.may_need_approval()
            && !tool.attributes().external
            && config.policies.iter().all(|policy| policy.check(tool).is_ok())
    }

    /// Finds out early whether a call behind a waiting one will wait too, so that a person can decide on both at once.
    ///
    /// A call that is answered elsewhere is held back: handing it out would let it pass the barrier.
    pub(super) async fn preview(&self, planned: &Planned, terms: &Terms<'_>) -> Settled {
        let asks = |tool: &Tool| tool.may_need_approval() || !self.config.ask_if.is_empty();
        let would_wait = |tool: Tool| asks(&tool) && self.config.approver.is_none();
        if matches!(planned.prior, Prior::None)
            && self.registry().get(planned.call.name()).is_some_and(would_wait)
            && let Ok(Admission::Wait(call, Need::Approval)) =
                crate::sync::unless(self.admit(&planned.call, &Prior::None, terms), terms.cancelled()).await
        {
            return Settled::Waiting(call, Need::Approval);
        }
        Settled::Held
    }

    pub(super) async fn admit(&self, call: &ToolCall, prior: &Prior, terms: &Terms<'_>) -> Admission {
        let tool = match self.look_up(call.name()).await {
            Ok(tool) => tool,
            Err(error) => return Admission::Refused(self.without_tool(call, error).await),
        };
        let first = tool.check(call);
        let shown = first.as_ref().map_or_else(|refusal| &refusal.for_history, |checked| &checked.for_history).clone();
        let refuse = |error| Admission::Refused(ToolResult::of(shown.clone(), Err(error)));
        let (start, approved) = match prior {
            Prior::Approved { call, edited } => (tool.check(call), Some(*edited)),
            _ => (first, None),
        };
        let approved_text = start.as_ref().ok().map(|checked| checked.for_history.clone());
        // Arguments that were approved unedited have been through the hooks' rewrites already.
        let checked = match self.run_hooks(&tool, start, approved != Some(false)).await {
            Ok(checked) => checked,
            Err(error) => return refuse(error),
        };
        let is_approved =
            approved.is_some() && approved_text.is_some_and(|call| call.arguments() == checked.for_history.arguments());
        let asks = || self.config.ask_if.iter().any(|asks| catch(|| asks(&checked.for_tool, &tool)).unwrap_or(true));
        if !is_approved && (approved.is_some() || checked.needs_approval || asks()) {
            match self.ask(&tool, &checked.for_tool, terms).await {
                Ok(true) => {}
                Ok(false) => return Admission::Wait(checked.for_history, Need::Approval),
                Err(error) => return refuse(error),
            }
        }
        if tool.attributes().external && terms.can_wait {
            return Admission::Wait(checked.for_tool, Need::Answer);
        }
        Admission::Run(tool, Checked { for_history: shown, ..checked })
    }

    /// Prepares every toolset, within the executor's time-out.
    pub(crate) async fn prepare(&self) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let prepared = limits::within(self.config.timeout, self.registry().prepare()).await;
        Ok(prepared.map_err(|timeout| format!("preparing the tools {timeout}"))??)
    }

    async fn look_up(&self, name: &str) -> Result<Tool, ToolError> {
        let allow = |tool: &Tool| self.config.policies.iter().try_for_each(|policy| policy.check(tool));
        // A forbidden tool's toolbox is not even prepared.
        self.registry().get(name).as_ref().map_or(Ok(()), allow)?;
        let resolved = limits::within(self.config.timeout, self.registry().resolve(name)).await;
        let tool = resolved.map_err(ToolError::not_run)??;
        allow(&tool).map(|()| tool)
    }

    /// Hooks still see a call to an unknown name, and may cancel it in their own words.
    async fn without_tool(&self, call: &ToolCall, mut error: ToolError) -> ToolResult {
        if let Some(tool) = self.registry().get(call.name()) {
            return tool.refuse(call, error);
        }
        let call = call.presentable();
        for index in 0..self.config.before.len() {
            if let Err(refusal) = self.run_hook(index, &call, None).await {
                error = refusal;
                break;
            }
        }
        ToolResult::of(call, Err(error))
    }

    async fn run_hooks(
        &self,
        tool: &Tool,
        mut current: Result<Checked, crate::tool::Rejected>,
        may_rewrite: bool,
    ) -> Result<Checked, ToolError> {
        for index in 0..self.config.before.len() {
            let call = current.as_ref().map_or_else(|refusal| &refusal.for_history, |checked| &checked.for_history);
            if let Some(arguments) = self.run_hook(index, call, Some(tool)).await?.filter(|_| may_rewrite) {
                current = tool.check(&call.with_arguments(arguments));
            }
        }
        current.map_err(|rejected| rejected.error)
    }

    /// Gives the new arguments, if the hook changed them.
    async fn run_hook(&self, index: usize, call: &ToolCall, tool: Option<&Tool>) -> Result<Option<String>, ToolError> {
        match catching(Box::pin(async { self.config.before[index](call.clone(), tool.cloned()).await })).await {
            Ok(BeforeCall::Continue) => Ok(None),
            Ok(BeforeCall::Arguments(arguments)) => Ok(Some(arguments)),
            Ok(BeforeCall::Cancel(reason)) => Err(ToolError::cancelled(reason)),
            Err(panic) => Err(ToolError::denied("a check on it failed").with_source(panic)),
        }
    }

    /// True when the call is approved, and false when it is to wait.
    async fn ask(&self, tool: &Tool, call: &ToolCall, terms: &Terms<'_>) -> Result<bool, ToolError> {
        let decision = match &self.config.approver {
            Some(approver) => catching(Box::pin(async { approver(call.clone(), tool.clone()).await })).await,
            None if terms.waits_for_approval => return Ok(false),
            None => return Err(ToolError::denied(NO_ONE_TO_ASK)),
        };
        match decision {
            Ok(Decision::Approve) => Ok(true),
            Ok(Decision::Later) if terms.can_wait || terms.waits_for_approval => Ok(false),
            Ok(Decision::Later) => Err(ToolError::denied(NO_ONE_TO_ASK)),
            Ok(Decision::Deny(reason)) => Err(ToolError::denied(&reason)),
            Err(panic) => Err(ToolError::denied("its approval failed").with_source(panic)),
        }
    }

    pub(super) async fn run_after_hooks(&self, mut result: ToolResult) -> ToolResult {
        for hook in &self.config.after {
            let before = result.clone();
            result = match catching(Box::pin(async move { hook(result).await })).await {
                // Whatever a hook returns, it answers this call.
                Ok(mut replaced) => {
                    replaced.call = before.call;
                    replaced
                }
                Err(panic) => {
                    let message = "the result was withheld, because a check on it failed; the call may have run";
                    before.with_outcome(Err(ToolError::new(ErrorKind::Denied, message).with_source(panic)))
                }
            };
        }
        result
    }
}

const NO_ONE_TO_ASK: &str = "it needs approval, and no one is here to give it";
