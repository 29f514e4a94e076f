//! Judging the changes to a tool's schemas.

use std::collections::{BTreeMap, BTreeSet};

use super::change::ChangeKind::{Breaking, Compatible, Reworded};
use super::change::ToolChanges;
use super::containment::{Document, Excess, ExcessKind, excesses};
use super::entry::{Entry, Flag};
use crate::json::{Json, OwnedJson, object};
use crate::schema::{Gap, GapKind, WORDING, each_site, merge, normalise, read_written, takes_null, without_wording};

/// Which way values flow through a schema.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// It may only come to take more.
    Arguments,
    /// It may only come to give less.
    Output,
}

/// A schema, as it was stored and in normal form.
struct Version<'e> {
    stored: &'e OwnedJson,
    normal: OwnedJson,
    gaps: Vec<Gap>,
    is_open: bool,
    has_widths: bool,
}

pub(super) fn compare(old: &Entry, new: &Entry, changes: &mut ToolChanges<'_>) {
    if let Err(flaw) = arguments(old, new, changes) {
        changes.add(Breaking, format!("the arguments cannot be compared: {flaw}"));
    }
    let root = Side::Output.path("");
    match (&old.output, &new.output) {
        (Some(old), Some(new)) if old != new => {
            if let Err(flaw) = output(&old.0, &new.0, changes) {
                changes.add_at(Breaking, &root, format!("cannot be compared: {flaw}"));
            }
        }
        (Some(_), None) => changes.add_at(Breaking, &root, "no longer has a schema"),
        (None, Some(_)) => changes.add_at(Compatible, &root, "now has a schema"),
        _ => {}
    }
}

fn arguments(old: &Entry, new: &Entry, changes: &mut ToolChanges<'_>) -> Result<(), String> {
    if old.arguments == new.arguments && old.aliases == new.aliases && old.distinct_nulls == new.distinct_nulls {
        return Ok(());
    }
    let (mut before, after) = (Version::of_arguments(old)?, Version::of_arguments(new)?);
    let known = changes.list.len();
    aliases(old, new, &mut before.normal, changes);
    values(Side::Arguments, &before, &after, changes);
    let (old_places, new_places) = (places(&before.normal), places(&after.normal));
    wording(Side::Arguments, &old_places, &new_places, changes);
    for (path, was) in &old_places {
        let Some(is) = new_places.get(path) else { continue };
        if was.is_optional && is.is_optional && was.defaults != is.defaults {
            let message = format!("the default changed from {} to {}", was.default_words(), is.default_words());
            changes.add_at(Breaking, path, message);
        } else if was.is_optional
            && was.takes_null
            && is.takes_null
            && old.distinct_nulls.contains(path) != new.distinct_nulls.contains(path)
        {
            changes.add_at(Breaking, path, "null has another meaning");
        }
    }
    if changes.list.len() == known {
        respelling(Side::Arguments, &before, &after, changes);
    }
    Ok(())
}

fn output(old: &OwnedJson, new: &OwnedJson, changes: &mut ToolChanges<'_>) -> Result<(), String> {
    let (before, after) = (Version::of_output(old)?, Version::of_output(new)?);
    let known = changes.list.len();
    values(Side::Output, &before, &after, changes);
    wording(Side::Output, &places(&before.normal), &places(&after.normal), changes);
    if changes.list.len() == known {
        respelling(Side::Output, &before, &after, changes);
    }
    Ok(())
}

impl<'e> Version<'e> {
    fn of_arguments(entry: &'e Entry) -> Result<Self, String> {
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

/// Also gives a parameter of the `old_root` its new name, if the old one lives on as an alias.
fn aliases(old: &Entry, new: &Entry, old_root: &mut OwnedJson, changes: &mut ToolChanges<'_>) {
    for (alias, key) in &new.aliases {
        if old_root.at("properties").has(alias) && !old_root.at("properties").has(key) {
            rename(old_root, alias, key);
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
fn values(side: Side, before: &Version<'_>, after: &Version<'_>, changes: &mut ToolChanges<'_>) {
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

/// What a schema says of one path, besides the values that it allows. A union may describe a path several times.
#[derive(Default)]
struct Place {
    wording: BTreeSet<String>,
    defaults: BTreeSet<String>,
    is_optional: bool,
    takes_null: bool,
}

impl Place {
    fn default_words(&self) -> String {
        if self.defaults.is_empty() { "none".into() } else { Vec::from_iter(self.defaults.clone()).join(" or ") }
    }
}

fn places(root: &OwnedJson) -> BTreeMap<String, Place> {
    let mut places = BTreeMap::<String, Place>::new();
    each_site(&mut root.clone(), &mut |site, schema| {
        let place = places.entry(site.path()).or_default();
        place.wording.extend(WORDING.iter().filter_map(|keyword| schema.get(keyword)).map(Json::to_text));
        if !schema.at("default").is_null() {
            place.defaults.insert(schema.at("default").canonical());
        }
        place.is_optional |= site.is_optional_property();
        place.takes_null |= takes_null(schema, root);
    });
    places
}

fn wording(side: Side, old: &BTreeMap<String, Place>, new: &BTreeMap<String, Place>, changes: &mut ToolChanges<'_>) {
    for (path, was) in old {
        if new.get(path).is_some_and(|is| is.wording != was.wording) {
            changes.add_at(Reworded, &side.path(path), "the description changed");
        }
    }
}

/// For a difference in which nothing else was found.
fn respelling(side: Side, before: &Version<'_>, after: &Version<'_>, changes: &mut ToolChanges<'_>) {
    if without_wording(before.stored) == without_wording(after.stored) {
        changes.add_at(Reworded, &side.path(""), "the schema's wording or order changed");
    } else {
        changes.add_at(Compatible, &side.path(""), "the schema is written differently");
    }
}
