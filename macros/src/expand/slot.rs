//! The slot of one parameter: the variable that describes it and, during a call, holds its value.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Lit, LitInt, Path, Type};

use super::spans::{at, local, located};
use crate::model::{Parameter, Passing, missing_pattern_syntax, with_static_lifetimes};
use crate::options::{Code, MaybeCode};
use crate::syntax::{find_self, find_word};

/// The expression that makes the slot. `is_raw` says that the tool has a raw schema.
pub fn make(parameter: &Parameter, is_raw: bool, krate: &Path) -> TokenStream {
    let (ty, name) = (&parameter.ty, &parameter.name);
    let lasting = if parameter.passing == Passing::Owned && !is_raw { with_static_lifetimes(ty) } else { None };
    let kind = match parameter.passing {
        Passing::Owned if is_raw => quote!(raw::Owned),
        Passing::Owned if lasting.is_some() => quote!(WithLifetime),
        Passing::Owned if parameter.may_be_namesake() => quote!(OwnedNamesake),
        Passing::Borrowed if parameter.may_be_namesake() => quote!(BorrowedNamesake),
        Passing::Owned => quote!(Owned),
        Passing::Borrowed => quote!(Borrowed),
        Passing::Optional => quote!(Optional),
    };
    let mut slot = quote_spanned!(at(ty.span())=> <#krate::__private::#kind<#ty>>::slot(#name));
    if parameter.options.flatten.is_on() || (is_raw && parameter.passing != Passing::Owned) {
        slot.extend(quote!(.flattened()));
    }
    if let Some(default) = &parameter.options.default {
        slot.extend(default_call(parameter, default, krate));
    }
    let calls = about_calls(parameter, krate);
    if !calls.is_empty() {
        let about = local("about");
        slot.extend(quote!(.about(|#about| { #(#about.#calls;)* })));
    }
    if let Some(lasting) = lasting {
        let check = ownership_check(&lasting, krate);
        slot = quote!({ #check #slot });
    }
    slot
}

/// Statements that fail, with the advice as a variable's name, if the type borrows from the arguments.
fn ownership_check(ty: &Type, krate: &Path) -> TokenStream {
    let span = at(ty.span());
    let advice = Ident::new("a_parameter_cannot_borrow__give_the_struct_owned_fields_such_as_String", ty.span());
    quote_spanned! {span=>
        #[allow(non_snake_case)]
        let #advice = ();
        <#krate::__private::Owns<#ty>>::check(&#advice);
    }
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
    // The runtime hides a default that differs when it is made twice, which a date need not.
    let reads_clock = |word: &str| word == "now" || word == "today" || word.starts_with("now_");
    if find_word(default.code.to_token_stream(), reads_clock).is_some() {
        return quote!(.or(|| #value, #krate::__private::unshown));
    }
    quote!(.or(|| #value, <#krate::__private::Shown<#stored>>::show))
}

/// Converts a string literal to the parameter's type. If it cannot be, the error points at the literal.
fn from_string_literal(text: &Code, krate: &Path) -> TokenStream {
    let function = located(quote!(#krate::__private::literal), text.span());
    quote_spanned!(text.span()=> #function(#text))
}

/// Method calls on the runtime's `About`.
fn about_calls(parameter: &Parameter, krate: &Path) -> Vec<TokenStream> {
    let Parameter { options, docs, .. } = parameter;
    let mut calls = Vec::new();
    if !docs.is_empty() {
        calls.push(quote!(docs(&[#(#docs),*])));
    }
    if options.rename.is_some() {
        let rust_name = parameter.rust_name();
        calls.push(quote!(renamed_from(#rust_name)));
    }
    if let Some(text) = &options.description
        && find_self(text).is_none()
    {
        calls.push(quote!(description(&(#text))));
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
        let pattern = enforceable(pattern, krate);
        calls.push(quote!(pattern(#pattern)));
    }
    calls
}

/// The pattern, or an error if it needs the `validate` feature and that is off.
fn enforceable(pattern: &Code, krate: &Path) -> TokenStream {
    let Some(lack) = missing_pattern_syntax(pattern) else { return pattern.to_token_stream() };
    let message = format!("this pattern needs toolwright's `validate` feature; without it, {lack}");
    let error = quote_spanned!(pattern.span()=> ::core::compile_error!(#message));
    quote!(#krate::__if_validate!(#pattern, #error))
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
