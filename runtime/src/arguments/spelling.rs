//! Names that differ only in how they are written, and names that are merely close.

use crate::budget;

const MIN_SIMILARITY: f64 = 0.6;
/// Longer names are not compared, which takes the product of their lengths.
const LONGEST_COMPARED: usize = 128;

/// A name without its case and word separators: `maxResults`, `MAX_RESULTS` and `max-results` are one spelling.
///
/// A sign, or a separator between digits, carries meaning and stays.
pub(super) fn spelling(name: &str) -> String {
    budget::charge(budget::VALUE / 4 + 4 * name.len());
    let mut out = String::with_capacity(name.len());
    let mut characters = name.trim().chars().peekable();
    let mut before: Option<char> = None;
    while let Some(character) = characters.next() {
        let is_between_words = match (before, characters.peek()) {
            (Some(left), Some(right)) => {
                left.is_alphanumeric() && right.is_alphanumeric() && !(left.is_numeric() && right.is_numeric())
            }
            _ => false,
        };
        if !(is_between_words && matches!(character, '_' | '-' | ' ')) {
            out.extend(character.to_lowercase());
        }
        before = Some(character);
    }
    out
}

/// The only item, if there is exactly one.
pub(super) fn sole<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    let first = items.next()?;
    if items.next().is_none() { Some(first) } else { None }
}

/// The name that `given` was most likely meant to be, if any is close.
pub(crate) fn nearest<'n>(given: &str, names: impl IntoIterator<Item = &'n str>) -> Option<&'n str> {
    if given.len() > LONGEST_COMPARED {
        return None;
    }
    let given = spelling(given);
    let is_comparable = |name: &&str| name.len() <= LONGEST_COMPARED && budget::affords(name.len() * given.len());
    let scored = names.into_iter().filter(is_comparable).map(|name| (similarity(&spelling(name), &given), name));
    let close = scored.filter(|(score, _)| *score >= MIN_SIMILARITY);
    // The highest score, and among equals the first in the alphabet.
    let (_, name) = close
        .min_by(|(left_score, left), (right_score, right)| right_score.total_cmp(left_score).then(left.cmp(right)))?;
    Some(name)
}

/// From 0 to 1. A name that contains the other is always close enough.
fn similarity(left: &str, right: &str) -> f64 {
    let score = strsim::normalized_damerau_levenshtein(left, right);
    let one_contains_other = left.len().min(right.len()) >= 3 && (left.contains(right) || right.contains(left));
    if one_contains_other { score.max(MIN_SIMILARITY) } else { score }
}
