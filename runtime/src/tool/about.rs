//! What a parameter's docs and its `#[arg]` say.

#![allow(missing_docs, reason = "only generated code names these")]

use serde::Serialize;

use crate::json::{Json, OwnedJson};

#[derive(Default)]
pub struct About {
    pub(crate) rust_name: &'static str,
    pub(crate) docs: &'static [&'static str],
    pub(crate) description: Option<String>,
    pub(crate) aliases: Vec<&'static str>,
    pub(crate) default: Option<OwnedJson>,
    pub(crate) examples: Vec<OwnedJson>,
    pub(crate) keywords: Vec<(&'static str, OwnedJson)>,
}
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
