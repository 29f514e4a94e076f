//! What the calls and agents inside a call have used.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Prices, Usage};

/// Costs are kept as whole billionths, so that they are saved exactly.
const BILLION: f64 = 1e9;

/// What models were paid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Spending {
    pub(crate) usage: Usage,
    /// The part of `usage` that had no prices of its own. It is priced as the run that counts it.
    unpriced: Usage,
    /// What the rest cost.
    billionths: u64,
    /// Whether a provider did not say what a request used.
    pub(crate) is_incomplete: bool,
}

impl Spending {
    pub(crate) fn of(usage: Option<Usage>, prices: Option<Prices>) -> Self {
        match (usage, prices) {
            (None, _) => Self { is_incomplete: true, ..Self::default() },
            (Some(usage), None) => Self { usage, unpriced: usage, ..Self::default() },
            (Some(usage), Some(prices)) => {
                Self { usage, billionths: (prices.cost(usage) * BILLION).round() as u64, ..Self::default() }
            }
        }
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.usage = self.usage + more.usage;
        self.unpriced = self.unpriced + more.unpriced;
        self.billionths = self.billionths.saturating_add(more.billionths);
        self.is_incomplete |= more.is_incomplete;
    }

    pub(crate) fn cost(&self, prices: Prices) -> f64 {
        prices.cost(self.unpriced) + self.billionths as f64 / BILLION
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Totals {
    /// For each tool's name, how many of its calls may have run.
    calls: BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "is_nothing")]
    pub(crate) spending: Spending,
}

fn is_nothing(spending: &Spending) -> bool {
    *spending == Spending::default()
}

impl Totals {
    pub(crate) fn calls_of(&self, name: &str) -> usize {
        self.calls.get(name).copied().unwrap_or(0)
    }

    pub(crate) fn add_calls(&mut self, name: &str, more: usize) {
        match self.calls.get_mut(name) {
            Some(count) => *count = count.saturating_add(more),
            None => _ = self.calls.insert(name.to_owned(), more),
        }
    }

    pub(crate) fn take_back_call(&mut self, name: &str) {
        if let Some(count) = self.calls.get_mut(name) {
            *count = count.saturating_sub(1);
        }
    }

    /// Whether it has every call that `other` has.
    pub(crate) fn has_calls_of(&self, other: &Self) -> bool {
        other.calls.iter().all(|(name, count)| self.calls_of(name) >= *count)
    }

    pub(crate) fn add(&mut self, more: &Self) {
        for (name, count) in &more.calls {
            self.add_calls(name, *count);
        }
        self.spending.add(more.spending);
    }
}
