//! Parameters whose spelling suggests a mistake. Each takes what any parameter does, and has an error of its own.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Deserialize;

use super::parameter::{self, Argument, ArgumentByRef, Held};
use crate::tool::{Inject, Slot, Source};

/// A parameter whose type has a lifetime. It compiles even if it borrows, and leaves that error to [`Owns`].
pub struct WithLifetime<T>(PhantomData<T>);

impl<T: Inject> WithLifetime<T> {
    pub fn slot<'a>(name: &'static str) -> Slot<'a, T> {
        Slot::injected(name)
    }
}

pub trait WithLifetimeArgument<T> {
    fn slot<'a>(name: &'static str) -> Slot<'a, T>
    where
        T: Deserialize<'a> + JsonSchema,
    {
        Slot::new(
            name,
            Source::Model(|decoder| T::deserialize(decoder), Some(|generator| generator.subschema_for::<T>())),
        )
    }
}

impl<T> WithLifetimeArgument<T> for WithLifetime<T> {}

/// No trait error can tell that a type borrows. So it is lent a variable, whose name in the error is the advice.
pub struct Owns<T>(PhantomData<T>);

impl<'text, T: Deserialize<'text>> Owns<T> {
    pub fn check(_: &'text ()) {}
}

pub trait Undecodable {
    fn check(_: &()) {}
}

impl<T> Undecodable for Owns<T> {}

macro_rules! namesake_trait {
    ($name:ident: $bound:ident) => {
        #[diagnostic::on_unimplemented(
            message = "`{Self}` is not toolwright's type of that name, so it is not injected",
            label = "another type with the same name",
            note = "for toolwright's, write `toolwright::Context` or `toolwright::ToolCall`",
            note = "for a value of the application's, take `State<{Self}>` or implement `toolwright::Inject`",
            note = "if the model sends it, add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to the type"
        )]
        pub trait $name: $bound {}

        #[diagnostic::do_not_recommend]
        impl<T: $bound> $name for T {}
    };
}

namesake_trait!(Namesake: Argument);
namesake_trait!(NamesakeByRef: ArgumentByRef);

/// A parameter whose type is spelt `Context` or `ToolCall`.
pub struct OwnedNamesake<T>(PhantomData<T>);
pub struct BorrowedNamesake<T>(PhantomData<T>);

impl<T: Inject> OwnedNamesake<T> {
    #[inline]
    pub fn slot<'a>(name: &'static str) -> Slot<'a, T> {
        Slot::injected(name)
    }
}

impl<T: Inject + 'static> BorrowedNamesake<T> {
    #[inline]
    pub fn slot<'a>(name: &'static str) -> Slot<'a, Held<'a, T>> {
        parameter::Borrowed::<T>::slot(name)
    }
}

pub trait OwnedNamesakeArgument<T> {
    fn slot<'a>(name: &'static str) -> Slot<'a, T>
    where
        T: Namesake,
    {
        Slot::new(name, Source::Model(T::decode, Some(T::schema)))
    }
}

pub trait BorrowedNamesakeArgument<T> {
    fn slot<'a>(name: &'static str) -> Slot<'a, Held<'a, T>>
    where
        T: NamesakeByRef,
    {
        Slot::new(name, Source::Model(T::decode_held, Some(T::schema_of::<false>)))
    }
}

impl<T> OwnedNamesakeArgument<T> for OwnedNamesake<T> {}
impl<T> BorrowedNamesakeArgument<T> for BorrowedNamesake<T> {}
