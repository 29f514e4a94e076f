//! What makes a history valid on Messages, as a last pass over it.

use crate::providers::history::{self, Entry, HostedPairs, Part, PartKind, PartList, Placed};

pub(super) fn apply(entries: &mut Vec<Entry<'_>>) {
    drop_unpaired_hosted_blocks(entries);
    for parts in history::replies(entries) {
        parts.retain(|part| part.kind != PartKind::Blank);
        history::drop_trailing_reasoning(parts);
    }
    history::drop_empty_replies(entries);
    place_announcements(entries);
}

pub(super) fn drop_all_reasoning(entries: &mut [Entry<'_>]) {
    for parts in history::replies(entries) {
        parts.retain(|part| part.kind != PartKind::Reasoning);
    }
}

/// Whether the pass takes out a hosted block, which earlier requests may have had.
pub(super) fn gives_up_a_hosted_call(placed: &[Placed]) -> bool {
    placed.iter().any(Placed::has_hosted_parts) && drop_unpaired_hosted_blocks(&mut history::entries(placed))
}

/// A hosted call needs its result, unless its turn is still going on. True if anything was dropped.
fn drop_unpaired_hosted_blocks(entries: &mut [Entry<'_>]) -> bool {
    let pairs = HostedPairs::among(history::replies(entries).flatten().map(|part| &part.kind));
    if pairs.is_empty() {
        return false;
    }
    let open_turn = start_of_open_turn(entries);
    let mut has_dropped = false;
    for (position, entry) in entries.iter_mut().enumerate() {
        let Entry::Reply(parts) = entry else { continue };
        let may_be_answered = |part: &Part| position >= open_turn && matches!(part.kind, PartKind::HostedCall(_));
        let must_go = |part: &&Part| pairs.is_unpaired(&part.kind) && !may_be_answered(part);
        if parts.iter().any(must_go) {
            // Thinking blocks must stay in their places, which they cannot once a block between them is gone.
            parts.retain(|part| !must_go(part) && part.kind != PartKind::Reasoning);
            has_dropped = true;
        }
    }
    has_dropped
}

/// Where the replies and results after the user's last message begin.
fn start_of_open_turn(entries: &[Entry<'_>]) -> usize {
    entries.iter().rposition(|entry| matches!(entry, Entry::User(_))).map_or(0, |position| position + 1)
}

/// An announcement follows a user's message, and either comes before a reply or ends the list. So it waits for such a
/// place.
fn place_announcements(entries: &mut Vec<Entry<'_>>) {
    if !entries.iter().any(|entry| matches!(entry, Entry::Announcement(_))) {
        return;
    }
    let mut waiting = PartList::new();
    for entry in std::mem::take(entries) {
        if let Entry::Announcement(parts) = entry {
            waiting.extend(parts);
            continue;
        }
        if let Entry::Reply(_) = entry {
            announce_after_user(entries, &mut waiting);
        }
        entries.push(entry);
    }
    announce_after_user(entries, &mut waiting);
}

fn announce_after_user<'w>(entries: &mut Vec<Entry<'w>>, waiting: &mut PartList<'w>) {
    if !waiting.is_empty() && matches!(entries.last(), Some(Entry::User(_) | Entry::Results(_))) {
        entries.push(Entry::Announcement(std::mem::take(waiting)));
    }
}
