//! Groups of tools: toolsets, toolboxes and their instances, and preparing them.

mod group;
mod instance;
mod lock;
mod prepare;

pub(crate) use group::{Member, View};
pub use group::{RegistryError, ToolSource, Toolset, ToolsetBuilder};
pub use instance::{Instance, Toolbox};
pub use lock::{Guard, Locked, PrepareHook, Read, Write};
pub use prepare::PrepareError;
