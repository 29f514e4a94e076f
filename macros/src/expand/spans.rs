//! The spans of generated code, which decide what it can name and where its errors point.

use proc_macro2::{Span, TokenStream};
use syn::spanned::Spanned;
use syn::{Ident, ReturnType, Signature};

/// A variable that the user's code can neither see nor shadow.
pub fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// A span that points errors at the user's token, while lints still know the code as generated.
pub fn at(span: Span) -> Span {
    Span::call_site().located_at(span)
}

pub fn return_span(sig: &Signature) -> Span {
    at(if let ReturnType::Type(_, ty) = &sig.output { ty.span() } else { sig.ident.span() })
}

/// The tokens, naming what they did, with their errors pointing at `span`.
pub fn located(tokens: TokenStream, span: Span) -> TokenStream {
    let mut moved = TokenStream::new();
    for mut token in tokens {
        token.set_span(token.span().located_at(span));
        moved.extend([token]);
    }
    moved
}
