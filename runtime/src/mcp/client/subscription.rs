//! Hearing of changes to a server's list. From 2026-07-28 on, a server tells only the clients that ask.

use std::time::Duration;

use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::{Peer, RoleClient};
use tokio::time::{Instant, sleep, timeout};

use crate::call::CancelToken;
use crate::sync::{back_off, race_interruption_first};

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Subscribes, and then calls `on_change` in the background until `closed`.
pub(super) async fn subscribe(
    peer: Peer<RoleClient>,
    listen_timeout: Duration,
    closed: CancelToken,
    on_change: impl Fn() + Send + Sync + 'static,
) {
    if !offers_subscription(&peer) {
        return;
    }
    let filter = || SubscriptionFilter::builder().tools_list_changed().build();
    let mut attempt = timeout(listen_timeout, peer.listen(filter())).await;
    // A load balancer or a restart ends the stream, and the list may change before the next one opens.
    let follow = async move {
        let mut failures = 0;
        while !peer.is_transport_closed() {
            let opened = Instant::now();
            if let Ok(Ok(mut subscription)) = attempt {
                while let Ok(Some(_)) = subscription.next().await {
                    on_change();
                }
            }
            failures = if opened.elapsed() > LONGEST_WAIT { 0 } else { 16.min(failures + 1) };
            sleep(back_off(FIRST_WAIT, LONGEST_WAIT, failures)).await;
            attempt = timeout(listen_timeout, peer.listen(filter())).await;
            if matches!(attempt, Ok(Ok(_))) {
                on_change();
            }
        }
    };
    tokio::spawn(async move { race_interruption_first(follow, closed.cancelled()).await });
}

fn offers_subscription(peer: &Peer<RoleClient>) -> bool {
    let Some(server) = peer.peer_info() else { return false };
    let Some(tools) = &server.capabilities.tools else { return false };
    server.protocol_version >= ProtocolVersion::V_2026_07_28 && tools.list_changed.unwrap_or(false)
}
