//! Reading a schema of arguments that was written by hand.

use super::cost::within_budget;
use super::keywords::{has_empty_properties, takes_null};
use super::normal::{Normal, normalise};
use super::sites::each_site;
use crate::json::{Json, OwnedJson};

/// The normal form, in which an object with `properties` is closed, but for the keys that its author surely meant.
pub(crate) fn read_written(schema: &OwnedJson) -> Result<Normal, String> {
    within_budget(schema, || {
        let mut normal = normalise(schema)?;
        open_empty_objects(&mut normal.schema);
        Ok(normal)
    })
}

fn open_empty_objects(normal: &mut OwnedJson) {
    each_site(normal, &mut |site, schema| {
        // At the root that is a tool without parameters. Anywhere else it is how generators write "any object".
        if has_empty_properties(schema) && site.depth() > 0 && !schema.has("additionalProperties") {
            schema.set("additionalProperties", true);
        }
    });
}

/// The paths of the optional properties whose null may mean something else than leaving them out.
pub(crate) fn distinct_nulls(normal: &OwnedJson) -> Vec<String> {
    let mut paths = Vec::new();
    each_site(&mut normal.clone(), &mut |site, schema| {
        let defaults_to_null = schema.get("default").is_some_and(Json::is_null);
        if site.is_optional_property() && !defaults_to_null && takes_null(schema, normal) {
            paths.push(site.path());
        }
    });
    paths
}
