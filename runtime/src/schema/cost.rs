//! How much work a schema may take, and how much it will take once it is accepted.

use crate::budget;
use crate::json::OwnedJson;

/// The steps that any schema may take to be read, and how many more each byte of it earns.
const BASE_STEPS: usize = 32_000_000;
pub(crate) const STEPS_PER_BYTE: usize = 64;
const MOST_STEPS: usize = 256_000_000;

/// Does `work` on `schema` within the budget that its length earns it.
pub(crate) fn within_budget<T>(schema: &OwnedJson, work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    let earned = STEPS_PER_BYTE.saturating_mul(schema.to_text().len());
    match budget::within(BASE_STEPS.saturating_add(earned).min(MOST_STEPS), work) {
        Ok(outcome) => outcome,
        Err(spent) => Err(format!("the schema is too large: it takes {spent}")),
    }
}

/// The steps of one pass over a schema that looks up each key and spells out each path.
///
/// Paying for that in advance bounds the passes that cannot fail, such as lowering.
pub(super) fn cost_of_a_pass(schema: &OwnedJson) -> usize {
    cost_below(schema, 0)
}

fn cost_below(json: &OwnedJson, path_bytes: usize) -> usize {
    let names = json.entries().len().max(json.at("required").items().len());
    let mut cost = json.own_weight() + path_bytes + names.saturating_mul(names) / 8;
    for item in json.items() {
        cost = cost.saturating_add(cost_below(item, path_bytes + 1));
    }
    for (key, value) in json.entries() {
        cost = cost.saturating_add(cost_below(value, path_bytes + key.len()));
    }
    cost
}
