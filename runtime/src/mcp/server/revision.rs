//! Which revision of the protocol a request speaks.

use rmcp::RoleServer;
use rmcp::model::ProtocolVersion;
use rmcp::service::RequestContext;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Revision {
    /// Before 2026-07-28: a client has a session, in which the server can send requests of its own.
    Stateful,
    /// From 2026-07-28 on: each request stands alone.
    Stateless,
}

impl Revision {
    pub(super) fn of(request: &RequestContext<RoleServer>) -> Self {
        match request.protocol_version() {
            Some(version) if version >= ProtocolVersion::V_2026_07_28 => Self::Stateless,
            _ => Self::Stateful,
        }
    }
}
