//! Markers inside `#[cfg_attr(..)]`, which a macro gets unevaluated.
//!
//! The item is emitted twice, under the condition and under its opposite, each with the macro on it again. The
//! compiler drops one, and the other comes back with one condition less.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Meta, Token};

use crate::syntax::MARKERS;

/// `cfg_attr(condition, attributes..)`
struct Conditional {
    condition: TokenStream,
    attributes: Punctuated<Meta, Token![,]>,
}

impl Parse for Conditional {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut condition = TokenStream::new();
        while !input.peek(Token![,]) {
            condition.extend([input.parse::<TokenTree>()?]);
        }
        input.parse::<Token![,]>()?;
        Ok(Self { condition, attributes: Punctuated::parse_terminated(input)? })
    }
}

impl Conditional {
    fn read(meta: &Meta) -> Option<Self> {
        let Meta::List(list) = meta else { return None };
        if list.path.is_ident("cfg_attr") { list.parse_args().ok() } else { None }
    }

    /// `group` is the token after a `#`.
    fn in_brackets(group: &Group) -> Option<Self> {
        if group.delimiter() == Delimiter::Bracket { Self::read(&syn::parse2(group.stream()).ok()?) } else { None }
    }

    fn has(&self, is_wanted: fn(&Meta) -> bool) -> bool {
        self.attributes.iter().any(|meta| is_wanted(meta) || Self::read(meta).is_some_and(|inner| inner.has(is_wanted)))
    }

    fn is_decided(&self) -> bool {
        self.condition.to_string() == "false"
    }
}

fn is_marker(meta: &Meta) -> bool {
    meta.path().segments.last().is_some_and(|last| MARKERS.iter().any(|name| last.ident == name))
}

fn is_marker_or_doc(meta: &Meta) -> bool {
    is_marker(meta) || matches!(meta, Meta::NameValue(pair) if pair.path.is_ident("doc"))
}

/// Whether the attribute is a marker whose condition does not hold.
pub fn is_switched_off(attr: &Attribute) -> bool {
    Conditional::read(&attr.meta).is_some_and(|conditional| conditional.has(is_marker))
}

/// Both versions of an item that has a conditional marker or doc comment. `attribute` makes the macro's own.
pub fn versions(item: &TokenStream, attribute: impl FnOnce() -> TokenStream) -> Option<TokenStream> {
    // Far quicker than walking the tokens.
    if !item.to_string().contains("cfg_attr") {
        return None;
    }
    let condition = first_condition(item.clone())?;
    let attribute = attribute();
    let with = decide(item.clone(), &condition.to_string(), true);
    let without = decide(item.clone(), &condition.to_string(), false);
    Some(quote! {
        #[cfg(#condition)] #attribute #with
        #[cfg(not(#condition))] #attribute #without
    })
}

fn first_condition(tokens: TokenStream) -> Option<TokenStream> {
    let mut follows_hash = false;
    for token in tokens {
        if let TokenTree::Group(group) = &token {
            let found = match Conditional::in_brackets(group) {
                Some(attr) if follows_hash && !attr.is_decided() && attr.has(is_marker_or_doc) => Some(attr.condition),
                _ => first_condition(group.stream()),
            };
            if found.is_some() {
                return found;
            }
        }
        follows_hash = is_hash(&token);
    }
    None
}

/// Applies each `cfg_attr` with this condition, or else marks it as switched off.
fn decide(tokens: TokenStream, condition: &str, holds: bool) -> TokenStream {
    let mut decided: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let TokenTree::Group(group) = token else {
            decided.push(token);
            continue;
        };
        match Conditional::in_brackets(&group) {
            Some(attr) if decided.last().is_some_and(is_hash) && attr.condition.to_string() == condition => {
                let hash = decided.pop();
                let attributes = attr.attributes.iter();
                if holds {
                    decided.extend(attributes.flat_map(|meta| bracketed(&hash, meta.to_token_stream(), &group)));
                } else {
                    decided.extend(bracketed(&hash, quote!(cfg_attr(false, #(#attributes),*)), &group));
                }
            }
            _ => {
                let mut inner = Group::new(group.delimiter(), decide(group.stream(), condition, holds));
                inner.set_span(group.span());
                decided.push(inner.into());
            }
        }
    }
    decided.into_iter().collect()
}

/// An attribute in the place of the one whose brackets are `original`.
fn bracketed(hash: &Option<TokenTree>, content: TokenStream, original: &Group) -> TokenStream {
    let mut brackets = Group::new(Delimiter::Bracket, content);
    brackets.set_span(original.span());
    quote!(#hash #brackets)
}

fn is_hash(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == '#')
}
