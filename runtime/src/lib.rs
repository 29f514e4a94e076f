//! x
#![cfg_attr(docsrs, feature(doc_cfg))]

mod agent;
mod arguments;
mod executor;
mod json;
pub mod model;
mod registry;
mod schema;
mod sync;
mod tool;

pub use agent::{
    Agent, AgentBuilder, AgentError, AgentErrorKind, Conversation, Next, PendingCall, ReplyStatus, Run, RunEvent,
    RunStream, Step, Stop, Turn,
};
pub use arguments::{ArgumentRules, Repair};
pub use executor::{
    Batch, BeforeCall, CallEvent, CallStatus, Decision, Events, Executor, ExecutorBuilder, Jobs, Need, Policy, Retry,
    Scheduling, Template, TemplateValues, Templates,
};
pub use registry::{Definitions, Finding, Registry, RegistryBuilder, Report, Severity};
pub use schema::{Dialect, RawSchema, Schema, UnknownDialect};
pub use tool::{
    Attachment, CancelToken, Context, DuplicateBy, ErrorKind, Inject, Instance, OnDuplicate, PrepareError, Progress,
    RegistryError, State, Tool, ToolCall, ToolError, ToolOutput, ToolResult, ToolSource, Toolbox, Toolset,
    ToolsetBuilder, Uninterruptible,
};
pub use {schemars, serde, serde_json};

#[doc(hidden)]
pub mod __private {
    pub use crate::tool::glue::*;
}
pub use toolwright_macros::{tool, toolbox};
