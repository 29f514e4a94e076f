//! What the spelling of a parameter's type says. Everything else about it is left to traits.

use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Lifetime, PathArguments, PathSegment, Type};

use crate::syntax::Errors;

/// How the function takes a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Owned,
    /// `&T`
    Borrowed,
    /// `Option<&T>`
    Optional,
}

/// How a parameter of type `ty` is passed, and the type that is decoded for it.
pub fn classify(ty: &Type, errors: &mut Errors) -> (Passing, Type) {
    let (passing, reference) = match (bare(ty), option_content(ty)) {
        (Type::Reference(reference), _) => (Passing::Borrowed, Some(reference)),
        (_, Some(Type::Reference(reference))) => (Passing::Optional, Some(reference)),
        _ => (Passing::Owned, None),
    };
    if let Some(reference) = reference {
        if reference.mutability.is_some() {
            errors.at(
                reference,
                "a tool cannot take `&mut`; take the value, or keep state in a `#[toolbox]` with `&mut self`",
            );
        } else if let Some(lifetime) = &reference.lifetime
            && lifetime.ident == "static"
        {
            errors.at(lifetime, "an argument lives only as long as its call; remove `'static`, or take an owned value");
        }
    }
    let mut target = reference.map_or(ty, |reference| &reference.elem).clone();
    TypeCleaner { errors }.visit_type_mut(&mut target);
    (passing, target)
}

/// Refuses what cannot be decoded, and elides the function's own lifetimes, which generated code does not have.
struct TypeCleaner<'e> {
    errors: &'e mut Errors,
}

impl VisitMut for TypeCleaner<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) => {
                self.errors.at(ty, "a tool needs one schema, so it cannot take `impl Trait`; name a concrete type")
            }
            Type::Reference(reference)
                if reference.lifetime.as_ref().is_none_or(|lifetime| lifetime.ident != "static") =>
            {
                self.errors
                    .at(ty, "a tool can borrow only as `&T` or `Option<&T>`; use an owned type here, such as `String`");
            }
            Type::FnPtr(_) | Type::TraitObject(_) => {}
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }
    }
}

/// The type with `'static` for each lifetime, if one of them could make it borrow from the arguments.
pub fn with_static_lifetimes(ty: &Type) -> Option<Type> {
    #[derive(Default)]
    struct Lifetimes {
        may_borrow: bool,
    }

    impl VisitMut for Lifetimes {
        fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
            let might_borrow = self.may_borrow;
            visit_mut::visit_path_segment_mut(self, segment);
            // serde gives a `Cow` its own copy.
            if segment.ident == "Cow" {
                self.may_borrow = might_borrow;
            }
        }

        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            if lifetime.ident == "_" {
                self.may_borrow = true;
                *lifetime = Lifetime::new("'static", lifetime.span());
            }
        }
    }

    let mut ty = ty.clone();
    let mut lifetimes = Lifetimes::default();
    lifetimes.visit_type_mut(&mut ty);
    lifetimes.may_borrow.then_some(ty)
}

pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

pub fn last_segment(ty: &Type) -> Option<&PathSegment> {
    if let Type::Path(path) = bare(ty) { path.path.segments.last() } else { None }
}

fn option_content(ty: &Type) -> Option<&Type> {
    content_of("Option", ty).map(bare)
}

/// The `T` of `name<T, ..>`.
pub fn content_of<'t>(name: &str, ty: &'t Type) -> Option<&'t Type> {
    first_type(last_segment(ty).filter(|segment| segment.ident == name)?)
}

pub fn first_type(segment: &PathSegment) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    arguments.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        GenericArgument::AssocType(binding) => Some(&binding.ty),
        _ => None,
    })
}

/// What a type's name suggests. It only ever makes an error earlier or clearer.
#[derive(Clone, Copy, PartialEq)]
pub enum Guess {
    Number,
    Text,
    List,
    Boolean,
    Injected,
    Unknown,
}

pub fn guess(ty: &Type) -> Guess {
    const NUMBERS: [&str; 14] =
        ["i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize", "f32", "f64"];
    let ty = option_content(ty).unwrap_or(bare(ty));
    let Some(segment) = last_segment(ty) else {
        return if matches!(ty, Type::Slice(_)) { Guess::List } else { Guess::Unknown };
    };
    match (segment.ident.to_string().as_str(), segment.arguments.is_none()) {
        (name, _) if NUMBERS.contains(&name) => Guess::Number,
        ("str" | "String", _) => Guess::Text,
        ("Vec", _) => Guess::List,
        ("bool", _) => Guess::Boolean,
        ("ToolCall" | "Context", true) | ("State" | "Instance", false) => Guess::Injected,
        _ => Guess::Unknown,
    }
}
