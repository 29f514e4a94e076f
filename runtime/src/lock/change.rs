//! What a comparison finds.

use std::fmt;

use crate::text::escaped_line;

/// What a [`Change`] means for a tool's callers. The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ChangeKind {
    /// A call that was valid may fail or mean something else, a tool is gone, or an output promises less.
    Breaking,
    /// A safeguard is weaker, as when an approval is gone or a tool now counts as `read_only`.
    Loosened,
    /// Only what a model or a person reads has changed.
    Reworded,
    /// Every call works as it did.
    Compatible,
}

/// One difference between two lock files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Change {
    /// What it means for callers.
    pub kind: ChangeKind,
    /// The tool's name.
    pub tool: String,
    /// The place in the arguments, such as `items[].sku`, or under `(output)`. Empty for the tool as a whole.
    pub path: String,
    /// What changed.
    pub message: String,
}

/// Every difference between two lock files. It prints as one line for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes(Vec<Change>);

impl Changes {
    pub(super) fn new(mut list: Vec<Change>) -> Self {
        list.sort();
        list.dedup();
        Self(list)
    }

    /// Whether no change is breaking or loosened.
    pub fn is_ok(&self) -> bool {
        self.0.iter().all(|change| matches!(change.kind, ChangeKind::Reworded | ChangeKind::Compatible))
    }

    /// The changes, by kind, tool and path.
    pub fn list(&self) -> &[Change] {
        &self.0
    }
}

/// Gathers the changes of one tool.
pub(super) struct ToolChanges<'t> {
    pub(super) tool: &'t str,
    pub(super) list: Vec<Change>,
}

impl ToolChanges<'_> {
    pub(super) fn add(&mut self, kind: ChangeKind, message: impl Into<String>) {
        self.add_at(kind, "", message);
    }

    pub(super) fn add_at(&mut self, kind: ChangeKind, path: &str, message: impl Into<String>) {
        self.list.push(Change { kind, tool: self.tool.to_owned(), path: path.to_owned(), message: message.into() });
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Breaking => "breaking",
            Self::Loosened => "loosened",
            Self::Reworded => "reworded",
            Self::Compatible => "compatible",
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        for part in [&self.tool, &self.path, &self.message] {
            if !part.is_empty() {
                write!(f, ": {}", escaped_line(part))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for change in &self.0 {
            writeln!(f, "{change}")?;
        }
        Ok(())
    }
}
