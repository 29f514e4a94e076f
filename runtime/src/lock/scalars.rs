//! The numbers, strings and sizes that one plain schema allows and another does not.

use crate::arguments::integer_range;
use crate::json::{Num, OwnedJson, clip};

/// A plain schema in normal form.
#[derive(Clone, Copy)]
pub(super) struct Plain<'s> {
    pub(super) schema: &'s OwnedJson,
    /// Whether a `format` such as `int32` bounds it, as it does a Rust type.
    pub(super) has_widths: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Lower,
    Upper,
}

#[derive(Clone, Copy)]
struct Bound {
    value: Num,
    is_exclusive: bool,
}

impl Bound {
    /// Whether it lets through nothing that `other` stops.
    fn is_within(self, other: Self, end: End) -> bool {
        if self.value == other.value {
            return self.is_exclusive || !other.is_exclusive;
        }
        if end == End::Lower { self.value > other.value } else { self.value < other.value }
    }

    fn words_for_beyond(self, end: End) -> String {
        match (end, self.is_exclusive) {
            (End::Lower, false) => format!("numbers below {}", self.value),
            (End::Lower, true) => format!("numbers of {} or less", self.value),
            (End::Upper, false) => format!("numbers above {}", self.value),
            (End::Upper, true) => format!("numbers of {} or more", self.value),
        }
    }
}

impl Plain<'_> {
    fn width(self) -> Option<(Num, Num)> {
        if !self.has_widths {
            return None;
        }
        match self.schema.text("format") {
            "int128" => Some((Num::Int(i128::MIN), Num::Int(i128::MAX))),
            "uint128" => Some((Num::Int(0), Num::Float(f64::MAX))),
            "float" => Some((Num::Float(f32::MIN.into()), Num::Float(f32::MAX.into()))),
            format => integer_range(format).map(|(min, max)| (Num::Int(min), Num::Int(max))),
        }
    }

    fn bounds(self, end: End) -> Vec<Bound> {
        let (inclusive, exclusive, width) = match end {
            End::Lower => ("minimum", "exclusiveMinimum", self.width().map(|(min, _)| min)),
            End::Upper => ("maximum", "exclusiveMaximum", self.width().map(|(_, max)| max)),
        };
        let mut bounds = Vec::new();
        if let Some(value) = self.schema.at(inclusive).as_num() {
            bounds.push(Bound { value, is_exclusive: false });
        }
        if let Some(value) = self.schema.at(exclusive).as_num() {
            bounds.push(Bound { value, is_exclusive: true });
        }
        if let Some(value) = width {
            bounds.push(Bound { value, is_exclusive: false });
        }
        bounds
    }

    pub(super) fn holds_in_its_width(self, number: Num) -> bool {
        self.width().is_none_or(|(min, max)| min <= number && number <= max)
    }
}

pub(super) fn numbers(source: Plain<'_>, target: Plain<'_>) -> Vec<String> {
    let mut beyond = Vec::new();
    for end in [End::Lower, End::Upper] {
        let own = source.bounds(end);
        let is_met = |bound: &Bound| own.iter().any(|own| own.is_within(*bound, end));
        if let Some(bound) = target.bounds(end).iter().find(|bound| !is_met(bound)) {
            beyond.push(bound.words_for_beyond(end));
        }
    }
    if let Some(step) = target.schema.at("multipleOf").as_num() {
        let divides = match (source.schema.at("multipleOf").as_num(), step) {
            (Some(own @ Num::Int(_)), Num::Int(_)) => own.is_multiple_of(step),
            (own, _) => own == Some(step),
        };
        if !divides {
            beyond.push(format!("numbers that are no multiple of {step}"));
        }
    }
    if !target.has_widths {
        beyond.extend(unless_same("format", "numbers", source, target));
    }
    beyond
}

pub(super) fn strings(source: Plain<'_>, target: Plain<'_>) -> Vec<String> {
    let mut beyond = sizes(Size::OF_STRINGS, source, target);
    for keyword in ["pattern", "format", "contentEncoding", "contentMediaType", "contentSchema"] {
        beyond.extend(unless_same(keyword, "strings", source, target));
    }
    beyond
}

/// The two keywords that bound the size of a string, a list or an object, and the words for them.
#[derive(Clone, Copy)]
pub(super) struct Size {
    least: &'static str,
    most: &'static str,
    things: &'static str,
    units: &'static str,
}

impl Size {
    const OF_STRINGS: Self = Self { least: "minLength", most: "maxLength", things: "strings", units: "characters" };
    pub(super) const OF_LISTS: Self = Self { least: "minItems", most: "maxItems", things: "lists", units: "items" };
    pub(super) const OF_OBJECTS: Self =
        Self { least: "minProperties", most: "maxProperties", things: "objects", units: "keys" };
}

pub(super) fn sizes(size: Size, source: Plain<'_>, target: Plain<'_>) -> Vec<String> {
    let Size { least, most, things, units } = size;
    let mut beyond = Vec::new();
    if let Some(bound) = target.schema.at(least).as_u64()
        && source.schema.at(least).as_u64().unwrap_or(0) < bound
    {
        beyond.push(format!("{things} of fewer than {bound} {units}"));
    }
    if let Some(bound) = target.schema.at(most).as_u64()
        && source.schema.at(most).as_u64().is_none_or(|own| own > bound)
    {
        beyond.push(format!("{things} of more than {bound} {units}"));
    }
    beyond
}

/// For a keyword whose values cannot be ordered, such as `pattern`.
fn unless_same(keyword: &str, things: &str, source: Plain<'_>, target: Plain<'_>) -> Option<String> {
    let demanded = target.schema.get(keyword)?;
    if source.schema.get(keyword) == Some(demanded) {
        return None;
    }
    Some(format!("{things} that break the {keyword} {}", clip(&demanded.to_text(), 80)))
}
