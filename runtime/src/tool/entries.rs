//! Handing each entry of the arguments to the parameter that takes it.

#![allow(missing_docs, reason = "only generated code names these")]

use std::ops::Range;

use super::plan::{Flattened, Plan};
use super::slot::Fill;
use crate::arguments::{Audit, DecodeError, Decoder, RootKey, Share};
use crate::json::Json;

pub(super) type Slots<'s, 'a> = [&'s mut dyn Fill<'a>];

pub struct Undecoded {
    pub(super) error: DecodeError,
    /// How far into the text decoding had come.
    pub(super) offset: usize,
}

impl Undecoded {
    pub(super) const UNFIT: Self = Self { error: DecodeError::UNFIT, offset: 0 };
}

/// The outcome of reading the root, after which nothing may come.
#[inline]
pub(super) fn end_of_text(root: Result<(), DecodeError>, decoder: &mut Decoder<'_>) -> Result<(), Undecoded> {
    match root.and_then(|()| decoder.end()) {
        Ok(()) => Ok(()),
        Err(error) => Err(Undecoded { error, offset: decoder.offset() }),
    }
}

#[inline(always)]
pub(super) fn decode_entry<'a>(
    slots: &mut Slots<'_, 'a>,
    key: RootKey<'_>,
    decoder: &mut Decoder<'a>,
) -> Result<(), DecodeError> {
    match key {
        RootKey::Parameter(position) => slots[position].decode(decoder),
        RootKey::Other(name, index) => offer_entry(slots, name, index, decoder).unwrap_or_else(|| decoder.skip()),
    }
}

/// None if no parameter has that name.
fn offer_entry<'a>(
    slots: &mut Slots<'_, 'a>,
    key: &str,
    index: usize,
    decoder: &mut Decoder<'a>,
) -> Option<Result<(), DecodeError>> {
    // Models mostly send the keys in the order of the parameters.
    if let Some(slot) = slots.get_mut(index)
        && let Some(decoded) = slot.offer(key, decoder)
    {
        return Some(decoded);
    }
    slots.iter_mut().find_map(|slot| slot.offer(key, decoder))
}

/// Reads the named parameters and checks the rest. Then each flattened one reads the span that has its entries.
#[inline(never)]
pub(super) fn decode_with_flattened<'a>(
    slots: &mut Slots<'_, 'a>,
    decoder: &mut Decoder<'a>,
    text: &'a str,
    plan: &'a Plan,
    audit: Audit,
) -> Result<(), Undecoded> {
    let mut spans = vec![0..0; plan.flattened.len()];
    let mut start = 0;
    let root = decoder.entries(|key, decoder| {
        let named = match key {
            RootKey::Parameter(position) if plan.flattened.iter().any(|one| one.position == position) => None,
            RootKey::Parameter(position) => Some(slots[position].decode(decoder)),
            RootKey::Other(name, index) => offer_entry(slots, name, index, decoder),
        };
        match named {
            Some(decoded) => decoded?,
            None => {
                decoder.skip()?;
                for (flattened, span) in plan.flattened.iter().zip(&mut spans) {
                    if flattened.may_take(key) {
                        *span = extended(span, start..decoder.offset());
                    }
                }
            }
        }
        start = decoder.offset();
        Ok(())
    });
    end_of_text(root, decoder)?;
    for (flattened, span) in plan.flattened.iter().zip(spans) {
        if !flattened.is_left_out(text, plan) {
            // A key without a name in the schema may be for a map beside it.
            let audit = if audit == Audit::AllKeys { Audit::NamedKeys } else { audit };
            let share = Share { span, hidden: &flattened.keys_of_others };
            let mut decoder = Decoder::trusting(text, &plan.checker).reading_only(share).auditing(audit);
            let decoded = slots[flattened.position].decode(&mut decoder);
            decoded.map_err(|error| Undecoded { error, offset: decoder.offset() })?;
        }
    }
    Ok(())
}

fn extended(span: &Range<usize>, entry: Range<usize>) -> Range<usize> {
    if span.is_empty() { entry } else { span.start..entry.end }
}

impl Flattened {
    fn may_take(&self, key: RootKey<'_>) -> bool {
        match key {
            RootKey::Parameter(position) => position == self.position,
            RootKey::Other(name, _) => !self.keys_of_others.iter().any(|other| other == name),
        }
    }

    /// Whether it is optional, and none of its keys says anything.
    fn is_left_out(&self, text: &str, plan: &Plan) -> bool {
        if !self.is_optional {
            return false;
        }
        let Ok(arguments) = Json::parse(text) else { return false };
        let says_something = |key: &str, value: &Json<'_>| !value.is_null() || plan.checker.has_distinct_null(key);
        !arguments.entries().iter().any(|(key, value)| self.owns(key) && says_something(key, value))
    }
}
