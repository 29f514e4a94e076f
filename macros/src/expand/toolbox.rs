//! The `Toolbox` impl.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{ItemImpl, Path, parse_quote};

use super::spans::{at, local, return_span};
use super::tool;
use crate::model::{Prepare, Receiver, Toolbox};
use crate::syntax::cfgs;

pub fn expand(toolbox: &Toolbox, header: &ItemImpl, krate: &Path) -> TokenStream {
    let is_shared = toolbox.tools.iter().any(|tool| tool.receiver == Receiver::Shared);
    let (lock, sync) = if is_shared { ("shared", Some(quote!(+ ::core::marker::Sync))) } else { ("exclusive", None) };
    let (ty, mut generics) = (&header.self_ty, header.generics.clone());
    if !generics.params.is_empty() {
        let names = header.generics.type_params().map(|parameter| &parameter.ident);
        for bounded in names.map(|name| quote!(#name)).chain([quote!(#ty)]) {
            generics.make_where_clause().predicates.push(parse_quote!(#bounded: ::core::marker::Send #sync + 'static));
        }
    }
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let tools = toolbox.tools.iter().map(|tool| {
        let (cfgs, made) = (cfgs(&tool.function.attrs), tool::expand(tool, Some(quote!(Self)), krate));
        quote!(#(#cfgs)* { #made })
    });
    let hooks = toolbox.prepare.iter().map(|hook| prepare(hook, krate));
    let (name, prefix, cfgs) = (&toolbox.name, &toolbox.prefix, cfgs(&header.attrs));
    let (lock, this) = (syn::Ident::new(lock, at(ty.span())), syn::Ident::new("self", at(ty.span())));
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

fn prepare(hook: &Prepare, krate: &Path) -> TokenStream {
    let [this, tools, value, error] = ["this", "tools", "value", "error"].map(local);
    let (sig, cfgs) = (&hook.function.sig, cfgs(&hook.function.attrs));
    let (function, awaited, blocking) = (&sig.ident, sig.asyncness.map(|_| quote!(.await)), sig.asyncness.is_none());
    let arguments =
        [(hook.receiver != Receiver::None).then_some(&this), hook.takes_tools.then_some(&tools)].into_iter().flatten();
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
