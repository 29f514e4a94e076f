//! The impls for one block of a toolbox.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Generics, Ident, Path, parse_quote};

use super::spans::{at, local, return_span};
use super::{parts, tool};
use crate::model::{ListedPart, Prepare, Receiver, Role, Toolbox};
use crate::syntax::{cfgs, condition};

/// After an error, `is_stub` leaves out the checks, which would only add to it.
pub fn expand(toolbox: &Toolbox, is_stub: bool, krate: &Path) -> TokenStream {
    let (impls, checks) = match &toolbox.role {
        Role::Main(listed) => (main(toolbox, listed, krate), parts::checks_of_main(toolbox, listed, krate)),
        Role::Part(name) => (part(toolbox, name, krate), parts::check_of_part(toolbox, name, krate)),
    };
    let checks = if is_stub { None } else { Some(checks) };
    let cfgs = &toolbox.cfgs;
    quote! {
        #(#cfgs)*
        #[allow(deprecated)]
        const _: () = { #impls #checks };
    }
}

fn main(toolbox: &Toolbox, listed: &[ListedPart], krate: &Path) -> TokenStream {
    let Toolbox { name, ty, .. } = toolbox;
    let prefix = match &toolbox.prefix {
        Some(prefix) => quote!(#prefix),
        None => quote!(#name),
    };
    let ids = parts::listed_ids(listed);
    let mut generics = bounded_generics(toolbox);
    if !generics.params.is_empty() {
        // A part may ask more of the type's parameters than this block does.
        generics.make_where_clause().predicates.push(parse_quote!(#ty: #(#krate::__private::Part<#ids>)+*));
    }
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let lock = lock_function(toolbox, krate);
    let this = Ident::new("self", at(ty.span()));
    let members = members(toolbox, krate);
    let listing = parts::listing(toolbox, listed, krate);
    let parts = parts::parts_function(toolbox, listed, krate);
    let shareable = shareable(toolbox, &ids, krate);
    quote! {
        impl #impl_generics #krate::Toolbox for #ty #where_clause {
            const NAME: &'static str = #name;
            const PREFIX: &'static str = #prefix;

            fn __lock(self) -> #krate::__private::Locked<Self> {
                #lock(#this)
            }

            #members
            #parts
        }

        #listing
        #shareable
    }
}

fn part(toolbox: &Toolbox, name: &Ident, krate: &Path) -> TokenStream {
    let ty = &toolbox.ty;
    let generics = bounded_generics(toolbox);
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let id = parts::id(name, krate);
    let claims = parts::claims(toolbox, krate);
    let lock = lock_function(toolbox, krate);
    let shared_lock = has_shared_tools(toolbox).then(|| {
        quote! {
            const __SHARED_LOCK: ::core::option::Option<fn(Self) -> #krate::__private::Locked<Self>> =
                ::core::option::Option::Some(#lock);
        }
    });
    let members = members(toolbox, krate);
    let is_exclusive = is_exclusive(toolbox);
    quote! {
        impl #impl_generics #krate::__private::Part<#id> for #ty #where_clause {
            #[cfg(#is_exclusive)]
            type __Access = #krate::__private::Exclusive;
            #[cfg(not(#is_exclusive))]
            type __Access = #krate::__private::Shared;

            const __CLAIMS: &'static [#krate::__private::Claim] = #claims;
            #shared_lock
            #members
        }
    }
}

fn has_shared_tools(toolbox: &Toolbox) -> bool {
    toolbox.members.tools.iter().any(|tool| tool.receiver == Receiver::Shared)
}

fn lock_function(toolbox: &Toolbox, krate: &Path) -> TokenStream {
    let lock = Ident::new(if has_shared_tools(toolbox) { "shared" } else { "exclusive" }, at(toolbox.ty.span()));
    quote!(#krate::__private::#lock)
}

/// The functions that give the block's tools and its hook.
fn members(toolbox: &Toolbox, krate: &Path) -> TokenStream {
    let owner = match &toolbox.implemented {
        Some(path) => quote!(<Self as #path>),
        None => quote!(Self),
    };
    let tools = toolbox.members.tools.iter().map(|tool| {
        let cfgs = cfgs(&tool.function.attrs);
        let expression = tool::expand(tool, Some(owner.clone()), krate);
        quote!(#(#cfgs)* { #expression })
    });
    let hooks = toolbox.members.prepare.iter().map(|hook| prepare(hook, &owner, krate));
    quote! {
        fn __tools(&self) -> ::std::vec::Vec<#krate::Tool> {
            ::std::vec::Vec::from([#(#tools),*])
        }

        #(#hooks)*
    }
}

/// The `cfg` condition under which the block has a `&mut self` tool or hook.
fn is_exclusive(toolbox: &Toolbox) -> TokenStream {
    let tools = toolbox.members.tools.iter().map(|tool| (tool.receiver, &tool.function));
    let hooks = toolbox.members.prepare.iter().map(|hook| (hook.receiver, &hook.function));
    let mut conditions = Vec::new();
    for (receiver, function) in tools.chain(hooks) {
        if receiver == Receiver::Exclusive {
            conditions.push(condition(&function.attrs));
        }
    }
    quote!(any(#(#conditions),*))
}

/// The impl that lets the toolbox be registered in an `Arc`, if none of its blocks needs exclusive access.
fn shareable(toolbox: &Toolbox, parts: &[Ident], krate: &Path) -> TokenStream {
    let ty = &toolbox.ty;
    let private = quote!(#krate::__private);
    let mut generics = toolbox.generics.clone();
    for part in parts {
        // Without the `for`, a bound that does not hold would be an error here, and not where the `Arc` is.
        let bound = parse_quote!(for<'__any> #ty: #private::Part<#part, __Access = #private::Shared>);
        generics.make_where_clause().predicates.push(bound);
    }
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let is_exclusive = is_exclusive(toolbox);
    quote! {
        #[cfg(not(#is_exclusive))]
        impl #impl_generics #private::Shareable for #ty #where_clause {}
    }
}

/// The block's generics, with the bounds that let a generic toolbox cross threads.
fn bounded_generics(toolbox: &Toolbox) -> Generics {
    let mut generics = toolbox.generics.clone();
    if generics.params.is_empty() {
        return generics;
    }
    let sync = has_shared_tools(toolbox).then(|| quote!(+ ::core::marker::Sync));
    let bounds = quote!(::core::marker::Send #sync + 'static);
    let predicates = &mut generics.make_where_clause().predicates;
    for parameter in toolbox.generics.type_params() {
        let name = &parameter.ident;
        predicates.push(parse_quote!(#name: #bounds));
    }
    let ty = &toolbox.ty;
    predicates.push(parse_quote!(#ty: #bounds));
    generics
}

fn prepare(hook: &Prepare, owner: &TokenStream, krate: &Path) -> TokenStream {
    let [this, tools, value, error] = ["this", "tools", "value", "error"].map(local);
    let sig = &hook.function.sig;
    let cfgs = cfgs(&hook.function.attrs);
    let function = &sig.ident;
    let awaited = hook.is_future.then(|| quote!(.await));
    let blocking = !hook.is_future;
    let (access, mutability) = match hook.receiver {
        Receiver::Exclusive => (quote!(Exclusive), Some(quote!(mut))),
        Receiver::Shared | Receiver::None => (quote!(Shared), None),
    };
    let mut arguments = Vec::new();
    if hook.receiver != Receiver::None {
        arguments.push(quote!(&#mutability **#this));
    }
    if hook.takes_tools {
        arguments.push(quote!(#tools));
    }
    let outcome = quote_spanned!(return_span(sig)=> #value.prepared(#error.error()));
    let future = quote_spanned! {at(function.span())=>
        ::std::boxed::Box::pin(async move {
            let (#value, #error) = #krate::__private::Returned(::core::option::Option::Some(#owner::#function(#(#arguments),*) #awaited)).split();
            #outcome
        })
    };
    quote! {
        #(#cfgs)*
        fn __prepare() -> ::core::option::Option<#krate::__private::PrepareHook<Self>> {
            #[allow(unused_imports)]
            use #krate::__private::fallbacks::*;
            ::core::option::Option::Some(#krate::__private::PrepareHook {
                blocking: #blocking,
                method: #krate::__private::PrepareMethod::#access(|#mutability #this, #tools| #future),
            })
        }
    }
}
