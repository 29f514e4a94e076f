//! The Model Context Protocol.

use super::{Declaration, PLAIN, Rules};
use crate::json::{Json, object};

pub(super) const RULES: Rules = Rules { root_union: true, ..PLAIN };

pub(super) fn declare<'a>(tool: &Declaration<'a>) -> Json<'a> {
    let mut json = tool.basics(object! {}, "inputSchema");
    json.set_some("title", tool.title);
    json.set_some("outputSchema", tool.output_schema.clone());
    // An unmarked tool keeps the protocol's cautious defaults.
    let hints =
        [("readOnlyHint", tool.read_only), ("destructiveHint", tool.destructive), ("idempotentHint", tool.idempotent)];
    let hints: Vec<_> = hints.into_iter().filter(|(_, set)| *set).map(|(key, set)| (key.into(), set.into())).collect();
    json.set_some("annotations", (!hints.is_empty()).then_some(Json::Object(hints)));
    json
}
