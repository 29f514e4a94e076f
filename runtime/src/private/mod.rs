//! What generated code calls. None of it is public API.
//!
//! A tool's body is one async block: it makes a slot for each parameter, lets [`Input::fill`] fill them, calls the
//! function, and hands the value to [`Input::exit`]. The same block describes and checks, by leaving at `fill`.
//!
//! Types are told apart by method lookup, which prefers an inherent method whose bounds hold to a trait's. That sees
//! through aliases, and in generic code it goes by the declared bounds.

#![allow(missing_docs)]

mod default;
mod method;
mod parameter;
mod part;
mod returned;
mod suspect;
mod validate;

use std::panic::Location;

pub use default::{Shown, literal, unshown};
pub use method::{exclusive, method, shared};
pub use parameter::{Borrowed, Held, Optional, Owned, raw};
pub use part::{ABSENT, Claim, Exclusive, Find, Listed, Missing, Part, Shared, claim, clash, hash};
pub use returned::Returned;
pub use suspect::{BorrowedNamesake, OwnedNamesake, Owns, WithLifetime};

use crate::schema::docs::Docs;
pub use crate::tool::{About, BodyFuture, Exit, Input, Slot};
use crate::tool::{Approval, Attributes, Body, Tool};
pub use crate::toolset::{Locked, PartOf, PrepareHook, PrepareMethod, Shareable};

/// The traits whose methods are the fallbacks of the lookups.
pub mod fallbacks {
    pub use super::default::Unshown as _;
    pub use super::parameter::{BorrowedArgument as _, OwnedArgument as _, raw::Whole as _};
    pub use super::returned::{Converted as _, Displayed as _, Flat as _, Nested as _};
    pub use super::returned::{Plain as _, Serialised as _, Unschematic as _};
    pub use super::suspect::{BorrowedNamesakeArgument as _, OwnedNamesakeArgument as _};
    pub use super::suspect::{Undecodable as _, WithLifetimeArgument as _};
}

/// What the macro saw of the function.
pub struct Function {
    pub name: &'static str,
    pub module: &'static str,
    pub docs: &'static [&'static str],
    pub is_async: bool,
}

#[track_caller]
pub fn tool(function: Function, run: for<'a> fn(Input<'a>) -> BodyFuture<'a>) -> Tool {
    let docs = Docs::parse(function.docs);
    let attributes = Attributes {
        function: function.name,
        description: if docs.description.is_empty() { None } else { Some(docs.description) },
        argument_docs: docs.arguments,
        blocking: !function.is_async,
        ..Attributes::default()
    };
    let body = Body::Function { run, module: function.module, location: Location::caller() };
    Tool::assemble(function.name.to_owned(), body, attributes)
}

/// Marks a tool whose body calls [`Input::asks`]. `condition` is the predicate as it was written.
pub fn asks(tool: Tool, condition: &'static str) -> Tool {
    tool.set(|attributes| attributes.approval = Approval::AskBody(condition))
}

#[deprecated = "rmcp's `CallToolResult` is sent as plain JSON here, so that an error reads as a success; return a \
                `ToolOutput` or a `ToolError` instead (for a type of your own with this name, use a type alias)"]
pub struct CallToolResult;

/// Stands in for what a macro could not generate, so that the one real error is the only one.
pub fn broken<T>() -> T {
    unreachable!("code with a macro error does not compile")
}
