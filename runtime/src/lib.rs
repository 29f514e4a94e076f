#![doc = include_str!("docs/crate.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
// The core has helpers that only some edges use. With all of them on, none may be idle.
#![cfg_attr(not(all(feature = "cli", feature = "code")), allow(dead_code, unused_imports))]

// In the order of the layers: a module uses only those above it.
mod budget;

mod json;

mod name;

mod sync;

mod text;

mod schema;

mod arguments;

mod call;

mod tool;

mod toolset;

mod private;

mod registry;

mod executor;

pub mod lock;

pub mod model;

mod agent;

#[cfg(feature = "code")]
pub mod code;
#[cfg(any(feature = "http", feature = "mcp"))]
mod http;
#[cfg(feature = "sqlite")]
pub mod log;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "http")]
pub mod providers;
#[cfg(feature = "testing")]
pub mod testing;

#[cfg(feature = "cli")]
pub mod cli;

pub use agent::{
    Agent, AgentBuilder, AgentError, AgentErrorKind, ClientEvent, ClientEventKind, ClientPending, ClientStream,
    Conversation, Next, ReplyStatus, Run, RunEvent, RunStream, Step, Stop, Turn, store,
};
pub use arguments::{ArgumentRules, Repair};
pub use call::{
    Attachment, CancelToken, ErrorKind, ErrorText, IntoToolError, Need, Origin, Progress, Scope, ToolCall, ToolError,
    ToolOutput, ToolResult,
};
pub use executor::{
    Batch, BeforeCall, CallEvent, CallStatus, Decision, Events, Executor, ExecutorBuilder, Jobs, NestedRecords,
    NestingLimits, NextCall, PartialBatch, PendingCall, Policy, Retry, Scheduling, Template, TemplateValues, Templates,
    WithoutHandler,
};
pub use registry::{Definitions, Finding, Registry, RegistryBuilder, Report, Severity};
pub use schema::{Dialect, RawSchema, Schema, UnknownDialect};
pub use tool::{Context, DuplicateBy, Icon, Inject, Limit, OnDuplicate, State, Tool, Uninterruptible};
pub use toolset::{Instance, PrepareError, RegistryError, ToolSource, Toolbox, Toolset, ToolsetBuilder};
#[doc = include_str!("docs/tool.md")]
pub use toolwright_macros::tool;
#[doc = include_str!("docs/toolbox.md")]
pub use toolwright_macros::toolbox;
/// The versions that toolwright uses, for a crate that does not name them itself.
#[doc(no_inline)]
pub use {schemars, serde, serde_json};

#[doc(hidden)]
pub mod __private {
    pub use crate::private::*;
}
