//! The keys of `#[arg]`.

use std::marker::PhantomData;

use serde::Serialize;

use crate::json::Json;
use crate::tool::About;

impl About {
    pub fn docs(&mut self, docs: &'static [&'static str]) {
        self.docs = docs;
    }

    pub fn renamed_from(&mut self, name: &'static str) {
        self.rust_name = name;
    }

    pub fn description(&mut self, text: &str) {
        self.description = Some(text.to_owned());
    }

    pub fn alias(&mut self, alias: &'static str) {
        self.aliases.push(alias);
    }

    pub fn example(&mut self, example: &(impl Serialize + ?Sized)) {
        self.examples.extend(Json::from_serialize(example));
    }

    pub fn min(&mut self, least: impl Bound) {
        self.keywords.extend(Json::from_serialize(&least).map(|least| ("minimum", least)));
    }

    pub fn max(&mut self, most: impl Bound) {
        self.keywords.extend(Json::from_serialize(&most).map(|most| ("maximum", most)));
    }

    pub fn min_len(&mut self, least: usize) {
        self.keywords
            .extend(["minLength", "minItems", "minProperties"].map(|keyword| (keyword, (least as u64).into())));
    }

    pub fn max_len(&mut self, most: usize) {
        self.keywords.extend(["maxLength", "maxItems", "maxProperties"].map(|keyword| (keyword, (most as u64).into())));
    }

    pub fn pattern(&mut self, pattern: &str) {
        self.keywords.push(("pattern", pattern.to_owned().into()));
    }
}

#[diagnostic::on_unimplemented(message = "`min` and `max` take a number, not `{Self}`", label = "not a number")]
pub trait Bound: Serialize {}

macro_rules! bounds {
    ($($number:ty)*) => { $(#[diagnostic::do_not_recommend] impl Bound for $number {})* };
}
bounds!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

/// Shows a default in the schema if its type is `Serialize`.
pub struct Shown<T>(PhantomData<T>);

impl<T: Serialize> Shown<T> {
    pub fn show(value: &T) -> Option<String> {
        serde_json::to_string(value).ok()
    }
}

pub trait Unshown<T> {
    fn show(_: &T) -> Option<String> {
        None
    }
}

impl<T> Unshown<T> for Shown<T> {}

#[diagnostic::on_unimplemented(
    message = "a string cannot be the default of a parameter of type `{Self}`",
    label = "write a value of type `{Self}` here"
)]
pub trait FromLiteral {
    fn from_literal(text: &'static str) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: From<&'static str>> FromLiteral for T {
    fn from_literal(text: &'static str) -> Self {
        text.into()
    }
}

pub fn literal<T: FromLiteral>(text: &'static str) -> T {
    T::from_literal(text)
}
