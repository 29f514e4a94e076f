//! An impl block whose marked methods become tools.

use std::collections::HashSet;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, Meta, Type};

use super::tool::{check_signature, receiver};
use super::types::last_segment;
use super::{Receiver, Tool, name_fault};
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
        let mut prefix = match &options.prefix {
            Some(prefix) => prefix.value(),
            None => name.clone(),
        };
        if let Some((path, _)) = &header.trait_ {
            errors.at(path, "`#[toolbox]` goes on the type's own impl block, not on a trait's");
        } else if let Some(lifetime) = header.generics.lifetimes().next() {
            errors.at(
                lifetime,
                "a registry keeps its toolboxes, so they cannot borrow; own the data, or share it in an `Arc`",
            );
        } else if !prefix.is_empty() && name_fault(&format!("{prefix}_")).is_some() {
            let tokens = match &options.prefix {
                Some(prefix) => prefix.to_token_stream(),
                None => header.self_ty.to_token_stream(),
            };
            errors.at(tokens, "providers would refuse names with this prefix; set `prefix` to ASCII letters, digits, `_` and `-`, starting with a letter");
            // Otherwise each tool would report the same mistake.
            prefix.clear();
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
                let mut attrs = function.parameters().flat_map(|typed| &typed.attrs);
                let stray = attrs.find(|attr| is_named(attr, "arg"));
                if let Some(attr) = stray {
                    errors.at(attr, "`#[arg]` is for a tool's parameter; mark the method with `#[tool]`");
                }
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
        for (position, parameter) in function.parameters().enumerate() {
            if position > 0 || !could_be_tool_list(&parameter.ty) {
                errors.at(parameter, "a `#[prepare]` hook takes only `tools: &mut Vec<Tool>`, to add tools; keep anything else in the struct");
                break;
            }
        }
        check_signature(&function.sig, "a `#[prepare]` hook", errors);
        Self {
            function: function.clone(),
            receiver: receiver(&function.sig, "a `#[prepare]` hook", errors),
            takes_tools: function.parameters().next().is_some(),
        }
    }
}

fn could_be_tool_list(ty: &Type) -> bool {
    match ty {
        Type::Reference(reference) => reference.mutability.is_some(),
        // A `$ty` from `macro_rules!` is left to the compiler.
        Type::Group(_) => true,
        _ => false,
    }
}
