//! Items as the macros read them: signatures parsed, bodies left as tokens.
//!
//! A half-typed body is normal input in an editor, and must not cost the user their completions.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Error, FnArg, ItemImpl, PatType, Signature, Visibility};

/// The attributes that these macros consume, and that the compiler must not see.
const MARKERS: [&str; 3] = ["tool", "prepare", "arg"];

#[derive(Clone)]
pub struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub sig: Signature,
    body: TokenTree,
}

impl Function {
    /// The parameters, without `self`.
    pub fn parameters(&self) -> impl Iterator<Item = &PatType> {
        self.sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(typed) => Some(typed),
            FnArg::Receiver(_) => None,
        })
    }
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        Ok(Self {
            attrs: input.call(Attribute::parse_outer)?,
            vis: input.parse()?,
            sig: input.parse()?,
            body: input.parse()?,
        })
    }
}

impl ToTokens for Function {
    /// Leaves out the markers, and the doc comments on parameters, which Rust does not allow.
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attrs, vis, mut sig, body } = self.clone();
        for input in &mut sig.inputs {
            let attrs = match input {
                FnArg::Receiver(receiver) => &mut receiver.attrs,
                FnArg::Typed(typed) => &mut typed.attrs,
            };
            attrs.retain(|attr| !is_named(attr, "doc") && !is_named(attr, "arg"));
        }
        let attrs = attrs.iter().filter(|attr| !MARKERS.iter().any(|name| is_named(attr, name)));
        tokens.extend(quote!(#(#attrs)* #vis #sig #body));
    }
}

pub enum Member {
    Function(Box<Function>),
    Other(Box<syn::ImplItem>),
}

pub struct Block {
    /// The impl without its items.
    pub header: ItemImpl,
    pub members: Vec<Member>,
    /// The tokens before the braces, as they were written.
    head: TokenStream,
    body: Group,
    inner_attrs: Vec<Attribute>,
}

impl Block {
    /// `None` when the item is not an impl block.
    pub fn parse(item: TokenStream) -> Option<syn::Result<Self>> {
        let mut tokens: Vec<_> = item.into_iter().collect();
        let body = match tokens.pop()? {
            // An `$item` from `macro_rules!` arrives in invisible brackets.
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                return Self::parse(tokens.into_iter().chain(group.stream()).collect());
            }
            TokenTree::Group(group) => group,
            _ => return None,
        };
        let head: TokenStream = tokens.into_iter().collect();
        let header = syn::parse2(quote!(#head {})).ok()?;
        Some(members.parse2(body.stream()).map(|(inner_attrs, members)| Self {
            header,
            members,
            head,
            body,
            inner_attrs,
        }))
    }
}

fn members(input: ParseStream<'_>) -> syn::Result<(Vec<Attribute>, Vec<Member>)> {
    let inner_attrs = input.call(Attribute::parse_inner)?;
    let mut members = Vec::new();
    while !input.is_empty() {
        let is_function = input.fork().parse::<Function>().is_ok();
        members.push(if is_function { Member::Function(input.parse()?) } else { Member::Other(input.parse()?) });
    }
    Ok((inner_attrs, members))
}

impl ToTokens for Block {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let members = self.members.iter().map(|member| match member {
            Member::Function(function) => function.to_token_stream(),
            Member::Other(item) => without_markers(item.to_token_stream()),
        });
        let inner_attrs = &self.inner_attrs;
        let mut body = Group::new(Delimiter::Brace, quote!(#(#inner_attrs)* #(#members)*));
        body.set_span(self.body.span());
        tokens.extend([self.head.clone(), body.into_token_stream()]);
    }
}

/// Drops `#[tool]`, `#[prepare]` and `#[arg]` from tokens that could not be parsed, or that cannot carry them.
pub fn without_markers(tokens: TokenStream) -> TokenStream {
    let mut kept: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let TokenTree::Group(group) = token else {
            kept.push(token);
            continue;
        };
        let first = group.stream().into_iter().next().map(|token| token.to_string());
        let follows_hash = matches!(kept.last(), Some(TokenTree::Punct(punct)) if punct.as_char() == '#');
        if follows_hash && first.is_some_and(|name| MARKERS.contains(&name.as_str())) {
            kept.pop();
        } else {
            let mut cleaned = Group::new(group.delimiter(), without_markers(group.stream()));
            cleaned.set_span(group.span());
            kept.push(cleaned.into());
        }
    }
    kept.into_iter().collect()
}

/// Whether the attribute is `name`, alone or after a path such as `toolwright::`.
pub fn is_named(attr: &Attribute, name: &str) -> bool {
    attr.path().segments.last().is_some_and(|segment| segment.ident == name)
}

/// The values of the `#[doc = ..]` attributes.
pub fn docs(attrs: &[Attribute]) -> Vec<syn::Expr> {
    let mut values = Vec::new();
    for attr in attrs {
        if is_named(attr, "doc")
            && let syn::Meta::NameValue(doc) = &attr.meta
        {
            values.push(doc.value.clone());
        }
    }
    values
}

pub fn cfgs(attrs: &[Attribute]) -> Vec<Attribute> {
    attrs.iter().filter(|attr| is_named(attr, "cfg")).cloned().collect()
}

/// Gathers every mistake, so that one build shows them all.
#[derive(Default)]
pub struct Errors(Option<Error>);

impl Errors {
    pub fn at(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) {
        self.push(Error::new_spanned(tokens, message));
    }

    pub fn push(&mut self, error: Error) {
        match &mut self.0 {
            Some(errors) => errors.combine(error),
            None => self.0 = Some(error),
        }
    }

    /// The value, or `None` once the error is recorded.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Error>>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.push(error.into());
                None
            }
        }
    }

    pub fn into_tokens(self) -> Option<TokenStream> {
        self.0.map(Error::into_compile_error)
    }
}
