//! What stands beside free functions: each one's `NAME_tool()`, and a module's `tools()`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, ItemUse, Path};

use super::spans::local;
use super::tool;
use crate::model::Tool;
use crate::options::Code;
use crate::syntax::{cfgs, find_word, is_named};

pub fn constructor(tool: &Tool, krate: &Path) -> TokenStream {
    with_body(tool, tool::expand(tool, None, krate), krate)
}

/// The constructor of a tool with a mistake.
pub fn stub(tool: &Tool, krate: &Path) -> TokenStream {
    with_body(tool, quote!(#krate::__private::broken()), krate)
}

fn constructor_name(tool: &Tool) -> Ident {
    let name = tool.function.sig.ident.unraw().to_string();
    format_ident!("{name}_tool")
}

fn with_body(tool: &Tool, body: TokenStream, krate: &Path) -> TokenStream {
    let function = &tool.function;
    let vis = &function.vis;
    let name = constructor_name(tool);
    let doc = format!("The tool that runs `{}`.", function.sig.ident.unraw());
    let forwarded = function.attrs.iter().filter(|attr| is_named(attr, "cfg") || is_named(attr, "allow"));
    quote! {
        #[doc = #doc]
        #(#forwarded)*
        #[allow(deprecated)]
        #vis fn #name() -> #krate::Tool {
            #body
        }
    }
}

pub fn toolset(module: &Ident, prefix: &Option<Code>, tools: &[Tool], krate: &Path) -> TokenStream {
    let builder = local("builder");
    let name = module.unraw().to_string();
    let prefix = prefix.as_ref().map(|prefix| quote!(.prefix(#prefix)));
    let additions = tools.iter().map(|tool| {
        let cfgs = cfgs(&tool.function.attrs);
        let constructor = constructor_name(tool);
        quote!(#(#cfgs)* let #builder = #builder.with(#constructor());)
    });
    quote! {
        /// The tools of this module.
        #[must_use]
        pub fn tools() -> #krate::Toolset {
            let #builder = #krate::Toolset::builder(#name) #prefix;
            #(#additions)*
            #builder.build()
        }
    }
}

/// The module's `#[tool]` markers are consumed, so an import that was written for them would be reported as unused.
pub fn with_idle_import_allowed(item: TokenStream) -> TokenStream {
    let is_import = syn::parse2::<ItemUse>(item.clone()).is_ok();
    if is_import && (item.to_string().contains('*') || find_word(item.clone(), |word| word == "tool").is_some()) {
        quote!(#[allow(unused_imports)] #item)
    } else {
        item
    }
}
