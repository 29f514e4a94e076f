//! Groups of tools: toolsets, toolboxes and their instances, and preparing them.

mod error;
mod group;
mod hook;
mod instance;
mod lock;
mod membership;
mod prepare;
mod toolbox;

pub use error::RegistryError;
pub(crate) use group::{Member, View};
pub use group::{ToolSource, Toolset, ToolsetBuilder};
pub use instance::Instance;
pub(crate) use lock::Unlocked;
pub use lock::{Guard, Locked, Read, Write};
pub use prepare::PrepareError;
pub use toolbox::{PartOf, PrepareHook, PrepareMethod, Shareable, Toolbox};
