//! A serializer that passes everything on, and notices what JSON would misreport.

use std::cell::OnceCell;

use serde::ser::{self, Error, Serialize, Serializer};

/// Wraps a value, a serializer or one of its compounds. A number that is not finite is an error, not null.
pub(super) struct Watched<'f, T> {
    inner: T,
    /// Takes the JSON text of an `Err` that is the whole value. None inside a list or an object.
    failure: Option<&'f OnceCell<String>>,
}

impl<'f, T> Watched<'f, T> {
    #[inline]
    pub(super) fn whole(inner: T, failure: &'f OnceCell<String>) -> Self {
        Self { inner, failure: Some(failure) }
    }

    #[inline]
    pub(super) fn part(inner: T) -> Self {
        Self { inner, failure: None }
    }
}

impl<T: Serialize + ?Sized> Serialize for Watched<'_, &T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(Watched { inner: serializer, failure: self.failure })
    }
}

macro_rules! forward_scalars {
    ($($method:ident($($argument:ident: $kind:ty),*);)*) => {$(
        #[inline]
        fn $method(self, $($argument: $kind),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($argument),*)
        }
    )*};
}

macro_rules! forward_compounds {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $compound:ident;)*) => {$(
        type $compound = Watched<'f, S::$compound>;

        #[inline]
        fn $method(self, $($argument: $kind),*) -> Result<Self::$compound, S::Error> {
            self.inner.$method($($argument),*).map(Watched::part)
        }
    )*};
}

type Name = &'static str;

impl<'f, S: Serializer> Serializer for Watched<'f, S> {
    type Ok = S::Ok;
    type Error = S::Error;

    forward_scalars! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_i128(value: i128);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_u128(value: u128);
        serialize_char(value: char);
        serialize_str(value: &str);
        serialize_bytes(value: &[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
    }

    forward_compounds! {
        serialize_seq(length: Option<usize>) -> SerializeSeq;
        serialize_tuple(length: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeTupleVariant;
        serialize_map(length: Option<usize>) -> SerializeMap;
        serialize_struct(name: Name, length: usize) -> SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeStructVariant;
    }

    fn serialize_f32(self, number: f32) -> Result<S::Ok, S::Error> {
        if number.is_finite() { self.inner.serialize_f32(number) } else { Err(not_finite(number.into())) }
    }

    fn serialize_f64(self, number: f64) -> Result<S::Ok, S::Error> {
        if number.is_finite() { self.inner.serialize_f64(number) } else { Err(not_finite(number)) }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.serialize_some(&Watched { inner: value, failure: self.failure })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.serialize_newtype_struct(name, &Watched { inner: value, failure: self.failure })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let failure = match (name, variant, self.failure) {
            ("Result", "Err", Some(failure)) => {
                _ = failure.set(serde_json::to_string(value).map_err(S::Error::custom)?);
                return self.inner.serialize_unit();
            }
            ("Result", "Ok", failure) => failure,
            _ => None,
        };
        self.inner.serialize_newtype_variant(name, index, variant, &Watched { inner: value, failure })
    }

    fn collect_str<T: std::fmt::Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.collect_str(value)
    }
}

fn not_finite<E: Error>(number: f64) -> E {
    E::custom(format_args!("it holds the number {number}"))
}

macro_rules! watch_parts {
    ($($compound:ident { $($method:ident($($key:ident)?);)* })*) => {$(
        impl<C: ser::$compound> ser::$compound for Watched<'_, C> {
            type Ok = C::Ok;
            type Error = C::Error;

            $(
                #[inline]
                fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? value: &T) -> Result<(), C::Error> {
                    self.inner.$method($($key,)? &Watched::part(value))
                }
            )*

            #[inline]
            fn end(self) -> Result<C::Ok, C::Error> {
                self.inner.end()
            }
        }
    )*};
}

watch_parts! {
    SerializeSeq { serialize_element(); }
    SerializeTuple { serialize_element(); }
    SerializeTupleStruct { serialize_field(); }
    SerializeTupleVariant { serialize_field(); }
    SerializeMap { serialize_key(); serialize_value(); }
    SerializeStruct { serialize_field(key); }
    SerializeStructVariant { serialize_field(key); }
}
