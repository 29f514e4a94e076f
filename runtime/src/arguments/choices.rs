//! The values that an `enum` or a `const` lists, sorted so that a long list is as quick to ask as a short one.

use std::cmp::Ordering;

use super::spelling::{sole, spelling};
use crate::json::{Json, Num, OwnedJson};

#[derive(Default)]
pub(super) struct Choices {
    /// As the schema lists them.
    values: Vec<OwnedJson>,
    strings: Vec<String>,
    numbers: Vec<Num>,
    /// The canonical text of each other value.
    others: Vec<String>,
    /// Each string after its spelling.
    spellings: Vec<(String, String)>,
}

impl Choices {
    pub(super) fn new(values: &[OwnedJson]) -> Self {
        let mut choices = Self { values: values.to_vec(), ..Self::default() };
        for value in values {
            match value {
                Json::String(text) => choices.strings.push(text.to_string()),
                Json::Number(text) => choices.numbers.push(Num::parse(text)),
                other => choices.others.push(other.canonical()),
            }
        }
        choices.spellings = choices.strings.iter().map(|listed| (spelling(listed), listed.clone())).collect();
        choices.spellings.sort();
        choices.strings.sort();
        choices.numbers.sort_by(compare_numbers);
        choices.others.sort();
        choices
    }

    pub(super) fn values(&self) -> &[OwnedJson] {
        &self.values
    }

    pub(super) fn strings(&self) -> &[String] {
        &self.strings
    }

    #[inline]
    pub(super) fn has_string(&self, text: &str) -> bool {
        self.strings.binary_search_by(|listed| listed.as_str().cmp(text)).is_ok()
    }

    pub(super) fn has_number(&self, number: Num) -> bool {
        self.numbers.binary_search_by(|listed| compare_numbers(listed, &number)).is_ok()
    }

    /// For a value that is neither a string nor a number.
    pub(super) fn has_other(&self, value: &Json<'_>) -> bool {
        self.others.binary_search(&value.canonical()).is_ok()
    }

    /// The strings that differ from `text` at most in case and separators.
    pub(super) fn spelled_like(&self, text: &str) -> impl Iterator<Item = &str> {
        let spellings = &self.spellings;
        let wanted = spelling(text);
        let start = spellings.partition_point(|(spelt, _)| *spelt < wanted);
        spellings[start..].iter().take_while(move |(spelt, _)| *spelt == wanted).map(|(_, listed)| listed.as_str())
    }

    /// The one string that `value` is another spelling of.
    pub(super) fn respelled(&self, value: &Json<'_>) -> Option<OwnedJson> {
        let listed = sole(self.spelled_like(value.as_str()?))?;
        Some(listed.to_owned().into())
    }
}

/// A total order: every integer that is held exactly comes before every other number.
fn compare_numbers(left: &Num, right: &Num) -> Ordering {
    match (left, right) {
        (Num::Int(left), Num::Int(right)) => left.cmp(right),
        (Num::Int(_), Num::Float(_)) => Ordering::Less,
        (Num::Float(_), Num::Int(_)) => Ordering::Greater,
        (Num::Float(left), Num::Float(right)) => left.total_cmp(right),
    }
}
