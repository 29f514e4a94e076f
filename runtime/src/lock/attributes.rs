//! Judging the changes to what a tool says of itself.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::change::ChangeKind::{Breaking, Compatible, Loosened, Reworded};
use super::change::{ChangeKind, ToolChanges};
use super::entry::{Flag, LockedTool, NeedsApproval};
use super::limit::LockedLimit;
use crate::arguments::ArgumentRules;
use crate::tool::{DuplicateBy, OnDuplicate};

pub(super) fn compare(old: &LockedTool, new: &LockedTool, changes: &mut ToolChanges<'_>) {
    let texts = [
        (Breaking, "name for MCP clients", old.mcp_name != new.mcp_name),
        (Breaking, "hints of its server", old.server_hints != new.server_hints),
        (Reworded, "title", old.title != new.title),
        (Reworded, "description", old.description != new.description),
        (Reworded, "icons", old.icons != new.icons),
        (Compatible, "meta", old.meta != new.meta),
        (Breaking, "declaration for the provider that hosts it", old.hosted != new.hosted),
    ];
    for (kind, name, has_changed) in texts {
        if has_changed {
            changes.add(kind, format!("the {name} changed"));
        }
    }
    if old.version != new.version {
        changes.add(Breaking, from_to("the version", &old.version, &new.version) + ", so paused calls will not resume");
    }
    for flag in new.flags.difference(&old.flags) {
        changes.add(flag.when_added(), format!("the flag {} was added", shown(flag)));
    }
    for flag in old.flags.difference(&new.flags) {
        changes.add(flag.when_removed(), format!("the flag {} was removed", shown(flag)));
    }
    compare_approval(&old.needs_approval, &new.needs_approval, changes);
    compare_labels("effect", &old.effects, &new.effects, changes);
    compare_labels("tag", &old.tags, &new.tags, changes);
    compare_limits(&old.limits, &new.limits, changes);
    compare_duplicates(old, new, changes);
    compare_time_and_sizes(old, new, changes);
}

impl Flag {
    fn when_added(self) -> ChangeKind {
        match self {
            Self::ReadOnly | Self::Concurrent | Self::Idempotent | Self::NonDestructive | Self::ClosedWorld => Loosened,
            Self::ShowsErrorCauses | Self::Replayable => Loosened,
            Self::EndsRun | Self::External | Self::IgnoreOnEnter | Self::Deferred => Breaking,
            Self::NoRepair | Self::NoCoerce | Self::FullValidation => Breaking,
            Self::Destructive | Self::OpenWorld | Self::Cancellable | Self::HidesErrors => Compatible,
            Self::RawSchema | Self::AllowUnknownKeys => Compatible,
        }
    }

    fn when_removed(self) -> ChangeKind {
        match self {
            Self::Destructive | Self::IgnoreOnEnter | Self::FullValidation | Self::HidesErrors => Loosened,
            Self::EndsRun | Self::External | Self::AllowUnknownKeys | Self::Replayable => Breaking,
            // A type may refuse what its schema allows.
            Self::RawSchema => Breaking,
            Self::ReadOnly | Self::Concurrent | Self::Idempotent | Self::NonDestructive => Compatible,
            Self::OpenWorld | Self::ClosedWorld | Self::Cancellable | Self::ShowsErrorCauses => Compatible,
            Self::NoRepair | Self::NoCoerce | Self::Deferred => Compatible,
        }
    }
}

fn compare_approval(old: &NeedsApproval, new: &NeedsApproval, changes: &mut ToolChanges<'_>) {
    use NeedsApproval::{Always, If, Never};
    match (old, new) {
        (Never, Never) | (Always, Always) => {}
        (If(old), If(new)) if without_spacing(old) == without_spacing(new) => {}
        (If(old), If(new)) => changes.add(Loosened, format!("the condition for approval was `{old}`, and is `{new}`")),
        (Always, If(new)) => changes.add(Loosened, format!("now needs approval only if `{new}`")),
        (Always | If(_), Never) => changes.add(Loosened, "no longer needs approval"),
        (Never, If(new)) => changes.add(Compatible, format!("now needs approval if `{new}`")),
        (Never | If(_), Always) => changes.add(Compatible, "now always needs approval"),
    }
}

/// Compilers differ in how they space source text.
fn without_spacing(source: &str) -> String {
    let mut in_string = false;
    let mut kept = String::new();
    for character in source.chars() {
        if character == '"' {
            in_string = !in_string;
        }
        if in_string || character != ' ' {
            kept.push(character);
        }
    }
    kept
}

/// Removing one loosens a safeguard, since a policy may forbid a tool for any of its tags and effects.
fn compare_labels(what: &str, old: &BTreeSet<String>, new: &BTreeSet<String>, changes: &mut ToolChanges<'_>) {
    for label in old.difference(new) {
        changes.add(Loosened, format!("the {what} {} was removed", shown(label)));
    }
    for label in new.difference(old) {
        changes.add(Compatible, format!("the {what} {} was added", shown(label)));
    }
}

fn compare_limits(old: &BTreeSet<LockedLimit>, new: &BTreeSet<LockedLimit>, changes: &mut ToolChanges<'_>) {
    let (old, new) = (waits_by_limit(old), waits_by_limit(new));
    for (limit, old_wait) in &old {
        let Some(new_wait) = new.get(limit) else {
            changes.add(Loosened, format!("the limit {} was removed", shown(limit)));
            continue;
        };
        if new_wait != old_wait {
            let kind = if is_shorter(*new_wait, *old_wait) { Breaking } else { Compatible };
            changes.add(kind, from_to(&format!("`max_wait_ms` of the limit {}", shown(limit)), old_wait, new_wait));
        }
    }
    for limit in new.keys().filter(|limit| !old.contains_key(limit)) {
        changes.add(Compatible, format!("the limit {} was added", shown(limit)));
    }
}

/// Of two limits that differ only in their wait, the shorter one is the one that refuses a call.
fn waits_by_limit(limits: &BTreeSet<LockedLimit>) -> BTreeMap<LockedLimit, Option<u64>> {
    let mut waits = BTreeMap::new();
    for limit in limits {
        let shortest = waits.entry(limit.without_wait()).or_insert(None);
        if is_shorter(limit.max_wait_ms, *shortest) {
            *shortest = limit.max_wait_ms;
        }
    }
    waits
}

/// None is a wait without a bound.
fn is_shorter(wait: Option<u64>, other: Option<u64>) -> bool {
    wait.unwrap_or(u64::MAX) < other.unwrap_or(u64::MAX)
}

fn compare_duplicates(old: &LockedTool, new: &LockedTool, changes: &mut ToolChanges<'_>) {
    if old.on_duplicate != new.on_duplicate {
        let kind = if new.on_duplicate == OnDuplicate::Allow { Loosened } else { Breaking };
        changes.add(kind, from_to("`on_duplicate`", &old.on_duplicate, &new.on_duplicate));
    }
    if old.duplicate_by != new.duplicate_by {
        let kind = if new.duplicate_by == DuplicateBy::Arguments { Loosened } else { Breaking };
        changes.add(kind, from_to("`duplicate_by`", &old.duplicate_by, &new.duplicate_by));
    }
}

fn compare_time_and_sizes(old: &LockedTool, new: &LockedTool, changes: &mut ToolChanges<'_>) {
    if old.timeout_ms != new.timeout_ms {
        // Without one of its own, a tool has its executor's, which may be shorter or longer.
        let is_longer = matches!((old.timeout_ms, new.timeout_ms), (Some(old), Some(new)) if new > old);
        let kind = if is_longer { Compatible } else { Breaking };
        changes.add(kind, from_to("the time-out in ms", &old.timeout_ms, &new.timeout_ms));
    }
    let defaults = ArgumentRules::new();
    let limits = [
        ("`max_bytes`", old.max_bytes, new.max_bytes, defaults.byte_limit()),
        ("`max_depth`", old.max_depth, new.max_depth, defaults.depth_limit()),
        ("`max_work`", old.max_work, new.max_work, defaults.work_limit("")),
    ];
    for (name, old, new, default) in limits {
        let (old, new) = (old.unwrap_or(default), new.unwrap_or(default));
        if old != new {
            changes.add(if new > old { Compatible } else { Breaking }, from_to(name, &old, &new));
        }
    }
}

fn from_to<T: Serialize>(what: &str, old: &T, new: &T) -> String {
    format!("{what} changed from {} to {}", shown(old), shown(new))
}

/// The value as the file spells it.
fn shown(value: &impl Serialize) -> String {
    match serde_json::to_string(value) {
        Ok(text) if text != "null" => text,
        _ => "none".into(),
    }
}
