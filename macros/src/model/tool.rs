//! A function or method that becomes a tool.

use std::collections::HashSet;

use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::{Error, Expr, GenericParam, Ident, ReceiverKind, Safety, Signature, Type};

use super::returns::Returns;
use super::types::{Guess, last_segment};
use super::{Approval, Parameter, Passing, name_fault, suggestion};
use crate::options::{Code, ToolOptions};
use crate::syntax::{self, Errors, Function, is_named};

#[derive(Clone, Copy, PartialEq)]
pub enum Receiver {
    None,
    Shared,
    Exclusive,
}

pub enum Timeout {
    Millis(u64),
    Duration(Code),
}

pub struct Tool {
    pub function: Function,
    /// Without a toolbox's prefix. None for a name that is not a literal.
    pub name: Option<String>,
    pub returns: Returns,
    pub receiver: Receiver,
    pub parameters: Vec<Parameter>,
    pub docs: Vec<Expr>,
    pub approval: Option<Approval>,
    pub timeout: Option<Timeout>,
    pub on_duplicate: Option<Ident>,
    pub duplicate_by: Option<Ident>,
    pub error_text: Option<Ident>,
    pub options: ToolOptions,
}

impl Tool {
    pub fn new(function: &Function, options: ToolOptions, prefix: &str, errors: &mut Errors) -> Self {
        let sig = &function.sig;
        let parameters: Vec<_> = function.parameters().map(|typed| Parameter::new(typed, errors)).collect();
        check_signature(sig, "a tool", errors);
        let tool = Self {
            name: match &options.name {
                Some(name) => name.string(),
                None => Some(sig.ident.unraw().to_string()),
            },
            returns: Returns::new(sig, errors),
            receiver: receiver(sig, "a tool", errors),
            docs: syntax::docs(&function.attrs),
            approval: options.needs_approval.as_ref().and_then(|option| Approval::new(option, &parameters, errors)),
            timeout: options.timeout.as_ref().and_then(|code| errors.keep(timeout(code))),
            on_duplicate: choice(&options.on_duplicate, &["allow", "reject", "replace", "confirm"], errors),
            duplicate_by: choice(&options.duplicate_by, &["name", "arguments"], errors),
            error_text: choice(&options.error_text, &["message", "causes", "hidden"], errors),
            function: function.clone(),
            parameters,
            options,
        };
        tool.check_name(prefix, errors);
        tool.check_options(errors);
        if tool.options.raw_schema.is_some() {
            tool.check_raw_parameters(errors);
        } else {
            tool.check_keys(errors);
            tool.check_injected(errors);
            tool.check_listed_arguments(errors);
        }
        tool
    }

    /// Where an error about its name points.
    pub fn name_tokens(&self) -> proc_macro2::TokenStream {
        match &self.options.name {
            Some(name) => name.to_token_stream(),
            None => self.function.sig.ident.to_token_stream(),
        }
    }

    fn check_name(&self, prefix: &str, errors: &mut Errors) {
        let Some(name) = &self.name else { return };
        let name = if prefix.is_empty() { name.clone() } else { format!("{prefix}_{name}") };
        let Some(fault) = name_fault(&name) else { return };
        let fix = match self.options.name {
            Some(_) if name.contains('.') => "choose another, and give this one to MCP clients with `mcp_name`",
            Some(_) => "choose another",
            None => "set `#[tool(name = \"..\")]`",
        };
        errors.at(self.name_tokens(), format_args!("providers would refuse the tool name \"{name}\": {fault}; {fix}"));
    }

    fn check_options(&self, errors: &mut Errors) {
        let options = &self.options;
        if options.read_only.is_on() && self.receiver == Receiver::Exclusive {
            let message = "a `&mut self` method cannot be `read_only`; take `&self`, or remove the flag";
            errors.push(Error::new(options.read_only.span(), message));
        }
        if options.destructive.is_on() && options.read_only.is_on() {
            let message = "a tool cannot be both `read_only` and `destructive`; remove one";
            errors.push(Error::new(options.destructive.span(), message));
        }
        if options.inline.is_on() && self.returns.is_future {
            let message = "`inline` is for sync tools; an async tool always runs on the async thread";
            errors.push(Error::new(options.inline.span(), message));
        }
        if let Some(threads) = &options.max_threads
            && (self.returns.is_future || options.inline.is_on())
        {
            let advice = "to cap its calls, write `limits = [Limit::concurrent(..)]`";
            errors.at(threads, format_args!("`max_threads` is for sync tools that are not `inline`; {advice}"));
        }
        if let Some(attr) = self.function.attrs.iter().find(|attr| is_named(attr, "arg")) {
            errors.at(attr, "`#[arg]` goes on a parameter, not on the function");
        }
        for list in [&options.effects, &options.tags, &options.icons] {
            if let Some(list) = list
                && list.string().is_some()
            {
                errors.at(list, format_args!("this takes a list: write `[{}]`", list.to_token_stream()));
            }
        }
    }

    fn check_raw_parameters(&self, errors: &mut Errors) {
        let from_model: Vec<_> = self.parameters.iter().filter(|parameter| !parameter.looks_injected()).collect();
        if let Some(parameter) = from_model.iter().find(|parameter| parameter.guess != Guess::Unknown) {
            errors.at(
                &parameter.source.ty,
                "with `raw_schema`, one parameter takes all the arguments; make it a `serde_json::Value`",
            );
            return;
        }
        let mut attrs = from_model.iter().flat_map(|parameter| &parameter.source.attrs);
        if let Some(attr) = attrs.find(|attr| is_named(attr, "arg")) {
            errors.at(attr, "`#[arg]` has no effect with `raw_schema`; say it in the schema");
        }
    }

    fn check_keys(&self, errors: &mut Errors) {
        let mut seen = HashSet::new();
        for parameter in &self.parameters {
            let has_key =
                !parameter.looks_injected() && !parameter.name.is_empty() && !parameter.options.flatten.is_on();
            // Parameters under `#[cfg]` may well be alternatives.
            if !has_key || !parameter.cfgs.is_empty() {
                continue;
            }
            let mut keys = vec![(parameter.name.clone(), parameter.name_tokens())];
            for alias in &parameter.options.alias {
                keys.push((alias.value(), alias.to_token_stream()));
            }
            for (key, tokens) in keys {
                if !seen.insert(key.clone()) {
                    errors.at(tokens, format_args!("the model would see two parameters named `{key}`; rename one"));
                }
            }
        }
    }

    fn check_injected(&self, errors: &mut Errors) {
        for parameter in &self.parameters {
            if parameter.looks_injected() && parameter.passing == Passing::Optional {
                errors.at(
                    &parameter.source.ty,
                    "an injected parameter is always there, so remove the `Option`; \
                     for a type of your own with this name, write `Option<T>` without the `&`",
                );
                return;
            }
        }
    }

    /// The runtime reads the docs; here a misspelt entry of `# Arguments` is caught while it can be pointed at.
    fn check_listed_arguments(&self, errors: &mut Errors) {
        if self.parameters.iter().any(|parameter| parameter.options.flatten.is_on()) {
            return;
        }
        let mut in_arguments_section = false;
        let mut entry_indent = None;
        for doc in &self.docs {
            let Some(text) = Code(doc.clone()).string() else { continue };
            let line = text.trim_start();
            if line.starts_with('#') {
                let title = line.trim_matches(['#', ' ', ':']).to_lowercase();
                in_arguments_section = ["arguments", "args", "parameters", "params"].contains(&title.as_str());
            }
            let Some(entry) = line.strip_prefix(['*', '-', '+']) else { continue };
            if !in_arguments_section || !entry.starts_with(' ') {
                continue;
            }
            // A deeper bullet goes on describing the entry above it.
            let indent = text.len() - line.len();
            if indent != *entry_indent.get_or_insert(indent) {
                continue;
            }
            let entry = entry.trim_start_matches([' ', '`', '*', '[']).trim_start_matches("r#");
            let name = entry.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            let is_known =
                self.parameters.iter().any(|parameter| parameter.name == name || parameter.rust_name() == name);
            if name != "self" && !is_known {
                let hint = suggestion(name, self.parameters.iter().map(|parameter| parameter.name.as_str()));
                errors.at(doc, format_args!("`# Arguments` lists `{name}`, which is not a parameter{hint}"));
            }
        }
    }
}

/// `what` is the kind of function, for messages.
pub(super) fn check_signature(sig: &Signature, what: &str, errors: &mut Errors) {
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
}

/// How the function takes `self`. `what` is the kind of function, for messages.
pub(super) fn receiver(sig: &Signature, what: &str, errors: &mut Errors) -> Receiver {
    let Some(receiver) = sig.receiver() else { return Receiver::None };
    if let ReceiverKind::Reference(_, _, mutability) = &receiver.kind {
        return if mutability.is_some() { Receiver::Exclusive } else { Receiver::Shared };
    }
    if let ReceiverKind::Typed(_, ty) = &receiver.kind
        && let Type::Reference(reference) = &**ty
        && let Type::Path(target) = &*reference.elem
        && target.path.is_ident("Self")
    {
        return if reference.mutability.is_some() { Receiver::Exclusive } else { Receiver::Shared };
    }
    if let ReceiverKind::Typed(_, ty) = &receiver.kind
        && last_segment(ty).is_some_and(|segment| segment.ident == "Arc")
    {
        let advice =
            "take `&self`, and register the toolbox as an `Arc<T>`; keep what a task must own in an `Arc` field";
        errors.at(receiver, format_args!("{what} cannot take `self: Arc<Self>`; {advice}"));
        return Receiver::Shared;
    }
    errors.at(receiver, format_args!("{what} must leave its toolbox in place; take `&self` or `&mut self`"));
    Receiver::Shared
}

fn timeout(code: &Code) -> syn::Result<Timeout> {
    if code.signed_literal().is_none() {
        return Ok(Timeout::Duration(code.clone()));
    }
    match parse_millis(&code.word()) {
        Some(millis) => Ok(Timeout::Millis(millis)),
        None => {
            Err(Error::new_spanned(code, "write a time such as \"500ms\", \"30s\", \"5m\" or \"1h\", or a `Duration`"))
        }
    }
}

fn parse_millis(text: &str) -> Option<u64> {
    let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let (count, unit) = text.split_at(digits);
    let millis_per_unit = match unit.trim() {
        "ms" => 1,
        "s" => 1_000,
        "m" => 60_000,
        "h" => 3_600_000,
        _ => return None,
    };
    count.parse::<u64>().ok()?.checked_mul(millis_per_unit)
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
