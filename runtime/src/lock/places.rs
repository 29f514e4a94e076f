//! What a schema says of each path, besides the values that it allows.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{ChangeKind, ToolChanges};
use crate::json::{Json, OwnedJson};
use crate::schema::{WORDING, each_site, takes_null};

pub(super) type Places = BTreeMap<String, Place>;

/// A union may describe one path several times.
#[derive(Default)]
pub(super) struct Place {
    pub(super) wording: BTreeSet<String>,
    /// For an optional property: its defaults, by the text that leads there, which has the tags of the variants.
    defaults: BTreeMap<String, Vec<String>>,
    takes_null: bool,
    has_distinct_null: bool,
}

pub(super) fn places(root: &OwnedJson, distinct_nulls: &BTreeSet<String>) -> Places {
    let mut places = Places::new();
    each_site(&mut root.clone(), &mut |site, schema| {
        let place = places.entry(site.path()).or_default();
        place.wording.extend(WORDING.iter().filter_map(|keyword| schema.get(keyword)).map(Json::to_text));
        if site.is_optional_property() {
            let (lead, _) = site.surrounding_text().unwrap_or_default();
            let default = if schema.at("default").is_null() { "none".into() } else { schema.at("default").canonical() };
            let defaults = place.defaults.entry(lead).or_default();
            if !defaults.contains(&default) {
                defaults.push(default);
            }
            place.takes_null |= takes_null(schema, root);
            place.has_distinct_null = distinct_nulls.contains(&site.path());
        }
    });
    places
}

/// Finds the calls that stay valid, and now mean something else.
pub(super) fn compare_meanings(old: &Places, new: &Places, changes: &mut ToolChanges<'_>) {
    for (path, before) in old {
        let Some(after) = new.get(path) else { continue };
        let mut has_new_default = false;
        for (lead, old_defaults) in &before.defaults {
            if let Some(new_defaults) = after.defaults.get(lead)
                && old_defaults != new_defaults
            {
                let (from, to) = (old_defaults.join(" or "), new_defaults.join(" or "));
                changes.add_at(ChangeKind::Breaking, path, format!("the default changed from {from} to {to}"));
                has_new_default = true;
            }
        }
        let null_has_changed =
            before.takes_null && after.takes_null && before.has_distinct_null != after.has_distinct_null;
        if null_has_changed && !has_new_default {
            changes.add_at(ChangeKind::Breaking, path, "null has another meaning");
        }
    }
}
