//! x
#![cfg_attr(docsrs, feature(doc_cfg))]

mod arguments;
mod json;
mod registry;
mod schema;
mod sync;
mod tool;

pub use arguments::{ArgumentRules, Repair};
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
