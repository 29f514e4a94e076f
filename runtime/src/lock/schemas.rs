//! Judging the changes to a tool's schemas.

use std::collections::BTreeSet;

use super::change::ChangeKind::{Breaking, Compatible, Reworded};
use super::change::ToolChanges;
use super::containment::{Document, Excess, ExcessKind, excesses};
use super::entry::{Flag, LockedTool};
use super::places::{Places, compare_meanings, places};
use crate::json::{Json, OwnedJson, object};
use crate::schema::{Gap, GapKind, merge, normalise, read_written, within_budget, without_wording};

/// Which way values flow through a schema.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// It may only come to take more.
    Arguments,
    /// It may only come to give less.
    Output,
}

/// A schema, as it was stored and in normal form.
struct SchemaVersion<'e> {
    stored: &'e OwnedJson,
    normal: OwnedJson,
    gaps: Vec<Gap>,
    is_open: bool,
    has_widths: bool,
}

pub(super) fn compare(old: &LockedTool, new: &LockedTool, changes: &mut ToolChanges<'_>) {
    if let Err(flaw) = within_budget(&new.arguments.0, || compare_arguments(old, new, changes)) {
        changes.add(Breaking, format!("the arguments cannot be compared: {flaw}"));
    }
    let root = Side::Output.path("");
    match (&old.output, &new.output) {
        (Some(old), Some(new)) if old != new => {
            if let Err(flaw) = within_budget(&new.0, || compare_output(&old.0, &new.0, changes)) {
                changes.add_at(Breaking, &root, format!("cannot be compared: {flaw}"));
            }
        }
        (Some(_), None) => changes.add_at(Breaking, &root, "no longer has a schema"),
        (None, Some(_)) => changes.add_at(Compatible, &root, "now has a schema"),
        _ => {}
    }
}

fn compare_arguments(old: &LockedTool, new: &LockedTool, changes: &mut ToolChanges<'_>) -> Result<(), String> {
    let is_read_alike = old.distinct_nulls == new.distinct_nulls && old.shadowed_keys == new.shadowed_keys;
    if old.arguments == new.arguments && old.aliases == new.aliases && is_read_alike {
        return Ok(());
    }
    let (mut before, after) = (SchemaVersion::of_arguments(old)?, SchemaVersion::of_arguments(new)?);
    let changes_before = changes.list.len();
    let mut old_nulls = old.distinct_nulls.clone();
    for (alias, key) in compare_aliases(old, new, &before.normal, changes) {
        rename(&mut before.normal, alias, key);
        old_nulls = old_nulls.iter().map(|path| renamed_path(path, alias, key)).collect();
    }
    let old_places = places(&before.normal, &old_nulls);
    let new_places = places(&after.normal, &new.distinct_nulls);
    compare_values(Side::Arguments, &before, &after, changes);
    compare_wording(Side::Arguments, &old_places, &new_places, changes);
    compare_meanings(&old_places, &new_places, changes);
    for key in new.shadowed_keys.difference(&old.shadowed_keys) {
        changes.add(Breaking, format!("an earlier variant of an untagged enum now hides the one with `{key}`"));
    }
    if changes.list.len() == changes_before {
        note_respelling(Side::Arguments, &before, &after, changes);
    }
    Ok(())
}

fn compare_output(old: &OwnedJson, new: &OwnedJson, changes: &mut ToolChanges<'_>) -> Result<(), String> {
    let (before, after) = (SchemaVersion::of_output(old)?, SchemaVersion::of_output(new)?);
    let changes_before = changes.list.len();
    compare_values(Side::Output, &before, &after, changes);
    compare_wording(
        Side::Output,
        &places(&before.normal, &BTreeSet::new()),
        &places(&after.normal, &BTreeSet::new()),
        changes,
    );
    if changes.list.len() == changes_before {
        note_respelling(Side::Output, &before, &after, changes);
    }
    Ok(())
}

impl<'e> SchemaVersion<'e> {
    fn of_arguments(entry: &'e LockedTool) -> Result<Self, String> {
        let stored = &entry.arguments.0;
        let is_raw = entry.has(Flag::RawSchema);
        let mut read = if is_raw { read_written(stored)? } else { normalise(stored)? };
        let definitions = read.schema.remove("$defs");
        let mut normal = merge(read.schema, object! {"type": "object"});
        normal.set_some("$defs", definitions);
        Ok(Self { stored, normal, gaps: read.gaps, is_open: entry.has(Flag::AllowUnknownKeys), has_widths: !is_raw })
    }

    fn of_output(stored: &'e OwnedJson) -> Result<Self, String> {
        let read = normalise(stored)?;
        Ok(Self { stored, normal: read.schema, gaps: read.gaps, is_open: true, has_widths: true })
    }

    fn document(&self) -> Document<'_> {
        Document { root: &self.normal, is_open: self.is_open, has_widths: self.has_widths }
    }
}

/// Gives the old and the new name of each parameter whose old one lives on as an alias.
fn compare_aliases<'e>(
    old: &LockedTool,
    new: &'e LockedTool,
    old_root: &OwnedJson,
    changes: &mut ToolChanges<'_>,
) -> Vec<(&'e str, &'e str)> {
    let mut renames = Vec::new();
    for (alias, key) in &new.aliases {
        if old_root.at("properties").has(alias) && !old_root.at("properties").has(key) {
            renames.push((alias.as_str(), key.as_str()));
            changes.add_at(Compatible, key, format!("was named `{alias}`, which is now an alias"));
        } else if !old.aliases.contains_key(alias) {
            changes.add_at(Compatible, key, format!("has the new alias `{alias}`"));
        }
    }
    for (alias, key) in &old.aliases {
        let renamed = |name| new.aliases.get(name).unwrap_or(name);
        if renamed(alias) != renamed(key) {
            changes.add_at(Breaking, key, format!("no longer has the alias `{alias}`"));
        }
    }
    renames
}

fn renamed_path(path: &str, old: &str, new: &str) -> String {
    match path.strip_prefix(old) {
        Some(rest) if rest.is_empty() || rest.starts_with(['.', '[']) => format!("{new}{rest}"),
        _ => path.to_owned(),
    }
}

fn rename(object: &mut OwnedJson, old: &str, new: &str) {
    for (name, _) in object.get_mut("properties").map(Json::entries_mut).unwrap_or_default() {
        if name == old {
            *name = new.to_owned().into();
        }
    }
    for name in object.get_mut("required").map(Json::items_mut).unwrap_or_default() {
        if name.is(old) {
            *name = new.to_owned().into();
        }
    }
}

/// Compares the values that the two versions allow.
fn compare_values(side: Side, before: &SchemaVersion<'_>, after: &SchemaVersion<'_>, changes: &mut ToolChanges<'_>) {
    let (given, taken) = if side == Side::Arguments { (before, after) } else { (after, before) };
    let harmful = excesses(given.document(), taken.document());
    for Excess { path, kind } in &harmful {
        changes.add_at(Breaking, &side.path(path), side.harm(kind));
    }
    let mut told: BTreeSet<_> = harmful.into_iter().map(|excess| excess.path).collect();
    // A key that comes or goes differs in several ways, of which the last says the most.
    for Excess { path, kind } in excesses(taken.document(), given.document()).into_iter().rev() {
        let Some(message) = side.gain(&kind) else { continue };
        if matches!(kind, ExcessKind::Values(_)) || told.insert(path.clone()) {
            changes.add_at(Compatible, &side.path(&path), message);
        }
    }
    // The normal form allows more than a schema with gaps does, so it proves nothing.
    if without_wording(before.stored) != without_wording(after.stored) {
        for gap in &taken.gaps {
            let what = match gap.kind {
                GapKind::Unresolved(_) => "a reference that is not followed",
                GapKind::OverlappingOneOf => "a `oneOf` whose choices overlap",
                GapKind::ClosedPart => "an `allOf` with a closed part",
                GapKind::Invalid(_) => continue,
            };
            changes.add_at(Breaking, &side.path(&gap.path), side.harm(&ExcessKind::Doubt(what.into())));
        }
    }
}

impl Side {
    fn path(self, inner: &str) -> String {
        match self {
            Self::Arguments => inner.to_owned(),
            Self::Output if inner.is_empty() || inner.starts_with('[') => format!("(output){inner}"),
            Self::Output => format!("(output).{inner}"),
        }
    }

    fn harm(self, excess: &ExcessKind) -> String {
        match (self, excess) {
            (Self::Arguments, ExcessKind::Absence) => "is now required".into(),
            (Self::Arguments, ExcessKind::Key) => "is no longer taken".into(),
            (Self::Arguments, ExcessKind::UnnamedKey) => "was let through as an unknown key, and is now checked".into(),
            (Self::Arguments, ExcessKind::Values(words)) => format!("no longer takes {words}"),
            (Self::Output, ExcessKind::Absence) => "may now be missing".into(),
            (Self::Output, ExcessKind::Key) => "is new, where no other key was allowed".into(),
            (Self::Output, ExcessKind::UnnamedKey) => "is no longer described".into(),
            (Self::Output, ExcessKind::Values(words)) => format!("may now hold {words}"),
            (_, ExcessKind::Doubt(what)) => format!("cannot be shown to be compatible, because of {what}"),
        }
    }

    fn gain(self, excess: &ExcessKind) -> Option<String> {
        Some(match (self, excess) {
            (Self::Arguments, ExcessKind::Absence) => "is now optional".into(),
            (Self::Arguments, ExcessKind::Key) | (Self::Output, ExcessKind::UnnamedKey) => "is new".into(),
            (Self::Arguments, ExcessKind::UnnamedKey) => "is no longer checked".into(),
            (Self::Arguments, ExcessKind::Values(words)) => format!("now takes {words}"),
            (Self::Output, ExcessKind::Absence) => "is now always there".into(),
            (Self::Output, ExcessKind::Key) => "is no longer given".into(),
            (Self::Output, ExcessKind::Values(words)) => format!("no longer holds {words}"),
            (_, ExcessKind::Doubt(_)) => return None,
        })
    }
}

fn compare_wording(side: Side, old: &Places, new: &Places, changes: &mut ToolChanges<'_>) {
    for (path, before) in old {
        if new.get(path).is_some_and(|after| after.wording != before.wording) {
            changes.add_at(Reworded, &side.path(path), "the description changed");
        }
    }
}

/// For a difference in which nothing else was found.
fn note_respelling(side: Side, before: &SchemaVersion<'_>, after: &SchemaVersion<'_>, changes: &mut ToolChanges<'_>) {
    if without_wording(before.stored) == without_wording(after.stored) {
        changes.add_at(Reworded, &side.path(""), "the schema's wording or order changed");
    } else {
        changes.add_at(Compatible, &side.path(""), "the schema is written differently");
    }
}
