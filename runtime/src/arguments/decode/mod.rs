//! The fast path: a deserializer that checks each value against the schema as it hands it to serde.
//!
//! It only has to notice that something is off. Paths and wording are left to the slow path.

mod audit;
mod containers;
mod doubts;
mod error;
mod key;
mod outline;
mod probe;
mod trial;
mod values;
mod visit;

use std::any::type_name;
use std::borrow::Cow;
use std::cell::LazyCell;
use std::ops::Range;

use super::checker::{ANY, Checker, Node};
use super::constraints::Constraints;
use super::kinds::Kinds;
use crate::budget;
use crate::json::{Json, Lexer, Num};
pub(crate) use audit::Audit;
pub(crate) use containers::RootKey;
pub use error::DecodeError;
pub(crate) use error::FieldType;
use trial::Trial;

type Result<T> = std::result::Result<T, DecodeError>;

/// The nesting allowed in a text whose depth has been checked already.
const TRUSTED_DEPTH: usize = usize::MAX;

/// Reads one value of a tool's arguments.
pub struct Decoder<'de> {
    lexer: Lexer<'de>,
    checker: &'de Checker,
    /// The schema of the next value.
    node: &'de Node,
    depth_left: usize,
    /// Set while a flattened parameter is read.
    share: Option<Share<'de>>,
    /// Whether the slow path has checked the text already.
    trusted: bool,
    audit: Audit,
    trial: Option<Box<Trial<'de>>>,
}

/// The entries of the root that are a flattened parameter's to read.
#[derive(Clone)]
pub(crate) struct Share<'de> {
    /// The part of the text that has them all. It begins and ends between entries.
    pub(crate) span: Range<usize>,
    /// The keys of the other parameters.
    pub(crate) hidden: &'de [String],
}

impl<'de> Decoder<'de> {
    #[inline]
    pub(crate) fn checking(text: &'de str, checker: &'de Checker, depth: usize) -> Self {
        let node = checker.node(checker.root);
        Self {
            lexer: Lexer::new(text),
            checker,
            node,
            depth_left: depth,
            share: None,
            trusted: false,
            audit: Audit::Off,
            trial: None,
        }
    }

    pub(crate) fn trusting(text: &'de str, checker: &'de Checker) -> Self {
        Self { node: checker.node(ANY), trusted: true, ..Self::checking(text, checker, TRUSTED_DEPTH) }
    }

    /// Reads as a value that was left out: `None` for an `Option`, and an error for other types.
    pub(crate) fn absent(checker: &'de Checker) -> Self {
        Self::trusting("", checker)
    }

    #[inline]
    pub(crate) fn auditing(self, audit: Audit) -> Self {
        Self { audit, ..self }
    }

    /// Reads a value of one type, and refuses it if that type has dropped a part of it.
    #[inline]
    pub(crate) fn whole<T>(&mut self, decode: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let start = self.lexer.at;
        let doubts_before = doubts::count();
        let value = decode(self).map_err(|error| self.failure(error, start, type_name::<T>()))?;
        if doubts::count() != doubts_before {
            self.audit(start, &|decoder| decode(decoder).is_ok())?;
            doubts::settle(doubts_before);
        }
        Ok(value)
    }

    /// Whether this is the decoder of a value that was left out.
    pub(crate) fn is_absent(&self) -> bool {
        self.lexer.text.is_empty()
    }

    pub(crate) fn reading_only(self, share: Share<'de>) -> Self {
        Self { share: Some(share), ..self }
    }

    /// The share, if the object that is open is the root.
    #[inline]
    fn share_here(&self) -> Option<Share<'de>> {
        if self.depth_left == TRUSTED_DEPTH - 1 { self.share.clone() } else { None }
    }

    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.lexer.at
    }

    #[inline]
    pub(crate) fn end(&mut self) -> Result<()> {
        Ok(self.lexer.end()?)
    }

    #[inline(always)]
    pub(crate) fn string(&mut self) -> Result<Cow<'de, str>> {
        let text = self.lexer.string()?;
        if !self.node.obvious.kinds.has(Kinds::STRING) {
            self.check_string(&text, &[])?;
        }
        Ok(text)
    }

    /// A unit variant's name.
    #[inline]
    fn variant(&mut self, names: &[&str]) -> Result<Cow<'de, str>> {
        let name = self.lexer.string()?;
        self.check_string(&name, names)?;
        Ok(name)
    }

    /// `variants` is an enum's own list of names. It has the aliases too, which no schema shows.
    fn check_string(&self, text: &str, variants: &[&str]) -> Result<()> {
        if self.node.obvious.words.iter().any(|word| word == text) {
            return Ok(());
        }
        if self.checker.takes_variant_aliases && variants.contains(&text) {
            self.check_scalar(Kinds::STRING, |constraints| constraints.allows_form(text))
        } else {
            self.check_scalar(Kinds::STRING, |constraints| constraints.allows_string(text))
        }
    }

    /// Passes a null, or the end of an absent value.
    #[inline]
    pub(crate) fn none(&mut self) -> Result<bool> {
        match self.lexer.peek() {
            None => Ok(true),
            Some(b'n') => {
                self.word("null", &Json::Null)?;
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    #[inline(always)]
    fn word(&mut self, word: &str, value: &Json<'_>) -> Result<()> {
        if !self.lexer.eat_word(word) {
            return Err(DecodeError::UNFIT);
        }
        let kind = Kinds::of(value);
        if self.node.obvious.kinds.has(kind) {
            Ok(())
        } else {
            self.check_scalar(kind, |constraints| constraints.allows(value))
        }
    }

    /// An integer that needs no further look. Stays put at anything else.
    #[inline]
    fn obvious_integer(&mut self) -> Option<i64> {
        let mut ahead = self.lexer;
        ahead.peek();
        let number = ahead.small_integer()?;
        if !self.node.obvious.integers.contains(&number) {
            return None;
        }
        self.lexer.at = ahead.at;
        Some(number)
    }

    /// The same for a float.
    #[inline]
    fn obvious_float(&mut self) -> Option<f64> {
        let mut ahead = self.lexer;
        ahead.peek();
        let number = ahead.short_decimal()?;
        if !self.node.obvious.floats.contains(&number) {
            return None;
        }
        self.lexer.at = ahead.at;
        Some(number)
    }

    /// Any number, as its text.
    fn number(&mut self) -> Result<&'de str> {
        self.lexer.peek();
        let text = self.lexer.number()?;
        if !self.node.obvious.kinds.has(Kinds::FLOAT) {
            let number = LazyCell::new(|| Num::parse(text));
            self.check_scalar(Kinds::of_number(text), |constraints| constraints.allows_number(*number))?;
        }
        Ok(text)
    }

    /// Checks a scalar against each choice of the current node.
    #[inline(never)]
    fn check_scalar(&self, kind: Kinds, allows: impl Fn(&Constraints) -> bool) -> Result<()> {
        let fits = |node: &Node| {
            node.kinds.has(kind) && node.all_of.is_empty() && node.constraints.as_deref().is_none_or(&allows)
        };
        let is_allowed =
            if self.node.branches.is_empty() { fits(self.node) } else { self.checker.choices(self.node).any(fits) };
        if is_allowed { Ok(()) } else { Err(DecodeError::UNFIT) }
    }

    /// Passes an opening bracket, and gives the schema of that container.
    #[inline]
    fn open(&mut self, bracket: u8, kind: Kinds) -> Result<&'de Node> {
        self.lexer.expect(bracket)?;
        self.depth_left = self.depth_left.checked_sub(1).ok_or(DecodeError::UNFIT)?;
        let node = if self.node.streams { self.node } else { self.branch(kind).ok_or(DecodeError::UNFIT)? };
        if node.kinds.has(kind) { Ok(node) } else { Err(DecodeError::UNFIT) }
    }

    /// Guesses a union's branch from its tag, or else from the first entry. A wrong guess only costs a trip through the slow path.
    #[inline(never)]
    fn branch(&self, kind: Kinds) -> Option<&'de Node> {
        if kind == Kinds::OBJECT
            && let Some(tagged) = self.tagged_branch()
        {
            return Some(tagged);
        }
        let mut ahead = self.lexer;
        let key = if kind == Kinds::OBJECT { ahead.key().ok() } else { None };
        let first_text = if key.is_some() { ahead.string().ok() } else { None };
        let is_likely = |node: &Node| {
            let Some(key) = &key else { return true };
            let Some(property) = node.property(key) else { return node.other_key(key).is_some() };
            let Some(tag) = self.checker.node(property.node).tag() else { return true };
            first_text.as_deref() == Some(tag)
        };
        self.checker.choices(self.node).find(|node| node.streams && node.kinds.has(kind) && is_likely(node))
    }

    /// The branch that the object's tag names. A tag mostly comes first, but not once the keys have been sorted.
    fn tagged_branch(&self) -> Option<&'de Node> {
        let branches = &self.node.tagged_branches;
        let first = branches.first()?;
        let label = &self.checker.node(first.node).properties[first.property].label;
        let mut ahead = self.lexer;
        while !ahead.eat_literal(label) {
            let start = ahead.at;
            let has_more = ahead.pass_entry(self.depth_left).is_ok() && ahead.eat(b',');
            // What is passed here is read again, once for each tagged enum around it.
            if !budget::affords(ahead.at - start) || !has_more {
                return None;
            }
        }
        let position = ahead.eat_one_of(branches.iter().map(|branch| &branch.tag))?;
        Some(self.checker.node(branches[position].node))
    }
}
