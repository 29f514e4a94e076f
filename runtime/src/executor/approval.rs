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
        // Whether an approval has been asked for, and no handler has been shown the call since.
        let mut lacks_handler = tool_asks;
        let mut is_put_off = false;
        for approver in self.all() {
            if !lacks_handler && approver.asks(call, tool, scope) {
                lacks_handler = true;
            }
            if let Some(handler) = &approver.handler
                && (tool_asks || lacks_handler)
            {
                lacks_handler = false;
                match ask(handler, call, tool, scope).await? {
                    Decision::Approve => {}
                    Decision::Later => is_put_off = true,
                    Decision::Deny(reason) => return Err(ToolError::denied(&reason)),
                }
            }
        }
        if is_put_off {
            Ok(Verdict::PutOff)
        } else if lacks_handler {
            Ok(Verdict::Unanswered)
        } else {
            Ok(Verdict::Go)
        }
    }
}

async fn ask(handler: &Handler, call: &ToolCall, tool: &Tool, scope: &Scope) -> Result<Decision, ToolError> {
    let asking = async { handler(call.clone(), tool.clone(), scope.clone()).await };
    catching(Box::pin(asking)).await.map_err(|panic| ToolError::denied("its approval failed").with_source(panic))
}
