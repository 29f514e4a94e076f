//! A tool's `needs_approval`.

use syn::ext::IdentExt;
use syn::{Expr, ExprClosure, Ident, Pat};

use super::{Parameter, suggestion};
use crate::options::MaybeCode;
use crate::syntax::{Errors, find_self};

pub enum Approval {
    Always,
    If { bindings: Vec<Binding>, closure: Box<ExprClosure> },
}

/// One parameter of a `needs_approval` closure.
pub struct Binding {
    pub pattern: Pat,
    /// The position of the tool's parameter that it names.
    pub position: usize,
    /// That parameter, or one of the variables that it is taken apart into.
    pub variable: Ident,
}

impl Approval {
    pub(super) fn new(option: &MaybeCode, parameters: &[Parameter], errors: &mut Errors) -> Option<Self> {
        let Some(code) = &option.code else { return Some(Self::Always) };
        if let Some(is_on) = code.boolean() {
            return is_on.then_some(Self::Always);
        }
        let Expr::Closure(closure) = &code.0 else {
            errors.at(code, "write `needs_approval` alone, or with a closure over parameters: `needs_approval = |amount| *amount > 100`");
            return None;
        };
        if let Some(this) = find_self(closure) {
            errors.at(this, "the closure runs before the toolbox is locked, so it has no `self`; give the tool a `State<T>` parameter, and name that");
        }
        let bindings = closure.inputs.iter().filter_map(|input| bind(input, parameters, errors)).collect();
        Some(Self::If { bindings, closure: Box::new(closure.clone()) })
    }
}

fn bind(input: &Pat, parameters: &[Parameter], errors: &mut Errors) -> Option<Binding> {
    let pattern = if let Pat::Type(typed) = input { &*typed.pat } else { input };
    let name = if let Pat::Ident(pattern) = pattern { pattern.ident.unraw().to_string() } else { "_".into() };
    let mut variables = Vec::new();
    for (position, parameter) in parameters.iter().enumerate() {
        variables.extend(parameter.variables.iter().map(|variable| (position, variable)));
    }
    // A parameter that only the closure reads is written `_limit`, and may be named without the underscore.
    for spelling in [name.clone(), format!("_{name}")] {
        if let Some(&(position, variable)) = variables.iter().find(|(_, variable)| variable.unraw() == spelling) {
            return Some(Binding { pattern: input.clone(), position, variable: variable.clone() });
        }
    }
    let names: Vec<_> = variables.iter().map(|(_, variable)| variable.unraw().to_string()).collect();
    let hint = suggestion(&name, names.iter().map(String::as_str));
    errors.at(pattern, format_args!("the closure takes the tool's parameters by name, and `{name}` is not one{hint}"));
    None
}
