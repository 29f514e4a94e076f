//! The attribute macros of [toolwright](https://docs.rs/toolwright), which re-exports and documents them.
//!
//! Each macro parses its item, builds a checked model of it, and expands that. After an error the item is still
//! emitted, with a stub for what would have been generated, so that the one real error is the only one.

mod conditional;
mod expand;
mod model;
mod options;
mod syntax;

use proc_macro::TokenStream;

/// Turns a function into a tool.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::function(options.into(), item.into()).into()
}

/// Turns the methods of an impl block, or the functions of a module, into tools.
#[proc_macro_attribute]
pub fn toolbox(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::toolbox(options.into(), item.into()).into()
}
