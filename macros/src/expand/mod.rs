//! The two entry points, and what they emit after an error.

mod function;
mod parts;
mod settings;
mod slot;
mod spans;
mod tool;
mod toolbox;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, ItemMod, Path};

use crate::conditional;
use crate::model::{Members, Tool, Toolbox};
use crate::options::{self, ToolOptions, ToolboxOptions};
use crate::syntax::{Block, Errors, Function, Item, is_named, without_markers};

pub fn function(written: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options: ToolOptions = options::read(written.clone(), &mut errors);
    let krate = crate_path(options.krate.clone());
    if let Some(versions) = conditional::versions(&item, || quote!(#[#krate::tool(#written)])) {
        return versions;
    }
    let Ok(function) = syn::parse2::<Function>(item.clone()) else {
        return misplaced(item, "`#[tool]` goes on a function; for methods, put `#[toolbox]` on their impl block");
    };
    if let Some(receiver) = function.sig.receiver() {
        let error =
            Error::new_spanned(receiver, "this is a method; put `#[toolbox]` on its impl block").into_compile_error();
        return quote!(#error #function);
    }
    if let Some(attr) = function.attrs.iter().find(|attr| is_named(attr, "tool") || is_named(attr, "prepare")) {
        errors.at(attr, "a function takes one `#[tool]`, and `#[prepare]` belongs in a `#[toolbox]`; remove this");
    }
    let model = Tool::new(&function, options, "", &mut errors);
    let (errors, constructor) = match errors.into_tokens() {
        Some(errors) => (Some(quieting(errors)), function::stub(&model, &krate)),
        None => (None, function::constructor(&model, &krate)),
    };
    quote!(#errors #function #constructor)
}

pub fn toolbox(written: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options: ToolboxOptions = options::read(written.clone(), &mut errors);
    let krate = crate_path(options.krate.clone());
    if let Some(versions) = conditional::versions(&item, || quote!(#[#krate::toolbox(#written)])) {
        return versions;
    }
    let (mut model, item) = match Item::parse(item.clone()) {
        Item::Impl(header, block) => {
            let model = Toolbox::of_impl(&header, &block, &options, &mut errors);
            (model, block.rewritten(without_markers, TokenStream::new()))
        }
        Item::Type(header) => (Toolbox::of_type(&header, &options, &mut errors), item),
        Item::Module(header, block) => return module(&header, &block, &options, errors, &krate),
        // The compiler words a syntax error better, and will find it in the item.
        Item::Broken => return without_markers(item),
        Item::Other => return misplaced(item, "`#[toolbox]` goes on an impl block, a struct or an inline module"),
    };
    let errors = errors.into_tokens().map(quieting);
    if errors.is_some() {
        // An impl without tools still satisfies the code that uses the toolbox.
        model.members = Members::default();
    }
    let implementation = toolbox::expand(&model, errors.is_some(), &krate);
    quote!(#errors #item #implementation)
}

fn module(header: &ItemMod, block: &Block, options: &ToolboxOptions, mut errors: Errors, krate: &Path) -> TokenStream {
    let members = Members::of_module(header, block, options, &mut errors);
    let errors = errors.into_tokens().map(quieting);
    let constructor = if errors.is_some() { function::stub } else { function::constructor };
    let constructors = members.tools.iter().map(|tool| constructor(tool, krate));
    let toolset = function::toolset(&header.ident, &options.prefix, &members.tools, krate);
    let module = block.rewritten(function::with_idle_import_allowed, quote!(#(#constructors)* #toolset));
    quote!(#errors #module)
}

/// The errors, and an attribute for the item after them: nothing calls it now, which must not add a warning.
fn quieting(errors: TokenStream) -> TokenStream {
    quote!(#errors #[allow(dead_code)])
}

/// The error for an attribute on the wrong kind of item, at that item's keyword.
fn misplaced(item: TokenStream, message: &str) -> TokenStream {
    const KEYWORDS: [&str; 9] = ["struct", "enum", "impl", "trait", "mod", "const", "static", "type", "fn"];
    let is_keyword = |token: &TokenTree| KEYWORDS.contains(&token.to_string().as_str());
    let span = match item.clone().into_iter().find(is_keyword) {
        Some(keyword) => keyword.span(),
        None => Span::call_site(),
    };
    let error = Error::new(span, message).into_compile_error();
    let item = without_markers(item);
    quote!(#error #item)
}

fn crate_path(given: Option<Path>) -> Path {
    given.unwrap_or_else(|| syn::parse_quote!(::toolwright))
}
