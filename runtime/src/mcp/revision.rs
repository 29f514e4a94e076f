//! The two generations of the protocol.

/// The last revision with sessions.
pub(super) const STATEFUL: &str = "2025-11-25";
/// The first revision without sessions.
pub(super) const STATELESS: &str = "2026-07-28";
/// Where in its `_meta` a request without a session names its revision.
pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(super) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub(super) const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
/// Where in its `_meta` a failed result says that its call may have had its effect. MCP has no word for that.
pub(super) const OUTCOME_UNKNOWN_KEY: &str = "toolwright/outcomeUnknown";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Revision {
    /// Before 2026-07-28: a client has a session, in which the server can send requests of its own.
    #[default]
    Stateful,
    /// From 2026-07-28 on: each request stands alone.
    Stateless,
}

impl Revision {
    /// Versions are dates, which sort as text.
    pub(super) fn of(version: &str) -> Self {
        if version >= STATELESS { Self::Stateless } else { Self::Stateful }
    }
}
