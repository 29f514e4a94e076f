//! The constraints on one value.

use std::collections::HashSet;
use std::ops::Range;

use regex_lite::Regex;

use super::faults::listed;
use super::kinds::Kinds;
use crate::json::{Json, Num, OwnedJson, clip};

#[derive(Clone, Copy, Default)]
pub(super) struct CountRange {
    least: u64,
    most: Option<u64>,
}

impl CountRange {
    fn read(schema: &OwnedJson, least: &str, most: &str) -> Self {
        Self { least: schema.at(least).as_u64().unwrap_or(0), most: schema.at(most).as_u64() }
    }

    #[inline]
    pub(super) fn holds(self, count: usize) -> bool {
        count as u64 >= self.least && self.most.is_none_or(|most| count as u64 <= most)
    }

    fn words(self, unit: &str) -> Option<String> {
        let counted = |count: u64| format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
        Some(match (self.least, self.most) {
            (0, None) => return None,
            (least, None) => format!("with at least {}", counted(least)),
            (least, Some(most)) if least == most => format!("with exactly {}", counted(most)),
            (0, Some(most)) => format!("with at most {}", counted(most)),
            (least, Some(most)) => format!("with {least} to {}", counted(most)),
        })
    }
}

#[derive(Default)]
pub(super) struct Constraints {
    minimum: Option<Num>,
    maximum: Option<Num>,
    above: Option<Num>,
    below: Option<Num>,
    step: Option<Num>,
    characters: CountRange,
    pattern: Option<Regex>,
    pub(super) items: CountRange,
    pub(super) keys: CountRange,
    unique: bool,
    pub(super) values: Option<Vec<OwnedJson>>,
}

const KEYWORDS: [&str; 15] = [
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
    pub(super) fn read(schema: &OwnedJson, compile: &mut dyn FnMut(&str) -> Option<Regex>) -> Option<Box<Self>> {
        let mut values = schema.get("enum").map(|values| values.items().to_vec());
        if let Some(only) = schema.get("const") {
            values.get_or_insert_with(|| vec![only.clone()]).retain(|value| value.canonical() == only.canonical());
        }
        KEYWORDS.iter().any(|keyword| schema.has(keyword)).then(|| {
            Box::new(Self {
                minimum: schema.at("minimum").as_num(),
                maximum: schema.at("maximum").as_num(),
                above: schema.at("exclusiveMinimum").as_num(),
                below: schema.at("exclusiveMaximum").as_num(),
                step: schema.at("multipleOf").as_num().filter(|step| *step > Num::Int(0)),
                characters: CountRange::read(schema, "minLength", "maxLength"),
                pattern: schema.at("pattern").as_str().and_then(compile),
                items: CountRange::read(schema, "minItems", "maxItems"),
                keys: CountRange::read(schema, "minProperties", "maxProperties"),
                unique: schema.at("uniqueItems") == &Json::Bool(true),
                values,
            })
        })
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
        let is_plain = self.above.is_none() && self.below.is_none() && self.step.is_none() && self.values.is_none();
        match (whole(self.minimum, i64::MIN), whole(self.maximum, i64::MAX)) {
            (Some(least), Some(most)) if is_plain => least..most.saturating_add(1),
            _ => 0..0,
        }
    }

    #[inline]
    pub(super) fn allows_number(&self, number: Num) -> bool {
        self.minimum.is_none_or(|least| number >= least)
            && self.maximum.is_none_or(|most| number <= most)
            && self.above.is_none_or(|bound| number > bound)
            && self.below.is_none_or(|bound| number < bound)
            && self.step.is_none_or(|step| number.is_multiple_of(step))
            && self.values.as_ref().is_none_or(|values| values.iter().any(|value| value.as_num() == Some(number)))
    }

    pub(super) fn allows_string(&self, text: &str) -> bool {
        self.values.as_ref().is_none_or(|values| values.iter().any(|value| value.is(text))) && self.allows_form(text)
    }

    /// Whether a string's length and pattern are right.
    pub(super) fn allows_form(&self, text: &str) -> bool {
        let is_unbounded = self.characters.least == 0 && self.characters.most.is_none();
        (is_unbounded || self.characters.holds(text.chars().count()))
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
    }

    pub(super) fn allows(&self, value: &Json<'_>) -> bool {
        let fits = match value {
            Json::Number(text) => return self.allows_number(Num::parse(text)),
            Json::String(text) => return self.allows_string(text),
            Json::Array(items) => self.items.holds(items.len()) && !(self.unique && has_repeat(items)),
            Json::Object(entries) => self.keys.holds(entries.len()),
            _ => true,
        };
        let is_listed = |values: &Vec<OwnedJson>| {
            let text = value.canonical();
            values.iter().any(|other| other.canonical() == text)
        };
        fits && self.values.as_ref().is_none_or(is_listed)
    }

    pub(super) fn value_words(&self) -> Option<String> {
        let values = self.values.as_ref()?;
        let words = listed(values.iter().map(|value| clip(&value.to_text(), 48).into_owned()));
        Some(if values.len() == 1 { words } else { format!("one of {words}") })
    }

    /// What is asked of a value of one of `kinds`, such as `from 1 to 100`.
    pub(super) fn words(&self, kinds: Kinds) -> Vec<String> {
        let range = match (self.minimum, self.maximum) {
            (Some(least), Some(most)) => Some(format!("from {least} to {most}")),
            (Some(least), None) => Some(format!("of at least {least}")),
            (None, most) => most.map(|most| format!("of at most {most}")),
        };
        let all = [
            (Kinds::NUMBER, range),
            (Kinds::NUMBER, self.above.map(|bound| format!("above {bound}"))),
            (Kinds::NUMBER, self.below.map(|bound| format!("below {bound}"))),
            (Kinds::NUMBER, self.step.map(|step| format!("divisible by {step}"))),
            (Kinds::STRING, self.characters.words("character")),
            (Kinds::STRING, self.pattern.as_ref().map(|pattern| format!("matching {}", clip(pattern.as_str(), 120)))),
            (Kinds::ARRAY, self.items.words("item")),
            (Kinds::ARRAY, self.unique.then(|| "without repeats".into())),
            (Kinds::OBJECT, self.keys.words("key")),
        ];
        all.into_iter().filter(|(applies, _)| kinds.has(*applies)).filter_map(|(_, words)| words).collect()
    }
}

fn has_repeat(items: &[Json<'_>]) -> bool {
    let mut seen = HashSet::new();
    !items.iter().all(|item| seen.insert(item.canonical()))
}
