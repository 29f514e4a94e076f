//! What a `#[toolbox]` on a type or an impl block is: all of the toolbox, its main block, or a part.

use syn::ext::IdentExt;
use syn::{Attribute, Expr, Ident};

use crate::options::{Code, ToolboxOptions};
use crate::syntax::{Errors, is_named};

pub enum Role {
    /// It makes the type a toolbox, with these parts.
    Main(Vec<ListedPart>),
    Part(Ident),
}

pub struct ListedPart {
    pub name: Ident,
    pub cfgs: Vec<Attribute>,
}

impl Role {
    pub(super) fn new(options: &ToolboxOptions, errors: &mut Errors) -> Self {
        let Some(part) = &options.part else {
            return Self::Main(options.parts.as_ref().map(|list| listed_parts(list, errors)).unwrap_or_default());
        };
        if let Some(list) = &options.parts {
            errors.at(list, "a block is either a `part` or the one that lists the `parts`; remove one");
        } else if let Some(prefix) = &options.prefix {
            errors.at(prefix, "a toolbox has one prefix; set it beside `parts`");
        }
        match part_name(&part.0) {
            Some(listed) => Self::Part(listed.name),
            None => {
                errors.at(part, "name the part with one word: `part = files`");
                Self::Part(Ident::new("unnamed", proc_macro2::Span::call_site()))
            }
        }
    }
}

fn listed_parts(list: &Code, errors: &mut Errors) -> Vec<ListedPart> {
    const ADVICE: &str = "list the parts by name, each with any `#[cfg(..)]`: `parts = [files, admin]`";
    let Expr::Array(array) = &list.0 else {
        errors.at(list, ADVICE);
        return Vec::new();
    };
    let mut parts: Vec<ListedPart> = Vec::new();
    for entry in &array.elems {
        match part_name(entry) {
            Some(part) if parts.iter().any(|other| other.name.unraw() == part.name.unraw()) => {
                errors.at(entry, format_args!("the part `{}` is listed twice; remove one", part.name));
            }
            Some(part) => parts.push(part),
            None => errors.at(entry, ADVICE),
        }
    }
    parts
}

fn part_name(entry: &Expr) -> Option<ListedPart> {
    match entry {
        Expr::Group(group) => part_name(&group.expr),
        Expr::Path(path) if path.attrs.iter().all(|attr| is_named(attr, "cfg")) => {
            Some(ListedPart { name: path.path.get_ident()?.clone(), cfgs: path.attrs.clone() })
        }
        _ => None,
    }
}
