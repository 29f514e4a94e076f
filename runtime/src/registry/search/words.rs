//! Cutting text into the terms that are indexed and looked up.

use rust_stemmers::{Algorithm, Stemmer};

/// A longer word is no word of any language, and is left as it is.
const MAX_STEMMED_BYTES: usize = 64;

/// English words that say little about a task.
const STOP_WORDS: &[&str] = &[
    "a", "about", "am", "an", "and", "any", "are", "as", "at", "be", "been", "but", "by", "can", "could", "did", "do",
    "does", "for", "from", "had", "has", "have", "how", "i", "if", "in", "is", "it", "its", "me", "my", "of", "on",
    "or", "our", "please", "s", "should", "so", "some", "that", "the", "their", "them", "there", "these", "they",
    "this", "to", "was", "we", "were", "what", "when", "where", "which", "who", "will", "with", "would", "you", "your",
];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Separator,
    /// Of a script that puts spaces between its words.
    Spaced,
    /// Of one that does not, or that joins particles to them, as Korean does.
    Unspaced,
}

fn class_of(character: char) -> Class {
    match character {
        // Thai, Lao, Tibetan, Burmese and Khmer, with their marks.
        '\u{0e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Class::Unspaced,
        // Japanese, Chinese and Korean.
        '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => {
            Class::Unspaced
        }
        // Accents and the Indic scripts' marks, which are no letters but lie inside words. The gap is two full stops.
        '\u{0300}'..='\u{036f}' | '\u{0900}'..='\u{0963}' | '\u{0966}'..='\u{0dff}' => Class::Spaced,
        _ if character.is_alphanumeric() => Class::Spaced,
        _ => Class::Separator,
    }
}

pub(super) fn is_stop_word(term: &str) -> bool {
    STOP_WORDS.contains(&term)
}

/// Calls `found` with each term of `text`, repeats included.
pub(super) fn each_term(mut text: &str, found: &mut impl FnMut(&str)) {
    while let Some(first) = text.chars().next() {
        let class = class_of(first);
        let end = text.find(|character| class_of(character) != class).unwrap_or(text.len());
        let (run, rest) = text.split_at(end);
        match class {
            Class::Separator => {}
            Class::Spaced => terms_of_word(run, found),
            Class::Unspaced => terms_of_unspaced(run, found),
        }
        text = rest;
    }
}

/// `getHTTPStatus` gives its three parts, and the whole too, so that `github` finds `GitHub`.
fn terms_of_word(word: &str, found: &mut impl FnMut(&str)) {
    let characters: Vec<(usize, char)> = word.char_indices().collect();
    let mut start = 0;
    for (index, &(position, character)) in characters.iter().enumerate().skip(1) {
        if begins_part(characters[index - 1].1, character, &word[position + character.len_utf8()..]) {
            term_of(&word[start..position], found);
            start = position;
        }
    }
    term_of(&word[start..], found);
    if start > 0 {
        term_of(word, found);
    }
}

fn begins_part(previous: char, character: char, rest: &str) -> bool {
    // The `Ls` of `URLs` is no word, unlike the `Users` of `IAMUsers`.
    let ends_acronym =
        previous.is_uppercase() && rest.strip_prefix('s').unwrap_or(rest).starts_with(char::is_lowercase);
    let begins_word = character.is_uppercase() && (previous.is_lowercase() || ends_acronym);
    begins_word || previous.is_ascii_digit() != character.is_ascii_digit()
}

fn term_of(word: &str, found: &mut impl FnMut(&str)) {
    let word = word.to_lowercase();
    let language = match word.chars().next() {
        _ if word.len() > MAX_STEMMED_BYTES || is_stop_word(&word) => return found(&word),
        Some('a'..='z') => Algorithm::English,
        Some('а'..='я') => Algorithm::Russian,
        _ => return found(&word),
    };
    found(&Stemmer::create(language).stem(&word));
}

/// Each character and each pair of neighbours, which finds words without a dictionary.
fn terms_of_unspaced(run: &str, found: &mut impl FnMut(&str)) {
    let mut previous = None;
    for (position, character) in run.char_indices() {
        let end = position + character.len_utf8();
        found(&run[position..end]);
        if let Some(start) = previous {
            found(&run[start..end]);
        }
        previous = Some(position);
    }
}
