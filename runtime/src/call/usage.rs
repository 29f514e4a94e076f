//! Tokens and what they cost.

use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};

/// Tokens used. The four counts do not overlap, whichever way the provider reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Input that was neither read from a cache nor written to one.
    pub input: u64,
    /// Input read from a cache.
    pub cache_read: u64,
    /// Input written to a cache.
    pub cache_write: u64,
    /// Output, reasoning included.
    pub output: u64,
}

impl Usage {
    /// Usage without a cache.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }

    /// Sets the cache counts, which are apart from `input`.
    #[must_use]
    pub fn with_cache(self, read: u64, write: u64) -> Self {
        Self { cache_read: read, cache_write: write, ..self }
    }

    /// All four together.
    pub fn total(&self) -> u64 {
        [self.cache_read, self.cache_write, self.output].into_iter().fold(self.input, u64::saturating_add)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.input.saturating_add(other.input), self.output.saturating_add(other.output)).with_cache(
            self.cache_read.saturating_add(other.cache_read),
            self.cache_write.saturating_add(other.cache_write),
        )
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Add::add)
    }
}

/// A model's prices for a million tokens, in any currency. The library knows none of its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    input: f64,
    cache_read: f64,
    cache_write: f64,
    output: f64,
}

impl Prices {
    /// Prices with cached input at the price of any other.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self { input, cache_read: input, cache_write: input, output }
    }

    /// Sets the prices of reading from and writing to the cache.
    #[must_use]
    pub fn with_cache(self, read: f64, write: f64) -> Self {
        Self { cache_read: read, cache_write: write, ..self }
    }

    /// What `usage` costs.
    pub fn cost(&self, usage: Usage) -> f64 {
        let parts = [
            (usage.input, self.input),
            (usage.cache_read, self.cache_read),
            (usage.cache_write, self.cache_write),
            (usage.output, self.output),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
    }

    pub(crate) fn are_sound(&self) -> bool {
        [self.input, self.cache_read, self.cache_write, self.output]
            .iter()
            .all(|price| price.is_finite() && *price >= 0.0)
    }
}
