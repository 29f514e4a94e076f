//! Items as the macros read them: signatures parsed, bodies left as tokens.
//!
//! A half-typed body is normal input in an editor, and must not cost the user their completions.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, DeriveInput, Error, FnArg, Ident, ItemImpl, ItemMod, PatType, Signature, Visibility};

/// The attributes that these macros consume, and that the compiler must not see.
pub const MARKERS: [&str; 3] = ["tool", "prepare", "arg"];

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
    Other(TokenStream),
}

/// What `#[toolbox]` can stand on. The headers are without their members.
pub enum Item {
    Impl(ItemImpl, Block),
    Module(ItemMod, Block),
    Type(DeriveInput),
    /// An impl block or a module with a syntax error inside.
    Broken,
    Other,
}

/// An impl block or a module.
pub struct Block {
    pub members: Vec<Member>,
    /// The tokens before the braces, as they were written.
    head: TokenStream,
    body: Group,
    inner_attrs: Vec<Attribute>,
}

impl Item {
    pub fn parse(item: TokenStream) -> Self {
        let mut tokens: Vec<_> = item.clone().into_iter().collect();
        if let Some(TokenTree::Group(body)) = tokens.pop() {
            // An `$item` from `macro_rules!` arrives in invisible brackets.
            if body.delimiter() == Delimiter::None {
                return Self::parse(tokens.into_iter().chain(body.stream()).collect());
            }
            let head: TokenStream = tokens.into_iter().collect();
            if let Ok(header) = syn::parse2(quote!(#head {})) {
                return Block::parse::<syn::ImplItem>(head, body)
                    .map_or(Self::Broken, |block| Self::Impl(header, block));
            }
            if let Ok(header) = syn::parse2(quote!(#head {})) {
                return Block::parse::<syn::Item>(head, body).map_or(Self::Broken, |block| Self::Module(header, block));
            }
        }
        syn::parse2(item).map_or(Self::Other, Self::Type)
    }
}

impl Block {
    /// `Other` reads a member that is no function.
    fn parse<Other: Parse + ToTokens>(head: TokenStream, body: Group) -> syn::Result<Self> {
        let content = |input: ParseStream<'_>| {
            let inner_attrs = input.call(Attribute::parse_inner)?;
            let mut members = Vec::new();
            while !input.is_empty() {
                if input.fork().parse::<Function>().is_ok() {
                    members.push(Member::Function(input.parse()?));
                } else {
                    members.push(Member::Other(input.parse::<Other>()?.into_token_stream()));
                }
            }
            Ok((inner_attrs, members))
        };
        let (inner_attrs, members) = content.parse2(body.stream())?;
        Ok(Self { members, head, body, inner_attrs })
    }

    /// The block without its markers. `other` rewrites each member that is no function, and `added` goes at the end.
    pub fn rewritten(&self, other: fn(TokenStream) -> TokenStream, added: TokenStream) -> TokenStream {
        let members = self.members.iter().map(|member| match member {
            Member::Function(function) => function.to_token_stream(),
            Member::Other(item) => other(item.clone()),
        });
        let inner_attrs = &self.inner_attrs;
        let mut body = Group::new(Delimiter::Brace, quote!(#(#inner_attrs)* #(#members)* #added));
        body.set_span(self.body.span());
        let head = &self.head;
        quote!(#head #body)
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

/// The condition under which an item with these attributes is compiled.
pub fn condition(attrs: &[Attribute]) -> TokenStream {
    let mut conditions = Vec::new();
    for attr in cfgs(attrs) {
        if let syn::Meta::List(list) = attr.meta {
            conditions.push(list.tokens);
        }
    }
    quote!(all(#(all(#conditions)),*))
}

/// The first word anywhere in the tokens that `is_wanted` accepts.
pub fn find_word(tokens: TokenStream, is_wanted: fn(&str) -> bool) -> Option<Ident> {
    for token in tokens {
        let found = match token {
            TokenTree::Ident(word) if is_wanted(&word.to_string()) => Some(word),
            TokenTree::Group(group) => find_word(group.stream(), is_wanted),
            _ => None,
        };
        if found.is_some() {
            return found;
        }
    }
    None
}

/// The first use of the value `self`, as opposed to a path that starts with it.
pub fn find_self(code: &impl ToTokens) -> Option<Ident> {
    let mut tokens = code.to_token_stream().into_iter().peekable();
    while let Some(token) = tokens.next() {
        let starts_path = matches!(tokens.peek(), Some(TokenTree::Punct(next)) if next.as_char() == ':');
        let found = match token {
            TokenTree::Ident(word) if word == "self" && !starts_path => Some(word),
            TokenTree::Group(group) => find_self(&group.stream()),
            _ => None,
        };
        if found.is_some() {
            return found;
        }
    }
    None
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
