//! An impl block whose marked methods become tools.

use std::collections::HashSet;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, FnArg, Meta, Type};

use super::tool::receiver;
use super::types::last_segment;
use super::{Receiver, Tool, check_name};
use crate::options::{self, ToolOptions, ToolboxOptions};
use crate::syntax::{Block, Errors, Function, Member, cfgs, is_named, without_markers};

pub struct Toolbox {
    pub name: String,
    pub prefix: String,
    pub tools: Vec<Tool>,
    pub prepare: Vec<Prepare>,
}

pub struct Prepare {
    pub function: Function,
    pub receiver: Receiver,
    pub takes_tools: bool,
}

impl Toolbox {
    pub fn new(block: &Block, options: &ToolboxOptions, errors: &mut Errors) -> Self {
        let header = &block.header;
        let name = last_segment(&header.self_ty).map(|segment| segment.ident.unraw().to_string()).unwrap_or_default();
        let mut prefix = options.prefix.as_ref().map_or_else(|| name.clone(), syn::LitStr::value);
        if let Some((path, _)) = &header.trait_ {
            errors.at(path, "`#[toolbox]` goes on the type's own impl block, not on a trait's");
        } else if let Some(lifetime) = header.generics.lifetimes().next() {
            errors.at(
                lifetime,
                "a registry keeps its toolboxes, so they cannot borrow; own the data, or share it in an `Arc`",
            );
        } else if !prefix.is_empty() {
            let tokens =
                options.prefix.as_ref().map_or_else(|| header.self_ty.to_token_stream(), ToTokens::to_token_stream);
            let mut own = Errors::default();
            check_name(&format!("{prefix}_"), &tokens, "", &mut own);
            if own.into_tokens().is_some() {
                errors.at(tokens, "providers would refuse names with this prefix; set `prefix` to ASCII letters, digits, `_` and `-`, starting with a letter");
                prefix.clear();
            }
        }
        let mut toolbox = Self { name, prefix, tools: Vec::new(), prepare: Vec::new() };
        let mut is_marked = false;
        for member in &block.members {
            is_marked |= toolbox.add(member, errors);
        }
        if !is_marked {
            errors.at(&header.self_ty, "this toolbox has no tools; mark a method with `#[tool]`");
        }
        toolbox.check_repeats(errors);
        toolbox
    }

    /// True when the member has a marker.
    fn add(&mut self, member: &Member, errors: &mut Errors) -> bool {
        let function = match member {
            Member::Function(function) => function,
            Member::Other(item) => {
                let is_marked =
                    without_markers(item.to_token_stream()).to_string() != item.to_token_stream().to_string();
                if is_marked {
                    errors.at(item, "only a method can be a `#[tool]` or a `#[prepare]` hook");
                }
                return is_marked;
            }
        };
        let marks = |name| function.attrs.iter().filter(move |attr| is_named(attr, name));
        match (marks("tool").next(), marks("prepare").next()) {
            (Some(_), Some(attr)) => {
                errors.at(attr, "a method is either a `#[tool]` or the `#[prepare]` hook; remove one")
            }
            (Some(_), None) => {
                let tokens = options::joined(marks("tool"), errors);
                let options: ToolOptions = options::read(tokens, errors);
                if let Some(path) = &options.krate {
                    errors.at(path, "set `crate` once, on `#[toolbox]`");
                }
                self.tools.push(Tool::new(function, options, &self.prefix, errors));
            }
            (None, Some(attr)) => self.prepare.push(Prepare::new(function, attr, errors)),
            (None, None) => {
                let typed = function
                    .sig
                    .inputs
                    .iter()
                    .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None });
                let stray = typed.flat_map(|typed| &typed.attrs).find(|attr| is_named(attr, "arg"));
                stray.inspect(|attr| {
                    errors.at(attr, "`#[arg]` is for a tool's parameter; mark the method with `#[tool]`")
                });
                return stray.is_some();
            }
        }
        true
    }

    /// Members under `#[cfg]` may well be alternatives, so they are left to the compiler and the registry.
    fn check_repeats(&self, errors: &mut Errors) {
        let mut seen = HashSet::new();
        for tool in self.tools.iter().filter(|tool| cfgs(&tool.function.attrs).is_empty()) {
            if !seen.insert(&tool.name) {
                errors.at(
                    tool.name_tokens(),
                    format_args!("two tools in this toolbox are named `{}`; rename one", tool.name),
                );
            }
        }
        for hook in self.prepare.iter().filter(|hook| cfgs(&hook.function.attrs).is_empty()).skip(1) {
            errors.at(&hook.function.sig.ident, "a toolbox has one `#[prepare]` hook; call this method from the first");
        }
    }
}

impl Prepare {
    fn new(function: &Function, attr: &Attribute, errors: &mut Errors) -> Self {
        if !matches!(attr.meta, Meta::Path(_)) {
            errors.at(attr, "`#[prepare]` takes no options");
        }
        let typed: Vec<_> = function
            .sig
            .inputs
            .iter()
            .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None })
            .collect();
        let is_list = |ty: &Type| {
            matches!(ty, Type::Group(_)) || matches!(ty, Type::Reference(reference) if reference.mutability.is_some())
        };
        if let Some((_, extra)) =
            typed.iter().enumerate().find(|(position, typed)| *position > 0 || !is_list(&typed.ty))
        {
            errors.at(extra, "a `#[prepare]` hook takes only `tools: &mut Vec<Tool>`, to add tools; keep anything else in the struct");
        }
        Self {
            function: function.clone(),
            receiver: receiver(&function.sig, "a `#[prepare]` hook", errors),
            takes_tools: !typed.is_empty(),
        }
    }
}
