//! The lock file as a whole: making, reading, writing and comparing it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::change::{ChangeKind, Changes, ToolChanges};
use super::entry::LockedTool;
use super::{attributes, schemas};
use crate::registry::Registry;
use crate::tool::Tool;
use crate::toolset::PrepareError;

const VERSION: u64 = 1;
/// An agent can be among its own tools.
const MAX_INNER_DEPTH: usize = 4;

/// What a registry's tools promise their callers: schemas, descriptions, flags, effects and time-outs.
///
/// Its text is the same on every run, whatever the order of the tools. Later releases will read it.
#[derive(Clone, Debug, PartialEq)]
pub struct LockFile {
    tools: BTreeMap<String, LockedTool>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedLock {
    version: u64,
    tools: Vec<LockedTool>,
}

/// A registry whose tools are still to be recorded.
struct Unread {
    registry: Registry,
    /// The names of the tools around it, such as `run_code/`.
    prefix: String,
    depth: usize,
}

/// Why a lock file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    /// The file could not be opened, or is not UTF-8.
    #[error("{}: {error}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        error: std::io::Error,
    },
    /// The text is no lock file.
    #[error("the lock file is damaged: {reason}")]
    #[non_exhaustive]
    Damaged {
        /// What is wrong.
        reason: String,
    },
    /// A later release wrote it.
    #[error("the lock file has version {version}, and this release reads up to {VERSION}; update toolwright")]
    #[non_exhaustive]
    Newer {
        /// The version of its format.
        version: u64,
    },
}

impl LockFile {
    /// The registry's tools as they are now. It is prepared first, so that the tools that hooks add are there.
    ///
    /// The tools of a script or a sub-agent are there too, under names such as `run_code/charge`.
    pub async fn of(registry: &Registry) -> Result<Self, PrepareError> {
        let mut tools = BTreeMap::new();
        let mut unread = vec![Unread { registry: registry.clone(), prefix: String::new(), depth: 0 }];
        while let Some(Unread { registry, prefix, depth }) = unread.pop() {
            registry.prepare().await?;
            for tool in registry.tools() {
                let name = format!("{prefix}{}", tool.name());
                if let Some(inner) = tool.inner_tools()
                    && depth < MAX_INNER_DEPTH
                {
                    unread.push(Unread { registry: inner.clone(), prefix: format!("{name}/"), depth: depth + 1 });
                }
                tools.insert(name.clone(), LockedTool::of(&tool.with_name(name)));
            }
        }
        Ok(Self { tools })
    }

    /// Reads a file, as [`from_json`](Self::from_json) reads its text.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, LockError> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(|error| LockError::Io { path: path.into(), error })?;
        Self::from_json(&text)
    }

    /// Writes the file, in place of any that is there.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), LockError> {
        let path = path.as_ref();
        std::fs::write(path, self.to_json()).map_err(|error| LockError::Io { path: path.into(), error })
    }

    /// Reads the text, with any line endings, and with or without a byte order mark.
    pub fn from_json(text: &str) -> Result<Self, LockError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let damaged = |error: serde_json::Error| LockError::Damaged { reason: error.to_string() };
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Versioned>(text).map_err(damaged)?.version {
            0 => return Err(LockError::Damaged { reason: "there is no version 0".into() }),
            VERSION => {}
            version => return Err(LockError::Newer { version }),
        }
        let mut tools = BTreeMap::new();
        for entry in serde_json::from_str::<SavedLock>(text).map_err(damaged)?.tools {
            if let Some(twin) = tools.insert(entry.name.clone(), entry) {
                return Err(LockError::Damaged { reason: format!("it has two tools named {:?}", twin.name) });
            }
        }
        Ok(Self { tools })
    }

    /// The text: indented JSON, with the tools sorted by name.
    pub fn to_json(&self) -> String {
        let document = SavedLock { version: VERSION, tools: self.tools.values().cloned().collect() };
        serde_json::to_string_pretty(&document).unwrap_or_default() + "\n"
    }

    /// What changed from this one to `newer`. In doubt, a change is breaking.
    pub fn compare(&self, newer: &Self) -> Changes {
        let mut list = Vec::new();
        for name in self.tools.keys().chain(newer.tools.keys().filter(|name| !self.tools.contains_key(*name))) {
            let mut changes = ToolChanges { tool: name, list: Vec::new() };
            match (self.tools.get(name), newer.tools.get(name)) {
                (Some(old), Some(new)) => {
                    attributes::compare(old, new, &mut changes);
                    schemas::compare(old, new, &mut changes);
                }
                (Some(_), None) => changes.add(ChangeKind::Breaking, "the tool is gone"),
                (None, _) => changes.add(ChangeKind::Compatible, "the tool is new"),
            }
            list.extend(changes.list);
        }
        Changes::new(list)
    }

    /// How a server's tool, which a registry calls `name`, departs from what the server once said of it.
    pub(crate) fn departure(&self, name: &str, tool: &Tool) -> Option<&'static str> {
        let Some(locked) = self.tools.get(name) else { return Some("it is not in the lock file") };
        let current = LockedTool::of(tool);
        let output_of = |entry: &LockedTool| entry.output.as_ref().map(|schema| schema.0.canonical());
        if locked.description != current.description {
            Some("its description differs from the lock file")
        } else if locked.title != current.title {
            Some("its title differs from the lock file")
        } else if locked.arguments.0.canonical() != current.arguments.0.canonical() {
            Some("its schema differs from the lock file")
        } else if output_of(locked) != output_of(&current) {
            Some("its output schema differs from the lock file")
        } else if locked.server_hints != current.server_hints {
            Some("its hints differ from the lock file")
        } else {
            None
        }
    }
}
