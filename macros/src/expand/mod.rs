//! The two entry points, and what they emit after an error.

mod slot;
mod spans;
mod tool;
mod toolbox;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, Path};

use crate::model::{Tool, Toolbox};
use crate::options::{self, ToolOptions, ToolboxOptions};
use crate::syntax::{Block, Errors, Function, is_named, without_markers};

pub fn function(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(function) = syn::parse2::<Function>(item.clone()) else {
        return misplaced(item, "`#[tool]` goes on a function; for methods, put `#[toolbox]` on their impl block");
    };
    let mut errors = Errors::default();
    if let Some(receiver) = function.sig.receiver() {
        let error =
            Error::new_spanned(receiver, "this is a method; put `#[toolbox]` on its impl block").into_compile_error();
        return quote!(#error #function);
    }
    if let Some(attr) = function.attrs.iter().find(|attr| is_named(attr, "tool") || is_named(attr, "prepare")) {
        errors.at(attr, "a function takes one `#[tool]`, and `#[prepare]` belongs in a `#[toolbox]`; remove this");
    }
    let options: ToolOptions = options::read(options, &mut errors);
    let krate = crate_path(options.krate.clone());
    let model = Tool::new(&function, options, "", &mut errors);
    let errors = errors.into_tokens();
    let body = if errors.is_some() { quote!(#krate::__private::broken()) } else { tool::expand(&model, None, &krate) };
    let vis = &function.vis;
    let name = function.sig.ident.unraw();
    let constructor = format_ident!("{name}_tool");
    let doc = format!("The tool that runs `{name}`.");
    let forwarded = function.attrs.iter().filter(|attr| is_named(attr, "cfg") || is_named(attr, "allow"));
    // After an error nothing calls the function, which must not add a warning.
    let allow_unused = errors.is_some().then(|| quote!(#[allow(dead_code)]));
    quote! {
        #errors
        #allow_unused
        #function

        #[doc = #doc]
        #(#forwarded)*
        #[allow(dead_code, deprecated)]
        #vis fn #constructor() -> #krate::Tool {
            #body
        }
    }
}

pub fn toolbox(options: TokenStream, item: TokenStream) -> TokenStream {
    let block = match Block::parse(item.clone()) {
        None => return misplaced(item, "`#[toolbox]` goes on the impl block that holds the `#[tool]` methods"),
        // The compiler words a syntax error better, and will find it in the item.
        Some(Err(_)) => return without_markers(item),
        Some(Ok(block)) => block,
    };
    let mut errors = Errors::default();
    let options: ToolboxOptions = options::read(options, &mut errors);
    let mut model = Toolbox::new(&block, &options, &mut errors);
    let errors = errors.into_tokens();
    if errors.is_some() {
        // An impl without tools still satisfies the code that uses the toolbox.
        model.tools.clear();
        model.prepare.clear();
    }
    let allow_unused = errors.is_some().then(|| quote!(#[allow(dead_code)]));
    let implementation = toolbox::expand(&model, &block.header, &crate_path(options.krate));
    quote!(#errors #allow_unused #block #implementation)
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
