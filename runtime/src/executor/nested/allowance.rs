//! What is left of a run's budgets and caps, for the calls and agents inside its calls.

use std::sync::{Arc, Mutex};

use crate::call::{Prices, Spending, Totals};
use crate::sync::lock;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) max_tokens: Option<u64>,
    pub(crate) max_cost: Option<f64>,
    pub(crate) prices: Option<Prices>,
}

/// It travels in the scope of a step's calls, which share it.
#[derive(Clone)]
pub(crate) struct Allowance {
    budget: Budget,
    used: Arc<Mutex<Totals>>,
}

impl Budget {
    pub(crate) fn is_set(&self) -> bool {
        self.max_tokens.is_some() || self.max_cost.is_some()
    }

    pub(crate) fn is_out_of_tokens(&self, spending: &Spending) -> bool {
        self.max_tokens.is_some_and(|most| spending.usage.total() >= most)
    }

    pub(crate) fn is_out_of_money(&self, spending: &Spending) -> bool {
        match (self.max_cost, self.prices) {
            (Some(most), Some(prices)) => spending.cost(prices) >= most,
            _ => false,
        }
    }
}

impl Allowance {
    pub(crate) fn new(budget: Budget, used: Totals) -> Self {
        Self { budget, used: Arc::new(Mutex::new(used)) }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.used, &other.used)
    }

    pub(super) fn add(&self, totals: &Totals) {
        lock(&self.used).add(totals);
    }

    pub(super) fn spend(&self, spending: Spending) {
        lock(&self.used).spending.add(spending);
    }

    /// A budget cannot be kept once a provider has not said what it used.
    pub(super) fn is_spent(&self) -> bool {
        let spending = lock(&self.used).spending;
        self.budget.is_out_of_tokens(&spending)
            || self.budget.is_out_of_money(&spending)
            || (self.budget.is_set() && spending.is_incomplete)
    }

    /// Counts a call, and gives how many of this name there are with it.
    pub(super) fn add_call(&self, name: &str) -> usize {
        let mut used = lock(&self.used);
        used.add_calls(name, 1);
        used.calls_of(name)
    }

    pub(super) fn take_back_call(&self, name: &str) {
        lock(&self.used).take_back_call(name);
    }
}
