//! What makes a history valid on Responses, as a last pass over it.

use crate::providers::history::{self, Entry, HostedPairs, PartKind};

pub(super) fn apply(entries: &mut Vec<Entry<'_>>) {
    for parts in history::replies(entries) {
        if parts.iter().any(|part| part.kind.is_hosted()) {
            // A call needs its output.
            let pairs = HostedPairs::among(parts.iter().map(|part| &part.kind));
            parts.retain(|part| !pairs.is_unpaired(&part.kind));
        }
        parts.retain(|part| part.kind != PartKind::Blank);
        // A reasoning item needs the item that follows it.
        history::drop_trailing_reasoning(parts);
    }
    history::drop_empty_replies(entries);
}
