//! A type, an impl block or a module whose marked functions become tools.

use std::collections::HashSet;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, DeriveInput, Generics, ItemImpl, ItemMod, Meta, Path, Type, parse_quote};

use super::returns::Returns;
use super::tool::{check_signature, receiver};
use super::types::last_segment;
use super::{Receiver, Role, Tool, name_fault};
use crate::conditional::is_switched_off;
use crate::options::{self, Code, ToolOptions, ToolboxOptions};
use crate::syntax::{Block, Errors, Function, Member, cfgs, is_named, without_markers};

/// What `#[toolbox]` says of a type, on the type itself or on one of its impl blocks.
pub struct Toolbox {
    pub name: String,
    pub prefix: Option<Code>,
    pub role: Role,
    pub ty: Type,
    pub generics: Generics,
    /// The trait whose methods the members are.
    pub implemented: Option<Path>,
    pub cfgs: Vec<Attribute>,
    pub members: Members,
}

/// The marked functions of one block.
#[derive(Default)]
pub struct Members {
    pub tools: Vec<Tool>,
    pub prepare: Vec<Prepare>,
}

pub struct Prepare {
    pub function: Function,
    pub receiver: Receiver,
    pub is_future: bool,
    pub takes_tools: bool,
}

impl Toolbox {
    pub fn of_impl(header: &ItemImpl, block: &Block, options: &ToolboxOptions, errors: &mut Errors) -> Self {
        let mut toolbox = Self::new((*header.self_ty).clone(), &header.generics, &header.attrs, options, errors);
        toolbox.implemented = header.trait_.as_ref().map(|(path, _)| path.clone());
        if let Some(path) = &toolbox.implemented
            && options.part.is_none()
        {
            errors.at(path, "a trait's impl can only be a part; write `#[toolbox(part = NAME)]` here, and `#[toolbox(parts = [NAME])]` on the struct");
        }
        let prefix = match toolbox.role {
            Role::Main(_) => checked_prefix(options, &toolbox.name, &toolbox.ty, errors),
            Role::Part(_) => String::new(),
        };
        let is_marked = toolbox.members.read(block, &prefix, errors);
        if !is_marked && options.parts.is_none() {
            errors.at(&header.self_ty, "this toolbox has no tools; mark a method with `#[tool]`");
        }
        toolbox
    }

    pub fn of_type(item: &DeriveInput, options: &ToolboxOptions, errors: &mut Errors) -> Self {
        let name = &item.ident;
        let (_, arguments, _) = item.generics.split_for_impl();
        let toolbox = Self::new(parse_quote!(#name #arguments), &item.generics, &item.attrs, options, errors);
        if options.parts.is_none() {
            errors.at(name, "put `#[toolbox]` on the impl block that holds the `#[tool]` methods; on a type, it lists several blocks: `parts = [files, admin]`");
        }
        checked_prefix(options, &toolbox.name, name, errors);
        toolbox
    }

    fn new(ty: Type, generics: &Generics, attrs: &[Attribute], options: &ToolboxOptions, errors: &mut Errors) -> Self {
        if let Some(lifetime) = generics.lifetimes().next() {
            errors.at(
                lifetime,
                "a registry keeps its toolboxes, so they cannot borrow; own the data, or share it in an `Arc`",
            );
        }
        Self {
            name: last_segment(&ty).map(|segment| segment.ident.unraw().to_string()).unwrap_or_default(),
            prefix: options.prefix.clone(),
            role: Role::new(options, errors),
            ty,
            generics: generics.clone(),
            implemented: None,
            cfgs: cfgs(attrs),
            members: Members::default(),
        }
    }
}

/// The prefix that names are checked with. It is empty if it is unknown or refused, so that no tool repeats the error.
fn checked_prefix(options: &ToolboxOptions, default: &str, owner: impl ToTokens, errors: &mut Errors) -> String {
    let (prefix, tokens) = match &options.prefix {
        Some(code) => (code.string().unwrap_or_default(), code.to_token_stream()),
        None => (default.to_owned(), owner.to_token_stream()),
    };
    if !prefix.is_empty() && name_fault(&format!("{prefix}_")).is_some() {
        errors.at(tokens, "providers would refuse names with this prefix; set `prefix` to ASCII letters, digits, `_` and `-`, starting with a letter");
        return String::new();
    }
    prefix
}

impl Members {
    pub fn of_module(header: &ItemMod, block: &Block, options: &ToolboxOptions, errors: &mut Errors) -> Self {
        if let Some(option) = options.part.as_ref().or(options.parts.as_ref()) {
            errors.at(option, "only a type has parts; register each module's `tools()`");
        }
        let prefix = checked_prefix(options, "", &header.ident, errors);
        let mut members = Self::default();
        let mut is_marked = false;
        for member in &block.members {
            // Any other item may have a `#[toolbox]` of its own.
            if let Member::Function(function) = member {
                is_marked |= members.add(function, &prefix, errors);
            }
        }
        if let Some(hook) = members.prepare.first() {
            errors.at(
                &hook.function.sig.ident,
                "a module has no `#[prepare]` hook; make it a struct, or use `ToolsetBuilder::prepare`",
            );
        } else if !is_marked {
            errors.at(&header.ident, "this module has no tools; mark a function with `#[tool]`");
        }
        members.check_repeats(errors);
        members
    }

    /// True when any member of the impl block has a marker.
    fn read(&mut self, block: &Block, prefix: &str, errors: &mut Errors) -> bool {
        let mut is_marked = false;
        for member in &block.members {
            match member {
                Member::Function(function) => is_marked |= self.add(function, prefix, errors),
                Member::Other(item) if without_markers(item.clone()).to_string() != item.to_string() => {
                    errors.at(item, "only a method can be a `#[tool]` or a `#[prepare]` hook");
                    is_marked = true;
                }
                Member::Other(_) => {}
            }
        }
        self.check_repeats(errors);
        is_marked
    }

    /// True when the function has a marker.
    fn add(&mut self, function: &Function, prefix: &str, errors: &mut Errors) -> bool {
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
                self.tools.push(Tool::new(function, options, prefix, errors));
            }
            (None, Some(attr)) => self.prepare.push(Prepare::new(function, attr, errors)),
            (None, None) if function.attrs.iter().any(is_switched_off) => {}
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
            if let Some(name) = &tool.name
                && !seen.insert(name)
            {
                errors.at(tool.name_tokens(), format_args!("two tools in this toolbox are named `{name}`; rename one"));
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
            is_future: Returns::new(&function.sig, errors).is_future,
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
