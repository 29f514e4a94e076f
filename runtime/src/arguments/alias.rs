//! Finds out whether an unknown key or variant is a `#[serde(alias)]`, which no schema shows.
//!
//! serde cannot be asked, least of all inside flatten or a tagged enum, but it can be tried: a key is an alias of a
//! field when the type reads either name alike, and refuses the two together.

use super::decode::DecodeError;
use super::faults::PathSegment;
use super::kinds::Kinds;
use super::mend::{Aliases, MendOptions, Mender, NamePlace, UnknownKey, UnknownVariant};
use crate::budget;
use crate::json::{Json, object};

/// Decodes a text into the tool's types.
pub(crate) type Trial<'t> = &'t dyn Fn(&str) -> Result<(), DecodeError>;

/// How many bytes the trials of one call may decode. Past that a key counts as unknown, which says more than a
/// spent budget.
const MOST_BYTES_TRIED: usize = 8 << 20;

pub(super) fn discover<'a>(
    options: MendOptions<'_>,
    document: &Json<'a>,
    mender: &Mender<'_, 'a>,
    trial: Trial<'_>,
) -> Aliases {
    let mut aliases = Aliases::default();
    if !mender.unknown_keys.is_empty() {
        aliases = discover_keys(options, document, &mender.unknown_keys, trial);
    }
    if mender.faults.count > 0 {
        for unknown in &mender.unknown_variants {
            if let Some(variants) = variants_meant(options, document, unknown, trial) {
                aliases.variants.insert((unknown.node, unknown.name.clone()), variants);
            }
        }
    }
    aliases
}

/// The variants that the name may be an alias of, if it is one.
fn variants_meant<'a>(
    options: MendOptions<'_>,
    document: &Json<'a>,
    unknown: &UnknownVariant<'a>,
    trial: Trial<'_>,
) -> Option<Vec<String>> {
    let mut document = document.clone();
    let as_sent = locate(&mut document, &unknown.path)?.clone();
    let without_fields = match unknown.place {
        NamePlace::Tag(_) => object! {},
        NamePlace::Outside => Json::Null,
    };
    let mut outcome = |value: &Json<'a>, name: &str| {
        let target = locate(&mut document, &unknown.path)?;
        *target = value.clone();
        unknown.place.write(target, name);
        trial(&document.to_text()).err()
    };
    let known = outcome(&as_sent, "\0no such variant")?.variants()?;
    let listed = unknown.place.names(options.checker, options.checker.node(unknown.node));
    let mut variants = neighbours(known, &unknown.name, &listed);
    for value in [&as_sent, &without_fields] {
        let by_alias = outcome(value, &unknown.name);
        variants.retain(|variant| outcome(value, variant) == by_alias);
    }
    if variants.is_empty() { None } else { Some(variants) }
}

/// serde lists each variant's name and aliases together, sorted. So an alias belongs to a name just before or after it.
fn neighbours(known: &[&str], alias: &str, listed: &[&str]) -> Vec<String> {
    let mut names = Vec::new();
    for ascending in known.chunk_by(|earlier, later| earlier < later) {
        let Some(position) = ascending.iter().position(|name| *name == alias) else { continue };
        names.extend(ascending[..position].iter().rfind(|name| listed.contains(name)));
        names.extend(ascending[position..].iter().find(|name| listed.contains(name)));
    }
    names.into_iter().map(|name: &&str| name.to_string()).collect()
}

fn discover_keys<'a>(
    options: MendOptions<'_>,
    document: &Json<'a>,
    unknown_keys: &[UnknownKey<'a>],
    trial: Trial<'_>,
) -> Aliases {
    let mut aliases = Aliases::default();
    let mut document = document.clone();
    // An attempt decodes the document up to three times.
    let mut attempts = (MOST_BYTES_TRIED / 3 / document.to_text().len()).clamp(4, 128);
    for unknown in unknown_keys {
        let Some(object) = locate(&mut document, &unknown.path) else { continue };
        let Some(value) = object.remove(&unknown.key) else { continue };
        let rest = object.clone();
        let mut final_key = &unknown.key;
        let mut final_value = value.clone();
        let properties = &options.checker.node(unknown.object).properties;
        for property in properties.iter().filter(|property| !rest.has(&property.name)) {
            if budget::is_spent() {
                return aliases;
            }
            let mut mended = value.clone();
            // Other faults in the value are for the next round to report, under the property's own rules.
            Mender::run(options, property.node, &mut mended);
            if attempts == 0 || !options.checker.node(property.node).kinds.has(Kinds::of(&mended)) {
                continue;
            }
            attempts -= 1;
            let mut outcome = |keys: &[&str]| {
                place(&mut document, unknown, keys, &mended, &rest);
                trial(&document.to_text())
            };
            let by_name = outcome(&[&property.name]);
            let is_alias = outcome(&[&property.name, &unknown.key]) != by_name && outcome(&[&unknown.key]) == by_name;
            if is_alias {
                aliases.keys.insert((unknown.object, unknown.key.clone()), property.name.clone());
                final_key = &property.name;
                final_value = mended;
                break;
            }
        }
        place(&mut document, unknown, &[final_key], &final_value, &rest);
    }
    aliases
}

/// Makes the unknown key's object hold `value` under each of `keys`, ahead of `rest` so that serde meets them first.
fn place<'a>(document: &mut Json<'a>, unknown: &UnknownKey<'a>, keys: &[&str], value: &Json<'a>, rest: &Json<'a>) {
    if let Some(object) = locate(document, &unknown.path) {
        let entries = keys.iter().map(|key| ((*key).to_owned().into(), value.clone()));
        *object = Json::Object(entries.chain(rest.entries().iter().cloned()).collect());
    }
}

fn locate<'d, 'a>(document: &'d mut Json<'a>, path: &[PathSegment<'_>]) -> Option<&'d mut Json<'a>> {
    let mut current = document;
    for segment in path {
        current = match segment {
            PathSegment::Key(key) => current.get_mut(key)?,
            PathSegment::Index(index) => current.items_mut().get_mut(*index)?,
        };
    }
    Some(current)
}
