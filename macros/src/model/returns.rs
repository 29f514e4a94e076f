//! What the spelling of a return type says. Everything else about it is left to traits.

use proc_macro2::Span;
use syn::{PathSegment, ReturnType, Signature, Type, TypeParamBound};

use super::types::{Guess, bare, content_of, first_type, guess, last_segment};
use crate::syntax::Errors;

pub struct Returns {
    /// Whether the function is async, or returns a future.
    pub is_future: bool,
    /// False if the value surely holds no further `Result`, which saves the compiler from looking.
    pub may_nest: bool,
    /// Where the value is spelt `CallToolResult`, as in a function that came from rmcp.
    pub rmcp_result: Option<Span>,
}

impl Returns {
    pub fn new(sig: &Signature, errors: &mut Errors) -> Self {
        let is_async = sig.asyncness.is_some();
        let ReturnType::Type(_, ty) = &sig.output else {
            return Self { is_future: is_async, may_nest: false, rmcp_result: None };
        };
        let awaited = if is_async { None } else { future_output(ty) };
        let output = awaited.unwrap_or(ty);
        let value = content_of("Result", output).unwrap_or(output);
        if is_lazy(value) {
            errors.at(value, "a tool gives one result, so it cannot return an iterator or a stream; collect it into a `Vec`, or report each item with `Context::update`");
        }
        let rmcp_result = match last_segment(value) {
            Some(segment) if segment.ident == "CallToolResult" => Some(segment.ident.span()),
            _ => None,
        };
        Self { is_future: is_async || awaited.is_some(), may_nest: !is_flat(value), rmcp_result }
    }
}

/// The `T` of `impl Future<Output = T>`, `Pin<Box<dyn Future<Output = T>>>` or `BoxFuture<'_, T>`.
fn future_output(ty: &Type) -> Option<&Type> {
    if let Some(output) = content_of("BoxFuture", ty) {
        return Some(output);
    }
    let future = traits(ty).into_iter().find(|segment| segment.ident == "Future")?;
    first_type(future)
}

fn is_lazy(ty: &Type) -> bool {
    const LAZY: [&str; 7] =
        ["Iterator", "IntoIterator", "ExactSizeIterator", "DoubleEndedIterator", "Stream", "TryStream", "BoxStream"];
    let mut names = traits(ty);
    if names.iter().any(|name| name.ident == "Serialize") {
        return false;
    }
    names.extend(last_segment(ty).filter(|segment| segment.ident == "BoxStream"));
    names.iter().any(|name| LAZY.iter().any(|lazy| name.ident == lazy))
}

fn is_flat(ty: &Type) -> bool {
    let is_plain = matches!(guess(ty), Guess::Number | Guess::Text | Guess::List | Guess::Boolean);
    is_plain || matches!(bare(ty), Type::Tuple(_) | Type::Reference(_) | Type::Never(_))
}

/// The bounds of an `impl Trait` or of a `dyn Trait`, also inside `Pin` and `Box`.
fn traits(ty: &Type) -> Vec<&PathSegment> {
    if let Some(inner) = content_of("Pin", ty).or(content_of("Box", ty)) {
        return traits(inner);
    }
    let bounds = match bare(ty) {
        Type::ImplTrait(opaque) => &opaque.bounds,
        Type::TraitObject(object) => &object.bounds,
        _ => return Vec::new(),
    };
    let mut names = Vec::new();
    for bound in bounds {
        if let TypeParamBound::Trait(bound) = bound {
            names.extend(bound.path.segments.last());
        }
    }
    names
}
