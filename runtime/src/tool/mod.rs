//! One tool: its definition, its attributes, its context and its invocation.

mod about;
mod attributes;
mod check;
mod closure;
mod context;
mod definition;
mod icon;
mod inject;
mod input;
mod invoke;
mod output;
mod parameter;
mod plan;
mod planning;
mod setters;
mod signature;
mod slot;
mod threads;
mod trials;

pub use about::About;
use attributes::Restored;
pub(crate) use attributes::{Approval, Attributes, Locking};
pub use attributes::{DuplicateBy, OnDuplicate};
pub(crate) use check::{Checked, MISMATCH_ADVICE, Rejected};
pub use context::{Context, Uninterruptible};
pub(crate) use context::{Link, MAX_LISTED_UPDATES};
pub use definition::Tool;
pub(crate) use definition::{Body, InstanceLock, SetErrorText};
pub use icon::Icon;
pub use inject::{Inject, State};
pub use input::{BodyFuture, Exit, Input};
pub(crate) use parameter::{Needs, SchemaFn};
pub use slot::Slot;
pub(crate) use slot::{Source, inject};
