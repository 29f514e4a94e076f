//! The scalars that a schema surely allows, worked out once so that most values need only a glance.

use std::ops::Range;

use super::constraints::Constraints;
use super::kinds::Kinds;

/// Past so many, a search of the sorted list is quicker.
const MOST_WORDS: usize = 16;
/// Words are copied into each union and compared at no charge, so they must be short.
const LONGEST_WORD: usize = 64;

/// A value that is not among these may be allowed too, which a full check will tell.
///
/// They fit the schema's keywords. Whether a number fits its Rust type is for that type to say.
#[derive(Default)]
pub(super) struct Obvious {
    /// The kinds of which every value is allowed.
    pub(super) kinds: Kinds,
    pub(super) integers: Range<i64>,
    pub(super) floats: Range<f64>,
    /// Strings, such as an enum's names.
    pub(super) words: Vec<String>,
}

impl Obvious {
    pub(super) fn of(kinds: Kinds, constraints: Option<&Constraints>) -> Self {
        let unconstrained = Constraints::default();
        let mut obvious = Self::default();
        if constraints.is_none() {
            obvious.kinds = kinds;
        }
        let constraints = constraints.unwrap_or(&unconstrained);
        if kinds.has(Kinds::INTEGER) {
            obvious.integers = constraints.integers();
        }
        if kinds.has(Kinds::FLOAT) {
            obvious.floats = constraints.floats();
        }
        if kinds.has(Kinds::STRING) {
            obvious.add_words(constraints.listed_strings());
        }
        obvious
    }

    /// What is obvious in a branch is so in its union.
    pub(super) fn add_branch(&mut self, branch: &Self) {
        self.kinds = self.kinds.with(branch.kinds);
        if self.integers.is_empty() {
            self.integers = branch.integers.clone();
        }
        if self.floats.is_empty() {
            self.floats = branch.floats.clone();
        }
        self.add_words(&branch.words);
    }

    fn add_words(&mut self, words: &[String]) {
        let short = words.iter().filter(|word| word.len() <= LONGEST_WORD);
        if self.words.len() + words.len() <= MOST_WORDS {
            self.words.extend(short.cloned());
        }
    }
}
