//! The constraints on one value.

use std::collections::HashSet;
use std::ops::Range;

use super::choices::Choices;
use super::faults::listed;
use super::format::{ENFORCE_FORMAT, Format};
use super::kinds::Kinds;
use super::pattern::Pattern;
use crate::budget;
use crate::json::{Json, Num, OwnedJson, clip};
use crate::schema::listed_values;
use crate::text::counted;

/// How many characters, items or keys are allowed.
#[derive(Clone, Copy, Default)]
pub(super) struct CountRange {
    min: u64,
    max: Option<u64>,
}

impl CountRange {
    fn read(schema: &OwnedJson, min: &str, max: &str) -> Self {
        Self { min: schema.at(min).as_u64().unwrap_or(0), max: schema.at(max).as_u64() }
    }

    #[inline]
    pub(super) fn contains(self, count: usize) -> bool {
        count as u64 >= self.min && self.max.is_none_or(|max| count as u64 <= max)
    }

    fn is_bounded(self) -> bool {
        self.min > 0 || self.max.is_some()
    }

    fn contains_length_of(self, text: &str) -> bool {
        // A character takes one to four bytes, which mostly settles it.
        let is_sure = self.contains(text.len()) && self.contains(text.len().div_ceil(4));
        is_sure || self.contains(if text.is_ascii() { text.len() } else { text.chars().count() })
    }

    fn words(self, unit: &str) -> Option<String> {
        Some(match (self.min, self.max) {
            (0, None) => return None,
            (min, None) => format!("with at least {}", counted(min, unit)),
            (min, Some(max)) if min == max => format!("with exactly {}", counted(max, unit)),
            (0, Some(max)) => format!("with at most {}", counted(max, unit)),
            (min, Some(max)) => format!("with {min} to {}", counted(max, unit)),
        })
    }
}

#[derive(Default)]
pub(super) struct Constraints {
    minimum: Option<Num>,
    maximum: Option<Num>,
    exclusive_minimum: Option<Num>,
    exclusive_maximum: Option<Num>,
    multiple_of: Option<Num>,
    characters: CountRange,
    pattern: Option<Pattern>,
    format: Option<Format>,
    pub(super) items: CountRange,
    pub(super) keys: CountRange,
    unique: bool,
    pub(super) values: Option<Choices>,
    /// Whether the one value is a `const`, as a tag is, rather than an `enum` of one.
    pub(super) is_const: bool,
}

const KEYWORDS: [&str; 16] = [
    ENFORCE_FORMAT,
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
    "uniqueItems",
    "enum",
    "const",
];

impl Constraints {
    pub(super) fn read(schema: &OwnedJson, compile: &mut dyn FnMut(&str) -> Option<Pattern>) -> Option<Box<Self>> {
        if !KEYWORDS.iter().any(|keyword| schema.has(keyword)) {
            return None;
        }
        Some(Box::new(Self {
            minimum: schema.at("minimum").as_num(),
            maximum: schema.at("maximum").as_num(),
            exclusive_minimum: schema.at("exclusiveMinimum").as_num(),
            exclusive_maximum: schema.at("exclusiveMaximum").as_num(),
            multiple_of: schema.at("multipleOf").as_num().filter(|multiple_of| *multiple_of > Num::Int(0)),
            characters: CountRange::read(schema, "minLength", "maxLength"),
            pattern: schema.at("pattern").as_str().and_then(compile),
            format: if schema.has(ENFORCE_FORMAT) { Format::named(schema.text("format")) } else { None },
            items: CountRange::read(schema, "minItems", "maxItems"),
            keys: CountRange::read(schema, "minProperties", "maxProperties"),
            unique: schema.at("uniqueItems") == &Json::Bool(true),
            values: listed_values(schema).map(Choices::new),
            is_const: schema.has("const"),
        }))
    }

    /// Whether a list or object can only be judged whole, rather than as it streams by.
    pub(super) fn needs_whole_container(&self) -> bool {
        self.unique || self.values.is_some()
    }

    /// Integers that are surely allowed. Others may be too.
    pub(super) fn integers(&self) -> Range<i64> {
        let whole = |bound: Option<Num>, otherwise: i64| match bound {
            None => Some(otherwise),
            Some(Num::Int(bound)) => Some(bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
            Some(Num::Float(_)) => None,
        };
        match (whole(self.minimum, i64::MIN), whole(self.maximum, i64::MAX)) {
            (Some(min), Some(max)) if self.allows_all_between_bounds() => min..max.saturating_add(1),
            _ => 0..0,
        }
    }

    /// Short decimals that are surely allowed. A longer number may have been rounded into the range.
    pub(super) fn floats(&self) -> Range<f64> {
        if !self.allows_all_between_bounds() {
            return 0.0..0.0;
        }
        let min = self.minimum.map_or(f64::MIN, Num::as_f64);
        let max = self.maximum.map_or(f64::MAX, Num::as_f64);
        min..max.next_up()
    }

    fn allows_all_between_bounds(&self) -> bool {
        self.exclusive_minimum.is_none()
            && self.exclusive_maximum.is_none()
            && self.multiple_of.is_none()
            && self.values.is_none()
    }

    /// Strings that are surely allowed.
    pub(super) fn listed_strings(&self) -> &[String] {
        let asks_for_a_form = self.characters.is_bounded() || self.pattern.is_some() || self.format.is_some();
        match &self.values {
            Some(values) if !asks_for_a_form => values.strings(),
            _ => &[],
        }
    }

    #[inline]
    pub(super) fn allows_number(&self, number: Num) -> bool {
        self.minimum.is_none_or(|min| number >= min)
            && self.maximum.is_none_or(|max| number <= max)
            && self.exclusive_minimum.is_none_or(|bound| number > bound)
            && self.exclusive_maximum.is_none_or(|bound| number < bound)
            && self.multiple_of.is_none_or(|multiple_of| number.is_multiple_of(multiple_of))
            && self.values.as_ref().is_none_or(|values| values.has_number(number))
    }

    pub(super) fn allows_string(&self, text: &str) -> bool {
        self.values.as_ref().is_none_or(|values| values.has_string(text)) && self.allows_form(text)
    }

    /// Whether a string's length, pattern and format are right.
    pub(super) fn allows_form(&self, text: &str) -> bool {
        budget::charge(text.len() / 4);
        self.characters.contains_length_of(text)
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
            && self.format.is_none_or(|format| format.allows(text))
    }

    pub(super) fn allows(&self, value: &Json<'_>) -> bool {
        let fits = match value {
            Json::Number(text) => return self.allows_number(Num::parse(text)),
            Json::String(text) => return self.allows_string(text),
            Json::Array(items) => self.items.contains(items.len()) && !(self.unique && has_repeat(items)),
            Json::Object(entries) => self.keys.contains(entries.len()),
            _ => true,
        };
        fits && self.values.as_ref().is_none_or(|values| values.has_other(value))
    }

    pub(super) fn value_words(&self) -> Option<String> {
        let values = self.values.as_ref()?.values();
        let words = listed(values.iter().map(|value| clip(&value.to_text(), 48).into_owned()));
        Some(if values.len() == 1 { words } else { format!("one of {words}") })
    }

    /// What is asked of a value of one of `kinds`, such as `from 1 to 100`.
    pub(super) fn words(&self, kinds: Kinds) -> Vec<String> {
        let mut words = Vec::new();
        if kinds.has(Kinds::NUMBER) {
            match (self.minimum, self.maximum) {
                (Some(min), Some(max)) => words.push(format!("from {min} to {max}")),
                (Some(min), None) => words.push(format!("of at least {min}")),
                (None, Some(max)) => words.push(format!("of at most {max}")),
                (None, None) => {}
            }
            if let Some(bound) = self.exclusive_minimum {
                words.push(format!("above {bound}"));
            }
            if let Some(bound) = self.exclusive_maximum {
                words.push(format!("below {bound}"));
            }
            if let Some(multiple_of) = self.multiple_of {
                words.push(format!("divisible by {multiple_of}"));
            }
        }
        if kinds.has(Kinds::STRING) {
            words.extend(self.characters.words("character"));
            if let Some(pattern) = &self.pattern {
                words.push(format!("matching {}", clip(pattern.as_str(), 120)));
            }
            words.extend(self.format.map(Format::words));
        }
        if kinds.has(Kinds::ARRAY) {
            words.extend(self.items.words("item"));
            if self.unique {
                words.push("without repeats".into());
            }
        }
        if kinds.has(Kinds::OBJECT) {
            words.extend(self.keys.words("key"));
        }
        words
    }
}

fn has_repeat(items: &[Json<'_>]) -> bool {
    let mut seen = HashSet::new();
    !items.iter().all(|item| seen.insert(item.canonical()))
}

/// What a schema asks of a value, leaving aside its type and the schemas inside it.
pub(crate) struct OwnConstraints(Option<Box<Constraints>>);

impl OwnConstraints {
    pub(crate) fn of(schema: &OwnedJson) -> Self {
        Self(Constraints::read(schema, &mut |pattern| Pattern::compile(pattern).ok()))
    }

    pub(crate) fn allow(&self, value: &Json<'_>) -> bool {
        self.0.as_ref().is_none_or(|constraints| constraints.allows(value))
    }
}
