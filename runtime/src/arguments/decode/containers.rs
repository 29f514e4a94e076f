//! Lists and objects, checked member by member.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::key::Key;
use super::{DecodeError, Decoder, Kinds, Lexer, Node, Result, Share, doubts};
use crate::arguments::checker::Property;

pub(super) struct Items<'d, 'de> {
    pub(super) decoder: &'d mut Decoder<'de>,
    node: &'de Node,
    count: usize,
    ended: bool,
}

impl<'d, 'de> Items<'d, 'de> {
    #[inline]
    pub(super) fn open(decoder: &'d mut Decoder<'de>) -> Result<Self> {
        let node = decoder.open(b'[', Kinds::ARRAY)?;
        Ok(Self { decoder, node, count: 0, ended: false })
    }

    /// Points the decoder at the schema of the next item; false when there is none.
    #[inline]
    fn next(&mut self) -> Result<bool> {
        self.ended = self.ended || !self.decoder.lexer.more(self.count == 0, b']')?;
        if !self.ended {
            self.decoder.node = self.decoder.checker.node(self.node.item(self.count));
            self.count += 1;
        }
        Ok(!self.ended)
    }

    #[inline]
    pub(super) fn close(mut self) -> Result<()> {
        self.decoder.depth_left += 1;
        let fits = !self.next()?
            && self.node.constraints.as_ref().is_none_or(|constraints| constraints.items.contains(self.count));
        if fits { Ok(()) } else { Err(DecodeError::UNFIT) }
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = DecodeError;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.next()? { seed.deserialize(&mut *self.decoder).map(Some) } else { Ok(None) }
    }

    #[inline]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        if self.next()? { self.decoder.whole(|decoder| T::deserialize(decoder)).map(Some) } else { Ok(None) }
    }
}

pub(super) struct Members<'d, 'de> {
    pub(super) decoder: &'d mut Decoder<'de>,
    node: &'de Node,
    count: usize,
    ended: bool,
    /// A bit for each property that came.
    seen: u64,
    /// The property after the last one that came, which most likely comes next.
    likely_next: usize,
    /// Boxed to keep the common case, a struct, small.
    #[expect(clippy::box_collection)]
    other_keys: Option<Box<HashSet<Cow<'de, str>>>>,
}

impl<'d, 'de> Members<'d, 'de> {
    #[inline]
    pub(super) fn open(decoder: &'d mut Decoder<'de>) -> Result<Self> {
        let node = decoder.open(b'{', Kinds::OBJECT)?;
        Ok(Self { decoder, node, count: 0, ended: false, seen: 0, likely_next: 0, other_keys: None })
    }

    /// Passes the next key, and points the decoder at the schema of its value.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Result<Option<Cow<'de, str>>> {
        match self.usual_name() {
            Some(name) => Ok(Some(Cow::Borrowed(name))),
            None if self.has_more()? => self.other_key(),
            None => Ok(None),
        }
    }

    /// One copy for all of the users' types.
    #[inline(never)]
    fn usual_name(&mut self) -> Option<&'de str> {
        Some(&self.usual_key()?.name)
    }

    /// Passes the next key if it is a property's, written in the usual way. Otherwise it stays put.
    #[inline(always)]
    fn usual_key(&mut self) -> Option<&'de Property> {
        let properties = &self.node.properties;
        let mut ahead = self.decoder.lexer;
        if self.ended || self.count >= properties.len() || (self.count > 0 && !ahead.eat(b',')) {
            return None;
        }
        match properties.get(self.likely_next) {
            Some(likely) if ahead.eat_literal(&likely.label) => self.take_key(self.likely_next, ahead.at),
            _ => self.key_out_of_order(ahead.at),
        }
    }

    #[cold]
    fn key_out_of_order(&mut self, start: usize) -> Option<&'de Property> {
        let mut ahead = Lexer { at: start, ..self.decoder.lexer };
        let index = ahead.eat_one_of(self.node.properties.iter().map(|property| &property.label))?;
        self.take_key(index, ahead.at)
    }

    /// Moves on to `end`, where the key of the property at `index` ends.
    #[inline(always)]
    fn take_key(&mut self, index: usize, end: usize) -> Option<&'de Property> {
        // A repeated key is left to `other_key`, which refuses it.
        self.enter(index).ok()?;
        self.decoder.lexer.at = end;
        self.count += 1;
        Some(&self.node.properties[index])
    }

    /// Passes the comma before the next key, or else the closing brace.
    #[inline]
    fn has_more(&mut self) -> Result<bool> {
        self.ended = self.ended || !self.decoder.lexer.more(self.count == 0, b'}')?;
        Ok(!self.ended)
    }

    /// Marks a property as seen, and points the decoder at its schema.
    #[inline(always)]
    fn enter(&mut self, index: usize) -> Result<()> {
        if self.seen & (1 << index) != 0 {
            return Err(DecodeError::UNFIT);
        }
        self.seen |= 1 << index;
        self.likely_next = index + 1;
        self.decoder.node = self.decoder.checker.node(self.node.properties[index].node);
        Ok(())
    }

    #[inline(never)]
    fn other_key(&mut self) -> Result<Option<Cow<'de, str>>> {
        self.count += 1;
        if let Some(share) = self.decoder.share_here() {
            return self.key_in(&share);
        }
        let key = self.decoder.lexer.key()?;
        if self.decoder.trusted {
            return Ok(Some(key));
        }
        if let Some(index) = self.node.properties.iter().position(|property| property.name == key) {
            self.enter(index)?;
            return Ok(Some(key));
        }
        self.decoder.node = self.decoder.checker.node(self.node.other_key(&key).ok_or(DecodeError::UNFIT)?);
        let is_new = self.other_keys.get_or_insert_default().insert(key.clone());
        if is_new { Ok(Some(key)) } else { Err(DecodeError::UNFIT) }
    }

    /// The next key of a flattened parameter. The text was read once before, so what lies outside is not looked at.
    fn key_in(&mut self, share: &Share<'de>) -> Result<Option<Cow<'de, str>>> {
        if self.decoder.lexer.at < share.span.start {
            self.decoder.lexer.at = share.span.start;
            self.decoder.lexer.eat(b',');
        }
        while self.decoder.lexer.at < share.span.end {
            let key = self.decoder.lexer.key()?;
            if !share.hidden.iter().any(|hidden| *hidden == key) {
                return Ok(Some(key));
            }
            self.decoder.skip()?;
            if !self.has_more()? {
                return Ok(None);
            }
        }
        // An audit takes all that was passed for the object, so that must include its end.
        self.decoder.lexer.at = self.decoder.lexer.text.len();
        self.ended = true;
        Ok(None)
    }

    #[inline]
    pub(super) fn close(&mut self) -> Result<()> {
        self.decoder.depth_left += 1;
        let fits = (self.ended || self.has_no_key_left()?)
            && self.seen & self.node.required == self.node.required
            && self.node.constraints.as_ref().is_none_or(|constraints| constraints.keys.contains(self.count));
        if fits { Ok(()) } else { Err(DecodeError::UNFIT) }
    }

    #[inline(never)]
    fn has_no_key_left(&mut self) -> Result<bool> {
        Ok(self.next()?.is_none())
    }
}

/// A key of the arguments.
#[derive(Clone, Copy)]
pub(crate) enum RootKey<'k> {
    /// It is that of the parameter at this position.
    Parameter(usize),
    /// Its name, and how many keys came before it.
    Other(&'k str, usize),
}

impl<'de> Decoder<'de> {
    /// Reads the arguments, calling `value` with each key while the decoder stands at that key's value.
    #[inline]
    pub(crate) fn entries(&mut self, mut value: impl FnMut(RootKey<'_>, &mut Self) -> Result<()>) -> Result<()> {
        let mut members = Members::open(self)?;
        loop {
            let index = members.count;
            if let Some(property) = members.usual_key() {
                let key = property.parameter.map_or(RootKey::Other(&property.name, index), RootKey::Parameter);
                value(key, members.decoder)?;
            } else if members.has_more()?
                && let Some(key) = members.other_key()?
            {
                value(RootKey::Other(&key, index), members.decoder)?;
            } else {
                break;
            }
        }
        members.close()
    }
}

impl<'de> MapAccess<'de> for Members<'_, 'de> {
    type Error = DecodeError;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        match self.next()? {
            Some(key) => seed.deserialize(Key(key)).map(Some),
            None => Ok(None),
        }
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        if self.decoder.checker.has_overlapping_variants {
            doubts::raise();
        }
        seed.deserialize(&mut *self.decoder)
    }

    #[inline]
    fn next_value<V: Deserialize<'de>>(&mut self) -> Result<V> {
        self.decoder.whole(|decoder| V::deserialize(decoder))
    }

    #[inline]
    fn next_entry<K: Deserialize<'de>, V: Deserialize<'de>>(&mut self) -> Result<Option<(K, V)>> {
        let Some(key) = self.next_key()? else { return Ok(None) };
        Ok(Some((key, self.next_value()?)))
    }
}

impl<'de> EnumAccess<'de> for &mut Members<'_, 'de> {
    type Error = DecodeError;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self)> {
        Ok((self.next_key_seed(seed)?.ok_or(DecodeError::UNFIT)?, self))
    }
}

impl<'de> VariantAccess<'de> for &mut Members<'_, 'de> {
    type Error = DecodeError;

    fn unit_variant(self) -> Result<()> {
        self.next_value()
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        self.next_value_seed(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.decoder.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.decoder.deserialize_struct("", fields, visitor)
    }
}
