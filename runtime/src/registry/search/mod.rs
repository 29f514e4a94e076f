//! Finding tools by their words, with BM25 over weighted fields.

mod fields;
mod words;

use std::collections::{BTreeSet, HashMap};

use fields::Field;
use words::{each_term, is_stop_word};

use crate::tool::Tool;

/// BM25's `k1`: how soon repeats of a term stop counting.
const SATURATION: f32 = 1.2;
/// BM25's `b`: how much a long field's terms are discounted.
const LENGTH_DISCOUNT: f32 = 0.75;

/// Stop words count only in names, such as `turn_on`, and there for this much.
const STOP_WORD_WEIGHT: f32 = 0.25;

pub(super) struct Index {
    tools: usize,
    /// For each term, the tools that have it, in order.
    postings: HashMap<Box<str>, Vec<Posting>>,
}

struct Posting {
    tool: usize,
    /// How often the tool has the term, weighted by field and discounted by length.
    frequency: f32,
}

/// The terms of one field of one tool, as numbers.
type Terms = Vec<usize>;

impl Index {
    pub(super) fn of(tools: &[Tool]) -> Self {
        let mut numbers: HashMap<Box<str>, usize> = HashMap::new();
        let mut texts: Vec<[Terms; 3]> = Vec::new();
        for tool in tools {
            texts.push(Field::ALL.map(|field| numbered_terms(tool, field, &mut numbers)));
        }
        let average_lengths = Field::ALL.map(|field| {
            let total: usize = texts.iter().map(|fields| fields[field as usize].len()).sum();
            total as f32 / tools.len() as f32
        });

        let mut lists: Vec<Vec<Posting>> = numbers.values().map(|_| Vec::new()).collect();
        for (tool, fields) in texts.iter().enumerate() {
            for field in Field::ALL {
                let terms = &fields[field as usize];
                let relative_length = terms.len() as f32 / average_lengths[field as usize];
                let frequency = field.weight() / (1.0 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * relative_length);
                for &term in terms {
                    match lists[term].last_mut() {
                        Some(posting) if posting.tool == tool => posting.frequency += frequency,
                        _ => lists[term].push(Posting { tool, frequency }),
                    }
                }
            }
        }
        let postings = numbers.into_iter().map(|(term, number)| (term, std::mem::take(&mut lists[number]))).collect();
        Self { tools: tools.len(), postings }
    }

    /// The positions of the tools that share a term with `query`, best first. Equals keep their order.
    pub(super) fn rank(&self, query: &str) -> Vec<usize> {
        // In a fixed order, so that the sums are the same on every run.
        let mut terms = BTreeSet::new();
        each_term(query, &mut |term| terms.extend(self.postings.get_key_value(term).map(|(term, _)| term)));

        let mut scores = vec![0.0_f32; self.tools];
        for term in terms {
            let postings = &self.postings[term];
            let weight = if is_stop_word(term) { STOP_WORD_WEIGHT } else { 1.0 };
            let (with_term, all) = (postings.len() as f32, self.tools as f32);
            let rarity = ((all - with_term + 0.5) / (with_term + 0.5)).ln_1p();
            for Posting { tool, frequency } in postings {
                scores[*tool] += weight * rarity * frequency / (SATURATION + frequency);
            }
        }
        let mut ranked: Vec<usize> = (0..self.tools).filter(|tool| scores[*tool] > 0.0).collect();
        ranked.sort_by(|left, right| scores[*right].total_cmp(&scores[*left]));
        ranked
    }
}

fn numbered_terms(tool: &Tool, field: Field, numbers: &mut HashMap<Box<str>, usize>) -> Terms {
    let mut terms = Terms::new();
    for text in field.texts(tool) {
        each_term(text, &mut |term| {
            if is_stop_word(term) && !matches!(field, Field::Name) {
                return;
            }
            let number = numbers.get(term).copied().unwrap_or(numbers.len());
            if number == numbers.len() {
                numbers.insert(term.into(), number);
            }
            terms.push(number);
        });
    }
    terms
}
