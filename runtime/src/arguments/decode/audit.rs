//! Making sure, after a [doubt](super::doubts), that serde has kept every entry that was sent.
//!
//! An entry is lost if tampering with it makes no more attempts fail than failed before: then the type that won does
//! not read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::Error;

use super::outline::{MOST_FIXED_MEMBERS, Outline, View};
use super::trial::{Entry, Tampering, Trial};
use super::{ANY, DecodeError, Decoder, Lexer, Result, Share, doubts};
use crate::arguments::faults::listed;
use crate::budget;
use crate::json::quoted;

const SHORT_TEXT: usize = 1024;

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
        let mut auditor = Auditor { length: span.len(), decoder: self, start, decode };
        let Some(Decoded { tampering: Tampering::List(entries), discarded }) = auditor.run(unchanged(), None)? else {
            return Ok(());
        };
        auditor.check(&entries, &Baseline { view: None, discarded })
    }
}

fn unchanged<'de>() -> Tampering<'de> {
    Tampering::List(Vec::new())
}

struct Auditor<'r, 'de> {
    decoder: &'r mut Decoder<'de>,
    start: usize,
    length: usize,
    decode: Decode<'r, 'de>,
}

/// A trial in which the value decoded.
struct Decoded<'de> {
    tampering: Tampering<'de>,
    /// The errors that serde discarded.
    discarded: Vec<String>,
}

/// The errors that serde discards in a view of the text when nothing is tampered with.
struct Baseline {
    view: Option<View>,
    discarded: Vec<String>,
}

enum Fate {
    Read,
    /// With the discarded error of a type that would have read it.
    Lost(Option<String>),
}

impl<'de> Auditor<'_, 'de> {
    fn check(&mut self, entries: &[Entry<'de>], whole: &Baseline) -> Result<()> {
        let mut objects: BTreeMap<usize, Vec<&Entry<'de>>> = BTreeMap::new();
        for entry in entries {
            objects.entry(entry.object).or_default().push(entry);
        }
        let outline = self.outline()?;
        for (object, entries) in objects {
            let mut suspects = self.suspects(&entries);
            if let Some(outline) = &outline
                && !suspects.is_empty()
            {
                suspects = self.sift(suspects, object, outline)?;
            }
            self.check_object(object, &suspects, whole)?;
        }
        Ok(())
    }

    /// Refuses the object at this offset if any of the suspects is lost.
    fn check_object(&mut self, object: usize, suspects: &[&Entry<'de>], whole: &Baseline) -> Result<()> {
        let mut lost = Vec::new();
        let mut reason = None;
        for entry in suspects {
            if let Fate::Lost(error) = self.fate(entry, whole)? {
                lost.push(quoted(&entry.key));
                reason = reason.or(error);
            }
        }
        if lost.is_empty() {
            return Ok(());
        }
        self.decoder.lexer.at = object;
        let keys = listed(lost.into_iter());
        let reason = reason.unwrap_or_else(|| "the tool reads this object as a variant without that".into());
        Err(DecodeError::custom(format_args!("{keys} would be ignored: {reason}")))
    }

    /// None for a text that is short enough to be tried whole each time.
    fn outline(&self) -> Result<Option<Arc<Outline>>> {
        if self.length <= SHORT_TEXT {
            return Ok(None);
        }
        let mut outline = Outline::default();
        outline.add(&mut Lexer { at: self.start, ..self.decoder.lexer })?;
        Ok(Some(Arc::new(outline)))
    }

    /// The entries of one object that say something. One of a map's keys stands for them all.
    fn suspects<'e>(&self, entries: &[&'e Entry<'de>]) -> Vec<&'e Entry<'de>> {
        let checker = self.decoder.checker;
        let mut suspects = Vec::new();
        let mut wants_unnamed_key = self.decoder.audit == Audit::AllKeys;
        for &entry in entries {
            if self.decoder.lexer.text[entry.value..].starts_with("null") && !checker.has_distinct_null(&entry.key) {
                continue;
            }
            let mut properties = checker.properties_named(&entry.key).peekable();
            let is_suspect = match properties.peek() {
                // serde does not read a struct's tag.
                Some(_) => !properties.all(|property| property.is_const()),
                None => std::mem::take(&mut wants_unnamed_key),
            };
            if is_suspect {
                suspects.push(entry);
            }
        }
        suspects
    }

    /// The suspects that seem lost in a narrow view of the text, which keeps the time for a long list linear.
    fn sift<'e>(
        &mut self,
        suspects: Vec<&'e Entry<'de>>,
        object: usize,
        outline: &Arc<Outline>,
    ) -> Result<Vec<&'e Entry<'de>>> {
        let Some(baseline) = self.narrowest_baseline(object, outline)? else { return Ok(suspects) };
        let has_doubt = !baseline.discarded.is_empty() || self.decoder.checker.has_overlapping_variants;
        if !has_doubt {
            return Ok(Vec::new());
        }
        let mut remaining = Vec::new();
        for entry in suspects {
            if let Fate::Lost(_) = self.fate(entry, &baseline)? {
                remaining.push(entry);
            }
        }
        Ok(remaining)
    }

    /// None if the value decodes in no view. The narrowest does not if it cuts a tuple short.
    fn narrowest_baseline(&mut self, object: usize, outline: &Arc<Outline>) -> Result<Option<Baseline>> {
        for short_list in [1, MOST_FIXED_MEMBERS] {
            let view = Some(View { outline: outline.clone(), object, short_list });
            if let Some(Decoded { discarded, .. }) = self.run(unchanged(), view.clone())? {
                return Ok(Some(Baseline { view, discarded }));
            }
        }
        Ok(None)
    }

    /// A struct fails on a repeated key, and a map on its spoilt value. A flattened enum notices only the second trial.
    fn fate(&mut self, entry: &Entry<'de>, baseline: &Baseline) -> Result<Fate> {
        for tampering in [Tampering::Repeat(entry.value), Tampering::Spoil(entry.value)] {
            let Some(Decoded { discarded, .. }) = self.run(tampering, baseline.view.clone())? else {
                return Ok(Fate::Read);
            };
            if discarded.len() != baseline.discarded.len() {
                return Ok(Fate::Read);
            }
            if let Some((error, _)) = baseline.discarded.iter().zip(&discarded).find(|(before, now)| before != now) {
                return Ok(Fate::Lost(Some(error.clone())));
            }
        }
        Ok(Fate::Lost(baseline.discarded.last().cloned()))
    }

    /// None if the value did not decode.
    fn run(&mut self, tampering: Tampering<'de>, view: Option<View>) -> Result<Option<Decoded<'de>>> {
        let outer = &*self.decoder;
        if budget::is_spent() {
            return Err(DecodeError::UNFIT);
        }
        let mut decoder = Decoder {
            lexer: Lexer { at: self.start, ..outer.lexer },
            node: outer.checker.node(ANY),
            trusted: true,
            // A trial chooses for itself what to pass over.
            share: outer.share.as_ref().map(|share| Share { span: 0..usize::MAX, hidden: share.hidden }),
            audit: Audit::Off,
            trial: Some(Box::new(Trial { tampering, view, skipped_bytes: 0 })),
            ..*outer
        };
        let (is_decoded, discarded) = doubts::errors_during(|| (self.decode)(&mut decoder));
        let Some(trial) = decoder.trial else { return Ok(None) };
        budget::charge(self.length.saturating_sub(trial.skipped_bytes));
        Ok(is_decoded.then_some(Decoded { tampering: trial.tampering, discarded }))
    }
}
