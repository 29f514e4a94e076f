//! How many schemas can lead to one another for a single value. Validation takes stack for each.

use std::collections::HashSet;

use crate::json::OwnedJson;
use crate::schema::REFERENCES;

const MAX_CHAIN: usize = 2_000;

/// Keywords whose schemas describe the value in hand, and not one inside it.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];

#[derive(Default)]
pub(super) struct Chains<'s> {
    pointers: HashSet<&'s str>,
    /// Under each `$id`, a pointer has another target.
    ids: usize,
    deepest_in_place: usize,
}

impl<'s> Chains<'s> {
    /// The error says that a chain could be too long. One that comes back to a target ends there.
    pub(super) fn of(schema: &'s OwnedJson) -> Result<Self, String> {
        let mut chains = Self::default();
        chains.look_at(schema, 0);
        let targets = chains.pointers.len() * chains.ids.max(1);
        if (targets + 1) * (chains.deepest_in_place + 1) > MAX_CHAIN {
            return Err(format!(
                "its references could chain more than the limit of {MAX_CHAIN} schemas, too many for full validation"
            ));
        }
        Ok(chains)
    }

    pub(super) fn has_references(&self) -> bool {
        !self.pointers.is_empty()
    }

    fn look_at(&mut self, json: &'s OwnedJson, in_place: usize) {
        self.deepest_in_place = self.deepest_in_place.max(in_place);
        for item in json.items() {
            self.look_at(item, in_place);
        }
        for (key, value) in json.entries() {
            match (key.as_ref(), value.as_str()) {
                ("$id" | "id", Some(_)) => self.ids += 1,
                (key, Some(pointer)) if REFERENCES.contains(&key) => _ = self.pointers.insert(pointer),
                ("dependentSchemas" | "dependencies", _) => {
                    for dependent in value.children() {
                        self.look_at(dependent, in_place + 1);
                    }
                }
                (key, _) if IN_PLACE.contains(&key) => self.look_at(value, in_place + 1),
                _ => self.look_at(value, 0),
            }
        }
    }
}
