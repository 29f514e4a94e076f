//! Decoding a value again with one entry tampered with, to learn whether any type reads that entry.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::value::BytesDeserializer;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess};

use super::containers::{Items, Members};
use super::key::Key;
use super::outline::{View, Window};
use super::{DecodeError, Decoder, Result};

/// Bytes that are no text, which no type with a schema takes.
const SPOILT: &[u8] = b"\xff\0";

pub(super) struct Trial<'de> {
    pub(super) tampering: Tampering<'de>,
    /// None for the whole text.
    pub(super) view: Option<View>,
    pub(super) skipped_bytes: usize,
}

pub(super) enum Tampering<'de> {
    /// Changes nothing, and lists the entries that serde copies rather than reads.
    List(Vec<Entry<'de>>),
    /// Gives the key of the value at this offset once more, at its object's end and with a spoilt value.
    Repeat(usize),
    /// Spoils the value at this offset.
    Spoil(usize),
}

pub(super) struct Entry<'de> {
    /// The offset of the object's opening brace.
    pub(super) object: usize,
    pub(super) key: Cow<'de, str>,
    /// The offset of the value.
    pub(super) value: usize,
}

impl Decoder<'_> {
    /// What the trial reads of the container that has just been opened, if not all.
    fn window(&mut self) -> Option<Window> {
        let trial = self.trial.as_deref_mut()?;
        let window = trial.view.as_ref()?.window(self.lexer.at - 1)?;
        trial.skipped_bytes += window.skipped_bytes;
        Some(window)
    }
}

/// A list's items, as a trial hands them out.
pub(super) struct TriedItems<'i, 'd, 'de> {
    items: &'i mut Items<'d, 'de>,
    window: Option<Window>,
}

impl<'i, 'd, 'de> TriedItems<'i, 'd, 'de> {
    pub(super) fn new(items: &'i mut Items<'d, 'de>) -> Self {
        Self { window: items.decoder.window(), items }
    }
}

impl<'de> SeqAccess<'de> for TriedItems<'_, '_, 'de> {
    type Error = DecodeError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if let Some(window) = &mut self.window {
            window.jump(&mut self.items.decoder.lexer);
        }
        self.items.next_element_seed(seed)
    }
}

/// An object's members, as a trial hands them out.
pub(super) struct TriedMembers<'m, 'd, 'de> {
    members: &'m mut Members<'d, 'de>,
    object: usize,
    window: Option<Window>,
    /// The key whose value comes next. None after the object's last.
    key: Option<Cow<'de, str>>,
    to_repeat: Option<Cow<'de, str>>,
}

impl<'m, 'd, 'de> TriedMembers<'m, 'd, 'de> {
    pub(super) fn new(members: &'m mut Members<'d, 'de>) -> Self {
        Self {
            object: members.decoder.lexer.at - 1,
            window: members.decoder.window(),
            members,
            key: None,
            to_repeat: None,
        }
    }
}

impl<'de> MapAccess<'de> for TriedMembers<'_, '_, 'de> {
    type Error = DecodeError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        if let Some(window) = &mut self.window {
            window.jump(&mut self.members.decoder.lexer);
        }
        self.key = self.members.next()?;
        match self.key.clone().or_else(|| self.to_repeat.take()) {
            Some(key) => seed.deserialize(Key(key)).map(Some),
            None => Ok(None),
        }
    }

    /// This is how serde copies a value.
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let Some(key) = self.key.take() else { return seed.deserialize(BytesDeserializer::new(SPOILT)) };
        let decoder = &mut *self.members.decoder;
        decoder.lexer.peek();
        let value = decoder.lexer.at;
        match decoder.trial.as_deref_mut().map(|trial| &mut trial.tampering) {
            Some(Tampering::List(entries)) => {
                entries.push(Entry { object: self.object, key, value });
            }
            Some(Tampering::Repeat(target)) if *target == value => self.to_repeat = Some(key),
            Some(Tampering::Spoil(target)) if *target == value => {
                decoder.skip()?;
                return seed.deserialize(BytesDeserializer::new(SPOILT));
            }
            _ => {}
        }
        seed.deserialize(decoder)
    }

    /// A value that goes straight to its type has had an audit of its own.
    fn next_value<V: Deserialize<'de>>(&mut self) -> Result<V> {
        let trial = self.members.decoder.trial.take();
        let value = self.members.next_value();
        self.members.decoder.trial = trial;
        value
    }

    fn next_entry<K: Deserialize<'de>, V: Deserialize<'de>>(&mut self) -> Result<Option<(K, V)>> {
        let Some(key) = self.next_key()? else { return Ok(None) };
        Ok(Some((key, self.next_value()?)))
    }
}
