//! Making sure, after a [doubt](super::doubts), that serde has kept every entry that was sent.
//!
//! An entry is lost if tampering with it makes no more attempts fail than failed before: then the type that won does
//! not read it.

use std::collections::{BTreeMap, HashSet};

use serde::de::Error;

use super::trial::{Entry, Trial};
use super::{ANY, DecodeError, Decoder, Lexer, Result, doubts};
use crate::arguments::faults::listed;
use crate::json::quoted;

/// The audits of one call may decode this many bytes, and so many more for each byte of its text.
const BASE_BUDGET: usize = 64 << 20;
const BUDGET_PER_BYTE: usize = 32;

/// Which keys must not be lost.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Audit {
    Off,
    /// For a type that may be sent keys that are not its own.
    NamedKeys,
    AllKeys,
}

type Decode<'r, 'de> = &'r dyn Fn(&mut Decoder<'de>) -> bool;

impl<'de> Decoder<'de> {
    /// Audits the value that `decode` has just read, from `start` on.
    #[cold]
    pub(super) fn audit(&mut self, start: usize, decode: Decode<'_, 'de>) -> Result<()> {
        let span = &self.lexer.text[start..self.lexer.at];
        if self.audit == Audit::Off || !span.contains('{') {
            return Ok(());
        }
        let mut auditor = Auditor { length: span.len(), decoder: self, start, decode, discarded: Vec::new() };
        let Some((Trial::List(entries), discarded)) = auditor.run(Trial::List(Vec::new()))? else { return Ok(()) };
        auditor.discarded = discarded;
        auditor.check(&entries)
    }
}

struct Auditor<'r, 'de> {
    decoder: &'r mut Decoder<'de>,
    start: usize,
    length: usize,
    decode: Decode<'r, 'de>,
    /// The errors that serde discards when nothing is tampered with.
    discarded: Vec<String>,
}

enum Fate {
    /// The whole value fails without it.
    Needed,
    Read,
    /// With the discarded error of a type that would have read it.
    Lost(Option<String>),
}

impl<'de> Auditor<'_, 'de> {
    fn check(&mut self, entries: &[Entry<'de>]) -> Result<()> {
        let mut objects: BTreeMap<usize, Vec<&Entry<'de>>> = BTreeMap::new();
        for entry in entries {
            objects.entry(entry.object).or_default().push(entry);
        }
        // What one item of a list needs, the others with the same keys need too.
        let mut needed = HashSet::new();
        for (object, entries) in objects {
            let suspects = self.suspects(&entries);
            let keys: Vec<&str> = suspects.iter().map(|entry| &*entry.key).collect();
            let mut lost = Vec::new();
            let mut reason = None;
            for entry in suspects {
                let shape = (entry.depth_left, keys.clone(), &*entry.key);
                if needed.contains(&shape) {
                    continue;
                }
                match self.fate(entry)? {
                    Fate::Needed => _ = needed.insert(shape),
                    Fate::Read => {}
                    Fate::Lost(error) => {
                        lost.push(quoted(&entry.key));
                        reason = reason.or(error);
                    }
                }
            }
            if !lost.is_empty() {
                self.decoder.lexer.at = object;
                let reason = reason.unwrap_or_else(|| "the tool reads this object as a variant without that".into());
                return Err(DecodeError::custom(format_args!(
                    "{} would be ignored: {reason}",
                    listed(lost.into_iter())
                )));
            }
        }
        Ok(())
    }

    /// The entries of one object that say something. One of a map's keys stands for them all.
    fn suspects<'e>(&self, entries: &[&'e Entry<'de>]) -> Vec<&'e Entry<'de>> {
        let mut suspects = Vec::new();
        let mut wants_unnamed_key = self.decoder.audit == Audit::AllKeys;
        for &entry in entries {
            if self.decoder.lexer.text[entry.value..].starts_with("null") {
                continue;
            }
            let is_suspect = match self.decoder.checker.any_property(&entry.key) {
                // serde does not read a struct's tag.
                Some(property) => property.tag().is_none(),
                None => std::mem::take(&mut wants_unnamed_key),
            };
            if is_suspect {
                suspects.push(entry);
            }
        }
        suspects
    }

    /// A struct fails on a repeated key, and a map on its spoilt value. A flattened enum notices only the second trial.
    fn fate(&mut self, entry: &Entry<'de>) -> Result<Fate> {
        for trial in [Trial::Repeat(entry.value), Trial::Spoil(entry.value)] {
            let Some((_, discarded)) = self.run(trial)? else { return Ok(Fate::Needed) };
            if discarded.len() != self.discarded.len() {
                return Ok(Fate::Read);
            }
            if let Some((error, _)) = self.discarded.iter().zip(&discarded).find(|(before, now)| before != now) {
                return Ok(Fate::Lost(Some(error.clone())));
            }
        }
        Ok(Fate::Lost(self.discarded.last().cloned()))
    }

    /// The trial as it ended, and the errors that were discarded. None if the value did not decode.
    fn run(&mut self, trial: Trial<'de>) -> Result<Option<(Trial<'de>, Vec<String>)>> {
        let outer = &mut *self.decoder;
        outer.audited_bytes += self.length;
        if outer.audited_bytes > BASE_BUDGET + BUDGET_PER_BYTE * outer.lexer.text.len() {
            return Err(DecodeError::custom("too large to make sure that nothing is ignored; send less at once"));
        }
        let mut decoder = Decoder {
            lexer: Lexer { at: self.start, ..outer.lexer },
            node: outer.checker.node(ANY),
            trusted: true,
            audit: Audit::Off,
            trial: Some(Box::new(trial)),
            ..*outer
        };
        let (is_decoded, discarded) = doubts::errors_during(|| (self.decode)(&mut decoder));
        match decoder.trial {
            Some(trial) if is_decoded => Ok(Some((*trial, discarded))),
            _ => Ok(None),
        }
    }
}
