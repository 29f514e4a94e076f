//! What gives a tool's calls their meaning.

use serde::{Deserialize, Serialize};

use super::Tool;
use crate::schema::same_but_for_wording;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Contract {
    /// JSON text. For a hosted tool, its declaration.
    pub(crate) schema: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
}

impl Contract {
    pub(crate) fn of(tool: &Tool) -> Self {
        let schema = match tool.hosted_by().map(|(_, declaration)| &declaration.0) {
            Some(Ok(declaration)) => declaration,
            _ => &tool.plan_or_empty().normal,
        };
        Self { schema: schema.to_text(), version: tool.version().map(str::to_owned) }
    }

    pub(crate) fn takes_same_calls(&self, other: &Self) -> bool {
        self.version == other.version && same_but_for_wording(&self.schema, &other.schema)
    }
}
