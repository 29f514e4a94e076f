//! The place where one parameter's value waits between decoding and the call.

#![allow(missing_docs, reason = "only generated code names these")]

use serde::de::Error;

use super::parameter::Parameter;
use super::plan::EMPTY;
use super::{About, Context, Inject, Needs, SchemaFn};
use crate::arguments::{DecodeError, Decoder};
use crate::call::{ToolCall, ToolError};
use crate::json::Json;
use crate::schema::is_same_default;

pub(super) type Decode<'a, T> = fn(&mut Decoder<'a>) -> Result<T, DecodeError>;
pub(super) type Supply<'a, T> = fn(&'a ToolCall, Option<&'a Context>) -> Result<T, ToolError>;

/// Writes a default as JSON text.
type Show<T> = fn(&T) -> Option<String>;
type Fallback<T> = (fn() -> T, Show<T>);

pub(crate) enum Source<'a, T> {
    Model(Decode<'a, T>, Option<SchemaFn>),
    Injected(Supply<'a, T>, Needs),
}

/// It holds functions rather than bounds, so that a wrong type is reported once, where the slot is made.
pub struct Slot<'a, T> {
    value: Option<T>,
    name: &'static str,
    source: Source<'a, T>,
    default: Option<Fallback<T>>,
    about: Option<fn(&mut About)>,
    flatten: bool,
    /// Whether its type tells null from a key that was left out.
    is_patch: bool,
}

impl<'a, T> Slot<'a, T> {
    #[inline]
    pub(crate) fn new(name: &'static str, source: Source<'a, T>) -> Self {
        Self { value: None, name, source, default: None, about: None, flatten: false, is_patch: false }
    }

    #[inline]
    pub fn or(self, default: fn() -> T, show: Show<T>) -> Self {
        Self { default: Some((default, show)), ..self }
    }

    #[inline]
    pub fn about(self, about: fn(&mut About)) -> Self {
        Self { about: Some(about), ..self }
    }

    #[inline]
    pub fn flattened(self) -> Self {
        Self { flatten: matches!(self.source, Source::Model(..)), ..self }
    }

    #[inline]
    pub(crate) fn patch(self) -> Self {
        Self { is_patch: true, ..self }
    }

    #[inline]
    pub fn take(&mut self) -> T {
        self.value.take().expect("a slot is filled before it is read")
    }

    #[inline]
    pub fn peek(&self) -> &T {
        self.value.as_ref().expect("a slot is filled before it is read")
    }

    #[inline(never)]
    fn fill_in(&mut self) -> Result<bool, DecodeError> {
        if matches!(self.source, Source::Model(..)) {
            self.value = Some(self.when_absent().ok_or_else(|| DecodeError::missing_field(self.name))?);
        }
        Ok(self.value.is_none())
    }

    fn when_absent(&self) -> Option<T> {
        match (&self.default, &self.source) {
            (Some((default, _)), _) => Some(default()),
            (None, Source::Model(decode, _)) => decode(&mut Decoder::absent(&EMPTY.checker)).ok(),
            (None, Source::Injected(..)) => None,
        }
    }
}

impl<T: Inject> Slot<'_, T> {
    #[inline]
    pub(crate) fn injected(name: &'static str) -> Self {
        Self::new(name, Source::Injected(|_, context| inject(context), T::NEEDS))
    }
}

pub(crate) fn inject<T: Inject>(context: Option<&Context>) -> Result<T, ToolError> {
    T::inject(context.ok_or_else(|| ToolError::internal("the call has no context"))?)
}

/// A slot of any type.
pub trait Fill<'a> {
    /// Decodes the value if `key` is this parameter's.
    fn offer(&mut self, key: &str, decoder: &mut Decoder<'a>) -> Option<Result<(), DecodeError>>;
    fn decode(&mut self, decoder: &mut Decoder<'a>) -> Result<(), DecodeError>;
    /// Fills in what the model left out, and says whether an injection is still due.
    fn complete(&mut self) -> Result<bool, DecodeError>;
    fn inject(&mut self, call: &'a ToolCall, context: Option<&'a Context>) -> Result<(), ToolError>;
    fn describe(&self) -> Parameter;
}

impl<'a, T> Fill<'a> for Slot<'a, T> {
    #[inline]
    fn offer(&mut self, key: &str, decoder: &mut Decoder<'a>) -> Option<Result<(), DecodeError>> {
        let is_named = !self.flatten && matches!(self.source, Source::Model(..));
        if is_named && crate::json::same_key(self.name, key) { Some(self.decode(decoder)) } else { None }
    }

    #[inline]
    fn decode(&mut self, decoder: &mut Decoder<'a>) -> Result<(), DecodeError> {
        if let Source::Model(decode, _) = self.source {
            self.value = Some(decoder.whole(decode)?);
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<bool, DecodeError> {
        if self.value.is_some() { Ok(false) } else { self.fill_in() }
    }

    fn inject(&mut self, call: &'a ToolCall, context: Option<&'a Context>) -> Result<(), ToolError> {
        if let Source::Injected(supply, _) = self.source {
            self.value = Some(supply(call, context)?);
        }
        Ok(())
    }

    fn describe(&self) -> Parameter {
        let mut parameter = Parameter {
            name: self.name,
            schema: None,
            is_injected: false,
            needs: Needs::Nothing,
            optional: self.when_absent().is_some(),
            has_distinct_null: self.is_patch,
            flatten: self.flatten,
            has_options: self.flatten || self.default.is_some(),
            about: About::default(),
        };
        match self.source {
            Source::Model(_, schema) => parameter.schema = schema,
            Source::Injected(_, needs) => {
                parameter.is_injected = true;
                parameter.needs = needs;
            }
        }
        if let Some((default, show)) = self.default {
            describe_default(&mut parameter, show(&default()), show(&default()));
        }
        fill_in_about(&mut parameter, self.about);
        parameter
    }
}

/// A default that is new each time, as an id is, has no value to show.
fn describe_default(parameter: &mut Parameter, once: Option<String>, again: Option<String>) {
    if once.as_deref() != Some("null") {
        parameter.has_distinct_null = true;
    }
    let [once, again] = [once, again].map(|text| Json::parse(&text?).ok().map(Json::into_owned));
    if let (Some(once), Some(again)) = (once, again)
        && is_same_default(&once, &again)
    {
        parameter.about.default = Some(once);
    }
}

/// The part of describing that does not depend on the type, and so is compiled once.
fn fill_in_about(parameter: &mut Parameter, tell: Option<fn(&mut About)>) {
    let about = &mut parameter.about;
    about.rust_name = parameter.name;
    if let Some(tell) = tell {
        tell(about);
    }
    if !about.keywords.is_empty() || !about.aliases.is_empty() || about.rust_name != parameter.name {
        parameter.has_options = true;
    }
}
