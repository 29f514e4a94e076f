//! The place where one parameter's value waits between decoding and the call.

use serde::de::Error;

use super::about::Show;
use super::{About, Held, Parameter, SchemaFn};
use crate::arguments::{DecodeError, Decoder};
use crate::json::Json;
use crate::tool::plan::EMPTY;
use crate::tool::{Context, Needs, ToolCall, ToolError};

pub(super) type Decode<'a, T> = fn(&mut Decoder<'a>) -> Result<T, DecodeError>;
pub(super) type Supply<'a, T> = fn(&'a ToolCall, Option<&'a Context>) -> Result<T, ToolError>;

type Fallback<T> = (fn() -> T, Show<T>);

pub(super) enum Source<'a, T> {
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
}

impl<'a, T> Slot<'a, T> {
    #[inline]
    pub(super) fn new(name: &'static str, source: Source<'a, T>) -> Self {
        Self { value: None, name, source, default: None, about: None, flatten: false }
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
    pub fn take(&mut self) -> T {
        self.value.take().expect("a slot is filled before it is read")
    }

    #[inline]
    pub fn peek(&self) -> &T {
        self.value.as_ref().expect("a slot is filled before it is read")
    }

    fn when_absent(&self) -> Option<T> {
        match (&self.default, &self.source) {
            (Some((default, _)), _) => Some(default()),
            (None, Source::Model(decode, _)) => decode(&mut Decoder::absent(&EMPTY.checker)).ok(),
            (None, Source::Injected(..)) => None,
        }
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
        (is_named && crate::json::same_key(self.name, key)).then(|| self.decode(decoder))
    }

    #[inline]
    fn decode(&mut self, decoder: &mut Decoder<'a>) -> Result<(), DecodeError> {
        if let Source::Model(decode, _) = self.source {
            self.value = Some(decode(decoder)?);
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<bool, DecodeError> {
        if self.value.is_none() && matches!(self.source, Source::Model(..)) {
            self.value = Some(self.when_absent().ok_or_else(|| DecodeError::missing_field(self.name))?);
        }
        Ok(self.value.is_none())
    }

    fn inject(&mut self, call: &'a ToolCall, context: Option<&'a Context>) -> Result<(), ToolError> {
        if let Source::Injected(supply, _) = self.source {
            self.value = Some(supply(call, context)?);
        }
        Ok(())
    }

    fn describe(&self) -> Parameter {
        let shown = self.default.and_then(|(default, show)| show(&default()));
        let source = match self.source {
            Source::Model(_, schema) => Ok(schema),
            Source::Injected(_, needs) => Err(needs),
        };
        let is_marked = self.flatten || self.default.is_some();
        describe(self.name, source, self.about, shown, self.when_absent().is_some(), self.flatten, is_marked)
    }
}

/// The part of describing that does not depend on the type.
fn describe(
    name: &'static str,
    source: Result<Option<SchemaFn>, Needs>,
    tell: Option<fn(&mut About)>,
    default: Option<String>,
    optional: bool,
    flatten: bool,
    is_marked: bool,
) -> Parameter {
    let mut about = About { rust_name: name, ..About::default() };
    about.default = default.and_then(|text| Json::parse(&text).ok().map(Json::into_owned));
    tell.inspect(|tell| tell(&mut about));
    let has_options = is_marked || !about.keywords.is_empty() || !about.aliases.is_empty() || about.rust_name != name;
    let needs = source.err().unwrap_or(Needs::Nothing);
    Parameter {
        name,
        schema: source.ok().flatten(),
        is_injected: source.is_err(),
        needs,
        optional,
        flatten,
        has_options,
        about,
    }
}
