//! Who says whether a call needs approval, and who gives it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::call::{Scope, ToolCall, ToolError};
use crate::sync::{BoxFuture, catch, catching};
use crate::tool::Tool;

/// What an approval handler says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

type Handler = Arc<dyn Fn(ToolCall, Tool, Scope) -> BoxFuture<'static, Decision> + Send + Sync>;
type Rule = Arc<dyn Fn(&ToolCall, &Tool, &Scope) -> bool + Send + Sync>;

/// One executor's say.
#[derive(Clone, Default)]
pub(super) struct Approver {
    pub(super) rules: Vec<Rule>,
    pub(super) handler: Option<Handler>,
}

#[derive(Clone, Default)]
pub(super) struct Approvers {
    pub(super) own: Approver,
    /// For nested calls, those of the executors around, innermost first.
    outer: Vec<Approver>,
}

pub(super) enum Verdict {
    /// It is approved, or need not be.
    Go,
    /// A handler left it to a person.
    PutOff,
    /// It needs approval, and there is no handler to give it.
    Unanswered,
}

impl Approver {
    fn asks(&self, call: &ToolCall, tool: &Tool, scope: &Scope) -> bool {
        self.rules.iter().any(|asks| catch(|| asks(call, tool, scope)).unwrap_or(true))
    }

    fn is_same(&self, other: &Self) -> bool {
        self.handler.as_ref().map(Arc::as_ptr) == other.handler.as_ref().map(Arc::as_ptr)
            && self.rules.iter().map(Arc::as_ptr).eq(other.rules.iter().map(Arc::as_ptr))
    }
}

impl Approvers {
    fn all(&self) -> impl Iterator<Item = &Approver> {
        std::iter::once(&self.own).chain(&self.outer)
    }

    pub(super) fn add_outer(&mut self, outer: &Self) {
        for approver in outer.all() {
            if !self.all().any(|known| known.is_same(approver)) {
                self.outer.push(approver.clone());
            }
        }
    }

    #[inline]
    pub(super) fn has_rules(&self) -> bool {
        !self.own.rules.is_empty() || self.outer.iter().any(|approver| !approver.rules.is_empty())
    }

    pub(super) fn has_handler(&self) -> bool {
        self.all().any(|approver| approver.handler.is_some())
    }

    pub(super) fn a_rule_asks(&self, call: &ToolCall, tool: &Tool, scope: &Scope) -> bool {
        self.all().any(|approver| approver.asks(call, tool, scope))
    }

    /// Every handler has a say on what the tool itself asks for. What an executor's rule asks for goes to that
    /// executor's handler, or else to the nearest one around it.
    pub(super) async fn judge(
        &self,
        call: &ToolCall,
        tool: &Tool,
        scope: &Scope,
        tool_asks: bool,
    ) -> Result<Verdict, ToolError> {
        let mut is_unanswered = tool_asks;
        let mut is_put_off = false;
        for approver in self.all() {
            is_unanswered = is_unanswered || approver.asks(call, tool, scope);
            let Some(handler) = &approver.handler else { continue };
            if !tool_asks && !is_unanswered {
                continue;
            }
            match catching(Box::pin(async { handler(call.clone(), tool.clone(), scope.clone()).await })).await {
                Ok(Decision::Approve) => {}
                Ok(Decision::Later) => is_put_off = true,
                Ok(Decision::Deny(reason)) => return Err(ToolError::denied(&reason)),
                Err(panic) => return Err(ToolError::denied("its approval failed").with_source(panic)),
            }
            is_unanswered = false;
        }
        Ok(match (is_put_off, is_unanswered) {
            (true, _) => Verdict::PutOff,
            (false, true) => Verdict::Unanswered,
            (false, false) => Verdict::Go,
        })
    }
}
