//! The slot of one parameter.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Lit, LitInt, Path};

use super::spans::{at, local};
use crate::model::{Parameter, Passing};
use crate::options::{Code, MaybeCode};

/// The expression that makes the slot. `is_raw` says that the tool has a raw schema.
pub fn make(parameter: &Parameter, is_raw: bool, krate: &Path) -> TokenStream {
    let (ty, name) = (&parameter.ty, &parameter.name);
    let kind = match parameter.passing {
        Passing::Owned if is_raw => quote!(raw::Owned),
        Passing::Owned => quote!(Owned),
        Passing::Borrowed => quote!(Borrowed),
        Passing::Optional => quote!(Optional),
    };
    let mut slot = quote_spanned!(at(ty.span())=> <#krate::__private::#kind<#ty>>::slot(#name));
    if parameter.options.flatten.is_present() || (is_raw && parameter.passing != Passing::Owned) {
        slot.extend(quote!(.flattened()));
    }
    slot.extend(parameter.options.default.as_ref().map(|default| or(parameter, default, krate)));
    let (about, facts) = (local("about"), facts(parameter));
    if !facts.is_empty() {
        slot.extend(quote!(.about(|#about| { #(#about.#facts;)* })));
    }
    slot
}

/// The value that the function is passed, or with `peek` the reference that a predicate sees.
pub fn read(parameter: &Parameter, slot: &Ident, peek: bool) -> TokenStream {
    match parameter.passing {
        Passing::Owned if peek => quote!(#slot.peek()),
        Passing::Owned => quote!(#slot.take()),
        Passing::Borrowed => quote!(#slot.lend()),
        Passing::Optional => quote!(#slot.lend_optional()),
    }
}

fn or(parameter: &Parameter, default: &MaybeCode, krate: &Path) -> TokenStream {
    let (ty, held) = (&parameter.ty, quote!(#krate::__private::Held));
    let code = default.code.as_ref();
    let plain = code
        .map_or_else(|| quote_spanned!(default.span=> ::core::default::Default::default()), ToTokens::to_token_stream);
    let (value, stored) = match parameter.passing {
        Passing::Owned => (plain, quote!(#ty)),
        Passing::Borrowed => (quote!(#held::<#ty>::Borrowed(#plain)), quote!(#held<'_, #ty>)),
        Passing::Optional => (
            quote!(::core::option::Option::<&#ty>::map(#plain, #held::Borrowed)),
            quote!(::core::option::Option<#held<'_, #ty>>),
        ),
    };
    let value = match code {
        Some(text) if text.string().is_some() => {
            let literal = quote!(#krate::__private::literal).into_iter().map(|mut token| {
                token.set_span(token.span().located_at(text.span()));
                token
            });
            quote_spanned!(text.span()=> #(#literal)*(#text))
        }
        _ => value,
    };
    quote!(.or(|| #value, <#krate::__private::Shown<#stored>>::show))
}

/// Method calls on the runtime's `About`.
fn facts(parameter: &Parameter) -> Vec<TokenStream> {
    let (options, docs, rust_name) = (&parameter.options, &parameter.docs, parameter.rust_name());
    let mut facts = Vec::new();
    facts.extend((!docs.is_empty()).then(|| quote!(docs(&[#(#docs),*]))));
    facts.extend(options.rename.as_ref().map(|_| quote!(renamed_from(#rust_name))));
    facts.extend(options.description.iter().map(|text| quote!(description(#text))));
    facts.extend(options.alias.iter().map(|alias| quote!(alias(#alias))));
    facts.extend(options.example.iter().map(widened).map(|example| quote!(example(&#example))));
    facts.extend(options.min.iter().map(widened).map(|least| quote!(min(#least))));
    facts.extend(options.max.iter().map(widened).map(|most| quote!(max(#most))));
    facts.extend(options.min_len.iter().map(|least| quote!(min_len(#least))));
    facts.extend(options.max_len.iter().map(|most| quote!(max_len(#most))));
    facts.extend(options.pattern.iter().map(|pattern| quote!(pattern(#pattern))));
    facts
}

/// A bare integer would be an `i32`, which a bound may well not fit.
fn widened(code: &Code) -> TokenStream {
    match code.signed_literal() {
        Some((Lit::Int(number), is_negated)) if number.suffix().is_empty() => {
            let (sign, number) = (is_negated.then(|| quote!(-)), LitInt::new(&format!("{number}_i128"), number.span()));
            quote!(#sign #number)
        }
        _ => code.to_token_stream(),
    }
}
