//! One parameter of a tool.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Ident, Pat, PatIdent, PatType, Type};

use super::constraints;
use super::types::{Guess, Passing, classify, guess, last_segment};
use crate::options::{self, ArgOptions};
use crate::syntax::{self, Errors, is_named};

pub struct Parameter {
    /// None for `_`, and for one that is taken apart.
    pub ident: Option<Ident>,
    /// Without `mut` and `ref`, so that it can take a reference apart.
    pub pattern: Pat,
    pub(super) variables: Vec<Ident>,
    /// The key that the model sends.
    pub name: String,
    pub passing: Passing,
    pub ty: Type,
    pub docs: Vec<Expr>,
    pub cfgs: Vec<Attribute>,
    pub options: ArgOptions,
    pub(super) guess: Guess,
    pub(super) source: PatType,
}

impl Parameter {
    pub fn new(source: &PatType, errors: &mut Errors) -> Self {
        let tokens = options::joined(source.attrs.iter().filter(|attr| is_named(attr, "arg")), errors);
        let options: ArgOptions = options::read(tokens, errors);
        let (passing, ty) = classify(&source.ty, errors);
        let guess = guess(&ty);
        let ident = match &*source.pat {
            Pat::Ident(pattern) if pattern.subpat.is_none() => Some(pattern.ident.clone()),
            _ => None,
        };
        let name = match (&options.rename, &ident) {
            (Some(rename), _) => rename.value(),
            (None, Some(ident)) => ident.unraw().to_string().trim_start_matches('_').to_owned(),
            (None, None) => String::new(),
        };
        let needs_name = guess != Guess::Injected && !options.flatten.is_on() && options.rename.is_none();
        match &*source.pat {
            Pat::Ident(_) | Pat::Wild(_) if name.is_empty() && needs_name => {
                errors.at(&source.pat, "the model needs a name for this parameter; write one, such as `_unused`");
            }
            Pat::Ident(_) | Pat::Wild(_) => {}
            _ if options.flatten.is_on() => {}
            pattern => errors.at(pattern, pattern_advice(&ty)),
        }
        let docs = syntax::docs(&source.attrs);
        let cfgs = syntax::cfgs(&source.attrs);
        constraints::check(source, &options, guess, errors);
        let mut pattern = (*source.pat).clone();
        let mut variables = Variables::default();
        variables.visit_pat_mut(&mut pattern);
        let Variables(variables) = variables;
        Self { ident, pattern, variables, name, passing, ty, docs, cfgs, options, guess, source: source.clone() }
    }

    /// Whether its type is spelt `Context` or `ToolCall`, which many other crates have too.
    pub fn may_be_namesake(&self) -> bool {
        last_segment(&self.ty).is_some_and(|segment| segment.ident == "Context" || segment.ident == "ToolCall")
    }

    /// Whether its type is spelt like one that the runtime supplies, rather than the model.
    pub(super) fn looks_injected(&self) -> bool {
        self.guess == Guess::Injected
    }

    /// Where an error about its key points.
    pub(super) fn name_tokens(&self) -> TokenStream {
        match &self.options.rename {
            Some(rename) => rename.to_token_stream(),
            None => self.source.pat.to_token_stream(),
        }
    }

    pub fn rust_name(&self) -> String {
        self.ident.as_ref().map(|ident| ident.unraw().to_string()).unwrap_or_default()
    }
}

fn pattern_advice(ty: &Type) -> &'static str {
    if last_segment(ty).is_some_and(|segment| segment.ident == "Parameters") {
        "there is no `Parameters<T>` wrapper here; write `#[arg(flatten)] args: T`, or make each field a parameter"
    } else {
        "the model needs a name for this parameter; write one, or add `#[arg(flatten)]` to make a struct's fields the arguments"
    }
}

/// Lists a pattern's variables, and strips their `mut` and `ref`.
#[derive(Default)]
struct Variables(Vec<Ident>);

impl VisitMut for Variables {
    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        pattern.mutability = None;
        pattern.by_ref = None;
        self.0.push(pattern.ident.clone());
        visit_mut::visit_pat_ident_mut(self, pattern);
    }
}
