//! Which revision of the protocol a request speaks.

use rmcp::RoleServer;
use rmcp::model::ProtocolVersion;
use rmcp::service::RequestContext;

pub(super) type Request = RequestContext<RoleServer>;

/// Whether the request is of revision 2026-07-28 or later.
pub(super) fn is_stateless(request: &Request) -> bool {
    request.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
}
