//! The `Toolbox` impl.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Generics, Ident, ItemImpl, Path, parse_quote};

use super::spans::{at, local, return_span};
use super::tool;
use crate::model::{Prepare, Receiver, Toolbox};
use crate::syntax::cfgs;

pub fn expand(toolbox: &Toolbox, header: &ItemImpl, krate: &Path) -> TokenStream {
    let is_shared = toolbox.tools.iter().any(|tool| tool.receiver == Receiver::Shared);
    let ty = &header.self_ty;
    let generics = bounded_generics(header, is_shared);
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let tools = toolbox.tools.iter().map(|tool| {
        let cfgs = cfgs(&tool.function.attrs);
        let expression = tool::expand(tool, Some(quote!(Self)), krate);
        quote!(#(#cfgs)* { #expression })
    });
    let hooks = toolbox.prepare.iter().map(|hook| prepare(hook, krate));
    let Toolbox { name, prefix, .. } = toolbox;
    let cfgs = cfgs(&header.attrs);
    let lock = Ident::new(if is_shared { "shared" } else { "exclusive" }, at(ty.span()));
    let this = Ident::new("self", at(ty.span()));
    quote! {
        #(#cfgs)*
        #[allow(deprecated)]
        impl #impl_generics #krate::Toolbox for #ty #where_clause {

            const NAME: &'static str = #name;
            const PREFIX: &'static str = #prefix;

            fn __lock(self) -> #krate::__private::Locked<Self> {
                #krate::__private::#lock(#this)
            }

            fn __tools() -> ::std::vec::Vec<#krate::Tool> {
                ::std::vec::Vec::from([#(#tools),*])
            }

            #(#hooks)*
        }
    }
}

/// The impl's generics, with the bounds that let a generic toolbox cross threads.
fn bounded_generics(header: &ItemImpl, is_shared: bool) -> Generics {
    let mut generics = header.generics.clone();
    if generics.params.is_empty() {
        return generics;
    }
    let sync = is_shared.then(|| quote!(+ ::core::marker::Sync));
    let bounds = quote!(::core::marker::Send #sync + 'static);
    let predicates = &mut generics.make_where_clause().predicates;
    for parameter in header.generics.type_params() {
        let name = &parameter.ident;
        predicates.push(parse_quote!(#name: #bounds));
    }
    let ty = &header.self_ty;
    predicates.push(parse_quote!(#ty: #bounds));
    generics
}

fn prepare(hook: &Prepare, krate: &Path) -> TokenStream {
    let [this, tools, value, error] = ["this", "tools", "value", "error"].map(local);
    let sig = &hook.function.sig;
    let cfgs = cfgs(&hook.function.attrs);
    let function = &sig.ident;
    let awaited = sig.asyncness.map(|_| quote!(.await));
    let blocking = sig.asyncness.is_none();
    let mut arguments = Vec::new();
    if hook.receiver != Receiver::None {
        arguments.push(&this);
    }
    if hook.takes_tools {
        arguments.push(&tools);
    }
    let outcome = quote_spanned!(return_span(sig)=> #value.prepared(#error.error()));
    let future = quote_spanned! {at(function.span())=>
        ::std::boxed::Box::pin(async move {
            let (#value, #error) = #krate::__private::Returned(::core::option::Option::Some(Self::#function(#(#arguments),*) #awaited)).split();
            #outcome
        })
    };
    quote! {
        #(#cfgs)*
        fn __prepare() -> ::core::option::Option<#krate::__private::PrepareHook<Self>> {
            #[allow(unused_imports)]
            use #krate::__private::fallbacks::*;
            ::core::option::Option::Some(#krate::__private::PrepareHook { blocking: #blocking, run: |#this, #tools| #future })
        }
    }
}
