//! What makes a history valid on `generateContent`, as a last pass over it.

use crate::providers::history::{self, Entry, PartKind};

const OPENING: &str = r#"{"role":"user","parts":[{"text":"(no text)"}]}"#;

pub(super) fn apply(entries: &mut Vec<Entry<'_>>) {
    join_turns_of_the_model(entries);
    for parts in history::replies(entries) {
        parts.retain(|part| part.kind != PartKind::Blank);
        if parts.iter().all(|part| part.kind == PartKind::Reasoning) {
            parts.clear();
        }
    }
    history::drop_empty_replies(entries);
    if let Some(Entry::Reply(_)) = entries.first() {
        entries.insert(0, Entry::User(OPENING));
    }
}

/// A call must follow a user's turn.
fn join_turns_of_the_model(entries: &mut Vec<Entry<'_>>) {
    let mut joined = Vec::with_capacity(entries.len());
    for entry in entries.drain(..) {
        match (joined.last_mut(), entry) {
            (Some(Entry::Reply(earlier)), Entry::Reply(parts)) => earlier.extend(parts),
            (_, entry) => joined.push(entry),
        }
    }
    *entries = joined;
}
