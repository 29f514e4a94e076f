//! The Model Context Protocol.

use super::{Declaration, DialectRules, PLAIN};
use crate::json::{Json, object};

pub(super) const RULES: DialectRules = DialectRules { root_union: true, ..PLAIN };

pub(super) fn declare<'a>(tool: &Declaration<'a>) -> Json<'a> {
    let mut json = tool.with_basics(object! {}, "inputSchema");
    json.set_some("title", tool.title);
    json.set_some("outputSchema", tool.output_schema.clone());
    // An unmarked tool keeps the protocol's cautious defaults.
    let mut hints = object! {};
    if tool.read_only {
        hints.set("readOnlyHint", true);
    }
    hints.set_some("destructiveHint", tool.destructive);
    if tool.idempotent {
        hints.set("idempotentHint", true);
    }
    hints.set_some("openWorldHint", tool.open_world);
    json.set_filled("annotations", hints);
    json.set_filled("icons", tool.icons.clone());
    json.set_some("_meta", tool.meta.clone());
    json
}
