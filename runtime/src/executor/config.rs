//! An executor's settings, and what its hooks can say.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::approval::Approvers;
use super::around::Middleware;
use super::events::Channel;
use super::{NestingLimits, Policy, Retry};
use crate::call::{Scope, Secrets, ToolCall, ToolError, ToolResult};
use crate::sync::BoxFuture;
use crate::tool::Tool;

type AfterHook = Arc<dyn Fn(ToolResult, Scope) -> BoxFuture<'static, ToolResult> + Send + Sync>;
type Ranker = Arc<dyn Fn(String, Vec<Tool>, Scope) -> BoxFuture<'static, Result<Vec<Tool>, ToolError>> + Send + Sync>;
type PolicyFn = Arc<dyn Fn(&Tool, &Scope) -> Result<(), String> + Send + Sync>;
type SyncBeforeHook = dyn Fn(&ToolCall, Option<&Tool>) -> BeforeCall + Send + Sync;
type AsyncBeforeHook = dyn Fn(ToolCall, Option<Tool>, Scope) -> BoxFuture<'static, BeforeCall> + Send + Sync;

pub(super) enum BeforeHook {
    Sync(Box<SyncBeforeHook>),
    Async(Box<AsyncBeforeHook>),
}

#[derive(Clone)]
pub(super) struct ExecutorConfig {
    pub(super) scheduling: Scheduling,
    pub(super) max_parallel: usize,
    pub(super) max_background_calls: usize,
    pub(super) nesting: NestingLimits,
    pub(super) policies: Vec<Policy>,
    pub(super) policy_fns: Vec<PolicyFn>,
    pub(super) before: Vec<Arc<BeforeHook>>,
    pub(super) approvers: Approvers,
    /// Outermost first.
    pub(super) around: Vec<Middleware>,
    pub(super) after: Vec<AfterHook>,
    pub(super) ranker: Option<Ranker>,
    pub(super) timeout: Option<Duration>,
    pub(super) retry: Retry,
    pub(super) max_output_bytes: usize,
    pub(super) secrets: Secrets,
    pub(super) trace_content: bool,
    pub(super) events: Channel,
}

impl Default for ExecutorConfig {
    fn default() -> Self {
        Self {
            scheduling: Scheduling::default(),
            max_parallel: 16,
            max_background_calls: 1_024,
            nesting: NestingLimits::new(),
            policies: Vec::new(),
            policy_fns: Vec::new(),
            before: Vec::new(),
            approvers: Approvers::default(),
            around: Vec::new(),
            after: Vec::new(),
            ranker: None,
            timeout: Some(Duration::from_secs(300)),
            retry: Retry::default(),
            max_output_bytes: 256 << 10,
            secrets: Secrets::NONE,
            trace_content: false,
            events: Channel::default(),
        }
    }
}

/// Which calls of a batch may overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scheduling {
    /// Neighbouring `read_only` and `concurrent` calls overlap. Any other waits for those before it, and runs alone.
    #[default]
    Safe,
    /// All calls overlap.
    Parallel,
    /// One call at a time.
    Sequential,
}

/// What a `before_call` hook says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BeforeCall {
    /// Go on with the call as it is.
    Continue,
    /// Go on with this JSON text as the arguments, which are checked again. The history keeps the model's own.
    Arguments(String),
    /// Do not run this call. The model reads `Cancelled: ` and the reason.
    Cancel(String),
}
