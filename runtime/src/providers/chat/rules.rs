//! What makes a history valid on Chat Completions, as a last pass over it.

use std::sync::LazyLock;

use smallvec::smallvec;

use super::messages::field;
use crate::providers::facts::{ModelFacts, Quirk};
use crate::providers::history::{Entry, Part, PartKind, replies};

static NO_REPLY: LazyLock<Part> = LazyLock::new(|| field(PartKind::Text, "content", &"(no reply)".into()));
static NO_REASONING: LazyLock<Part> = LazyLock::new(|| field(PartKind::Reasoning, "reasoning_content", &"".into()));

pub(super) fn apply(entries: &mut Vec<Entry<'_>>, facts: &ModelFacts) {
    fill_empty_replies(entries);
    if facts.has(Quirk::MistralTemplate) {
        part_results_from_prompts(entries);
    }
    if !facts.has(Quirk::RefusesReasoningBack) {
        give_every_reply_reasoning(entries, facts);
    }
}

/// A reply needs text or calls. It is filled, not dropped, since many chat templates want the roles to take turns.
fn fill_empty_replies(entries: &mut [Entry<'_>]) {
    for parts in replies(entries) {
        if !parts.iter().any(|part| matches!(part.kind, PartKind::Text | PartKind::Call)) {
            *parts = smallvec![&*NO_REPLY];
        }
    }
}

fn part_results_from_prompts(entries: &mut Vec<Entry<'_>>) {
    for entry in std::mem::take(entries) {
        if let (Some(Entry::Results(_)), Entry::User(_)) = (entries.last(), &entry) {
            entries.push(Entry::Reply(smallvec![&*NO_REPLY]));
        }
        entries.push(entry);
    }
}

/// A server that wants its reasoning back wants the field on every reply, also on one that it did not write.
fn give_every_reply_reasoning(entries: &mut [Entry<'_>], facts: &ModelFacts) {
    let has_reasoning = |parts: &[&Part]| parts.iter().any(|part| part.kind == PartKind::Reasoning);
    if facts.has(Quirk::WantsReasoningBack) || replies(entries).any(|parts| has_reasoning(parts)) {
        for parts in replies(entries).filter(|parts| !has_reasoning(parts)) {
            parts.push(&NO_REASONING);
        }
    }
}
