//! What a tool goes on from after a pause.

use serde::{Deserialize, Serialize};

use crate::json::head;

/// A text as a change to the one saved before it, so that a history is not stored again at each pause.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// How many bytes at the start are as before.
    kept: usize,
    pub(super) rest: String,
}

impl Checkpoint {
    pub(super) fn new(before: &str, now: &str) -> Self {
        let same_bytes = before.bytes().zip(now.bytes()).take_while(|(old, new)| old == new).count();
        let kept = head(now, same_bytes).len();
        Self { kept, rest: now[kept..].to_owned() }
    }

    pub(super) fn apply_to(&self, text: &mut String) {
        text.truncate(head(text, self.kept).len());
        text.push_str(&self.rest);
    }
}
