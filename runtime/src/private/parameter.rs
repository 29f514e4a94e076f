//! Which kind of slot a parameter's type gets.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use crate::arguments::{DecodeError, Decoder};
use crate::call::ToolCall;
use crate::tool::{Inject, Needs, Slot, Source, inject};

macro_rules! parameter_trait {
    ($item:item) => {
        #[diagnostic::on_unimplemented(
            message = "`{Self}` cannot be a tool's parameter",
            label = "needs `Deserialize` and `JsonSchema`",
            note = "add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to the type",
            note = "if it derives both, check that your schemars is version 1, as toolwright's is",
            note = "if the application supplies it, take it as `State<T>` or implement `toolwright::Inject`"
        )]
        $item
    };
}

parameter_trait! {
    pub trait Argument: Sized {
        fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError>;
        fn schema(generator: &mut SchemaGenerator) -> Schema;
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Argument for T {
    #[inline]
    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        T::deserialize(decoder)
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

parameter_trait! {
    pub trait ArgumentByRef {
        fn decode_held<'a>(decoder: &mut Decoder<'a>) -> Result<Held<'a, Self>, DecodeError>;
        fn schema_of<const NULLABLE: bool>(generator: &mut SchemaGenerator) -> Schema;
    }
}

macro_rules! by_ref {
    ($([$($generics:tt)*] $target:ty as $owned:ty, |$decoder:ident| $decode:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> ArgumentByRef for $target {
            #[inline]
            fn decode_held<'a>($decoder: &mut Decoder<'a>) -> Result<Held<'a, Self>, DecodeError> {
                Ok($decode)
            }

            fn schema_of<const NULLABLE: bool>(generator: &mut SchemaGenerator) -> Schema {
                if NULLABLE { generator.subschema_for::<Option<$owned>>() } else { generator.subschema_for::<$owned>() }
            }
        }
    )*};
}

by_ref! {
    [] str as String, |decoder| match decoder.string()? {
        Cow::Borrowed(text) => Held::Borrowed(text),
        Cow::Owned(text) => Held::Owned(text.into()),
    };
    [] Path as String, |decoder| Held::Owned(PathBuf::from(decoder.string()?.into_owned()).into());
    [T: DeserializeOwned + JsonSchema] [T] as Vec<T>, |decoder| Held::Owned(Vec::<T>::decode(decoder)?.into());
    [T: DeserializeOwned + JsonSchema] T as T, |decoder| Held::Owned(Box::new(T::decode(decoder)?));
}

/// What a reference parameter points at.
pub enum Held<'a, T: ?Sized> {
    Borrowed(&'a T),
    Owned(Box<T>),
}

impl<T: ?Sized> Deref for Held<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self {
            Self::Borrowed(value) => value,
            Self::Owned(value) => value,
        }
    }
}

impl<T: ?Sized + Serialize> Serialize for Held<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, serializer)
    }
}

impl<T: ?Sized> From<&'static str> for Held<'_, T>
where
    str: AsRef<T>,
    T: 'static,
{
    fn from(text: &'static str) -> Self {
        Self::Borrowed(text.as_ref())
    }
}

impl<T: ?Sized> Slot<'_, Held<'_, T>> {
    #[inline]
    pub fn lend(&self) -> &T {
        self.peek()
    }
}

impl<T: ?Sized> Slot<'_, Option<Held<'_, T>>> {
    #[inline]
    pub fn lend_optional(&self) -> Option<&T> {
        self.peek().as_deref()
    }
}

/// A parameter of type `T`.
pub struct Owned<T>(PhantomData<T>);

impl<T: Inject> Owned<T> {
    #[inline]
    pub fn slot<'a>(name: &'static str) -> Slot<'a, T> {
        Slot::injected(name)
    }
}

/// Tells a key that was left out, `None`, from a null, `Some(None)`.
impl<T> Owned<Option<Option<T>>> {
    pub fn slot<'a>(name: &'static str) -> Slot<'a, Option<Option<T>>>
    where
        Option<T>: Argument,
    {
        let decode =
            |decoder: &mut Decoder<'a>| if decoder.is_absent() { Ok(None) } else { Option::decode(decoder).map(Some) };
        Slot::new(name, Source::Model(decode, Some(Option::<T>::schema))).patch()
    }
}

pub trait OwnedArgument<T> {
    #[inline]
    fn slot<'a>(name: &'static str) -> Slot<'a, T>
    where
        T: Argument,
    {
        Slot::new(name, Source::Model(T::decode, Some(T::schema)))
    }
}

impl<T> OwnedArgument<T> for Owned<T> {}

/// A parameter of type `&T`.
pub struct Borrowed<T: ?Sized>(PhantomData<T>);

impl<T: Inject + 'static> Borrowed<T> {
    #[inline]
    pub fn slot<'a>(name: &'static str) -> Slot<'a, Held<'a, T>> {
        let supply = |call, context| match T::lend(call, context) {
            Some(value) => Ok(Held::Borrowed(value)),
            None => inject(context).map(|value| Held::Owned(Box::new(value))),
        };
        let is_call = std::any::TypeId::of::<T>() == std::any::TypeId::of::<ToolCall>();
        Slot::new(name, Source::Injected(supply, if is_call { Needs::Nothing } else { T::NEEDS }))
    }
}

pub trait BorrowedArgument<T: ?Sized> {
    #[inline]
    fn slot<'a>(name: &'static str) -> Slot<'a, Held<'a, T>>
    where
        T: ArgumentByRef,
    {
        Slot::new(name, Source::Model(T::decode_held, Some(T::schema_of::<false>)))
    }
}

impl<T: ?Sized> BorrowedArgument<T> for Borrowed<T> {}

/// A parameter of type `Option<&T>`.
pub struct Optional<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Optional<T> {
    #[inline]
    pub fn slot<'a>(name: &'static str) -> Slot<'a, Option<Held<'a, T>>>
    where
        T: ArgumentByRef,
    {
        let decode =
            |decoder: &mut Decoder<'a>| if decoder.none()? { Ok(None) } else { T::decode_held(decoder).map(Some) };
        Slot::new(name, Source::Model(decode, Some(T::schema_of::<true>)))
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot take a tool's raw arguments",
    label = "needs `Deserialize`",
    note = "take a `serde_json::Value`, or any type that implements `Deserialize`"
)]
pub trait RawArguments: Sized {
    fn decode_raw(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> RawArguments for T {
    fn decode_raw(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        T::deserialize(decoder)
    }
}

/// A parameter of type `T` of a tool with a raw schema.
pub mod raw {
    use super::{Inject, PhantomData, RawArguments, Slot, Source};

    pub struct Owned<T>(PhantomData<T>);

    impl<T: Inject> Owned<T> {
        pub fn slot<'a>(name: &'static str) -> Slot<'a, T> {
            Slot::injected(name)
        }
    }

    pub trait Whole<T> {
        fn slot<'a>(name: &'static str) -> Slot<'a, T>
        where
            T: RawArguments,
        {
            Slot::new(name, Source::Model(T::decode_raw, None)).flattened()
        }
    }

    impl<T> Whole<T> for Owned<T> {}
}
