//! What joins a toolbox to its parts, and the checks that give each mistake one error.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Path};

use super::spans::{at, local, located};
use crate::model::{ListedPart, Toolbox};
use crate::syntax::{cfgs, condition};

/// The const argument that stands for a part.
pub fn id(name: &Ident, krate: &Path) -> TokenStream {
    let name = name.unraw().to_string();
    quote!({ #krate::__private::hash(#name) })
}

/// The constants that [`listing`] defines.
pub fn listed_ids(listed: &[ListedPart]) -> Vec<Ident> {
    (0..listed.len()).map(|position| format_ident!("__PART{position}")).collect()
}

/// For each listed part, its id and the mark that it is listed.
pub fn listing(toolbox: &Toolbox, listed: &[ListedPart], krate: &Path) -> TokenStream {
    let ty = &toolbox.ty;
    let (impl_generics, _, where_clause) = toolbox.generics.split_for_impl();
    let mut tokens = TokenStream::new();
    for (part, constant) in listed.iter().zip(listed_ids(listed)) {
        let id = id(&part.name, krate);
        let condition = condition(&part.cfgs);
        tokens.extend(quote! {
            const #constant: ::core::primitive::u64 = if ::core::cfg!(#condition) #id else { #krate::__private::ABSENT };

            #[cfg(#condition)]
            impl #impl_generics #krate::__private::Listed<#constant> for #ty #where_clause {}
        });
    }
    tokens
}

pub fn parts_function(toolbox: &Toolbox, listed: &[ListedPart], krate: &Path) -> Option<TokenStream> {
    if listed.is_empty() {
        return None;
    }
    let ids = listed_ids(listed);
    // Only here do a generic type's parameters have values.
    let clashes = is_generic(toolbox).then(|| clash_check(toolbox, listed, krate));
    Some(quote! {
        fn __parts() -> ::std::vec::Vec<#krate::__private::PartOf<Self>> {
            #[allow(unused_imports)]
            use #krate::__private::Missing as _;
            const { #clashes };
            ::std::vec::Vec::from([#(<#krate::__private::Find<Self, #ids>>::part()),*])
        }
    })
}

/// The names that a block's tools take, and its hook.
pub fn claims(toolbox: &Toolbox, krate: &Path) -> TokenStream {
    let mut claims = Vec::new();
    for tool in &toolbox.members.tools {
        let cfgs = cfgs(&tool.function.attrs);
        let (name, shown) = match &tool.name {
            Some(name) => (quote!(#name), name.clone()),
            None => (tool.name_tokens(), tool.name_tokens().to_string()),
        };
        let clash = format!("two blocks of `{}` have a tool named `{shown}`; rename one", toolbox.name);
        claims.push(quote!(#(#cfgs)* #krate::__private::claim(#name, #clash)));
    }
    for hook in &toolbox.members.prepare {
        let cfgs = cfgs(&hook.function.attrs);
        let clash =
            format!("two blocks of `{}` have a `#[prepare]` hook; keep one, and call the other from it", toolbox.name);
        claims.push(quote!(#(#cfgs)* #krate::__private::claim("#[prepare]", #clash)));
    }
    quote!(&[#(#claims),*])
}

/// That each listed part exists, and that no two blocks clash. A generic type's parts are bounds of its impl instead.
pub fn checks_of_main(toolbox: &Toolbox, listed: &[ListedPart], krate: &Path) -> TokenStream {
    let mut checks = TokenStream::new();
    if listed.is_empty() || is_generic(toolbox) {
        return checks;
    }
    for (ListedPart { name, .. }, id) in listed.iter().zip(listed_ids(listed)) {
        let message = format!("`{}` lists the part `{name}`, but has no such block", toolbox.name);
        let label = format!(
            "write `#[toolbox(part = {name})]` on an impl block; if that has a `#[cfg(..)]`, put the same before this name"
        );
        checks.extend(requirement(toolbox, name, &quote!(#krate::__private::Part<#id>), &message, &label));
    }
    let clashes = clash_check(toolbox, listed, krate);
    quote! {
        #checks
        #[allow(long_running_const_eval)]
        const _: () = {
            #[allow(unused_imports)]
            use #krate::__private::Missing as _;
            #clashes
        };
    }
}

/// That the part is listed. Its tools would otherwise be left out in silence.
pub fn check_of_part(toolbox: &Toolbox, name: &Ident, krate: &Path) -> TokenStream {
    let id = id(name, krate);
    let message = format!("`{}` does not list the part `{name}`", toolbox.name);
    let label = format!("add it to `#[toolbox(parts = [{name}])]`, on the struct or on its main impl block");
    requirement(toolbox, name, &quote!(#krate::__private::Listed<#id>), &message, &label)
}

fn is_generic(toolbox: &Toolbox) -> bool {
    !toolbox.generics.params.is_empty()
}

fn clash_check(toolbox: &Toolbox, listed: &[ListedPart], krate: &Path) -> TokenStream {
    let ty = &toolbox.ty;
    let own = claims(toolbox, krate);
    let ids = listed_ids(listed);
    let message = local("message");
    let failure = quote_spanned!(at(ty.span())=> ::core::panic!("{}", #message));
    quote! {
        if let ::core::option::Option::Some(#message) =
            #krate::__private::clash(&[#own, #(<#krate::__private::Find<#ty, #ids>>::CLAIMS),*])
        {
            #failure
        }
    }
}

/// Items that fail with this message, at the part's name, unless the type has the bound.
fn requirement(toolbox: &Toolbox, name: &Ident, bound: &TokenStream, message: &str, label: &str) -> TokenStream {
    let (impl_generics, _, where_clause) = toolbox.generics.split_for_impl();
    let holds = format_ident!("__Part_{}", name.unraw().to_string());
    let ty = located(toolbox.ty.to_token_stream(), name.span());
    quote! {
        const _: () = {
            #[diagnostic::on_unimplemented(message = #message, label = #label)]
            trait #holds {}

            #[diagnostic::do_not_recommend]
            impl<__T: #bound> #holds for __T {}

            fn __require<__T: #holds>() {}

            fn __check #impl_generics () #where_clause {
                __require::<#ty>();
            }
        };
    }
}
