//! The slot of one parameter: the variable that describes it and, during a call, holds its value.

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
    if let Some(default) = &parameter.options.default {
        slot.extend(default_call(parameter, default, krate));
    }
    let calls = about_calls(parameter);
    if !calls.is_empty() {
        let about = local("about");
        slot.extend(quote!(.about(|#about| { #(#about.#calls;)* })));
    }
    slot
}

/// The value that the function is passed.
pub fn argument(parameter: &Parameter, slot: &Ident) -> TokenStream {
    match parameter.passing {
        Passing::Owned => quote!(#slot.take()),
        Passing::Borrowed => quote!(#slot.lend()),
        Passing::Optional => quote!(#slot.lend_optional()),
    }
}

/// The reference that an approval predicate sees.
pub fn reference(parameter: &Parameter, slot: &Ident) -> TokenStream {
    match parameter.passing {
        Passing::Owned => quote!(#slot.peek()),
        Passing::Borrowed | Passing::Optional => argument(parameter, slot),
    }
}

/// The method call that gives the slot its default.
fn default_call(parameter: &Parameter, default: &MaybeCode, krate: &Path) -> TokenStream {
    let ty = &parameter.ty;
    let held = quote!(#krate::__private::Held);
    let plain = match &default.code {
        Some(code) => code.to_token_stream(),
        None => quote_spanned!(default.span=> ::core::default::Default::default()),
    };
    let (value, stored) = match parameter.passing {
        Passing::Owned => (plain, quote!(#ty)),
        Passing::Borrowed => (quote!(#held::<#ty>::Borrowed(#plain)), quote!(#held<'_, #ty>)),
        Passing::Optional => (
            quote!(::core::option::Option::<&#ty>::map(#plain, #held::Borrowed)),
            quote!(::core::option::Option<#held<'_, #ty>>),
        ),
    };
    let value = match &default.code {
        Some(text) if text.string().is_some() => from_string_literal(text, krate),
        _ => value,
    };
    quote!(.or(|| #value, <#krate::__private::Shown<#stored>>::show))
}

/// Converts a string literal to the parameter's type. If it cannot be, the error points at the literal.
fn from_string_literal(text: &Code, krate: &Path) -> TokenStream {
    let mut function = TokenStream::new();
    for mut token in quote!(#krate::__private::literal) {
        token.set_span(token.span().located_at(text.span()));
        function.extend([token]);
    }
    quote_spanned!(text.span()=> #function(#text))
}

/// Method calls on the runtime's `About`.
fn about_calls(parameter: &Parameter) -> Vec<TokenStream> {
    let Parameter { options, docs, .. } = parameter;
    let mut calls = Vec::new();
    if !docs.is_empty() {
        calls.push(quote!(docs(&[#(#docs),*])));
    }
    if options.rename.is_some() {
        let rust_name = parameter.rust_name();
        calls.push(quote!(renamed_from(#rust_name)));
    }
    if let Some(text) = &options.description {
        calls.push(quote!(description(#text)));
    }
    for alias in &options.alias {
        calls.push(quote!(alias(#alias)));
    }
    for example in options.example.iter().map(widened) {
        calls.push(quote!(example(&#example)));
    }
    if let Some(min) = options.min.as_ref().map(widened) {
        calls.push(quote!(min(#min)));
    }
    if let Some(max) = options.max.as_ref().map(widened) {
        calls.push(quote!(max(#max)));
    }
    if let Some(min_len) = &options.min_len {
        calls.push(quote!(min_len(#min_len)));
    }
    if let Some(max_len) = &options.max_len {
        calls.push(quote!(max_len(#max_len)));
    }
    if let Some(pattern) = &options.pattern {
        calls.push(quote!(pattern(#pattern)));
    }
    calls
}

/// A bare integer would be an `i32`, which a bound may well not fit.
fn widened(code: &Code) -> TokenStream {
    match code.signed_literal() {
        Some((Lit::Int(number), is_negated)) if number.suffix().is_empty() => {
            let number = LitInt::new(&format!("{number}_i128"), number.span());
            if is_negated { quote!(-#number) } else { quote!(#number) }
        }
        _ => code.to_token_stream(),
    }
}
