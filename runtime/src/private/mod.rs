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
mod returned;

use std::panic::Location;

pub use default::{Shown, Unshown, literal};
pub use method::{exclusive, method, shared};
pub use parameter::{Borrowed, BorrowedArgument, Held, Optional, Owned, OwnedArgument, raw};
pub use returned::{Displayed, Plain, Returned, Serialised, Unschematic};

use crate::schema::docs::Docs;
pub use crate::tool::{About, BodyFuture, Exit, Input, Slot};
use crate::tool::{Approval, Attributes, Body, Tool};
pub use crate::toolset::{Locked, PrepareHook};

/// The traits whose methods are the fallbacks of the lookups.
pub mod fallbacks {
    pub use super::{BorrowedArgument as _, Displayed as _, OwnedArgument as _, Plain as _};
    pub use super::{Serialised as _, Unschematic as _, Unshown as _, raw::Whole as _};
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

/// Stands in for what a macro could not generate, so that the one real error is the only one.
pub fn broken<T>() -> T {
    unreachable!("code with a macro error does not compile")
}

/// The rules that `#[tool(full_validation)]` sets.
#[cfg(feature = "validate")]
#[doc(hidden)]
#[macro_export]
macro_rules! __full_validation {
    () => {
        $crate::ArgumentRules::new().full_validation(true)
    };
}

#[cfg(not(feature = "validate"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __full_validation {
    () => {
        ::core::compile_error!("`full_validation` needs toolwright's `validate` feature; turn it on in Cargo.toml")
    };
}
