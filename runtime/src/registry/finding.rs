//! One thing that a check found.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The model is told less than it could be: a description is missing, or a constraint or strictness is lost.
    Warning,
    /// The provider would refuse the request, a declared constraint is not enforced, or a tool gets the wrong state.
    Fault,
}

/// One thing that a check found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The tool's name; empty for the list as a whole.
    pub tool: String,
    /// The place in the arguments, such as `items[].sku`; empty for the tool as a whole.
    pub path: String,
    /// What was found.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.severity == Severity::Fault { "fault" } else { "warning" })?;
        [&self.tool, &self.path, &self.message]
            .iter()
            .filter(|part| !part.is_empty())
            .try_for_each(|part| write!(f, ": {part}"))
    }
}
