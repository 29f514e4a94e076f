//! Objects that a model puts around the real arguments.

use super::checker::{Checker, Node};
use super::lenient::{self, Leniency};
use super::repair::{Repair, Repairs};
use super::spelling::spelling;
use crate::json::Json;
use crate::schema::ROOT_WRAPPER;

const WRAPPERS: [&str; 8] =
    [ROOT_WRAPPER, "args", "parameters", "params", "properties", "input", "kwargs", "toolinput"];

pub(super) struct Unwrapper<'c> {
    pub(super) checker: &'c Checker,
    pub(super) tool: &'c str,
    pub(super) coerce: bool,
    pub(super) leniency: Leniency,
}

impl Unwrapper<'_> {
    pub(super) fn unwrap(&self, value: &mut Json<'_>, repairs: &mut Repairs) {
        while let Some(key) = self.wrapper(value).map(str::to_owned) {
            let mut own = Repairs::default();
            let inner = match value.at(&key) {
                Json::Object(_) => value.remove(&key),
                Json::String(text) if self.coerce => lenient::read_encoded(text, self.leniency, &mut own).ok(),
                _ => None,
            };
            let Some(inner @ Json::Object(_)) = inner else { return };
            *value = inner;
            repairs.absorb(own);
            repairs.note(Repair::Wrapper);
        }
    }

    /// The key that holds the arguments, when the object is nothing but a wrapper or this very tool's call.
    fn wrapper<'v>(&self, value: &'v Json<'_>) -> Option<&'v str> {
        let root = self.checker.node(self.checker.root);
        let key = match value.entries() {
            [(key, _)] => key,
            [(name, tool), (key, _)] | [(key, _), (name, tool)]
                if name == "name" && tool.is(self.tool) && self.coerce =>
            {
                key
            }
            _ => return None,
        };
        let wanted = spelling(key);
        let is_parameter = self.checker.choices(root).any(|node| {
            node.other_key(key).is_some() || node.properties.iter().any(|property| property.spelling == wanted)
        });
        // Dialects without root unions declare the wrapper themselves, so it is read even with coercion off.
        let fits_as_it_is = |node: &Node| {
            node.property(key).is_some() && node.properties.iter().all(|other| !other.required || other.name == *key)
        };
        let is_declared =
            key == ROOT_WRAPPER && !root.branches.is_empty() && !self.checker.choices(root).any(fits_as_it_is);
        let is_invented = self.coerce && !is_parameter && (WRAPPERS.contains(&wanted.as_str()) || key == self.tool);
        if is_declared || is_invented { Some(key) } else { None }
    }
}
