//! JSON that keeps key order and the source text of numbers, whichever serde_json features are on.

mod convert;
mod lexer;
mod literal;
mod number;
mod write;

use std::borrow::Cow;

use crate::budget;

pub(crate) use lexer::{Lexer, Syntax, ValueCount};
pub(crate) use literal::Literal;
pub(crate) use number::{Num, whole_number};

pub(crate) type Entries<'a> = Vec<(Cow<'a, str>, Json<'a>)>;
pub(crate) type OwnedJson = Json<'static>;

/// The nesting allowed in JSON that is not a tool's arguments.
pub(crate) const MAX_DEPTH: usize = 300;

/// Searching, measuring, copying and writing it draw on the [budget].
#[derive(Debug, Default, PartialEq)]
pub(crate) enum Json<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(Cow<'a, str>),
    String(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Entries<'a>),
    /// Valid JSON text that is only ever written out again.
    Raw(Cow<'a, str>),
}

impl Clone for Json<'_> {
    fn clone(&self) -> Self {
        budget::charge(self.own_weight());
        match self {
            Self::Null => Self::Null,
            Self::Bool(value) => Self::Bool(*value),
            Self::Number(text) => Self::Number(text.clone()),
            Self::String(text) => Self::String(text.clone()),
            Self::Array(items) => Self::Array(items.clone()),
            Self::Object(entries) => Self::Object(entries.clone()),
            Self::Raw(text) => Self::Raw(text.clone()),
        }
    }
}

/// Builds a [`Json::Object`] in the order written.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::Json::Object(vec![$(($key.into(), $crate::json::Json::from($value))),*])
    };
}
pub(crate) use object;

impl<'a> Json<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Syntax> {
        Self::parse_to_depth(text, MAX_DEPTH)
    }

    pub(crate) fn parse_to_depth(text: &'a str, depth: usize) -> Result<Self, Syntax> {
        let mut lexer = Lexer::new(text);
        let value = lexer.value(depth)?;
        lexer.end()?;
        Ok(value)
    }

    /// For text from outside, whose tree may be forty times its size.
    pub(crate) fn parse_up_to(text: &'a str, depth: usize, most_values: usize) -> Result<Self, Syntax> {
        if text.len() > most_values {
            Lexer::new(text).pass_value(depth, &mut ValueCount::up_to(most_values))?;
        }
        Self::parse_to_depth(text, depth)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        Some(&self.entries()[self.position(key)?].1)
    }

    fn position(&self, key: &str) -> Option<usize> {
        let position = self.entries().iter().position(|(name, _)| name == key);
        budget::charge(position.unwrap_or(self.entries().len()) / 2);
        position
    }

    /// The value under `key`, or null.
    pub(crate) fn at(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Json::Null)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let position = self.position(key)?;
        Some(&mut self.entries_mut()[position].1)
    }

    /// Replaces the value in place, or appends it. Does nothing to a non-object.
    pub(crate) fn set(&mut self, key: impl Into<Cow<'a, str>>, value: impl Into<Self>) {
        let key = key.into();
        if let Some(existing) = self.get_mut(&key) {
            *existing = value.into();
        } else if let Self::Object(entries) = self {
            entries.push((key, value.into()));
        }
    }

    pub(crate) fn set_some(&mut self, key: &'a str, value: Option<impl Into<Self>>) {
        if let Some(value) = value {
            self.set(key, value);
        }
    }

    /// Sets a list or an object, unless it is empty.
    pub(crate) fn set_filled(&mut self, key: &'a str, value: impl Into<Self>) {
        let value = value.into();
        if !value.items().is_empty() || !value.entries().is_empty() {
            self.set(key, value);
        }
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Self> {
        let position = self.position(key)?;
        let Self::Object(entries) = self else { return None };
        Some(entries.remove(position).1)
    }

    pub(crate) fn entries(&self) -> &[(Cow<'a, str>, Self)] {
        if let Self::Object(entries) = self { entries } else { &[] }
    }

    pub(crate) fn entries_mut(&mut self) -> &mut [(Cow<'a, str>, Self)] {
        if let Self::Object(entries) = self { entries } else { &mut [] }
    }

    pub(crate) fn into_entries(self) -> Entries<'a> {
        if let Self::Object(entries) = self { entries } else { Vec::new() }
    }

    pub(crate) fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    pub(crate) fn items_mut(&mut self) -> &mut [Self] {
        if let Self::Array(items) = self { items } else { &mut [] }
    }

    pub(crate) fn into_items(self) -> Vec<Self> {
        if let Self::Array(items) = self { items } else { Vec::new() }
    }

    /// The items of an array, or else the value alone.
    pub(crate) fn one_or_many(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The string under `key`, or an empty one.
    pub(crate) fn text(&self, key: &str) -> &str {
        self.at(key).as_str().unwrap_or_default()
    }

    pub(crate) fn as_num(&self) -> Option<Num> {
        if let Self::Number(text) = self { Some(Num::parse(text)) } else { None }
    }

    pub(crate) fn as_u64(&self) -> Option<u64> {
        let Num::Int(number) = self.as_num()? else { return None };
        number.try_into().ok()
    }

    pub(crate) fn is(&self, text: &str) -> bool {
        self.as_str() == Some(text)
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    pub(crate) fn take(&mut self) -> Self {
        std::mem::take(self)
    }

    /// How many values the tree holds.
    pub(crate) fn size(&self) -> usize {
        1 + self.children().map(Self::size).sum::<usize>()
    }

    /// How many lists and objects lie inside each other.
    pub(crate) fn depth(&self) -> usize {
        self.children().map(|child| child.depth() + 1).max().unwrap_or(0)
    }

    /// The steps that a copy takes, which is about the bytes that it fills.
    pub(crate) fn weight(&self) -> usize {
        self.own_weight() + self.children().map(Self::weight).sum::<usize>()
    }

    /// The weight of its own text or keys, without the values inside it.
    pub(crate) fn own_weight(&self) -> usize {
        let text_bytes = match self {
            Self::Number(text) | Self::String(text) | Self::Raw(text) => text.len(),
            Self::Object(entries) => entries.iter().map(|(key, _)| key.len()).sum(),
            Self::Null | Self::Bool(_) | Self::Array(_) => 0,
        };
        budget::VALUE + text_bytes
    }

    /// The values directly inside a list or an object.
    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        budget::charge(4 * (self.items().len() + self.entries().len()));
        self.items().iter().chain(self.entries().iter().map(|(_, value)| value))
    }

    pub(crate) fn into_owned(self) -> OwnedJson {
        // A tree that is kept counts for all the memory that it may take.
        budget::charge(4 * budget::VALUE);
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        match self {
            Self::Null => Json::Null,
            Self::Bool(value) => Json::Bool(value),
            Self::Number(text) => Json::Number(own(text)),
            Self::String(text) => Json::String(own(text)),
            Self::Raw(text) => Json::Raw(own(text)),
            Self::Array(items) => items.into_iter().map(Self::into_owned).collect(),
            Self::Object(entries) => {
                Json::Object(entries.into_iter().map(|(key, value)| (own(key), value.into_owned())).collect())
            }
        }
    }
}

/// Whether `text` is JSON that nests no deeper than `depth`. It makes no tree.
pub(crate) fn is_valid(text: &str, depth: usize) -> bool {
    let mut lexer = Lexer::new(text);
    lexer.pass_value(depth, &mut ValueCount::up_to(usize::MAX)).is_ok() && lexer.end().is_ok()
}

pub(crate) fn is_valid_object(text: &str, depth: usize) -> bool {
    text.trim_start().starts_with('{') && is_valid(text, depth)
}

/// The longest start of `text` that is at most `bytes` long.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    let mut end = bytes.min(text.len());
    while !text.is_char_boundary(end) {
        end -= 1;
    }
    &text[..end]
}

/// `text`, cut to about `bytes` for a message.
pub(crate) fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}…", head(text, bytes)).into() }
}

/// `text` as a short JSON string, for a message.
pub(crate) fn quoted(text: &str) -> String {
    Json::String(clip(text, 64)).to_text()
}

/// String equality without a call to `memcmp`, which costs more than comparing a short key does.
#[inline]
pub(crate) fn same_key(left: &str, right: &str) -> bool {
    left.len() == right.len() && left.bytes().zip(right.bytes()).all(|(left, right)| left == right)
}
