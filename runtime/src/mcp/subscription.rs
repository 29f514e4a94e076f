//! Hearing of changes to a server's list. From 2026-07-28 on, a server tells only the clients that ask.

use std::time::Duration;

use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::{Peer, RoleClient};
use tokio::time::{Instant, sleep, timeout};

use crate::call::CancelToken;
use crate::sync::{back_off, unless};

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Subscribes, and then calls `changed` in the background until `closed`.
pub(super) async fn subscribe(
    peer: Peer<RoleClient>,
    patience: Duration,
    closed: CancelToken,
    changed: impl Fn() + Send + Sync + 'static,
) {
    let announces = peer.peer_info().is_some_and(|info| {
        info.protocol_version >= ProtocolVersion::V_2026_07_28
            && info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true))
    });
    if !announces {
        return;
    }
    let filter = || SubscriptionFilter::builder().tools_list_changed().build();
    let mut attempt = timeout(patience, peer.listen(filter())).await;
    // A load balancer or a restart ends the stream, and the list may change before the next one opens.
    let follow = async move {
        let mut failures = 0;
        while !peer.is_transport_closed() {
            let opened = Instant::now();
            if let Ok(Ok(mut subscription)) = attempt {
                while let Ok(Some(_)) = subscription.next().await {
                    changed();
                }
            }
            failures = if opened.elapsed() > LONGEST_WAIT { 0 } else { 16.min(failures + 1) };
            sleep(back_off(FIRST_WAIT, LONGEST_WAIT, failures)).await;
            attempt = timeout(patience, peer.listen(filter())).await;
            if matches!(attempt, Ok(Ok(_))) {
                changed();
            }
        }
    };
    tokio::spawn(async move { _ = unless(closed.cancelled(), follow).await });
}
