//! Why tools cannot be put together.

/// Why tools cannot be put together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// Two different tools have this name.
    #[error("two different tools are named {0:?}; rename one, or give its toolset a prefix")]
    Duplicate(String),
    /// A provider would refuse this name.
    #[error("{0:?} cannot be a tool's name: use up to 64 letters, digits, `_` and `-`, starting with a letter or `_`")]
    InvalidName(String),
    /// A tool's schema or settings cannot be used.
    #[error("tool {tool:?} cannot be used: {reason}")]
    #[non_exhaustive]
    InvalidTool {
        /// The tool's name.
        tool: String,
        /// What is wrong with it.
        reason: String,
    },
    /// No tool has this name.
    #[error("no tool is named {0:?}")]
    NotFound(String),
}
