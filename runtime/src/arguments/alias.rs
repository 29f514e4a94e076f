//! Finds out whether an unknown key is a `#[serde(alias)]`, which no schema shows.
//!
//! serde cannot be asked, least of all inside flatten or a tagged enum, but it can be tried: a key is an alias of a
//! field when the type reads either name alike, and refuses the two together.

use super::faults::Step;
use super::kinds::Kinds;
use super::mend::{Aliases, Stranger, Terms, Walk};
use crate::json::Json;

/// Decodes a text into the tool's types. The error is the type's message.
pub(crate) type Trial<'t> = &'t dyn Fn(&str) -> Result<(), String>;

/// How many bytes the trials of one call may decode, so that the time stays linear.
const BYTE_BUDGET: usize = 8 << 20;

pub(super) fn discover<'a>(
    terms: Terms<'_>,
    document: &Json<'a>,
    strangers: &[Stranger<'a>],
    trial: Trial<'_>,
) -> Aliases {
    let mut aliases = Aliases::new();
    let mut document = document.clone();
    let mut attempts = (BYTE_BUDGET / 3 / document.to_text().len()).clamp(4, 128);
    for stranger in strangers {
        let Some(object) = locate(&mut document, &stranger.path) else { continue };
        let Some(value) = object.remove(&stranger.key) else { continue };
        let rest = object.clone();
        let mut settled = (stranger.key.as_str(), value.clone());
        let properties = &terms.checker.node(stranger.object).properties;
        for property in properties.iter().filter(|property| !rest.has(&property.name)) {
            let mut mended = value.clone();
            // Other faults in the value are for the next round to report, under the property's own rules.
            Walk::run(terms, property.node, &mut mended);
            if attempts == 0 || !terms.checker.node(property.node).kinds.has(Kinds::of(&mended)) {
                continue;
            }
            attempts -= 1;
            let mut outcome = |keys: &[&str]| {
                place(&mut document, stranger, keys, &mended, &rest);
                trial(&document.to_text())
            };
            let by_name = outcome(&[&property.name]);
            if outcome(&[&property.name, &stranger.key]) != by_name && outcome(&[&stranger.key]) == by_name {
                aliases.insert((stranger.object, stranger.key.clone()), property.name.clone());
                settled = (&property.name, mended);
                break;
            }
        }
        place(&mut document, stranger, &[settled.0], &settled.1, &rest);
    }
    aliases
}

/// Makes the stranger's object hold `value` under each of `keys`, ahead of `rest` so that serde meets them first.
fn place<'a>(document: &mut Json<'a>, stranger: &Stranger<'a>, keys: &[&str], value: &Json<'a>, rest: &Json<'a>) {
    if let Some(object) = locate(document, &stranger.path) {
        let entries = keys.iter().map(|key| ((*key).to_owned().into(), value.clone()));
        *object = Json::Object(entries.chain(rest.entries().iter().cloned()).collect());
    }
}

fn locate<'d, 'a>(document: &'d mut Json<'a>, path: &[Step<'_>]) -> Option<&'d mut Json<'a>> {
    path.iter().try_fold(document, |at, step| match step {
        Step::Key(key) => at.get_mut(key),
        Step::Index(index) => at.items_mut().get_mut(*index),
    })
}
