//! A function or method that becomes a tool.

use std::collections::HashSet;

use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::{Error, Expr, FnArg, GenericParam, Ident, Pat, ReceiverKind, Safety, Signature, Type};

use super::types::Guess;
use super::{Parameter, Passing, check_name, suggestion};
use crate::options::{Code, ToolOptions};
use crate::syntax::{self, Errors, Function, is_named};

#[derive(Clone, Copy, PartialEq)]
pub enum Receiver {
    None,
    Shared,
    Exclusive,
}

pub enum Approval {
    Always,
    /// A closure's parameters, each with the position of the tool's parameter that it names, and its body.
    If(Vec<(Pat, usize)>, Box<Expr>),
}

pub enum Timeout {
    Millis(u64),
    Duration(Code),
}

pub struct Tool {
    pub function: Function,
    /// Without a toolbox's prefix.
    pub name: String,
    pub receiver: Receiver,
    pub parameters: Vec<Parameter>,
    pub docs: Vec<Expr>,
    pub approval: Option<Approval>,
    pub timeout: Option<Timeout>,
    pub on_duplicate: Option<Ident>,
    pub duplicate_by: Option<Ident>,
    pub options: ToolOptions,
}

impl Tool {
    pub fn new(function: &Function, options: ToolOptions, prefix: &str, errors: &mut Errors) -> Self {
        let sig = &function.sig;
        let typed =
            sig.inputs.iter().filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None });
        let parameters: Vec<_> = typed.map(|typed| Parameter::new(typed, errors)).collect();
        let tool = Self {
            name: options.name.as_ref().map_or_else(|| sig.ident.unraw().to_string(), syn::LitStr::value),
            receiver: receiver(sig, "a tool", errors),
            docs: syntax::docs(&function.attrs),
            approval: options
                .needs_approval
                .as_ref()
                .and_then(|option| approval(option.code.as_ref(), &parameters, errors)),
            timeout: options.timeout.as_ref().and_then(|code| errors.keep(timeout(code))),
            on_duplicate: choice(&options.on_duplicate, &["allow", "reject", "replace", "confirm"], errors),
            duplicate_by: choice(&options.duplicate_by, &["name", "arguments"], errors),
            function: function.clone(),
            parameters,
            options,
        };
        let full_name = if prefix.is_empty() { tool.name.clone() } else { format!("{prefix}_{}", tool.name) };
        let fix = if tool.options.name.is_some() { "choose another" } else { "set `#[tool(name = \"..\")]`" };
        check_name(&full_name, tool.name_tokens(), fix, errors);
        tool.check_flags(errors);
        tool.check_keys(errors);
        tool.check_listed_arguments(errors);
        tool
    }

    pub fn name_tokens(&self) -> proc_macro2::TokenStream {
        self.options.name.as_ref().map_or_else(|| self.function.sig.ident.to_token_stream(), ToTokens::to_token_stream)
    }

    fn check_flags(&self, errors: &mut Errors) {
        let options = &self.options;
        let mut refuse = |flag: &darling::util::Flag, when: bool, message: &str| {
            if flag.is_present() && when {
                errors.push(Error::new(flag.span(), message));
            }
        };
        let is_exclusive = self.receiver == Receiver::Exclusive;
        refuse(
            &options.read_only,
            is_exclusive,
            "a `&mut self` method cannot be `read_only`; take `&self`, or remove the flag",
        );
        refuse(
            &options.destructive,
            options.read_only.is_present(),
            "a tool cannot be both `read_only` and `destructive`; remove one",
        );
        refuse(
            &options.inline,
            self.function.sig.asyncness.is_some(),
            "`inline` is for sync tools; an async tool always runs on the async thread",
        );
        if let Some(attr) = self.function.attrs.iter().find(|attr| is_named(attr, "arg")) {
            errors.at(attr, "`#[arg]` goes on a parameter, not on the function");
        }
        for list in [&options.effects, &options.tags].into_iter().flatten().filter(|list| list.string().is_some()) {
            errors.at(list, format_args!("this takes a list: write `[{}]`", list.to_token_stream()));
        }
    }

    fn check_keys(&self, errors: &mut Errors) {
        let from_model = || self.parameters.iter().filter(|parameter| parameter.guess != Guess::Injected);
        if self.options.raw_schema.is_some() {
            let is_certain = |parameter: &&Parameter| parameter.guess != Guess::Unknown;
            if let Some(parameter) = from_model().find(is_certain) {
                errors.at(
                    &parameter.source.ty,
                    "with `raw_schema`, one parameter takes all the arguments; make it a `serde_json::Value`",
                );
            } else if let Some(attr) = from_model().flat_map(|it| &it.source.attrs).find(|attr| is_named(attr, "arg")) {
                errors.at(attr, "`#[arg]` has no effect with `raw_schema`; say it in the schema");
            }
            return;
        }
        let mut seen = HashSet::new();
        for parameter in
            from_model().filter(|it| !it.name.is_empty() && it.cfgs.is_empty() && !it.options.flatten.is_present())
        {
            let own = parameter
                .options
                .rename
                .as_ref()
                .map_or_else(|| parameter.source.pat.to_token_stream(), ToTokens::to_token_stream);
            let aliases = parameter.options.alias.iter().map(|alias| (alias.value(), alias.to_token_stream()));
            for (key, tokens) in [(parameter.name.clone(), own)].into_iter().chain(aliases) {
                if !seen.insert(key.clone()) {
                    errors.at(tokens, format_args!("the model would see two parameters named `{key}`; rename one"));
                }
            }
        }
        if let Some(parameter) =
            self.parameters.iter().find(|it| it.passing == Passing::Optional && it.guess == Guess::Injected)
        {
            errors.at(&parameter.source.ty, "an injected parameter is always there; remove the `Option`");
        }
    }

    /// The runtime reads the docs; here a misspelt entry of `# Arguments` is caught while it can be pointed at.
    fn check_listed_arguments(&self, errors: &mut Errors) {
        if self.options.raw_schema.is_some() || self.parameters.iter().any(|it| it.options.flatten.is_present()) {
            return;
        }
        let names: Vec<_> = self.parameters.iter().flat_map(|it| [it.name.clone(), it.rust_name()]).collect();
        let (mut is_listing, mut indent) = (false, None);
        for (doc, text) in self.docs.iter().filter_map(|doc| Some((doc, Code(doc.clone()).string()?))) {
            let line = text.trim_start();
            if line.starts_with('#') {
                let title = line.trim_matches(['#', ' ', ':']).to_lowercase();
                is_listing = ["arguments", "args", "parameters", "params"].contains(&title.as_str());
            }
            let entry = line.strip_prefix(['*', '-', '+']).filter(|entry| is_listing && entry.starts_with(' '));
            // A deeper bullet goes on describing the entry above it.
            let Some(entry) =
                entry.filter(|_| *indent.get_or_insert(text.len() - line.len()) == text.len() - line.len())
            else {
                continue;
            };
            let entry = entry.trim_start_matches([' ', '`', '*', '[']).trim_start_matches("r#");
            let name = entry.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            if name != "self" && !names.iter().any(|known| known == name) {
                let hint = suggestion(name, self.parameters.iter().map(|parameter| parameter.name.as_str()));
                errors.at(doc, format_args!("`# Arguments` lists `{name}`, which is not a parameter{hint}"));
            }
        }
    }
}

/// Also checks the rest of the signature. `what` is the kind of function, for messages.
pub(super) fn receiver(sig: &Signature, what: &str, errors: &mut Errors) -> Receiver {
    if let Some(generic) = sig.generics.params.iter().find(|generic| !matches!(generic, GenericParam::Lifetime(_))) {
        errors.at(
            generic,
            format_args!("{what} cannot be generic; name a concrete type, or use a generic `#[toolbox]` impl"),
        );
    }
    if let Safety::Unsafe(token) = &sig.safety {
        errors.at(
            token,
            format_args!("{what} cannot be `unsafe`, since no caller upholds its contract; wrap it in a safe function"),
        );
    }
    let Some(receiver) = sig.receiver() else { return Receiver::None };
    let is_mutable = match &receiver.kind {
        ReceiverKind::Reference(_, _, mutability) => Some(mutability.is_some()),
        ReceiverKind::Typed(_, ty) => match &**ty {
            Type::Reference(reference) if matches!(&*reference.elem, Type::Path(to) if to.path.is_ident("Self")) => {
                Some(reference.mutability.is_some())
            }
            _ => None,
        },
        _ => None,
    };
    if is_mutable.is_none() {
        errors.at(receiver, format_args!("{what} must leave its toolbox in place; take `&self` or `&mut self`"));
    }
    if is_mutable == Some(true) { Receiver::Exclusive } else { Receiver::Shared }
}

fn approval(code: Option<&Code>, parameters: &[Parameter], errors: &mut Errors) -> Option<Approval> {
    let Some(code) = code else { return Some(Approval::Always) };
    let Expr::Closure(closure) = &code.0 else {
        errors.at(code, "write `needs_approval` alone, or with a closure over parameters: `needs_approval = |amount| *amount > 100`");
        return None;
    };
    let mut bindings = Vec::new();
    for input in &closure.inputs {
        let pattern = if let Pat::Type(typed) = input { &*typed.pat } else { input };
        let name = if let Pat::Ident(pattern) = pattern { pattern.ident.unraw().to_string() } else { "_".into() };
        let arguments = || parameters.iter().filter(|parameter| parameter.guess != Guess::Injected);
        match parameters
            .iter()
            .position(|parameter| parameter.rust_name() == name && parameter.guess != Guess::Injected)
        {
            Some(position) => bindings.push((input.clone(), position)),
            None => {
                let names: Vec<_> = arguments().map(Parameter::rust_name).collect();
                let hint = suggestion(&name, names.iter().map(String::as_str));
                errors.at(
                    pattern,
                    format_args!("the closure takes the tool's arguments by name, and `{name}` is not one{hint}"),
                );
            }
        }
    }
    Some(Approval::If(bindings, closure.body.clone()))
}

fn timeout(code: &Code) -> syn::Result<Timeout> {
    if code.signed_literal().is_none() {
        return Ok(Timeout::Duration(code.clone()));
    }
    let text = code.word();
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let units = [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000)];
    let scale = units.iter().find(|(name, _)| *name == unit.trim()).map(|(_, scale)| *scale);
    let millis = count.parse::<u64>().ok().zip(scale).and_then(|(count, scale)| count.checked_mul(scale));
    millis.map(Timeout::Millis).ok_or_else(|| {
        Error::new_spanned(code, "write a time such as \"500ms\", \"30s\", \"5m\" or \"1h\", or a `Duration`")
    })
}

/// The variant that a lower-case word names.
fn choice(code: &Option<Code>, words: &[&str], errors: &mut Errors) -> Option<Ident> {
    let word = code.as_ref()?.word();
    if !words.contains(&word.as_str()) {
        errors.at(code, format_args!("unknown choice `{word}`{}", suggestion(&word, words.iter().copied())));
        return None;
    }
    Some(format_ident!("{}{}", word[..1].to_uppercase(), word[1..]))
}
